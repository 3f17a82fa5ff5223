"""`Model`: a policy with its pipeline, and loading a saved Stable-Baselines3 model."""

import importlib
import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from panda_env._util.checks import true_or_false, whole_number
from panda_env._util.global_random import globals_kept
from panda_env.errors import InputError, option

MAX_FRAMES = 1024
# By the module of a policy class or of its nearest base. PPO, A2C and TRPO share theirs, and acting
# needs nothing else.
_ALGORITHMS = {
    "stable_baselines3.common.policies": "stable_baselines3:PPO",
    "stable_baselines3.dqn.policies": "stable_baselines3:DQN",
    "sb3_contrib.common.recurrent.policies": "sb3_contrib:RecurrentPPO",
    "sb3_contrib.common.maskable.policies": "sb3_contrib:MaskablePPO",
    "sb3_contrib.ars.policies": "sb3_contrib:ARS",
    "sb3_contrib.qrdqn.policies": "sb3_contrib:QRDQN",
}
# In place of what only training needs: its buffers may take many gigabytes.
_FOR_INFERENCE: dict[str, Any] = {
    "buffer_size": 1,
    "n_steps": 1,
    "replay_buffer_class": None,
    "replay_buffer_kwargs": {},
    "optimize_memory_usage": False,
    "seed": None,
}


@dataclass(frozen=True)
class Model:
    """A policy, and how `compare`, `record` and `play` are to run it.

    A live Stable-Baselines3 model brings the pipeline of its own environment. A `wrapper` replaces
    its wrappers, and `frame_stack` or `normalize` both its `VecFrameStack` and its `VecNormalize`.

    Args:
        policy: Any policy, such as a `.zip`, a live model or a function.
        observation: What its environment shows.
        wrapper: A function from a Gymnasium environment to the wrapped one, or its `module:name`.
            It is called for each maze, so that no episode depends on another.
        frame_stack: The `n_stack` of a `VecFrameStack`.
        normalize: A `VecNormalize`, or the file that it saved, which is a pickle. Its statistics
            stay as they are, and their shape tells whether they come before or after the stack.
        reward: The `reward` that it was trained on, if its `wrapper` shows it that.
        sample: Sample each action from the policy, with a generator that the maze seeds. A
            function then returns the three probabilities.
        batched: The function, or `predict`, takes many observations and answers for each.
    """

    policy: Any
    _: KW_ONLY
    observation: str | Sequence[str] | None = None
    wrapper: Callable[[Any], Any] | str | None = None
    frame_stack: int | None = None
    normalize: Any = None
    reward: str | None = None
    sample: bool = False
    batched: bool = False

    def __post_init__(self) -> None:
        true_or_false(option("sample"), self.sample)
        true_or_false("`batched`", self.batched)
        if isinstance(self.policy, Model):
            raise InputError("a Model cannot hold another: give one Model all the arguments")
        if self.frame_stack is not None:
            whole_number(option("frame_stack"), self.frame_stack, 1, MAX_FRAMES)
        if not (self.wrapper is None or isinstance(self.wrapper, str) or callable(self.wrapper)):
            raise InputError(
                f"{option('wrapper')} must be a function of an environment, not {self.wrapper!r}"
            )


def is_sb3_model(policy: object) -> bool:
    kinds = type(policy).__mro__
    is_theirs = any(kind.__module__.startswith("stable_baselines3.") for kind in kinds)
    return is_theirs and hasattr(policy, "predict")


def load_model(path: Path) -> Any:
    """A saved Stable-Baselines3 model of any known algorithm, for inference on the CPU."""
    try:
        with zipfile.ZipFile(path) as archive:
            stored = json.dumps({"policy_class": json.loads(archive.read("data"))["policy_class"]})
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a saved Stable-Baselines3 model") from None
    try:
        from stable_baselines3.common.save_util import json_to_data

        with globals_kept():  # initialising its weights would advance the generators of a training
            modules = (kind.__module__ for kind in json_to_data(stored)["policy_class"].__mro__)
            package, name = next(filter(None, map(_ALGORITHMS.get, modules))).split(":")
            algorithm = getattr(importlib.import_module(package), name)
            return algorithm.load(path, device="cpu", custom_objects=_FOR_INFERENCE)
    except Exception as error:
        advice = " (it needs the sb3 extra)" * isinstance(error, ImportError)
        raise InputError(f"cannot load {path}{advice}: {error}") from error
