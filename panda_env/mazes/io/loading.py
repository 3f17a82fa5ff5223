"""Maze files, in and out."""

import os
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike
from PIL import Image

from panda_env._util.checks import one_of, whole_number
from panda_env._util.files import PathLike
from panda_env.errors import InputError, MazeFormatError
from panda_env.mazes.cells import Position
from panda_env.mazes.io.ends import Ends
from panda_env.mazes.io.text import read_text
from panda_env.mazes.maze import Maze

MazeLike = Maze | PathLike | ArrayLike

MAX_FILE_BYTES = 256 * 2**20
THRESHOLD = 128


def load_maze(
    path: PathLike,
    *,
    start: Position | None = None,
    goal: Position | Sequence[Position] | None = None,
    wall: str | None = None,
    threshold: int = THRESHOLD,
    floor: str | None = None,
) -> Maze:
    """Read a text grid, a list of lists, a micromouse or Moving AI file, or a picture.

    Args:
        start, goal: `(row, col)`, in place of the file's marks. With neither end known, the ends
            are the two openings in the outer wall.
        wall: The wall symbols of a text, in place of the usual ones.
        threshold: A pixel darker than this is wall.
        floor: `"start"` takes as free the pixels whose colour is near that of the start.

    Raises:
        MazeFormatError: The file is no maze, or its ends are unknown or misplaced.
    """
    file, ends = Path(path), Ends.given(start, goal)
    threshold = whole_number("threshold", threshold, 1, 255)
    if floor is not None:
        one_of("floor", floor, ["start"])
    if wall is not None and not (wall := str(wall)):
        raise InputError("wall must list at least one symbol")
    try:
        if _is_picture(file):
            from panda_env.mazes.io.picture import (
                read_picture,
            )  # brings SciPy, which is slow to import

            if wall is not None:
                raise MazeFormatError("`wall` is for text; a picture takes `threshold` or `floor`")
            return read_picture(file, ends, threshold, floor is not None)
        if floor is not None or threshold != THRESHOLD:
            raise MazeFormatError("`threshold` and `floor` are for pictures; a text takes `wall`")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise MazeFormatError(f"the text is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
        return read_text(file.read_text(encoding="utf-8-sig", errors="replace"), ends, wall)
    except MazeFormatError as error:
        raise type(error)(f"{file}: {error}") from None


def as_maze(given: MazeLike) -> Maze:
    if isinstance(given, Maze):
        return given
    return load_maze(given) if isinstance(given, str | os.PathLike) else Maze.from_grid(given)


def _is_picture(file: Path) -> bool:
    if file.exists() and not file.is_file():
        raise MazeFormatError("it is not a file")
    with file.open("rb") as stream:
        head = stream.read(1024)
    return b"\0" in head or (bool(head) and file.suffix.lower() in Image.registered_extensions())
