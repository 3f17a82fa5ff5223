"""A hash table from the two ends of a link to a number."""

import numpy as np

from panda_env._util.compiled import Array, Record, inline, kernel, record_type

ABSENT = -1
_ENTRY = record_type(("source", np.int64), ("target", np.int64), ("number", np.int64))


@kernel
def pair_table(most: int) -> Array:
    """An empty table with room for `most` pairs."""
    size = 16
    while size < 3 * most:
        size *= 2
    table = np.empty(size, _ENTRY)
    for place in range(size):
        table[place].number = ABSENT
    return table


@inline
def entry_for(table: Array, source: int, target: int) -> Record:
    """The pair's entry or, with the number `ABSENT`, the one that it would take."""
    place = (source * 0x9E3779B1 + target * 0x85EBCA6B) >> 12
    while True:
        entry = table[np.uint64(place & (len(table) - 1))]
        if entry.number == ABSENT or (entry.source == source and entry.target == target):
            return entry
        place += 1
