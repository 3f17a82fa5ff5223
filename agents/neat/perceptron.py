"""Multilayer perceptrons from flat weights, as the networks that NEAT's kernels play."""

import itertools
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.checks import finite_array, whole_number
from panda_env._util.jit import Array
from panda_env.agents.neat.forward import DENSE_GROUP, FOLLOWS_DENSE, LEADS_DENSE, Networks, dense
from panda_env.agents.neat.network import ACTIONS, ROWS, Network, Node
from panda_env.engine.rules import WIDTHS
from panda_env.errors import InputError

MAX_WEIGHTS = 200_000_000  # of a population
_MAX_UNITS, _MAX_LAYERS = 1024, 16
_TANH_SLOPE = 2.5  # neat-python's tanh is tanh(2.5 z)


def perceptron(weights: Any, hidden: Sequence[int]) -> Network:
    """One row of weights, whose length tells the sensors from the crumbs."""
    row = finite_array("`weights`", weights)
    layers = {name: _layers(inputs, hidden) for name, inputs in WIDTHS.items()}
    for sizes in (_layers(inputs, hidden) for inputs in ROWS):
        if row.shape == (_count(sizes),):
            return _network(row.tolist(), sizes, 1 / _TANH_SLOPE)
    wanted = " or ".join(f"({_count(sizes)},) for the {name}" for name, sizes in layers.items())
    raise InputError(
        f"with hidden={tuple(hidden)}, `weights` must have the shape {wanted}, not {row.shape}"
    )


def perceptrons(weights: Any, hidden: Sequence[int], inputs: int) -> Networks:
    """A network for each row of `weights`."""
    rows, sizes = finite_array("`weights`", weights), _layers(inputs, hidden)
    if rows.shape[1:] != (count := _count(sizes),):
        raise InputError(
            f"with {inputs} inputs and hidden={tuple(hidden)}, `weights` must have the shape "
            f"(population, {count}), not {rows.shape}"
        )
    if rows.size > MAX_WEIGHTS:
        raise InputError(f"{rows.size:,} `weights` pass the limit of {MAX_WEIGHTS:,} at once")
    dense.require()
    # Its weights and biases are their own places in a row.
    one = Networks.of([_network(range(count), sizes, 1)])
    units = [unit for size in sizes[1:-1] for unit in range(size)]
    one.nodes["activation"][: len(units)] = [
        FOLLOWS_DENSE if n % DENSE_GROUP else LEADS_DENSE for n in units
    ]
    spans, nodes = (np.tile(table, (len(rows), 1)) for table in (one.spans, one.nodes))
    nodes["bias"] = rows[:, one.nodes["bias"].astype(int)]
    for table, owned in ((spans, one.nodes), (nodes, one.sources)):
        for end in ("first", "stop"):
            table[end] += np.arange(len(rows), dtype=np.uint32)[:, None] * len(owned)
    connections: Array = rows.take(one.weights.astype(int), axis=1)
    sources = np.tile(one.sources, len(rows))
    return Networks(spans.ravel(), nodes.ravel(), sources, connections.ravel(), inputs)


def _layers(inputs: int, hidden: Any) -> list[int]:
    if not isinstance(hidden, list | tuple) or len(hidden) > _MAX_LAYERS:
        raise InputError(
            f"`hidden` must list the sizes of up to {_MAX_LAYERS} layers, like (8,), "
            f"not {reprlib.repr(hidden)}"
        )
    return [inputs, *(whole_number("each of `hidden`", n, 1, _MAX_UNITS) for n in hidden), ACTIONS]


def _count(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(sizes))


def _network(weights: Sequence[float], sizes: Sequence[int], scale: float) -> Network:
    """Each layer takes its matrix and then its bias. `scale` multiplies a hidden node's sum."""
    network, values, keys = Network(False, [], sizes[0]), iter(weights), itertools.count(ACTIONS)
    sources = network.input_keys
    for layer, size in enumerate(sizes[1:], start=2):
        is_last = layer == len(sizes)
        targets = network.output_keys if is_last else tuple(itertools.islice(keys, size))
        matrix = [[(source, next(values)) for source in sources] for _ in targets]
        activation, factor = ("identity", 1.0) if is_last else ("tanh", scale)
        for key, row in zip(targets, matrix, strict=True):
            network.nodes.append(Node(key, activation, "sum", factor * next(values), factor, row))
        sources = targets
    return network
