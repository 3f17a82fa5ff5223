"""A still picture of a maze and a path."""

import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from panda_env._util.jit import Array
from panda_env.errors import EndsUnknownError
from panda_env.mazes.cells import block_cells
from panda_env.mazes.io.arrays import as_squares
from panda_env.mazes.io.loading import MazeLike, as_maze
from panda_env.mazes.maze import Maze, as_path, has_thin_walls, png_of, source_of
from panda_env.mazes.solver import Route
from panda_env.render import brush, theme
from panda_env.render.board import MARGIN, Board
from panda_env.render.overlay import KEY_HEIGHT, Tint, paint_arrows
from panda_env.render.scene import SIDE
from panda_env.render.tables import pose_values, ways_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SLIDE_SIDE = 960
_LARGEST_SIDE = 4096


def draw(
    maze: MazeLike,
    path: Iterable[Sequence[int]] | None = None,
    *,
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    ax: "Axes | None" = None,
) -> Image.Image:
    """A picture of a `Maze`, a 0/1 grid or a file, with any path of `(row, col)`, right or wrong.

    A maze that was read from a picture is drawn on that picture, enlarged only if it is tiny.

    Args:
        values: Tint the floor, by cell, `(rows, cols)`, or by pose, `(rows, cols, 4)`. Either may
            be flat, as the observation `"pose"` counts. NaN is left blank. Of a Q table, with a
            last axis of 3 actions, the best action's value is shown.
        policy: An action for each pose, a heading for each cell, or a Q table to be greedy on.
            An arrow shows each heading in which the panda steps forward; -1 is no choice.
        ax: Also show the picture in these Matplotlib axes, with cell `(row, col)` at
            `x = col, y = row`.
    """
    maze, positions = _drawable(maze), as_path(() if path is None else path)
    is_plain = values is None and policy is None
    if is_plain and (source := source_of(maze)) is not None:
        from panda_env.render.tracing import traced  # brings SciPy, which is slow to import

        picture = traced(maze, source, positions)
        corner, cell = np.zeros(2), picture.width / source.picture.width
    else:
        least = SIDE if is_plain and ax is None else _SLIDE_SIDE
        needed = (6 if has_thin_walls(maze) else 3) * (1 if policy is None else 3) * max(maze.shape)
        side = min(max(least, needed + 2 * MARGIN), _LARGEST_SIDE)
        board = Board(maze, side, fit=True, below=0 if values is None else KEY_HEIGHT)
        picture = _on_board(board, positions, values, policy)
        corner, cell = board.centres((-0.5, -0.5))[0], board.cell
    if ax is not None:
        edges = np.array([(0, 0), picture.size[::-1]])
        (top, left), (bottom, right) = (edges - corner) / cell - 0.5
        ax.imshow(picture, extent=(left, right, bottom, top))
        ax.set_axis_off()
    return picture


def _on_board(
    board: Board, positions: Array, values: ArrayLike | None, policy: ArrayLike | None
) -> Image.Image:
    tint = None if values is None else Tint(board, pose_values(values, board.maze.shape))
    ways = None if policy is None else ways_out(policy, board.maze.shape)
    canvas = board.blank()
    if tint is not None:
        tint.paint(canvas)
    board.paint_walls(canvas)
    points = board.centres(positions)
    if tint is None and ways is None:
        brush.polyline(canvas, points, board.width(0.26, 3), theme.TRAIL)
    else:  # a pale road, on which arrows and numbers can be read
        colour = theme.BEST_PATH if tint is None else theme.WHITE
        brush.polyline(canvas, points, board.width(0.36, 3), colour)
    board.mark_ends(canvas, halo=tint is not None)
    if ways is not None:
        paint_arrows(canvas, board, ways)
    if tint is not None:
        tint.write_numbers(canvas, beside_arrows=ways is not None)
        tint.write_key(canvas)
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
