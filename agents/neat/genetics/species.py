"""Sorting a generation into species, by the distance between genomes."""

import math
from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, Record, kernel, lean_kernel
from panda_env.agents.neat.genetics.genome import (
    ABSENT,
    Genomes,
    entry_for,
    find_node,
    link_slice,
    node_slice,
    pair_table,
)

_NEVER = 2**62


class _Yardstick(NamedTuple):
    """A genome made ready to be compared with many."""

    nodes: Array
    links: Array
    link_indices: Array  # a pair table
    gaps: Array  # scratch, a number a link


@kernel
def _yardstick(genomes: Genomes, index: int) -> _Yardstick:
    nodes = genomes.nodes[node_slice(genomes.spans[index])]
    links = genomes.links[link_slice(genomes.spans[index])]
    indices = pair_table(2 * len(links))  # roomy, so that few searches take a second step
    for at in range(len(links)):
        entry = entry_for(indices, links[at].source, links[at].target)
        entry.source, entry.target, entry.number = links[at].source, links[at].target, at
    return _Yardstick(nodes, links, indices, np.zeros(len(links)))


@lean_kernel
def _part(gap: float, shared: int, ours: int, theirs: int, parameters: Record) -> float:
    disjoint = parameters.compatibility_disjoint_coefficient * (ours + theirs - 2 * shared)
    return (gap + disjoint) / max(ours, theirs) if ours or theirs else 0.0


@lean_kernel
def _distance(stick: _Yardstick, genomes: Genomes, index: int, parameters: Record) -> float:
    """The gaps are summed in the order of the yardstick's genes, which decides the last bit."""
    nodes = genomes.nodes[node_slice(genomes.spans[index])]
    links = genomes.links[link_slice(genomes.spans[index])]
    factor, total, shared = parameters.compatibility_weight_coefficient, 0.0, 0
    for node in stick.nodes:
        at = find_node(nodes, node.key)
        if at >= 0:
            twin = nodes[at]
            gap = abs(node.bias - twin.bias) + abs(node.response - twin.response)
            gap += abs(node.time_constant - twin.time_constant)
            gap += node.activation != twin.activation
            gap += node.aggregation != twin.aggregation
            total, shared = total + gap * factor, shared + 1
    of_nodes = _part(total, shared, len(stick.nodes), len(nodes), parameters)
    total, shared = 0.0, 0
    for twin in links:
        number = entry_for(stick.link_indices, twin.source, twin.target).number
        if number != ABSENT:
            link = stick.links[np.uint64(number)]
            gap = abs(link.weight - twin.weight) + (link.enabled != twin.enabled)
            stick.gaps[np.uint64(number)], shared = gap * factor, shared + 1
    for at in range(len(stick.gaps)):
        total += stick.gaps[at]
        stick.gaps[at] = 0.0
    return of_nodes + _part(total, shared, len(stick.links), len(links), parameters)


class _Sorting(NamedTuple):
    parameters: Record
    genomes: Genomes
    stood_for: Array  # the old species that a genome represented, or `_NEVER`
    leads: Array  # the species that it represents now, or `_NEVER`
    distances: Array  # the result of `_measure`


@kernel
def _measure(sorting: _Sorting, stick: _Yardstick, own: int, order: Array) -> None:
    """Measure the genomes in `order` that lead no species. `own` is the yardstick's index, or -1.

    neat-python keeps the first distance that it finds for a pair, from whichever side.
    """
    parameters, genomes, stood_for, leads, distances = sorting
    for index in order:
        if leads[index] != _NEVER:
            distances[index] = math.inf
        elif own >= 0 and stood_for[index] < stood_for[own] and stood_for[index] <= leads[own]:
            distances[index] = _distance(_yardstick(genomes, index), genomes, own, parameters)
        else:
            distances[index] = _distance(stick, genomes, index, parameters)


@kernel
def speciate(
    parameters: Record,
    genomes: Genomes,
    by_key: Array,
    before: Genomes,
    old_leaders: Array,
    threshold: float,
) -> tuple[Array, Array]:
    """Each genome's species, and each species' representative. The old species come first.

    `by_key` sorts the genomes, and `old_leaders` are the old representatives' indices in `before`.
    """
    count, old = len(by_key), len(old_leaders)
    stood_for, leads = np.empty(count, np.int64), np.empty(count, np.int64)
    species, leaders = np.empty(count, np.int64), np.empty(count, np.int64)
    nearest, distances = np.empty(count), np.empty(count)
    sorting = _Sorting(parameters, genomes, stood_for, leads, distances)
    for index in range(count):
        stood_for[index], leads[index], species[index] = _NEVER, _NEVER, -1
        nearest[index] = threshold
    for number in range(old):
        own = -1
        for index in range(count):
            if genomes.spans[index].key == before.spans[old_leaders[number]].key:
                own, stood_for[index] = index, number
        _measure(sorting, _yardstick(before, old_leaders[number]), own, by_key)
        leader = -1
        for index in by_key:
            if leads[index] == _NEVER and (leader < 0 or distances[index] < distances[leader]):
                leader = index
        leaders[number], leads[leader], species[leader] = leader, number, number
    number = waiting = 0  # the genomes before `waiting` are settled
    while True:
        if number >= old:
            while waiting < count and species[by_key[waiting]] >= 0:
                waiting += 1
            if waiting == count:
                return species, leaders[:number]
            leader = by_key[waiting]
            leaders[number], leads[leader], species[leader] = leader, number, number
        _measure(sorting, _yardstick(genomes, leaders[number]), leaders[number], by_key[waiting:])
        for index in by_key[waiting:]:
            if distances[index] < nearest[index]:
                nearest[index], species[index] = distances[index], number
        number += 1
