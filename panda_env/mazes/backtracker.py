"""The depth-first generator of `PandaMaze-v0`, draw for draw what `random.choice` would carve."""

import numpy as np

from panda_env.compiled import Array, lean_kernel
from panda_env.mazes.twister import WORDS, twist

_STAY = 4  # a fifth heading, for a draw that `random.choice` throws away
_ROW_STEP = np.array([-1, 0, 1, 0, 0])
_COL_STEP = np.array([0, 1, 0, -1, 0])
_LEAVE = np.array([0b1110, 0b1101, 0b1011, 0b0111, 0b1111], np.uint8)
_ENTER = np.array([0b1011, 0b0111, 0b1110, 0b1101, 0b1111], np.uint8)


def _choice_table() -> Array:
    """The heading that `random.choice` takes, by open headings and a draw's top two bits.

    No cell has four unvisited neighbours, so two bits are always enough.
    """
    table = np.full((16, 4), _STAY, np.uint8)
    for unvisited in range(1, 15):
        headings = [heading for heading in range(4) if unvisited >> heading & 1]
        for top_bits in range(4):
            index = top_bits >> (2 - len(headings).bit_length())
            if index < len(headings):
                table[unvisited, top_bits] = headings[index]
    return table


_CHOICE = _choice_table()


@lean_kernel
def carve_backtracker(
    cells: Array, rows: int, cols: int, twister: Array, lane: int, unvisited: Array, trail: Array
) -> None:
    """Carve into fully walled `cells`, drawing from one seeded lane of `twister`.

    `unvisited` is scratch for the grid plus a rim, `trail` for the headings taken. Half of all
    draws are thrown away, so that case is a step of length zero instead of a mispredicted branch.
    """
    width = cols + 1
    unvisited[: (rows + 2) * width] = 0
    for row in range(1, rows + 1):
        unvisited[row * width : row * width + cols] = 1
    cell, spot, depth, draws, remaining = 0, width, 0, 0, rows * cols - 1
    unvisited[spot] = 0
    while remaining:
        choices = (
            unvisited[np.uint64(spot - width)]
            | unvisited[np.uint64(spot + 1)] << 1
            | unvisited[np.uint64(spot + width)] << 2
            | unvisited[np.uint64(spot - 1)] << 3
        )
        if choices == 0:
            depth -= 1
            heading = trail[np.uint64(depth)]
            spot -= _ROW_STEP[heading] * width + _COL_STEP[heading]
            cell -= _ROW_STEP[heading] * cols + _COL_STEP[heading]
            continue
        heading = _CHOICE[np.uint64(choices), np.uint64(twist(twister, lane, draws) >> 30)]
        draws = draws + 1 if draws + 1 < WORDS else 0
        cells[np.uint64(cell)] &= _LEAVE[heading]
        spot += _ROW_STEP[heading] * width + _COL_STEP[heading]
        cell += _ROW_STEP[heading] * cols + _COL_STEP[heading]
        cells[np.uint64(cell)] &= _ENTER[heading]
        unvisited[np.uint64(spot)] = 0
        trail[np.uint64(depth)] = heading
        depth += heading != _STAY
        remaining -= heading != _STAY
