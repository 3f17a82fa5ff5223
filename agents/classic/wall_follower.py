"""The `wall-follower` agents, which keep one hand on the wall."""

from panda_env._util.compiled import Array
from panda_env.agents.base import BuiltInAgent
from panda_env.engine.rules import FORWARD, LEFT, RIGHT


class WallFollower(BuiltInAgent):
    def __init__(self, hand: int) -> None:
        self._hand, self._other = hand, LEFT + RIGHT - hand

    def act(self, observation: Array) -> int:
        # Sensor `a` is the wall on the side of action `a`, and `3 + a` says that it was the last.
        if not observation[self._hand] and not observation[3 + self._hand]:
            return self._hand
        return self._other if observation[FORWARD] else FORWARD
