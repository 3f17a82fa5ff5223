"""The networks of a whole generation, straight from its genomes."""

import numpy as np

from panda_env._util.jit import Array, Record, kernel, lean_kernel
from panda_env.agents.neat.forward import SUM, Networks
from panda_env.agents.neat.genetics.genome import Genomes, find_node, link_slice, node_slice
from panda_env.agents.neat.network import ACTIONS

_UNSEEN = -1


def networks_of(genomes: Genomes, parameters: Record) -> Networks:
    """What `Network.from_genome(...).pruned()` would play, genome by genome."""
    networks, neurons, links = map(len, genomes)
    brains = Networks.with_room(networks, neurons, links, int(parameters.num_inputs))
    _wire(brains, genomes, not parameters.feed_forward)
    return brains


@lean_kernel
def _list_feeds(node: Record, links: Array, feeds: Array, count: int) -> int:
    """Append the indices of the links that count for a node. Returns the new length."""
    first, idle = count, -1
    for at in range(len(links) - 1, -1, -1):
        idle = at if links[at].enabled and links[at].target == node.key else idle
    for at in range(len(links)):
        link = links[at]
        feeds[count] = at
        matters = (link.weight != 0) | (node.aggregation != SUM)
        count += link.enabled & (link.target == node.key) & matters
    if count == first and idle >= 0:  # a recurrent node with no link is not evaluated at all
        feeds[count] = idle
        count += 1
    return count


@kernel
def _wire(brains: Networks, genomes: Genomes, recurrent: bool) -> None:
    """Walk back from the outputs, and write each node once its sources have been written."""
    most_nodes = most_links = 0
    for span in genomes.spans:
        most_nodes = max(most_nodes, span.stop_node - span.first_node)
        most_links = max(most_links, span.stop_link - span.first_link)
    slots, path = np.empty(most_nodes, np.int64), np.empty(most_nodes, np.int64)
    firsts, stops = np.empty(most_nodes, np.int64), np.empty(most_nodes, np.int64)
    nexts, feeds = np.empty(most_nodes, np.int64), np.empty(most_links + 1, np.int64)
    networks, neurons, sources, weights, inputs = brains
    neuron_count = link_count = 0
    for index in range(len(genomes.spans)):
        nodes = genomes.nodes[node_slice(genomes.spans[index])]
        links = genomes.links[link_slice(genomes.spans[index])]
        network, listed = networks[index], 0
        network.first, network.slots, network.recurrent = neuron_count, ACTIONS + inputs, recurrent
        for at in range(len(nodes)):
            slots[at], firsts[at] = at, _UNSEEN  # the outputs come first, in genomes and in slots
        for output in range(ACTIONS):
            path[0], depth = output, int(firsts[output] == _UNSEEN)
            while depth:
                at = path[depth - 1]
                if firsts[at] == _UNSEEN:
                    firsts[at] = nexts[at] = listed
                    stops[at] = listed = _list_feeds(nodes[at], links, feeds, listed)
                    if at >= ACTIONS:
                        slots[at] = network.slots
                        network.slots += 1
                if nexts[at] < stops[at]:
                    source = links[feeds[nexts[at]]].source
                    nexts[at] += 1
                    if source >= 0 and firsts[find_node(nodes, source)] == _UNSEEN:
                        path[depth] = find_node(nodes, source)
                        depth += 1
                    continue
                depth -= 1
                if recurrent and firsts[at] == stops[at]:
                    continue
                node, neuron = nodes[at], neurons[neuron_count]
                neuron.slot, neuron.bias, neuron.response = slots[at], node.bias, node.response
                neuron.activation, neuron.aggregation = node.activation, node.aggregation
                neuron.first = link_count
                for feed in range(firsts[at], stops[at]):
                    link = links[feeds[feed]]
                    weights[link_count] = link.weight
                    sources[link_count] = (
                        slots[find_node(nodes, link.source)]
                        if link.source >= 0
                        else ACTIONS - 1 - link.source
                    )
                    link_count += 1
                neuron.stop = link_count
                neuron_count += 1
        network.stop = neuron_count
