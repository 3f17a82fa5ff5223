"""A vector environment whose episodes under way can be stored as plain data, and taken up again.

A snapshot opens only in the version that made it. Mazes and actions open in every later one.
"""

from collections import deque
from typing import Annotated, Any, TypedDict

import numpy as np
from msgspec import Meta

from panda_env._util.formats import convert
from panda_env._util.jit import Array
from panda_env.engine.rules import ACTION_LETTERS, LEFT
from panda_env.engine.task import Task
from panda_env.errors import DamageError
from panda_env.vector import PandaMazeVectorEnv

_LETTERS = np.frombuffer(ACTION_LETTERS.encode(), np.uint8)


class _Episodes(TypedDict):
    maze_seed: list[int]
    maze_index: list[int]  # empty unless the task is a mix
    actions: list[Annotated[str, Meta(pattern=r"\A[FLR]*\Z")]]


class ResumableEnvs:
    """Under next-step autoreset.

    Attributes:
        observations: The latest of every slot.
        dones: bool `(num_envs,)`: whether that is an episode's last, so the next action is ignored.
    """

    def __init__(self, task: Task, count: int, first_maze: int) -> None:
        self._envs = PandaMazeVectorEnv(count, **task.options())
        self.observations, self._info = self._envs.reset(seed=first_maze)
        self.dones = np.zeros(count, bool)
        self._actions: deque[Array] = deque()  # back to the start of the oldest episode

    def draw_from(self, rng: np.random.Generator) -> None:
        """Let `rng` decide the mazes to come, so that only the episodes need storing."""
        self._envs.np_random = rng

    def step(self, actions: Array) -> tuple[Array, Array, dict[str, Any]]:
        """The rewards, the truncation flags and the info."""
        self.observations, rewards, terminated, truncated, self._info = self._envs.step(actions)
        self.dones = terminated | truncated
        self._actions.append(actions.astype(np.uint8))
        for _ in range(len(self._actions) - self._info["steps"].max()):
            self._actions.popleft()
        return rewards, truncated, self._info

    def episodes(self) -> dict[str, Any]:
        played = _LETTERS[np.array(self._actions, np.uint8).reshape(-1, len(self.dones)).T]
        return {
            "maze_seed": self._info["maze_seed"].tolist(),
            "maze_index": self._info.get("maze_index", np.empty(0)).tolist(),
            "actions": [
                row[len(row) - steps :].tobytes().decode()
                for row, steps in zip(played, self._info["steps"], strict=True)
            ],
        }

    def restore(self, stored: Any) -> None:
        """Play the `episodes` again, each begun so late that all arrive together."""
        data = convert(stored, _Episodes, "episodes")
        lengths = np.array([len(letters) for letters in data["actions"]])
        if len(lengths) != len(self.dones):
            raise DamageError(f"it does not hold {len(self.dones):,} episodes")
        played = np.full((lengths.max(), len(lengths)), LEFT)
        for slot, letters in enumerate(data["actions"]):
            played[len(played) - len(letters) :, slot] = [*map(ACTION_LETTERS.index, letters)]
        options: dict[str, Any] = {
            "maze_seed": [seed if seed >= 0 else None for seed in data["maze_seed"]],
            "maze_index": data["maze_index"] or None,
        }
        for left in range(len(played), 0, -1):
            if (begins := lengths == left).any():
                self._envs.reset(options=options | {"reset_mask": begins})
            self.step(played[-left])
        if (begins := lengths == 0).any():
            self.observations, info = self._envs.reset(options=options | {"reset_mask": begins})
            self._info = {key: np.where(begins, info[key], self._info[key]) for key in info}
            self.dones &= ~begins
        if self.episodes() != data:
            raise DamageError("its episodes do not play as they were stored")
