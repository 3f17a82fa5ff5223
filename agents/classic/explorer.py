"""The `explorer` agent, which heads for the frontier cell most likely to lead to the goal.

A frontier cell is one that a known path leads to, and from which unexplored cells may lead on to a
goal.
"""

import math
from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, Record, inline, kernel, lean_kernel, starts_in_python
from panda_env.agents.classic.mapping import (
    SENSED_TURNS,
    MappingAgent,
    MappingPolicy,
    Memory,
    neighbour_of,
    update_pose_and_walls,
)
from panda_env.engine.rules import FORWARD, LEFT, MAX_VISITS, RIGHT, begins_trial
from panda_env.engine.state import ACTION_OF_TURN
from panda_env.mazes.cells import DOOR, EAST, GOAL, SOUTH, Position

_REACHED = 16  # a known path leads to this cell; the bits below are its sides that are known open
CUT_OFF = -1  # the distance of a cell that has no path to a goal through unexplored cells
MAX_PROBABILITY_CELLS = 2048  # larger mazes get no probabilities, and rarer updates of distances

# A frontier cell's score is its log-probability, plus terms with these weights. They were fitted by
# policy gradient to the efficiency of whole episodes, so they also value what follows the move.
_COST, _COST_OFFSET = -2.3, 5  # of log(the actions to get there + the offset)
_LOG_DISTANCE, _DISTANCE = -0.8, -0.2  # of the fewest moves that may be left from there
_BRANCHES = -0.5  # of log(its sides that may lead to a goal)
_STRAIGHT = 0.45  # of the fraction of its probability that lies straight ahead

_TIE = 1e-6  # far above any rounding error; of closer scores, the nearest frontier cell wins
_MIN_PROBABILITY = 1e-12
_LEAK = 1e-9  # so that even a random walk from a walled-in goal ends
_HORIZON = 80  # the search goes this many actions past the nearest frontier cell
# Switching between branches too often would break the loop rule. Once a pose in a cell has this
# many visits, the branch behind it is finished before it is left, which takes up to two visits
# more. In a small maze it so rarely takes two that the limit is higher.
_RISKY_VISITS, _RISKY_VISITS_IF_SMALL, _SMALL_AREA = MAX_VISITS - 2, MAX_VISITS - 1, 400


class _Belief(NamedTuple):
    """One slot's part of the arrays. A pose is 4 × cell + heading."""

    cols: int
    known: Array  # uint8 (cells,): walls and goals
    opened: Array  # uint8 (cells,): open sides and `_REACHED`
    distances: Array  # int32 (cells,): to a goal, through unexplored cells
    depths: Array  # int32 (cells,): from the start, by the path first found
    visits: Array  # uint8 (poses,)
    costs: Array  # int32 (poses,): during a search 1 + the actions to get there, and else 0
    risks: Array  # int32 (poses,): the greatest `_loop_risk` of a move on the way there
    parents: Array  # int32 (poses,)
    queue: Array  # int32 (poses,): after a search it holds the route, from its end backward


@starts_in_python(lambda observations, slots, memory, _: 300 * len(memory[1]))
@kernel
def _explore(observations: Array, slots: Array, memory: Memory, actions: Array) -> None:
    states, known, opened, moves, visits, searches = memory
    for index in range(len(slots)):
        state, sensors = states[slots[index]], observations[slots[index]]
        cells, poses = slice(state.first, state.stop), slice(4 * state.first, 4 * state.stop)
        belief = _Belief(
            state.cols,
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
        has_changed = _observe(state, belief, sensors)
        pose = 4 * state.cell + state.heading
        if belief.known[state.cell] & DOOR:
            turn = (EAST - state.heading) & 3
            actions[index] = FORWARD if turn == 0 else RIGHT if turn == 1 else LEFT
            continue
        if has_changed or not state.steps_ahead or belief.queue[state.steps_ahead] != pose:
            _plan(state, belief, pose)
        if state.steps_ahead:
            state.steps_ahead -= 1
            actions[index] = ACTION_OF_TURN[(belief.queue[state.steps_ahead] - pose) & 3]
        else:  # no path to a goal is left, so this is not the maze that it was told of
            actions[index] = LEFT


class Explorer(MappingAgent):
    """Maps what it sees, and goes where the exit most likely lies for the actions spent.

    It knows the maze's shape, start and goals, and tracks its pose by dead reckoning. Its map
    stays from trial to trial, so a later one takes the best of the routes that it has seen.
    """

    decide = staticmethod(_explore)

    def workspace(self, cells: int) -> Memory:
        by_cell = np.zeros(cells, np.uint8), np.zeros((2, cells), np.int32)
        return *by_cell, np.zeros(4 * cells, np.uint8), np.zeros((4, 4 * cells), np.int32)

    def frontier_probabilities(self) -> dict[Position, float]:
        """After `act`: for each frontier cell, the probability that the exit lies behind it."""
        assert isinstance(self._single, MappingPolicy)
        states, known, opened, *_ = self._single.memory
        cols, reached = int(states["cols"][0]), np.flatnonzero(opened & _REACHED)
        if (known[reached] & (GOAL | DOOR)).any():
            return {}
        distances, queue = np.empty((2, len(known)), np.int32)
        _bfs_from_goals(known, opened, cols, distances, queue)
        walk = walk_from_goals(known, distances, cols) * (distances != CUT_OFF)
        hits = np.zeros(len(reached))
        for side, step in enumerate((-cols, 1, cols, -1)):
            hits += walk.take(reached + step, mode="clip") * (~known[reached] >> side & 1)
        positions = (divmod(cell, cols) for cell in reached[hits > 0].tolist())
        return dict(zip(positions, (hits[hits > 0] / hits.sum()).tolist(), strict=True))


@lean_kernel
def _observe(state: Record, belief: _Belief, sensors: Array) -> bool:
    """Update the map, and say whether it shows a new passage."""
    update_pose_and_walls(state, belief.known, sensors)
    cell, heading, opened = state.cell, state.heading, belief.opened
    if begins_trial(sensors):
        belief.visits[:], state.steps_ahead, state.until_refresh = 0, 0, 0
    else:
        belief.visits[4 * cell + heading] = min(belief.visits[4 * cell + heading] + 1, MAX_VISITS)
    before = opened[cell]
    for _, turn in SENSED_TURNS:
        side = (heading + turn) & 3
        if _passable_sides(belief.known[cell]) >> side & 1:
            other = neighbour_of(cell, side, belief.cols)
            if not opened[other] & _REACHED:
                belief.depths[other] = belief.depths[cell] + 1
            opened[cell] |= 1 << side
            opened[other] |= _REACHED | 1 << (side ^ 2)
    opened[cell] |= _REACHED
    return bool(opened[cell] != before)


@kernel
def _plan(state: Record, belief: _Belief, pose: int) -> None:
    area = len(belief.known)
    if state.until_refresh == 0:
        _bfs_from_goals(belief.known, belief.opened, belief.cols, belief.distances, belief.queue)
        state.until_refresh = 1 + (area - 1) // MAX_PROBABILITY_CELLS
    state.until_refresh -= 1
    searched, frontier_size, target = _search(belief, pose)
    if not frontier_size:  # every path there breaks the loop rule, which may not be in force
        _clear_costs(belief, searched)
        belief.visits[:] = 0
        searched, frontier_size, target = _search(belief, pose)
    if frontier_size > 1 and area <= MAX_PROBABILITY_CELLS:
        walk = walk_from_goals(belief.known, belief.distances, belief.cols)
        target = _best_frontier_pose(belief, searched, walk)
    elif frontier_size > 1:
        target = _best_frontier_pose(belief, searched, np.empty(0))
    state.steps_ahead = belief.costs[target] - 1
    _clear_costs(belief, searched)
    for index in range(state.steps_ahead + 1):
        belief.queue[index], target = target, belief.parents[target]


@lean_kernel
def _search(belief: _Belief, start: int) -> tuple[int, int, int]:
    """Breadth-first search of the poses, along known passages.

    Returns how many it queued, how many are on the frontier, and a goal or else one of those.
    """
    costs, queue, risks = belief.costs, belief.queue, belief.risks
    queue[0], costs[start], risks[start], belief.parents[start] = start, 1, 0, start
    head, tail, frontier_size, found = 0, 1, 0, start
    limit = least_risk = len(queue)
    while head < tail and (least_risk or costs[queue[head]] <= limit):
        pose = queue[head]
        head += 1
        cell, heading, risk = pose >> 2, pose & 3, risks[pose]
        if belief.known[cell] & (GOAL | DOOR):
            return tail, 1, pose
        if _is_frontier(belief, pose):
            frontier_size, found = frontier_size + 1, pose
            if risk < least_risk:
                least_risk, limit = risk, costs[pose] + _HORIZON
        # The risk only grows along a path, so in a large maze this prunes all paths behind.
        if len(belief.known) > MAX_PROBABILITY_CELLS and (risk, costs[pose]) > (least_risk, limit):
            continue
        ahead = pose
        if belief.opened[cell] >> heading & 1:
            ahead = 4 * neighbour_of(cell, heading, belief.cols) + heading
        for successor in (ahead, 4 * cell + ((heading + 3) & 3), 4 * cell + ((heading + 1) & 3)):
            if not costs[successor] and belief.visits[successor] < MAX_VISITS:
                costs[successor], belief.parents[successor] = costs[pose] + 1, pose
                risks[successor] = max(risk, _loop_risk(belief, cell, successor >> 2))
                queue[tail] = successor
                tail += 1
    return tail, frontier_size, found


@lean_kernel
def _best_frontier_pose(belief: _Belief, searched: int, walk: Array) -> int:
    best, highest, least_risk = 0, -math.inf, len(belief.queue)
    for pose in belief.queue[:searched]:
        risk = belief.risks[pose]
        if risk <= least_risk and _is_frontier(belief, pose):
            score = _score(belief, pose, walk)
            if risk < least_risk or score > highest + _TIE:
                best, highest, least_risk = pose, score, risk
    return best


@inline
def _score(belief: _Belief, pose: int, walk: Array) -> float:
    cell, distance, branches, probability, ahead = pose >> 2, len(belief.known), 0, 0.0, 0.0
    for side in range(4):
        if _may_lead_to_goal(belief, cell, side):
            other = neighbour_of(cell, side, belief.cols)
            distance, branches = min(distance, belief.distances[other] + 1), branches + 1
            part = max(walk[other], _MIN_PROBABILITY) if len(walk) else 1.0
            probability, ahead = probability + part, part if side == pose & 3 else ahead
    cost = _COST * math.log(belief.costs[pose] - 1 + _COST_OFFSET)
    rest = _LOG_DISTANCE * math.log(distance + 1) + _DISTANCE * distance
    shape = _BRANCHES * math.log(branches) + _STRAIGHT * ahead / probability
    return math.log(probability) + cost + rest + shape


@inline
def _is_frontier(belief: _Belief, pose: int) -> bool:
    """Whether a side that is sensed there may lead to a goal, and no nearer pose senses it."""
    cell, cost = pose >> 2, belief.costs[pose]
    for side in range(4):
        if side != (pose & 3) ^ 2 and _may_lead_to_goal(belief, cell, side):
            is_nearest = True
            for heading in range(4):
                is_nearest &= heading == side ^ 2 or not 0 < belief.costs[4 * cell + heading] < cost
            if is_nearest:
                return True
    return False


@inline
def _may_lead_to_goal(belief: _Belief, cell: int, side: int) -> bool:
    if not _passable_sides(belief.known[cell]) >> side & 1:
        return False
    other = neighbour_of(cell, side, belief.cols)
    return bool(belief.distances[other] != CUT_OFF and not belief.opened[other] & _REACHED)


@inline
def _passable_sides(cell_bits: int) -> int:
    """A bit for each side that has no known wall and is not the door."""
    return ~(cell_bits | ((cell_bits & DOOR) != 0) << EAST) & 15


@inline
def _loop_risk(belief: _Belief, cell: int, successor: int) -> int:
    """0, unless a move leaves a much-visited branch toward the start; higher nearer the start."""
    if belief.depths[successor] >= belief.depths[cell]:
        return 0
    risky_visits = _RISKY_VISITS_IF_SMALL if len(belief.known) <= _SMALL_AREA else _RISKY_VISITS
    for heading in range(4):
        visits = max(belief.visits[4 * cell + heading], belief.visits[4 * successor + heading])
        if visits >= risky_visits:
            return int(len(belief.known) - belief.depths[successor])
    return 0


@inline
def _clear_costs(belief: _Belief, searched: int) -> None:
    for index in range(searched):
        belief.costs[belief.queue[index]] = 0


@starts_in_python(lambda known, *_: 10 * len(known))
@lean_kernel
def _bfs_from_goals(known: Array, opened: Array, cols: int, distances: Array, queue: Array) -> None:
    """The fewest moves from each cell to a goal, if no reached cell may be crossed."""
    head = tail = 0
    for cell in range(len(known)):
        distances[cell] = CUT_OFF
        if known[cell] & (GOAL | DOOR) and not opened[cell] & _REACHED:
            distances[cell], queue[tail] = 0, cell
            tail += 1
    while head < tail:
        cell = queue[head]
        head += 1
        for side in range(4):
            other = neighbour_of(cell, side, cols)
            is_passable = _passable_sides(known[cell]) >> side & 1
            if is_passable and distances[other] == CUT_OFF and not opened[other] & _REACHED:
                distances[other], queue[tail] = distances[cell] + 1, other
                tail += 1


@starts_in_python(lambda known, *_: len(known) ** 2 // 2)
@kernel
def walk_from_goals(known: Array, distances: Array, cols: int) -> Array:
    """float64 `(cells,)`: how often a random walk from a goal leaves each cell by any one side.

    The walk crosses no known wall, and ends at the first reached cell. By Wilson's theorem, it ends
    there with the probability that a uniformly random maze has its path to the goal behind that
    side. This is one banded linear system, numbered along the maze's shorter side.
    """
    area, rows = len(known), len(known) // cols
    band = min(rows, cols)
    east, south = (1, cols) if cols == band else (rows, 1)
    matrix, visits = np.zeros((area, band + 1)), np.zeros(area + band)
    for cell in range(area):
        if distances[cell] != CUT_OFF:
            at, sides = cell // cols * south + cell % cols * east, _passable_sides(known[cell])
            matrix[at, 0] = (sides & 1) + (sides >> 1 & 1) + (sides >> 2 & 1) + (sides >> 3) + _LEAK
            visits[at] = distances[cell] == 0
            for side, step in ((EAST, east), (SOUTH, south)):
                if sides >> side & 1 and distances[neighbour_of(cell, side, cols)] != CUT_OFF:
                    matrix[at, step] = -1
    _solve(matrix, visits)
    result = np.empty(area)
    for cell in range(area):
        result[cell] = visits[cell // cols * south + cell % cols * east]
    return result


@lean_kernel
def _solve(matrix: Array, values: Array) -> None:
    """Gaussian elimination in place. A row begins at the diagonal, and an empty one is skipped."""
    size, width = matrix.shape
    for at in range(size):
        row = matrix[at]
        for step in range(1, width if row[0] else 0):
            if row[step]:
                factor, below, rest = row[step] / row[0], matrix[at + step], row[step:]
                for index in range(len(rest)):
                    below[index] -= factor * rest[index]
                values[at + step] -= factor * values[at]
    for at in range(size - 1, -1, -1):
        row, following = matrix[at], values[at:]
        if row[0]:
            total = following[0]
            for step in range(1, width):
                total -= row[step] * following[step]
            values[at] = total / row[0]
