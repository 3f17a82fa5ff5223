"""Drawing a maze: its walls, ends and optimal path in pixels, or as text."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from panda_env._util.jit import Array
from panda_env.engine.reference import move
from panda_env.mazes.cells import Pose, Position
from panda_env.mazes.maze import Maze, cell_bytes, has_thin_walls, layout_of, walled_grid
from panda_env.mazes.search import optimal_path
from panda_env.render import brush, theme

SIDE, MARGIN = 608, 28  # pixels
_LARGEST_CELL = 140
_SMALLEST_STROKED_CELL = 3

_PANDAS = ("^^", ">>", "vv", "<<")


class Board:
    """A maze laid out in at most `side` pixels each way, margins included.

    With `fit` the picture shrinks round the maze; its sides stay multiples of 16, for video
    encoders. `above` and `below` add rows of pixels for a title and a caption.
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
        """float (n, 2): the `(y, x)` pixel of each `(row, col)`."""
        points: Array = (
            self._corner + (np.asarray(positions, float).reshape(-1, 2) + 0.5) * self.cell
        )
        return points

    def width(self, fraction: float, least: float) -> float:
        """A fraction of a cell in pixels, but at least `least`, so that it shows in large mazes."""
        return max(least, fraction * self.cell)

    def floor(self, canvas: Array) -> Array:
        """The part of the canvas that the cells cover."""
        (top, left), (tall, wide) = self._corner, self._extent
        return canvas[top : top + tall, left : left + wide]

    def paint_walls(self, canvas: Array) -> None:
        if has_thin_walls(self.maze) and self.cell >= _SMALLEST_STROKED_CELL:
            self._stroke_walls(canvas)
        else:
            self._fill_squares(canvas)

    def paint(self, show_solution: bool = False, moves: bool = False) -> Array:
        """uint8 (height, width, 3): the maze with no agent in it."""
        canvas = brush.blank(*self.shape)
        self.paint_walls(canvas)
        if show_solution:
            points = self.centres(best_path(self.maze, moves))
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
        if layout_of(self.maze).has_door:
            door, size = goals[0] + (0, self.cell / 2 + 2), min(self.width(0.2, 6), 10)
            for shift in (-2, 7):
                chevron = door + np.array([(-size, shift), (0, shift + size * 0.9), (size, shift)])
                brush.polyline(canvas, chevron, size * 0.4, theme.EXIT)

    def _stroke_walls(self, canvas: Array) -> None:
        grid, width = walled_grid(self.maze), max(1, min(round(self.cell * 0.11), 9))
        for present, along in ((grid[::2, 1::2], (0, 1)), (grid[1::2, ::2], (1, 0))):
            # An odd width is crisp on the middle of a pixel, an even one on its edge.
            starts = self._corner + np.argwhere(present) * self.cell + width % 2 / 2
            stops = starts + np.multiply(along, self.cell)
            brush.segments(canvas, starts, stops, width, theme.WALL)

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


def route_text(maze: Maze, path: Sequence[Position]) -> str:
    return _text(maze, [(path, "• ")], [])


def best_path(maze: Maze, moves: bool) -> list[Position]:
    """The cells that the oracle passes."""
    if not moves:
        passed = optimal_path(cell_bytes(maze), maze.start, maze.heading)
        return [(row, col) for row, col in passed.tolist()]
    path = [maze.start]
    while (distance := maze.distances[path[-1]]) > 0:
        beyond = (move(maze, (*path[-1], 0), heading, moves)[0][:2] for heading in range(4))
        path.append(next(cell for cell in beyond if maze.distances[cell] < distance))
    return path


def scene_text(maze: Maze, poses: Sequence[Pose], show_solution: bool, moves: bool) -> str:
    best = best_path(maze, moves) if show_solution else []
    paths = [(best, "· "), ([pose[:2] for pose in poses], "• ")]
    return _text(maze, paths, [(poses[-1][:2], _PANDAS[poses[-1][2]])])


def _text(
    maze: Maze,
    paths: Sequence[tuple[Sequence[Position], str]],
    marks: Sequence[tuple[Position, str]],
) -> str:
    """Two characters a square. Later paths and marks cover earlier ones."""
    layout = layout_of(maze)
    squares = np.array(["  ", "██"])[layout.walled_grid()]
    for path, symbol in paths:
        points = layout.squares_of(path)
        squares[tuple(points.T)] = symbol
        if layout.thin:
            squares[tuple((points[1:] + points[:-1]).T // 2)] = symbol
    for position, symbol in [(maze.start, "S "), *((goal, "G ") for goal in maze.goals), *marks]:
        squares[tuple(layout.squares_of(position).T)] = symbol
    return "\n".join("".join(row).rstrip() for row in squares.tolist())
