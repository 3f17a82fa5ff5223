"""A network as plain data, apart from neat-python's objects."""

from collections.abc import Callable
from typing import Any, NamedTuple

from panda_env._util.checks import one_of
from panda_env.engine.sensors import SENSORS, WIDTHS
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
