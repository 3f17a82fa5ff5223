"""Loading a saved Stable-Baselines3 model to play it, without being told its algorithm."""

import importlib
import json
import zipfile
from pathlib import Path
from typing import Any

from panda_env._util.global_random import globals_kept
from panda_env.errors import InputError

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
_FOR_PLAYING: dict[str, Any] = {
    "buffer_size": 1,
    "n_steps": 1,
    "replay_buffer_class": None,
    "replay_buffer_kwargs": {},
    "optimize_memory_usage": False,
    "seed": None,
}


def load_model(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            stored = json.dumps({"policy_class": json.loads(archive.read("data"))["policy_class"]})
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a saved Stable-Baselines3 model") from None
    try:
        from stable_baselines3.common.save_util import json_to_data

        with globals_kept():  # a network draws its first weights, perhaps within a training
            modules = (kind.__module__ for kind in json_to_data(stored)["policy_class"].__mro__)
            package, name = next(filter(None, map(_ALGORITHMS.get, modules))).split(":")
            algorithm = getattr(importlib.import_module(package), name)
            return algorithm.load(path, device="cpu", custom_objects=_FOR_PLAYING)
    except Exception as error:
        advice = " (it needs the sb3 extra)" * isinstance(error, ImportError)
        raise InputError(f"cannot load {path}{advice}: {error}") from error
