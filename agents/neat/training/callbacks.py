"""A user's own parts of a run: a fitness function, and a hook that sees each generation."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.jit import Array
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.evaluator import Games
from panda_env.agents.neat.genetics.genome import Genomes
from panda_env.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Generation:
    """What `train` shows to `on_generation`. Its arrays have a row for each panda.

    Attributes:
        row: Its row of the history, with its number as `generation`.
        games: Every panda's game in every training maze.
        fitness: What the pandas bred by.
        species: The number of each panda's species.
        champion: The run's champion so far.
    """

    row: dict[str, Any]
    games: Games
    fitness: Array
    species: Array
    champion: NeatAgent
    _genomes: Genomes = field(kw_only=True)
    _config: Any = field(kw_only=True)

    def genome(self, index: int) -> Any:
        """A copy of one panda's genome, as neat-python's."""
        place = range(len(self.fitness))[index]
        genome = self._genomes.plain(place).for_neat_python(self._config)
        genome.fitness = float(self.fitness[place])
        return genome

    def agent(self, index: int) -> NeatAgent:
        """One panda, to play, compare or save."""
        return NeatAgent.from_genome(self.genome(index), self._config)


Fitness = Callable[[Games], ArrayLike]
Hook = Callable[[Generation], object]


class Experiment(NamedTuple):
    """Functions are not stored with a run, so they travel beside its settings."""

    fitness: Fitness | None = None
    on_generation: Hook | None = None

    def checked(self) -> "Experiment":
        for name, given in self._asdict().items():
            if given is not None and not callable(given):
                raise InputError(f"`{name}` must be a function, not {reprlib.repr(given)}")
        return self

    @property
    def fitness_name(self) -> str | None:
        function = getattr(self.fitness, "func", self.fitness)  # that of a partial
        if function is None:
            return None
        return str(getattr(function, "__name__", type(function).__name__))


def own_scores(fitness: Fitness, games: Games) -> Array:
    """What a user's function makes of the games, which it cannot change."""
    for array in vars(games).values():
        array.setflags(write=False)
    given, count = fitness(games), len(games.steps)
    wanted = f"`fitness` must return a finite number for each of the {count:,} pandas"
    try:
        values = np.asarray(given)
    except ValueError:  # rows of different lengths
        values = np.asarray(None)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{wanted}, not {reprlib.repr(given)}")
    if values.shape != (count,):
        raise InputError(f"{wanted}, not the shape {values.shape}")
    if (is_bad := ~np.isfinite(values)).any():
        raise InputError(f"{wanted}, but panda {is_bad.argmax()} got {values[is_bad][0]}")
    return values.astype(np.float64)
