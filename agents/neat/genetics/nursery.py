"""Where a generation is made. The child in the making is always the last in the arrays."""

from typing import NamedTuple

import numpy as np

from panda_env._util.compiled import Array, Record, inline, lean_kernel, record_type
from panda_env.agents.neat.genetics.genes import draw_link, draw_node
from panda_env.agents.neat.genetics.genomes import Genomes
from panda_env.agents.neat.genetics.pair_table import ABSENT, entry_for

COUNTERS = record_type(
    *((name, np.int64) for name in ("next_genome", "next_node", "last_innovation"))
)


class Nursery(NamedTuple):
    parameters: Record
    twister: Record
    counters: Record
    innovations: Array  # a pair table: the same new link has one number within a generation
    nodes: Array
    links: Array


@inline
def begin_child(children: Genomes, index: int) -> Record:
    """The span of a child that has no genes yet."""
    child = children.spans[index]
    child.first_node = child.stop_node = children.spans[index - 1].stop_node if index else 0
    child.first_link = child.stop_link = children.spans[index - 1].stop_link if index else 0
    return child


@inline
def name_child(nursery: Nursery, child: Record) -> None:
    child.key = nursery.counters.next_genome
    nursery.counters.next_genome += 1


@lean_kernel
def add_node(nursery: Nursery, child: Record, is_hidden: bool) -> Record:
    """Outputs come first, and are numbered from 0."""
    node = nursery.nodes[child.stop_node]
    node.key = nursery.counters.next_node if is_hidden else child.stop_node - child.first_node
    nursery.counters.next_node += is_hidden
    child.stop_node += 1
    draw_node(node, nursery.parameters, nursery.twister)
    return node


@lean_kernel
def add_link(nursery: Nursery, child: Record, source: int, target: int) -> Record:
    link, known = nursery.links[child.stop_link], entry_for(nursery.innovations, source, target)
    if known.number == ABSENT:
        nursery.counters.last_innovation += 1
        known.source, known.target = source, target
        known.number = nursery.counters.last_innovation
    link.source, link.target, link.innovation = source, target, known.number
    child.stop_link += 1
    draw_link(link, nursery.parameters, nursery.twister)
    return link
