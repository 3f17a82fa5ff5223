"""The agents that keep no map: wall followers, the turn counter and Trémaux's rule."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from panda_env._util.jit import Array, OwnsItsArrays, inline, lean_kernel
from panda_env.agents.base import BatchPolicy, BuiltInAgent
from panda_env.agents.batching import EnvReader
from panda_env.engine.rules import (
    COMPASS,
    COMPASS_TOLERANCE,
    CRUMB,
    FORWARD,
    LAST,
    LEFT,
    RIGHT,
    WALL,
    is_on,
)

_NUMBERS = 2


class CompiledRule(OwnsItsArrays):
    """`rule(observations, slots, memory, actions)` fills in `actions[i]` for `slots[i]`.

    `memory` is int64 `(slots, 2)`, and a row of it is 0 when its episode begins.
    """

    def __init__(self, rule: Callable[[Array, Array, Array, Array], None], count: int) -> None:
        self._rule, self._memory = rule, np.zeros((count, _NUMBERS), np.int64)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._memory[slots] = 0

    def act(self, observations: Array, slots: Array) -> Array:
        actions = np.empty(len(slots), np.int64)
        self._rule(observations, slots, self._memory, actions)
        return actions


class WallFollower(BuiltInAgent):
    def __init__(self, hand: int) -> None:
        self._hand = hand

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return CompiledRule(self._rule, count)

    def _rule(self, observations: Array, slots: Array, memory: Array, actions: Array) -> None:
        _follow(observations, slots, self._hand, actions)


@lean_kernel
def _follow(observations: Array, slots: Array, hand: int, actions: Array) -> None:
    for index, slot in enumerate(slots):
        sensors = observations[slot]
        if not is_on(sensors, WALL + hand) and not is_on(sensors, LAST + hand):
            actions[index] = hand
        else:
            actions[index] = LEFT + RIGHT - hand if is_on(sensors, WALL + FORWARD) else FORWARD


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


_CAME_BY_NEW_WAY, _TURNS_BACK = range(2)
_BACK = 3
_STRAIGHT_ON = 2  # a way ahead saves a turn, so the compass pulls this much harder there


class Tremaux(BuiltInAgent):
    """Trémaux's rule, which walks no way more than twice and so leaves any maze.

    It turns back in a dead end, and where a new way leads to a cell that has crumbs. Elsewhere it
    takes the way with the fewest crumbs, and the compass chooses among equals.
    """

    observation = "crumbs"

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return CompiledRule(self._rule, count)

    def _rule(self, observations: Array, slots: Array, memory: Array, actions: Array) -> None:
        _walk(observations, slots, memory, actions)


@inline
def _walks(seen: Array, way: int) -> int:
    """How often a way was walked, up to twice. Each walk leaves a crumb of 0.5."""
    return int(seen[CRUMB + way] > 0.25) + int(seen[CRUMB + way] > 0.75)


@inline
def _way_on(seen: Array, came_by_new_way: int) -> int:
    if came_by_new_way and _walks(seen, FORWARD) + _walks(seen, LEFT) + _walks(seen, RIGHT):
        return _BACK
    ahead, rightward = seen[COMPASS], seen[COMPASS + 1]
    best, fewest, strongest = _BACK, 2, 0.0
    for way in (FORWARD, LEFT, RIGHT):
        pull = rightward if way == RIGHT else -rightward
        if way == FORWARD:
            pull = _STRAIGHT_ON * ahead if ahead > 0 else ahead
        walks, is_stronger = _walks(seen, way), pull > strongest + COMPASS_TOLERANCE
        if not is_on(seen, WALL + way) and (
            walks < fewest or (walks == fewest < 2 and is_stronger)
        ):
            best, fewest, strongest = way, walks, pull
    return best


@lean_kernel
def _walk(observations: Array, slots: Array, memory: Array, actions: Array) -> None:
    for index, slot in enumerate(slots):
        seen, own, action = observations[slot], memory[slot], LEFT
        if own[_TURNS_BACK]:
            own[_TURNS_BACK] = False
        elif is_on(seen, LAST + LEFT) or is_on(seen, LAST + RIGHT):
            action = LEFT if is_on(seen, WALL + FORWARD) else FORWARD
        else:
            way = _way_on(seen, own[_CAME_BY_NEW_WAY])
            own[_TURNS_BACK] = way == _BACK
            action = LEFT if way == _BACK else way
        own[_CAME_BY_NEW_WAY], actions[index] = _walks(seen, FORWARD) == 0, action
