"""A population and its species, from one generation to the next."""

import math
from dataclasses import dataclass
from typing import Any

import neat
import numpy as np

from panda_env._util.jit import Array, Record
from panda_env.agents.neat.genetics.genome import (
    COUNTERS,
    Genomes,
    OffspringBuffer,
    pair_table,
    parameters_of,
)
from panda_env.agents.neat.genetics.mutation import NEW_CONNECTIONS, NEW_NODES
from panda_env.agents.neat.genetics.reproduction import (
    SPAWN,
    create_initial_population,
    initial_genome_size,
    reproduce,
)
from panda_env.agents.neat.genetics.species import speciate
from panda_env.errors import InputError


@dataclass
class Species:
    key: int
    created: int
    last_improved: int
    record: float | None  # its best fitness so far
    representative: int  # an index into the population's genomes
    members: Array  # int64 (members,): such indices


class Population:
    """Has no genomes until `initialize`. `config` is neat-python's, and is never changed.

    Unlike neat-python's, it survives having more species than there is room for.
    """

    def __init__(self, config: Any, rng: Record) -> None:
        self.config, self.rng = config, rng
        self.parameters = parameters_of(config.genome_config)
        self.compatibility_threshold: float = config.species_set_config.compatibility_threshold
        self.counters = np.array([(1, config.genome_config.num_outputs, 0)], COUNTERS)[0]
        self.generation, self.next_species = 0, 1
        self.genomes = Genomes.empty(0, 0, 0)
        self.species: list[Species] = []

    def initialize(self) -> None:
        """Replace the genomes by an initial population."""
        genome_config, size = self.config.genome_config, self.config.pop_size
        nodes, connections = initial_genome_size(genome_config)
        genomes = Genomes.empty(size, size * nodes, size * connections)
        # Each genome's hidden nodes are new ones, and so are their connections.
        innovations = connections * (size if genome_config.num_hidden else 1)
        create_initial_population(self._buffer(genomes, innovations), genomes)
        self._speciate(genomes.trimmed(), [])

    def next_generation(self, fitness: Array) -> bool:
        """Make the next generation, from float64 `fitness` `(pop_size,)`.

        Returns `False` after a complete extinction, when that is a new initial population.
        """
        scores = {each.key: fitness[each.members].tolist() for each in self.species}
        survivors = self._surviving_species(scores)
        if survivors:
            sizes = self._spawn_amounts([scores[each.key] for each in survivors])
            self._speciate(self._reproduce(survivors, sizes, fitness), survivors)
        elif self.config.reset_on_extinction:
            self.initialize()
        else:
            raise InputError(
                "every species died out: start a new run with reset_on_extinction = True"
            )
        self.generation += 1
        return bool(survivors)

    def species_keys(self) -> Array:
        """int64 `(pop_size,)`: the key of each genome's species."""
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
