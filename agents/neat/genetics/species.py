"""Speciation: dividing a generation into species, by compatibility distance."""

import math
from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, Record, kernel, lean_kernel
from panda_env.agents.neat.genetics.genome import (
    ABSENT,
    Genomes,
    connection_slice,
    entry_for,
    find_node,
    node_slice,
    pair_table,
)

_NO_SPECIES = 2**62


class _Reference(NamedTuple):
    """A genome made ready to be compared with many."""

    nodes: Array
    connections: Array
    connection_indices: Array  # a `pair_table`
    differences: Array  # float64 (connections,): scratch


class _Speciation(NamedTuple):
    parameters: Record
    genomes: Genomes
    represented: Array  # int64 (genomes,): the old species that each represented, or `_NO_SPECIES`
    represents: Array  # int64 (genomes,): the species that each represents now, or `_NO_SPECIES`
    distances: Array  # float64 (genomes,): the result of `_measure`


@kernel
def speciate(
    parameters: Record,
    genomes: Genomes,
    by_key: Array,
    previous: Genomes,
    old_representatives: Array,
    threshold: float,
) -> tuple[Array, Array]:
    """Each genome's species and each species' representative, as int64 indices.

    The old species come first. `by_key` sorts the genomes, and `old_representatives` are indices
    into the `previous` generation.
    """
    count, old = len(by_key), len(old_representatives)
    represented, represents = np.empty(count, np.int64), np.empty(count, np.int64)
    species, representatives = np.empty(count, np.int64), np.empty(count, np.int64)
    nearest, distances = np.empty(count), np.empty(count)
    speciation = _Speciation(parameters, genomes, represented, represents, distances)
    for index in range(count):
        represented[index], represents[index], species[index] = _NO_SPECIES, _NO_SPECIES, -1
        nearest[index] = threshold
    for number in range(old):
        own = -1
        for index in range(count):
            if genomes.spans[index].key == previous.spans[old_representatives[number]].key:
                own, represented[index] = index, number
        _measure(speciation, _reference(previous, old_representatives[number]), own, by_key)
        chosen = -1
        for index in by_key:
            if represents[index] == _NO_SPECIES and (
                chosen < 0 or distances[index] < distances[chosen]
            ):
                chosen = index
        representatives[number], represents[chosen], species[chosen] = chosen, number, number
    number = waiting = 0  # the genomes before `waiting` have their species
    while True:
        if number >= old:
            while waiting < count and species[by_key[waiting]] >= 0:
                waiting += 1
            if waiting == count:
                return species, representatives[:number]
            chosen = by_key[waiting]
            representatives[number], represents[chosen], species[chosen] = chosen, number, number
        reference = _reference(genomes, representatives[number])
        _measure(speciation, reference, representatives[number], by_key[waiting:])
        for index in by_key[waiting:]:
            if distances[index] < nearest[index]:
                nearest[index], species[index] = distances[index], number
        number += 1


@kernel
def _measure(speciation: _Speciation, reference: _Reference, own: int, order: Array) -> None:
    """From `reference` to the genomes in `order` that represent no species.

    `own` is the index of `reference`, or -1. neat-python caches the first distance that it finds
    for a pair, from whichever side.
    """
    parameters, genomes, represented, represents, distances = speciation
    for index in order:
        if represents[index] != _NO_SPECIES:
            distances[index] = math.inf
        elif own >= 0 and represents[own] >= represented[index] < represented[own]:
            swapped = _reference(genomes, index)
            distances[index] = _compatibility_distance(swapped, genomes, own, parameters)
        else:
            distances[index] = _compatibility_distance(reference, genomes, index, parameters)


@lean_kernel
def _compatibility_distance(
    reference: _Reference, genomes: Genomes, index: int, parameters: Record
) -> float:
    """The differences are summed in the order of `reference`, which decides the last bit."""
    nodes = genomes.nodes[node_slice(genomes.spans[index])]
    connections = genomes.connections[connection_slice(genomes.spans[index])]
    factor, total, shared = parameters.compatibility_weight_coefficient, 0.0, 0
    for node in reference.nodes:
        at = find_node(nodes, node.key)
        if at >= 0:
            other = nodes[at]
            difference = abs(node.bias - other.bias) + abs(node.response - other.response)
            difference += abs(node.time_constant - other.time_constant)
            difference += node.activation != other.activation
            difference += node.aggregation != other.aggregation
            total, shared = total + difference * factor, shared + 1
    of_nodes = _gene_distance(total, shared, len(reference.nodes), len(nodes), parameters)
    total, shared = 0.0, 0
    for other in connections:
        number = entry_for(reference.connection_indices, other.source, other.target).number
        if number != ABSENT:
            connection = reference.connections[np.uint64(number)]
            difference = abs(connection.weight - other.weight)
            difference += connection.enabled != other.enabled
            reference.differences[np.uint64(number)], shared = difference * factor, shared + 1
    for at in range(len(reference.differences)):
        total += reference.differences[at]
        reference.differences[at] = 0.0
    ours, theirs = len(reference.connections), len(connections)
    return of_nodes + _gene_distance(total, shared, ours, theirs, parameters)


@lean_kernel
def _gene_distance(
    difference: float, shared: int, ours: int, theirs: int, parameters: Record
) -> float:
    """The part of the distance that one kind of gene adds: nodes, or connections."""
    disjoint = parameters.compatibility_disjoint_coefficient * (ours + theirs - 2 * shared)
    return (difference + disjoint) / max(ours, theirs) if ours or theirs else 0.0


@kernel
def _reference(genomes: Genomes, index: int) -> _Reference:
    nodes = genomes.nodes[node_slice(genomes.spans[index])]
    connections = genomes.connections[connection_slice(genomes.spans[index])]
    indices = pair_table(2 * len(connections))  # sparse, so that few searches probe twice
    for at in range(len(connections)):
        entry = entry_for(indices, connections[at].source, connections[at].target)
        entry.source, entry.target = connections[at].source, connections[at].target
        entry.number = at
    return _Reference(nodes, connections, indices, np.zeros(len(connections)))
