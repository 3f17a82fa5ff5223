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
    observation, _takes_any = None, True

    def __init__(self, seed: int, env: Any = None) -> None:
        self._seed, self._stream, self._space = seed, random.Random(seed), space_of(env)

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _RandomActions(self._seed, [self._stream] * count)


class _RandomActions:
    def __init__(self, seed: int, streams: list[random.Random]) -> None:
        self._seed, self._streams = seed, streams

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        for slot, seed in zip(slots.tolist(), seeds or (), strict=False):
            self._streams[slot] = random.Random(self._seed * SEED_LIMIT + seed)

    def act(self, observations: Any, slots: Array) -> Array:
        return np.array([self._streams[slot].randrange(3) for slot in slots.tolist()])


class Oracle(MazeAwareAgent):
    """Plays a best action from whatever pose it finds the panda in."""

    observation, _takes_any = None, True

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._space = space_of(env)

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _BestActions(envs)


class _BestActions:
    def __init__(self, envs: EnvReader) -> None:
        self._envs = envs

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        pass

    def act(self, observations: Any, slots: Array) -> Array:
        return np.asarray(self._envs.read("best_action", slots))
