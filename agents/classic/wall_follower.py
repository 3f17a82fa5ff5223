"""The `wall-follower` agents, which keep one hand on the wall."""

from panda_env._util.compiled import Array
from panda_env.agents.base import BuiltInAgent
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import LAST, WALL


class WallFollower(BuiltInAgent):
    def __init__(self, hand: int) -> None:
        self._hand, self._other = hand, LEFT + RIGHT - hand

    def act(self, observation: Array) -> int:
        sensors = self._checked(observation)
        if not sensors[WALL + self._hand] and not sensors[LAST + self._hand]:
            return self._hand
        return self._other if sensors[WALL + FORWARD] else FORWARD
