"""Fitness evaluation: `Evaluator`, and the fused kernel that plays each network in each maze."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.checks import whole_number
from panda_env._util.jit import (
    Array,
    Record,
    aligned_zeros,
    inline,
    lean_kernel,
    record_type,
    trailing_zeros,
)
from panda_env._util.simd import SIMD_WIDTH
from panda_env._util.threads import available_threads, run_in_parallel
from panda_env.agents.envs.trajectory import levels_of
from panda_env.agents.envs.wrapped import Seeder
from panda_env.agents.neat.forward import Networks, forward, greedy_action
from panda_env.agents.neat.network import ACTIONS, Network, width_of
from panda_env.agents.neat.perceptron import perceptrons
from panda_env.engine.levels import Source
from panda_env.engine.rules import (
    ACTION_LETTERS,
    BLOCK,
    CRUMBS,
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
    begin_next_trial,
    is_between_trials,
    later_trial,
    write_crumbs,
    write_sensors,
)
from panda_env.engine.sampler import shared_bank
from panda_env.engine.task import Task, TaskOptions
from panda_env.errors import InputError
from panda_env.mazes.generation.carving import Bank
from panda_env.mazes.generation.recipe import Size
from panda_env.mazes.seeds import TRAIN_SEEDS, Seeds

MAX_CELLS = 500_000_000
MAX_MAZES = 1_000_000

_CHUNKS_PER_THREAD = 4
_VECTORS = LANES // SIMD_WIDTH  # of one thread
_VECTOR_MASK = 2**SIMD_WIDTH - 1
_LARGE_AREA = 2**18  # from here on, a thread keeps the traces of one SIMD vector only
_DEFAULT_RULES = Rules()
_ENDINGS = np.array(["", "out", "looped", "timed_out", "ended_by_wrapper"])  # by outcome
_NO_ACTIONS = np.empty((0, 0, 0), np.uint8)
# A network and the mazes that it has still to begin: every `stride`-th of the order, from `next`.
_JOB = record_type(("network", np.int64), ("next", np.int64))


@dataclass(frozen=True, eq=False)
class Games:
    """Every genome's episode in every maze, in arrays of shape `(genomes, mazes)`.

    With several trials there is a column for each: `games.steps[:, 1::2]` has the second of two.

    Attributes:
        success: bool: whether it reached the exit.
        steps: int64: the actions played.
        min_actions: int64: the fewest possible.
        fitness: float64: the environment's fitness.
        position: int64 `(genomes, mazes, 2)`: the last `(row, col)`.
        visited: int64: the number of distinct cells visited.
        episode_return: float64: under a `task_wrapper`, the return of all the trials in that maze.
    """

    success: Array
    steps: Array
    min_actions: Array
    fitness: Array
    position: Array
    visited: Array
    _outcome: Array = field(repr=False)
    episode_return: Array | None = None

    @cached_property
    def ending(self) -> Array:
        """`"out"`, `"looped"`, `"timed_out"` or `"ended_by_wrapper"`."""
        names: Array = _ENDINGS[self._outcome]
        return names


class Evaluator:
    """Scores genomes on a fixed set of mazes: `population.run(Evaluator(), 300)`.

    It takes the environment's arguments for the mazes, the limits, `trials` and `slip`, and plays
    each maze once. `maze_seeds` are by default `TRAIN_SEEDS`. With `observation="crumbs"`, genomes
    have 11 inputs, and with several trials one more. `threads` defaults to all cores, and changes
    no result.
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
        self._inputs = width_of(self._task.observation, self._task.trials)
        sources = self._task.sources_with(TRAIN_SEEDS)
        counts = [source.maze_count for source in sources]
        check_workload(sum(counts), self._task.area, self._task.trials)
        self._threads = None if threads is None else whole_number("threads", threads, 1)
        self._bank, self._seeds = shared_bank(sources, counts), slip_seeds(self._task, sources)

    def __call__(self, genomes: Iterable[Any], config: Any) -> None:
        """Set each genome's `fitness` to the sum of its fitness over the mazes."""
        listed = _without_keys(genomes)
        totals = self.play(listed, config).fitness.sum(axis=1)
        for genome, total in zip(listed, totals.tolist(), strict=True):
            genome.fitness = total

    def play(self, genomes: Iterable[Any], config: Any) -> Games:
        """Play genomes, or neat-python's `(key, genome)` pairs, and leave them unchanged."""
        listed, rules = _without_keys(genomes), self._task.rules
        threads = max(1, min(self._threads or available_threads(), len(listed)))
        size = max(1, -(-len(listed) // (_CHUNKS_PER_THREAD * threads)))
        chunks = iter([slice(first, first + size) for first in range(0, len(listed), size)])
        results = _Results.empty(len(listed), len(self._bank.meta) * rules.trials)

        def play_chunks(_: int) -> None:
            # One thread builds its phenotypes, which needs the GIL, while the others play theirs.
            for chunk in chunks:
                built = (Network.from_genome(each, config, self._inputs) for each in listed[chunk])
                part = _Results._make(whole[chunk] for whole in results)
                _play_on_threads(Networks.of(built), self._bank, rules, 1, part, self._seeds)

        run_in_parallel(play_chunks, threads)
        return results.as_games()

    def play_weights(self, weights: ArrayLike, hidden: Sequence[int] = ()) -> Games:
        """Play a multilayer perceptron for each row of `weights`, `(population, parameters)`.

        It has tanh layers of the sizes in `hidden`, and linear outputs. A row is in the order of
        PyTorch's `parameters_to_vector`: each layer's matrix, outputs × inputs, and then its bias.
        """
        networks = perceptrons(weights, hidden, self._inputs)
        evaluator = NetworkEvaluator(self._bank, self._task.rules, self._threads)
        return evaluator.play(networks, self._seeds)


class NetworkEvaluator:
    """Plays compiled networks in a bank of mazes, which may be refilled between calls."""

    def __init__(
        self, bank: Bank, rules: Rules = _DEFAULT_RULES, threads: int | None = None
    ) -> None:
        self.bank, self._rules, self._threads = bank, rules, threads

    def play(
        self, networks: Networks, seeds: Sequence[int] = (), actions: Array = _NO_ACTIONS
    ) -> Games:
        """Each network's episode in each maze.

        `seeds`, `(mazes,)`, are needed for slips. `actions`, uint8
        `(networks, mazes, max_steps)`, receives what was played in a task without variants.
        """
        results = _Results.empty(len(networks.spans), len(self.bank.meta) * self._rules.trials)
        _play_on_threads(networks, self.bank, self._rules, self._threads, results, seeds, actions)
        return results.as_games()

    def replay(self, networks: Networks) -> list[list[str]]:
        """Each network's episode in each maze, as a string of F, L and R."""
        longest = self._rules.max_steps or STEPS_PER_CELL * int(self.bank.areas.max())
        actions = np.zeros((len(networks.spans), len(self.bank.meta), longest), np.uint8)
        steps = self.play(networks, actions=actions).steps.tolist()
        letters = actions.tobytes().translate(ACTION_LETTERS.encode().ljust(256)).decode()
        starts = iter(range(0, len(letters), longest))
        return [[letters[(at := next(starts)) : at + count] for count in row] for row in steps]


def slip_seeds(task: Task, sources: Sequence[Source]) -> list[int]:
    """For each maze of the task's `sources`, the seed that `compare` gives its episode."""
    return list(map(Seeder(task).episode_seed, levels_of(sources, True))) if task.slip else []


def check_workload(mazes: int, area: int, trials: int) -> None:
    if mazes <= MAX_MAZES < mazes * trials:
        raise InputError(
            f"{trials} trials in each of {mazes:,} mazes pass the limit of {MAX_MAZES:,}"
        )
    if mazes > MAX_MAZES or mazes * area > MAX_CELLS:
        raise InputError(
            f"{mazes:,} mazes of {area:,} cells are too many to hold at once: "
            f"the limits are {MAX_MAZES:,} mazes and {MAX_CELLS:,} cells in all"
        )


def _without_keys(genomes: Iterable[Any]) -> list[Any]:
    entries = genomes.values() if isinstance(genomes, Mapping) else genomes
    return [entry[1] if isinstance(entry, tuple) else entry for entry in entries]


class _Results(NamedTuple):
    """The arrays of `Games`, in a form that the kernel can take."""

    outcome: Array
    steps: Array
    min_actions: Array
    fitness: Array
    position: Array
    visited: Array

    @classmethod
    def empty(cls, *shape: int) -> "_Results":
        numbers = (np.empty(shape, kind) for kind in (np.uint8, np.int64, np.int64, np.float64))
        return cls._make((*numbers, np.empty((*shape, 2), np.int64), np.empty(shape, np.int64)))

    def as_games(self) -> Games:
        return Games(self.outcome == OUT, *self[1:], self.outcome)


class _Worker(NamedTuple):
    """One thread's jobs, every `threads`-th from `first`, and its buffers."""

    first: int
    threads: int
    stride: int  # the jobs of one network, which take its mazes in turn
    order: Array  # int64 (mazes,): the longest first, so that few lanes wait for the last episode
    seeds: Array  # uint64 (mazes,): of the slips, if there are any
    actions: Array  # as in `NetworkEvaluator.play`, or empty
    block: Array  # one `BLOCK` record: the episodes of all lanes
    traces: Traces
    memory: Array
    jobs: Array  # `_JOB` (vectors,): each SIMD vector works on its own


def _play_on_threads(
    networks: Networks,
    bank: Bank,
    rules: Rules,
    threads: int | None,
    results: _Results,
    seeds: Sequence[int],
    actions: Array = _NO_ACTIONS,
) -> None:
    count, mazes, area = len(networks.spans), len(bank.meta), int(bank.areas.max())
    most_jobs = -(-mazes // SIMD_WIDTH)  # of one network, so that each fills a SIMD vector
    threads = max(1, min(threads or available_threads(), count * most_jobs // _VECTORS))
    stride = min(-(-threads * _VECTORS // max(1, count)), most_jobs)
    order = np.argsort(-bank.meta["min_actions"])
    lanes = LANES if area < _LARGE_AREA else min(SIMD_WIDTH, mazes)
    workers = [  # made beforehand, so that no thread waits for the GIL
        _Worker(
            first,
            threads,
            stride,
            order,
            np.array(seeds, np.uint64),
            actions,
            block=aligned_zeros((1,), BLOCK),
            traces=Traces.blank(lanes, area, networks.inputs >= SENSORS + CRUMBS),
            memory=networks.memory(LANES),
            jobs=np.zeros(-(-lanes // SIMD_WIDTH), _JOB),
        )
        for first in range(threads)
    ]
    run_in_parallel(lambda index: _play(networks, bank, rules, workers[index], results), threads)


@lean_kernel
def _play(networks: Networks, bank: Bank, rules: Rules, worker: _Worker, results: _Results) -> None:
    """A lane whose episode ends takes its job's next maze, and a finished vector the next job."""
    block, traces, memory, jobs = worker.block, worker.traces, worker.memory, worker.jobs
    spans, mazes = networks.spans, len(bank.meta)
    episodes, values, inputs = block[0], memory[0], memory[0, ACTIONS * LANES :]
    lanes = min(len(jobs) * SIMD_WIDTH, LANES)
    usable, active, next_job = ~(-2 << (len(traces.visits) - 1)), 0, worker.first
    for vector in range(len(jobs)):
        jobs[vector].next = mazes
    while True:
        for vector in range(len(jobs)):
            job, first = jobs[vector], vector * SIMD_WIDTH
            is_done = job.next >= mazes and not active >> first & _VECTOR_MASK
            if is_done and next_job < len(spans) * worker.stride:
                job.network, job.next = divmod(next_job, worker.stride)
                next_job += worker.threads
            free = (usable & ~active) >> first & _VECTOR_MASK
            while free and job.next < mazes:
                lane = first + trailing_zeros(free)
                free &= free - 1
                active |= 1 << lane
                episodes.maze[lane] = worker.order[job.next]
                if rules.slip:
                    episodes.next_slip_seed[lane] = worker.seeds[episodes.maze[lane]]
                job.next += worker.stride
                begin(episodes, lane, traces, bank, rules)
                for row in range(spans[job.network].rows):
                    values[row * LANES + lane] = 0.0
        if not active:
            return
        for lane in range(lanes):
            write_sensors(episodes, lane, inputs, lane, LANES)
        for lane in range(lanes if networks.inputs >= SENSORS + CRUMBS else 0):
            write_crumbs(episodes, lane, inputs, lane, LANES)
        for lane in range(lanes if rules.trials > 1 else 0):
            inputs[(networks.inputs - 1) * LANES + lane] = later_trial(episodes, lane)
        for vector in range(len(jobs)):
            playing = active >> (vector * SIMD_WIDTH) & _VECTOR_MASK
            if playing:
                span = spans[jobs[vector].network]
                forward(networks, span, memory, LANES, vector * SIMD_WIDTH, playing)
        for lane in range(lanes):  # an idle lane turns on the spot, which costs nothing
            action = greedy_action(values, LANES, lane)
            episodes.action[lane] = action if active >> lane & 1 else LEFT
        for lane in range(lanes if worker.actions.size else 0):
            if active >> lane & 1:
                network, maze = jobs[lane // SIMD_WIDTH].network, episodes.maze[lane]
                worker.actions[network, maze, episodes.steps[lane]] = episodes.action[lane]
        advance(episodes, 0, lanes, traces, bank, rules)
        ended = 0
        for lane in range(lanes):
            ended |= int(episodes.outcome[lane] != PLAYING) << lane
        ended &= active
        while ended:
            lane = trailing_zeros(ended)
            ended &= ended - 1
            network, maze = jobs[lane // SIMD_WIDTH].network, episodes.maze[lane]
            column, start = maze * rules.trials + episodes.trial[lane], bank.meta[maze].start
            _write_result(results, network, column, episodes, lane)
            results.visited[network, column] = _cells_visited(episodes, lane, traces.visits, start)
            if is_between_trials(episodes, lane, rules):
                _begin_next_trial(episodes, lane, traces, bank, rules)
            else:
                active ^= 1 << lane


@lean_kernel
def _begin_next_trial(
    episodes: Record, lane: int, traces: Traces, bank: Bank, rules: Rules
) -> None:
    """Not inlined, which would slow the tasks with one trial."""
    begin_next_trial(episodes, lane, traces, bank, rules)


@inline
def _write_result(
    results: _Results, network: int, column: int, episodes: Record, lane: int
) -> None:
    results.outcome[network, column] = episodes.outcome[lane]
    results.steps[network, column] = episodes.steps[lane]
    results.min_actions[network, column] = episodes.min_actions[lane]
    results.fitness[network, column] = episodes.fitness[lane]
    results.position[network, column, 0] = episodes.cell[lane] // episodes.cols[lane]
    results.position[network, column, 1] = episodes.cell[lane] % episodes.cols[lane]


@inline
def _cells_visited(episodes: Record, lane: int, visits: Array, start: int) -> int:
    """The traces lack the current cell, and the start if the first action left it."""
    cell = episodes.cell[lane]
    count = int(visits[lane, cell] == 0) + int(start != cell and visits[lane, start] == 0)
    for other in range(episodes.lowest[lane], episodes.highest[lane] + 1):
        count += visits[lane, np.uint64(other)] != 0
    return count
