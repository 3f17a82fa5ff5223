"""A route traced on the picture that its maze was read from."""

import math

import numpy as np
from PIL import Image
from scipy import ndimage

from panda_env._util.jit import Array
from panda_env.mazes.io.measures import usual_width
from panda_env.mazes.io.pixels import on_white
from panda_env.mazes.maze import Maze, SourcePicture
from panda_env.render import brush, theme
from panda_env.render.scene import SIDE

_TINY_PICTURE = 200


def traced(maze: Maze, source: SourcePicture, positions: Array) -> Image.Image:
    """Walls stay as they are, unless the path itself goes through them."""
    side = max(source.picture.size)
    scale = SIDE // side if side < _TINY_PICTURE else 1
    backdrop = on_white(source.picture)
    if scale > 1:
        size = (backdrop.width * scale, backdrop.height * scale)
        backdrop = backdrop.resize(size, Image.Resampling.NEAREST)
    canvas, side = np.array(backdrop), side * scale
    passage = scale * usual_width(~source.ink[source.box])
    width = max(2, side / 400, min(passage / 2, side / 60))
    brush.polyline(canvas, (positions + 0.5) * scale, width, theme.TRAIL)
    # The paint spreads from the path over the floor, and so never shows beyond a thin wall.
    path, floor = _pixels_on(positions, source.ink.shape), ~source.ink
    steps = math.ceil(0.75 * width / scale) + 1
    _restore(canvas, backdrop, ~ndimage.binary_dilation(path, None, steps, floor), scale)
    start, goals = ((np.array(ends) + 0.5) * scale for ends in (maze.start, maze.goals))
    brush.discs(canvas, start, 2 * width + 5, theme.START)
    brush.discs(canvas, goals, 2 * width + 5, theme.EXIT)
    brush.discs(canvas, goals, width + 2, theme.PAPER)
    _restore(canvas, backdrop, source.ink & ~path, scale)
    return Image.fromarray(canvas)


def _pixels_on(positions: Array, shape: tuple[int, ...]) -> Array:
    """The mask of a path, with straight lines across any jumps."""
    mask = np.zeros(shape, bool)
    if len(positions):
        jumps = abs(np.diff(positions, axis=0)).max(axis=1).clip(1, 2 * max(shape))
        times = np.append(0, jumps.cumsum())
        points = np.column_stack([np.interp(range(times[-1] + 1), times, x) for x in positions.T])
        points = points.round().astype(int)
        mask[tuple(points[((points >= 0) & (points < shape)).all(axis=1)].T)] = True
    return mask


def _restore(canvas: Array, backdrop: Image.Image, where: Array, scale: int) -> None:
    where = where.repeat(scale, axis=0).repeat(scale, axis=1)
    np.copyto(canvas, np.asarray(backdrop), where=where[..., None])
