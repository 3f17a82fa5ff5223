"""The agents that keep no map: wall followers, the turn counter and Trémaux's rule."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from panda_env._util.jit import Array, OwnsItsArrays, inline, lean_kernel, starts_in_python
from panda_env.agents.base import BatchPolicy, BuiltInAgent
from panda_env.agents.batching import EnvReader
from panda_env.engine.rules import (
    COMPASS,
    COMPASS_TOLERANCE,
    CRUMB,
    CRUMBS,
    FORWARD,
    LAST,
    LEFT,
    RIGHT,
    WALL,
    begins_trial,
    is_on,
)

_STATE_SIZE = 2
_CAME_BY_NEW_PASSAGE, _TURNS_BACK = range(_STATE_SIZE)  # the state of Trémaux's rule
_LATER_TRIAL = CRUMB + CRUMBS  # the index of that value
_BACK = 3  # a direction beside FORWARD, LEFT and RIGHT
_STRAIGHT_WEIGHT = 2  # going straight saves a turn, so the compass counts this much more there
_rule = starts_in_python(lambda observations, slots, *_: 20 * len(slots))


class _LocalRule(BuiltInAgent):
    @abstractmethod
    def decide(self, observations: Array, slots: Array, state: Array, actions: Array) -> None:
        """Fill in `actions[i]` for `slots[i]`, both int64 `(n,)`.

        `observations` is float32 `(count, 8)`, or `(count, 11)` with crumbs, and has one more
        column with trials. `state` is int64 `(count, 2)`,
        and a row of it is 0 when its episode begins.
        """

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _RulePolicy(self, count)


class _RulePolicy(OwnsItsArrays):
    """It holds the agent and not its kernel, which would be compiled anew after pickling."""

    def __init__(self, agent: _LocalRule, count: int) -> None:
        self._agent, self._state = agent, np.zeros((count, _STATE_SIZE), np.int64)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._state[slots] = 0

    def act(self, observations: Array, slots: Array) -> Array:
        actions = np.empty(len(slots), np.int64)
        self._agent.decide(observations, slots, self._state, actions)
        return actions


@_rule
@lean_kernel
def _follow_wall(observations: Array, slots: Array, hand: int, actions: Array) -> None:
    for index, slot in enumerate(slots):
        sensors = observations[slot]
        if not is_on(sensors, WALL + hand) and not is_on(sensors, LAST + hand):
            actions[index] = hand
        else:
            actions[index] = LEFT + RIGHT - hand if is_on(sensors, WALL + FORWARD) else FORWARD


class WallFollower(_LocalRule):
    """Keeps one `hand`, `LEFT` or `RIGHT`, on the wall."""

    def __init__(self, hand: int) -> None:
        self._hand = hand

    def decide(self, observations: Array, slots: Array, state: Array, actions: Array) -> None:
        _follow_wall(observations, slots, self._hand, actions)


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
def _turn_counter_action(sensors: Array, count: int) -> int:
    is_blocked = is_on(sensors, WALL + FORWARD)
    if (is_on(sensors, LAST + LEFT) or is_on(sensors, LAST + RIGHT)) and not is_blocked:
        return FORWARD
    ahead, rightward = _compass(sensors)
    bearing = count + math.atan2(rightward, ahead) / (math.pi / 2)
    target = (bearing + 1.5) % 4 - 1.5  # 0 is east and 1 south
    is_dead_end = is_blocked and is_on(sensors, WALL + LEFT) and is_on(sensors, WALL + RIGHT)
    best, least = FORWARD, math.inf
    for action, turn in ((FORWARD, 0), (LEFT, -1), (RIGHT, 1)):
        # On the exit cell the compass is zero, and the door faces east.
        error = abs(count + turn - target) if ahead or rightward else (count + turn) % 4
        if error < least and (not is_on(sensors, WALL + action) or (is_dead_end and turn)):
            best, least = action, error
    return best


@_rule
@lean_kernel
def _count_turns(observations: Array, slots: Array, state: Array, actions: Array) -> None:
    for index, slot in enumerate(slots):
        sensors = observations[slot]
        if begins_trial(sensors):
            state[slot, 0] = 0
        state[slot, 0] += int(is_on(sensors, LAST + RIGHT)) - int(is_on(sensors, LAST + LEFT))
        actions[index] = _turn_counter_action(sensors, state[slot, 0])


class TurnCounter(_LocalRule):
    """At a junction, takes the passage that keeps its count of turns nearest the exit's direction.

    The count is right turns minus left turns. Unlike a heading it never wraps round, so it tells
    on which side of the path so far the exit must lie.
    """

    decide = staticmethod(_count_turns)


@inline
def _marks(sensors: Array, direction: int) -> int:
    """How often a passage was walked, up to twice. Each walk leaves a crumb of 0.5."""
    return int(sensors[CRUMB + direction] > 0.25) + int(sensors[CRUMB + direction] > 0.75)


@inline
def _tremaux_direction(sensors: Array, came_by_new_passage: int) -> int:
    if came_by_new_passage and (
        _marks(sensors, FORWARD) + _marks(sensors, LEFT) + _marks(sensors, RIGHT)
    ):
        return _BACK
    ahead, rightward = np.float64(sensors[COMPASS]), np.float64(sensors[COMPASS + 1])
    best, fewest, best_alignment = _BACK, 2, 0.0
    for direction in (FORWARD, LEFT, RIGHT):
        alignment = rightward if direction == RIGHT else -rightward
        if direction == FORWARD:
            alignment = _STRAIGHT_WEIGHT * ahead if ahead > 0 else ahead
        marks = _marks(sensors, direction)
        is_better = alignment > best_alignment + COMPASS_TOLERANCE
        if not is_on(sensors, WALL + direction) and (
            marks < fewest or (marks == fewest < 2 and is_better)
        ):
            best, fewest, best_alignment = direction, marks, alignment
    return best


@inline
def _direction_of_single_crumb(sensors: Array, otherwise: int) -> int:
    """The way out was walked once, and each dead end twice. Only at the start can it lie behind."""
    for direction in (FORWARD, LEFT, RIGHT):
        if _marks(sensors, direction) == 1:
            return direction
    return _BACK if begins_trial(sensors) else otherwise


@_rule
@lean_kernel
def _tremaux(observations: Array, slots: Array, state: Array, actions: Array) -> None:
    for index, slot in enumerate(slots):
        sensors, own, action = observations[slot], state[slot], LEFT
        if begins_trial(sensors):
            own[_TURNS_BACK] = own[_CAME_BY_NEW_PASSAGE] = False
        if own[_TURNS_BACK]:
            own[_TURNS_BACK] = False
        elif is_on(sensors, LAST + LEFT) or is_on(sensors, LAST + RIGHT):
            action = LEFT if is_on(sensors, WALL + FORWARD) else FORWARD
        else:
            direction = _tremaux_direction(sensors, own[_CAME_BY_NEW_PASSAGE])
            if len(sensors) > _LATER_TRIAL and is_on(sensors, _LATER_TRIAL):
                direction = _direction_of_single_crumb(sensors, direction)
            own[_TURNS_BACK] = direction == _BACK
            action = LEFT if direction == _BACK else direction
        own[_CAME_BY_NEW_PASSAGE], actions[index] = _marks(sensors, FORWARD) == 0, action


class Tremaux(_LocalRule):
    """Trémaux's rule, which walks no passage more than twice and so solves any maze.

    It turns back in a dead end, and where a new passage leads to a cell that has crumbs. Elsewhere
    it takes the passage with the fewest crumbs, and the compass breaks ties. In a second trial it
    follows the single crumbs. That doubles them, so later trials repeat its actions.
    """

    observation = "crumbs"
    decide = staticmethod(_tremaux)

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _TremauxPolicy(self, count)


class _TremauxPolicy(_RulePolicy):
    def __init__(self, agent: _LocalRule, count: int) -> None:
        super().__init__(agent, count)
        self._trials: dict[int, list[list[int]]] = {}  # by slot: the second's actions, the latest's

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        super().reset(slots, seeds)
        for slot in self._trials.keys() & set(slots.tolist()):
            del self._trials[slot]

    def act(self, observations: Array, slots: Array) -> Array:
        actions = super().act(observations, slots)
        for index in np.flatnonzero(observations[slots, _LATER_TRIAL:] > 0.5).tolist():
            trials = self._trials.setdefault(slot := int(slots[index]), [])
            if not trials or (observations[slot, LAST:COMPASS] <= 0.5).all():
                trials[1:] = [[]]
            if len(trials[-1]) < len(trials[0]):
                actions[index] = trials[0][len(trials[-1])]
            trials[-1].append(int(actions[index]))
        return actions
