"""The `random` agent."""

import random
from typing import Self

from panda_env._util.compiled import Array
from panda_env.agents.base import BuiltInAgent


class RandomAgent(BuiltInAgent):
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def act(self, observation: Array) -> int:
        return self._random.randrange(3)

    def _for_slot(self, slot: int, slots: int) -> Self:
        return type(self)(self._random.getrandbits(64))
