"""Networks in flat arrays, and the kernel that runs one on a pack of lanes of sensors at once.

It repeats neat-python's arithmetic operation for operation, so nothing here may be reordered.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, OwnsItsArrays, Record, inline, lean_kernel, record_type
from panda_env._util.simd import (
    SIMD_WIDTH,
    aligned_zeros,
    broadcast,
    clamp,
    load,
    maximum,
    multiply_add,
    store,
)
from panda_env.agents.neat.network import ACTIONS, ACTIVATIONS, AGGREGATIONS, OUTPUTS, Network
from panda_env.engine.rules import FORWARD, LEFT, RIGHT

_CLAMPED, _IDENTITY, _RELU, _ABS, _HAT, _SQUARE, _LELU, _INV, _CUBE = range(9)
_SIGMOID, _TANH, _SIN, _GAUSS, _ELU, _SELU, _SOFTPLUS, _LOG, _EXP = range(9, len(ACTIVATIONS))
SUM, _MEAN, _PRODUCT, _MAX, _MIN, _MAXABS, _MEDIAN = range(len(AGGREGATIONS))

_NETWORK = record_type(*((name, np.uint32) for name in ("first", "stop", "slots", "recurrent")))
_NEURON = record_type(
    *((name, np.float64) for name in ("bias", "response")),
    *((name, np.uint32) for name in ("slot", "first", "stop")),
    *((name, np.uint8) for name in ("activation", "aggregation")),
)


class Networks(NamedTuple):
    """Many networks. Values live in slots: the outputs, then the inputs, then the rest."""

    networks: Array  # each owns `neurons[first:stop]`
    neurons: Array  # each owns the links `first..stop - 1`
    sources: Array  # a slot a link
    weights: Array
    inputs: int  # of each network

    @classmethod
    def of(cls, networks: Iterable[Network]) -> "Networks":
        table, inputs = [], 0
        neurons: list[tuple[float, ...]] = []
        sources: list[int] = []
        weights: list[float] = []
        for network in networks:
            slots = {key: slot for slot, key in enumerate(OUTPUTS + network.input_keys)}
            first_neuron, inputs = len(neurons), network.inputs
            for key, activation, aggregation, bias, response, links in network.nodes:
                first = len(sources)
                sources += [slots.setdefault(source, len(slots)) for source, _ in links]
                weights += [weight for _, weight in links]
                kinds = ACTIVATIONS.index(activation), AGGREGATIONS.index(aggregation)
                slot = slots.setdefault(key, len(slots))
                neurons.append((bias, response, slot, first, len(sources), *kinds))
            table.append((first_neuron, len(neurons), len(slots), network.recurrent))
        links_table = np.array(sources, np.uint32), np.array(weights, np.float64)
        return cls(np.array(table, _NETWORK), np.array(neurons, _NEURON), *links_table, inputs)

    @classmethod
    def with_room(cls, networks: int, neurons: int, links: int, inputs: int) -> "Networks":
        tables = np.empty(networks, _NETWORK), np.empty(neurons, _NEURON)
        return cls(*tables, np.empty(links, np.uint32), np.empty(links), inputs)

    def only(self, index: int) -> "Networks":
        return self._replace(networks=self.networks[index : index + 1])

    def memory(self, lanes: int) -> Array:
        """Zeroed values and as much scratch, each by slot and lane, for any of the networks."""
        return aligned_zeros((2, int(self.networks["slots"].max(initial=0)) * lanes), np.float64)


@inline
def _clamp(z: float, bound: float) -> float:
    z = z if z < bound else bound
    return z if z > -bound else -bound


@lean_kernel
def _activate(kind: int, z: float) -> float:
    """Any activation that `think` does not apply to a whole pack."""
    if kind == _SIGMOID:
        return 1.0 / (1.0 + math.exp(-_clamp(5.0 * z, 60.0)))
    if kind == _TANH:
        return math.tanh(_clamp(2.5 * z, 60.0))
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
def think(
    brains: Networks, network: Record, memory: Array, lanes: int, first: int, live: int
) -> None:
    """Update the pack that begins at lane `first` of `lanes` once.

    Only those of its lanes whose bit is set in `live` have to be right.
    """
    _, neurons, sources, weights, _ = brains
    values, scratch = memory[0], memory[1]
    results = scratch if network.recurrent else values  # its neurons see each other a step late
    for index in range(network.first, network.stop):
        neuron = neurons[index]
        at, total = neuron.slot * lanes + first, broadcast(0.0)
        if neuron.aggregation == SUM:
            for link in range(neuron.first, neuron.stop):
                source = load(values, sources[link] * lanes + first)
                total = multiply_add(total, source, broadcast(weights[link]))
        else:
            feeds, strengths = (
                sources[neuron.first : neuron.stop],
                weights[neuron.first : neuron.stop],
            )
            for lane in range(SIMD_WIDTH):
                if live >> lane & 1:
                    own = values[first + lane :: lanes]
                    scratch[at + lane] = _aggregate(neuron.aggregation, feeds, strengths, own)
            total = load(scratch, at)
        total = multiply_add(broadcast(neuron.bias), broadcast(neuron.response), total)
        if neuron.activation == _CLAMPED:
            store(results, at, clamp(total, broadcast(-1.0), broadcast(1.0)))
            continue
        if neuron.activation == _RELU:
            total = maximum(total, broadcast(0.0))
        elif neuron.activation == _ABS:
            total = maximum(total, multiply_add(broadcast(0.0), total, broadcast(-1.0)))
        store(results, at, total)
        for lane in range(0 if neuron.activation <= _ABS else SIMD_WIDTH):
            if live >> lane & 1:
                results[at + lane] = _activate(neuron.activation, results[at + lane])
    if network.recurrent:
        for index in range(network.first, network.stop):
            at = neurons[index].slot * lanes + first
            store(values, at, load(scratch, at))


@inline
def choose(values: Array, lanes: int, lane: int) -> int:
    """The action with the largest output, the first on a tie."""
    forward, left = values[FORWARD * lanes + lane], values[LEFT * lanes + lane]
    action, best = LEFT if left > forward else FORWARD, left if left > forward else forward
    return RIGHT if values[RIGHT * lanes + lane] > best else action


class NetworkPolicy(OwnsItsArrays):
    """Each slot has a lane of the memory."""

    def __init__(self, brains: Networks, count: int) -> None:
        self._brains, self._lanes = brains, -(-count // SIMD_WIDTH) * SIMD_WIDTH
        self._memory = brains.memory(self._lanes)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._memory.reshape(2, -1, self._lanes)[:, :, slots] = 0.0

    def act(self, observations: Array, slots: Array) -> Array:
        actions = np.empty(len(slots), np.int64)
        _decide(*self._brains, self._memory, self._lanes, observations, slots, actions)
        return actions

    def values(self, slot: int) -> Array:
        """Of the outputs, the inputs and the other neurons, after the slot's last action."""
        return self._memory[0, slot :: self._lanes]


@lean_kernel
def _decide(
    networks: Array,
    neurons: Array,
    sources: Array,
    weights: Array,
    inputs: int,
    memory: Array,
    lanes: int,
    observations: Array,
    slots: Array,
    actions: Array,
) -> None:
    """`Networks` come in parts, which Numba takes in sooner."""
    brains, live = Networks(networks, neurons, sources, weights, inputs), 0
    for index, slot in enumerate(slots):
        for sensor in range(inputs):
            memory[0, (ACTIONS + sensor) * lanes + slot] = observations[slot, sensor]
        live |= 1 << slot % SIMD_WIDTH
        if index + 1 == len(slots) or slots[index + 1] // SIMD_WIDTH != slot // SIMD_WIDTH:
            think(brains, networks[0], memory, lanes, slot // SIMD_WIDTH * SIMD_WIDTH, live)
            live = 0
    for index, slot in enumerate(slots):
        actions[index] = choose(memory[0], lanes, slot)
