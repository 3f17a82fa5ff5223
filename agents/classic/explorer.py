"""The `explorer` agent, which heads for the frontier cell most likely to lead to the goal."""

import math
from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, Record, inline, kernel, lean_kernel
from panda_env.agents.classic.mapping import SENSED_TURNS, Mapper, Maps, Memory, beyond, reckon
from panda_env.engine.rules import FORWARD, LAST, LEFT, MAX_VISITS, RIGHT, is_on
from panda_env.engine.state import ACTION_OF_TURN
from panda_env.mazes.cells import DOOR, EAST, GOAL, SOUTH, Position

REACHED = 16  # a known way leads to this cell; the bits below are its sides that are known open
CUT_OFF = -1
_LEAK = 1e-9  # so that even a walk from a walled-in goal ends


@inline
def ways_on(cell_bits: int) -> int:
    """A bit for each side that has no known wall and is not the door."""
    return ~(cell_bits | ((cell_bits & DOOR) != 0) << EAST) & 15


@lean_kernel
def flood_blank(known: Array, opened: Array, cols: int, distances: Array, queue: Array) -> None:
    """The fewest moves from each cell to a goal, if no reached cell may be crossed."""
    head = tail = 0
    for cell in range(len(known)):
        distances[cell] = CUT_OFF
        if known[cell] & (GOAL | DOOR) and not opened[cell] & REACHED:
            distances[cell], queue[tail] = 0, cell
            tail += 1
    while head < tail:
        cell = queue[head]
        head += 1
        for side in range(4):
            other = beyond(cell, side, cols)
            is_way = ways_on(known[cell]) >> side & 1
            if is_way and distances[other] == CUT_OFF and not opened[other] & REACHED:
                distances[other], queue[tail] = distances[cell] + 1, other
                tail += 1


@kernel
def walk_from_goals(known: Array, distances: Array, cols: int) -> Array:
    """For each blank cell, how often a random walk from a goal leaves it by any one side.

    The walk crosses no known wall, and ends at the first reached cell. By Wilson's theorem, it
    ends there with the chance that a uniformly random maze has its way to the goal behind that
    side. This is one banded linear system, numbered along the maze's shorter side.
    """
    area, rows = len(known), len(known) // cols
    band = min(rows, cols)
    east, south = (1, cols) if cols == band else (rows, 1)
    matrix, visits = np.zeros((area, band + 1)), np.zeros(area + band)
    for cell in range(area):
        if distances[cell] != CUT_OFF:
            at, ways = cell // cols * south + cell % cols * east, ways_on(known[cell])
            matrix[at, 0] = (ways & 1) + (ways >> 1 & 1) + (ways >> 2 & 1) + (ways >> 3) + _LEAK
            visits[at] = distances[cell] == 0
            for side, step in ((EAST, east), (SOUTH, south)):
                if ways >> side & 1 and distances[beyond(cell, side, cols)] != CUT_OFF:
                    matrix[at, step] = -1
    _solve(matrix, visits)
    result = np.empty(area)
    for cell in range(area):
        result[cell] = visits[cell // cols * south + cell % cols * east]
    return result


@lean_kernel
def _solve(matrix: Array, values: Array) -> None:
    """Gauss's elimination in place. A row begins at the diagonal, and an empty one is left out."""
    size, width = matrix.shape
    for at in range(size):
        row = matrix[at]
        for step in range(1, width if row[0] else 0):
            if row[step]:
                factor, later, rest = row[step] / row[0], matrix[at + step], row[step:]
                for index in range(len(rest)):
                    later[index] -= factor * rest[index]
                values[at + step] -= factor * values[at]
    for at in range(size - 1, -1, -1):
        row, following = matrix[at], values[at:]
        if row[0]:
            total = following[0]
            for step in range(1, width):
                total -= row[step] * following[step]
            values[at] = total / row[0]


# An opening's merit is the logarithm of its chance, plus these. They were fitted by policy
# gradient to the efficiency of whole episodes, and so stand for what follows the next move.
_TRIP, _TRIP_OFFSET = -2.3, 5  # times the logarithm of the actions to get there, plus the offset
_LOG_DISTANCE, _DISTANCE = -0.8, -0.2  # of the moves that may be left from there
_BRANCHES = -0.5  # times the logarithm of the sides that share the chance
_STRAIGHT = 0.45  # times the share of the chance that lies straight ahead

_TIE = 1e-6  # far above any rounding error; of merits that are closer, the nearest opening wins
_LEAST_CHANCE = 1e-12
# Going to and fro would break the loop rule. A cell is worn once a pose in it has this many visits,
# and a branch behind it is then finished before it is left, which takes up to two visits more.
# In few cells that is too rare to allow for both.
_WORN, _WORN_IN_FEW_CELLS, _FEW_CELLS = MAX_VISITS - 2, MAX_VISITS - 1, 400
_HORIZON = 80  # actions beyond the nearest opening
MAX_ODDS_CELLS = 2048  # larger mazes get no chances, and their distances are refreshed less often


class _Map(NamedTuple):
    cols: int
    known: Array  # by cell: walls and goals
    opened: Array
    distances: Array  # to a goal, through the blank part
    depths: Array  # from the start, by the way first found
    visits: Array  # by pose, which is 4 × cell + heading
    trips: Array  # 1 + the actions to get there, during a search, and else 0
    wear: Array  # of that trip: the greatest `_wear` of its moves
    parents: Array
    queue: Array  # which then holds the route, from its end backward


class Explorer(Mapper):
    """Maps what it sees, and goes where the exit most likely lies for the actions spent.

    It knows the maze's shape, start and goals, and reckons its pose from the sensors. An opening
    is a cell that a known way leads to, from which the blank part of the map may lead to a goal.
    """

    def _own_arrays(self, cells: int) -> Memory:
        by_cell = np.zeros(cells, np.uint8), np.zeros((2, cells), np.int32)
        return *by_cell, np.zeros(4 * cells, np.uint8), np.zeros((4, 4 * cells), np.int32)

    def _decide(self, observations: Array, slots: Array, memory: Memory, actions: Array) -> None:
        _explore(observations, slots, memory, actions)


def odds_of(explorer: Explorer) -> dict[Position, float]:
    """For each opening on its map, the chance that the way to the exit leads on from there."""
    assert isinstance(explorer._single, Maps)
    pandas, known, opened, *_ = explorer._single.memory
    cols, reached = int(pandas["cols"][0]), np.flatnonzero(opened & REACHED)
    if (known[reached] & (GOAL | DOOR)).any():
        return {}
    distances, queue = np.empty((2, len(known)), np.int32)
    flood_blank(known, opened, cols, distances, queue)
    walk = walk_from_goals(known, distances, cols) * (distances != CUT_OFF)
    chances = np.zeros(len(reached))
    for side, step in enumerate((-cols, 1, cols, -1)):
        chances += walk.take(reached + step, mode="clip") * (~known[reached] >> side & 1)
    cells, shares = reached[chances > 0].tolist(), chances[chances > 0] / chances.sum()
    return {divmod(cell, cols): share for cell, share in zip(cells, shares.tolist(), strict=True)}


@kernel
def _explore(observations: Array, slots: Array, memory: Memory, actions: Array) -> None:
    pandas, known, opened, moves, visits, searches = memory
    for index in range(len(slots)):
        panda, sensors = pandas[slots[index]], observations[slots[index]]
        cells, poses = slice(panda.first, panda.stop), slice(4 * panda.first, 4 * panda.stop)
        chart = _Map(
            panda.cols,
            known[cells],
            opened[cells],
            moves[0][cells],
            moves[1][cells],
            visits[poses],
            searches[0][poses],
            searches[1][poses],
            searches[2][poses],
            searches[3][poses],
        )
        has_news = _look(panda, chart, sensors)
        pose = 4 * panda.cell + panda.heading
        if chart.known[panda.cell] & DOOR:
            turn = (EAST - panda.heading) & 3
            actions[index] = FORWARD if turn == 0 else RIGHT if turn == 1 else LEFT
            continue
        if has_news or not panda.steps_ahead or chart.queue[panda.steps_ahead] != pose:
            _plan(panda, chart, pose)
        if panda.steps_ahead:
            panda.steps_ahead -= 1
            actions[index] = ACTION_OF_TURN[(chart.queue[panda.steps_ahead] - pose) & 3]
        else:  # no way out is left, so this is not the maze that it was told of
            actions[index] = LEFT


@lean_kernel
def _look(panda: Record, chart: _Map, sensors: Array) -> bool:
    """Bring the map up to date, and say whether it shows a new way."""
    reckon(panda, chart.known, sensors)
    cell, heading, opened = panda.cell, panda.heading, chart.opened
    if (
        is_on(sensors, LAST + FORWARD)
        or is_on(sensors, LAST + LEFT)
        or is_on(sensors, LAST + RIGHT)
    ):
        chart.visits[4 * cell + heading] = min(chart.visits[4 * cell + heading] + 1, MAX_VISITS)
    before = opened[cell]
    for _, turn in SENSED_TURNS:
        side = (heading + turn) & 3
        if ways_on(chart.known[cell]) >> side & 1:
            other = beyond(cell, side, chart.cols)
            if not opened[other] & REACHED:
                chart.depths[other] = chart.depths[cell] + 1
            opened[cell] |= 1 << side
            opened[other] |= REACHED | 1 << (side ^ 2)
    opened[cell] |= REACHED
    return bool(opened[cell] != before)


@kernel
def _plan(panda: Record, chart: _Map, pose: int) -> None:
    area = len(chart.known)
    if panda.patience == 0:
        flood_blank(chart.known, chart.opened, chart.cols, chart.distances, chart.queue)
        panda.patience = 1 + (area - 1) // MAX_ODDS_CELLS
    panda.patience -= 1
    searched, openings, target = _search(chart, pose)
    if not openings:  # every way on breaks the loop rule, which may not be in force
        _clear_trips(chart, searched)
        chart.visits[:] = 0
        searched, openings, target = _search(chart, pose)
    if openings > 1 and area <= MAX_ODDS_CELLS:
        target = _best(chart, searched, walk_from_goals(chart.known, chart.distances, chart.cols))
    elif openings > 1:
        target = _best(chart, searched, np.empty(0))
    panda.steps_ahead = chart.trips[target] - 1
    _clear_trips(chart, searched)
    for index in range(panda.steps_ahead + 1):
        chart.queue[index], target = target, chart.parents[target]


@inline
def _clear_trips(chart: _Map, searched: int) -> None:
    for index in range(searched):
        chart.trips[chart.queue[index]] = 0


@inline
def _leads_on(chart: _Map, cell: int, side: int) -> bool:
    if not ways_on(chart.known[cell]) >> side & 1:
        return False
    other = beyond(cell, side, chart.cols)
    return bool(chart.distances[other] != CUT_OFF and not chart.opened[other] & REACHED)


@inline
def _is_opening(chart: _Map, pose: int) -> bool:
    """Whether a side that the panda would sense there leads on, and no nearer pose senses it."""
    cell, trip = pose >> 2, chart.trips[pose]
    for side in range(4):
        if side != (pose & 3) ^ 2 and _leads_on(chart, cell, side):
            is_nearest = True
            for heading in range(4):
                is_nearest &= heading == side ^ 2 or not 0 < chart.trips[4 * cell + heading] < trip
            if is_nearest:
                return True
    return False


@inline
def _wear(chart: _Map, cell: int, later: int) -> int:
    """0, unless a move toward the start gives up a worn branch: then the larger, the more."""
    if chart.depths[later] >= chart.depths[cell]:
        return 0
    worn_from = _WORN_IN_FEW_CELLS if len(chart.known) <= _FEW_CELLS else _WORN
    for heading in range(4):
        if max(chart.visits[4 * cell + heading], chart.visits[4 * later + heading]) >= worn_from:
            return int(len(chart.known) - chart.depths[later])
    return 0


@lean_kernel
def _search(chart: _Map, start: int) -> tuple[int, int, int]:
    """Search the known ways: the counts of poses and of openings, and a goal or an opening."""
    trips, queue, wear = chart.trips, chart.queue, chart.wear
    queue[0], trips[start], wear[start], chart.parents[start] = start, 1, 0, start
    head, tail, openings, found = 0, 1, 0, start
    limit = least_worn = len(queue)
    while head < tail and (least_worn or trips[queue[head]] <= limit):
        pose = queue[head]
        head += 1
        cell, heading, worn = pose >> 2, pose & 3, wear[pose]
        if chart.known[cell] & (GOAL | DOOR):
            return tail, 1, pose
        if _is_opening(chart, pose):
            openings, found = openings + 1, pose
            if worn < least_worn:
                least_worn, limit = worn, trips[pose] + _HORIZON
        # Wear only grows along a trip, so in a large maze this spares it all the ways behind.
        if len(chart.known) > MAX_ODDS_CELLS and (worn, trips[pose]) > (least_worn, limit):
            continue
        ahead = pose
        if chart.opened[cell] >> heading & 1:
            ahead = 4 * beyond(cell, heading, chart.cols) + heading
        for later in (ahead, 4 * cell + ((heading + 3) & 3), 4 * cell + ((heading + 1) & 3)):
            if not trips[later] and chart.visits[later] < MAX_VISITS:
                trips[later], chart.parents[later] = trips[pose] + 1, pose
                wear[later], queue[tail] = max(worn, _wear(chart, cell, later >> 2)), later
                tail += 1
    return tail, openings, found


@lean_kernel
def _best(chart: _Map, searched: int, walk: Array) -> int:
    best, highest, least_worn = 0, -math.inf, len(chart.queue)
    for pose in chart.queue[:searched]:
        worn = chart.wear[pose]
        if worn <= least_worn and _is_opening(chart, pose):
            merit = _merit(chart, pose, walk)
            if worn < least_worn or merit > highest + _TIE:
                best, highest, least_worn = pose, merit, worn
    return best


@inline
def _merit(chart: _Map, pose: int, walk: Array) -> float:
    cell, distance, branches, chance, ahead = pose >> 2, len(chart.known), 0, 0.0, 0.0
    for side in range(4):
        if _leads_on(chart, cell, side):
            other = beyond(cell, side, chart.cols)
            distance, branches = min(distance, chart.distances[other] + 1), branches + 1
            share = max(walk[other], _LEAST_CHANCE) if len(walk) else 1.0
            chance, ahead = chance + share, share if side == pose & 3 else ahead
    trip = _TRIP * math.log(chart.trips[pose] - 1 + _TRIP_OFFSET)
    rest = _LOG_DISTANCE * math.log(distance + 1) + _DISTANCE * distance
    shape = _BRANCHES * math.log(branches) + _STRAIGHT * ahead / chance
    return math.log(chance) + trip + rest + shape
