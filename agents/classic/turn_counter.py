"""The `turn-counter` agent."""

import math

import numpy as np

from panda_env._util.compiled import Array, inline, lean_kernel
from panda_env.agents.classic.compiled_rule import CompiledRule
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import COMPASS, LAST, WALL


class TurnCounter(CompiledRule):
    """At a fork, takes the way that keeps its count of turns nearest the exit's direction.

    The count is right turns minus left turns. Unlike a heading it never wraps round, so it tells
    on which side of the way already walked the exit must lie.
    """

    def _decide(self, observations: Array, slots: Array, memory: Array, actions: Array) -> None:
        _count_turns(observations, slots, memory, actions)


@inline
def _choose(sensors: Array, count: int) -> int:
    if (sensors[LAST + LEFT] or sensors[LAST + RIGHT]) and not sensors[WALL + FORWARD]:
        return FORWARD
    ahead, rightward = np.float64(sensors[COMPASS]), np.float64(sensors[COMPASS + 1])
    bearing = count + math.atan2(rightward, ahead) / (math.pi / 2)
    target = (bearing + 1.5) % 4 - 1.5  # 0 is east and 1 south
    is_dead_end = sensors[WALL + FORWARD] and sensors[WALL + LEFT] and sensors[WALL + RIGHT]
    best, least = FORWARD, math.inf
    for action, turn in ((FORWARD, 0), (LEFT, -1), (RIGHT, 1)):
        # On the exit cell the compass is silent, and the door faces east.
        miss = abs(count + turn - target) if ahead or rightward else (count + turn) % 4
        if miss < least and (not sensors[WALL + action] or (is_dead_end and turn)):
            best, least = action, miss
    return best


@lean_kernel
def _count_turns(observations: Array, slots: Array, memory: Array, actions: Array) -> None:
    for index, sensors in enumerate(observations):
        memory[slots[index], 0] += int(sensors[LAST + RIGHT] - sensors[LAST + LEFT])
        actions[index] = _choose(sensors, memory[slots[index], 0])
