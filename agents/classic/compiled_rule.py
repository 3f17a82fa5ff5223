"""What the agents with a compiled rule share: one kernel plays one maze or many."""

from abc import abstractmethod
from typing import Any

import numpy as np

from panda_env._util.compiled import Array
from panda_env.agents.base import BuiltInAgent, Team


class CompiledRule(BuiltInAgent):
    """An agent that remembers a few whole numbers, which are 0 when an episode begins."""

    _NUMBERS = 2

    def __init__(self) -> None:
        self._memory = np.zeros((1, self._NUMBERS), np.int64)
        self._slots, self._actions = np.zeros(1, np.int64), np.zeros(1, np.int64)

    def reset(self) -> None:
        self._memory[:] = 0

    def act(self, observation: Array) -> int:
        self._decide(self._checked(observation)[None], self._slots, self._memory, self._actions)
        return int(self._actions.item())

    @abstractmethod
    def _decide(self, observations: Array, slots: Array, memory: Array, actions: Array) -> None:
        """Fill in `actions[i]` from `observations[i]` and `memory[slots[i]]`."""

    def _plays_in_teams(self) -> bool:
        return "_decide" in vars(type(self))

    def _team(self, envs: Any, seeds: Array) -> Team:
        memory = np.zeros((len(seeds), self._NUMBERS), np.int64)

        def act(observations: Array, slots: Array) -> Array:
            actions = np.empty(len(slots), np.int64)
            self._decide(observations[slots], slots, memory, actions)
            return actions

        return act
