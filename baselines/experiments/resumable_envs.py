"""PPO's environments, whose episodes under way can be stored as plain data, and taken up again.

A snapshot opens only in the version that made it. Mazes and actions open in every later one.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NotRequired, TypedDict

import numpy as np
from msgspec import Meta

from panda_env._util.formats import convert
from panda_env._util.jit import Array
from panda_env.agents.batching import map_parts
from panda_env.agents.envs.wrapped import WrappedBatch, wrapper_errors
from panda_env.agents.inputs import Inputs
from panda_env.agents.learned.places import CELLS_READ, PlaceMemory
from panda_env.engine.rules import ACTION_NAMES, LEFT
from panda_env.engine.task import Task
from panda_env.env import PandaMazeEnv
from panda_env.errors import DamageError
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import FIRST_DRAWN_SEED, SEED_LIMIT
from panda_env.vector import PandaMazeVectorEnv

_Count = Annotated[int, Meta(ge=0)]
Step = tuple[
    Array, Array, list[float]
]  # rewards, truncation flags, and each ended trial's efficiency


class _Episodes(TypedDict):
    maze_seed: list[int]
    maze_index: list[int]  # empty unless the task is a mix
    actions: list[str]  # the first letters of their names
    slip_seed: NotRequired[list[_Count]]


class _WrappedEpisodes(TypedDict):
    seed: list[_Count]
    actions: list[list[_Count]]


class ResumableEnvs(ABC):
    """Under next-step autoreset. With `levels`, one for each slot, the task's mazes are not played.

    Attributes:
        rows: float32 `(num_envs, width)`: each slot's inputs, and then what any place memory reads.
        dones: bool `(num_envs,)`: whether that is an episode's last, so the next action is ignored.
    """

    def __init__(self, inputs: Inputs, count: int, has_places: bool) -> None:
        self._inputs, self.dones = inputs, np.zeros(count, bool)
        self._places = PlaceMemory(count, inputs.width) if has_places else None
        width = inputs.width + has_places * CELLS_READ * (inputs.width + 1)
        self.rows, self._slots = np.empty((count, width), np.float32), np.arange(count)

    @abstractmethod
    def draw_from(self, rng: np.random.Generator) -> None:
        """Let `rng` decide the episodes to come, so that only those under way need storing."""

    @abstractmethod
    def set_levels(self, levels: Mapping[int, Maze]) -> None:
        """Replace the `levels` of slots whose episodes are about to begin."""

    @abstractmethod
    def step(self, actions: Array) -> Step: ...

    @abstractmethod
    def episodes(self) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, stored: Any) -> None:
        """Play the `episodes` again."""

    def _observe(self, observations: Any, starts: Array, slots: Array | None = None) -> None:
        """Take in the observations of `slots`, or of all. `starts` begin their episodes."""
        at = slice(None) if slots is None else slots
        self.rows[at, : self._inputs.width] = rows = self._inputs.rows(observations)
        if self._places:
            self._places.clear(starts)
            found = self._places.recall(rows, self._slots[at])
            self.rows[at, self._inputs.width :] = found.reshape(len(rows), -1)

    def _check_count(self, *lists: list[Any]) -> None:
        if any(len(each) != len(self.dones) for each in lists):
            raise DamageError(f"it does not hold {len(self.dones):,} episodes")


class NativeEnvs(ResumableEnvs):
    def __init__(
        self,
        task: Task,
        inputs: Inputs,
        count: int,
        has_places: bool,
        first_maze: int,
        levels: Sequence[Maze] | None = None,
    ) -> None:
        super().__init__(inputs, count, has_places)
        if levels:  # in turn, and with an entry for each slot, a slot always plays its own
            task = task.changed({**inputs.options, "mazes": levels, "order": "in_turn"})
        self._envs, self._slips = PandaMazeVectorEnv(count, **task.options()), task.slip > 0
        self._letters = "".join(name[0].upper() for name in ACTION_NAMES[task.actions])
        observations, self._info = self._envs.reset(seed=first_maze)
        self._observe(observations, self._slots)
        self._actions: deque[Array] = deque()  # back to the start of the oldest episode
        self._steps = np.zeros(count, int)  # of each episode

    def draw_from(self, rng: np.random.Generator) -> None:
        self._envs.np_random = rng

    def set_levels(self, levels: Mapping[int, Maze]) -> None:
        for slot, maze in levels.items():
            self._envs.set_maze(slot, maze)

    def step(self, actions: Array) -> Step:
        observations, rewards, terminated, truncated, info = self._envs.step(actions)
        self._observe(observations, self.dones)
        self._steps = np.where(self.dones, 0, self._steps + 1)
        self.dones, self._info = terminated | truncated, info
        self._actions.append(actions.astype(np.uint8))
        for _ in range(len(self._actions) - self._steps.max()):
            self._actions.popleft()
        ended = info.get("trial_ended", self.dones)
        success, least, steps = (info[key][ended] for key in ("is_success", "min_actions", "steps"))
        return rewards, truncated, (success * least / steps).tolist()

    def episodes(self) -> dict[str, Any]:
        actions = np.array(self._actions, np.uint8).reshape(-1, len(self.dones)).T
        played = np.frombuffer(self._letters.encode(), np.uint8)[actions]
        return {
            "maze_seed": self._info["maze_seed"].tolist(),
            "maze_index": self._info.get("maze_index", np.empty(0)).tolist(),
            "actions": [
                row[len(row) - steps :].tobytes().decode()
                for row, steps in zip(played, self._steps, strict=True)
            ],
        } | ({"slip_seed": self._envs.field("slip_seed").tolist()} if self._slips else {})

    def restore(self, stored: Any) -> None:
        """Each is begun so late that all arrive together."""
        data = convert(stored, _Episodes, "episodes")
        self._check_count(data["actions"])
        if not set("".join(data["actions"])) <= set(self._letters):
            raise DamageError(f"its episodes hold other actions than {', '.join(self._letters)}")
        lengths = np.array([len(letters) for letters in data["actions"]])
        played = np.full((lengths.max(), len(lengths)), LEFT)
        for slot, letters in enumerate(data["actions"]):
            played[len(played) - len(letters) :, slot] = [*map(self._letters.index, letters)]
        options: dict[str, Any] = {
            "maze_seed": [seed if seed >= 0 else None for seed in data["maze_seed"]],
            "maze_index": data["maze_index"] or None,
        }
        for left in range(len(played), -1, -1):
            if (begins := lengths == left).any():
                self._begin(begins, data.get("slip_seed"), options)
            if left:
                self.step(played[-left])
        if self.episodes() != data:
            raise DamageError("its episodes do not play as they were stored")

    def _begin(self, begins: Array, seeds: list[int] | None, options: dict[str, Any]) -> None:
        shown, info = self._envs.reset(seed=seeds, options=options | {"reset_mask": begins})
        slots = np.flatnonzero(begins)
        self._observe(map_parts(lambda _, part: part[slots], shown), slots, slots)
        self._info = {key: np.where(begins, info[key], self._info[key]) for key in info}
        self.dones, self._steps = self.dones & ~begins, self._steps * ~begins


class WrappedEnvs(ResumableEnvs):
    """Under a task wrapper. An episode's seed decides its maze and all its wrappers' draws."""

    def __init__(
        self,
        task: Task,
        inputs: Inputs,
        count: int,
        has_places: bool,
        first_maze: int,
        levels: Sequence[Maze] | None = None,
    ) -> None:
        super().__init__(inputs, count, has_places)
        self._levels = dict(enumerate(levels or ()))
        self._batch, self._chooser = WrappedBatch(task, count), PandaMazeEnv.of(task)
        self._seeds, self._actions = [0] * count, [list[int]() for _ in range(count)]
        for slot in range(count):
            self._begin(slot, first_maze + slot)
        self._observe(self._batch.observations, self._slots)

    def draw_from(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def set_levels(self, levels: Mapping[int, Maze]) -> None:
        self._levels |= levels

    def step(self, actions: Array) -> Step:
        starts, envs, efficiencies = self.dones, self._batch.envs, list[float]()
        rewards, truncated = np.zeros(len(starts)), np.zeros(len(starts), bool)
        with wrapper_errors():
            for slot, (begins, action) in enumerate(
                zip(starts.tolist(), actions.tolist(), strict=True)
            ):
                if begins:
                    self._begin(slot, int(self._rng.integers(FIRST_DRAWN_SEED, SEED_LIMIT)))
                    continue
                before = envs[slot].episode_return
                self._play(slot, action)
                rewards[slot] = envs[slot].episode_return - before
                if envs[slot].is_over:
                    truncated[slot] = envs[slot].is_truncated
                    efficiencies += (each.efficiency for each in envs[slot].trajectories())
        self.dones = np.array([env.is_over for env in envs])
        self._observe(self._batch.observations, starts)
        return rewards, truncated, efficiencies

    def episodes(self) -> dict[str, Any]:
        return {"seed": self._seeds, "actions": self._actions}

    def restore(self, stored: Any) -> None:
        data, batch = convert(stored, _WrappedEpisodes, "episodes"), self._batch
        self._check_count(data["seed"], data["actions"])
        for slot, (seed, actions) in enumerate(zip(data["seed"], data["actions"], strict=True)):
            self._begin(slot, seed)
            self._observe([batch.observations[slot]], own := self._slots[[slot]], own)
            for action in actions:
                if batch.envs[slot].is_over or action >= self._inputs.num_actions:
                    raise DamageError("its episodes do not play under this wrapper as they did")
                with wrapper_errors():
                    self._play(slot, action)
                self._observe([batch.observations[slot]], own[:0], own)
            self.dones[slot] = batch.envs[slot].is_over

    def _begin(self, slot: int, seed: int) -> None:
        level: dict[str, Any] = {"maze": self._levels.get(slot)}
        if not self._levels:
            info, keys = self._chooser.reset(seed=seed)[1], ("maze_seed", "maze_index")
            level = {key: info[key] for key in keys if info.get(key, -1) >= 0}
        self._batch.begin(slot, level, seed)
        self._seeds[slot], self._actions[slot] = seed, []

    def _play(self, slot: int, action: int) -> None:
        self._batch.advance(slot, action)
        self._actions[slot].append(action)
