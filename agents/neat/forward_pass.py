"""Networks in flat arrays, and the kernel that runs one on many lanes of sensors at once.

It repeats neat-python's arithmetic operation for operation, so nothing here may be reordered.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from panda_env._util.compiled import Array, Record, inline, lean_kernel
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS, INPUTS, OUTPUTS, Network
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import SENSORS

_CLAMPED, _IDENTITY, _RELU, _ABS, _HAT, _SQUARE, _LELU, _INV, _CUBE = range(9)
_SIGMOID, _TANH, _SIN, _GAUSS, _ELU, _SELU, _SOFTPLUS, _LOG, _EXP = range(9, len(ACTIVATIONS))
_SUM, _MEAN, _PRODUCT, _MAX, _MIN, _MAXABS, _MEDIAN = range(len(AGGREGATIONS))

_NETWORK = np.dtype([(name, np.int64) for name in ("first", "stop", "slots", "recurrent")])
_NODE = np.dtype(
    [
        *((name, np.int64) for name in ("slot", "activation", "aggregation", "first", "stop")),
        *((name, np.float64) for name in ("bias", "response")),
    ]
)


class Brains(NamedTuple):
    """Many networks. Values live in slots: the sensors, then the outputs, then the rest."""

    networks: Array  # each owns `nodes[first:stop]`
    nodes: Array  # each owns the links `first..stop - 1`
    sources: Array  # a slot a link
    weights: Array

    @classmethod
    def of(cls, networks: Iterable[Network]) -> "Brains":
        table, nodes = [], []
        sources: list[int] = []
        weights: list[float] = []
        for network in networks:
            slots = {key: slot for slot, key in enumerate(INPUTS + OUTPUTS)}
            for key, activation, aggregation, bias, response, links in network.nodes:
                first = len(sources)
                sources += [slots.setdefault(source, len(slots)) for source, _ in links]
                weights += [weight for _, weight in links]
                kinds = ACTIVATIONS.index(activation), AGGREGATIONS.index(aggregation)
                slot = slots.setdefault(key, len(slots))
                nodes.append((slot, *kinds, first, len(sources), bias, response))
            table.append(
                (len(nodes) - len(network.nodes), len(nodes), len(slots), network.recurrent)
            )
        links_table = np.array(sources, np.uint32), np.array(weights, np.float64)
        return cls(np.array(table, _NETWORK), np.array(nodes, _NODE), *links_table)

    def memory(self, lanes: int) -> tuple[Array, Array]:
        """Zeroed `values` and `results` for `think`, large enough for any of the networks."""
        slots = int(self.networks["slots"].max(initial=0))
        return np.zeros((slots, lanes)), np.zeros((slots, lanes))


@inline
def _clamp(z: float, bound: float) -> float:
    z = z if z < bound else bound
    return z if z > -bound else -bound


@lean_kernel
def _activate(kind: int, z: float) -> float:
    if kind == _SIGMOID:
        return 1.0 / (1.0 + math.exp(-_clamp(5.0 * z, 60.0)))
    if kind == _TANH:
        return math.tanh(_clamp(2.5 * z, 60.0))
    if kind == _RELU:
        return z if z > 0.0 else 0.0
    if kind == _ABS:
        return abs(z)
    if kind == _HAT:
        return 1 - abs(z) if abs(z) < 1 else 0.0
    if kind == _SQUARE:
        return z * z
    if kind == _CUBE:
        return math.pow(z, 3.0)
    if kind == _LELU:
        return z if z > 0.0 else 0.005 * z
    if kind == _INV:
        return 1.0 / z if z != 0.0 else 0.0
    if kind == _SIN:
        return math.sin(_clamp(5.0 * z, 60.0))
    if kind == _GAUSS:
        return math.exp(-5.0 * _clamp(z, 3.4) ** 2)
    if kind == _ELU:
        return z if z > 0.0 else math.exp(z) - 1
    if kind == _SELU:
        scale, alpha = 1.0507009873554805, 1.6732632423543772
        return scale * z if z > 0.0 else scale * alpha * (math.exp(z) - 1)
    if kind == _SOFTPLUS:
        return 0.2 * math.log(1 + math.exp(_clamp(5.0 * z, 60.0)))
    if kind == _LOG:
        return math.log(z if z > 1e-7 else 1e-7)
    return math.exp(_clamp(z, 60.0))


@lean_kernel
def _ranked(rank: int, sources: Array, weights: Array, values: Array) -> float:
    """The input that sorting would put at `rank`, found by counting so as to need no memory."""
    for candidate in range(len(sources)):
        value, below, up_to = values[sources[candidate]] * weights[candidate], 0, 0
        for link in range(len(sources)):
            below += values[sources[link]] * weights[link] < value
            up_to += values[sources[link]] * weights[link] <= value
        if below <= rank < up_to:
            return float(value)
    return math.nan


@lean_kernel
def _aggregate(kind: int, sources: Array, weights: Array, values: Array) -> float:
    """Any aggregation but the sum, in one lane."""
    count = len(sources)
    if count == 0:
        return 1.0 if kind == _PRODUCT else 0.0
    if kind == _MEDIAN:
        upper = _ranked(count // 2, sources, weights, values)
        return (
            upper if count % 2 else (_ranked(count // 2 - 1, sources, weights, values) + upper) / 2
        )
    result: float = values[sources[0]] * weights[0]
    for link in range(1, count):
        value = values[sources[link]] * weights[link]
        if kind == _MEAN:
            result += value
        elif kind == _PRODUCT:
            result *= value
        elif (
            (kind == _MAX and value > result)
            or (kind == _MIN and value < result)
            or (kind == _MAXABS and abs(value) > abs(result))
        ):
            result = value
    return result / count if kind == _MEAN else result


@inline
def _publish(values: Array, results: Array, slot: int, lanes: int) -> None:
    for lane in range(lanes):
        values[np.uint64(slot), lane] = results[np.uint64(slot), lane]


@lean_kernel
def think(
    network: Record,
    nodes: Array,
    sources: Array,
    weights: Array,
    values: Array,
    results: Array,
    lanes: int,
    live: int,
) -> None:
    """Update `values[slot, lane]` once. Only lanes whose bit is set in `live` have to be right."""
    for node in nodes[network.first : network.stop]:
        total = results[node.slot]
        feeds, strengths = sources[node.first : node.stop], weights[node.first : node.stop]
        if node.aggregation == _SUM:
            total[:lanes] = 0.0
            for link in range(len(feeds)):
                source, weight = values[feeds[link]], strengths[link]
                for lane in range(lanes):
                    total[lane] += source[lane] * weight
        else:
            for lane in range(lanes):
                total[lane] = _aggregate(node.aggregation, feeds, strengths, values[:, lane])
        bias, response = node.bias, node.response
        for lane in range(lanes):
            total[lane] = bias + response * total[lane]
        if node.activation == _CLAMPED:
            for lane in range(lanes):
                total[lane] = _clamp(total[lane], 1.0)
        elif node.activation != _IDENTITY:
            for lane in range(lanes):
                if live >> lane & 1:
                    total[lane] = _activate(node.activation, total[lane])
        if not network.recurrent:
            _publish(values, results, node.slot, lanes)
    if network.recurrent:  # nodes see each other a step late
        for node in nodes[network.first : network.stop]:
            _publish(values, results, node.slot, lanes)


@inline
def choose(values: Array, lane: int) -> int:
    """The action with the largest output, the first on a tie."""
    forward, left = values[SENSORS + FORWARD, lane], values[SENSORS + LEFT, lane]
    action, best = LEFT if left > forward else FORWARD, left if left > forward else forward
    return RIGHT if values[SENSORS + RIGHT, lane] > best else action


@lean_kernel
def decide(
    networks: Array,
    nodes: Array,
    sources: Array,
    weights: Array,
    values: Array,
    results: Array,
    observation: Array,
) -> int:
    """The first network's action for one observation."""
    for sensor in range(SENSORS):
        values[sensor, 0] = observation[sensor]
    think(networks[0], nodes, sources, weights, values, results, values.shape[1], 1)
    return choose(values, 0)
