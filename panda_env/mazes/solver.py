"""`solve`: the shortest route through a maze, by Dijkstra's algorithm."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from panda_env._util.jit import Array
from panda_env.errors import NoPathError
from panda_env.mazes.cells import GOAL, Position
from panda_env.mazes.loading import MazeLike, as_maze
from panda_env.mazes.maze import Maze, cell_bytes, png_of
from panda_env.mazes.search import shortest_path


class Route:
    """A shortest path through a maze. `numpy.asarray(route)` gives it as int64 (n, 2).

    Attributes:
        length: A whole number unless the route has a diagonal move.
        maze: The maze that was solved.
    """

    def __init__(self, maze: Maze, positions: Array) -> None:
        rows, cols = positions.T
        moves, diagonals = len(rows) - 1, int(np.count_nonzero(np.diff(rows) * np.diff(cols)))
        self.length: float = moves - diagonals + diagonals * math.sqrt(2) if diagonals else moves
        self.maze, self._positions = maze, positions

    @cached_property
    def path(self) -> list[Position]:
        """From the start to the goal, both included. The list can cost as much as the search."""
        numbers = np.arange(self._positions.max() + 1).astype(object)  # for the tuples to share
        return list(zip(*numbers[self._positions.T].tolist(), strict=True))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._positions, dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Route) and np.array_equal(self._positions, other._positions)

    def __repr__(self) -> str:
        start, goal = map(tuple, self._positions[[0, -1]].tolist())
        return f"<Route of length {round(self.length, 6)} from {start} to {goal}>"

    def _repr_png_(self) -> bytes:
        return png_of(self)


def solve(maze: MazeLike, diagonal: bool = False) -> Route:
    """The shortest route from the start to the nearest goal of a `Maze`, a 0/1 grid or a file.

    A move to a side costs 1. With `diagonal`, a diagonal move costs √2 and needs both L-shaped
    paths round it open. Raises `NoPathError` when no goal can be reached.
    """
    maze = as_maze(maze)
    cells = cell_bytes(maze)
    if not cells[maze.goals[0]] & GOAL:  # a generated maze ends at the cell with the door
        cells = cells.copy()
        cells[maze.goals[0]] |= GOAL
    path = shortest_path(cells, maze.start, diagonal)
    if path is None:
        raise NoPathError.from_start(maze.start)
    return Route(maze, path)
