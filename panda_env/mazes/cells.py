"""The byte that describes one cell, and the four headings.

Bit `h` of a cell is set when it has a wall at heading `h`. The rim of a maze is always walled,
except for a door, so a walk that respects the bits never leaves the array.
"""

import numpy as np

from panda_env._util.compiled import Array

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
