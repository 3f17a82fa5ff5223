"""Networks in flat arrays, and the forward pass of one on a SIMD vector of observations.

It repeats neat-python's arithmetic operation for operation, so nothing here may be reordered.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from panda_env._util.jit import (
    Array,
    Linked,
    OwnsItsArrays,
    Record,
    aligned_zeros,
    inline,
    lean_kernel,
    record_type,
    starts_in_python,
    trailing_zeros,
)
from panda_env._util.simd import (
    SIMD_WIDTH,
    Vector,
    broadcast,
    clamp,
    divide,
    load,
    maximum,
    multiply,
    multiply_add,
    store,
)
from panda_env.agents.inputs import Inputs
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS, Network
from panda_env.engine.rules import FORWARD, LEFT, RIGHT

_CLAMPED, _IDENTITY, _RELU, _ABS, _HAT, _SQUARE, _LELU, _INV, _CUBE = range(9)
_SIGMOID, _TANH, _SIN, _GAUSS, _ELU, _SELU, _SOFTPLUS, _LOG, _EXP = range(9, len(ACTIVATIONS))
# For perceptrons: the first of up to four tanh units with the same sources, and the others.
LEADS_DENSE, FOLLOWS_DENSE, DENSE_GROUP = len(ACTIVATIONS), len(ACTIVATIONS) + 1, 4
SUM, _MEAN, _PRODUCT, _MAX, _MIN, _MAXABS, _MEDIAN = range(len(AGGREGATIONS))

# tanh(z / 8) is about z × the first polynomial in z² ÷ the second, highest powers first.
_PADE_ODD = 1.0, 378.0 * 8**2, 17325.0 * 8**4, 135135.0 * 8**6
_PADE_EVEN = 28.0 * 8, 3150.0 * 8**3, 62370.0 * 8**5, 135135.0 * 8**7

_NETWORK = record_type(*((name, np.uint32) for name in ("first", "stop", "rows", "recurrent")))
_NODE = record_type(
    *((name, np.float64) for name in ("bias", "response")),
    *((name, np.uint32) for name in ("row", "first", "stop")),
    *((name, np.uint8) for name in ("activation", "aggregation")),
)


class Networks(NamedTuple):
    """Many phenotypes. Each node's value has a row: the outputs, the inputs, then the rest."""

    spans: Array  # `_NETWORK` (networks,): each owns `nodes[first:stop]`
    nodes: Array  # `_NODE` (nodes,): each owns the connections `first:stop`
    sources: Array  # uint32 (connections,): the row that each reads
    weights: Array  # float64 (connections,)
    inputs: int  # of each network

    @classmethod
    def of(cls, networks: Iterable[Network]) -> "Networks":
        spans, inputs = [], 0
        nodes: list[tuple[float, ...]] = []
        sources: list[int] = []
        weights: list[float] = []
        for network in networks:
            rows = {key: row for row, key in enumerate(network.output_keys + network.input_keys)}
            first_node, inputs = len(nodes), network.inputs
            for key, activation, aggregation, bias, response, connections in network.nodes:
                first = len(sources)
                sources += [rows.setdefault(source, len(rows)) for source, _ in connections]
                weights += [weight for _, weight in connections]
                kinds = ACTIVATIONS.index(activation), AGGREGATIONS.index(aggregation)
                row = rows.setdefault(key, len(rows))
                nodes.append((bias, response, row, first, len(sources), *kinds))
            spans.append((first_node, len(nodes), len(rows), network.recurrent))
        tables = np.array(spans, _NETWORK), np.array(nodes, _NODE)
        return cls(*tables, np.array(sources, np.uint32), np.array(weights, np.float64), inputs)

    @classmethod
    def empty(cls, networks: int, nodes: int, connections: int, inputs: int) -> "Networks":
        tables = np.empty(networks, _NETWORK), np.empty(nodes, _NODE)
        return cls(*tables, np.empty(connections, np.uint32), np.empty(connections), inputs)

    def only(self, index: int) -> "Networks":
        return self._replace(spans=self.spans[index : index + 1])

    def memory(self, lanes: int) -> Array:
        """Zeros, float64 `(2, rows × lanes)`: values and scratch for any of the networks."""
        return aligned_zeros((2, int(self.spans["rows"].max(initial=0)) * lanes), np.float64)


class NetworkPolicy(OwnsItsArrays):
    """The `BatchPolicy` of one network. Each slot is a SIMD lane."""

    def __init__(self, networks: Networks, inputs: Inputs, count: int) -> None:
        self._inputs = inputs
        self._networks, self._lanes = networks, -(-count // SIMD_WIDTH) * SIMD_WIDTH
        self._memory = networks.memory(self._lanes)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._memory.reshape(2, -1, self._lanes)[:, :, slots] = 0.0

    def act(self, observations: Array, slots: Array) -> Array:
        actions = np.empty(len(slots), np.int64)
        rows = observations if self._inputs.is_sensors else self._inputs.rows(observations).copy()
        outputs = self._inputs.num_actions
        _decide(*self._networks, outputs, self._memory, self._lanes, rows, slots, actions)
        return actions

    def activations(self, slot: int) -> Array:
        """float64 `(rows,)`: the network's values after the slot's last action."""
        return self._memory[0, slot :: self._lanes]


@starts_in_python(lambda spans, nodes, sources, *rest: 10 * len(sources) * len(rest[-1]))
@lean_kernel
def _decide(
    spans: Array,
    nodes: Array,
    sources: Array,
    weights: Array,
    inputs: int,
    outputs: int,
    memory: Array,
    lanes: int,
    observations: Array,
    slots: Array,
    actions: Array,
) -> None:
    """Takes `Networks` field by field, which Numba dispatches faster than a named tuple."""
    networks, active = Networks(spans, nodes, sources, weights, inputs), 0
    for index, slot in enumerate(slots):
        for sensor in range(inputs):  # a task with one trial lacks the value that tells a later one
            value = observations[slot, sensor] if sensor < observations.shape[1] else 0.0
            memory[0, (outputs + sensor) * lanes + slot] = value
        active |= 1 << slot % SIMD_WIDTH
        if index + 1 == len(slots) or slots[index + 1] // SIMD_WIDTH != slot // SIMD_WIDTH:
            forward(networks, spans[0], memory, lanes, slot // SIMD_WIDTH * SIMD_WIDTH, active)
            active = 0
    for index, slot in enumerate(slots):
        actions[index] = 0
        for action in range(1, outputs):  # as `greedy_action`
            if memory[0, action * lanes + slot] > memory[0, actions[index] * lanes + slot]:
                actions[index] = action


@inline
def forward(
    networks: Networks, network: Record, memory: Array, lanes: int, first: int, active: int
) -> None:
    """Activate one network once, in the SIMD vector that begins at lane `first` of `lanes`.

    `memory` is that of `Networks.memory`, with the inputs written. Only the lanes whose bit is set
    in `active` have to be right.
    """
    _, nodes, sources, weights, _ = networks
    values, scratch = memory[0], memory[1]
    results = scratch if network.recurrent else values  # its nodes see each other a step late
    for index in range(network.first, network.stop):
        node = nodes[index]
        if node.activation >= LEADS_DENSE:
            if node.activation == LEADS_DENSE:
                dense(networks, np.int64(index), values, lanes, first)
            continue
        at, total = node.row * lanes + first, broadcast(0.0)
        if node.aggregation == SUM:
            for connection in range(node.first, node.stop):
                source = load(values, sources[connection] * lanes + first)
                total = multiply_add(total, source, broadcast(weights[connection]))
        else:
            own_sources = sources[node.first : node.stop]
            own_weights = weights[node.first : node.stop]
            for lane in range(SIMD_WIDTH):
                if active >> lane & 1:
                    own = values[first + lane :: lanes]
                    scratch[at + lane] = _aggregate(node.aggregation, own_sources, own_weights, own)
            total = load(scratch, at)
        total = multiply_add(broadcast(node.bias), broadcast(node.response), total)
        if node.activation == _CLAMPED:
            store(results, at, clamp(total, broadcast(-1.0), broadcast(1.0)))
            continue
        if node.activation == _RELU:
            total = maximum(total, broadcast(0.0))
        elif node.activation == _ABS:
            total = maximum(total, multiply_add(broadcast(0.0), total, broadcast(-1.0)))
        store(results, at, total)
        left = 0 if node.activation <= _ABS else active
        while left:
            lane, left = trailing_zeros(left), left & (left - 1)
            results[at + lane] = _activate(node.activation, results[at + lane])
    if network.recurrent:
        for index in range(network.first, network.stop):
            at = nodes[index].row * lanes + first
            store(values, at, load(scratch, at))


@inline
def greedy_action(values: Array, lanes: int, lane: int) -> int:
    """The action with the largest output, the first on a tie."""
    ahead, left = values[FORWARD * lanes + lane], values[LEFT * lanes + lane]
    action, best = LEFT if left > ahead else FORWARD, left if left > ahead else ahead
    return RIGHT if values[RIGHT * lanes + lane] > best else action


@functools.partial(Linked, example=lambda: (Networks.empty(0, 0, 0, 0), 0, np.empty(0), 0, 0))
def dense(networks: Networks, index: int, values: Array, lanes: int, first: int) -> None:
    """Side by side, the units share their loads and hide each other's latency. `require` it."""
    _, nodes, sources, weights, _ = networks
    last = index
    while nodes[last + 1].activation == FOLLOWS_DENSE:
        last += 1
    a, b = nodes[index], nodes[min(index + 1, last)]  # a smaller group repeats its last unit
    c, d = nodes[min(index + 2, last)], nodes[last]
    of_a, of_b, of_c, of_d = (
        broadcast(a.bias),
        broadcast(b.bias),
        broadcast(c.bias),
        broadcast(d.bias),
    )
    for at in range(a.stop - a.first):
        source = load(values, sources[a.first + at] * lanes + first)
        of_a = multiply_add(of_a, source, broadcast(weights[a.first + at]))
        of_b = multiply_add(of_b, source, broadcast(weights[b.first + at]))
        of_c = multiply_add(of_c, source, broadcast(weights[c.first + at]))
        of_d = multiply_add(of_d, source, broadcast(weights[d.first + at]))
    of_a, of_b, of_c, of_d = _tanh(of_a), _tanh(of_b), _tanh(of_c), _tanh(of_d)
    store(values, a.row * lanes + first, of_a)
    store(values, b.row * lanes + first, of_b)
    store(values, c.row * lanes + first, of_c)
    store(values, d.row * lanes + first, of_d)


@inline
def _tanh(z: Vector) -> Vector:
    """Within 2e-15, in 13 products: exp(z / 4) is Padé's `up / down`, which is squared thrice."""
    z = clamp(z, broadcast(-21.0), broadcast(21.0))
    square, odd, even = multiply(z, z), broadcast(1.0), broadcast(_PADE_EVEN[0])
    for power in range(1, 4):
        odd = multiply_add(broadcast(_PADE_ODD[power]), odd, square)
        even = multiply_add(broadcast(_PADE_EVEN[power]), even, square)
    odd, minus, plus = multiply(odd, z), broadcast(-1.0), broadcast(1.0)
    up, down = multiply_add(even, odd, plus), multiply_add(even, odd, minus)
    for _ in range(3):
        up, down = multiply(up, up), multiply(down, down)
    return divide(multiply_add(up, down, minus), multiply_add(up, down, plus))


@lean_kernel
def _aggregate(kind: int, sources: Array, weights: Array, values: Array) -> float:
    """Any aggregation but the sum, in one lane."""
    count = len(sources)
    if count == 0:
        return 1.0 if kind == _PRODUCT else 0.0
    if kind == _MEDIAN:
        upper = _kth_smallest(count // 2, sources, weights, values)
        return (
            upper
            if count % 2
            else (_kth_smallest(count // 2 - 1, sources, weights, values) + upper) / 2
        )
    result: float = values[sources[0]] * weights[0]
    for connection in range(1, count):
        value = values[sources[connection]] * weights[connection]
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


@lean_kernel
def _kth_smallest(rank: int, sources: Array, weights: Array, values: Array) -> float:
    """The input that sorting would put at `rank`, found by counting so as to need no memory."""
    for candidate in range(len(sources)):
        value, below, up_to = values[sources[candidate]] * weights[candidate], 0, 0
        for connection in range(len(sources)):
            below += values[sources[connection]] * weights[connection] < value
            up_to += values[sources[connection]] * weights[connection] <= value
        if below <= rank < up_to:
            return float(value)
    return math.nan


@lean_kernel
def _activate(kind: int, z: float) -> float:
    """Any activation function that `forward` does not apply to a whole SIMD vector."""
    if kind == _SIGMOID:
        return 1.0 / (1.0 + math.exp(-_clamp(5.0 * z, 60.0)))
    if kind == _TANH:
        return math.tanh(_clamp(2.5 * z, 60.0))
    if kind == _HAT:
        return 1 - abs(z) if abs(z) < 1 else 0.0
    if kind == _SQUARE:
        return z * z
    if kind == _CUBE:
        return float(z**3.0)  # `math.pow` would raise in Python, where this overflows
    if kind == _LELU:
        return z if z > 0.0 else 0.005 * z
    if kind == _INV:
        return 1.0 / z if z != 0.0 else 0.0
    if kind == _SIN:
        return math.sin(_clamp(5.0 * z, 60.0))
    if kind == _GAUSS:
        z = _clamp(z, 3.4)
        return math.exp(-5.0 * (z * z))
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


@inline
def _clamp(z: float, bound: float) -> float:
    z = z if z < bound else bound
    return z if z > -bound else -bound
