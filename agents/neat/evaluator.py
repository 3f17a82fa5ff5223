"""A fitness function for neat-python that plays the whole population in one kernel."""

from collections.abc import Iterable, Mapping
from typing import Any

from panda_env._util.checks import whole_number
from panda_env.agents.neat.games import Games, play
from panda_env.agents.neat.network import Network
from panda_env.engine.rules import MAX_VISITS
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import Size
from panda_env.mazes.seeds import TRAIN_SEEDS, Seeds, as_seeds

MAX_CELLS = 500_000_000
MAX_MAZES = 1_000_000


class Evaluator:
    """Scores genomes on a fixed set of mazes: `population.run(Evaluator(), 300)`.

    The arguments are the environment's. `threads` defaults to all cores, and changes no result.
    """

    def __init__(
        self,
        maze_seeds: Seeds = TRAIN_SEEDS,
        size: Size = 10,
        *,
        generator: str = "backtracker",
        braid: float = 0.0,
        max_steps: int | None = None,
        max_visits: int | None = MAX_VISITS,
        threads: int | None = None,
    ) -> None:
        seeds = as_seeds(maze_seeds)
        task = Task.checked(
            size, seeds, generator, braid, max_steps=max_steps, max_visits=max_visits
        )
        check_workload(len(seeds), task.area)
        self._task, self._bank = task, task.recipe.bank(seeds)
        self._threads = None if threads is None else whole_number("threads", threads, 1)

    def __call__(self, genomes: Iterable[Any], config: Any) -> None:
        """Set each genome's `fitness` to the sum of its fitness over the mazes."""
        listed = _bare(genomes)
        totals = self.play(listed, config).fitness.sum(axis=1)
        for genome, total in zip(listed, totals.tolist(), strict=True):
            genome.fitness = total

    def play(self, genomes: Iterable[Any], config: Any) -> Games:
        """Play genomes, or neat-python's `(key, genome)` pairs, and leave them unchanged."""
        return play(
            _bare(genomes),
            self._bank,
            build=lambda genome: Network.from_genome(genome, config),
            max_steps=self._task.max_steps,
            max_visits=self._task.max_visits,
            threads=self._threads,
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
