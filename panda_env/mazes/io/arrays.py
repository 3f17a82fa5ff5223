"""Reading a maze from an array or a list of lists."""

from typing import Any

import numpy as np

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError
from panda_env.mazes.cells import Position
from panda_env.mazes.io.ends import Ends, block_maze, check_size
from panda_env.mazes.io.sheet import Sheet
from panda_env.mazes.io.symbols import Legend
from panda_env.mazes.maze import Maze

_ENTRANCE, _EXIT = 4, 5


def read_array(grid: Any, ends: Ends, wall: object) -> Maze:
    squares = as_squares(grid)
    if squares.dtype.kind == "U":
        sheet = Sheet(["".join(row) for row in squares.tolist()], list(range(1, len(squares) + 1)))
        return sheet.maze(Legend(None if wall == 1 else str(wall)), ends)
    blocked = squares == wall
    ends.check_inside(squares.shape)
    unexplained = ~blocked
    for end in ends.known:  # whatever marks it
        unexplained[end] = False
    marks: list[list[Position]] = []
    for mark in (_ENTRANCE, _EXIT):
        marked = np.flatnonzero(squares == mark) if mark != wall else np.empty(0, int)
        unexplained.flat[marked] = False
        marks.append([divmod(index, squares.shape[1]) for index in marked.tolist()])
    floor = squares.flat[unexplained.argmax()]
    unexplained &= squares != floor
    if unexplained.any():
        row, col = divmod(int(unexplained.argmax()), squares.shape[1])
        raise MazeFormatError(
            f"the value {squares[row, col]} at row {row}, column {col} is neither the wall "
            f"({wall}) nor the floor ({floor}); for a 0/255 bitmap, pass wall=0 to Maze.from_grid"
        )
    return block_maze(blocked, ends.or_marks([(start, str(start)) for start in marks[0]], marks[1]))


def as_squares(grid: Any) -> Array:
    """A two-dimensional array of numbers, or of single characters."""
    if isinstance(grid, list | tuple) and grid:
        if all(isinstance(row, str) for row in grid):
            width = max(map(len, grid))
            check_size(len(grid), width)
            grid = [list(row.ljust(width)) for row in grid]
        _check_rows(grid)
    try:
        squares = np.asarray(grid)
    except ValueError:
        raise MazeFormatError("a grid is a list of rows, but this one nests deeper") from None
    if squares.size == 0:
        raise MazeFormatError("the grid is empty, so it holds no maze")
    is_text = squares.dtype.kind == "U" and (np.strings.str_len(squares) == 1).all()
    if squares.ndim != 2 or not (is_text or squares.dtype.kind in "biuf"):
        raise MazeFormatError(
            "a grid has two dimensions and a number or one character in each square, "
            f"but this one has the shape {squares.shape} and the type {squares.dtype}"
        )
    check_size(*squares.shape)
    return squares


def _check_rows(rows: list[Any] | tuple[Any, ...]) -> None:
    lengths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 1 for row in rows]
    for number, length in enumerate(lengths):
        if length != lengths[0]:
            raise MazeFormatError(f"row {number} has {length} squares, but row 0 has {lengths[0]}")
    check_size(len(rows), lengths[0])
    if isinstance(rows[0], list | tuple) and isinstance(rows[0][0], list | tuple):
        raise MazeFormatError("a grid is a list of rows, but this one nests deeper")
