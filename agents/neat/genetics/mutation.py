"""Mutation of a genome: first its structure, and then each gene's attributes."""

import numpy as np

from panda_env._util.jit import Array, Record, kernel, lean_kernel
from panda_env.agents.neat.genetics.cpython_compat import (
    gauss,
    possible_sources,
    random_below,
    random_float,
)
from panda_env.agents.neat.genetics.genome import (
    OffspringBuffer,
    add_connection,
    add_node,
    clamped,
    find_node,
    init_float,
)

NEW_NODES, NEW_CONNECTIONS = 1, 3  # the most that `mutate_genome` adds
_ADD_NODE, _DELETE_NODE, _ADD_CONNECTION, _DELETE_CONNECTION = range(4)


@kernel
def mutate_genome(buffer: OffspringBuffer, child: Record) -> None:
    """Mutate `child`, a `SPAN` whose genes are the last in `buffer`, in place."""
    parameters, rng = buffer.parameters, buffer.rng
    probs = (
        parameters.node_add_prob,
        parameters.node_delete_prob,
        parameters.conn_add_prob,
        parameters.conn_delete_prob,
    )
    if parameters.single_structural_mutation:
        draw, cumulative, total = random_float(rng), 0.0, probs[0] + probs[1] + probs[2] + probs[3]
        for mutation in range(len(probs)):
            cumulative += probs[mutation]
            if draw < cumulative / max(1.0, total):
                _mutate_structure(buffer, child, mutation)
                break
    else:
        for mutation in range(len(probs)):
            if random_float(rng) < probs[mutation]:
                _mutate_structure(buffer, child, mutation)
    nodes, connections = buffer.nodes, buffer.connections
    for at in range(child.first_conn, child.stop_conn):
        _mutate_connection(connections[at], parameters, rng)
    for at in range(child.first_node, child.stop_node):
        _mutate_node(nodes[at], parameters, rng)


@kernel
def _mutate_structure(buffer: OffspringBuffer, child: Record, mutation: int) -> None:
    has_connections = child.stop_conn > child.first_conn
    if mutation == _ADD_NODE and has_connections:
        _mutate_add_node(buffer, child)
    elif mutation == _ADD_CONNECTION or (mutation == _ADD_NODE and buffer.parameters.surer):
        _mutate_add_connection(buffer, child)
    elif mutation == _DELETE_NODE:
        _mutate_delete_node(buffer, child)
    elif mutation == _DELETE_CONNECTION and has_connections:
        _delete_gene(buffer.connections, _random_connection(buffer, child), child.stop_conn)
        child.stop_conn -= 1


@lean_kernel
def _mutate_add_node(buffer: OffspringBuffer, child: Record) -> None:
    """Split a random connection with a new node, and disable it."""
    old = buffer.connections[_random_connection(buffer, child)]
    node = add_node(buffer, child, True)
    node.bias, old.enabled = 0.0, False
    incoming = add_connection(buffer, child, old.source, node.key)
    outgoing = add_connection(buffer, child, node.key, old.target)
    incoming.weight, incoming.enabled = 1.0, True
    outgoing.weight, outgoing.enabled = old.weight, True


@lean_kernel
def _mutate_delete_node(buffer: OffspringBuffer, child: Record) -> None:
    first_hidden = child.first_node + buffer.parameters.num_outputs
    if first_hidden == child.stop_node:
        return
    index = first_hidden + random_below(buffer.rng, child.stop_node - first_hidden)
    key, connections, kept = buffer.nodes[index].key, buffer.connections, child.first_conn
    for at in range(child.first_conn, child.stop_conn):
        if connections[at].source != key and connections[at].target != key:
            connections[kept] = connections[at]
            kept += 1
    _delete_gene(buffer.nodes, index, child.stop_node)
    child.stop_node, child.stop_conn = child.stop_node - 1, kept


@kernel
def _mutate_add_connection(buffer: OffspringBuffer, child: Record) -> None:
    """Connect two random nodes, unless that would give a feed-forward network a cycle."""
    parameters, rng = buffer.parameters, buffer.rng
    nodes = buffer.nodes[child.first_node : child.stop_node]
    connections = buffer.connections[child.first_conn : child.stop_conn]
    keys = np.empty(len(nodes), np.int64)
    for at in range(len(nodes)):
        keys[at] = nodes[at].key
    target = keys[random_below(rng, len(keys))]
    sources = possible_sources(keys, parameters.num_inputs, parameters.num_outputs)
    source = sources[random_below(rng, len(sources))]
    for at in range(len(connections)):
        if connections[at].source == source and connections[at].target == target:
            connections[at].enabled |= parameters.surer
            return
    may_cycle = parameters.feed_forward and source >= 0
    if not (may_cycle and _has_path(nodes, connections, target, source)):
        add_connection(buffer, child, source, target)


@lean_kernel
def _mutate_node(node: Record, parameters: Record, rng: Record) -> None:
    node.bias = _mutate_float(node.bias, parameters.bias, rng)
    node.response = _mutate_float(node.response, parameters.response, rng)
    node.activation = _mutate_function(node.activation, parameters.activation, rng)
    node.aggregation = _mutate_function(node.aggregation, parameters.aggregation, rng)
    node.time_constant = _mutate_float(node.time_constant, parameters.time_constant, rng)


@lean_kernel
def _mutate_connection(connection: Record, parameters: Record, rng: Record) -> None:
    connection.weight = _mutate_float(connection.weight, parameters.weight, rng)
    rate = parameters.enabled_mutate_rate + (
        parameters.enabled_rate_to_false_add
        if connection.enabled
        else parameters.enabled_rate_to_true_add
    )
    if rate > 0 and random_float(rng) < rate:
        connection.enabled = random_float(rng) < 0.5


@lean_kernel
def _mutate_float(value: float, config: Record, rng: Record) -> float:
    draw = random_float(rng)
    if draw < config.mutate_rate:
        return clamped(value + gauss(rng, 0.0, config.mutate_power), config)
    return init_float(config, rng) if draw < config.replace_rate + config.mutate_rate else value


@lean_kernel
def _mutate_function(value: int, function: Record, rng: Record) -> int:
    if function.mutate_rate > 0 and random_float(rng) < function.mutate_rate:
        return int(function.options[random_below(rng, function.count)])
    return value


@lean_kernel
def _random_connection(buffer: OffspringBuffer, child: Record) -> int:
    return int(child.first_conn + random_below(buffer.rng, child.stop_conn - child.first_conn))


@lean_kernel
def _delete_gene(genes: Array, index: int, stop: int) -> None:
    for at in range(index, stop - 1):
        genes[at] = genes[at + 1]


@kernel
def _has_path(nodes: Array, connections: Array, start: int, end: int) -> bool:
    """Whether connections, enabled or not, lead from one node to another, or the two are one."""
    reached, count, done = np.empty(len(nodes), np.int64), 1, 0
    is_reached = np.zeros(len(nodes), np.bool_)
    reached[0] = start
    is_reached[find_node(nodes, start)] = True
    while done < count:
        if reached[done] == end:
            return True
        for at in range(len(connections)):
            if connections[at].source == reached[done]:
                index = find_node(nodes, connections[at].target)
                if not is_reached[index]:
                    is_reached[index], reached[count] = True, connections[at].target
                    count += 1
        done += 1
    return False
