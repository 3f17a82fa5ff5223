"""A user's callbacks in a run: a fitness function, and one that sees each generation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from panda_env._util.importing import name_of_function
from panda_env._util.jit import Array
from panda_env.agents.inputs import Inputs
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.evaluator import Games
from panda_env.agents.neat.genetics.genome import Genomes
from panda_env.agents.neat.genetics.population import checked_fitness
from panda_env.agents.neat.network import Network
from panda_env.engine.task import VARIANTS


@dataclass(frozen=True, eq=False, repr=False)
class Generation:
    """What `train` passes to `on_generation`.

    Attributes:
        row: Its row of the history, with its number as `generation`.
        games: Every genome's episode in every training maze.
        fitness: float64 `(genomes,)`: the fitness that selection used.
        species: int64 `(genomes,)`: the key of each genome's species.
        champion: The run's champion so far.
    """

    row: dict[str, Any]
    games: Games
    fitness: Array
    species: Array
    champion: NeatAgent
    _genomes: Genomes = field(kw_only=True)
    _config: Any = field(kw_only=True)
    _inputs: Inputs = field(kw_only=True)

    def genome(self, index: int) -> Any:
        """A copy of one genome, as neat-python's."""
        index = range(len(self.fitness))[index]
        genome = self._genomes.plain(index).for_neat_python(self._config)
        genome.fitness = float(self.fitness[index])
        return genome

    def agent(self, index: int) -> NeatAgent:
        """One genome as an agent, to play, compare or save."""
        return agent_of(self.genome(index), self._config, self._inputs)


def agent_of(
    genome: Any, config: Any, inputs: Inputs, provenance: dict[str, Any] | None = None
) -> NeatAgent:
    """From one of neat-python's genomes. One with a `provenance` is a champion, and is pruned."""
    network, own = (
        Network.from_genome(genome, config, inputs.width, inputs.num_actions),
        inputs.to_dict(),
    )
    ours = (own if own.keys() & VARIANTS else {}) | (provenance or {})
    return NeatAgent(network.pruned() if provenance else network, {"panda_maze": ours})


Fitness = Callable[[Games], ArrayLike]
OnGeneration = Callable[[Generation], object]


def fitness_name(fitness: Fitness | None) -> str | None:
    return None if fitness is None else name_of_function(fitness)


def call_fitness(fitness: Fitness, games: Games) -> Array:
    """A user's fitness as float64 `(genomes,)`. The function cannot change the episodes."""
    for array in vars(games).values():
        if array is not None:
            array.setflags(write=False)
    return checked_fitness("the result of `fitness`", fitness(games), len(games.steps))
