"""`load_maze`: a maze file of any form, handed to the reader for that form."""

import errno
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TypeGuard

from numpy.typing import ArrayLike

from panda_env._util.checks import one_of, whole_number
from panda_env._util.files import PathLike
from panda_env.errors import InputError, MazeFormatError, option
from panda_env.mazes.cells import Position
from panda_env.mazes.io.ends import THRESHOLD, Ends
from panda_env.mazes.io.text import read_text
from panda_env.mazes.maze import Maze, layout_of, source_of

MazeLike = Maze | PathLike | ArrayLike

LAYOUTS = ("rooms", "spiral", "comb", "trap", "field", "island")
"""The names of the held-out layouts, each of which stands wherever a maze file does."""

MAX_FILE_BYTES = 256 * 2**20
_LAYOUT_FOLDER = Path(__file__).parent / "layouts"
_TEXT_SUFFIXES = (".txt", ".csv", ".json", ".map")  # spares asking Pillow for its suffixes


def load_maze(
    path: PathLike,
    *,
    start: Position | None = None,
    goal: Position | Sequence[Position] | None = None,
    wall: str | None = None,
    threshold: int = THRESHOLD,
    floor: str | None = None,
    cells: bool = False,
) -> Maze:
    """Read a text grid, a list of lists, a micromouse or Moving AI file, a saved maze or a picture.

    Args:
        path: A file, or one of the names in `LAYOUTS` if no file has that name. A string of
            several lines is the text itself.
        start, goal: `(row, col)`, in place of the file's marks. An end that is still unknown is an
            opening in the outer wall.
        wall: The wall symbols of a text file, in place of the usual ones.
        threshold: A pixel darker than this is wall.
        floor: `"start"` takes as free the pixels whose colour is near that of the start.
        cells: Turn a picture into the cells of its grid, as the environment does with a file.
            Where no grid is found, it warns and keeps the pixels.

    Raises:
        MazeFormatError: The file is not a maze, or its ends are unknown or misplaced.
    """
    if isinstance(path, str) and "\n" in path:
        return Maze.from_grid(path, start, goal, wall or 1)
    file, ends = _file_named(path), Ends.given(start, goal)
    threshold = whole_number("threshold", threshold, 1, 255)
    if floor is not None:
        one_of("floor", floor, ["start"])
    if wall is not None and not (wall := str(wall)):
        raise InputError(f"{option('wall')} must list at least one symbol")
    try:
        if _is_picture(file):
            from panda_env.mazes.io.picture import read_picture  # brings SciPy and Pillow

            if wall is not None:
                raise MazeFormatError(
                    f"{option('wall')} is for text; "
                    f"a picture takes {option('threshold')} or {option('floor')}"
                )
            layout, source = read_picture(file, ends, threshold, floor is not None)
            maze = Maze(*layout, source)
            return _in_cells(maze, file) if cells else maze
        if floor is not None or threshold != THRESHOLD:
            raise MazeFormatError(
                f"{option('threshold')} and {option('floor')} are for pictures; "
                f"text takes {option('wall')}"
            )
        if file.stat().st_size > MAX_FILE_BYTES:
            raise MazeFormatError(f"the text is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        return Maze(*read_text(text, ends, wall))
    except MazeFormatError as error:
        raise type(error)(f"{Path(path)}: {error}") from None


def as_maze(given: MazeLike, cells: bool = False) -> Maze:
    if isinstance(given, Maze):
        return given
    if isinstance(given, str | os.PathLike):
        return load_maze(given, cells=cells)
    return Maze.from_grid(given)


def is_path(given: object) -> TypeGuard[PathLike]:
    """A string of several lines is a maze itself."""
    return isinstance(given, os.PathLike) or (isinstance(given, str) and "\n" not in given)


def _file_named(path: PathLike) -> Path:
    file = Path(path)
    if str(file) in LAYOUTS and not file.is_file():
        return _LAYOUT_FOLDER / f"{file}.txt"
    if not file.exists() and file.stem == str(file):
        cause = f"No such file, nor one of the layouts {', '.join(LAYOUTS)}"
        raise FileNotFoundError(errno.ENOENT, cause, str(file))
    return file


def _is_picture(file: Path) -> bool:
    if file.exists() and not file.is_file():
        raise MazeFormatError("it is not a file")
    with file.open("rb") as stream:
        head = stream.read(1024)
    if b"\0" in head or not head or file.suffix.lower() in _TEXT_SUFFIXES:
        return b"\0" in head
    from PIL import Image

    return file.suffix.lower() in Image.registered_extensions()


def _in_cells(maze: Maze, file: Path) -> Maze:
    from panda_env.mazes.io.picture_geometry import find_cells

    source = source_of(maze)
    assert source is not None
    layout = layout_of(maze)
    cells = find_cells(layout, source.ink, source.box)
    if cells is None:
        warnings.warn(
            f"{file}: no grid of cells was found in the picture, so each of its "
            f"{maze.shape[0]:,} × {maze.shape[1]:,} pixels is a square",
            stacklevel=3,
        )
    return maze if cells is None or cells is layout else Maze(*cells)
