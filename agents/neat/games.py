"""The kernel in which every network plays every maze."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.compiled import Array, lean_kernel, record_type, trailing_zeros
from panda_env._util.threads import available_threads, run_shares
from panda_env.agents.neat.forward_pass import Brains, choose, think
from panda_env.agents.neat.network import Network
from panda_env.engine.rules import (
    GAMES,
    LANES,
    OUT,
    PLAYING,
    STEPS_PER_CELL,
    Rules,
    Traces,
    advance,
    begin,
)
from panda_env.engine.sensors import write_sensors
from panda_env.mazes.generation.bank import Bank

_BATCHES_A_THREAD = 4
_ENDING = record_type(("fitness", "f8"), ("steps", "i8"), ("cell", "i8"), ("outcome", "i8"))
_USUAL_RULES = Rules()


class Games(NamedTuple):
    """How each game ended, in arrays of genomes × mazes."""

    success: Array
    steps: Array
    min_actions: Array
    fitness: Array
    position: Array  # the last `(row, col)`, along a third axis


class _Table(NamedTuple):
    """Where one thread plays."""

    block: Array  # one GAMES record
    traces: Traces
    values: Array  # see `Brains.memory`
    results: Array


@lean_kernel
def _play(
    brains: Brains, bank: Bank, rules: Rules, table: _Table, endings: Array, moves: Array
) -> None:
    """Play each network in turn. A lane whose game ends takes the next maze."""
    (networks, nodes, sources, weights), (block, traces, values, results) = brains, table
    games, width = block[0], min(len(traces.visits), LANES)
    flat = values.reshape(values.size)  # a known row length lets the sensors be written as vectors
    for index in range(len(networks)):
        free, live, next_maze, lanes = ~(-2 << (width - 1)), 0, 0, width
        while True:
            while free and next_maze < len(bank.facts):
                lane = trailing_zeros(free)
                free &= free - 1
                live |= 1 << lane
                games.maze[lane] = next_maze
                begin(games, lane, traces, bank, rules)
                values[: networks[index].slots, lane] = 0.0
                next_maze += 1
            if not live:
                break
            while not live >> (lanes - 1) & 1:
                lanes -= 1
            lanes = min(lanes, LANES)
            for lane in range(lanes):
                write_sensors(games, lane, flat, lane, LANES)
            think(networks[index], nodes, sources, weights, values, results, lanes, live)
            for lane in range(lanes):
                games.action[lane] = choose(values, lane)
            for lane in range(lanes if moves.size else 0):
                if live >> lane & 1:
                    moves[index, games.maze[lane], games.steps[lane]] = games.action[lane]
            advance(games, 0, lanes, traces, bank, rules)
            ended = 0
            for lane in range(lanes):
                ended |= int(games.outcome[lane] != PLAYING) << lane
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
    rules: Rules = _USUAL_RULES,
    threads: int | None = None,
    moves: Array | None = None,
) -> Games:
    """Every network's game in every maze. `moves[network, maze, step]` receives the actions.

    With `build`, `networks` may hold whatever that makes a network of.
    """
    mazes, area = len(bank.facts), int(bank.areas.max())
    endings = np.zeros((len(networks), mazes), _ENDING)
    record = np.empty((0, 0, 0), np.uint8) if moves is None else moves
    shares = max(1, min(threads or available_threads(), len(networks)))
    size = max(1, -(-len(networks) // (_BATCHES_A_THREAD * shares)))
    batches = iter([slice(first, first + size) for first in range(0, len(networks), size)])

    def play_share(share: int) -> None:
        # One thread prepares a batch, which needs the GIL, while the others play theirs.
        games = np.zeros(1, GAMES), Traces.blank(min(mazes, LANES), area, False)
        for batch in batches:
            brains = Brains.of(map(build, networks[batch]))
            table = _Table(*games, *brains.memory(LANES))
            _play(brains, bank, rules, table, endings[batch], record[batch])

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
    mazes, area = len(bank.facts), int(bank.areas.max())
    moves = np.zeros((len(networks), mazes, STEPS_PER_CELL * area), np.uint8)
    steps = play(networks, bank, moves=moves).steps
    letters = np.frombuffer(b"FLR", np.uint8)[moves]
    return [
        [letters[network, maze, : steps[network, maze]].tobytes().decode() for maze in range(mazes)]
        for network in range(len(networks))
    ]
