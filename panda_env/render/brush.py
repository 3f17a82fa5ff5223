"""Anti-aliased strokes and sprites on an RGB array. All of it clips at the array's edge."""

import math

import numpy as np

from panda_env._util.jit import Array, inline, lean_kernel
from panda_env.render.theme import Colour


@inline
def _blend(canvas: Array, y: int, x: int, colour: Colour, cover: float) -> None:
    for channel in range(3):
        below = np.float64(canvas[y, x, channel])
        canvas[y, x, channel] = int(below + (colour[channel] - below) * cover + 0.5)


@lean_kernel
def _stroke(canvas: Array, starts: Array, stops: Array, radius: float, colour: Colour) -> None:
    reach = radius + 0.5
    for index in range(len(starts)):
        y_0, x_0, y_1, x_1 = starts[index, 0], starts[index, 1], stops[index, 0], stops[index, 1]
        down, across = y_1 - y_0, x_1 - x_0
        scale = 1 / max(down * down + across * across, 1e-12)
        top, bottom = int(min(y_0, y_1) - reach), int(max(y_0, y_1) + reach) + 1
        left, right = int(min(x_0, x_1) - reach), int(max(x_0, x_1) + reach) + 1
        for y in range(max(top, 0), min(bottom, canvas.shape[0])):
            for x in range(max(left, 0), min(right, canvas.shape[1])):
                to_y, to_x = y + 0.5 - y_0, x + 0.5 - x_0
                along = min(max((to_y * down + to_x * across) * scale, 0.0), 1.0)
                cover = reach - math.sqrt((to_y - along * down) ** 2 + (to_x - along * across) ** 2)
                if cover >= 1:
                    canvas[y, x, 0], canvas[y, x, 1], canvas[y, x, 2] = colour
                elif cover > 0:
                    _blend(canvas, y, x, colour, cover)


def segments(canvas: Array, starts: Array, stops: Array, width: float, colour: Colour) -> None:
    """Round-ended lines between `(y, x)` points."""
    ends = (np.array(points, np.float64, order="C", ndmin=2) for points in (starts, stops))
    _stroke(canvas, next(ends), next(ends), width / 2, colour)


def polyline(canvas: Array, points: Array, width: float, colour: Colour) -> None:
    segments(canvas, points[:-1], points[1:], width, colour)


def discs(canvas: Array, centres: Array, width: float, colour: Colour) -> None:
    segments(canvas, centres, centres, width, colour)


@lean_kernel
def stamp(canvas: Array, sprite: Array, top: int, left: int) -> None:
    """Lay an RGBA sprite on the canvas."""
    for y in range(max(-top, 0), min(sprite.shape[0], canvas.shape[0] - top)):
        for x in range(max(-left, 0), min(sprite.shape[1], canvas.shape[1] - left)):
            if sprite[y, x, 3]:
                colour = sprite[y, x, 0], sprite[y, x, 1], sprite[y, x, 2]
                _blend(canvas, top + y, left + x, colour, sprite[y, x, 3] / 255)
