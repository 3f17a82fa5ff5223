"""The controls of every comparison: the `random` agent, and the `oracle`."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.base import BatchPolicy, BuiltInAgent, MazeAwareAgent
from panda_env.agents.batching import EnvReader, space_of
from panda_env.mazes.seeds import SEED_LIMIT


class RandomAgent(BuiltInAgent):
    """Uniformly random actions. In a rollout, each maze's seed gives it a generator of its own."""

    observation, _takes_any = None, True

    def __init__(self, seed: int, env: Any = None) -> None:
        self._seed, self._rng, self._space = seed, random.Random(seed), space_of(env)

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _RandomPolicy(self._seed, [self._rng] * count)


class _RandomPolicy:
    def __init__(self, seed: int, rngs: list[random.Random]) -> None:
        self._seed, self._rngs = seed, rngs

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        for slot, seed in zip(slots.tolist(), seeds or (), strict=False):
            self._rngs[slot] = random.Random(self._seed * SEED_LIMIT + seed)

    def act(self, observations: Any, slots: Array) -> Array:
        return np.array([self._rngs[slot].randrange(3) for slot in slots.tolist()])


class Oracle(MazeAwareAgent):
    """Plays an optimal action from any pose."""

    observation, _takes_any = None, True

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _OraclePolicy(envs)


class _OraclePolicy:
    def __init__(self, envs: EnvReader) -> None:
        self._envs = envs

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        pass

    def act(self, observations: Any, slots: Array) -> Array:
        return np.asarray(self._envs.read("best_action", slots))
