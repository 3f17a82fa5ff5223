"""The fused kernel in which every network plays every maze, and `Evaluator` on top of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np

from panda_env._util.checks import whole_number
from panda_env._util.jit import Array, Record, inline, lean_kernel, record_type, trailing_zeros
from panda_env._util.simd import SIMD_WIDTH, aligned_zeros
from panda_env._util.threads import available_threads, run_in_parallel
from panda_env.agents.neat.forward import Networks, choose, think
from panda_env.agents.neat.network import ACTIONS, Network, width_of
from panda_env.engine.rules import (
    ACTION_LETTERS,
    GAMES,
    LANES,
    LEFT,
    OUT,
    PLAYING,
    SENSORS,
    STEPS_PER_CELL,
    Rules,
    Traces,
    advance,
    begin,
    write_crumbs,
    write_sensors,
)
from panda_env.engine.sampler import shared_bank
from panda_env.engine.task import Task, TaskOptions
from panda_env.errors import InputError
from panda_env.mazes.generation.carving import Bank
from panda_env.mazes.generation.recipe import Size
from panda_env.mazes.seeds import TRAIN_SEEDS, Seeds

_BATCHES_A_THREAD = 4
_PACKS = LANES // SIMD_WIDTH
_PACK_BITS = 2**SIMD_WIDTH - 1
_LARGE_AREA = 2**18  # from here on, a thread keeps the traces of one pack only
_USUAL_RULES = Rules()
_ENDINGS = np.array(["", "out", "looped", "timed_out"])  # by outcome
_NO_MOVES = np.empty((0, 0, 0), np.uint8)
# A network and the mazes that it has still to begin: every `stride`-th of the order, from `next`.
_JOB = record_type(("network", np.int64), ("next", np.int64))


@dataclass(frozen=True, eq=False)
class Games:
    """Every genome's episode in every maze, in arrays of shape `(genomes, mazes)`.

    Attributes:
        success: bool: whether it reached the exit.
        steps: int64: the actions played.
        min_actions: int64: the fewest possible.
        fitness: float64: the environment's fitness.
        position: int64 `(genomes, mazes, 2)`: the last `(row, col)`.
        visited: int64: the number of distinct cells visited.
    """

    success: Array
    steps: Array
    min_actions: Array
    fitness: Array
    position: Array
    visited: Array
    _outcome: Array = field(repr=False)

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
        return Games(self.outcome == OUT, *self[1:], self.outcome)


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
    brains: Networks, bank: Bank, rules: Rules, share: _Share, table: _Table, results: _Results
) -> None:
    """A lane whose game ends takes its job's next maze, and a pack that is done the next job."""
    (block, traces, memory, jobs), networks, mazes = table, brains.networks, len(bank.facts)
    games, values, inputs = block[0], memory[0], memory[0, ACTIONS * LANES :]
    lanes = min(len(jobs) * SIMD_WIDTH, LANES)
    usable, live, next_job = ~(-2 << (len(traces.visits) - 1)), 0, share.first
    for pack in range(len(jobs)):
        jobs[pack].next = mazes
    while True:
        for pack in range(len(jobs)):
            job, first = jobs[pack], pack * SIMD_WIDTH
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
            playing = live >> (pack * SIMD_WIDTH) & _PACK_BITS
            if playing:
                think(
                    brains, networks[jobs[pack].network], memory, LANES, pack * SIMD_WIDTH, playing
                )
        for lane in range(lanes):  # an idle lane turns on the spot, which costs nothing
            action = choose(values, LANES, lane)
            games.action[lane] = action if live >> lane & 1 else LEFT
        for lane in range(lanes if share.moves.size else 0):
            if live >> lane & 1:
                network = jobs[lane // SIMD_WIDTH].network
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
            network, maze = jobs[lane // SIMD_WIDTH].network, games.maze[lane]
            _write_ending(results, network, games, lane)
            start = bank.facts[maze].start
            results.visited[network, maze] = _cells_visited(games, lane, traces.visits, start)


class Arena:
    """Mazes and rules for networks to play. The bank may be carved anew between calls."""

    def __init__(self, bank: Bank, rules: Rules = _USUAL_RULES, threads: int | None = None) -> None:
        self.bank, self._rules, self._threads = bank, rules, threads

    def play(self, brains: Networks, moves: Array = _NO_MOVES) -> Games:
        """Every network's game in every maze. `moves[network, maze, step]` receives the actions."""
        return self._results(brains, moves).games()

    def _results(self, brains: Networks, moves: Array = _NO_MOVES) -> _Results:
        networks, mazes = len(brains.networks), len(self.bank.facts)
        most_jobs = -(-mazes // SIMD_WIDTH)  # of one network, so that each fills a pack
        shares = max(1, min(self._threads or available_threads(), networks * most_jobs // _PACKS))
        stride = min(-(-shares * _PACKS // max(1, networks)), most_jobs)
        results, order = self._blank_results(networks), self._order()
        # Made beforehand, so that no thread waits for another's turn in Python.
        works = [
            (_Share(share, shares, stride, order, moves), self._table(brains))
            for share in range(shares)
        ]
        run_in_parallel(
            lambda at: _play(brains, self.bank, self._rules, *works[at], results), shares
        )
        return results

    def play_built(self, genomes: Sequence[Any], build: Callable[[Any], Network]) -> Games:
        """As `play`. One thread builds a batch, which needs the GIL, while others play theirs."""
        shares = max(1, min(self._threads or available_threads(), len(genomes)))
        size = max(1, -(-len(genomes) // (_BATCHES_A_THREAD * shares)))
        batches = iter([slice(first, first + size) for first in range(0, len(genomes), size)])
        results, alone = self._blank_results(len(genomes)), Arena(self.bank, self._rules, 1)

        def play_share(share: int) -> None:
            for batch in batches:
                games = alone._results(Networks.of(map(build, genomes[batch])))
                for whole, part in zip(results, games, strict=True):
                    whole[batch] = part

        run_in_parallel(play_share, shares)
        return results.games()

    def replay(self, brains: Networks) -> list[list[str]]:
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

    def _table(self, brains: Networks) -> _Table:
        area = int(self.bank.areas.max())
        lanes = LANES if area < _LARGE_AREA else min(SIMD_WIDTH, len(self.bank.facts))
        traces = Traces.blank(lanes, area, brains.inputs > SENSORS)
        jobs = np.zeros(-(-lanes // SIMD_WIDTH), _JOB)
        return _Table(aligned_zeros((1,), GAMES), traces, brains.memory(LANES), jobs)


MAX_CELLS = 500_000_000
MAX_MAZES = 1_000_000


class Evaluator:
    """Scores genomes on a fixed set of mazes: `population.run(Evaluator(), 300)`.

    It takes the environment's arguments for the mazes and the limits, and plays each maze once.
    `maze_seeds` are by default `TRAIN_SEEDS`. With `observation="crumbs"`, genomes have 11 inputs.
    `threads` defaults to all cores, and changes no result.
    """

    def __init__(
        self,
        maze_seeds: Seeds | None = None,
        size: Size | None = None,
        /,
        *,
        threads: int | None = None,
        **task: Unpack[TaskOptions],
    ) -> None:
        self._task = Task.of({"maze_seeds": maze_seeds, "size": size, **task}, "Evaluator")
        self._inputs = width_of(self._task.observation)
        sources = self._task.sources_with(TRAIN_SEEDS)
        counts = [source.maze_count for source in sources]
        check_workload(sum(counts), self._task.area)
        threads = None if threads is None else whole_number("threads", threads, 1)
        self._arena = Arena(shared_bank(sources, counts), self._task.rules, threads)

    def __call__(self, genomes: Iterable[Any], config: Any) -> None:
        """Set each genome's `fitness` to the sum of its fitness over the mazes."""
        listed = _bare(genomes)
        totals = self.play(listed, config).fitness.sum(axis=1)
        for genome, total in zip(listed, totals.tolist(), strict=True):
            genome.fitness = total

    def play(self, genomes: Iterable[Any], config: Any) -> Games:
        """Play genomes, or neat-python's `(key, genome)` pairs, and leave them unchanged."""
        return self._arena.play_built(
            _bare(genomes), lambda each: Network.from_genome(each, config, self._inputs)
        )


def check_workload(mazes: int, area: int) -> None:
    if mazes > MAX_MAZES or mazes * area > MAX_CELLS:
        raise InputError(
            f"{mazes:,} mazes of {area:,} cells are too many to hold at once: "
            f"the limits are {MAX_MAZES:,} mazes and {MAX_CELLS:,} cells in all"
        )


def _bare(genomes: Iterable[Any]) -> list[Any]:
    entries = genomes.values() if isinstance(genomes, Mapping) else genomes
    return [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
