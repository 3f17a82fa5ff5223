"""Episodes in single environments, which a user's wrappers may wrap.

`ScoredEnv` records the episode under the wrappers, `WrappedBatch` steps several of them, and
`Seeder` makes random wrappers repeatable. The task's wrapper lies under those of an agent.
"""

import dataclasses
import gc
import math
import pickle
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any, TypeVar, Unpack

import gymnasium
import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded

from panda_env._util.global_random import global_states, globals_kept, seed_globals
from panda_env.agents.batching import EnvReader, row_of
from panda_env.agents.envs.trajectory import Level, Trajectory, first_level, maze_name, padded
from panda_env.agents.splits import layout_digest
from panda_env.engine.rules import ENDED_BY_WRAPPER, PLAYING, TIMED_OUT
from panda_env.engine.task import Task, TaskOptions
from panda_env.env import PandaMazeEnv, RulesTimeLimit
from panda_env.errors import InputError, option
from panda_env.mazes.loading import MazeLike
from panda_env.mazes.maze import cell_bytes

_MIN_IDLE_STEPS = 1000  # that a wrapper may swallow in a row, however short the time limit
_MAX_RESETS = 1000  # by wrappers, within one episode
_WATCHED_STEPS = 2000  # in which a wrapper must first draw from a global generator
_WITH_SEED = (np.random.RandomState, random.Random, Space)

Result = TypeVar("Result")
Wrap = Callable[[gymnasium.Env[Any, Any]], gymnasium.Env[Any, Any]]


class SlotError(Exception):
    """A slot's step failed. `fault` says what the agent did, and `__cause__` is the error."""

    def __init__(self, slot: int, fault: str) -> None:
        self.slot, self.fault = slot, fault


class ScoredEnv(PandaMazeEnv):
    """The innermost environment, whose record of an episode is the one that is scored.

    Its wrappers cannot choose its maze, and a reset ends the record. Only under a task wrapper can
    the episode go on after that.
    """

    _is_pinned = _is_stepping = False
    _level: Level
    _resets = _steps_before = 0
    _record: list[Trajectory] | None = None  # once it has ended
    is_over = is_truncated = False
    episode_return = 0.0  # under the task wrapper

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._is_stepping:
            self._record = self._record or self._trials_so_far(ENDED_BY_WRAPPER)
        self._actions = [bytearray() for _ in range(self.task_record.trials)]
        self._endings: dict[int, tuple[int, float]] = {}  # outcome and fitness, by trial
        self._steps_before, self._resets = 0, self._resets + 1 if self._is_pinned else 0
        if self._resets > _MAX_RESETS:
            raise RuntimeError("it resets again and again, but cannot choose the mazes to score")
        return super().reset(seed=seed, options=dict(self._level) if self._is_pinned else options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = super().step(action)
        info = result[4]
        # An agent or a wrapper may have looked ahead, and come back with `set_state`.
        played = info.get("played_action", action)
        self._actions[info.get("trial", 0)][info["steps"] - 1 :] = (int(played),)
        return result

    def set_task(self, **levels: Unpack[TaskOptions]) -> None:
        if not self._is_pinned:
            super().set_task(**levels)

    def set_maze(self, index: int, maze: MazeLike) -> None:
        if not self._is_pinned:
            super().set_maze(index, maze)

    def wrapped(self) -> gymnasium.Env[Any, Any]:
        """Under a new task wrapper, if there is one."""
        self.observation_space = self._slots.observer.space()  # some wrappers change these
        self.action_space = gymnasium.spaces.Discrete(self._num_actions)
        if (wrapper := self.task_record.task_wrapper) is None:
            return RulesTimeLimit(self)
        assert wrapper.function is not None
        name = f"{option('task_wrapper')} {wrapper.name}"
        return _SumRewards(checked_wrap(wrapper.function, RulesTimeLimit(self), name), self)

    def begin(self, level: Level, seed: int, wrap: Callable[[], Any] | None) -> tuple[Any, Any]:
        """Reset and wrap it. Returns the outermost environment and its first observation."""
        self._level, self._is_pinned, self._resets, self._record = level, True, 0, None
        try:
            outer, observation = self, self.reset(seed=seed)[0]
            if wrap is not None:
                observation = (outer := wrap()).reset(seed=seed)[0]
        finally:
            self._is_pinned = False
        self._idle_steps, self.episode_return = 0, 0.0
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

    def trajectories(self) -> list[Trajectory]:
        """Of the trials so far, or of all once the episode is over."""
        total = self.episode_return if self.task_record.task_wrapper else None
        trials = self._record or self._trials_so_far(PLAYING)
        return [each._replace(episode_return=total) for each in trials]

    def _trials_so_far(self, outcome: int) -> list[Trajectory]:
        """`outcome` is that of the trials which the rules have not ended."""
        now, fitness = self.trial, float(self._slots.field("fitness")[0])
        endings = [self._endings[trial] for trial in range(now)]
        endings.append((outcome if self._outcome == PLAYING else self._outcome, fitness))
        actions = [*self._actions[:now], self._actions[now][: self.elapsed_steps]]
        for _ in range(now + 1, len(self._actions)) if outcome != PLAYING else ():
            endings.append((outcome, 0.0))
            actions.append(bytearray())
        maze, least = (self._level, self._maze_seed), self._min_actions
        return [
            Trajectory(*maze, own, bytes(actions[trial]), least, fitness, trial)
            for trial, (own, fitness) in enumerate(endings)
        ]

    def _info(
        self, steps: int, fitness: float, outcome: int, trial: int, played: int
    ) -> dict[str, Any]:
        info = super()._info(steps, fitness, outcome, trial, played)
        if outcome != PLAYING:
            self._endings[trial] = outcome, fitness
        if self._is_pinned:  # for a wrapper that was trained on a list of mazes
            info.setdefault("maze_index", -1)
        return info

    def _note_ending(self, terminated: bool, truncated: bool) -> None:
        self.is_over = bool(terminated or truncated or self._outcome != PLAYING)
        if self.is_over:
            outcome = ENDED_BY_WRAPPER if terminated else TIMED_OUT
            self._record = self._record or self._trials_so_far(outcome)
            self.is_truncated = not terminated
        elif self._record and not self.task_record.task_wrapper:
            self.is_over = True

    def _is_stuck(self) -> bool:
        """A wrapper that swallows actions must not keep the time limit away for ever."""
        self._idle_steps += 1
        if (steps := sum(map(len, self._actions))) > self._steps_before:
            self._idle_steps, self._steps_before = 0, steps
        return self._idle_steps > _MIN_IDLE_STEPS and self._idle_steps > self.max_steps


class _SumRewards(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Lies on the task wrapper, so that no wrapper of an agent changes the return."""

    def __init__(self, env: gymnasium.Env[Any, Any], scored: ScoredEnv) -> None:
        super().__init__(env)
        self._scored = scored

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if not math.isfinite(reward := float(result[1])):
            raise ValueError(f"its reward is {reward}")
        self._scored.episode_return += reward
        return result

    def __getattr__(self, name: str) -> Any:
        """An agent that is made with this environment may ask for the wrapper's own members."""
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)


def checked_wrap(wrap: Wrap, env: gymnasium.Env[Any, Any], name: str) -> gymnasium.Env[Any, Any]:
    try:
        outer = wrap(env)
    except Exception as error:
        raise InputError(f"the {name} raised {type(error).__name__}: {error}") from error
    if not isinstance(outer, gymnasium.Env) or outer.unwrapped is not env.unwrapped:
        raise InputError(f"the {name} must return the environment that it gets, wrapped")
    if isinstance(env, _SumRewards) and env not in layers_of(outer):
        raise InputError(
            f"the {name} would take the place of the {option('task_wrapper')}: give the agent as "
            "Model(policy, wrapper=...), with a function that wraps what it gets"
        )
    return outer


def layers_of(env: Any) -> list[Any]:
    """Its wrappers, from the outside in."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else []


def wrapped_env(task: Task) -> Any:
    """One under the task's wrapper, to look at."""
    return WrappedBatch(task, 1).outer[0]


@contextmanager
def wrapper_errors() -> Iterator[None]:
    """In training, where every action is valid, a step can fail only by its wrapper."""
    try:
        yield
    except SlotError as error:
        cause = error.__cause__
        raise InputError(
            f"the {option('task_wrapper')} raised {type(cause).__name__} in step(): {cause}"
        ) from cause


class WrappedBatch:
    """An environment for each slot, under wrappers that are made anew for each episode.

    It has the interface of `VectorBatch`, but `observations` is a list. `wrap` is an agent's own.
    """

    def __init__(
        self,
        task: Task,
        count: int,
        seeder: "Seeder | None" = None,
        wrap: Wrap | None = None,
        rendering: tuple[str | None, bool] = (None, True),
    ) -> None:
        self.envs = [ScoredEnv.of(task, *rendering) for _ in range(count)]
        self._seeder = seeder or Seeder(task)
        spec = dataclasses.replace(gymnasium.spec("PandaMaze-v0"), kwargs=task.options())
        for env in self.envs:
            env.spec = spec
        self.wrap: Callable[[ScoredEnv], Any] | None = None
        if wrap is not None or task.task_wrapper:
            self.wrap = lambda env: wrap(env.wrapped()) if wrap else env.wrapped()
        self._rngs: dict[int, random.Random] = {}  # of seeds, by slot
        self.outer: list[Any] = list(self.envs)
        self.observations: list[Any] = [None] * count
        self.reader = EnvReader(self.outer)
        if self.wrap and seeder is None:  # which leaves its first set of wrappers unseeded
            self.begin(0, first_level(task), 0)

    def reset(self, levels: Sequence[Level], seeds: Sequence[int]) -> None:
        self._playing = self.envs[: len(levels)]
        for slot, level in enumerate(padded(levels, len(self.envs))):
            self.begin(slot, level, seeds[slot if slot < len(seeds) else 0])
        self.action_space = self.outer[0].action_space
        self._update_running()

    def step(self, actions: Any) -> None:
        has_ended = False
        for index, slot in enumerate(self.running.tolist()):
            self.advance(slot, row_of(actions, index))
            has_ended |= self.envs[slot].is_over
        if has_ended:
            self._update_running()

    def trajectories(self) -> list[Trajectory]:
        return [each for env in self._playing for each in env.trajectories()]

    def begin(self, slot: int, level: Level, seed: int) -> None:
        env, wrap = self.envs[slot], self.wrap
        if wrap is None:
            self.outer[slot], self.observations[slot] = env.begin(level, seed, None)
            return
        rng = self._rngs[slot] = random.Random(f"wrappers {seed}")

        def wrapped() -> Any:
            self._seeder.seed_generators(outer := wrap(env), rng)
            return outer

        try:
            with globals_kept():
                seed_globals(rng)
                self.outer[slot], self.observations[slot] = env.begin(level, seed, wrapped)
        except InputError:
            raise
        except Exception as error:
            advice = ". To play under other wrappers, give Model(policy, wrapper=...)"
            raise InputError(
                f"a wrapper raised {type(error).__name__} in reset() on {maze_name(level)}: {error}"
                + advice * (not env.task_record.task_wrapper)
            ) from error

    def advance(self, slot: int, action: Any) -> None:
        env, outer = self.envs[slot], self.outer[slot]
        if not env.is_playing:
            raise SlotError(slot, "stepped the environment itself") from ResetNeeded(
                "the episode has ended"
            )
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

    def _update_running(self) -> None:
        self.running = np.flatnonzero([not env.is_over for env in self._playing])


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


def _is_boundary(thing: Any) -> bool:
    if type(thing) is dict and isinstance(name := thing.get("__name__"), str):
        return getattr(sys.modules.get(name), "__dict__", None) is thing
    return isinstance(thing, type | ModuleType | FrameType | PandaMazeEnv)
