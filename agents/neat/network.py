"""A network as plain data, and neat-python's JSON export format."""

import graphlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from panda_env._util.checks import one_of, whole_number
from panda_env._util.stored_json import shaped
from panda_env.engine.rules import SENSORS, WIDTHS
from panda_env.errors import InputError

ACTIONS = 3
OUTPUTS = tuple(range(ACTIONS))

ACTION_NAMES = ("forward", "left", "right")

ACTIVATIONS = (
    *("clamped", "identity", "relu", "abs", "hat", "square", "lelu", "inv", "cube"),
    *("sigmoid", "tanh", "sin", "gauss", "elu", "selu", "softplus", "log", "exp"),
)
AGGREGATIONS = ("sum", "mean", "product", "max", "min", "maxabs", "median")


class Node(NamedTuple):
    key: int
    activation: str
    aggregation: str
    bias: float
    response: float
    links: list[tuple[int, float]]  # source and weight, in the order that they are summed


class Network(NamedTuple):
    """Nodes in the order of evaluation. A source or output that is not among them stays 0."""

    recurrent: bool
    nodes: list[Node]
    inputs: int = SENSORS

    @property
    def input_keys(self) -> tuple[int, ...]:
        return tuple(range(-1, -self.inputs - 1, -1))

    @classmethod
    def from_genome(cls, genome: Any, config: Any, inputs: int = SENSORS) -> "Network":
        import neat  # slow to import, and playing a champion does not need it

        shape = config.genome_config
        check_shape(shape.num_inputs, shape.num_outputs, inputs)
        kind = neat.nn.FeedForwardNetwork if shape.feed_forward else neat.nn.RecurrentNetwork
        nodes = []
        for key, activation, aggregation, *rest in kind.create(genome, config).node_evals:
            gene = genome.nodes[key]
            check_built_in("activation", gene.activation, activation)
            check_built_in("aggregation", gene.aggregation, aggregation)
            nodes.append(Node(key, gene.activation, gene.aggregation, *rest))
        return cls(not shape.feed_forward, nodes, inputs)

    def pruned(self) -> "Network":
        """The same behaviour without the nodes and links that no output depends on."""
        nodes = [_without_zeros(node) if node.aggregation == "sum" else node for node in self.nodes]
        sources = {node.key: [source for source, _ in node.links] for node in nodes}
        needed, waiting = set(OUTPUTS), list(OUTPUTS)
        while waiting:
            fresh = set(sources.get(waiting.pop(), ())) - needed
            needed |= fresh
            waiting += fresh
        return self._replace(nodes=[node for node in nodes if node.key in needed])


def _without_zeros(node: Node) -> Node:
    # One link stays, because a recurrent node with none is not evaluated at all.
    return node._replace(links=[link for link in node.links if link[1]] or node.links[:1])


def width_of(observation: object) -> int:
    """The inputs of a network that sees this observation."""
    return WIDTHS[one_of("observation for a network", observation, WIDTHS)]


def likely_width(inputs: object) -> int:
    """A network's own number of inputs if an observation has that many, and else the sensors'."""
    return next((width for width in WIDTHS.values() if width == inputs), SENSORS)


def check_shape(inputs: object, outputs: object, width: int = SENSORS) -> None:
    """`width` is that of the observation."""
    if (inputs, outputs) != (width, ACTIONS):
        others = [name for name, count in WIDTHS.items() if count == inputs != width]
        raise InputError(
            f"a panda's network needs {width} inputs and {ACTIONS} outputs, "
            f"but this one has {inputs} and {outputs}"
            + "".join(f'; {inputs} inputs go with `observation="{name}"`' for name in others)
        )


def check_built_in(kind: str, name: str, function: Callable[..., float]) -> None:
    """Refuse a user's function, also one that took over the name of a built-in one."""
    if function.__module__ != f"neat.{kind}s" or function.__name__ != f"{name}_{kind}":
        raise custom_function_error(kind, name)


def custom_function_error(kind: str, name: object) -> InputError:
    known = ACTIVATIONS if kind == "activation" else AGGREGATIONS
    return InputError(
        f"the custom {kind} {name!r} cannot run in the compiled evaluator; "
        f"neat-python's own can: {', '.join(sorted(known))}"
    )


_EXPORT_VERSION = "1.0"
_KEY = (int, str)
_FUNCTION = {"name": str}
_NEURON = {"activation": _FUNCTION, "aggregation": _FUNCTION, "bias": float, "response": float}
_EXPORT = {
    "network_type": str,
    "metadata?": {"panda_maze?": {"observation?": str}},
    "topology": {
        "num_inputs": int,
        "num_outputs": int,
        "input_keys": [_KEY],
        "output_keys": [_KEY],
    },
    "nodes": [{"id": _KEY}],
    "connections": [{"from": _KEY, "to": _KEY, "weight": float, "enabled": (bool, int)}],
}


def to_export(network: Network, metadata: dict[str, Any]) -> dict[str, Any]:
    inputs = [Node(key, "identity", "none", 0.0, 1.0, []) for key in network.input_keys]
    return {
        "format_version": _EXPORT_VERSION,
        "network_type": "recurrent" if network.recurrent else "feedforward",
        "metadata": metadata,
        "topology": {
            "num_inputs": network.inputs,
            "num_outputs": len(OUTPUTS),
            "input_keys": list(network.input_keys),
            "output_keys": list(OUTPUTS),
        },
        "nodes": [
            {
                "id": node.key,
                "type": "input" if node.key < 0 else "output" if node.key in OUTPUTS else "hidden",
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
            for source, weight in node.links
        ],
    }


def from_export(data: Any) -> Network:
    """Its inputs are those of the observation that it names, if it names one."""
    shaped(data, {"format_version": object})
    if str(data["format_version"]).split(".")[0] != _EXPORT_VERSION[0]:
        raise InputError(f"export format {data['format_version']} is not {_EXPORT_VERSION}")
    shaped(data, _EXPORT)
    kind = one_of("network_type", data["network_type"], ["feedforward", "recurrent"])
    topology = data["topology"]
    named = data.get("metadata", {}).get("panda_maze", {}).get("observation")
    inputs = likely_width(topology["num_inputs"]) if named is None else width_of(named)
    check_shape(topology["num_inputs"], topology["num_outputs"], inputs)
    check_shape(len(topology["input_keys"]), len(topology["output_keys"]), inputs)
    ends = [*topology["input_keys"], *topology["output_keys"]]
    our_ends = [*Network(False, [], inputs).input_keys, *OUTPUTS]
    keys: dict[Any, int] = dict(zip(ends, our_ends, strict=True))
    if len(keys) < len(ends):
        raise InputError("two of its inputs and outputs share a key")

    def key_of(name: object) -> int:
        """Hidden nodes keep their numbers, unless the file numbers its ends in another way."""
        if name not in keys:
            usual = ends == our_ends
            keys[name] = whole_number("a node's id", name, 0) if usual else len(keys)
        return keys[name]

    nodes: dict[int, Node] = {}
    for entry in data["nodes"]:
        if (key := key_of(entry["id"])) in nodes:
            raise InputError(f"node {entry['id']} is listed twice")
        if key >= 0:
            shaped(entry, _NEURON, f"node {entry['id']}")
            functions = _function(entry, "activation"), _function(entry, "aggregation")
            nodes[key] = Node(
                key, *functions, _number(entry, "bias"), _number(entry, "response"), []
            )
    for link in data["connections"]:
        if link["enabled"]:
            if (target := key_of(link["to"])) not in nodes:
                raise InputError(f"a connection leads to {link['to']}, which is no listed neuron")
            nodes[target].links.append((key_of(link["from"]), _number(link, "weight")))
    if kind == "recurrent":
        return Network(True, [node for node in nodes.values() if node.links], inputs)
    return Network(False, _sources_first(nodes), inputs)


def _function(entry: Any, kind: str) -> str:
    name = entry[kind]["name"]
    if entry[kind].get("custom") or name not in (
        ACTIVATIONS if kind == "activation" else AGGREGATIONS
    ):
        raise custom_function_error(kind, name)
    return str(name)


def _number(entry: Any, field: str) -> float:
    value = entry[field]
    if not math.isfinite(value):
        raise InputError(f"a {field} must be a finite number, not {value!r}")
    return float(value)


def _sources_first(nodes: dict[int, Node]) -> list[Node]:
    needs = {
        key: [source for source, _ in node.links if source >= 0] for key, node in nodes.items()
    }
    rank = {key: number for number, key in enumerate(nodes)}
    if unknown := {source for sources in needs.values() for source in sources} - set(nodes):
        raise InputError(f"a connection comes from {min(unknown)}, which is no listed node")
    if all(rank[source] < rank[key] for key, sources in needs.items() for source in sources):
        return list(nodes.values())
    try:
        return [nodes[key] for key in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError:
        raise InputError("it is marked feedforward, but its connections form a cycle") from None
