"""The initial population, and each next generation by elitism and crossover."""

from typing import Any

import numpy as np

from panda_env._util.jit import Array, Record, inline, kernel, lean_kernel, record_type
from panda_env.agents.neat.genetics.cpython_compat import below, place_in, set_of, union
from panda_env.agents.neat.genetics.genes import cross_link, cross_node
from panda_env.agents.neat.genetics.genome import (
    Genomes,
    OffspringBuffer,
    add_link,
    add_node,
    begin_child,
    find_node,
    link_slice,
    name_child,
    node_slice,
)
from panda_env.agents.neat.genetics.mutation import mutate


def initial_genome_size(shape: Any) -> tuple[int, int]:
    """The nodes of a founder, and the most links that it can have, by a `genome_config`."""
    inputs, outputs, hidden = shape.num_inputs, shape.num_outputs, shape.num_hidden
    nodes = outputs + hidden
    return nodes, inputs * nodes + hidden * outputs + nodes


@kernel
def found(nursery: OffspringBuffer, founders: Genomes) -> None:
    parameters, twister = nursery.parameters, nursery.twister
    ends = np.empty((len(founders.links) // len(founders.spans), 2), np.int64)
    for index in range(len(founders.spans)):
        child = begin_child(founders, index)
        name_child(nursery, child)
        for number in range(parameters.num_outputs + parameters.num_hidden):
            add_node(nursery, child, number >= parameters.num_outputs)
        nodes = nursery.nodes[child.first_node : child.stop_node]
        if parameters.from_one_input:
            source = -1 - below(twister, parameters.num_inputs)
            for at in range(len(nodes) if parameters.to_hidden else parameters.num_outputs):
                add_link(nursery, child, source, nodes[at].key)
            continue
        count = _list_ends(ends, nodes, parameters)
        for last in range(count - 1 if parameters.is_partial else 0, 0, -1):  # `shuffle`
            other = below(twister, last + 1)
            for side in range(2):
                ends[last, side], ends[other, side] = ends[other, side], ends[last, side]
        for at in range(round(count * parameters.fraction)):
            add_link(nursery, child, ends[at, 0], ends[at, 1])


@inline
def _list(ends: Array, count: int, source: int, targets: Array) -> int:
    for at in range(len(targets)):
        ends[count + at, 0], ends[count + at, 1] = source, targets[at].key
    return count + len(targets)


@lean_kernel
def _list_ends(ends: Array, nodes: Array, parameters: Record) -> int:
    """Write the links of a fully connected founder, and count them."""
    outputs, hidden, count = nodes[: parameters.num_outputs], nodes[parameters.num_outputs :], 0
    for sensor in range(parameters.num_inputs):
        count = _list(ends, count, -1 - sensor, hidden)
    for at in range(len(hidden)):
        count = _list(ends, count, hidden[at].key, outputs)
    for sensor in range(parameters.num_inputs if parameters.is_direct or not len(hidden) else 0):
        count = _list(ends, count, -1 - sensor, outputs)
    for at in range(0 if parameters.feed_forward else len(nodes)):
        count = _list(ends, count, nodes[at].key, nodes[at : at + 1])
    return count


# One species' part: where its members begin in the ranking, how many of the first are kept and
# how many may breed, and its number of genomes in the next generation.
BROOD = record_type(*((name, np.int64) for name in ("first", "elites", "parents", "count")))


@kernel
def breed(
    nursery: OffspringBuffer,
    children: Genomes,
    parents: Genomes,
    fitness: Array,
    ranking: Array,
    broods: Array,
) -> None:
    """`ranking` lists the parents species by species, the fittest first."""
    born = 0
    for brood in broods:
        for number in range(brood.count):
            child = begin_child(children, born)
            born += 1
            if number < brood.elites:
                _keep(nursery, child, parents, ranking[brood.first + number])
                continue
            one = ranking[brood.first + below(nursery.twister, brood.parents)]
            other = ranking[brood.first + below(nursery.twister, brood.parents)]
            if not fitness[one] > fitness[other]:
                one, other = other, one
            name_child(nursery, child)
            _cross(nursery, child, parents, one, other)
            mutate(nursery, child)


@lean_kernel
def _keep(nursery: OffspringBuffer, child: Record, parents: Genomes, elite: int) -> None:
    nodes = parents.nodes[node_slice(parents.spans[elite])]
    links = parents.links[link_slice(parents.spans[elite])]
    for at in range(len(nodes)):
        nursery.nodes[child.first_node + at] = nodes[at]
    for at in range(len(links)):
        nursery.links[child.first_link + at] = links[at]
    child.key = parents.spans[elite].key
    child.stop_node += len(nodes)
    child.stop_link += len(links)


@kernel
def _innovations(links: Array) -> Array:
    numbers = np.empty(len(links), np.int64)
    for at in range(len(links)):
        numbers[at] = links[at].innovation
    return set_of(numbers)


@kernel
def _indices(links: Array, innovations: Array) -> Array:
    """For each place of a set of innovations, the index of the link that has it, or -1."""
    indices = np.empty(len(innovations), np.int64)
    for place in range(len(indices)):
        indices[place] = -1
    for at in range(len(links)):
        indices[place_in(innovations, links[at].innovation)] = at
    return indices


@kernel
def _cross(
    nursery: OffspringBuffer, child: Record, parents: Genomes, fitter: int, other: int
) -> None:
    """The child has the fitter parent's genes, crossed with those that the other has too."""
    nodes = parents.nodes[node_slice(parents.spans[fitter])]
    links = parents.links[link_slice(parents.spans[fitter])]
    other_nodes = parents.nodes[node_slice(parents.spans[other])]
    other_links = parents.links[link_slice(parents.spans[other])]
    innovations = union(_innovations(links), _innovations(other_links), False)
    ours, theirs = _indices(links, innovations), _indices(other_links, innovations)
    new_nodes, new_links, twister = nursery.nodes, nursery.links, nursery.twister
    for place in range(len(innovations)):
        if ours[place] >= 0:
            new_links[child.stop_link] = links[ours[place]]
            if theirs[place] >= 0:
                cross_link(new_links[child.stop_link], other_links[theirs[place]], twister)
            child.stop_link += 1
    for at in range(len(nodes)):
        new_nodes[child.stop_node], twin = nodes[at], find_node(other_nodes, nodes[at].key)
        if twin >= 0:
            cross_node(new_nodes[child.stop_node], other_nodes[twin], twister)
        child.stop_node += 1
