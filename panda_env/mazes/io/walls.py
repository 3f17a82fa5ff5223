"""A thin-walled maze from the walls of each of its cells."""

from typing import Any

import numpy as np

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError, option
from panda_env.mazes.cells import COL_STEP, DOOR, EAST, NORTH, ROW_STEP, SOUTH, WEST
from panda_env.mazes.io.ends import Ends, check_size, maze_of
from panda_env.mazes.maze import Maze

_SIDES = ("north", "east", "south", "west")


def read_walls(given: Any, ends: Ends) -> Maze:
    walls = _as_walls(given)
    corner = walls.shape[0] - 1, walls.shape[1] - 1
    has_door = not walls[(*corner, EAST)]
    walls[(*corner, EAST)] = True
    _check_neighbours(walls)
    _check_rim(walls)
    ends = Ends(ends.start or (0, 0), ends.goals or (corner,))
    start, goals = ends.checked(np.zeros(walls.shape[:2], bool))
    cells = np.packbits(walls, axis=2, bitorder="little")[..., 0]
    if has_door and goals == (corner,):
        cells[corner] ^= DOOR | 1 << EAST
        return Maze(cells, start, goals, thin=True)
    return maze_of(cells, start, goals, thin=True)


def walls_between(across: Array, upright: Array) -> Array:
    """The walls of each cell, from the `(rows + 1, cols)` level and `(rows, cols + 1)` upright."""
    return np.stack([across[:-1], upright[:, 1:], across[1:], upright[:, :-1]], axis=2)


def _as_walls(given: Any) -> Array:
    wanted = "`walls` has the shape (rows, cols, 4), and true or false for each side of a cell"
    try:
        walls = np.asarray(given)
    except ValueError:
        raise MazeFormatError(f"{wanted}, but its rows differ in length") from None
    if walls.shape[2:] != (4,) or walls.dtype.kind not in "biuf":
        raise MazeFormatError(f"{wanted}, not the shape {walls.shape} and the type {walls.dtype}")
    check_size(*walls.shape[:2])
    for row, col, side in np.argwhere((walls != 0) & (walls != 1))[:1].tolist():
        raise MazeFormatError(
            f"the {_SIDES[side]} side of the cell {row, col} is {walls[row, col, side]}, "
            "which is neither true nor false"
        )
    return np.array(walls, bool, order="C")


def _check_neighbours(walls: Array) -> None:
    for side, differs in (
        (EAST, walls[:, :-1, EAST] != walls[:, 1:, WEST]),
        (SOUTH, walls[:-1, :, SOUTH] != walls[1:, :, NORTH]),
    ):
        for row, col in np.argwhere(differs)[:1].tolist():
            beyond = row + int(ROW_STEP[side]), col + int(COL_STEP[side])
            mine, theirs = ("a", "no") if walls[row, col, side] else ("no", "a")
            raise MazeFormatError(
                f"the cells {row, col} and {beyond} disagree: the first has {mine} wall on its "
                f"{_SIDES[side]} side, and the second {theirs} wall on its {_SIDES[side ^ 2]} side"
            )


def _check_rim(walls: Array) -> None:
    rim = np.zeros_like(walls)
    rim[0, :, NORTH] = rim[:, -1, EAST] = rim[-1, :, SOUTH] = rim[:, 0, WEST] = True
    for row, col, side in np.argwhere(rim & ~walls)[:1].tolist():
        raise MazeFormatError(
            f"the outer wall is open on the {_SIDES[side]} side of the cell {row, col}, but a door "
            f"can only be east of the last cell: close it, and pass {option('start')} or {option('goal')}"
        )
