"""The `oracle`, which sees the whole maze."""

from typing import Any

from panda_env.agents.base import MazeAwareAgent, space_of


class Oracle(MazeAwareAgent):
    """Plays a best action from whatever pose it finds the panda in."""

    observation = None

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._space = space_of(env)

    def act(self, observation: Any) -> int:
        return int(self._reader.read("best_action", self._slot))
