"""An LSTM over whole sequences, forward and backward, with its products and cells in one kernel.

The gates are in PyTorch's order: input, forget, cell, output. Each thread takes some sequences.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, copy_first, inline, lean_kernel
from panda_env._util.matmul import fma, multiply_add, padded
from panda_env._util.threads import run_in_parallel

Pair = tuple[Array, Array]

_GROUP = 64  # sequences that go through a step together
_f32 = np.float32
_ONE, _HALF = _f32(1), _f32(0.5)


def _lambert(depth: int) -> tuple[tuple[np.float32, ...], ...]:
    """Lambert's continued fraction for tanh(x) / x, as two polynomials in x², highest first."""
    above, below = np.poly1d([1.0]), np.poly1d([2.0 * depth + 1])
    for level in range(depth, 0, -1):
        above, below = below, (2 * level - 1) * below + np.poly1d([1, 0]) * above
    return tuple(tuple(_f32(each / below(0)) for each in part.c) for part in (above, below))


_ABOVE, _BELOW = _lambert(12)
_SATURATED = _f32(10)  # where the fraction has passed 1


class Tape(NamedTuple):
    """What the forward pass leaves for the backward one. All arrays are `padded`."""

    inputs: int
    size: int
    keeps_gates: bool  # or else they are scratch, which stays in the cache
    joined: Array  # (steps + 1, sequences, inputs + size): a step's input, and the h before it
    cells: Array  # (steps + 1, sequences, size): the c before each step
    gates: Array  # (steps, sequences, 4 * size): after their activations

    @property
    def hidden(self) -> Array:
        return self.joined[1:, :, self.inputs : self.inputs + self.size]

    @property
    def last_c(self) -> Array:
        return self.cells[-1, :, : self.size]


def forward(
    parts: Sequence[Array], state: Pair, weights: Pair, bias: Array, learns: bool, threads: int
) -> Tape:
    """The input's `parts` are `(steps, sequences, any)`. `weights` are those of it and of h."""
    (steps, count, _), (inputs, size) = parts[0].shape, (each.shape[1] for each in weights)
    states = padded(steps + 1, count, inputs + size), padded(steps + 1, count, size)
    tape = Tape(inputs, size, learns, *states, padded(steps if learns else 1, count, 4 * size))
    np.concatenate(parts, -1, out=tape.joined[:-1, :, :inputs])
    tape.joined[0, :, inputs : inputs + size], tape.cells[0, :, :size] = state
    transposed = padded(inputs + size, 4 * size)
    np.concatenate(weights, 1, out=transposed[:, : 4 * size].T)
    run_in_parallel(
        lambda at: _forward(tape, transposed, bias, *_share(count, at, threads)), threads
    )
    return tape


def backward(tape: Tape, d_hidden: Array, weights: Pair, threads: int) -> tuple[Array, ...]:
    """The gradients of the input, both weights side by side and the bias, from that of `hidden`."""
    (steps, count, _), (inputs, size) = tape.gates.shape, tape[:2]
    d_x, d_hidden = np.empty((steps, count, inputs), _f32), np.ascontiguousarray(d_hidden)
    weight, sums = padded(4 * size, inputs + size), padded(threads, inputs + size + 1, 4 * size)
    np.concatenate(weights, 1, out=weight[:, : inputs + size])

    def work(at: int) -> None:
        scratch = padded(_GROUP, 4 * size), padded(_GROUP, inputs + size), padded(_GROUP, size)
        sums[at] = 0
        _backward(tape, weight, d_hidden, d_x, sums[at], scratch, *_share(count, at, threads))

    run_in_parallel(work, threads)
    total = sums[..., : 4 * size].sum(0)
    return d_x, total[:-1].T, total[-1]


def _share(count: int, thread: int, threads: int) -> tuple[int, int]:
    return count * thread // threads, count * (thread + 1) // threads


@inline
def _tanh(x: np.float32) -> np.float32:
    """Within 1e-6, and exactly ±1 far out. The library's would not be vectorised."""
    x = _SATURATED if x > _SATURATED else -_SATURATED if x < -_SATURATED else x
    square, above, below = x * x, _ABOVE[0], _BELOW[0]
    for index in range(1, len(_ABOVE)):
        above, below = fma(above, square, _ABOVE[index]), fma(below, square, _BELOW[index])
    result = x * above / below
    return _ONE if result > _ONE else -_ONE if result < -_ONE else result


@inline
def _sigmoid(x: np.float32) -> np.float32:
    return fma(_HALF, _tanh(_HALF * x), _HALF)


@lean_kernel
def _cell(size: int, gates: Array, before: Array, after: Array, h: Array) -> None:
    i, f, g, o = gates, gates[size:], gates[2 * size :], gates[3 * size :]
    for at in range(2 * size):
        gates[at] = _sigmoid(gates[at])
    for at in range(size):
        g[at] = _tanh(g[at])
    for at in range(size):
        o[at] = _sigmoid(o[at])
    for at in range(size):
        after[at] = f[at] * before[at] + i[at] * g[at]
    for at in range(size):
        h[at] = o[at] * _tanh(after[at])


@lean_kernel
def _forward(tape: Tape, transposed: Array, bias: Array, low: int, high: int) -> None:
    inputs, size, keeps_gates, joined, cells, gates = tape
    for first in range(low, high, _GROUP):
        count = min(_GROUP, high - first)
        for t in range(len(cells) - 1):
            own = gates[t, first:] if keeps_gates else gates[0, low:]
            for at in range(count):
                copy_first(bias, own[at], 4 * size)
            seen = joined[t, first : first + count, : inputs + size]
            multiply_add(own[:count, : 4 * size], seen, transposed[:, : 4 * size])
            for row in range(first, first + count):
                h = joined[t + 1, row, inputs:]
                _cell(size, own[row - first], cells[t, row], cells[t + 1, row], h)


@lean_kernel
def _cell_backward(
    size: int, gates: Array, before: Array, after: Array, d_h: Array, d_c: Array, d_gates: Array
) -> None:
    """`d_c` comes in as the gradient of `after`, and goes out as that of `before`."""
    i, f, g, o = gates, gates[size:], gates[2 * size :], gates[3 * size :]
    d_i, d_f, d_g, d_o = d_gates, d_gates[size:], d_gates[2 * size :], d_gates[3 * size :]
    for at in range(size):
        squashed, through = _tanh(after[at]), d_h[at] * o[at]
        d_o[at] = through * squashed * (_ONE - o[at])
        d_c[at] += through * (_ONE - squashed * squashed)
    for at in range(size):
        through, gate, candidate = d_c[at] * i[at], i[at], g[at]
        d_i[at] = through * candidate * (_ONE - gate)
        d_g[at] = through * (_ONE - candidate * candidate)
    for at in range(size):
        d_c[at] *= f[at]
        d_f[at] = d_c[at] * before[at] * (_ONE - f[at])


@inline
def _add(source: Array, target: Array, count: int) -> None:
    for index in range(count):
        target[index] += source[index]


@lean_kernel
def _backward(
    tape: Tape,
    weight: Array,
    d_hidden: Array,
    d_x: Array,
    sums: Array,
    scratch: tuple[Array, Array, Array],
    low: int,
    high: int,
) -> None:
    """`sums` gathers the gradient of the transposed weight, and in its last row the bias's."""
    (inputs, size, _, joined, cells, gates), (d_gates, d_joined, d_cells) = tape, scratch
    width = inputs + size
    for first in range(low, high, _GROUP):
        count = min(_GROUP, high - first)
        d_joined[:], d_cells[:] = 0, 0
        for t in range(len(gates) - 1, -1, -1):
            for at in range(count):
                row, d_h = first + at, d_joined[at, inputs:]
                _add(d_hidden[t, row], d_h, size)
                before, after = cells[t, row], cells[t + 1, row]
                _cell_backward(size, gates[t, row], before, after, d_h, d_cells[at], d_gates[at])
                _add(d_gates[at], sums[width], 4 * size)
                d_joined[at] = 0
            own = d_gates[:count, : 4 * size]
            multiply_add(d_joined[:count, :width], own, weight[:, :width])
            multiply_add(sums[:width, : 4 * size], joined[t, first : first + count, :width].T, own)
            for at in range(count):
                copy_first(d_joined[at], d_x[t, first + at], inputs)
