"""A neat-python population as plain data. Saving changes nothing, and restoring is exact."""

import itertools
from typing import Any

import neat

from panda_env.errors import InputError

_NODE_FIELDS = ("bias", "response", "time_constant", "activation", "aggregation")


def population_data(population: Any) -> dict[str, Any]:
    """Call this between generations. Lists keep the dicts' order, which later draws follow."""
    config, reproduction = population.config, population.reproduction
    return {
        "generation": population.generation,
        "next_genome": _peek(reproduction, "genome_indexer"),
        "next_species": _peek(population.species, "indexer"),
        "next_node": _peek(config.genome_config, "node_indexer"),
        "last_innovation": reproduction.innovation_tracker.global_counter,
        "threshold": config.species_set_config.compatibility_threshold,
        "genomes": [_genome_data(genome) for genome in population.population.values()],
        "species": [
            {
                "key": species.key,
                "created": species.created,
                "last_improved": species.last_improved,
                "record": max(species.fitness_history, default=None),
                "representative": species.representative.key,
                "members": list(species.members),
            }
            for species in population.species.species.values()
        ],
    }


def restore_population(data: dict[str, Any], config: Any) -> Any:
    """Call this inside `stored.reading`, which explains a missing or mistyped field."""
    genomes = {entry["key"]: _genome(entry, config) for entry in data["genomes"]}
    groups = config.species_set_type(config.species_set_config, None)
    for entry in data["species"]:
        species = neat.species.Species(int(entry["key"]), int(entry["created"]))
        species.last_improved = int(entry["last_improved"])
        species.fitness_history = [] if entry["record"] is None else [float(entry["record"])]
        species.update(
            genomes[entry["representative"]], {key: genomes[key] for key in entry["members"]}
        )
        groups.species[species.key] = species
        groups.genome_to_species.update(dict.fromkeys(species.members, species.key))
    if groups.genome_to_species.keys() != genomes.keys():
        raise InputError("its species do not hold its genomes")
    population = neat.Population(config, (genomes, groups, int(data["generation"])))
    population.reproduction.genome_indexer = itertools.count(int(data["next_genome"]))
    population.reproduction.innovation_tracker.global_counter = int(data["last_innovation"])
    groups.indexer = itertools.count(int(data["next_species"]))
    if data["next_node"] is not None:
        config.genome_config.node_indexer = itertools.count(int(data["next_node"]))
    config.species_set_config.compatibility_threshold = float(data["threshold"])
    return population


def _peek(owner: Any, counter: str) -> int | None:
    if getattr(owner, counter) is None:
        return None
    value: int = next(getattr(owner, counter))
    setattr(owner, counter, itertools.count(value))
    return value


def _genome_data(genome: Any) -> dict[str, Any]:
    links = genome.connections.values()
    return {
        "key": genome.key,
        "nodes": [
            [key, *(getattr(node, name) for name in _NODE_FIELDS)]
            for key, node in genome.nodes.items()
        ],
        "links": [[*link.key, link.innovation, link.weight, link.enabled] for link in links],
    }


def _genome(data: dict[str, Any], config: Any) -> Any:
    genome, kinds = config.genome_type(int(data["key"])), config.genome_config
    for key, bias, response, time_constant, activation, aggregation in data["nodes"]:
        node = genome.nodes[key] = kinds.node_gene_type(key)
        node.bias, node.response, node.time_constant = map(float, (bias, response, time_constant))
        node.activation, node.aggregation = activation, aggregation
        if not kinds.activation_defs.is_valid(activation) or not kinds.aggregation_defs.is_valid(
            aggregation
        ):
            raise InputError(
                f"node {key} has the unknown function {activation!r} or {aggregation!r}"
            )
    for source, target, innovation, weight, enabled in data["links"]:
        if target not in genome.nodes or (
            source not in genome.nodes and source not in kinds.input_keys
        ):
            raise InputError(f"a link from {source!r} to {target!r} has no such node")
        link = kinds.connection_gene_type((source, target), innovation=int(innovation))
        link.weight, link.enabled = float(weight), bool(enabled)
        genome.connections[link.key] = link
    return genome
