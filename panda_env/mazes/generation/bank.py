"""Many mazes in three arrays, which is how kernels carve and play them."""

from typing import NamedTuple

import numpy as np

from panda_env._util.compiled import Array, Record, kernel
from panda_env.mazes.cells import DOOR, EAST, WALLS
from panda_env.mazes.distances import flood, flood_poses
from panda_env.mazes.generation.backtracker import carve_backtracker, measure_backtracker
from panda_env.mazes.generation.generators import (
    carve_binary_tree,
    carve_kruskal,
    carve_prim,
    carve_wilson,
    open_dead_ends,
)
from panda_env.mazes.generation.splitmix import next_word
from panda_env.mazes.generation.twister import WORDS, seed_lanes, twist_early

GENERATORS = ("backtracker", "binary-tree", "kruskal", "prim", "wilson")
_BACKTRACKER, _BINARY_TREE, _KRUSKAL, _PRIM, _WILSON = range(len(GENERATORS))
_LANES = 64

FACTS = np.dtype(
    [
        ("seed", np.int64),  # -1 for a given maze
        ("rows", np.int32),
        ("cols", np.int32),
        ("start", np.int32),  # as an index into the flat cells
        ("south", np.int32),  # from the start to the cell that the compass points at
        ("east", np.int32),
        ("min_actions", np.int32),
    ],
    align=True,
)


class Bank(NamedTuple):
    """One maze a row. A row's maze may be smaller than the row."""

    cells: Array  # uint8, (mazes, capacity)
    distances: Array  # int32, (mazes, capacity)
    facts: Array  # FACTS, (mazes,)

    @classmethod
    def empty(cls, mazes: int, capacity: int) -> "Bank":
        shape = (mazes, capacity)
        return cls(np.zeros(shape, np.uint8), np.zeros(shape, np.int32), np.zeros(mazes, FACTS))


@kernel
def carve_mazes(
    cells: Array,
    distances: Array,
    facts: Array,
    places: Array,
    seeds: Array,
    rows: int,
    cols: int,
    generator: int,
    braid: float,
) -> None:
    """Carve and measure maze `seeds[i]` in row `places[i]` of a bank.

    Where `facts` is empty, nothing is measured.
    """
    area, lanes = rows * cols, min(len(seeds), _LANES)
    twister, keys = np.empty((WORDS, lanes), np.uint32), np.empty((3, lanes), np.uint32)
    windows, grid = np.empty((256, lanes), np.uint8), np.empty(2 * (area + cols), np.uint8)
    is_plain = generator == _BACKTRACKER and not braid
    scratch, stream = np.empty((3 if is_plain else 8) * area, np.int32), np.empty(1, np.uint64)
    for index in range(len(seeds)):
        place, lane = places[index], index % _LANES
        maze = cells[place, :area]
        maze[:] = WALLS
        # Mixed first, or the maze's draws would repeat those of an environment with that seed.
        stream[0] = seeds[index]
        stream[0] = next_word(stream)
        if generator == _BACKTRACKER:
            if lane == 0:
                seed_lanes(twister, keys, seeds[index : index + _LANES])
                twist_early(twister, keys, windows)
            carve_backtracker(maze, cols, twister, windows, lane, grid, scratch)
        elif generator == _BINARY_TREE:
            carve_binary_tree(maze, rows, cols, stream)
        elif generator == _KRUSKAL:
            carve_kruskal(maze, rows, cols, stream, scratch)
        elif generator == _PRIM:
            carve_prim(maze, rows, cols, stream, scratch)
        else:
            carve_wilson(maze, rows, cols, stream, scratch)
        if braid:
            open_dead_ends(maze, rows, cols, braid, stream, scratch)
        maze[-1] = maze[-1] & ~(1 << EAST) | DOOR
        if not len(facts):
            continue
        fact: Record = facts[place]
        to_exit = distances[place, :area]
        if is_plain:
            fact.min_actions = measure_backtracker(cols, to_exit, scratch)
        else:
            scratch[0] = area - 1
            flood(maze, cols, to_exit, scratch, 1)
            flood_poses(maze, cols, scratch[: 4 * area], scratch[4 * area :])
            fact.min_actions = scratch[EAST]
        fact.seed, fact.rows, fact.cols = seeds[index], rows, cols
        fact.start, fact.south, fact.east = 0, rows - 1, cols - 1


@kernel
def carve_one(cells: Array, seed: int, generator: int, braid: float) -> None:
    """Carve into a `(rows, cols)` array, and leave the measuring to whoever needs it."""
    rows, cols = cells.shape
    bank = cells.reshape(1, rows * cols), np.empty((0, 0), np.int32), np.empty(0, FACTS)
    carve_mazes(*bank, np.zeros(1, np.int64), np.full(1, seed), rows, cols, generator, braid)
