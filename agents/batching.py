"""One environment or many, and their observations, as a batch of slots (sub-environments)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Env, spaces
from gymnasium.vector import VectorEnv

from panda_env._util.jit import Array
from panda_env.errors import InputError

_METHODS = ("best_action", "action_masks")


class EnvReader:
    """Reads from an environment, a list of them, a Gymnasium `VectorEnv` or an SB3 `VecEnv`."""

    def __init__(self, envs: Any) -> None:
        is_batch = isinstance(envs, list) or hasattr(envs, "num_envs")
        self._envs = envs if is_batch else [] if envs is None else [envs]
        self.count: int = len(self._envs) if isinstance(self._envs, list) else envs.num_envs

    def read(self, name: str, slots: Array) -> Sequence[Any] | Array:
        """For each of `slots`, an attribute, or the result of a method without arguments."""
        if slots[-1] >= self.count:
            raise InputError(
                f"to play {slots[-1] + 1:,} sub-environments, make the agent with their vector "
                "environment"
            )
        if isinstance(self._envs, list):
            values = [_attribute(self._envs[slot], name) for slot in slots.tolist()]
            return [value() for value in values] if name in _METHODS else values
        envs: Any = self._envs.unwrapped
        if name == "best_action" and hasattr(type(envs), "best_actions"):
            actions: Array = envs.best_actions()[slots]
            return actions
        if isinstance(envs, VectorEnv):
            values = envs.call(name)  # type: ignore[attr-defined]
        else:
            values = envs.env_method(name) if name in _METHODS else envs.get_attr(name)
        return [values[slot] for slot in slots.tolist()]

    def episode_starts(self, count: int) -> Array | None:
        """bool `(count,)`: the slots in which no action has been played, if that can be read."""
        if self.count != count or not self.has("task_record"):
            return None
        steps, trials = (self.read(name, np.arange(count)) for name in ("elapsed_steps", "trial"))
        starts: Array = np.add(steps, trials) == 0
        return starts

    def has(self, name: str) -> bool:
        """Whether the environment of a slot, or a wrapper round it, has this attribute."""
        if isinstance(self._envs, list):
            return any(
                isinstance(env, Env) and env.has_wrapper_attr(name) for env in self._envs[:1]
            )
        envs: Any = self._envs.unwrapped
        if hasattr(envs, "env_fns"):  # one of Gymnasium's own, with an environment for each slot
            return bool(envs.call("has_wrapper_attr", name)[0])
        return hasattr(envs, name) if isinstance(envs, VectorEnv) else bool(envs.has_attr(name))


def _attribute(env: Any, name: str) -> Any:
    """Masks come from a wrapper. Any other name is read unwrapped, as a wrapper may shadow it."""
    return env.get_wrapper_attr(name) if name == "action_masks" else getattr(env.unwrapped, name)


def space_of(env: Any) -> spaces.Space[Any] | None:
    """The observation space of one sub-environment."""
    return getattr(env, "single_observation_space", getattr(env, "observation_space", None))


def actions_of(env: Any) -> spaces.Space[Any] | None:
    """The action space of one sub-environment."""
    return getattr(env, "single_action_space", getattr(env, "action_space", None))


def parts_of(whole: Any) -> dict[str, Any]:
    """The parts of a `Dict` observation or space by name, or else the whole under no name."""
    return dict(whole.items()) if isinstance(whole, dict | spaces.Dict) else {"": whole}


def layout(space: spaces.Space[Any]) -> object:
    """What two spaces must have in common to fit: the names and the shapes of their parts."""
    return {name: (getattr(part, "n", None), part.shape) for name, part in parts_of(space).items()}


def map_parts(change: Callable[[str, Any], Any], whole: Any) -> Any:
    """An observation or a space, with `change(name, part)` in place of each part."""
    changed = {name: change(name, part) for name, part in parts_of(whole).items()}
    if isinstance(whole, spaces.Dict):
        return spaces.Dict(changed)
    return changed if isinstance(whole, dict) else changed[""]


def batch_shape(observation: Any, space: spaces.Space[Any] | None) -> tuple[int, ...]:
    """`()` for a single observation. Without a space, it is taken to be a row of values."""
    name, part = next(iter(parts_of(observation).items()))
    shape, own = np.shape(part), parts_of(space).get(name)
    axes = 1 if own is None else len(own.shape or ())
    return tuple(shape)[: max(0, len(shape) - axes)]


def stacked(rows: Sequence[Any]) -> Any:
    """Observations as one batch."""
    return map_parts(
        lambda name, _: np.array([row[name] for row in rows] if name else rows), rows[0]
    )


def row_of(batch: Any, slot: int) -> Any:
    """One slot's observation or action, as a single environment has it. A list stays as it is."""
    if isinstance(batch, dict):
        return {name: row_of(part, slot) for name, part in batch.items()}
    row = batch[slot]
    return row.item() if isinstance(row, np.generic) else row
