"""A genome's phenotype as plain data, and neat-python's JSON export format."""

import graphlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from panda_env._util.checks import one_of, whole_number
from panda_env._util.formats import convert
from panda_env.engine.rules import SENSORS, WIDTHS
from panda_env.errors import InputError

ACTIONS = 3
# By a network's number of inputs, the options of the task whose observation has that many values.
ROWS: dict[int, dict[str, Any]] = {
    width + extra: {"observation": name, **trials}
    for name, width in WIDTHS.items()
    for extra, trials in enumerate(({}, {"trials": 2}))
}

ACTIVATIONS = (
    *("clamped", "identity", "relu", "abs", "hat", "square", "lelu", "inv", "cube"),
    *("sigmoid", "tanh", "sin", "gauss", "elu", "selu", "softplus", "log", "exp"),
)
AGGREGATIONS = ("sum", "mean", "product", "max", "min", "maxabs", "median")
FUNCTIONS = {"activation": ACTIVATIONS, "aggregation": AGGREGATIONS}
_EXPORT_VERSION = "1.0"


class Node(NamedTuple):
    key: int
    activation: str
    aggregation: str
    bias: float
    response: float
    connections: list[tuple[int, float]]  # incoming (source, weight), in the order of summation


class Network(NamedTuple):
    """Nodes in the order of evaluation. A source or output that is not among them stays 0."""

    recurrent: bool
    nodes: list[Node]
    inputs: int = SENSORS
    outputs: int = ACTIONS

    @property
    def input_keys(self) -> tuple[int, ...]:
        return tuple(range(-1, -self.inputs - 1, -1))

    @property
    def output_keys(self) -> tuple[int, ...]:
        return tuple(range(self.outputs))

    @property
    def hidden_nodes(self) -> int:
        return sum(node.key >= self.outputs for node in self.nodes)

    @classmethod
    def from_genome(
        cls, genome: Any, config: Any, inputs: int = SENSORS, outputs: int = ACTIONS
    ) -> "Network":
        """The phenotype of one of neat-python's genomes."""
        import neat  # slow to import, and playing a champion does not need it

        genome_config = config.genome_config
        check_shape(genome_config.num_inputs, genome_config.num_outputs, inputs, outputs)
        kind = (
            neat.nn.FeedForwardNetwork if genome_config.feed_forward else neat.nn.RecurrentNetwork
        )
        nodes = []
        for key, activation, aggregation, *rest in kind.create(genome, config).node_evals:
            gene = genome.nodes[key]
            check_built_in("activation", gene.activation, activation)
            check_built_in("aggregation", gene.aggregation, aggregation)
            nodes.append(Node(key, gene.activation, gene.aggregation, *rest))
        return cls(not genome_config.feed_forward, nodes, inputs, outputs)

    def pruned(self) -> "Network":
        """The same behaviour without the nodes and connections that no output depends on."""
        nodes = [_without_zeros(node) if node.aggregation == "sum" else node for node in self.nodes]
        sources = {node.key: [source for source, _ in node.connections] for node in nodes}
        required, stack = set(self.output_keys), list(self.output_keys)
        while stack:
            new = set(sources.get(stack.pop(), ())) - required
            required |= new
            stack += new
        return self._replace(nodes=[node for node in nodes if node.key in required])


def width_of(observation: object, trials: int = 1) -> int:
    """The number of inputs of a network that sees this observation."""
    return WIDTHS[one_of("observation for a network", observation, WIDTHS)] + (trials > 1)


def likely_width(inputs: object) -> int:
    """A network's own number of inputs if an observation has that many, and else the sensors'."""
    return next((width for width in ROWS if width == inputs), SENSORS)


def check_shape(inputs: object, outputs: object, width: int, actions: int = ACTIONS) -> None:
    """Refuse numbers of inputs and outputs that do not fit an observation of this `width`."""
    if (inputs, outputs) != (width, actions):
        others = [name for name, count in WIDTHS.items() if count == inputs != width]
        raise InputError(
            f"the network needs {width} inputs and {actions} outputs, "
            f"but this one has {inputs} and {outputs}"
            + "".join(f'; {inputs} inputs go with `observation="{name}"`' for name in others)
        )


def custom_function_error(kind: str, name: object) -> InputError:
    return InputError(
        f"the custom {kind} {name!r} cannot run in the compiled evaluator; "
        f"neat-python's own can: {', '.join(sorted(FUNCTIONS[kind]))}"
    )


def check_built_in(kind: str, name: str, function: Callable[..., float]) -> None:
    """Refuse a user's function, also one that took over the name of a built-in one."""
    if function.__module__ != f"neat.{kind}s" or function.__name__ != f"{name}_{kind}":
        raise custom_function_error(kind, name)


def _without_zeros(node: Node) -> Node:
    # One connection stays, because a recurrent node with none is not evaluated at all.
    nonzero = [(source, weight) for source, weight in node.connections if weight]
    return node._replace(connections=nonzero or node.connections[:1])


def to_export(network: Network, metadata: dict[str, Any]) -> dict[str, Any]:
    inputs = [Node(key, "identity", "none", 0.0, 1.0, []) for key in network.input_keys]
    return {
        "format_version": _EXPORT_VERSION,
        "network_type": "recurrent" if network.recurrent else "feedforward",
        "metadata": metadata,
        "topology": {
            "num_inputs": network.inputs,
            "num_outputs": network.outputs,
            "input_keys": list(network.input_keys),
            "output_keys": list(network.output_keys),
        },
        "nodes": [
            {
                "id": node.key,
                "type": ("input", "output", "hidden")[
                    (node.key >= 0) + (node.key >= network.outputs)
                ],
                "activation": {"name": node.activation, "custom": False},
                "aggregation": {"name": node.aggregation, "custom": False},
                "bias": node.bias,
                "response": node.response,
            }
            for node in network.nodes + inputs
        ],
        "connections": [
            {"from": source, "to": node.key, "weight": weight, "enabled": True}
            for node in network.nodes
            for source, weight in node.connections
        ],
    }


class _Function(msgspec.Struct):
    name: str
    custom: Any = False


class _InputNode(msgspec.Struct):
    id: int | str


class _Node(_InputNode):
    activation: _Function
    aggregation: _Function
    bias: float
    response: float


class _Connection(msgspec.Struct, rename={"source": "from", "target": "to"}):
    source: int | str
    target: int | str
    weight: float
    enabled: bool | int


class _Topology(msgspec.Struct):
    num_inputs: int
    num_outputs: int
    input_keys: list[int | str]
    output_keys: list[int | str]


class _Header(msgspec.Struct):
    format_version: Any


class _Export(_Header):
    network_type: str
    topology: _Topology
    nodes: list[dict[str, Any]]  # only its `id` tells whether one must be a whole `_Node`
    connections: list[_Connection]


def from_export(data: Any, shape: tuple[int, int] | None = None) -> Network:
    """The network in parsed JSON. Without the `shape` of its inputs and outputs, it takes a row."""
    version = convert(data, _Header).format_version
    if str(version).split(".")[0] != _EXPORT_VERSION[0]:
        raise InputError(f"export format {version} is not {_EXPORT_VERSION}")
    export = convert(data, _Export)
    kind = one_of("network_type", export.network_type, ["feedforward", "recurrent"])
    topology = export.topology
    shape = shape or (likely_width(topology.num_inputs), ACTIONS)
    check_shape(topology.num_inputs, topology.num_outputs, *shape)
    check_shape(len(topology.input_keys), len(topology.output_keys), *shape)
    their_keys = [*topology.input_keys, *topology.output_keys]
    our_keys = [*Network(False, [], *shape).input_keys, *range(shape[1])]
    keys = dict(zip(their_keys, our_keys, strict=True))
    if len(keys) < len(their_keys):
        raise InputError("two of its inputs and outputs share a key")

    def key_of(name: int | str) -> int:
        """Hidden nodes keep their keys, unless the inputs and outputs have unusual ones."""
        if name not in keys:
            is_usual = their_keys == our_keys
            keys[name] = whole_number("a node's id", name, 0) if is_usual else len(keys)
        return keys[name]

    nodes: dict[int, Node] = {}
    for index, entry in enumerate(export.nodes):
        name = convert(entry, _InputNode, place := f"nodes[{index}]").id
        if (key := key_of(name)) in nodes:
            raise InputError(f"node {name} is listed twice")
        if key >= 0:
            nodes[key] = _read_node(key, convert(entry, _Node, place))
    for each in export.connections:
        if each.enabled:
            if (target := key_of(each.target)) not in nodes:
                raise InputError(
                    f"a connection leads to {each.target}, which is no listed hidden or output node"
                )
            nodes[target].connections.append((key_of(each.source), _number("weight", each.weight)))
    if kind == "recurrent":
        return Network(True, [node for node in nodes.values() if node.connections], *shape)
    return Network(False, _topological_order(nodes), *shape)


def _read_node(key: int, node: _Node) -> Node:
    for kind, function in (("activation", node.activation), ("aggregation", node.aggregation)):
        if function.custom or function.name not in FUNCTIONS[kind]:
            raise custom_function_error(kind, function.name)
    numbers = _number("bias", node.bias), _number("response", node.response)
    return Node(key, node.activation.name, node.aggregation.name, *numbers, [])


def _number(name: str, value: float) -> float:
    if not math.isfinite(value):
        raise InputError(f"a {name} must be a finite number, not {value!r}")
    return value


def _topological_order(nodes: dict[int, Node]) -> list[Node]:
    """Sources before their targets. The file's own order is kept if it is one."""
    predecessors = {
        key: [source for source, _ in node.connections if source >= 0]
        for key, node in nodes.items()
    }
    rank = {key: number for number, key in enumerate(nodes)}
    if unknown := {source for sources in predecessors.values() for source in sources} - set(nodes):
        raise InputError(f"a connection comes from {min(unknown)}, which is no listed node")
    if all(rank[source] < rank[key] for key, sources in predecessors.items() for source in sources):
        return list(nodes.values())
    try:
        return [nodes[key] for key in graphlib.TopologicalSorter(predecessors).static_order()]
    except graphlib.CycleError:
        raise InputError("it is marked feedforward, but its connections form a cycle") from None
