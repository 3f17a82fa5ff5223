"""The depth-first walks of backtracker.py in SIMD lanes, for mazes that fit in two 64-bit words.

Cell `(row, col)` is bit `row * (cols + 1) + col`, so that an empty column separates the rows. A
walk takes one draw a move, and stays where it is when `random.choice` would reject that draw.
"""

import numpy as np

from panda_env._util.jit import Array, Record, inline, kernel, lean_kernel, record_type
from panda_env.mazes.generation.backtracker import Walks
from panda_env.mazes.generation.rng import EARLY, LANES, WINDOWS, MersenneTwisters, twist_late

_FIELDS = (
    *("open_low", "open_high"),  # the unvisited cells, a row higher up than their own bits
    *("odd_low", "odd_high", "back_low", "back_high"),  # bits 0 and 1 of each heading on entry
    *("cell", "draws", "used", "made"),  # `draws` holds the next 32, the earliest on top
)
_BOARDS = record_type(*((name, np.int64, LANES) for name in _FIELDS))
_DRAWS = 32


def _choice_words() -> Array:
    """By `4 * unvisited headings + draw`, a bit each: whether it moves, and its heading's two."""
    bits = np.zeros((3, 64), np.uint8)
    for unvisited, draw in np.ndindex(15, 4):
        headings = [heading for heading in range(4) if unvisited >> heading & 1]
        if (index := draw >> 2 - len(headings).bit_length()) < len(headings):
            bits[:, 4 * unvisited + draw] = 1, headings[index] & 1, headings[index] >> 1
    return np.packbits(bits, axis=1, bitorder="little").view("<i8").ravel()


_MOVES, _ODD, _BACK = _choice_words()


@inline
def fits_in_lanes(rows: int, cols: int) -> bool:
    return (rows + 1) * (cols + 1) <= 128 and cols < 31


@inline
def _down(word: int, bits: int) -> int:
    return np.int64(np.uint64(word) >> np.uint64(bits))  # type: ignore[return-value]


@inline
def _heading_bits(boards: Record, lane: int, cell: int) -> tuple[int, int]:
    odd_low, odd_high = boards.odd_low[lane], boards.odd_high[lane]
    back_low, back_high = boards.back_low[lane], boards.back_high[lane]
    odd, back = odd_low if cell < 64 else odd_high, back_low if cell < 64 else back_high
    return _down(odd, cell & 63) & 1, _down(back, cell & 63) & 1


@lean_kernel
def _move_all(boards: Record, stride: int) -> int:
    """Make a move in every lane. Returns 0 once no lane has an unvisited cell."""
    left = np.int64(0)
    for lane in range(LANES):
        low, high, cell = boards.open_low[lane], boards.open_high[lane], boards.cell[lane]
        shift, draws = cell & 63, boards.draws[lane]
        near = _down(low, shift) | high << 1 << (63 - shift) if cell < 64 else _down(high, shift)
        north, east = near << 2 & 4, _down(near, stride + 1) << 3 & 8
        south, west = _down(near, 2 * stride) << 4 & 16, _down(near, stride - 1) << 5 & 32
        choices = north | east | south | west
        index, has_choice = choices | _down(draws, 62), np.int64(choices != 0)
        moves, odd, back = _down(_MOVES, index) & 1, _down(_ODD, index) & 1, _down(_BACK, index) & 1
        came_odd, came_back = _heading_bits(boards, lane, cell)
        way_odd, way_back = odd if choices else came_odd, back if choices else came_back ^ 1
        step = 1 if way_odd else stride
        steps = (moves != 0) | (choices == 0) & ((low | high) != 0)
        cell += (step if way_odd != way_back else -step) if steps else 0
        odd, back, entered = odd << (cell & 63), back << (cell & 63), moves << (cell + stride & 63)
        boards.odd_low[lane] |= odd if cell < 64 else 0
        boards.odd_high[lane] |= 0 if cell < 64 else odd
        boards.back_low[lane] |= back if cell < 64 else 0
        boards.back_high[lane] |= 0 if cell < 64 else back
        boards.open_low[lane] = low ^ (entered if cell + stride < 64 else 0)
        boards.open_high[lane] = high ^ (0 if cell + stride < 64 else entered)
        boards.cell[lane], boards.draws[lane] = cell, draws << 2 * has_choice
        boards.used[lane] += has_choice
        left |= low | high
    return int(left)


@inline
def _load_draws(boards: Record, twisters: MersenneTwisters) -> None:
    for lane in range(LANES):
        if not boards.open_low[lane] | boards.open_high[lane]:
            continue
        used, draws = boards.used[lane], np.int64(0)
        if used + _DRAWS > boards.made[lane]:
            twist_late(twisters, lane, boards.made[lane], used + _DRAWS - boards.made[lane])
            boards.made[lane] = used + _DRAWS
        for last in range(3, _DRAWS, 4):
            draws = draws << 8 | twisters.windows[((used + last) & WINDOWS - 1) * LANES + lane]
        boards.draws[lane] = draws


@kernel
def walk_in_lanes(walks: Walks, rows: int, twisters: MersenneTwisters) -> None:
    """As `walk`, for all `LANES` grids at once."""
    block, cols, stride = np.zeros(1, _BOARDS), walks.cols, walks.cols + 1
    low = high = np.int64(0)
    for index in range(1, rows * cols):
        bit = index + index // cols + stride
        low, high = low | np.int64(bit < 64) << (bit & 63), high | np.int64(bit >= 64) << (bit & 63)
    block[0].open_low[:], block[0].open_high[:], block[0].made[:] = low, high, EARLY
    moves = 0
    while True:
        if moves % _DRAWS == 0:
            _load_draws(block[0], twisters)
        if not _move_all(block[0], stride):
            break
        moves += 1
    entered, size = np.zeros((len(walks.blank), LANES), np.uint8), len(walks.blank)
    for index in range(1, rows * cols):
        for lane in range(LANES):
            odd, back = _heading_bits(block[0], lane, index + index // cols)
            entered[cols + index, lane] = 16 << (odd + 2 * back)
    for lane in range(LANES):
        grid = walks.grids[lane * size :]
        for index in range(size):
            grid[index] = entered[index, lane]
