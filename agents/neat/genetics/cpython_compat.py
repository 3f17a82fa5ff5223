"""CPython's random draws and set order, compiled. neat-python's results follow both."""

import math
from typing import Any

import numpy as np

from panda_env._util.jit import Array, Record, inline, kernel, lean_kernel, record_type
from panda_env.mazes.generation.rng import SHIFT, WORDS, renew

RandomState = tuple[Any, ...]  # of `random.Random.getstate`

_TWISTER = record_type(
    ("words", np.uint32, WORDS),
    ("used", np.int64),
    ("spare", np.float64),  # normal draws come in pairs; NaN when none is left over
)


def twister_from(state: RandomState) -> Record:
    _, (*words, used), spare = state
    return np.array([(words, used, math.nan if spare is None else spare)], _TWISTER)[0]


def state_of(twister: Record) -> RandomState:
    spare = None if math.isnan(twister.spare) else float(twister.spare)
    return 3, (*twister.words.tolist(), int(twister.used)), spare


@lean_kernel
def _twist(twister: Record) -> None:
    words = twister.words
    for at in range(WORDS - SHIFT):
        words[at] = renew(words[at], words[at + 1], words[at + SHIFT])
    for at in range(WORDS - SHIFT, WORDS - 1):
        words[at] = renew(words[at], words[at + 1], words[at + SHIFT - WORDS])
    words[WORDS - 1] = renew(words[WORDS - 1], words[0], words[SHIFT - 1])
    twister.used = 0


@inline
def _word(twister: Record) -> int:
    if twister.used >= WORDS:
        _twist(twister)
    word: Any = np.int64(twister.words[np.uint64(twister.used)])
    twister.used += 1
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return int(word ^ word >> 18)


@lean_kernel
def chance(twister: Record) -> float:
    """`random()`."""
    high = _word(twister) >> 5
    return (high * 2.0**26 + (_word(twister) >> 6)) * 2.0**-53


@lean_kernel
def below(twister: Record, count: int) -> int:
    """The index that `choice` takes among `count` things."""
    unused = 32
    while count >> (32 - unused):
        unused -= 1
    while True:
        index = _word(twister) >> unused
        if index < count:
            return index


@lean_kernel
def gauss(twister: Record, mean: float, deviation: float) -> float:
    normal: float = twister.spare
    twister.spare = math.nan
    if math.isnan(normal):
        angle = chance(twister) * (2.0 * math.pi)
        radius = math.sqrt(-2.0 * math.log(1.0 - chance(twister)))
        normal, twister.spare = math.cos(angle) * radius, math.sin(angle) * radius
    return mean + normal * deviation


# The order in which CPython's sets yield whole numbers. neat-python's draws follow it.
# A set is its hash table here: an array with `_FREE` in the unused places. What decides the order
# is how a key finds its place, and when and how far the table grows.

_FREE = -(2**62)
_SMALLEST = 8
_NEIGHBOURS = 9  # places tried in a row before a jump
_LARGE = 50_000  # from here on a table doubles, rather than grow fourfold
_NONE: Any = np.int64(0)  # Numba would compile a kernel once more for a literal
_NO_HOLES: Any = np.False_


@lean_kernel
def place_in(table: Array, key: int) -> int:
    """Where `key` is, or would go."""
    mask, rest = len(table) - 1, -2 if key == -1 else key
    first = rest & mask
    while True:
        for place in range(first, first + 1 + _NEIGHBOURS * (first + _NEIGHBOURS <= mask)):
            if table[np.uint64(place)] == _FREE or table[np.uint64(place)] == key:
                return place
        rest = rest >> 5 & (2**59 - 1)
        first = (5 * first + 1 + rest) & mask


@lean_kernel
def _count(table: Array) -> int:
    count = 0
    for place in range(len(table)):
        count += table[place] != _FREE
    return count


@lean_kernel
def _pour(keys: Array, table: Array) -> None:
    for key in keys:
        if key != _FREE:
            table[place_in(table, key)] = key


@kernel
def _blank(more_than: int) -> Array:
    size = _SMALLEST
    while size <= more_than:
        size *= 2
    table = np.empty(size, np.int64)
    for place in range(size):
        table[place] = _FREE
    return table


@inline
def _is_crowded(size: int, keys: int) -> bool:
    return 5 * keys >= 3 * (size - 1)


@kernel
def set_of(keys: Array) -> Array:
    """`set(list)`, for keys that all differ."""
    table = _blank(_NONE)
    for count in range(1, len(keys) + 1):
        table[place_in(table, keys[count - 1])] = keys[count - 1]
        if _is_crowded(len(table), count):
            larger = _blank(count * (2 if count > _LARGE else 4))
            _pour(table, larger)
            table = larger
    return table


@kernel
def _merged(table: Array, other: Array, has_holes: bool) -> Array:
    """`table` after `update(other)`. `other` has holes if keys were taken out of it."""
    count = _count(table)
    most = count + _count(other)
    if _is_crowded(len(table), most):
        larger = _blank(2 * most)
        _pour(table, larger)
        table = larger
    if count or has_holes or len(table) != len(other):
        _pour(other, table)
    else:
        for place in range(len(table)):
            table[place] = other[place]
    return table


@kernel
def union(one: Array, other: Array, has_holes: bool) -> Array:
    """`one | other`, where `one` may have holes."""
    return _merged(_merged(_blank(_NONE), one, has_holes), other, _NO_HOLES)


@kernel
def _keys_from(table: Array, least: int) -> Array:
    keys, count = np.empty(len(table), np.int64), 0
    for key in table:
        keys[count] = key
        count += key >= least
    return keys[:count]


@kernel
def possible_sources(node_keys: Array, inputs: int, outputs: int) -> Array:
    """`list(set(nodes) - set(output_keys) | set(input_keys))`, where `nodes` is a dict."""
    hidden = _blank(2 * len(node_keys) * _is_crowded(_SMALLEST, len(node_keys)))
    _pour(node_keys, hidden)
    has_holes = len(node_keys) >> 2 > outputs
    if has_holes:  # a much larger set is copied and thinned, and any other is rebuilt
        hidden = _merged(_blank(_NONE), hidden, _NO_HOLES)
        for place in range(len(hidden)):
            hidden[place] = hidden[place] if hidden[place] >= outputs else _FREE
    else:
        hidden = set_of(_keys_from(hidden, outputs))
    input_keys = np.empty(inputs, np.int64)
    for index in range(inputs):
        input_keys[index] = -1 - index
    return _keys_from(union(hidden, set_of(input_keys), has_holes), -inputs)
