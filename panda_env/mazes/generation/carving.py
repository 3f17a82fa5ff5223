"""Banks of mazes, and the kernel that fills them from seeds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.jit import Array, Unchecked, inline, kernel, record_type
from panda_env.mazes.cells import DOOR, EAST, GOAL, WALLS
from panda_env.mazes.generation.backtracker import (
    WALKS,
    fits_in_lanes,
    measure_route,
    new_walks,
    walk,
    walk_in_lanes,
    write_walls,
)
from panda_env.mazes.generation.generators import BACKTRACKER, carve, open_dead_ends
from panda_env.mazes.generation.rng import (
    LANES,
    draw_below,
    new_twisters,
    next_word,
    start_twisters,
)
from panda_env.mazes.maze import Maze, cell_bytes, distances_from, has_thin_walls
from panda_env.mazes.search import actions_on_only_route, flood, flood_poses

NO_SEED = -1  # of a maze that was given, not generated
_FEWEST_ON_BITBOARDS = 24
_FEWEST_IN_LANES = 3  # fewer twisters are seeded faster one by one

MAZE_META = record_type(
    ("seed", np.int64),
    ("offset", np.int32),  # where the maze's cells begin in the bank
    ("rows", np.int32),
    ("cols", np.int32),
    ("start", np.int32),  # as an index into the maze's cells
    ("south", np.int32),  # from the start to the cell that the compass points at
    ("east", np.int32),
    ("min_actions", np.int32),
    ("thin", np.bool_),
    ("has_best_actions", np.bool_),  # whether its optimal actions have been computed
)


class Bank(NamedTuple):
    """Mazes of any sizes, concatenated for kernels. A maze's id is its index in `meta`."""

    cells: Array  # uint8 (all cells,)
    distances: Array  # int32, likewise: to the nearest goal, or perhaps `FAR` off the only route
    meta: Array  # MAZE_META (mazes,)

    @classmethod
    def allocate(cls, areas: ArrayLike) -> "Bank":
        """An empty entry for each of these numbers of cells. A smaller maze fits in too."""
        edges = np.append(0, np.cumsum(areas, dtype=np.int64))
        meta = np.zeros(len(edges) - 1, MAZE_META)
        meta["offset"] = edges[:-1]
        return cls(np.zeros(edges[-1], np.uint8), np.zeros(edges[-1], np.int32), meta)

    @property
    def areas(self) -> Array:
        areas: Array = self.meta["rows"] * self.meta["cols"]
        return areas

    def put(self, maze_id: int, maze: Maze) -> None:
        """Copy in a solvable maze."""
        (row, col), (rows, cols), goal = maze.start, maze.shape, maze.goals[0]
        if len(maze.goals) > 1:
            walk = distances_from(maze, (maze.start,))
            goal = min((goal for goal in maze.goals if walk[goal] >= 0), key=walk.__getitem__)
        offset = self.meta["offset"][maze_id]
        self.cells[offset : offset + rows * cols] = cell_bytes(maze).ravel()
        self.distances[offset : offset + rows * cols] = maze.distances.ravel()
        ends = row * cols + col, goal[0] - row, goal[1] - col
        thin = has_thin_walls(maze)
        self.meta[maze_id] = NO_SEED, offset, rows, cols, *ends, maze.min_actions, thin, False

    def generated(self, maze_id: int) -> Maze:
        """A copy of a maze that was carved here."""
        _, offset, rows, cols, start, south, east, min_actions, *_ = self.meta[maze_id].item()
        cells = self.cells[offset : offset + rows * cols].reshape(rows, cols).copy()
        row, col = divmod(start, cols)
        maze = Maze(cells, (row, col), ((row + south, col + east),), thin=True)
        vars(maze)["min_actions"] = min_actions  # known already, so spare the search
        return maze


class CarveParams(NamedTuple):
    """A `Recipe` in the numbers that kernels take."""

    rows: int
    cols: int
    generator: int
    braid: float
    random_ends: bool


@inline
def _start_stream(stream: Array, seed: int, purpose: int) -> None:
    """Begin at word number `purpose` of the seed's own stream, which an environment may use."""
    stream[0] = seed
    word = next_word(stream)
    for _ in range(purpose):
        word = next_word(stream)
    stream[0] = word


@inline
def _place_ends(maze: Array, seed: int, random_ends: bool, stream: Array) -> tuple[int, int]:
    if not random_ends:
        maze[-1] ^= 1 << EAST | DOOR
        return 0, len(maze) - 1
    _start_stream(stream, seed, 1)
    start, goal = draw_below(stream, len(maze)), draw_below(stream, len(maze) - 1)
    goal += int(goal >= start)
    maze[goal] |= GOAL
    return start, goal


@kernel
def carve_mazes(bank: Bank, maze_ids: Array, seeds: Array, carve_params: CarveParams) -> None:
    """Carve maze `seeds[i]` in `maze_ids[i]`; both are int64 (n,).

    The distances and `min_actions` are computed only if the bank has room for distances.
    """
    rows, cols, generator, braid, random_ends = carve_params
    area, is_walked = rows * cols, generator == BACKTRACKER
    lanes = LANES if is_walked and len(seeds) >= _FEWEST_IN_LANES else 1
    in_lanes = is_walked and len(seeds) >= _FEWEST_ON_BITBOARDS and fits_in_lanes(rows, cols)
    group = LANES if in_lanes else WALKS
    together = LANES if in_lanes else min(lanes, WALKS, len(seeds))
    twisters, walks = new_twisters(lanes), new_walks(together, rows * is_walked or 1, cols)
    is_plain = is_walked and not braid and not random_ends
    scratch, stream = np.empty(0 if is_plain else 8 * area, np.int32), np.empty(1, np.uint64)
    for index in range(len(seeds)):
        meta, lane, seed = bank.meta[maze_ids[index]], index & (lanes - 1), seeds[index]
        maze = bank.cells[meta.offset : meta.offset + area]
        _start_stream(stream, seed, 0)
        if is_walked:
            if lane == 0:
                start_twisters(twisters, seeds[index:])
            if lane == 0 and in_lanes:
                walk_in_lanes(walks, rows, twisters)
            elif lane & (group - 1) == 0:
                walk(walks, min(together, len(seeds) - index), twisters, lane)
            write_walls(walks, lane & (group - 1), maze)
        else:
            maze[:] = WALLS
            carve(generator, maze, rows, cols, stream, scratch)
        if braid:
            open_dead_ends(maze, rows, cols, braid, stream, scratch)
        start, goal = _place_ends(maze, seed, random_ends, stream)
        meta.seed, meta.rows, meta.cols, meta.start = seed, rows, cols, start
        meta.south, meta.east = goal // cols - start // cols, goal % cols - start % cols
        meta.thin, meta.has_best_actions = True, False
        if not len(bank.distances):
            continue
        to_exit = bank.distances[meta.offset : meta.offset + area]
        if is_plain:
            meta.min_actions = measure_route(walks, lane & (group - 1), to_exit)
            continue
        scratch[0] = goal
        flood(maze, cols, to_exit, scratch, 1)
        if braid:
            flood_poses(maze, cols, scratch[: 4 * area], scratch[4 * area :])
            meta.min_actions = scratch[4 * start + EAST]
        else:
            meta.min_actions = actions_on_only_route(maze, cols, to_exit, start)


@kernel
def _carve_one(
    cells: Array, seed: int, generator: int, braid: float, random_ends: bool
) -> tuple[int, int]:
    """Carve into uint8 (rows, cols), with no distances. Returns the start and the goal."""
    rows, cols = cells.shape
    bank = Bank(cells.reshape(rows * cols), np.empty(0, np.int32), np.zeros(1, MAZE_META))
    carve_params = CarveParams(rows, cols, generator, braid, random_ends)
    carve_mazes(bank, np.zeros(1, np.int64), np.full(1, seed), carve_params)
    meta = bank.meta[0]
    return meta.start, meta.start + meta.south * cols + meta.east


CARVE_ONE = Unchecked(_carve_one)
