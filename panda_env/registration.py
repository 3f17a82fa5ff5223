"""The registered ids, and the spec from which `gymnasium.make` makes a task again."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from panda_env.engine.task import MAZE_OPTIONS, as_json_data

TASKS: dict[str, dict[str, Any]] = {
    "PandaMaze-v0": {},
    "PandaMaze-Wilson-v0": {"generator": "wilson"},
    "PandaMaze-Braided-v0": {"generator": "wilson", "braid": 0.5},
    "PandaMaze-Memory-v0": {"generator": "wilson", "trials": 2, "reward": "efficiency"},
    "PandaMaze-Tabular-v0": {
        "size": 6,
        "maze_seeds": [1],
        "observation": "pose",
        "reward": "steps",
        "max_visits": None,
    },
    "PandaMaze-Blocks-v0": {
        "generator": "blocks",
        "size": 13,
        "observation": ["image", "direction"],
        "reward": "minigrid",
        "max_steps": 250,
        "max_visits": None,
    },
}


def register_tasks() -> None:
    for name, options in TASKS.items():
        # The environment enforces call order and its own time limit, so it needs no checks.
        gymnasium.register(
            name,
            entry_point="panda_env.env:make_env",
            vector_entry_point="panda_env.vector:PandaMazeVectorEnv",
            kwargs={"defaults": options} if options else {},
            order_enforce=False,
            disable_env_checker=True,
        )


def with_defaults(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The user's keywords over an id's `defaults`, less the id's mazes if the user gave others."""
    given = dict(kwargs)
    defaults = given.pop("defaults", {})
    has_mazes = given.get("maze") is not None or given.get("mazes") is not None
    kept = (name for name in defaults if not (has_mazes and name in MAZE_OPTIONS))
    return {name: defaults[name] for name in kept} | given


class TaskSpec(EnvSpec):
    """A spec that goes to JSON whatever numbers, seeds, paths or mazes its task was given."""

    @classmethod
    def of(cls, spec: EnvSpec, kwargs: dict[str, Any]) -> "TaskSpec":
        return dataclasses.replace(cls(**_arguments(spec)), kwargs=kwargs)

    def to_json(self) -> str:
        return EnvSpec.to_json(self.of(self, as_json_data(self.kwargs)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EnvSpec) and _arguments(self) == _arguments(other)


def _arguments(spec: EnvSpec) -> dict[str, Any]:
    return {each.name: getattr(spec, each.name) for each in dataclasses.fields(spec) if each.init}
