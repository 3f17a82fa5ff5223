"""`Population`: NEAT's genomes and species from one generation to the next, as ask and tell."""

import math
import os
import random
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.checks import finite_array, whole_number
from panda_env._util.jit import Array
from panda_env.agents.neat.batch import NetworkBatch
from panda_env.agents.neat.config import MAX_POPULATION, load_sections, whole_config
from panda_env.agents.neat.genetics.cpython_compat import rng_from_state
from panda_env.agents.neat.genetics.genome import (
    COUNTERS,
    MAX_OPTIONS,
    Genomes,
    OffspringBuffer,
    pair_table,
    parameters_of,
)
from panda_env.agents.neat.genetics.mutation import NEW_CONNECTIONS, NEW_NODES
from panda_env.agents.neat.genetics.phenotype import create_phenotypes
from panda_env.agents.neat.genetics.reproduction import (
    SPAWN,
    create_initial_population,
    initial_genome_size,
    reproduce,
)
from panda_env.agents.neat.genetics.species import speciate
from panda_env.agents.neat.network import FUNCTIONS, check_built_in, custom_function_error
from panda_env.errors import InputError
from panda_env.mazes.seeds import check_seed

_MAX_FITNESS = 1e300  # so that a species' sum does not overflow
_MAX_GENES = 100_000_000  # in the initial population


@dataclass
class Species:
    key: int
    created: int
    last_improved: int
    record: float | None  # its best fitness so far
    representative: int  # an index into the population's genomes
    members: Array  # int64 (members,): such indices


class Population:
    """NEAT for any problem: `ask` for a generation's networks, and `tell` their fitness.

    With the same config, seed and fitness it breeds what `neat.Population` does, gene for gene,
    but it never touches Python's `random`, and it survives more species than there is room for.

    Args:
        config: A neat-python config: a file, a dict of sections or a `neat.Config`. A file or a
            dict that lacks keys is laid over the `classic` preset.
        seed: By default the config's, or else 1.

    Attributes:
        config: As a `neat.Config`, which neat-python's networks are created with.
        generation: How many generations have been told their fitness.
        extinctions: How often all species died out, and a new population began.
        species: The living ones, each with a `key` and the indices of its `members`.
    """

    def __init__(self, config: Any, seed: int | None = None) -> None:
        if isinstance(config, str | os.PathLike | Mapping):
            config = whole_config(load_sections(config))
        check_config(config)
        seed = next(each for each in (seed, getattr(config, "seed", None), 1) if each is not None)
        self.config = config
        self.rng = rng_from_state(random.Random(check_seed(seed, "seed")).getstate())
        """:meta private:"""
        self.parameters = parameters_of(config.genome_config)
        """:meta private:"""
        self.extinctions = 0
        self._best: tuple[float, Genomes, int] | None = None
        self.restart()

    def __len__(self) -> int:
        return len(self.genomes.spans)

    def __repr__(self) -> str:
        counts = f"genomes={len(self):,}, species={len(self.species):,}"
        return f"Population({counts}, generation={self.generation:,})"

    def ask(self) -> NetworkBatch:
        """This generation's networks, with their recurrent state at zero."""
        networks = create_phenotypes(self.genomes, self.parameters)
        return NetworkBatch(networks, self.config.genome_config.num_outputs)

    def tell(self, fitness: ArrayLike) -> None:
        """Breed the next generation, from a finite number for each genome. Higher is fitter."""
        values = checked_fitness("`fitness`", fitness, len(self))
        if self._best is None or values.max() > self._best[0]:
            self._best = float(values.max()), self.genomes, int(values.argmax())
        scores = {each.key: values[each.members].tolist() for each in self.species}
        if survivors := self._surviving_species(scores):
            sizes = self._spawn_amounts([scores[each.key] for each in survivors])
            self._speciate(self._reproduce(survivors, sizes, values), survivors)
        elif self.config.reset_on_extinction:
            self._initialize()
            self.extinctions += 1
        else:
            raise InputError(
                "every species died out: start a new run with reset_on_extinction = True"
            )
        self.generation += 1

    @property
    def best(self) -> Any:
        """A copy of the fittest genome so far, as neat-python's. It is `None` until `tell`."""
        if self._best is None:
            return None
        fitness, genomes, index = self._best
        genome = genomes.plain(index).for_neat_python(self.config)
        genome.fitness = fitness
        return genome

    def genome(self, index: int) -> Any:
        """A copy of one genome of this generation, as neat-python's."""
        return self.genomes.plain(index).for_neat_python(self.config)

    def restart(self) -> None:
        """Begin again at generation 0, with the draws to come. :meta private:"""
        self.compatibility_threshold: float = self.config.species_set_config.compatibility_threshold
        self.counters = np.array([(1, self.config.genome_config.num_outputs, 0)], COUNTERS)[0]
        self.generation, self.next_species = 0, 1
        self.genomes = Genomes.empty(0, 0, 0)
        self.species: list[Species] = []
        self._initialize()

    def _initialize(self) -> None:
        """Replace the genomes by an initial population."""
        genome_config, size = self.config.genome_config, self.config.pop_size
        nodes, connections = initial_genome_size(genome_config)
        genomes = Genomes.empty(size, size * nodes, size * connections)
        # Each genome's hidden nodes are new ones, and so are their connections.
        innovations = connections * (size if genome_config.num_hidden else 1)
        create_initial_population(self._buffer(genomes, innovations), genomes)
        self._speciate(genomes.trimmed(), [])

    def species_keys(self) -> Array:
        """int64 `(pop_size,)`: the key of each genome's species. :meta private:"""
        keys = np.empty(len(self.genomes.spans), np.int64)
        for each in self.species:
            keys[each.members] = each.key
        return keys

    @property
    def _min_species_size(self) -> int:
        reproduction = self.config.reproduction_config
        return int(max(0, reproduction.elitism, reproduction.min_species_size))

    def _surviving_species(self, scores: dict[int, list[float]]) -> list[Species]:
        """The species that have not stagnated and that there is room for, the weakest first."""
        import neat

        stagnation = self.config.stagnation_config
        average = neat.math_util.stat_functions[stagnation.species_fitness_func]
        fitness = {key: average(own) for key, own in scores.items()}
        for each in self.species:
            if each.record is None or fitness[each.key] > each.record:
                each.record, each.last_improved = fitness[each.key], self.generation
        ranked = sorted(self.species, key=lambda each: (fitness[each.key], each.key))
        survivors = [
            each
            for rank, each in enumerate(ranked)
            if len(ranked) - rank <= stagnation.species_elitism
            or self.generation - each.last_improved < stagnation.max_stagnation
        ]
        return survivors[-(self.config.pop_size // max(1, self._min_species_size)) :]

    def _spawn_amounts(self, scores: list[list[float]]) -> list[int]:
        """Each species' number of offspring, by fitness sharing. They add up to `pop_size`."""
        import neat

        total, least = self.config.pop_size, self._min_species_size
        if all(len(own) == 1 for own in scores):
            least = max(1, least)  # or all might shrink to nothing
        lowest = min(map(min, scores))
        spread = max(1.0, max(map(max, scores)) - lowest)
        adjusted_fitness = [(sum(own) / len(own) - lowest) / spread for own in scores]
        sizes: list[int] = neat.DefaultReproduction.compute_spawn(
            adjusted_fitness, list(map(len, scores)), total, least
        )
        missing = total - sum(sizes)
        in_turn = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=missing < 0)
        while missing:
            for index in in_turn:
                change = (missing > 0) - (missing < 0 and sizes[index] > least)
                sizes[index] += change
                missing -= change
        return sizes

    def _reproduce(self, species: list[Species], sizes: list[int], fitness: Array) -> Genomes:
        reproduction, spans = self.config.reproduction_config, self.genomes.spans
        counts = [len(each.members) for each in species]
        members = np.concatenate([each.members for each in species])
        groups = np.repeat(np.arange(len(species)), counts)
        ranking = members[np.lexsort((-spans["key"][members], -fitness[members], groups))]
        spawns, first = [], 0
        for count, size in zip(counts, sizes, strict=True):
            parents = max(2, math.ceil(reproduction.survival_threshold * count))
            spawns.append((first, min(reproduction.elitism, count), min(parents, count), size))
            first += count
        total = sum(sizes)
        nodes = int((spans["stop_node"] - spans["first_node"]).max()) + NEW_NODES
        connections = int((spans["stop_conn"] - spans["first_conn"]).max()) + NEW_CONNECTIONS
        offspring = Genomes.empty(total, total * nodes, total * connections)
        buffer = self._buffer(offspring, total * NEW_CONNECTIONS)
        reproduce(buffer, offspring, self.genomes, fitness, ranking, np.array(spawns, SPAWN))
        return offspring.trimmed()

    def _buffer(self, offspring: Genomes, innovations: int) -> OffspringBuffer:
        shared = self.parameters, self.rng, self.counters, pair_table(innovations)
        return OffspringBuffer(*shared, offspring.nodes, offspring.connections)

    def _speciate(self, genomes: Genomes, survivors: list[Species]) -> None:
        """Make `genomes` the population, in the surviving species and in new ones."""
        oldest_first = sorted(survivors, key=lambda each: each.key)
        old_representatives = np.array([each.representative for each in oldest_first], np.int64)
        by_key = genomes.keys.argsort()
        old = self.genomes, old_representatives
        numbers, representatives = speciate(
            self.parameters, genomes, by_key, *old, self.compatibility_threshold
        )
        new = [
            Species(self.next_species + number, self.generation, self.generation, None, 0, by_key)
            for number in range(len(representatives) - len(survivors))
        ]
        ranks = 2 * numbers + 1
        ranks[representatives] -= 1  # a species lists it first, and then the rest by key
        grouped, first = by_key[ranks[by_key].argsort(kind="stable")], 0
        stops = np.bincount(numbers).cumsum().tolist()
        for each, at, stop in zip(oldest_first + new, representatives.tolist(), stops, strict=True):
            each.representative, each.members, first = at, grouped[first:stop], stop
        self.genomes, self.species = genomes, survivors + new
        self.next_species += len(new)


def checked_fitness(name: str, fitness: ArrayLike, count: int) -> Array:
    """As float64 `(count,)`."""
    values = finite_array(name, fitness)
    if values.shape != (count,):
        raise InputError(
            f"{name} must have a number for each of the {count:,} genomes, "
            f"not the shape {values.shape}"
        )
    if (largest := abs(values).max()) > _MAX_FITNESS:
        raise InputError(
            f"{name} must lie within ±{_MAX_FITNESS:g}, and one is {largest:g} in size"
        )
    return values


def check_config(config: Any) -> None:
    """Refuse a `neat.Config` that the kernels cannot follow."""
    import neat  # slow to import, and playing a champion does not need it

    if not isinstance(config, neat.Config):
        raise InputError(
            f"`config` must be a file, a dict or a neat.Config, not {reprlib.repr(config)}"
        )
    for part in ("genome", "reproduction", "species_set", "stagnation"):
        usual = getattr(neat, "Default" + part.title().replace("_", ""))
        if (kind := getattr(config, f"{part}_type")) is not usual:
            raise InputError(f"only {usual.__name__} is compiled, and not {kind.__name__}")
    genome, reproduction = config.genome_config, config.reproduction_config
    for key, least in (("num_inputs", 1), ("num_outputs", 1), ("num_hidden", 0)):
        whole_number(key, getattr(genome, key), least)
    defined = genome.activation_defs, genome.aggregation_function_defs
    for kind, functions in zip(FUNCTIONS, defined, strict=True):
        names = getattr(genome, f"{kind}_options")
        whole_number(f"the number of {kind}_options", len(names), 1, MAX_OPTIONS)
        for name in names:
            if name not in FUNCTIONS[kind]:
                raise custom_function_error(kind, name)
            check_built_in(kind, name, functions.get(name))
    least = max(2, reproduction.elitism + 1, reproduction.min_species_size)
    size = whole_number("population", config.pop_size, least, MAX_POPULATION)
    if (genes := size * sum(initial_genome_size(genome))) > _MAX_GENES:
        raise InputError(
            f"{size:,} genomes with num_hidden = {genome.num_hidden:,} "
            f"start with up to {genes:,} genes, over the limit of {_MAX_GENES:,}"
        )
