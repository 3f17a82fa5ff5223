"""A still picture of a maze and a path."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from panda_env._util.compiled import Array
from panda_env.errors import EndsUnknownError
from panda_env.mazes.cells import block_cells
from panda_env.mazes.io.arrays import as_squares
from panda_env.mazes.io.loading import MazeLike, as_maze
from panda_env.mazes.maze import Maze, as_path, has_thin_walls, png_of, source_picture
from panda_env.mazes.route import Route
from panda_env.render import brush, theme
from panda_env.render.board import MARGIN, Board
from panda_env.render.scene import SIDE

_LARGEST_SIDE = 4096
_TINY_PICTURE = 200


def draw(maze: MazeLike, path: Iterable[Sequence[int]] | None = None) -> Image.Image:
    """A picture of a `Maze`, a 0/1 grid or a file, with any path of `(row, col)`, right or wrong.

    A maze that was read from a picture is drawn on that picture, enlarged only if it is tiny.
    """
    maze, positions = _drawable(maze), as_path(() if path is None else path)
    if (picture := source_picture(maze)) is not None:
        return _over_picture(maze, picture, positions)
    cell = 6 if has_thin_walls(maze) else 3
    side = min(max(SIDE, cell * max(maze.shape) + 2 * MARGIN), _LARGEST_SIDE)
    board = Board(maze, side, fit=True)
    canvas = board.paint()
    brush.polyline(canvas, board.centres(positions), board.width(0.26, 3), theme.TRAIL)
    board.mark_ends(canvas)
    return Image.fromarray(canvas)


def png_bytes(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return buffer.getvalue()


@png_of.register
def _maze_png(maze: Maze) -> bytes:
    return png_bytes(draw(maze))


@png_of.register
def _route_png(route: Route) -> bytes:
    return png_bytes(draw(route.maze, np.asarray(route)))


def _drawable(given: MazeLike) -> Maze:
    try:
        return as_maze(given)
    except EndsUnknownError:
        if not isinstance(given, list | tuple | np.ndarray) or as_squares(given).dtype.kind == "U":
            raise
        return Maze(block_cells(as_squares(given) == 1), (0, 0), (), thin=False)


def _over_picture(maze: Maze, picture: Image.Image, positions: Array) -> Image.Image:
    from panda_env.mazes.io.picture import on_white  # brings SciPy, which is slow to import

    side = max(picture.size)
    scale = SIDE // side if side < _TINY_PICTURE else 1
    backdrop = on_white(picture)
    if scale > 1:
        size = (picture.width * scale, picture.height * scale)
        backdrop = backdrop.resize(size, Image.Resampling.NEAREST)
    canvas = np.array(backdrop)
    del backdrop
    blocked, side = maze.blocked, side * scale
    crossings = 1 + np.count_nonzero(blocked[1:] != blocked[:-1])
    corridor = scale * (blocked.size - np.count_nonzero(blocked)) / crossings  # its rough width
    width = max(1.5, side / 400, min(corridor / 3, side / 80))
    brush.polyline(canvas, (positions + 0.5) * scale, width, theme.TRAIL)
    start, goals = ((np.array(ends) + 0.5) * scale for ends in (maze.start, maze.goals))
    brush.discs(canvas, start, 3 * width + 3, theme.START)
    brush.discs(canvas, goals, 3 * width + 3, theme.EXIT)
    brush.discs(canvas, goals, 1.5 * width + 1, theme.PAPER)
    return Image.fromarray(canvas)
