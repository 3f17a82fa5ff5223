"""What a map says about its blank part: how far the exit is, and behind which opening it lies."""

import numpy as np

from panda_env._util.compiled import Array, inline, kernel, lean_kernel
from panda_env.agents.classic.mapping import beyond
from panda_env.mazes.cells import DOOR, EAST, GOAL, SOUTH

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
