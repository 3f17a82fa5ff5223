"""Genes, genomes of any size end to end in arrays, and the buffer that offspring are built in."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.jit import Array, Record, inline, kernel, lean_kernel, record_type
from panda_env.agents.neat.genetics.cpython_compat import gauss, random_below, random_float
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS

NODE_GENE = record_type(
    ("key", np.int64),
    *((name, np.float64) for name in ("bias", "response", "time_constant")),
    *((name, np.uint8) for name in ("activation", "aggregation")),
)
CONNECTION_GENE = record_type(
    *((name, np.int64) for name in ("source", "target", "innovation")),
    ("weight", np.float64),
    ("enabled", np.bool_),
)
SPAN = record_type(  # where a genome's node genes and connection genes lie
    ("key", np.int64),
    *((name, np.int64) for name in ("first_node", "stop_node", "first_conn", "stop_conn")),
)

ABSENT = -1
_ENTRY = record_type(("source", np.int64), ("target", np.int64), ("number", np.int64))

COUNTERS = record_type(
    *((name, np.int64) for name in ("next_genome", "next_node", "last_innovation"))
)

_AT_RANDOM = -1  # as a default
MAX_OPTIONS = 256

_FLOAT_KEYS = (
    *("init_mean", "init_stdev", "min_value", "max_value"),
    *("mutate_rate", "mutate_power", "replace_rate"),
)
_FLOAT_NAMES = ("weight", "bias", "response", "time_constant")
_NUMBERS = (
    *("enabled_mutate_rate", "enabled_rate_to_true_add", "enabled_rate_to_false_add"),
    *("node_add_prob", "node_delete_prob", "conn_add_prob", "conn_delete_prob"),
    *("compatibility_disjoint_coefficient", "compatibility_weight_coefficient"),
)
_COUNTS = ("num_inputs", "num_outputs", "num_hidden")
_FLAGS = ("feed_forward", "single_structural_mutation")

_FLOAT_ATTRIBUTE = record_type(
    *((key, np.float64) for key in _FLOAT_KEYS), ("is_uniform", np.bool_)
)
_FUNCTION_ATTRIBUTE = record_type(
    ("default", np.int64),
    ("mutate_rate", np.float64),
    ("count", np.int64),
    ("options", np.uint8, MAX_OPTIONS),
)
_PARAMETERS = record_type(
    *((name, _FLOAT_ATTRIBUTE) for name in _FLOAT_NAMES),
    *((name, _FUNCTION_ATTRIBUTE) for name in ("activation", "aggregation")),
    *((key, np.float64) for key in _NUMBERS),
    *((key, np.int64) for key in _COUNTS),
    *((key, np.bool_) for key in _FLAGS),
    ("surer", np.bool_),  # `structural_mutation_surer`
    ("enabled_default", np.int64),
    # The rest spells out `initial_connection`.
    ("from_one_input", np.bool_),
    ("to_hidden", np.bool_),
    ("is_direct", np.bool_),
    ("is_partial", np.bool_),
    ("fraction", np.float64),  # of the possible connections
)


class PlainGenome(NamedTuple):
    """A genome in Python's own types. A gene is a tuple of the fields of its record type."""

    key: int
    nodes: Sequence[Sequence[Any]]  # with their functions by name
    links: Sequence[Sequence[Any]]  # the connection genes, under their name in a checkpoint

    def for_neat_python(self, config: Any) -> Any:
        genome, genome_config = config.genome_type(self.key), config.genome_config
        for key, *attributes in self.nodes:
            node = genome.nodes[key] = genome_config.node_gene_type(key)
            node.bias, node.response, node.time_constant = attributes[:3]
            node.activation, node.aggregation = attributes[3:]
        for source, target, innovation, weight, enabled in self.links:
            connection = genome_config.connection_gene_type((source, target), innovation=innovation)
            connection.weight, connection.enabled = weight, enabled
            genome.connections[connection.key] = connection
        return genome


class Genomes(NamedTuple):
    spans: Array  # `SPAN` (genomes,)
    nodes: Array  # `NODE_GENE` (nodes,)
    connections: Array  # `CONNECTION_GENE` (connections,)

    @classmethod
    def of(cls, genomes: Iterable[PlainGenome]) -> "Genomes":
        spans = []
        nodes: list[tuple[Any, ...]] = []
        connections: list[tuple[Any, ...]] = []
        for key, own_nodes, own_connections in genomes:
            first_node, first_conn = len(nodes), len(connections)
            nodes += [
                (*numbers, ACTIVATIONS.index(activation), AGGREGATIONS.index(aggregation))
                for *numbers, activation, aggregation in own_nodes
            ]
            connections += map(tuple, own_connections)
            spans.append((key, first_node, len(nodes), first_conn, len(connections)))
        genes = np.array(nodes, NODE_GENE), np.array(connections, CONNECTION_GENE)
        return cls(np.array(spans, SPAN), *genes)

    @classmethod
    def empty(cls, genomes: int, nodes: int, connections: int) -> "Genomes":
        genes = np.empty(nodes, NODE_GENE), np.empty(connections, CONNECTION_GENE)
        return cls(np.empty(genomes, SPAN), *genes)

    def trimmed(self) -> "Genomes":
        """Without the unused ends of the gene arrays."""
        _, _, nodes, _, connections = self.spans[-1].item()
        return Genomes(self.spans, self.nodes[:nodes], self.connections[:connections])

    @property
    def keys(self) -> Array:
        return self.spans["key"]

    def plain(self, index: int) -> PlainGenome:
        key, first_node, stop_node, first_conn, stop_conn = self.spans[index].item()
        nodes = [
            (*numbers, ACTIVATIONS[activation], AGGREGATIONS[aggregation])
            for *numbers, activation, aggregation in self.nodes[first_node:stop_node].tolist()
        ]
        return PlainGenome(key, nodes, self.connections[first_conn:stop_conn].tolist())


class OffspringBuffer(NamedTuple):
    """What building a generation needs. `nodes` and `connections` are the offspring's arrays."""

    parameters: Record
    rng: Record
    counters: Record  # `COUNTERS`
    innovations: Array  # a `pair_table`: the innovation numbers of this generation's connections
    nodes: Array
    connections: Array


def parameters_of(config: Any) -> Record:
    """neat-python's `genome_config`, as a record that kernels can read."""
    enabled, start = str(config.enabled_default).lower(), config.initial_connection
    is_partial = start.startswith("partial")
    values = (
        *(_float_attribute(config, name) for name in _FLOAT_NAMES),
        _function_attribute(config, "activation", ACTIVATIONS),
        _function_attribute(config, "aggregation", AGGREGATIONS),
        *(getattr(config, key) for key in _NUMBERS + _COUNTS),
        *(bool(getattr(config, key)) for key in _FLAGS),
        bool(config.check_structural_mutation_surer()),
        _AT_RANDOM if enabled in ("random", "none") else enabled in ("1", "on", "yes", "true"),
        start.startswith("fs_neat"),
        start == "fs_neat_hidden",
        start.endswith("_direct"),
        is_partial,
        config.connection_fraction if is_partial else float(start != "unconnected"),
    )
    return np.array([values], _PARAMETERS)[0]


@lean_kernel
def init_node(node: Record, parameters: Record, rng: Record) -> None:
    node.bias = init_float(parameters.bias, rng)
    node.response = init_float(parameters.response, rng)
    node.activation = _init_function(parameters.activation, rng)
    node.aggregation = _init_function(parameters.aggregation, rng)
    node.time_constant = init_float(parameters.time_constant, rng)


@lean_kernel
def init_connection(connection: Record, parameters: Record, rng: Record) -> None:
    connection.weight, default = init_float(parameters.weight, rng), parameters.enabled_default
    connection.enabled = random_float(rng) < 0.5 if default == _AT_RANDOM else default == 1


@lean_kernel
def init_float(config: Record, rng: Record) -> float:
    if not config.is_uniform:
        return clamped(gauss(rng, config.init_mean, config.init_stdev), config)
    low: float = max(config.min_value, config.init_mean - 2 * config.init_stdev)
    high: float = min(config.max_value, config.init_mean + 2 * config.init_stdev)
    return low + (high - low) * random_float(rng)


@inline
def clamped(value: float, config: Record) -> float:
    value = config.max_value if value > config.max_value else value
    return config.min_value if value < config.min_value else value


@lean_kernel
def _init_function(function: Record, rng: Record) -> int:
    if function.default == _AT_RANDOM:
        return int(function.options[random_below(rng, function.count)])
    return int(function.default)


def _float_attribute(config: Any, name: str) -> tuple[Any, ...]:
    is_uniform = getattr(config, f"{name}_init_type").lower() == "uniform"
    return *(getattr(config, f"{name}_{key}") for key in _FLOAT_KEYS), is_uniform


def _function_attribute(config: Any, kind: str, names: Sequence[str]) -> tuple[Any, ...]:
    default = getattr(config, f"{kind}_default")
    options = [names.index(name) for name in getattr(config, f"{kind}_options")]
    return (
        names.index(default) if default in names else _AT_RANDOM,
        getattr(config, f"{kind}_mutate_rate"),
        len(options),
        options + [0] * (MAX_OPTIONS - len(options)),
    )


@inline
def node_slice(span: Record) -> slice:
    return slice(span.first_node, span.stop_node)


@inline
def connection_slice(span: Record) -> slice:
    return slice(span.first_conn, span.stop_conn)


@inline
def find_node(nodes: Array, key: int) -> int:
    """Its index, or -1."""
    for index in range(len(nodes)):
        if nodes[index].key == key:
            return index
    return -1


@inline
def begin_child(offspring: Genomes, index: int) -> Record:
    """The span of a child that has no genes yet."""
    child = offspring.spans[index]
    child.first_node = child.stop_node = offspring.spans[index - 1].stop_node if index else 0
    child.first_conn = child.stop_conn = offspring.spans[index - 1].stop_conn if index else 0
    return child


@inline
def assign_key(buffer: OffspringBuffer, child: Record) -> None:
    child.key = buffer.counters.next_genome
    buffer.counters.next_genome += 1


@lean_kernel
def add_node(buffer: OffspringBuffer, child: Record, is_hidden: bool) -> Record:
    """Append a new node gene. Outputs come first, and are numbered from 0."""
    node = buffer.nodes[child.stop_node]
    node.key = buffer.counters.next_node if is_hidden else child.stop_node - child.first_node
    buffer.counters.next_node += is_hidden
    child.stop_node += 1
    init_node(node, buffer.parameters, buffer.rng)
    return node


@lean_kernel
def add_connection(buffer: OffspringBuffer, child: Record, source: int, target: int) -> Record:
    """Append a new connection gene. Equal ones of a generation share an innovation number."""
    connection = buffer.connections[child.stop_conn]
    entry = entry_for(buffer.innovations, source, target)
    if entry.number == ABSENT:
        buffer.counters.last_innovation += 1
        entry.source, entry.target = source, target
        entry.number = buffer.counters.last_innovation
    connection.source, connection.target, connection.innovation = source, target, entry.number
    child.stop_conn += 1
    init_connection(connection, buffer.parameters, buffer.rng)
    return connection


@kernel
def pair_table(most: int) -> Array:
    """An empty hash table from `(source, target)` to a number, for up to `most` pairs."""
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
