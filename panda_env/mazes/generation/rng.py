"""The random number generators that mazes are carved from: SplitMix64 and the Mersenne Twister.

A SplitMix64 `stream` is its state, uint64 (1,). The Mersenne Twister runs exactly as
`random.Random(seed)` runs it, for many seeds at once. Seeding it is a chain of 1,247 dependent
multiplications, which costs more than carving a small maze, so the chains of several seeds advance
together in SIMD lanes.
"""

from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array, inline, kernel, lean_kernel

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)

LANES = 64
WINDOWS = 256  # the rows of the ring buffer of outputs
WORDS, SHIFT = 624, 397  # MT19937's n and m
EARLY = WORDS - SHIFT  # these outputs depend on no other, and are most of a 10 × 10 maze's
_u32, _u64 = np.uint32, np.uint64


@inline
def advanced(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """A stream's next state and its word, for a loop that keeps the state in a register."""
    word = state = state + _GAMMA
    word = (word ^ (word >> np.uint64(30))) * _MIX_1
    word = (word ^ (word >> np.uint64(27))) * _MIX_2
    return state, np.uint64(word ^ (word >> np.uint64(31)))


@inline
def next_word(stream: Array) -> np.uint64:
    stream[0], word = advanced(stream[0])
    return word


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
def draw_weighted(stream: Array, cdf: Array) -> int:
    """An index drawn from a cumulative distribution, float64 (n,), that ends in exactly 1."""
    point = np.float64(next_word(stream) >> np.uint64(11)) * 2.0**-53
    low, count = 0, len(cdf)
    while count > 1:  # a branch-free binary search
        half = count >> 1
        low += half * int(cdf[low + half - 1] <= point)
        count -= half
    return low


def _state_before_seeding() -> Array:
    words = [19650218]
    for index in range(1, WORDS):
        words.append((1812433253 * (words[-1] ^ (words[-1] >> 30)) + index) % 2**32)
    return np.array(words, np.uint32)


_UNSEEDED = _state_before_seeding()


@inline
def _spread(word: np.uint32, factor: int) -> np.uint32:
    return _u32(_u32(word ^ (word >> _u32(30))) * _u32(factor))


class MersenneTwisters(NamedTuple):
    """One Mersenne Twister or `LANES` of them. Carving reads only an output's top two bits."""

    lanes: int
    state: Array  # uint32: `WORDS` rows of lanes, flat
    windows: Array  # uint8, likewise: row `n % WINDOWS` has outputs `n - 3` to `n`
    keys: Array  # uint32: two rows


@kernel
def new_twisters(lanes: int) -> MersenneTwisters:
    state, windows = np.empty(WORDS * lanes, np.uint32), np.empty(WINDOWS * lanes, np.uint8)
    return MersenneTwisters(lanes, state, windows, np.empty(2 * lanes, np.uint32))


@inline
def start_twisters(twisters: MersenneTwisters, seeds: Array, lanes: int) -> None:
    """Seed lane `i` with `seeds[i]`, and make its first `EARLY` outputs.

    `lanes` is theirs, as a constant, so that the loops over them are unrolled.
    """
    _seed(twisters, seeds, lanes)
    _twist_early(twisters, lanes)


@inline
def _seed(twisters: MersenneTwisters, seeds: Array, lanes: int) -> None:
    state, keys = twisters.state, twisters.keys
    for lane in range(lanes):
        # A seed is a key of one or two words, which are added in turn, each plus its index.
        seed = seeds[min(lane, len(seeds) - 1)]
        low, high = seed & 0xFFFFFFFF, seed >> 32
        keys[lane], keys[lanes + lane] = low, high + 1 if high else low
        state[lane] = _UNSEEDED[0]
    for index in range(1, WORDS):
        row, key = _u64(index * lanes), _u64(((index - 1) & 1) * lanes)
        for lane in range(_u64(lanes)):
            spread = _spread(state[row - _u64(lanes) + lane], 1664525)
            state[row + lane] = _u32(_UNSEEDED[index] ^ spread) + keys[key + lane]
    last = (WORDS - 1) * lanes
    for lane in range(lanes):
        spread = _spread(state[last + lane], 1664525)
        state[lanes + lane] = _u32(state[lanes + lane] ^ spread) + keys[lanes + lane]
    for index in range(2, WORDS):
        row = _u64(index * lanes)
        for lane in range(_u64(lanes)):
            spread = _spread(state[row - _u64(lanes) + lane], 1566083941)
            state[row + lane] = _u32(state[row + lane] ^ spread) - _u32(index)
    for lane in range(lanes):
        spread = _spread(state[last + lane], 1566083941)
        state[lanes + lane], state[lane] = _u32(state[lanes + lane] ^ spread) - _u32(1), 0x80000000


@inline
def twist(word: np.uint32, following: np.uint32, far: np.uint32) -> np.uint32:
    joined = _u32((word & 0x80000000) | (following & 0x7FFFFFFF))
    return _u32(far ^ (joined >> 1) ^ ((joined & 1) * 0x9908B0DF))


@inline
def _top_bits(word: np.uint32) -> np.uint32:
    """The top two bits of the tempered word. Tempering's last shift cannot reach them."""
    word = _u32(word ^ word >> 11)
    word = _u32(word ^ (word << 7) & 0x9D2C5680)
    return _u32(_u32(word ^ (word << 15) & 0xEFC60000) >> 30)


@inline
def _twist_early(twisters: MersenneTwisters, lanes: int) -> None:
    words, windows = twisters.state, twisters.windows
    for at in range(_u64(EARLY * lanes)):
        words[at] = twist(words[at], words[at + _u64(lanes)], words[at + _u64(SHIFT * lanes)])
    for at in range(_u64(EARLY * lanes)):
        windows[at] = _top_bits(words[at])
    for at in range(_u64((EARLY - 1) * lanes)):
        windows[at + _u64(lanes)] |= np.uint8(windows[at] << np.uint8(2))


@lean_kernel
def twist_late(twisters: MersenneTwisters, lane: int, first: int, count: int) -> None:
    """Make outputs `first` and on of one lane. Ask for each once, in order."""
    lanes, state, windows, _ = twisters
    window, index = windows[(first - 1) % WINDOWS * lanes + lane], first % WORDS
    for number in range(first, first + count):
        following = index + 1 if index + 1 < WORDS else 0
        far = index + SHIFT if index < EARLY else index - EARLY
        at = _u64(index * lanes + lane)
        state[at] = twist(
            state[at], state[_u64(following * lanes + lane)], state[_u64(far * lanes + lane)]
        )
        window = np.uint8(window << np.uint8(2)) | np.uint8(_top_bits(state[at]))
        windows[_u64((number & WINDOWS - 1) * lanes + lane)], index = window, following
