"""Many mazes in three arrays, which is how kernels carve and play them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.compiled import Array, record_type
from panda_env.mazes.maze import Maze, cell_bytes, distances_from, has_thin_walls

NO_SEED = -1  # of a given maze

FACTS = record_type(
    ("seed", np.int64),
    ("offset", np.int32),  # where the maze's cells begin in the bank
    ("rows", np.int32),
    ("cols", np.int32),
    ("start", np.int32),  # as an index into the maze's cells
    ("south", np.int32),  # from the start to the cell that the compass points at
    ("east", np.int32),
    ("min_actions", np.int32),
    ("thin", np.bool_),
    ("advised", np.bool_),  # whether its best actions have been worked out
)


class Bank(NamedTuple):
    """Mazes of any sizes, end to end. A maze's place is its index in `facts`."""

    cells: Array  # uint8
    distances: Array  # int32, to the nearest goal; too high where it cannot be a panda's nearest
    facts: Array  # FACTS

    @classmethod
    def with_room(cls, areas: ArrayLike) -> "Bank":
        """An empty place for each of these numbers of cells. A smaller maze fits in too."""
        edges = np.append(0, np.cumsum(areas, dtype=np.int64))
        facts = np.zeros(len(edges) - 1, FACTS)
        facts["offset"] = edges[:-1]
        return cls(np.zeros(edges[-1], np.uint8), np.zeros(edges[-1], np.int32), facts)

    @property
    def areas(self) -> Array:
        areas: Array = self.facts["rows"] * self.facts["cols"]
        return areas

    def put(self, place: int, maze: Maze) -> None:
        """Copy in a maze that has a way out."""
        (row, col), (rows, cols), goal = maze.start, maze.shape, maze.goals[0]
        if len(maze.goals) > 1:
            walk = distances_from(maze, (maze.start,))
            goal = min((goal for goal in maze.goals if walk[goal] >= 0), key=walk.__getitem__)
        offset = self.facts["offset"][place]
        self.cells[offset : offset + rows * cols] = cell_bytes(maze).ravel()
        self.distances[offset : offset + rows * cols] = maze.distances.ravel()
        ends = row * cols + col, goal[0] - row, goal[1] - col
        thin = has_thin_walls(maze)
        self.facts[place] = NO_SEED, offset, rows, cols, *ends, maze.min_actions, thin, False

    def generated(self, place: int) -> Maze:
        """A copy of a maze that was carved here."""
        _, offset, rows, cols, start, south, east, min_actions, *_ = self.facts[place].item()
        cells = self.cells[offset : offset + rows * cols].reshape(rows, cols).copy()
        row, col = divmod(start, cols)
        maze = Maze(cells, (row, col), ((row + south, col + east),), thin=True)
        vars(maze)["min_actions"] = min_actions  # known already, so spare the search
        return maze
