"""The kernel in which every network plays every maze."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.compiled import Array, Record, inline, lean_kernel, record_type, trailing_zeros
from panda_env._util.packs import PACK, aligned_zeros
from panda_env._util.threads import available_threads, run_shares
from panda_env.agents.neat.forward_pass import Brains, choose, think
from panda_env.agents.neat.network import ACTIONS, Network
from panda_env.engine.rules import (
    ACTION_LETTERS,
    GAMES,
    LANES,
    LEFT,
    OUT,
    PLAYING,
    STEPS_PER_CELL,
    Rules,
    Traces,
    advance,
    begin,
)
from panda_env.engine.sensors import SENSORS, write_crumbs, write_sensors
from panda_env.mazes.generation.bank import Bank

_BATCHES_A_THREAD = 4
_PACKS = LANES // PACK
_PACK_BITS = 2**PACK - 1
_LARGE_AREA = 2**18  # from here on, a thread keeps the traces of one pack only
_USUAL_RULES = Rules()
_ENDINGS = np.array(["", "out", "looped", "timed_out"])  # by outcome
_NO_MOVES = np.empty((0, 0, 0), np.uint8)
# A network and the mazes that it has still to begin: every `stride`-th of the order, from `next`.
_JOB = record_type(("network", np.int64), ("next", np.int64))


class _Fields(NamedTuple):
    success: Array
    steps: Array
    min_actions: Array
    fitness: Array
    position: Array  # the last `(row, col)`, along a third axis


class Games(_Fields):
    """How each game went, in arrays of genomes × mazes.

    It unpacks to `success`, `steps`, `min_actions`, `fitness` and the last `position`.

    Attributes:
        visited: How many different cells the panda stood on.
    """

    visited: Array
    _outcome: Array

    @cached_property
    def ending(self) -> Array:
        """`"out"`, `"looped"` or `"timed_out"`."""
        names: Array = _ENDINGS[self._outcome]
        return names


class _Results(NamedTuple):
    """What the kernel writes of `Games`."""

    outcome: Array
    steps: Array
    min_actions: Array
    fitness: Array
    position: Array
    visited: Array

    def games(self) -> Games:
        games = Games(self.outcome == OUT, *self[1:-1])
        games.visited, games._outcome = self.visited, self.outcome
        return games


class _Share(NamedTuple):
    """One thread's jobs. Each network is `stride` jobs, which deal out its mazes among them."""

    first: int
    shares: int
    stride: int
    order: Array  # of the mazes: the longest first, so that few lanes wait for the last game
    moves: Array  # receives the actions, unless it is empty


class _Table(NamedTuple):
    """Where one thread plays. Each pack of lanes works on a job of its own."""

    block: Array  # one GAMES record
    traces: Traces
    memory: Array
    jobs: Array


@inline
def _cells_visited(games: Record, lane: int, visits: Array, start: int) -> int:
    """The traces lack the panda's own cell, and the start if its first action left it."""
    cell = games.cell[lane]
    count = int(visits[lane, cell] == 0) + int(start != cell and visits[lane, start] == 0)
    for other in range(games.lowest[lane], games.highest[lane] + 1):
        count += visits[lane, np.uint64(other)] != 0
    return count


@inline
def _write_ending(results: _Results, network: int, games: Record, lane: int) -> None:
    maze = games.maze[lane]
    results.outcome[network, maze] = games.outcome[lane]
    results.steps[network, maze] = games.steps[lane]
    results.min_actions[network, maze] = games.min_actions[lane]
    results.fitness[network, maze] = games.fitness[lane]
    results.position[network, maze, 0] = games.cell[lane] // games.cols[lane]
    results.position[network, maze, 1] = games.cell[lane] % games.cols[lane]


@lean_kernel
def _play(
    brains: Brains, bank: Bank, rules: Rules, share: _Share, table: _Table, results: _Results
) -> None:
    """A lane whose game ends takes its job's next maze, and a pack that is done the next job."""
    (block, traces, memory, jobs), networks, mazes = table, brains.networks, len(bank.facts)
    games, values, inputs = block[0], memory[0], memory[0, ACTIONS * LANES :]
    lanes = min(len(jobs) * PACK, LANES)
    usable, live, next_job = ~(-2 << (len(traces.visits) - 1)), 0, share.first
    for pack in range(len(jobs)):
        jobs[pack].next = mazes
    while True:
        for pack in range(len(jobs)):
            job, first = jobs[pack], pack * PACK
            is_done = job.next >= mazes and not live >> first & _PACK_BITS
            if is_done and next_job < len(networks) * share.stride:
                job.network, job.next = divmod(next_job, share.stride)
                next_job += share.shares
            free = (usable & ~live) >> first & _PACK_BITS
            while free and job.next < mazes:
                lane = first + trailing_zeros(free)
                free &= free - 1
                live |= 1 << lane
                games.maze[lane] = share.order[job.next]
                job.next += share.stride
                begin(games, lane, traces, bank, rules)
                for slot in range(networks[job.network].slots):
                    values[slot * LANES + lane] = 0.0
        if not live:
            return
        for lane in range(lanes):
            write_sensors(games, lane, inputs, lane, LANES)
        for lane in range(lanes if brains.inputs > SENSORS else 0):
            write_crumbs(games, lane, inputs, lane, LANES)
        for pack in range(len(jobs)):
            playing = live >> (pack * PACK) & _PACK_BITS
            if playing:
                think(brains, networks[jobs[pack].network], memory, LANES, pack * PACK, playing)
        for lane in range(lanes):  # an idle lane turns on the spot, which costs nothing
            action = choose(values, LANES, lane)
            games.action[lane] = action if live >> lane & 1 else LEFT
        for lane in range(lanes if share.moves.size else 0):
            if live >> lane & 1:
                network = jobs[lane // PACK].network
                share.moves[network, games.maze[lane], games.steps[lane]] = games.action[lane]
        advance(games, 0, lanes, traces, bank, rules)
        ended = 0
        for lane in range(lanes):
            ended |= int(games.outcome[lane] != PLAYING) << lane
        ended &= live
        live ^= ended
        while ended:
            lane = trailing_zeros(ended)
            ended &= ended - 1
            network, maze = jobs[lane // PACK].network, games.maze[lane]
            _write_ending(results, network, games, lane)
            start = bank.facts[maze].start
            results.visited[network, maze] = _cells_visited(games, lane, traces.visits, start)


class Arena:
    """Mazes and rules for networks to play. The bank may be carved anew between calls."""

    def __init__(self, bank: Bank, rules: Rules = _USUAL_RULES, threads: int | None = None) -> None:
        self.bank, self._rules, self._threads = bank, rules, threads

    def play(self, brains: Brains, moves: Array = _NO_MOVES) -> Games:
        """Every network's game in every maze. `moves[network, maze, step]` receives the actions."""
        return self._results(brains, moves).games()

    def _results(self, brains: Brains, moves: Array = _NO_MOVES) -> _Results:
        networks, mazes = len(brains.networks), len(self.bank.facts)
        most_jobs = -(-mazes // PACK)  # of one network, so that each fills a pack
        shares = max(1, min(self._threads or available_threads(), networks * most_jobs // _PACKS))
        stride = min(-(-shares * _PACKS // max(1, networks)), most_jobs)
        results, order = self._blank_results(networks), self._order()
        # Made beforehand, so that no thread waits for another's turn in Python.
        works = [
            (_Share(share, shares, stride, order, moves), self._table(brains))
            for share in range(shares)
        ]
        run_shares(lambda at: _play(brains, self.bank, self._rules, *works[at], results), shares)
        return results

    def play_built(self, genomes: Sequence[Any], build: Callable[[Any], Network]) -> Games:
        """As `play`. One thread builds a batch, which needs the GIL, while others play theirs."""
        shares = max(1, min(self._threads or available_threads(), len(genomes)))
        size = max(1, -(-len(genomes) // (_BATCHES_A_THREAD * shares)))
        batches = iter([slice(first, first + size) for first in range(0, len(genomes), size)])
        results, alone = self._blank_results(len(genomes)), Arena(self.bank, self._rules, 1)

        def play_share(share: int) -> None:
            for batch in batches:
                games = alone._results(Brains.of(map(build, genomes[batch])))
                for whole, part in zip(results, games, strict=True):
                    whole[batch] = part

        run_shares(play_share, shares)
        return results.games()

    def replay(self, brains: Brains) -> list[list[str]]:
        """Every network's game in every maze, as the letters F, L and R."""
        longest = self._rules.max_steps or STEPS_PER_CELL * int(self.bank.areas.max())
        moves = np.zeros((len(brains.networks), len(self.bank.facts), longest), np.uint8)
        steps = self.play(brains, moves).steps.tolist()
        letters = moves.tobytes().translate(ACTION_LETTERS.encode().ljust(256)).decode()
        starts = iter(range(0, len(letters), longest))
        return [[letters[(at := next(starts)) : at + count] for count in row] for row in steps]

    def _order(self) -> Array:
        return np.argsort(-self.bank.facts["min_actions"])

    def _blank_results(self, networks: int) -> _Results:
        shape = networks, len(self.bank.facts)
        numbers = (np.empty(shape, kind) for kind in (np.uint8, np.int64, np.int64, np.float64))
        return _Results._make(
            (*numbers, np.empty((*shape, 2), np.int64), np.empty(shape, np.int64))
        )

    def _table(self, brains: Brains) -> _Table:
        area = int(self.bank.areas.max())
        lanes = LANES if area < _LARGE_AREA else min(PACK, len(self.bank.facts))
        traces = Traces.blank(lanes, area, brains.inputs > SENSORS)
        jobs = np.zeros(-(-lanes // PACK), _JOB)
        return _Table(aligned_zeros((1,), GAMES), traces, brains.memory(LANES), jobs)
