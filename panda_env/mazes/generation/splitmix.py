"""SplitMix64: a random stream whose whole state is one word, held in `stream[0]`."""

import numpy as np

from panda_env._util.compiled import Array, inline

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


@inline
def next_word(stream: Array) -> np.uint64:
    stream[0] += _GAMMA
    word = stream[0]
    word = (word ^ (word >> np.uint64(30))) * _MIX_1
    word = (word ^ (word >> np.uint64(27))) * _MIX_2
    return np.uint64(word ^ (word >> np.uint64(31)))


@inline
def draw_below(stream: Array, bound: int) -> int:
    """A uniform draw from `0..bound - 1`."""
    size = np.uint64(bound)
    while True:
        word = next_word(stream)
        draw = word % size
        if word - draw <= np.uint64(0) - size:  # the last, partial run would favour small draws
            return np.int64(draw)  # type: ignore[return-value]


@inline
def shuffle(stream: Array, items: Array) -> None:
    for last in range(len(items) - 1, 0, -1):
        other = draw_below(stream, last + 1)
        items[last], items[other] = items[other], items[last]


@inline
def draw_weighted(stream: Array, odds: Array) -> int:
    """An index, by `odds` that are summed up to a last value of exactly 1."""
    point = np.float64(next_word(stream) >> np.uint64(11)) * 2.0**-53
    low, count = 0, len(odds)
    while count > 1:  # a binary search that has no branch to mispredict
        half = count >> 1
        low += half * int(odds[low + half - 1] <= point)
        count -= half
    return low
