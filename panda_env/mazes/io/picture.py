"""Reading a maze from a picture, a pixel a square."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from panda_env._util.compiled import Array
from panda_env.errors import MazeFormatError
from panda_env.mazes.cells import GOAL, Position, block_cells
from panda_env.mazes.io.ends import (
    MAX_SQUARES,
    Ends,
    block_maze,
    check_inside,
    check_size,
    ends_at,
)
from panda_env.mazes.io.outline import Outline
from panda_env.mazes.io.strokes import count_strokes
from panda_env.mazes.maze import Maze
from panda_env.mazes.search import shortest_path

_FLOOR_DISTANCE = 60
_PALE = 200
_STRIP_PIXELS = 2**21  # converted at a time, so that no colour copy of a huge picture is made
_REAL_PART = 0.1  # a free region this large beside the largest is a part of the maze, no pocket


def read_picture(path: Path, ends: Ends, threshold: int, floor_from_start: bool) -> Maze:
    picture = _open(path)
    floor = None
    if floor_from_start:
        if ends.start is None:
            raise MazeFormatError('`floor="start"` needs `start`')
        check_inside("start", ends.start, picture.size[::-1])
        row, col = ends.start
        floor = np.asarray(on_white(picture.crop((col, row, col + 1, row + 1))), np.int32)
    blocked = _walls(picture, threshold, floor)
    if blocked.all():
        raise MazeFormatError(
            f"every pixel is darker than {threshold}, so all is wall: "
            'try another `threshold`, or `floor="start"`'
        )
    if floor is None and threshold < _PALE:
        _warn_of_pale_walls(picture, blocked)
    outline = Outline.of_picture(blocked)
    try:
        if ends.unknown:
            ends = ends_at(outline.middles())
        start, goals = ends.checked(blocked)
    except MazeFormatError as error:
        advice = 'pale walls or dark marks need a `threshold`, and a dark floor `floor="start"`'
        raise type(error)(f"{error} ({advice})") from None
    maze = block_maze(_without_margin(outline, start, goals), ends)
    vars(maze)["_picture"] = picture
    return maze


def on_white(picture: Image.Image) -> Image.Image:
    """The picture in 8-bit RGB, with what is transparent laid on white."""
    if picture.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them
        picture = Image.fromarray((np.asarray(picture) >> 8).clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _open(path: Path) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            picture = Image.open(file)
            check_size(picture.height, picture.width)
            picture.load()
            ImageOps.exif_transpose(picture, in_place=True)
    except Image.DecompressionBombError:
        raise MazeFormatError(f"the picture is over the limit of {MAX_SQUARES:,} pixels") from None
    except UnidentifiedImageError:
        raise MazeFormatError(
            "it is a damaged picture, or neither a picture nor UTF-8 text: save a text as UTF-8"
        ) from None
    except MazeFormatError:
        raise
    except Exception as error:  # each of Pillow's decoders fails in a way of its own
        raise MazeFormatError(f"the picture is damaged: {error}") from None
    return picture


def _walls(picture: Image.Image, threshold: int, floor: Array | None) -> Array:
    (width, height), blocked = picture.size, np.empty(picture.size[::-1], bool)
    rows = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        strip = on_white(picture.crop((0, top, width, min(top + rows, height))))
        if floor is None:
            blocked[top : top + rows] = np.asarray(strip.convert("L")) < threshold
        else:
            squared = np.square(np.asarray(strip) - floor).sum(axis=2)
            blocked[top : top + rows] = squared > _FLOOR_DISTANCE**2
    return blocked


def _warn_of_pale_walls(picture: Image.Image, blocked: Array) -> None:
    """Thin lines turn grey when a picture is shrunk, and a route would slip through their gaps."""
    paler = _walls(picture, _PALE, None)
    has_pale_lines = np.count_nonzero(blocked) < np.count_nonzero(paler) < paler.size / 2
    if has_pale_lines and count_strokes(blocked) > 2 * count_strokes(paler):
        warnings.warn(f"the walls look pale or broken: try `threshold` {_PALE}", stacklevel=4)


def _without_margin(outline: Outline, start: Position, goals: tuple[Position, ...]) -> Array:
    """Block the margin, but for a walk from each end that lies in it to its nearest opening."""
    blocked: Array = outline.blocked | ~outline.inside
    outside = [end for end in (start, *goals) if blocked[end]]
    if not outside:
        return blocked
    openings = outline.openings(_REAL_PART)
    cells = block_cells(outline.blocked)
    for opening in openings:
        cells[tuple(opening.T)] |= GOAL
    entrance = None
    for end in outside:
        blocked[end] = False
        walk = shortest_path(cells, end, diagonal=True)
        if walk is None:
            continue
        reached = next(n for n, run in enumerate(openings) if (run == walk[-1]).all(axis=1).any())
        if end == start:
            entrance = reached
        elif reached == entrance:
            continue  # joining the two ends there would be no way through the maze
        rows, cols = walk.T
        # Each diagonal move needs both of its corners open.
        blocked[rows, cols] = blocked[rows[1:], cols[:-1]] = blocked[rows[:-1], cols[1:]] = False
    return blocked
