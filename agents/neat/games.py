"""The kernel in which every network plays every maze."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from panda_env._util.compiled import Array, lean_kernel
from panda_env._util.threads import available_threads, run_shares
from panda_env.agents.neat.forward_pass import Brains, choose, think
from panda_env.agents.neat.network import Network
from panda_env.engine.rules import (
    GAMES,
    LANES,
    MAX_VISITS,
    OUT,
    PLAYING,
    SENSORS,
    STEPS_PER_CELL,
    advance,
    begin,
    observe,
)
from panda_env.mazes.generation.bank import Bank

_BATCHES_A_THREAD = 4
_ENDING = np.dtype([("fitness", "f8"), ("steps", "i8"), ("cell", "i8"), ("outcome", "i8")])


class Games(NamedTuple):
    """How each game ended, in arrays of genomes × mazes."""

    success: Array
    steps: Array
    min_actions: Array
    fitness: Array
    position: Array  # the last `(row, col)`, along a third axis


@lean_kernel
def _play(
    networks: Array,
    nodes: Array,
    sources: Array,
    weights: Array,
    values: Array,
    results: Array,
    cells: Array,
    distances: Array,
    facts: Array,
    block: Array,
    visits: Array,
    max_steps: int,
    max_visits: int,
    endings: Array,
    moves: Array,
) -> None:
    """Play each network in turn. A lane whose game ends takes the next maze."""
    games, width = block[0], min(len(visits), LANES)
    flat = values.reshape(values.size)  # a known row length lets the sensors be written as vectors
    for index in range(len(networks)):
        free, live, next_maze, lanes = ~(-2 << (width - 1)), 0, 0, width
        while True:
            while free and next_maze < len(facts):
                lane = trailing_zeros(free)
                free &= free - 1
                live |= 1 << lane
                games.maze[lane] = next_maze
                begin(games, lane, visits, cells, distances, facts, max_steps)
                values[: networks[index].slots, lane] = 0.0
                next_maze += 1
            if not live:
                break
            while not live >> (lanes - 1) & 1:
                lanes -= 1
            lanes = min(lanes, LANES)
            for lane in range(lanes):
                sensors = observe(games, lane)
                for sensor in range(SENSORS):
                    flat[sensor * LANES + lane] = sensors[sensor]
            think(networks[index], nodes, sources, weights, values, results, lanes, live)
            for lane in range(lanes):
                games.action[lane] = choose(values, lane)
            for lane in range(lanes if moves.size else 0):
                if live >> lane & 1:
                    moves[index, games.maze[lane], games.steps[lane]] = games.action[lane]
            advance(games, lanes, visits, cells, distances, max_visits)
            ended = 0
            for lane in range(lanes):
                ended |= (games.outcome[lane] != PLAYING) << lane
            ended &= live
            live, free = live ^ ended, free | ended
            while ended:
                lane = trailing_zeros(ended)
                ended &= ended - 1
                ending = endings[index, games.maze[lane]]
                ending.fitness, ending.steps = games.fitness[lane], games.steps[lane]
                ending.cell, ending.outcome = games.cell[lane], games.outcome[lane]


def play(
    networks: Sequence[Any],
    bank: Bank,
    *,
    build: Callable[[Any], Network] = lambda network: network,
    max_steps: int = 0,
    max_visits: int = MAX_VISITS,
    threads: int | None = None,
    moves: Array | None = None,
) -> Games:
    """Every network's game in every maze. `moves[network, maze, step]` receives the actions.

    With `build`, `networks` may hold whatever that makes a network of.
    """
    mazes, area = bank.cells.shape
    endings = np.zeros((len(networks), mazes), _ENDING)
    record = np.empty((0, 0, 0), np.uint8) if moves is None else moves
    shares = max(1, min(threads or available_threads(), len(networks)))
    size = max(1, -(-len(networks) // (_BATCHES_A_THREAD * shares)))
    batches = iter([slice(first, first + size) for first in range(0, len(networks), size)])

    def play_share(share: int) -> None:
        # One thread prepares a batch, which needs the GIL, while the others play theirs.
        games = np.zeros(1, GAMES), np.zeros((min(mazes, LANES), area), np.uint32)
        for batch in batches:
            brains = Brains.of(map(build, networks[batch]))
            state = (*brains, *brains.memory(LANES), *bank, *games)
            _play(*state, max_steps, max_visits, endings[batch], record[batch])

    run_shares(play_share, shares)
    return Games(
        endings["outcome"] == OUT,
        endings["steps"].copy(),
        np.tile(bank.facts["min_actions"].astype(np.int64), (len(networks), 1)),
        endings["fitness"].copy(),
        np.stack(np.divmod(endings["cell"], bank.facts["cols"]), axis=-1),
    )


def replay(networks: Sequence[Network], bank: Bank) -> list[list[str]]:
    """Every network's game in every maze, as the letters F, L and R."""
    mazes, area = bank.cells.shape
    moves = np.zeros((len(networks), mazes, STEPS_PER_CELL * area), np.uint8)
    steps = play(networks, bank, moves=moves).steps
    letters = np.frombuffer(b"FLR", np.uint8)[moves]
    return [
        [letters[network, maze, : steps[network, maze]].tobytes().decode() for maze in range(mazes)]
        for network in range(len(networks))
    ]
