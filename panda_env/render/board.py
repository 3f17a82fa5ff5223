"""A maze laid out in pixels and drawn, with nobody in it."""

import math

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from panda_env._util.jit import Array
from panda_env.mazes.cells import DOOR, EAST, NORTH, SOUTH, WEST
from panda_env.mazes.maze import Maze, best_way, cell_bytes, has_thin_walls, walled_grid
from panda_env.render import brush, theme

MARGIN = 28
_LARGEST_CELL = 140
_SMALLEST_STROKED_CELL = 3


class Board:
    """The geometry of a maze that fills at most `side` pixels each way, margins included.

    With `fit` the picture shrinks round the maze; its sides stay multiples of 16, as video wants.
    """

    def __init__(self, maze: Maze, side: int, fit: bool, above: int = 0, below: int = 0) -> None:
        self.maze = maze
        cell = min((side - 2 * MARGIN) / max(maze.shape), _LARGEST_CELL)
        self.cell = math.floor(cell) if cell >= _SMALLEST_STROKED_CELL else cell
        self._extent = tall, wide = [max(1, round(count * self.cell)) for count in maze.shape]
        height, width = side, side
        if fit:
            height, width = (-(-(length + 2 * MARGIN) // 16) * 16 for length in (tall, wide))
            width = max(width, min(side, 368))  # room for a caption
        self._corner = np.array([above + (height - tall) // 2, (width - wide) // 2])
        self.shape = above + height + below, width

    def centres(self, positions: ArrayLike) -> Array:
        """The `(y, x)` of each `(row, col)`."""
        points: Array = (
            self._corner + (np.asarray(positions, float).reshape(-1, 2) + 0.5) * self.cell
        )
        return points

    def width(self, share: float, least: float) -> float:
        """A share of a cell, but visible in the largest maze too."""
        return max(least, share * self.cell)

    def door(self) -> Array | None:
        """The point just outside the exit of a generated maze."""
        goals = self.maze.goals
        if not goals or not cell_bytes(self.maze)[goals[0]] & DOOR:
            return None
        point: Array = self.centres(goals[0])[0] + (0, self.cell / 2 + 2)
        return point

    def floor(self, canvas: Array) -> Array:
        """The part of the canvas that the cells cover."""
        (top, left), (tall, wide) = self._corner, self._extent
        return canvas[top : top + tall, left : left + wide]

    def blank(self) -> Array:
        canvas = np.empty((*self.shape, 3), np.uint8)
        canvas[0] = theme.PAPER
        canvas[1:] = canvas[0]  # far quicker than spreading three bytes over it all
        return canvas

    def paint_walls(self, canvas: Array) -> None:
        if has_thin_walls(self.maze) and self.cell >= _SMALLEST_STROKED_CELL:
            self._stroke_walls(canvas)
        else:
            self._fill_squares(canvas)

    def paint(self, show_solution: bool = False) -> Array:
        canvas = self.blank()
        self.paint_walls(canvas)
        if show_solution:
            points = self.centres(best_way(self.maze))
            brush.polyline(canvas, points, self.width(0.42, 3), theme.BEST_PATH)
        self.mark_ends(canvas)
        return canvas

    def mark_ends(self, canvas: Array, halo: bool = False) -> None:
        """The start is a yellow disc and a goal a green ring, so shape tells them apart too."""
        if not self.maze.goals:
            return
        width, goals = self.width(0.56, 12), self.centres(self.maze.goals)
        if halo:  # against a tinted floor
            ends = self.centres([self.maze.start, *self.maze.goals])
            brush.discs(canvas, ends, width * 1.12, theme.PAPER)
        brush.discs(canvas, self.centres(self.maze.start), width, theme.START)
        brush.discs(canvas, goals, width, theme.EXIT)
        brush.discs(canvas, goals, width * 0.5, theme.PAPER)
        if (door := self.door()) is not None:
            size = min(self.width(0.2, 6), 10)
            for shift in (-2, 7):
                chevron = door + np.array([(-size, shift), (0, shift + size * 0.9), (size, shift)])
                brush.polyline(canvas, chevron, size * 0.4, theme.EXIT)

    def _stroke_walls(self, canvas: Array) -> None:
        walls, width = self.maze.walls, max(1, min(round(self.cell * 0.11), 9))
        across = np.concatenate([walls[:1, :, NORTH], walls[..., SOUTH]])
        upright = np.concatenate([walls[:, :1, WEST], walls[..., EAST]], axis=1)
        for present, along in ((across, (0, 1)), (upright, (1, 0))):
            # An odd width is crisp on the middle of a pixel, an even one on its edge.
            starts = self._corner + np.argwhere(present) * self.cell + width % 2 / 2
            brush.segments(
                canvas, starts, starts + np.multiply(along, self.cell), width, theme.WALL
            )

    def _fill_squares(self, canvas: Array) -> None:
        (top, left), (tall, wide) = self._corner, self._extent
        solid = Image.fromarray(walled_grid(self.maze) * np.uint8(255))
        mask = np.asarray(solid.resize((wide, tall), Image.Resampling.BOX))
        # Walls too fine to make out are paler, so that the paths show against them.
        strength = 1.0 if self.cell >= 1 + has_thin_walls(self.maze) else 0.55
        shades = np.linspace(0, strength, 256)[:, None] * np.subtract(theme.WALL, theme.PAPER)
        colours = (shades + theme.PAPER).round().astype(np.uint8)
        np.copyto(self.floor(canvas), colours[mask], where=mask[..., None] > 0)
        framed = canvas[top - 1 : top + tall + 1, left - 1 : left + wide + 1]
        framed[[0, -1]] = framed[:, [0, -1]] = theme.WALL
