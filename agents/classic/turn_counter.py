"""The `turn-counter` agent."""

import math

from panda_env._util.compiled import Array
from panda_env.agents.base import BuiltInAgent
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import COMPASS, LAST, WALL

_TURNS = {FORWARD: 0, LEFT: -1, RIGHT: 1}


class TurnCounter(BuiltInAgent):
    """At a fork, takes the way that keeps its count of turns nearest the exit's direction.

    The count is right turns minus left turns. Unlike a heading it never wraps round, so it tells
    on which side of the way already walked the exit must lie.
    """

    _count = 0

    def reset(self) -> None:
        self._count = 0

    def act(self, observation: Array) -> int:
        sensors = self._checked(observation).tolist()
        walls, (ahead, rightward) = sensors[WALL:LAST], sensors[COMPASS:]
        turned_left, turned_right = sensors[LAST + LEFT], sensors[LAST + RIGHT]
        self._count += int(turned_right - turned_left)
        if (turned_left or turned_right) and not walls[FORWARD]:
            return FORWARD
        ways = [action for action in _TURNS if not walls[action]] or [LEFT, RIGHT]
        if not ahead and not rightward:  # on the exit cell, whose door faces east
            return min(ways, key=lambda action: (self._count + _TURNS[action]) % 4)
        bearing = self._count + math.atan2(rightward, ahead) / (math.pi / 2)
        target = (bearing + 1.5) % 4 - 1.5  # 0 is east and 1 south
        return min(ways, key=lambda action: abs(self._count + _TURNS[action] - target))
