"""The order in which CPython's sets yield whole numbers. neat-python's draws follow it.

A set is its hash table here: an array with `_FREE` in the unused places. What decides the order
is how a key finds its place, and when and how far the table grows.
"""

from typing import Any

import numpy as np

from panda_env._util.compiled import Array, inline, kernel, lean_kernel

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
