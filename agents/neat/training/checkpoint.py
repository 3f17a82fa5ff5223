"""The population and random state in a checkpoint. Saving changes nothing; restoring is exact.

Kernels do not check their input, so restoring checks all that they rely on.
"""

import graphlib
import math
from typing import Annotated, Any, TypedDict

import numpy as np
from msgspec import Meta

from panda_env._util.formats import convert
from panda_env.agents.neat.genetics.cpython_compat import rng_from_state
from panda_env.agents.neat.genetics.genome import Genomes, PlainGenome
from panda_env.agents.neat.genetics.population import Population, Species
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS
from panda_env.errors import DamageError
from panda_env.mazes.generation.rng import WORDS

_Counter = Annotated[int, Meta(ge=0, lt=2**60)]
_Word = Annotated[int, Meta(ge=0, lt=2**32)]
_RandomState: Any = tuple[int, list[_Word], float | None]  # as `random.getstate` gives it


class _Genome(TypedDict):
    key: int
    # key, bias, response, time constant, activation, aggregation
    nodes: list[tuple[int, float, float, float, str, str]]
    links: list[tuple[int, int, int, float, bool]]  # source, target, innovation, weight, enabled


class _Species(TypedDict):
    key: _Counter
    created: int
    last_improved: int
    record: float | None  # its best fitness so far
    representative: int  # a genome's key, as are the members
    members: list[int]


class _Population(TypedDict):
    generation: _Counter
    next_genome: _Counter
    next_species: _Counter
    next_node: _Counter | None
    last_innovation: _Counter
    threshold: float
    genomes: list[_Genome]
    species: list[_Species]


def population_data(population: Population, outputs: int) -> dict[str, Any]:
    """Call this between generations. Genes keep their order, which later draws follow."""
    keys = population.genomes.keys
    genomes = map(population.genomes.plain, range(len(keys)))
    next_genome, next_node, last_innovation = population.counters.item()
    return {
        "generation": population.generation,
        "next_genome": next_genome,
        "next_species": population.next_species,
        "next_node": None if next_node == outputs else next_node,
        "last_innovation": last_innovation,
        "threshold": population.compatibility_threshold,
        "genomes": [each._asdict() for each in genomes],
        "species": [
            {
                **vars(species),
                "representative": int(keys[species.representative]),
                "members": keys[species.members].tolist(),
            }
            for species in population.species
        ],
    }


def restore_population(stored: Any, random_state: Any, config: Any) -> Population:
    """From `population_data`, the state of Python's `random`, and neat-python's `Config`."""
    state: Any = convert(random_state, _RandomState, "random")
    words = state[1]
    _require(
        len(words) == WORDS + 1 and words[-1] <= WORDS and any(words[1:-1]),
        "its random state is not one of Python's",
    )
    data = convert(stored, _Population, "population")
    outputs = config.genome_config.num_outputs
    next_node = outputs if data["next_node"] is None else data["next_node"]
    for each in data["genomes"]:
        key = each["key"]
        _require(0 <= key < data["next_genome"], f"the genome key {key} is out of range")
        _check_nodes(each, outputs, next_node)
        _check_connections(each, data["last_innovation"], config.genome_config)
    genomes = [PlainGenome(**each) for each in data["genomes"]]
    indices = {genome.key: index for index, genome in enumerate(genomes)}
    _require(
        len(indices) == len(genomes) == config.pop_size,
        f"it does not hold {config.pop_size:,} different genomes",
    )
    population = Population(config)
    population.rng = rng_from_state(state)
    population.genomes, population.species = Genomes.of(genomes), _species(data, indices)
    population.generation, population.next_species = data["generation"], data["next_species"]
    population.compatibility_threshold, counters = data["threshold"], population.counters
    counters.next_genome, counters.next_node = data["next_genome"], next_node
    counters.last_innovation = data["last_innovation"]
    return population


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise DamageError(fault)


def _check_nodes(genome: _Genome, outputs: int, next_node: int) -> None:
    keys = [key for key, *_ in genome["nodes"]]
    _require(
        keys[:outputs] == list(range(outputs))
        and len(set(keys)) == len(keys)
        and all(0 <= key < next_node for key in keys),
        f"genome {genome['key']} lacks an output, or has a wrongly numbered node",
    )
    for key, *numbers, activation, aggregation in genome["nodes"]:
        _require(
            activation in ACTIVATIONS and aggregation in AGGREGATIONS,
            f"node {key} has the unknown function {activation!r} or {aggregation!r}",
        )
        _require(all(map(math.isfinite, numbers)), f"node {key} has a number that is not finite")


def _check_connections(genome: _Genome, last_innovation: int, genome_config: Any) -> None:
    sources: dict[int, set[int]] = {key: set() for key, *_ in genome["nodes"]}
    innovations = set()
    for source, target, innovation, weight, _ in genome["links"]:
        name = f"the connection from {source} to {target}"
        if target not in sources or not (source in sources or source in genome_config.input_keys):
            raise DamageError(f"{name} names a node that does not exist")
        is_new = source not in sources[target] and innovation not in innovations
        if not (is_new and 0 < innovation <= last_innovation and math.isfinite(weight)):
            raise DamageError(f"{name} is a duplicate, or has a bad innovation number or weight")
        sources[target].add(source)
        innovations.add(innovation)
    if genome_config.feed_forward:
        try:
            graphlib.TopologicalSorter(sources).prepare()
        except graphlib.CycleError:
            raise DamageError(f"genome {genome['key']} is feed-forward, but has a cycle") from None


def _species(data: _Population, indices: dict[int, int]) -> list[Species]:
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
