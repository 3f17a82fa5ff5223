"""The `oracle`, which sees the whole maze."""

from typing import Any

from panda_env._util.compiled import Array
from panda_env.agents.base import MazeAwareAgent, Team, space_of


class Oracle(MazeAwareAgent):
    """Plays a best action from whatever pose it finds the panda in."""

    observation, _has_memory = None, False

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._space = space_of(env)

    def act(self, observation: Any) -> int:
        return int(self._reader.read("best_action", self._slot))

    def _team(self, envs: Any, seeds: Array) -> Team:
        return lambda observations, slots: envs.best_actions()[slots]
