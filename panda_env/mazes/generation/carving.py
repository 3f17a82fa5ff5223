"""The kernel that turns seeds into mazes: walls, braid, ends, and then distances."""

from typing import NamedTuple

import numpy as np

from panda_env._util.compiled import Array, inline, kernel
from panda_env.mazes.cells import DOOR, EAST, GOAL, WALLS
from panda_env.mazes.distances import flood, flood_poses
from panda_env.mazes.generation.backtracker import carve_backtracker, measure_backtracker
from panda_env.mazes.generation.bank import FACTS, Bank
from panda_env.mazes.generation.generators import BACKTRACKER, carve, open_dead_ends
from panda_env.mazes.generation.splitmix import draw_below, next_word
from panda_env.mazes.generation.twister import WORDS, seed_lanes, twist_early

_LANES = 64


class Plan(NamedTuple):
    """A `Recipe` in numbers."""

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
def carve_mazes(bank: Bank, places: Array, seeds: Array, plan: Plan) -> None:
    """Carve maze `seeds[i]` in `places[i]`, and measure it if the bank has room for distances."""
    rows, cols, generator, braid, random_ends = plan
    area, lanes = rows * cols, min(len(seeds), _LANES)
    twister, keys = np.empty((WORDS, lanes), np.uint32), np.empty((3, lanes), np.uint32)
    windows, grid = np.empty((256, lanes), np.uint8), np.empty(2 * (area + cols), np.uint8)
    is_plain = generator == BACKTRACKER and not braid and not random_ends
    scratch, stream = np.empty((3 if is_plain else 8) * area, np.int32), np.empty(1, np.uint64)
    for index in range(len(seeds)):
        fact, lane = bank.facts[places[index]], index % _LANES
        maze = bank.cells[fact.offset : fact.offset + area]
        maze[:] = WALLS
        _start_stream(stream, seeds[index], 0)
        if generator == BACKTRACKER:
            if lane == 0:
                seed_lanes(twister, keys, seeds[index : index + _LANES])
                twist_early(twister, keys, windows)
            carve_backtracker(maze, cols, twister, windows, lane, grid, scratch)
        else:
            carve(generator, maze, rows, cols, stream, scratch)
        if braid:
            open_dead_ends(maze, rows, cols, braid, stream, scratch)
        start, goal = _place_ends(maze, seeds[index], random_ends, stream)
        fact.seed, fact.rows, fact.cols, fact.start = seeds[index], rows, cols, start
        fact.south, fact.east = goal // cols - start // cols, goal % cols - start % cols
        fact.thin, fact.advised = True, False
        if not len(bank.distances):
            continue
        to_exit = bank.distances[fact.offset : fact.offset + area]
        if is_plain:
            fact.min_actions = measure_backtracker(cols, to_exit, scratch)
        else:
            scratch[0] = goal
            flood(maze, cols, to_exit, scratch, 1)
            flood_poses(maze, cols, scratch[: 4 * area], scratch[4 * area :])
            fact.min_actions = scratch[4 * start + EAST]


@kernel
def carve_one(
    cells: Array, seed: int, generator: int, braid: float, random_ends: bool
) -> tuple[int, int]:
    """Carve into a `(rows, cols)` array, and measure nothing. Returns the start and the goal."""
    rows, cols = cells.shape
    bank = Bank(cells.reshape(rows * cols), np.empty(0, np.int32), np.zeros(1, FACTS))
    plan = Plan(rows, cols, generator, braid, random_ends)
    carve_mazes(bank, np.zeros(1, np.int64), np.full(1, seed), plan)
    fact = bank.facts[0]
    return fact.start, fact.start + fact.south * cols + fact.east
