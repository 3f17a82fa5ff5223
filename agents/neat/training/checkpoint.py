"""A population as plain data. Saving changes nothing, and restoring is exact.

Kernels trust what they are given, so restoring checks all that they rely on.
"""

import graphlib
import math
from typing import Any

import numpy as np

from panda_env._util.jit import Record
from panda_env._util.stored_json import shaped
from panda_env.agents.neat.genetics.cpython_compat import twister_from
from panda_env.agents.neat.genetics.genome import Genomes, PlainGenome
from panda_env.agents.neat.genetics.population import Population, Species
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS, OUTPUTS
from panda_env.errors import DamageError
from panda_env.mazes.generation.rng import WORDS

_COUNTS = ("generation", "next_genome", "next_species", "last_innovation")
_MAX_COUNT = 2**60
_GENOME = {
    "key": int,
    "nodes": [[int, float, float, float, str, str]],
    "links": [[int, int, int, float, bool]],
}
_SPECIES = {
    **dict.fromkeys(("key", "created", "last_improved", "representative"), int),
    "record": (float, None),
    "members": [int],
}
_POPULATION = {
    **dict.fromkeys(_COUNTS, int),
    "next_node": (int, None),
    "threshold": float,
    "genomes": [_GENOME],
    "species": [_SPECIES],
}


def population_data(population: Population) -> dict[str, Any]:
    """Call this between generations. Genes keep their order, which later draws follow."""
    keys = population.genomes.keys
    next_genome, next_node, last_innovation = population.counters.item()
    return {
        "generation": population.generation,
        "next_genome": next_genome,
        "next_species": population.next_species,
        "next_node": None if next_node == len(OUTPUTS) else next_node,
        "last_innovation": last_innovation,
        "threshold": population.threshold,
        "genomes": [population.genomes.plain(index)._asdict() for index in range(len(keys))],
        "species": [
            {
                **vars(species),
                "representative": int(keys[species.representative]),
                "members": keys[species.members].tolist(),
            }
            for species in population.species
        ],
    }


def restore_twister(data: Any) -> Record:
    _, numbers, _ = shaped(data, [int, [int], (float, None)], "random")
    _require(
        len(numbers) == WORDS + 1
        and all(0 <= word < 2**32 for word in numbers)
        and numbers[-1] <= WORDS
        and any(numbers[1:-1]),
        "its random state is not one of Python's",
    )
    return twister_from(data)


def restore_population(data: Any, config: Any, twister: Record) -> Population:
    shaped(data, _POPULATION, "population")
    next_node = len(OUTPUTS) if data["next_node"] is None else data["next_node"]
    counts = next_node, *(data[name] for name in _COUNTS)
    _require(all(0 <= count < _MAX_COUNT for count in counts), "a counter is out of range")
    genomes = [PlainGenome(each["key"], each["nodes"], each["links"]) for each in data["genomes"]]
    for genome in genomes:
        _require(0 <= genome.key < data["next_genome"], f"genome {genome.key} is not born yet")
        _check_nodes(genome, next_node)
        _check_links(genome, data["last_innovation"], config.genome_config)
    indices = {genome.key: index for index, genome in enumerate(genomes)}
    _require(
        len(indices) == len(genomes) == config.pop_size,
        f"it does not hold {config.pop_size:,} different genomes",
    )
    population = Population(config, twister)
    population.genomes, population.species = Genomes.of(genomes), _species(data, indices)
    population.generation, population.next_species = data["generation"], data["next_species"]
    population.threshold, counters = float(data["threshold"]), population.counters
    counters.next_genome, counters.next_node = data["next_genome"], next_node
    counters.last_innovation = data["last_innovation"]
    return population


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise DamageError(fault)


def _check_nodes(genome: PlainGenome, next_node: int) -> None:
    keys = [key for key, *_ in genome.nodes]
    _require(
        tuple(keys[: len(OUTPUTS)]) == OUTPUTS
        and len(set(keys)) == len(keys)
        and all(0 <= key < next_node for key in keys),
        f"genome {genome.key} lacks an output, or has a wrongly numbered node",
    )
    for key, *numbers, activation, aggregation in genome.nodes:
        _require(
            activation in ACTIVATIONS and aggregation in AGGREGATIONS,
            f"node {key} has the unknown function {activation!r} or {aggregation!r}",
        )
        _require(all(map(math.isfinite, numbers)), f"node {key} has a number that is not finite")


def _check_links(genome: PlainGenome, last_innovation: int, shape: Any) -> None:
    sources: dict[int, set[int]] = {key: set() for key, *_ in genome.nodes}
    innovations = set()
    for source, target, innovation, weight, _ in genome.links:
        if target not in sources or not (source in sources or source in shape.input_keys):
            raise DamageError(f"a link from {source} to {target} has no such node")
        is_new = source not in sources[target] and innovation not in innovations
        if not (is_new and 0 < innovation <= last_innovation and math.isfinite(weight)):
            raise DamageError(f"a link from {source} to {target} is doubled, or has a wrong number")
        sources[target].add(source)
        innovations.add(innovation)
    if shape.feed_forward:
        try:
            graphlib.TopologicalSorter(sources).prepare()
        except graphlib.CycleError:
            raise DamageError(f"genome {genome.key} is feed-forward, but has a cycle") from None


def _species(data: dict[str, Any], indices: dict[int, int]) -> list[Species]:
    entries = data["species"]
    keys = {each["key"] for each in entries}
    _require(
        sorted(key for each in entries for key in each["members"]) == sorted(indices)
        and all(each["representative"] in each["members"] for each in entries),
        "its species do not hold its genomes",
    )
    _require(
        len(keys) == len(entries) and max(keys) < data["next_species"],
        "its species are wrongly numbered",
    )
    return [
        Species(
            each["key"],
            each["created"],
            each["last_improved"],
            each["record"],
            indices[each["representative"]],
            np.array([indices[key] for key in each["members"]]),
        )
        for each in entries
    ]
