"""The draws of `random.Random`, compiled, from a state that nothing else can touch."""

import math
from typing import Any

import numpy as np

from panda_env._util.compiled import Record, inline, lean_kernel, record_type
from panda_env.mazes.generation.twister import SHIFT, WORDS, renew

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
