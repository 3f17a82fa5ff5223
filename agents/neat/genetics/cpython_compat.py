"""CPython's Mersenne Twister and set order, compiled. neat-python's results follow both.

A set of integers is its hash table here: int64 `(2**n,)`. The order in which it yields its keys
follows from how a key is probed, and from when and how far the table grows.
"""

import math
from typing import Any

import numpy as np

from panda_env._util.jit import Array, Record, inline, kernel, lean_kernel, record_type
from panda_env.mazes.generation.rng import SHIFT, WORDS, twist

RandomState = tuple[Any, ...]  # of `random.Random.getstate`

_RNG = record_type(
    ("words", np.uint32, WORDS),
    ("used", np.int64),
    ("spare", np.float64),  # normal draws come in pairs; NaN when none is left over
)

_FREE = -(2**62)  # an unused place of a hash table
_MIN_SIZE = 8
_LINEAR_PROBES = 9
_LARGE = 50_000  # from here on a table doubles, rather than grow fourfold


def rng_from_state(state: RandomState) -> Record:
    _, (*words, used), spare = state
    return np.array([(words, used, math.nan if spare is None else spare)], _RNG)[0]


def rng_state(rng: Record) -> RandomState:
    spare = None if math.isnan(rng.spare) else float(rng.spare)
    return 3, (*rng.words.tolist(), int(rng.used)), spare


@lean_kernel
def random_float(rng: Record) -> float:
    """`random.random()`."""
    high = _next_uint32(rng) >> 5
    return (high * 2.0**26 + (_next_uint32(rng) >> 6)) * 2.0**-53


@lean_kernel
def random_below(rng: Record, count: int) -> int:
    """The index that `random.choice` takes among `count` items."""
    unused = 32
    while count >> (32 - unused):
        unused -= 1
    while True:
        index = _next_uint32(rng) >> unused
        if index < count:
            return index


@lean_kernel
def gauss(rng: Record, mean: float, sigma: float) -> float:
    normal: float = rng.spare
    rng.spare = math.nan
    if math.isnan(normal):
        angle = random_float(rng) * (2.0 * math.pi)
        radius = math.sqrt(-2.0 * math.log(1.0 - random_float(rng)))
        normal, rng.spare = math.cos(angle) * radius, math.sin(angle) * radius
    return mean + normal * sigma


@inline
def _next_uint32(rng: Record) -> int:
    if rng.used >= WORDS:
        _twist(rng)
    word: Any = np.int64(rng.words[np.uint64(rng.used)])
    rng.used += 1
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return int(word ^ word >> 18)


@lean_kernel
def _twist(rng: Record) -> None:
    words = rng.words
    for at in range(WORDS - SHIFT):
        words[at] = twist(words[at], words[at + 1], words[at + SHIFT])
    for at in range(WORDS - SHIFT, WORDS - 1):
        words[at] = twist(words[at], words[at + 1], words[at + SHIFT - WORDS])
    words[WORDS - 1] = twist(words[WORDS - 1], words[0], words[SHIFT - 1])
    rng.used = 0


@kernel
def set_of(keys: Array) -> Array:
    """`set(list)`, for keys that all differ."""
    table = _empty_table(0)
    for count in range(1, len(keys) + 1):
        table[find_place(table, keys[count - 1])] = keys[count - 1]
        if _needs_resize(len(table), count):
            larger = _empty_table(count * (2 if count > _LARGE else 4))
            _insert_all(table, larger)
            table = larger
    return table


@kernel
def union(one: Array, other: Array, has_dummies: bool) -> Array:
    """`one | other`, where `one` may have dummies."""
    return _updated(_updated(_empty_table(0), one, has_dummies), other, False)


@kernel
def possible_sources(node_keys: Array, inputs: int, outputs: int) -> Array:
    """`list(set(nodes) - set(output_keys) | set(input_keys))`, where `nodes` is a dict."""
    hidden = _empty_table(2 * len(node_keys) * _needs_resize(_MIN_SIZE, len(node_keys)))
    _insert_all(node_keys, hidden)
    has_dummies = len(node_keys) >> 2 > outputs
    if has_dummies:  # a much larger set is copied and thinned, and any other is rebuilt
        hidden = _updated(_empty_table(0), hidden, False)
        for place in range(len(hidden)):
            hidden[place] = hidden[place] if hidden[place] >= outputs else _FREE
    else:
        hidden = set_of(_keys_from(hidden, outputs))
    input_keys = np.empty(inputs, np.int64)
    for index in range(inputs):
        input_keys[index] = -1 - index
    return _keys_from(union(hidden, set_of(input_keys), has_dummies), -inputs)


@lean_kernel
def find_place(table: Array, key: int) -> int:
    """Where `key` is, or would go."""
    mask, perturb = len(table) - 1, -2 if key == -1 else key
    first = perturb & mask
    while True:
        for place in range(first, first + 1 + _LINEAR_PROBES * (first + _LINEAR_PROBES <= mask)):
            if table[np.uint64(place)] == _FREE or table[np.uint64(place)] == key:
                return place
        perturb = perturb >> 5 & (2**59 - 1)
        first = (5 * first + 1 + perturb) & mask


@kernel
def _updated(table: Array, other: Array, has_dummies: bool) -> Array:
    """`table` after `update(other)`. `other` has dummies if keys were removed from it."""
    count = _count(table)
    most = count + _count(other)
    if _needs_resize(len(table), most):
        larger = _empty_table(2 * most)
        _insert_all(table, larger)
        table = larger
    if count or has_dummies or len(table) != len(other):
        _insert_all(other, table)
    else:
        for place in range(len(table)):
            table[place] = other[place]
    return table


@lean_kernel
def _insert_all(keys: Array, table: Array) -> None:
    for key in keys:
        if key != _FREE:
            table[find_place(table, key)] = key


@kernel
def _empty_table(more_than: int) -> Array:
    size = _MIN_SIZE
    while size <= more_than:
        size *= 2
    table = np.empty(size, np.int64)
    for place in range(size):
        table[place] = _FREE
    return table


@inline
def _needs_resize(size: int, keys: int) -> bool:
    return 5 * keys >= 3 * (size - 1)


@lean_kernel
def _count(table: Array) -> int:
    count = 0
    for place in range(len(table)):
        count += table[place] != _FREE
    return count


@kernel
def _keys_from(table: Array, least: int) -> Array:
    keys, count = np.empty(len(table), np.int64), 0
    for key in table:
        keys[count] = key
        count += key >= least
    return keys[:count]
