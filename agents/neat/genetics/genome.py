"""Genomes of any size, end to end in arrays, and the buffer that offspring are built in."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.jit import Array, Record, inline, kernel, lean_kernel, record_type
from panda_env.agents.neat.genetics.genes import draw_link, draw_node
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS

NODE = record_type(
    ("key", np.int64),
    *((name, np.float64) for name in ("bias", "response", "time_constant")),
    *((name, np.uint8) for name in ("activation", "aggregation")),
)
LINK = record_type(
    *((name, np.int64) for name in ("source", "target", "innovation")),
    ("weight", np.float64),
    ("enabled", np.bool_),
)
SPAN = record_type(
    ("key", np.int64),
    *((name, np.int64) for name in ("first_node", "stop_node", "first_link", "stop_link")),
)


class PlainGenome(NamedTuple):
    """A genome in Python's own types: a row a gene, with the fields of `NODE` or `LINK`."""

    key: int
    nodes: Sequence[Sequence[Any]]  # with their functions by name
    links: Sequence[Sequence[Any]]

    @classmethod
    def of(cls, genome: Any) -> "PlainGenome":
        """From one of neat-python's."""
        nodes = [
            (key, node.bias, node.response, node.time_constant, node.activation, node.aggregation)
            for key, node in genome.nodes.items()
        ]
        links = [
            (*ends, link.innovation, link.weight, link.enabled)
            for ends, link in genome.connections.items()
        ]
        return cls(genome.key, nodes, links)

    def for_neat_python(self, config: Any) -> Any:
        genome, kinds = config.genome_type(self.key), config.genome_config
        for key, *attributes in self.nodes:
            node = genome.nodes[key] = kinds.node_gene_type(key)
            node.bias, node.response, node.time_constant = attributes[:3]
            node.activation, node.aggregation = attributes[3:]
        for source, target, innovation, weight, enabled in self.links:
            link = kinds.connection_gene_type((source, target), innovation=innovation)
            link.weight, link.enabled = weight, enabled
            genome.connections[link.key] = link
        return genome


class Genomes(NamedTuple):
    spans: Array  # a `SPAN` a genome, which says where its genes lie
    nodes: Array
    links: Array

    @classmethod
    def of(cls, genomes: Iterable[PlainGenome]) -> "Genomes":
        spans = []
        nodes: list[tuple[Any, ...]] = []
        links: list[tuple[Any, ...]] = []
        for key, own_nodes, own_links in genomes:
            first_node, first_link = len(nodes), len(links)
            nodes += [
                (*numbers, ACTIVATIONS.index(activation), AGGREGATIONS.index(aggregation))
                for *numbers, activation, aggregation in own_nodes
            ]
            links += map(tuple, own_links)
            spans.append((key, first_node, len(nodes), first_link, len(links)))
        return cls(np.array(spans, SPAN), np.array(nodes, NODE), np.array(links, LINK))

    @classmethod
    def with_room(cls, genomes: int, nodes: int, links: int) -> "Genomes":
        return cls(np.empty(genomes, SPAN), np.empty(nodes, NODE), np.empty(links, LINK))

    def trimmed(self) -> "Genomes":
        """Without the room that was not needed."""
        _, _, nodes, _, links = self.spans[-1].item()
        return Genomes(self.spans, self.nodes[:nodes], self.links[:links])

    @property
    def keys(self) -> Array:
        return self.spans["key"]

    def plain(self, index: int) -> PlainGenome:
        key, first_node, stop_node, first_link, stop_link = self.spans[index].item()
        nodes = [
            (*numbers, ACTIVATIONS[activation], AGGREGATIONS[aggregation])
            for *numbers, activation, aggregation in self.nodes[first_node:stop_node].tolist()
        ]
        return PlainGenome(key, nodes, self.links[first_link:stop_link].tolist())


@inline
def node_slice(span: Record) -> slice:
    return slice(span.first_node, span.stop_node)


@inline
def link_slice(span: Record) -> slice:
    return slice(span.first_link, span.stop_link)


@inline
def find_node(nodes: Array, key: int) -> int:
    """Its index, or -1."""
    for index in range(len(nodes)):
        if nodes[index].key == key:
            return index
    return -1


ABSENT = -1
_ENTRY = record_type(("source", np.int64), ("target", np.int64), ("number", np.int64))


@kernel
def pair_table(most: int) -> Array:
    """An empty table with room for `most` pairs."""
    size = 16
    while size < 3 * most:
        size *= 2
    table = np.empty(size, _ENTRY)
    for place in range(size):
        table[place].number = ABSENT
    return table


@inline
def entry_for(table: Array, source: int, target: int) -> Record:
    """The pair's entry or, with the number `ABSENT`, the one that it would take."""
    place = (source * 0x9E3779B1 + target * 0x85EBCA6B) >> 12
    while True:
        entry = table[np.uint64(place & (len(table) - 1))]
        if entry.number == ABSENT or (entry.source == source and entry.target == target):
            return entry
        place += 1


COUNTERS = record_type(
    *((name, np.int64) for name in ("next_genome", "next_node", "last_innovation"))
)


class OffspringBuffer(NamedTuple):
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
def name_child(nursery: OffspringBuffer, child: Record) -> None:
    child.key = nursery.counters.next_genome
    nursery.counters.next_genome += 1


@lean_kernel
def add_node(nursery: OffspringBuffer, child: Record, is_hidden: bool) -> Record:
    """Outputs come first, and are numbered from 0."""
    node = nursery.nodes[child.stop_node]
    node.key = nursery.counters.next_node if is_hidden else child.stop_node - child.first_node
    nursery.counters.next_node += is_hidden
    child.stop_node += 1
    draw_node(node, nursery.parameters, nursery.twister)
    return node


@lean_kernel
def add_link(nursery: OffspringBuffer, child: Record, source: int, target: int) -> Record:
    link, known = nursery.links[child.stop_link], entry_for(nursery.innovations, source, target)
    if known.number == ABSENT:
        nursery.counters.last_innovation += 1
        known.source, known.target = source, target
        known.number = nursery.counters.last_innovation
    link.source, link.target, link.innovation = source, target, known.number
    child.stop_link += 1
    draw_link(link, nursery.parameters, nursery.twister)
    return link
