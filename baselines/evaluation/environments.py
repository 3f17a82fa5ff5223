"""The two kinds of batch that a rollout plays in: the vector environment, or wrapped ones."""

import functools
import random
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Unpack

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from panda_env._util.jit import Array
from panda_env.agents.batching import EnvReader, row_of
from panda_env.baselines.evaluation.episodes import Level, Trajectory, maze_name
from panda_env.baselines.evaluation.seeding import Seeder
from panda_env.engine.rules import ENDED_BY_WRAPPER, LEFT, LOOPED, OUT, PLAYING, TIMED_OUT
from panda_env.engine.task import Task, TaskOptions
from panda_env.env import PandaMazeEnv
from panda_env.errors import InputError
from panda_env.vector import PandaMazeVectorEnv

_BLOCK_STEPS = 1024  # of actions, kept for all slots before each takes its own
_LEAST_IDLE_STEPS = 1000
_MAX_RESETS = 1000  # by wrappers, within one episode


class Environments(Protocol):
    """Each slot plays one episode, and then waits for the others."""

    reader: EnvReader
    action_space: gymnasium.Space[Any]  # of one slot
    observations: Any  # a row for every slot
    running: Array  # the slots that still play

    def reset(self, levels: Sequence[Level]) -> None:
        """Begin these in the first slots."""

    def step(self, actions: Any) -> None:
        """Play an action in each running slot."""

    def trajectories(self) -> list[Trajectory]:
        """One for each level."""


class SlotError(Exception):
    """What a slot's step raised, with what that says of the agent."""

    def __init__(self, slot: int, fault: str) -> None:
        self.slot, self.fault = slot, fault


class NativeBatch:
    """The slots of one vector environment."""

    def __init__(self, task: Task, count: int) -> None:
        # A slot whose episode is over plays on unwatched, so give it mazes that need no carving.
        mazes = [
            source.maze or {**source.recipe.arguments(), "maze_seeds": [0]}
            for source in task.sources
        ]
        self._envs = PandaMazeVectorEnv(count, **task.changed({"mazes": mazes}).options())
        self.reader, self.action_space = EnvReader(self._envs), self._envs.single_action_space
        self._block = np.full((_BLOCK_STEPS, count), LEFT, np.uint8)

    def reset(self, levels: Sequence[Level]) -> None:
        count, padded = len(levels), _padded(levels, self._envs.num_envs)
        options = {
            "maze_seed": [level.get("maze_seed") for level in padded],
            "maze_index": [level.get("maze_index", 0) for level in padded],
        }
        self.observations, info = self._envs.reset(seed=0, options=options)
        self._levels, self.running, self._clock = levels, np.arange(count), 0
        self._seeds = info["maze_seed"][:count].tolist()
        self._least = info["min_actions"][:count].tolist()
        self._outcomes, self._steps = np.full(count, PLAYING), np.zeros(count, int)
        self._fitness, self._actions = np.zeros(count), [bytearray() for _ in levels]

    def step(self, actions: Array) -> None:
        slots, row = self.running, self._block[self._clock % _BLOCK_STEPS]
        row[slots], self._clock = actions, self._clock + 1
        self.observations, _, terminated, truncated, info = self._envs.step(row)
        if (is_over := (terminated | truncated)[slots]).any():
            ended, self.running = slots[is_over], slots[~is_over]
            failures = np.where(truncated[ended], TIMED_OUT, LOOPED)
            self._outcomes[ended] = np.where(info["is_success"][ended], OUT, failures)
            self._steps[ended], self._fitness[ended] = self._clock, info["fitness"][ended]
        if self._clock % _BLOCK_STEPS == 0 or not len(self.running):
            self._hand_out_actions()

    def trajectories(self) -> list[Trajectory]:
        outcomes, actions = self._outcomes.tolist(), map(bytes, self._actions)
        columns = self._seeds, outcomes, actions, self._least, self._fitness.tolist()
        return list(map(Trajectory, self._levels, *columns))

    def _hand_out_actions(self) -> None:
        before = (self._clock - 1) // _BLOCK_STEPS * _BLOCK_STEPS
        counts = np.where(self._outcomes == PLAYING, self._clock, self._steps) - before
        for slot in np.flatnonzero(counts > 0).tolist():
            self._actions[slot] += self._block[: counts[slot], slot].tobytes()


class ScoredEnv(PandaMazeEnv):
    """The innermost environment, whose own account of an episode is the one that is scored.

    While its wrappers run, they cannot choose its maze, and a reset ends the episode.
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
        """The outermost environment, and its first observation."""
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
        return self._idle_steps > _LEAST_IDLE_STEPS and self._idle_steps > self.max_steps


class WrappedBatch:
    """An environment for each slot, under wrappers that `wrap` makes for each episode."""

    def __init__(
        self, envs: list[ScoredEnv], wrap: Callable[[ScoredEnv], Any] | None, seeder: Seeder
    ) -> None:
        self.envs, self.wrap, self._seeder = envs, wrap, seeder
        self._sources: dict[int, random.Random] = {}  # of seeds, by slot
        self.outer: list[Any] = list(envs)
        self.reader = EnvReader(self.outer)

    def reset(self, levels: Sequence[Level]) -> None:
        self.observations, self._playing = [], self.envs[: len(levels)]
        for slot, level in enumerate(_padded(levels, len(self.envs))):
            self.outer[slot], observation = self._begin(slot, level)
            self.observations.append(observation)
        self.action_space = self.outer[0].action_space
        self._count_running()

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
                    source = self._sources[slot]
                    self.observations[slot] = self._seeder.step(source, env.advance, outer, action)
            except InputError as error:
                raise SlotError(slot, "returned a bad action") from error
            except Exception as error:
                raise SlotError(slot, f"had a wrapper raise {type(error).__name__}") from error
            has_ended |= env.ended is not None
        if has_ended:
            self._count_running()

    def trajectories(self) -> list[Trajectory]:
        return [env.ended or env.trajectory() for env in self._playing]

    def _begin(self, slot: int, level: Level) -> tuple[Any, Any]:
        env, wrap, seed = self.envs[slot], self.wrap, self._seeder.episode_seed(level)
        if wrap is None:
            return env.begin(level, seed, None)
        source = self._sources[slot] = random.Random(f"wrappers {seed}")

        def wrapped() -> Any:
            self._seeder.seed_generators(outer := wrap(env), source)
            return outer

        try:
            return self._seeder.reset(source, functools.partial(env.begin, level, seed, wrapped))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"a wrapper raised {type(error).__name__} in reset() on {maze_name(level)}: "
                f"{error}. To play under other wrappers, give Model(policy, wrapper=...)"
            ) from error

    def _count_running(self) -> None:
        self.running = np.flatnonzero([env.ended is None for env in self._playing])


def _padded(levels: Sequence[Level], count: int) -> list[Level]:
    """A policy that gets every row gets as many in the last batch as in the others."""
    return [*levels, *[levels[0]] * (count - len(levels))]
