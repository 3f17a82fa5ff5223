"""The initial population, and each next generation by elitism, crossover and mutation."""

from typing import Any

import numpy as np

from panda_env._util.jit import Array, Record, inline, kernel, lean_kernel, record_type
from panda_env.agents.neat.genetics.cpython_compat import (
    find_place,
    random_below,
    random_float,
    set_of,
    union,
)
from panda_env.agents.neat.genetics.genome import (
    Genomes,
    OffspringBuffer,
    add_connection,
    add_node,
    assign_key,
    begin_child,
    connection_slice,
    find_node,
    node_slice,
)
from panda_env.agents.neat.genetics.mutation import mutate_genome

# What one species spawns: where its members begin in the ranking, how many of the first are
# elites and how many may be parents, and its number of genomes in the next generation.
SPAWN = record_type(*((name, np.int64) for name in ("first", "elites", "parents", "count")))
_STAYS_DISABLED = 0.75  # the probability, for a connection that either parent has disabled


def initial_genome_size(config: Any) -> tuple[int, int]:
    """An initial genome's nodes and the most connections it can have, by a `genome_config`."""
    inputs, outputs, hidden = config.num_inputs, config.num_outputs, config.num_hidden
    nodes = outputs + hidden
    return nodes, inputs * nodes + hidden * outputs + nodes


@kernel
def create_initial_population(buffer: OffspringBuffer, genomes: Genomes) -> None:
    """Fill `genomes` with random ones, connected as `initial_connection` says."""
    parameters, rng = buffer.parameters, buffer.rng
    pairs = np.empty((len(genomes.connections) // len(genomes.spans), 2), np.int64)
    for index in range(len(genomes.spans)):
        child = begin_child(genomes, index)
        assign_key(buffer, child)
        for number in range(parameters.num_outputs + parameters.num_hidden):
            add_node(buffer, child, number >= parameters.num_outputs)
        nodes = buffer.nodes[child.first_node : child.stop_node]
        if parameters.from_one_input:
            source = -1 - random_below(rng, parameters.num_inputs)
            for at in range(len(nodes) if parameters.to_hidden else parameters.num_outputs):
                add_connection(buffer, child, source, nodes[at].key)
            continue
        count = _fully_connected_pairs(pairs, nodes, parameters)
        for last in range(count - 1 if parameters.is_partial else 0, 0, -1):  # `shuffle`
            other = random_below(rng, last + 1)
            for side in range(2):
                pairs[last, side], pairs[other, side] = pairs[other, side], pairs[last, side]
        for at in range(round(count * parameters.fraction)):
            add_connection(buffer, child, pairs[at, 0], pairs[at, 1])


@lean_kernel
def _fully_connected_pairs(pairs: Array, nodes: Array, parameters: Record) -> int:
    """Write the `(source, target)` pairs of a fully connected genome, and count them."""
    outputs, hidden, count = nodes[: parameters.num_outputs], nodes[parameters.num_outputs :], 0
    for sensor in range(parameters.num_inputs):
        count = _append_pairs(pairs, count, -1 - sensor, hidden)
    for at in range(len(hidden)):
        count = _append_pairs(pairs, count, hidden[at].key, outputs)
    for sensor in range(parameters.num_inputs if parameters.is_direct or not len(hidden) else 0):
        count = _append_pairs(pairs, count, -1 - sensor, outputs)
    for at in range(0 if parameters.feed_forward else len(nodes)):
        count = _append_pairs(pairs, count, nodes[at].key, nodes[at : at + 1])
    return count


@inline
def _append_pairs(pairs: Array, count: int, source: int, targets: Array) -> int:
    for at in range(len(targets)):
        pairs[count + at, 0], pairs[count + at, 1] = source, targets[at].key
    return count + len(targets)


@kernel
def reproduce(
    buffer: OffspringBuffer,
    offspring: Genomes,
    parents: Genomes,
    fitness: Array,
    ranking: Array,
    spawns: Array,
) -> None:
    """Fill `offspring`, species by species. `spawns` is `SPAWN` `(species,)`.

    `fitness` is float64 `(parents,)`. `ranking` is int64: the indices of the parents in surviving
    species, species by species and the fittest first.
    """
    index = 0
    for spawn in spawns:
        for number in range(spawn.count):
            child = begin_child(offspring, index)
            index += 1
            if number < spawn.elites:
                _copy_elite(buffer, child, parents, ranking[spawn.first + number])
                continue
            one = ranking[spawn.first + random_below(buffer.rng, spawn.parents)]
            other = ranking[spawn.first + random_below(buffer.rng, spawn.parents)]
            if not fitness[one] > fitness[other]:
                one, other = other, one
            assign_key(buffer, child)
            _crossover(buffer, child, parents, one, other)
            mutate_genome(buffer, child)


@lean_kernel
def _copy_elite(buffer: OffspringBuffer, child: Record, parents: Genomes, elite: int) -> None:
    nodes = parents.nodes[node_slice(parents.spans[elite])]
    connections = parents.connections[connection_slice(parents.spans[elite])]
    for at in range(len(nodes)):
        buffer.nodes[child.first_node + at] = nodes[at]
    for at in range(len(connections)):
        buffer.connections[child.first_conn + at] = connections[at]
    child.key = parents.spans[elite].key
    child.stop_node += len(nodes)
    child.stop_conn += len(connections)


@kernel
def _crossover(
    buffer: OffspringBuffer, child: Record, parents: Genomes, fitter: int, other: int
) -> None:
    """Matching genes are crossed over. Disjoint and excess ones come from the fitter parent."""
    nodes = parents.nodes[node_slice(parents.spans[fitter])]
    connections = parents.connections[connection_slice(parents.spans[fitter])]
    other_nodes = parents.nodes[node_slice(parents.spans[other])]
    other_conns = parents.connections[connection_slice(parents.spans[other])]
    innovations = union(_innovations(connections), _innovations(other_conns), False)
    ours = _connection_indices(connections, innovations)
    theirs = _connection_indices(other_conns, innovations)
    child_nodes, child_conns, rng = buffer.nodes, buffer.connections, buffer.rng
    for place in range(len(innovations)):
        if ours[place] >= 0:
            child_conns[child.stop_conn] = connections[ours[place]]
            if theirs[place] >= 0:
                _crossover_connection(child_conns[child.stop_conn], other_conns[theirs[place]], rng)
            child.stop_conn += 1
    for at in range(len(nodes)):
        child_nodes[child.stop_node], match = nodes[at], find_node(other_nodes, nodes[at].key)
        if match >= 0:
            _crossover_node(child_nodes[child.stop_node], other_nodes[match], rng)
        child.stop_node += 1


@lean_kernel
def _crossover_node(node: Record, other: Record, rng: Record) -> None:
    """Give `node` each attribute of `other` with probability 0.5."""
    node.bias = node.bias if random_float(rng) > 0.5 else other.bias
    node.response = node.response if random_float(rng) > 0.5 else other.response
    node.activation = node.activation if random_float(rng) > 0.5 else other.activation
    node.aggregation = node.aggregation if random_float(rng) > 0.5 else other.aggregation
    node.time_constant = node.time_constant if random_float(rng) > 0.5 else other.time_constant


@lean_kernel
def _crossover_connection(connection: Record, other: Record, rng: Record) -> None:
    both_enabled = connection.enabled and other.enabled
    connection.weight = connection.weight if random_float(rng) > 0.5 else other.weight
    connection.enabled = connection.enabled if random_float(rng) > 0.5 else other.enabled
    if not both_enabled and random_float(rng) < _STAYS_DISABLED:
        connection.enabled = False


@kernel
def _innovations(connections: Array) -> Array:
    """The set of their innovation numbers."""
    numbers = np.empty(len(connections), np.int64)
    for at in range(len(connections)):
        numbers[at] = connections[at].innovation
    return set_of(numbers)


@kernel
def _connection_indices(connections: Array, innovations: Array) -> Array:
    """For each place of a set of innovation numbers, the index of its connection, or -1."""
    indices = np.empty(len(innovations), np.int64)
    for place in range(len(indices)):
        indices[place] = -1
    for at in range(len(connections)):
        indices[find_place(innovations, connections[at].innovation)] = at
    return indices
