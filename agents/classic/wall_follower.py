"""The `wall-follower` agents, which keep one hand on the wall."""

from panda_env._util.compiled import Array, lean_kernel
from panda_env.agents.classic.compiled_rule import CompiledRule
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import LAST, WALL


class WallFollower(CompiledRule):
    _has_memory = False

    def __init__(self, hand: int) -> None:
        super().__init__()
        self._hand = hand

    def _decide(self, observations: Array, slots: Array, memory: Array, actions: Array) -> None:
        _follow(observations, self._hand, actions)


@lean_kernel
def _follow(observations: Array, hand: int, actions: Array) -> None:
    for index, sensors in enumerate(observations):
        if not sensors[WALL + hand] and not sensors[LAST + hand]:
            actions[index] = hand
        else:
            actions[index] = LEFT + RIGHT - hand if sensors[WALL + FORWARD] else FORWARD
