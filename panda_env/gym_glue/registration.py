"""The registered ids, and what an environment does with the spec that `gymnasium.make` gives it."""

import dataclasses
import inspect
import json
import os
import sys
import warnings
from collections.abc import Mapping, Set
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from panda_env.engine.task import Task
from panda_env.mazes.io.exact import exact_text
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import as_seeds, format_seeds

TASKS: dict[str, dict[str, Any]] = {
    "PandaMaze-v0": {},
    "PandaMaze-Wilson-v0": {"generator": "wilson"},
    "PandaMaze-Braided-v0": {"generator": "wilson", "braid": 0.5},
    "PandaMaze-Tabular-v0": {
        "size": 6,
        "maze_seeds": [1],
        "observation": "pose",
        "reward": "steps",
        "max_visits": None,
    },
}
_IDS_MAZES = ("size", "maze_seeds", "generator", "braid")


# Gymnasium merges an id's arguments with the user's, so those that choose mazes carry a mark.
class _IdText(str): ...


class _IdInt(int): ...


class _IdFloat(float): ...


class _IdList(list[int]): ...


_MARKED: dict[type, type] = {str: _IdText, int: _IdInt, float: _IdFloat, list: _IdList}
_UNMARKED = {marked: plain for plain, marked in _MARKED.items()}


def register_tasks() -> None:
    for name, arguments in TASKS.items():
        mazes = {key: arguments[key] for key in _IDS_MAZES if key in arguments}
        # The environment enforces call order and its own time limit, so it needs no wrapper.
        gymnasium.register(
            name,
            entry_point="panda_env.env:PandaMazeEnv",
            vector_entry_point="panda_env.vector:PandaMazeVectorEnv",
            kwargs=arguments | {key: _MARKED[type(value)](value) for key, value in mazes.items()},
            order_enforce=False,
            disable_env_checker=True,
        )


def in_force(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments as plain values, less the id's own mazes if the user gave others."""
    has_mazes = arguments.get("maze") is not None or arguments.get("mazes") is not None
    return {
        name: _UNMARKED[type(value)](value) if type(value) in _UNMARKED else value
        for name, value in arguments.items()
        if not (has_mazes and type(value) in _UNMARKED)
    }


class TaskSpec(EnvSpec):
    """A spec that goes to JSON whatever numbers, seeds, paths or mazes its task was given."""

    longest_episode: int | None = None

    @classmethod
    def of(cls, spec: EnvSpec, longest_episode: int | None = None) -> "TaskSpec":
        own = cls.__new__(cls)
        vars(own).update(vars(spec), kwargs=in_force(spec.kwargs), longest_episode=longest_episode)
        return own

    @property
    def max_episode_steps(self) -> int | None:
        # `TimeAwareObservation` finds a limit only here. Were `gymnasium.make(spec)` to see it too,
        # it would add a `TimeLimit`, which sets both flags at once and ignores `set_task`.
        asker = sys._getframe(1).f_globals.get("__name__", "")
        own = self.longest_episode if asker == "gymnasium.wrappers.stateful_observation" else None
        return vars(self)["max_episode_steps"] or own

    @max_episode_steps.setter
    def max_episode_steps(self, steps: int | None) -> None:
        vars(self)["max_episode_steps"] = steps

    def to_json(self) -> str:
        plain = EnvSpec.__new__(EnvSpec)
        vars(plain).update(vars(self), kwargs=json.loads(json.dumps(self.kwargs, default=_plain)))
        return plain.to_json()

    def __eq__(self, other: object) -> bool:
        names = [field.name for field in dataclasses.fields(EnvSpec)]
        return isinstance(other, EnvSpec) and all(
            getattr(self, name) == getattr(other, name) for name in names
        )


def _plain(value: Any) -> Any:
    if isinstance(value, range | Set):
        return format_seeds(as_seeds(value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, gymnasium.vector.AutoresetMode):
        return value.value
    if isinstance(value, Maze):
        return json.loads(exact_text(value))
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def warn_of_time_limit(limit: int | None, task: Task) -> None:
    """Gymnasium's `max_episode_steps` only cuts episodes short, and the rules never see it."""
    if limit is None or limit == -1:
        return
    if limit > task.longest_episode and task.max_steps is None:
        trap = f"is never reached, as an episode ends after {task.longest_episode} actions"
    elif limit < task.longest_episode and task.reward == "sparse":
        trap = 'cuts an episode off before the reward "sparse" pays'
    else:
        return
    depth, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("panda_env.", "gymnasium.")):
        depth, frame = depth + 1, frame.f_back  # up to the user's own line
    advice = f"pass max_steps={limit} in its place"
    warnings.warn(f"max_episode_steps={limit} {trap}: {advice}", stacklevel=depth)
