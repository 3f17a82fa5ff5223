"""A function, or an object with Stable-Baselines3's `predict`, as an agent."""

from collections.abc import Callable
from typing import Any

import numpy as np

from panda_env.agents.base import BuiltInAgent, space_of


class Function(BuiltInAgent):
    observation, _has_memory = None, False

    def __init__(self, function: Callable[[Any], int]) -> None:
        self._function = function

    def act(self, observation: Any) -> int:
        return self._function(observation)


class Predictor(BuiltInAgent):
    observation = None

    def __init__(self, model: Any, env: Any) -> None:
        self.model, self._state = model, None
        self._space = space_of(model if env is None else env)

    def reset(self) -> None:
        self._state = None

    def act(self, observation: Any) -> int:
        start = np.array([self._state is None])
        action, self._state = self.model.predict(
            observation, state=self._state, episode_start=start, deterministic=True
        )
        return np.squeeze(action)[()]  # type: ignore[no-any-return]
