"""The phenotypes of a whole generation, straight from its genomes."""

import numpy as np

from panda_env._util.jit import Array, Record, kernel, lean_kernel
from panda_env.agents.neat.forward import SUM, Networks
from panda_env.agents.neat.genetics.genome import Genomes, connection_slice, find_node, node_slice

_UNSEEN = -1


def create_phenotypes(genomes: Genomes, parameters: Record) -> Networks:
    """For each genome, a network that plays as `Network.from_genome(...).pruned()` would."""
    count, nodes, connections = map(len, genomes)
    networks = Networks.empty(count, nodes, connections, int(parameters.num_inputs))
    _build(networks, genomes, int(parameters.num_outputs), not parameters.feed_forward)
    return networks


@kernel
def _build(networks: Networks, genomes: Genomes, outputs: int, recurrent: bool) -> None:
    """Search depth-first back from the outputs, and write each node after its sources."""
    most_nodes = most_connections = 0
    for span in genomes.spans:
        most_nodes = max(most_nodes, span.stop_node - span.first_node)
        most_connections = max(most_connections, span.stop_conn - span.first_conn)
    rows, stack = np.empty(most_nodes, np.int64), np.empty(most_nodes, np.int64)
    firsts, stops = np.empty(most_nodes, np.int64), np.empty(most_nodes, np.int64)
    nexts, incoming = np.empty(most_nodes, np.int64), np.empty(most_connections + 1, np.int64)
    spans, built_nodes, sources, weights, inputs = networks
    node_count = connection_count = 0
    for index in range(len(genomes.spans)):
        nodes = genomes.nodes[node_slice(genomes.spans[index])]
        connections = genomes.connections[connection_slice(genomes.spans[index])]
        network, listed = spans[index], 0
        network.first, network.rows, network.recurrent = node_count, outputs + inputs, recurrent
        for at in range(len(nodes)):
            rows[at], firsts[at] = at, _UNSEEN  # the outputs come first, in genomes and in rows
        for output in range(outputs):
            stack[0], depth = output, int(firsts[output] == _UNSEEN)
            while depth:
                at = stack[depth - 1]
                if firsts[at] == _UNSEEN:
                    firsts[at] = nexts[at] = listed
                    stops[at] = listed = _list_incoming(nodes[at], connections, incoming, listed)
                    if at >= outputs:
                        rows[at] = network.rows
                        network.rows += 1
                if nexts[at] < stops[at]:
                    source = connections[incoming[nexts[at]]].source
                    nexts[at] += 1
                    if source >= 0 and firsts[find_node(nodes, source)] == _UNSEEN:
                        stack[depth] = find_node(nodes, source)
                        depth += 1
                    continue
                depth -= 1
                if recurrent and firsts[at] == stops[at]:
                    continue
                node, built = nodes[at], built_nodes[node_count]
                built.row, built.bias, built.response = rows[at], node.bias, node.response
                built.activation, built.aggregation = node.activation, node.aggregation
                built.first = connection_count
                for entry in range(firsts[at], stops[at]):
                    connection = connections[incoming[entry]]
                    weights[connection_count] = connection.weight
                    sources[connection_count] = (
                        rows[find_node(nodes, connection.source)]
                        if connection.source >= 0
                        else outputs - 1 - connection.source
                    )
                    connection_count += 1
                built.stop = connection_count
                node_count += 1
        network.stop = node_count


@lean_kernel
def _list_incoming(node: Record, connections: Array, incoming: Array, count: int) -> int:
    """Append the indices of the connections that affect a node. Returns the new length."""
    first, spare = count, -1
    for at in range(len(connections) - 1, -1, -1):
        spare = at if connections[at].enabled and connections[at].target == node.key else spare
    for at in range(len(connections)):
        connection = connections[at]
        incoming[count] = at
        matters = (connection.weight != 0) | (node.aggregation != SUM)
        count += connection.enabled & (connection.target == node.key) & matters
    if count == first and spare >= 0:  # a recurrent node with no connection is not evaluated
        incoming[count] = spare
        count += 1
    return count
