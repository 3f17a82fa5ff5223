"""How a child's topology and genes change."""

import numpy as np

from panda_env._util.jit import Array, Record, kernel, lean_kernel
from panda_env.agents.neat.genetics.cpython_compat import below, chance, possible_sources
from panda_env.agents.neat.genetics.genes import mutate_link, mutate_node
from panda_env.agents.neat.genetics.genome import OffspringBuffer, add_link, add_node, find_node

NEW_NODES, NEW_LINKS = 1, 3  # the most that `mutate` adds
_SPLIT_LINK, _DELETE_NODE, _CONNECT, _DELETE_LINK = range(4)


@kernel
def mutate(nursery: OffspringBuffer, child: Record) -> None:
    parameters, twister = nursery.parameters, nursery.twister
    odds = (
        parameters.node_add_prob,
        parameters.node_delete_prob,
        parameters.conn_add_prob,
        parameters.conn_delete_prob,
    )
    if parameters.single_structural_mutation:
        draw, so_far, total = chance(twister), 0.0, odds[0] + odds[1] + odds[2] + odds[3]
        for change in range(len(odds)):
            so_far += odds[change]
            if draw < so_far / max(1.0, total):
                _restructure(nursery, child, change)
                break
    else:
        for change in range(len(odds)):
            if chance(twister) < odds[change]:
                _restructure(nursery, child, change)
    nodes, links = nursery.nodes, nursery.links
    for at in range(child.first_link, child.stop_link):
        mutate_link(links[at], parameters, twister)
    for at in range(child.first_node, child.stop_node):
        mutate_node(nodes[at], parameters, twister)


@kernel
def _restructure(nursery: OffspringBuffer, child: Record, change: int) -> None:
    has_links = child.stop_link > child.first_link
    if change == _SPLIT_LINK and has_links:
        _split_link(nursery, child)
    elif change == _CONNECT or (change == _SPLIT_LINK and nursery.parameters.surer):
        _connect(nursery, child)
    elif change == _DELETE_NODE:
        _delete_node(nursery, child)
    elif change == _DELETE_LINK and has_links:
        _delete(nursery.links, _any_link(nursery, child), child.stop_link)
        child.stop_link -= 1


@lean_kernel
def _any_link(nursery: OffspringBuffer, child: Record) -> int:
    return int(child.first_link + below(nursery.twister, child.stop_link - child.first_link))


@lean_kernel
def _delete(genes: Array, index: int, stop: int) -> None:
    for at in range(index, stop - 1):
        genes[at] = genes[at + 1]


@lean_kernel
def _split_link(nursery: OffspringBuffer, child: Record) -> None:
    old = nursery.links[_any_link(nursery, child)]
    node = add_node(nursery, child, True)
    node.bias, old.enabled = 0.0, False
    into = add_link(nursery, child, old.source, node.key)
    onward = add_link(nursery, child, node.key, old.target)
    into.weight, into.enabled, onward.weight, onward.enabled = 1.0, True, old.weight, True


@lean_kernel
def _delete_node(nursery: OffspringBuffer, child: Record) -> None:
    first_hidden = child.first_node + nursery.parameters.num_outputs
    if first_hidden == child.stop_node:
        return
    index = first_hidden + below(nursery.twister, child.stop_node - first_hidden)
    key, links, kept = nursery.nodes[index].key, nursery.links, child.first_link
    for at in range(child.first_link, child.stop_link):
        if links[at].source != key and links[at].target != key:
            links[kept] = links[at]
            kept += 1
    _delete(nursery.nodes, index, child.stop_node)
    child.stop_node, child.stop_link = child.stop_node - 1, kept


@kernel
def _connect(nursery: OffspringBuffer, child: Record) -> None:
    parameters, twister = nursery.parameters, nursery.twister
    nodes = nursery.nodes[child.first_node : child.stop_node]
    links = nursery.links[child.first_link : child.stop_link]
    keys = np.empty(len(nodes), np.int64)
    for at in range(len(nodes)):
        keys[at] = nodes[at].key
    target = keys[below(twister, len(keys))]
    sources = possible_sources(keys, parameters.num_inputs, parameters.num_outputs)
    source = sources[below(twister, len(sources))]
    for at in range(len(links)):
        if links[at].source == source and links[at].target == target:
            links[at].enabled |= parameters.surer
            return
    if not (parameters.feed_forward and source >= 0 and _leads(nodes, links, target, source)):
        add_link(nursery, child, source, target)


@kernel
def _leads(nodes: Array, links: Array, start: int, end: int) -> bool:
    """Whether links, enabled or not, lead from one node to another, or the two are one."""
    reached, count, done = np.empty(len(nodes), np.int64), 1, 0
    is_reached = np.zeros(len(nodes), np.bool_)
    reached[0] = start
    is_reached[find_node(nodes, start)] = True
    while done < count:
        if reached[done] == end:
            return True
        for at in range(len(links)):
            if links[at].source == reached[done]:
                index = find_node(nodes, links[at].target)
                if not is_reached[index]:
                    is_reached[index], reached[count] = True, links[at].target
                    count += 1
        done += 1
    return False
