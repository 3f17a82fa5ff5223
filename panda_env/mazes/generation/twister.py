"""The Mersenne Twister exactly as `random.Random(seed)` runs it, for many seeds at once.

Seeding is a chain of 1,247 multiplications that each wait for the one before, and it costs more
than carving a small maze. So the chains of several seeds lie side by side, as the lanes of a
`(WORDS, lanes)` array, and advance together in vector instructions.
"""

import numpy as np

from panda_env._util.compiled import Array, inline, lean_kernel

WORDS = 624
SHIFT = 397
EARLY = WORDS - SHIFT  # these outputs depend on no other, and are most of a 10 × 10 maze's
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
def seed_lanes(state: Array, scratch: Array, seeds: Array) -> None:
    """Seed lane `i` of `state` with `seeds[i]`. `scratch` has three rows of lanes."""
    if len(seeds) == 1:  # compiled apart, one chain has no loops over lanes to slow it
        _seed(state, scratch, seeds, 1)
    else:
        _seed(state, scratch, seeds, len(seeds))


@inline
def _seed(state: Array, scratch: Array, seeds: Array, lanes: int) -> None:
    # Were the word before read from `state`, the compiler would fear an overlap and stay scalar.
    keys, before = scratch[:2], scratch[2]
    for lane in range(lanes):
        # A seed is a key of one or two words, which are added in turn, each plus its index.
        low, high = seeds[lane] & 0xFFFFFFFF, seeds[lane] >> 32
        keys[0, lane] = low
        keys[1, lane] = high + 1 if high else low
        before[lane] = _UNSEEDED[0]
    for index in range(1, WORDS + 1):
        word, key = state[index if index < WORDS else 1], keys[(index - 1) & 1]
        for lane in range(lanes if index < WORDS else 0):
            word[lane] = _UNSEEDED[index]
        for lane in range(lanes):
            word[lane] = before[lane] = (word[lane] ^ _spread(before[lane], 1664525)) + key[lane]
    for index in range(2, WORDS + 1):
        wrapped = index if index < WORDS else 1
        word = state[wrapped]
        for lane in range(lanes):
            word[lane] = before[lane] = (word[lane] ^ _spread(before[lane], 1566083941)) - wrapped
    state[0] = 0x80000000


@inline
def renew(word: np.uint32, following: np.uint32, far: np.uint32) -> np.uint32:
    joined = _u32((word & 0x80000000) | (following & 0x7FFFFFFF))
    return _u32(far ^ (joined >> 1) ^ ((joined & 1) * 0x9908B0DF))


@inline
def _top_bits(word: np.uint32) -> np.uint32:
    """The top two bits of the tempered word. Tempering's last shift cannot reach them."""
    word = _u32(word ^ word >> 11)
    word = _u32(word ^ (word << 7) & 0x9D2C5680)
    return _u32(_u32(word ^ (word << 15) & 0xEFC60000) >> 30)


@lean_kernel
def twist_early(state: Array, scratch: Array, windows: Array) -> None:
    """Make the first `EARLY` outputs of every lane.

    Carving reads only an output's top two bits. `windows[n % 256, lane]` is a byte that holds
    those of outputs `n - 3` to `n`, the earliest on top.
    """
    lanes, before = state.shape[1], scratch[2]
    words = state.reshape(WORDS * lanes)
    following, far = words[lanes:], words[SHIFT * lanes :]
    for index in range(EARLY * lanes):
        words[index] = renew(words[index], following[index], far[index])
    for index in range(EARLY):
        word, window = state[index], windows[index]
        for lane in range(lanes):
            window[lane] = before[lane] = before[lane] << 2 | _top_bits(word[lane])


@inline
def twist_late(state: Array, lane: int, windows: Array, number: int) -> None:
    """Make one later output of one lane. Ask for each `number` once, in order."""
    index = number % WORDS
    following, far = state[(index + 1) % WORDS, lane], state[(index + SHIFT) % WORDS, lane]
    state[index, lane] = renew(state[index, lane], following, far)
    before = windows[(number - 1) & 255, lane]
    windows[number & 255, lane] = before << 2 | _top_bits(state[index, lane])
