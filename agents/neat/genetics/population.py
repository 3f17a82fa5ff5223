"""A population and its species, from one generation to the next."""

import math
from dataclasses import dataclass
from typing import Any

import neat
import numpy as np

from panda_env._util.jit import Array, Record
from panda_env.agents.neat.genetics.genes import parameters_of
from panda_env.agents.neat.genetics.genome import COUNTERS, Genomes, OffspringBuffer, pair_table
from panda_env.agents.neat.genetics.mutation import NEW_LINKS, NEW_NODES
from panda_env.agents.neat.genetics.reproduction import BROOD, breed, found, initial_genome_size
from panda_env.agents.neat.genetics.species import speciate
from panda_env.errors import InputError


@dataclass
class Species:
    key: int
    created: int
    last_improved: int
    record: float | None  # its best fitness so far
    representative: int  # an index into the population's genomes, as are the members
    members: Array


class Population:
    """`config` is neat-python's, and is never changed. It has no genomes until `found` is called.

    Unlike neat-python's, it survives having more species than there is room for.
    """

    def __init__(self, config: Any, twister: Record) -> None:
        self.config, self.twister = config, twister
        self.parameters = parameters_of(config.genome_config)
        self.threshold: float = config.species_set_config.compatibility_threshold
        self.counters = np.array([(1, config.genome_config.num_outputs, 0)], COUNTERS)[0]
        self.generation, self.next_species = 0, 1
        self.genomes = Genomes.with_room(0, 0, 0)
        self.species: list[Species] = []

    def initialize(self) -> None:
        """Replace the genomes by random ones."""
        shape, size = self.config.genome_config, self.config.pop_size
        nodes, links = initial_genome_size(shape)
        founders = Genomes.with_room(size, size * nodes, size * links)
        # Each founder's hidden nodes are new ones, and so are their links.
        found(self._nursery(founders, links * (size if shape.num_hidden else 1)), founders)
        self._settle(founders.trimmed(), [])

    def advance(self, fitness: Array) -> bool:
        """Breed the next generation. False if every species died out, and it was founded afresh."""
        scores = {each.key: fitness[each.members].tolist() for each in self.species}
        survivors = self._survivors(scores)
        if survivors:
            sizes = self._brood_sizes([scores[each.key] for each in survivors])
            self._settle(self._children(survivors, sizes, fitness), survivors)
        elif self.config.reset_on_extinction:
            self.initialize()
        else:
            raise InputError(
                "every species died out: start a new run with reset_on_extinction = True"
            )
        self.generation += 1
        return bool(survivors)

    def genome(self, index: int) -> Any:
        """A copy of one genome, as neat-python's."""
        return self.genomes.plain(index).for_neat_python(self.config)

    def species_keys(self) -> Array:
        """That of each genome's species."""
        keys = np.empty(len(self.genomes.spans), np.int64)
        for each in self.species:
            keys[each.members] = each.key
        return keys

    @property
    def _smallest_species(self) -> int:
        breeding = self.config.reproduction_config
        return int(max(0, breeding.elitism, breeding.min_species_size))

    def _survivors(self, scores: dict[int, list[float]]) -> list[Species]:
        """The species that have not stagnated and that there is room for, the weakest first."""
        rules = self.config.stagnation_config
        average = neat.math_util.stat_functions[rules.species_fitness_func]
        fitness = {key: average(own) for key, own in scores.items()}
        for each in self.species:
            if each.record is None or fitness[each.key] > each.record:
                each.record, each.last_improved = fitness[each.key], self.generation
        ranked = sorted(self.species, key=lambda each: (fitness[each.key], each.key))
        survivors = [
            each
            for rank, each in enumerate(ranked)
            if len(ranked) - rank <= rules.species_elitism
            or self.generation - each.last_improved < rules.max_stagnation
        ]
        return survivors[-(self.config.pop_size // max(1, self._smallest_species)) :]

    def _brood_sizes(self, scores: list[list[float]]) -> list[int]:
        total, least = self.config.pop_size, self._smallest_species
        if all(len(own) == 1 for own in scores):
            least = max(1, least)  # or all might shrink to nothing
        lowest = min(map(min, scores))
        spread = max(1.0, max(map(max, scores)) - lowest)
        shares = [(sum(own) / len(own) - lowest) / spread for own in scores]
        sizes: list[int] = neat.DefaultReproduction.compute_spawn(
            shares, list(map(len, scores)), total, least
        )
        missing = total - sum(sizes)
        in_turn = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=missing < 0)
        while missing:
            for index in in_turn:
                change = (missing > 0) - (missing < 0 and sizes[index] > least)
                sizes[index] += change
                missing -= change
        return sizes

    def _children(self, species: list[Species], sizes: list[int], fitness: Array) -> Genomes:
        breeding, spans = self.config.reproduction_config, self.genomes.spans
        counts = [len(each.members) for each in species]
        members = np.concatenate([each.members for each in species])
        groups = np.repeat(np.arange(len(species)), counts)
        ranking = members[np.lexsort((-spans["key"][members], -fitness[members], groups))]
        broods, first = [], 0
        for count, size in zip(counts, sizes, strict=True):
            parents = max(2, math.ceil(breeding.survival_threshold * count))
            broods.append((first, min(breeding.elitism, count), min(parents, count), size))
            first += count
        total = sum(sizes)
        nodes = int((spans["stop_node"] - spans["first_node"]).max()) + NEW_NODES
        links = int((spans["stop_link"] - spans["first_link"]).max()) + NEW_LINKS
        children = Genomes.with_room(total, total * nodes, total * links)
        nursery = self._nursery(children, total * NEW_LINKS)
        breed(nursery, children, self.genomes, fitness, ranking, np.array(broods, BROOD))
        return children.trimmed()

    def _nursery(self, children: Genomes, new_links: int) -> OffspringBuffer:
        shared = self.parameters, self.twister, self.counters
        return OffspringBuffer(*shared, pair_table(new_links), children.nodes, children.links)

    def _settle(self, genomes: Genomes, survivors: list[Species]) -> None:
        """Make `genomes` the population, in the surviving species and in new ones."""
        oldest_first = sorted(survivors, key=lambda each: each.key)
        old_leaders = np.array([each.representative for each in oldest_first], np.int64)
        by_key = genomes.keys.argsort()
        numbers, leaders = speciate(
            self.parameters, genomes, by_key, self.genomes, old_leaders, self.threshold
        )
        fresh = [
            Species(self.next_species + number, self.generation, self.generation, None, 0, by_key)
            for number in range(len(leaders) - len(survivors))
        ]
        ranks = 2 * numbers + 1
        ranks[leaders] -= 1  # a species lists its representative first, and then the rest by key
        grouped, first = by_key[ranks[by_key].argsort(kind="stable")], 0
        stops = np.bincount(numbers).cumsum().tolist()
        for each, leader, stop in zip(oldest_first + fresh, leaders.tolist(), stops, strict=True):
            each.representative, each.members, first = leader, grouped[first:stop], stop
        self.genomes, self.species = genomes, survivors + fresh
        self.next_species += len(fresh)
