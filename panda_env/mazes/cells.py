"""The byte that describes one cell, and the four headings.

Bit `h` of a cell is set when it has a wall at heading `h`. The rim of a maze is always walled,
except for a door, so a walk that respects the bits never leaves the array.
"""

import numpy as np

NORTH, EAST, SOUTH, WEST = range(4)
ROW_STEP = np.array([-1, 0, 1, 0])
COL_STEP = np.array([0, 1, 0, -1])

WALLS = 15
SOLID = 16  # a wall square of a block grid or a picture
GOAL = 32  # stepping onto this cell is going out
DOOR = 64  # this cell's open east side leads out of the maze

Position = tuple[int, int]
Pose = tuple[int, int, int]  # row, col, heading
