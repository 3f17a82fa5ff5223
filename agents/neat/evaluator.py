"""A fitness function for neat-python that plays the whole population in one kernel."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from panda_env._util.checks import whole_number
from panda_env.agents.neat.games import Arena, Games
from panda_env.agents.neat.network import Network, width_of
from panda_env.engine.supply import shared_bank
from panda_env.engine.task import LEVEL_OPTIONS, Task, TaskOptions
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import Size
from panda_env.mazes.seeds import TRAIN_SEEDS, Seeds

MAX_CELLS = 500_000_000
MAX_MAZES = 1_000_000
_OPTIONS = LEVEL_OPTIONS - {"order", "weights"} | {"max_steps", "max_visits", "observation"}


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
        self._task = Task.of({"maze_seeds": maze_seeds, "size": size, **task}, _OPTIONS)
        self._inputs = width_of(self._task.observation)
        sources = self._task.levels.listed(TRAIN_SEEDS)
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
