"""A maze as a byte for each cell, and the distances through it."""

import numpy as np

from panda_env._util.jit import Array, inline, kernel, lean_kernel

# The byte that describes one cell, and the four headings.
# Bit `h` of a cell is set when it has a wall at heading `h`. The rim of a maze is always walled,
# except for a door, so a walk that respects the bits never leaves the array.

NORTH, EAST, SOUTH, WEST = range(4)
ROW_STEP = np.array([-1, 0, 1, 0])
COL_STEP = np.array([0, 1, 0, -1])
TURNS_BETWEEN = np.array([0, 1, 2, 1])  # two headings, by their difference modulo 4

WALLS = 15
SOLID = 16  # a wall square of a block grid or a picture
GOAL = 32  # stepping onto this cell is going out
DOOR = 64  # this cell's open east side leads out of the maze

Position = tuple[int, int]
Pose = tuple[int, int, int]  # row, col, heading


def block_cells(blocked: Array) -> Array:
    """The cell bytes of a bool grid. Beyond the grid is wall."""
    solid = np.pad(blocked.view(np.uint8), 1, constant_values=1)
    cells: Array = solid[1:-1, 1:-1] * np.uint8(SOLID | WALLS)
    for heading, beyond in (
        (NORTH, solid[:-2, 1:-1]),
        (EAST, solid[1:-1, 2:]),
        (SOUTH, solid[2:, 1:-1]),
        (WEST, solid[1:-1, :-2]),
    ):
        cells |= beyond * np.uint8(1 << heading)
    return np.ascontiguousarray(cells)


@inline
def _ways_on(cell_bits: int) -> int:
    """A bit for each heading that leads to another cell: no wall, and not the door."""
    return ~(cell_bits | ((cell_bits & DOOR) != 0) << EAST) & WALLS


@lean_kernel
def flood(cells: Array, cols: int, distances: Array, queue: Array, sources: int) -> None:
    """Fill in the walking distance to the nearest of `queue[:sources]`, or -1 if there is none."""
    distances[:] = -1
    for index in range(sources):
        distances[queue[index]] = 0
    head, tail = 0, sources
    while head < tail:
        cell = queue[head]
        head += 1
        ways = _ways_on(cells[cell])
        for heading in range(4):
            neighbour = cell + ROW_STEP[heading] * cols + COL_STEP[heading]
            if ways >> heading & 1 and distances[neighbour] < 0:
                distances[neighbour] = distances[cell] + 1
                queue[tail] = neighbour
                tail += 1


@lean_kernel
def flood_poses(cells: Array, cols: int, costs: Array, queue: Array) -> None:
    """Fill `costs[4 * cell + heading]` with the fewest actions that lead out, or -1.

    This is Dijkstra's search run backward from the exits. Every action costs one, so a plain
    queue does for the heap.
    """
    costs[:] = -1
    head = tail = 0
    for cost, mark in ((0, GOAL), (1, DOOR)):
        for cell in range(len(cells)):
            if cells[cell] & mark:
                for heading in range(4):
                    if mark == GOAL or heading == EAST:
                        costs[4 * cell + heading] = cost
                        queue[tail] = 4 * cell + heading
                        tail += 1
    while head < tail:
        pose = queue[head]
        head += 1
        cell, heading = pose >> 2, pose & 3
        behind = pose
        if _ways_on(cells[cell]) >> (heading ^ 2) & 1:
            behind -= 4 * (ROW_STEP[heading] * cols + COL_STEP[heading])
        for earlier in (behind, 4 * cell + ((heading + 1) & 3), 4 * cell + ((heading + 3) & 3)):
            if costs[earlier] < 0:
                costs[earlier] = costs[pose] + 1
                queue[tail] = earlier
                tail += 1


@lean_kernel
def actions_on_only_route(cells: Array, cols: int, distances: Array, start: int) -> int:
    """The fewest actions out of a perfect maze, in which one way leads ever nearer."""
    cell, facing, actions = start, EAST, 0
    for distance in range(distances[start] - 1, -1, -1):
        ways, heading = _ways_on(cells[cell]), 0
        for way in range(1, 4):
            beyond = cell + (ways >> way & 1) * (ROW_STEP[way] * cols + COL_STEP[way])
            heading = way if distances[beyond] == distance else heading
        actions += 1 + TURNS_BETWEEN[(heading - facing) & 3]
        cell, facing = cell + ROW_STEP[heading] * cols + COL_STEP[heading], heading
    return int(actions + (1 + TURNS_BETWEEN[(EAST - facing) & 3] if cells[cell] & DOOR else 0))


@kernel
def walking_distances(cells: Array, cols: int, sources: Array) -> Array:
    """The distance from each cell to the nearest of `sources`, which must all differ."""
    distances, queue = np.empty(len(cells), np.int32), np.empty(len(cells), np.int32)
    for index in range(len(sources)):
        queue[index] = sources[index]
    flood(cells, cols, distances, queue, len(sources))
    return distances


@kernel
def action_costs(cells: Array, cols: int) -> Array:
    costs = np.empty(4 * len(cells), np.int32)
    flood_poses(cells, cols, costs, np.empty(4 * len(cells), np.int32))
    return costs


@lean_kernel
def best_turn(cells: Array, cols: int, costs: Array, cell: int, heading: int) -> int:
    """The first action of a best way out, in quarter turns clockwise: 0 is forward, else 3 or 1."""
    wanted = costs[4 * cell + heading] - 1
    if not cells[cell] >> heading & 1:
        if cells[cell] & DOOR and heading == EAST:
            return 0
        if costs[4 * (cell + ROW_STEP[heading] * cols + COL_STEP[heading]) + heading] == wanted:
            return 0
    return 3 if costs[4 * cell + ((heading + 3) & 3)] == wanted else 1


@kernel
def best_cells(cells: Array, cols: int, start: int) -> Array:
    """The cells that a panda passes when it leaves in the fewest actions."""
    costs = action_costs(cells, cols)
    passed, heading = [start], EAST
    for _ in range(costs[4 * start + EAST]):
        turn = best_turn(cells, cols, costs, passed[-1], heading)
        heading = (heading + turn) & 3
        if turn == 0 and _ways_on(cells[passed[-1]]) >> heading & 1:
            passed.append(passed[-1] + ROW_STEP[heading] * cols + COL_STEP[heading])
    return np.array(passed)
