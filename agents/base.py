"""What the built-in agents share."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Protocol, Self

import numpy as np
from gymnasium.vector import VectorEnv

from panda_env._util.compiled import Array
from panda_env.engine.rules import SENSORS
from panda_env.errors import InputError


class Agent(Protocol):
    """Anything that plays: `reset()` after every `env.reset()`, then `act(obs)` each step."""

    def reset(self) -> None: ...

    def act(self, observation: Array, /) -> int: ...


class BuiltInAgent(ABC):
    def reset(self) -> None:  # noqa: B027  (an agent without memory has nothing to forget)
        """Call this after every `env.reset()`."""

    @abstractmethod
    def act(self, observation: Array) -> int:
        """The action for one observation."""

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = True,
    ) -> tuple[Array, Any]:
        """Stable-Baselines3's interface. `state` holds a copy of the agent for each slot."""
        rows = np.reshape(observation, (-1, SENSORS))
        if state is None:
            state = [self._for_slot(slot, len(rows)) for slot in range(len(rows))]
            episode_start = np.ones(len(rows), bool)
        for slot in np.flatnonzero(False if episode_start is None else episode_start):
            state[slot].reset()
        actions = [agent.act(row) for agent, row in zip(state, rows, strict=True)]
        return np.reshape(actions, np.shape(observation)[:-1]), state

    def _for_slot(self, slot: int, slots: int) -> Self:
        return copy.deepcopy(self)


class MazeAwareAgent(BuiltInAgent):
    """An agent that asks its environment for more than the sensors."""

    def __init__(self, env: Any) -> None:
        if env is None:
            raise InputError(f"{type(self).__name__} needs the environment that it plays in")
        self._is_vector = hasattr(env, "num_envs")
        self._env = _Slot(env.unwrapped, 0) if self._is_vector else env.unwrapped

    def _for_slot(self, slot: int, slots: int) -> Self:
        if slots > 1 and not self._is_vector:
            raise InputError(f"to play {slots} slots, make the agent with the vector environment")
        twin = copy.copy(self)
        if self._is_vector:
            twin._env = _Slot(self._env.envs, slot)
        return twin


class _Slot:
    """One slot of a vector environment, read like a single environment."""

    def __init__(self, envs: Any, slot: int) -> None:
        self.envs, self._slot = envs, slot

    def __getattr__(self, name: str) -> Any:
        if name not in ("maze", "position", "heading"):
            raise AttributeError(name)
        if isinstance(self.envs, VectorEnv):
            return self.envs.get_attr(name)[self._slot]  # type: ignore[attr-defined]
        return self.envs.get_attr(name, self._slot)[0]  # Stable-Baselines3's
