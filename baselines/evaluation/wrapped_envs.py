"""Episodes in single environments, which a user's wrappers may wrap.

`ScoredEnv` records the episode under the wrappers, `WrappedBatch` steps several of them, and
`Seeder` makes random wrappers repeatable.
"""

import gc
import pickle
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from types import FrameType, ModuleType
from typing import Any, TypeVar, Unpack

import gymnasium
import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded

from panda_env._util.global_random import global_states, globals_kept, seed_globals
from panda_env.agents.batching import EnvReader, row_of
from panda_env.agents.splits import layout_digest
from panda_env.baselines.evaluation.episodes import Level, Trajectory, maze_name
from panda_env.engine.rules import ENDED_BY_WRAPPER, PLAYING, TIMED_OUT
from panda_env.engine.task import Task, TaskOptions
from panda_env.env import PandaMazeEnv
from panda_env.errors import InputError
from panda_env.mazes.maze import cell_bytes

_MIN_IDLE_STEPS = 1000  # that a wrapper may swallow in a row, however short the time limit
_MAX_RESETS = 1000  # by wrappers, within one episode
_WATCHED_STEPS = 2000  # in which a wrapper must first draw from a global generator
_WITH_SEED = (np.random.RandomState, random.Random, Space)

Result = TypeVar("Result")


class SlotError(Exception):
    """A slot's step failed. `fault` says what the agent did, and `__cause__` is the error."""

    def __init__(self, slot: int, fault: str) -> None:
        self.slot, self.fault = slot, fault


class ScoredEnv(PandaMazeEnv):
    """The innermost environment, whose record of an episode is the one that is scored.

    Its wrappers cannot choose its maze, and a reset ends the episode.
    """

    _is_pinned = _is_stepping = False
    _level: Level
    _resets = 0
    _actions = bytearray()
    ended: Trajectory | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._is_stepping:
            self.ended = self.ended or self.trajectory(ENDED_BY_WRAPPER)
        self._actions, self._resets = bytearray(), self._resets + 1 if self._is_pinned else 0
        if self._resets > _MAX_RESETS:
            raise RuntimeError("it resets again and again, but cannot choose the mazes to score")
        return super().reset(seed=seed, options=dict(self._level) if self._is_pinned else options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = super().step(action)
        # An agent or a wrapper may have looked ahead, and come back with `set_state`.
        self._actions[result[4]["steps"] - 1 :] = (int(action),)
        return result

    def set_task(self, **levels: Unpack[TaskOptions]) -> None:
        if not self._is_pinned:
            super().set_task(**levels)

    def restore_spaces(self) -> None:
        """Some wrappers change the spaces of what they wrap."""
        self.observation_space = self._slots.observer.space()
        self.action_space = gymnasium.spaces.Discrete(3)

    def begin(self, level: Level, seed: int, wrap: Callable[[], Any] | None) -> tuple[Any, Any]:
        """Reset and wrap it. Returns the outermost environment and its first observation."""
        self._level, self._is_pinned, self._resets, self.ended = level, True, 0, None
        try:
            outer, observation = self, self.reset(seed=seed)[0]
            if wrap is not None:
                observation = (outer := wrap()).reset(seed=seed)[0]
        finally:
            self._is_pinned = False
        self._idle_steps, self._steps_before = 0, 0
        self._note_ending(False, False)
        return outer, observation

    def advance(self, outer: gymnasium.Env[Any, Any], action: Any) -> Any:
        """One step of the outermost environment. Returns its observation."""
        self._is_pinned = self._is_stepping = outer is not self
        try:
            observation, _, terminated, truncated, _ = outer.step(action)
        finally:
            self._is_pinned = self._is_stepping = False
        self._note_ending(terminated, truncated or (outer is not self and self._is_stuck()))
        return observation

    def trajectory(self, outcome: int = PLAYING) -> Trajectory:
        """`outcome` is that of an episode which the rules have not ended."""
        actions = bytes(self._actions[: self.elapsed_steps])
        numbers = self._min_actions, float(self._slots.field("fitness")[0])
        own = outcome if self._outcome == PLAYING else self._outcome
        return Trajectory(self._level, self._maze_seed, own, actions, *numbers)

    def _info(self, steps: int, fitness: float) -> dict[str, Any]:
        info = super()._info(steps, fitness)
        if self._is_pinned:  # for a wrapper that was trained on a list of mazes
            info.setdefault("maze_index", -1)
        return info

    def _note_ending(self, terminated: bool, truncated: bool) -> None:
        if self.ended is None and (terminated or truncated or self._outcome != PLAYING):
            self.ended = self.trajectory(ENDED_BY_WRAPPER if terminated else TIMED_OUT)

    def _is_stuck(self) -> bool:
        """A wrapper that swallows actions must not keep the time limit away for ever."""
        self._idle_steps += 1
        if len(self._actions) > self._steps_before:
            self._idle_steps, self._steps_before = 0, len(self._actions)
        return self._idle_steps > _MIN_IDLE_STEPS and self._idle_steps > self.max_steps


class WrappedBatch:
    """An environment for each slot, under wrappers that `wrap` makes for each episode.

    It has the interface of `rollout.VectorBatch`, but `observations` is a list.
    """

    def __init__(
        self, envs: list[ScoredEnv], wrap: Callable[[ScoredEnv], Any] | None, seeder: "Seeder"
    ) -> None:
        self.envs, self.wrap, self._seeder = envs, wrap, seeder
        self._rngs: dict[int, random.Random] = {}  # of seeds, by slot
        self.outer: list[Any] = list(envs)
        self.reader = EnvReader(self.outer)

    def reset(self, levels: Sequence[Level]) -> None:
        self.observations, self._playing = [], self.envs[: len(levels)]
        for slot, level in enumerate(padded(levels, len(self.envs))):
            self.outer[slot], observation = self._begin(slot, level)
            self.observations.append(observation)
        self.action_space = self.outer[0].action_space
        self._update_running()

    def step(self, actions: Any) -> None:
        has_ended = False
        for index, slot in enumerate(self.running.tolist()):
            env = self.envs[slot]
            if not env.is_playing:
                raise SlotError(slot, "stepped the environment itself") from ResetNeeded(
                    "the episode has ended"
                )
            outer, action = self.outer[slot], row_of(actions, index)
            try:
                if self.wrap is None:
                    self.observations[slot] = env.advance(outer, action)
                else:
                    rng = self._rngs[slot]
                    self.observations[slot] = self._seeder.step(rng, env.advance, outer, action)
            except InputError as error:
                raise SlotError(slot, "returned a bad action") from error
            except Exception as error:
                raise SlotError(slot, f"had a wrapper raise {type(error).__name__}") from error
            has_ended |= env.ended is not None
        if has_ended:
            self._update_running()

    def trajectories(self) -> list[Trajectory]:
        return [env.ended or env.trajectory() for env in self._playing]

    def _begin(self, slot: int, level: Level) -> tuple[Any, Any]:
        env, wrap, seed = self.envs[slot], self.wrap, self._seeder.episode_seed(level)
        if wrap is None:
            return env.begin(level, seed, None)
        rng = self._rngs[slot] = random.Random(f"wrappers {seed}")

        def wrapped() -> Any:
            self._seeder.seed_generators(outer := wrap(env), rng)
            return outer

        try:
            with globals_kept():
                seed_globals(rng)
                return env.begin(level, seed, wrapped)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"a wrapper raised {type(error).__name__} in reset() on {maze_name(level)}: "
                f"{error}. To play under other wrappers, give Model(policy, wrapper=...)"
            ) from error

    def _update_running(self) -> None:
        self.running = np.flatnonzero([env.ended is None for env in self._playing])


class Seeder:
    """Gives each episode a seed, and seeds what wrappers draw from besides `np_random`.

    The seed follows from the maze, so that an episode repeats and no two mazes share their noise.
    """

    def __init__(self, task: Task) -> None:
        self._given: dict[int, int] = {}  # by index
        uses = Counter[str]()
        for index, source in enumerate(task.sources):
            if source.maze is not None:  # a layout that is listed again gets the next seed
                digest = layout_digest(cell_bytes(source.maze).tobytes())
                self._given[index] = int(digest[:12], 16) + uses[digest]
                uses[digest] += 1
        self._shared: dict[int, Any] = {}
        self._steps_to_watch, self._uses_globals = _WATCHED_STEPS, False

    def episode_seed(self, level: Level) -> int:
        index = level.get("maze_index", 0)
        return self._given[index] if index in self._given else level["maze_seed"]

    def seed_generators(self, outer: Any, rng: random.Random) -> None:
        """Wrappers are made for each maze, so their own generators would give each the same noise.

        Whatever they share with the first set of wrappers belongs to the user, and is left alone.
        """
        reached = list(self._reachable(outer))
        if not self._shared:
            self._shared = {id(each): each for each in reached}
            return
        for each in (outer.unwrapped.action_space, *reached):
            if isinstance(each, np.random.Generator):
                each.bit_generator.state = type(each.bit_generator)(rng.getrandbits(32)).state
            elif isinstance(each, _WITH_SEED):
                each.seed(rng.getrandbits(32))
            elif "torch" in sys.modules and type(each) is sys.modules["torch"].Generator:
                each.manual_seed(rng.getrandbits(32))

    def step(self, rng: random.Random, work: Callable[..., Result], *arguments: Any) -> Result:
        """Seeding takes longer than a step, so it ends once the wrappers are seen not to draw."""
        if not (self._uses_globals or self._steps_to_watch):
            return work(*arguments)
        with globals_kept():
            seed_globals(rng)
            if self._uses_globals:
                return work(*arguments)
            before, result = pickle.dumps(global_states()), work(*arguments)
            self._uses_globals = pickle.dumps(global_states()) != before
            self._steps_to_watch -= 1
            return result

    def _reachable(self, outer: Any) -> Iterator[Any]:
        """All that the wrappers refer to, except through modules, classes and the environment."""
        seen, waiting = set(), [outer]
        while waiting:
            thing = waiting.pop()
            if id(thing) in seen or id(thing) in self._shared or _is_boundary(thing):
                continue
            seen.add(id(thing))
            yield thing
            if not isinstance(thing, (np.random.Generator, *_WITH_SEED)):
                waiting += gc.get_referents(thing)


def padded(levels: Sequence[Level], count: int) -> list[Level]:
    """Fill the last batch up, so that a policy that gets every slot always gets as many."""
    return [*levels, *[levels[0]] * (count - len(levels))]


def _is_boundary(thing: Any) -> bool:
    if type(thing) is dict and isinstance(name := thing.get("__name__"), str):
        return getattr(sys.modules.get(name), "__dict__", None) is thing
    return isinstance(thing, type | ModuleType | FrameType | PandaMazeEnv)
