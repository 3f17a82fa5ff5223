"""The `turn-counter` agent."""

import math

import numpy as np

from panda_env._util.compiled import Array, inline, lean_kernel
from panda_env.agents.base import BatchPolicy, BuiltInAgent
from panda_env.agents.batching import EnvReader
from panda_env.agents.classic.compiled_rule import CompiledRule
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import COMPASS, COMPASS_TOLERANCE, LAST, WALL, is_on


class TurnCounter(BuiltInAgent):
    """At a fork, takes the way that keeps its count of turns nearest the exit's direction.

    The count is right turns minus left turns. Unlike a heading it never wraps round, so it tells
    on which side of the way already walked the exit must lie.
    """

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return CompiledRule(self._rule, count)

    def _rule(self, observations: Array, slots: Array, memory: Array, actions: Array) -> None:
        _count_turns(observations, slots, memory, actions)


@inline
def _compass(sensors: Array) -> tuple[float, float]:
    """Its two values, with the ties that decide a turn made exact again after any noise."""
    ahead, rightward = np.float64(sensors[COMPASS]), np.float64(sensors[COMPASS + 1])
    if abs(abs(ahead) - abs(rightward)) < COMPASS_TOLERANCE:
        rightward = np.copysign(ahead, rightward)
    return (
        ahead if abs(ahead) > COMPASS_TOLERANCE else 0.0,
        rightward if abs(rightward) > COMPASS_TOLERANCE else 0.0,
    )


@inline
def _choose(sensors: Array, count: int) -> int:
    is_blocked = is_on(sensors, WALL + FORWARD)
    if (is_on(sensors, LAST + LEFT) or is_on(sensors, LAST + RIGHT)) and not is_blocked:
        return FORWARD
    ahead, rightward = _compass(sensors)
    bearing = count + math.atan2(rightward, ahead) / (math.pi / 2)
    target = (bearing + 1.5) % 4 - 1.5  # 0 is east and 1 south
    is_dead_end = is_blocked and is_on(sensors, WALL + LEFT) and is_on(sensors, WALL + RIGHT)
    best, least = FORWARD, math.inf
    for action, turn in ((FORWARD, 0), (LEFT, -1), (RIGHT, 1)):
        # On the exit cell the compass is silent, and the door faces east.
        miss = abs(count + turn - target) if ahead or rightward else (count + turn) % 4
        if miss < least and (not is_on(sensors, WALL + action) or (is_dead_end and turn)):
            best, least = action, miss
    return best


@lean_kernel
def _count_turns(observations: Array, slots: Array, memory: Array, actions: Array) -> None:
    for index, slot in enumerate(slots):
        sensors = observations[slot]
        memory[slot, 0] += int(is_on(sensors, LAST + RIGHT)) - int(is_on(sensors, LAST + LEFT))
        actions[index] = _choose(sensors, memory[slot, 0])
