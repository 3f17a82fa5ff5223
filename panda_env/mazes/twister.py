"""The Mersenne Twister exactly as `random.Random(seed)` runs it, for many seeds at once.

Seeding is a chain of 1,247 multiplications that each wait for the one before, and it costs more
than carving a small maze. So the chains of several seeds lie side by side, as the lanes of a
`(WORDS, lanes)` array, and advance together in vector instructions.
"""

import numpy as np

from panda_env.compiled import Array, inline, lean_kernel

WORDS = 624
_SHIFT = 397
_u32 = np.uint32


def _state_before_seeding() -> Array:
    words = [19650218]
    for index in range(1, WORDS):
        words.append((1812433253 * (words[-1] ^ (words[-1] >> 30)) + index) % 2**32)
    return np.array(words, np.uint32)


_UNSEEDED = _state_before_seeding()


@inline
def _spread(word: np.uint32, factor: int) -> np.uint32:
    return _u32(_u32(word ^ (word >> _u32(30))) * _u32(factor))


@lean_kernel
def seed_lanes(state: Array, keys: Array, seeds: Array) -> None:
    """Seed lane `i` of `state` with `seeds[i]`. `keys` is scratch of shape `(2, lanes)`."""
    lanes = len(seeds)
    for lane in range(lanes):
        # A seed is a key of one or two words, which are added in turn, each plus its index.
        low, high = seeds[lane] & 0xFFFFFFFF, seeds[lane] >> 32
        keys[0, lane] = low
        keys[1, lane] = high + 1 if high else low
        state[0, lane] = _UNSEEDED[0]
    for index in range(1, WORDS):
        before, word, key = state[index - 1], state[index], keys[(index - 1) & 1]
        unseeded = _UNSEEDED[index]
        for lane in range(lanes):
            word[lane] = (unseeded ^ _spread(before[lane], 1664525)) + key[lane]
    for lane in range(lanes):
        state[1, lane] = (state[1, lane] ^ _spread(state[-1, lane], 1664525)) + keys[1, lane]
    for index in range(2, WORDS):
        before, word = state[index - 1], state[index]
        for lane in range(lanes):
            word[lane] = (word[lane] ^ _spread(before[lane], 1566083941)) - _u32(index)
    for lane in range(lanes):
        state[1, lane] = (state[1, lane] ^ _spread(state[-1, lane], 1566083941)) - _u32(1)
        state[0, lane] = 0x80000000


@inline
def twist(state: Array, lane: int, index: int) -> np.uint32:
    """The output at `index`, which the caller counts round and round `0..WORDS - 1`.

    Words are renewed one at a time, as a small maze uses only a third of them.
    """
    following = np.uint64(index + 1 if index + 1 < WORDS else 0)
    far = np.uint64(index + _SHIFT if index + _SHIFT < WORDS else index + _SHIFT - WORDS)
    here, column = np.uint64(index), np.uint64(lane)
    joined = (state[here, column] & 0x80000000) | (state[following, column] & 0x7FFFFFFF)
    word = state[far, column] ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)
    state[here, column] = word
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return _u32(word ^ (word >> 18))
