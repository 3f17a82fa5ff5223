"""The controls of every comparison: the `random` agent, and the `oracle`."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from panda_env._util.jit import Array
from panda_env.agents.base import BatchPolicy, BuiltInAgent, MazeAwareAgent
from panda_env.agents.batching import EnvReader, actions_of, space_of
from panda_env.engine.task import Task
from panda_env.mazes.seeds import SEED_LIMIT


class RandomAgent(BuiltInAgent):
    """Uniformly random actions. In a rollout, each maze's seed gives it a generator of its own."""

    observation, actions, _takes_any = None, None, True

    def __init__(self, seed: int, env: Any = None) -> None:
        self._seed, self._rng, self._space = seed, random.Random(seed), space_of(env)
        self._choices = range(3)
        if isinstance(offered := actions_of(env), spaces.Discrete):
            self._choices = range(offered.start, offered.start + offered.n)

    def misfit(self, task: Task, env: Any) -> str | None:
        is_discrete = isinstance(env.action_space, spaces.Discrete)
        return (
            None if is_discrete else f"it draws among numbered actions, not from {env.action_space}"
        )

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _RandomPolicy(self._seed, [self._rng] * count, self._choices)


class _RandomPolicy:
    def __init__(self, seed: int, rngs: list[random.Random], choices: range) -> None:
        self._seed, self._rngs, self._choices = seed, rngs, choices

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        for slot, seed in zip(slots.tolist(), seeds or (), strict=False):
            self._rngs[slot] = random.Random(self._seed * SEED_LIMIT + seed)

    def act(self, observations: Any, slots: Array) -> Array:
        return np.array([self._rngs[slot].choice(self._choices) for slot in slots.tolist()])


class Oracle(MazeAwareAgent):
    """Plays an optimal action from any pose."""

    observation, actions, _takes_any = None, None, True

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _OraclePolicy(envs)


class _OraclePolicy:
    def __init__(self, envs: EnvReader) -> None:
        self._envs = envs

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        pass

    def act(self, observations: Any, slots: Array) -> Array:
        return np.asarray(self._envs.read("best_action", slots))
