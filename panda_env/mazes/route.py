"""Solving a maze."""

import math
from dataclasses import dataclass, field

import numpy as np

from panda_env.errors import NoPathError
from panda_env.mazes.cells import GOAL, Position
from panda_env.mazes.loading import MazeLike, as_maze
from panda_env.mazes.maze import Maze
from panda_env.mazes.search import shortest_path


@dataclass(frozen=True, repr=False)
class Route:
    """A shortest way through a maze."""

    length: float  # a whole number unless it has a diagonal move
    path: list[Position]  # from the start to the goal, both included
    maze: Maze = field(compare=False)

    def __repr__(self) -> str:
        return f"<Route of length {round(self.length, 6)} from {self.path[0]} to {self.path[-1]}>"

    def _repr_png_(self) -> bytes:
        from panda_env.render.still import draw, png_bytes

        return png_bytes(draw(self.maze, self.path))


def solve(maze: MazeLike, diagonal: bool = False) -> Route:
    """The shortest route from the start to the nearest goal of a `Maze`, a 0/1 grid or a file.

    A move to a side costs 1. With `diagonal`, a diagonal move costs √2 and needs both L-shaped
    ways round it open. Raises `NoPathError` when no goal can be reached.
    """
    maze = as_maze(maze)
    cells = maze._cells
    if not cells[maze.goals[0]] & GOAL:  # a generated maze ends at the cell with the door
        cells = cells.copy()
        cells[maze.goals[0]] |= GOAL
    path = shortest_path(cells, maze.start, diagonal)
    if path is None:
        raise NoPathError.from_start(maze.start)
    moves, slants = len(path) - 1, int(np.diff(path, axis=0).all(axis=1).sum())
    length = moves - slants + slants * math.sqrt(2) if slants else moves
    return Route(length, list(zip(*path.T.tolist(), strict=True)), maze)
