"""The `oracle`, which sees the whole maze."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.compiled import Array
from panda_env.agents.base import BatchPolicy, MazeAwareAgent
from panda_env.agents.batching import EnvReader, space_of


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
