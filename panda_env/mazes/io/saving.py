"""Writing a maze to a file."""

from pathlib import Path

import numpy as np

from panda_env._util.checks import one_of, whole_number
from panda_env._util.files import PathLike, atomic_path, write_text
from panda_env._util.jit import Array
from panda_env.errors import EndsUnknownError
from panda_env.mazes.cells import DOOR
from panda_env.mazes.io.ends import check_size
from panda_env.mazes.io.exact import exact_text
from panda_env.mazes.maze import Maze, cell_bytes, has_thin_walls, walled_grid

_START, _GOAL = 2, 3  # after 0 for a free square and 1 for a wall
_SYMBOLS = np.frombuffer(b" #SG", np.uint8)
# Green and red, both light enough to be floor to any reader.
_COLOURS = np.array([(255, 255, 255), (0, 0, 0), (70, 220, 110), (255, 110, 100)], np.uint8)


def save_maze(maze: Maze, path: PathLike, scale: int = 1) -> None:
    suffix = one_of("file type", Path(path).suffix.lower(), [".txt", ".png", ".json"])
    scale = whole_number("scale", scale, 1)
    if suffix == ".json":
        write_text(path, exact_text(maze))
        return
    squares = maze.to_grid() if _ends_are_openings(maze) else _marked(maze)
    if suffix == ".txt":
        lines = np.pad(_SYMBOLS[squares], [(0, 0), (0, 1)], constant_values=ord("\n"))
        write_text(path, lines.tobytes().decode())
        return
    from PIL import Image

    check_size(squares.shape[0] * scale, squares.shape[1] * scale)
    pixels = _COLOURS[squares] if squares.max() > 1 else squares == 0
    with atomic_path(path) as scratch:
        Image.fromarray(pixels.repeat(scale, axis=0).repeat(scale, axis=1)).save(scratch)


def _ends_are_openings(maze: Maze) -> bool:
    """Whether a reader finds the ends of `to_grid()` without marks."""
    if has_thin_walls(maze):
        return _has_door(maze) and maze.start[1] == 0
    try:
        return Maze.from_grid(maze.blocked) == maze
    except EndsUnknownError:
        return False


def _has_door(maze: Maze) -> bool:
    return bool(cell_bytes(maze)[maze.goals[0]] & DOOR)


def _marked(maze: Maze) -> Array:
    squares, thin = walled_grid(maze), int(has_thin_walls(maze))
    start, goals = (np.array(ends) * (1 + thin) + thin for ends in (maze.start, maze.goals))
    squares[goals[:, 0], goals[:, 1] + _has_door(maze)] = _GOAL
    squares[tuple(start)] = _START
    return squares
