"""The `random` agent."""

import random
from typing import Any, Self

from panda_env.agents.base import BuiltInAgent, space_of


class RandomAgent(BuiltInAgent):
    observation, _has_memory = None, False

    def __init__(self, seed: int, env: Any = None) -> None:
        self._random, self._space = random.Random(seed), space_of(env)

    def act(self, observation: Any) -> int:
        return self._random.randrange(3)

    def _for_slot(self, slot: int, slots: int) -> Self:
        return type(self)(self._random.getrandbits(64))
