"""The depth-first generator of `PandaMaze-v0`, draw for draw what `random.choice` would carve.

Indexes are cast to unsigned so that Numba leaves out its test for negative ones.
"""

import numpy as np

from panda_env._util.compiled import Array, lean_kernel
from panda_env.mazes.cells import COL_STEP, EAST, ROW_STEP
from panda_env.mazes.generation.twister import EARLY, twist_late

_STAY = 4  # in place of a heading, when `random.choice` throws four draws in a row away
_LEAVE = np.array([0b1110, 0b1101, 0b1011, 0b0111], np.uint8)
_ENTER = np.array([0b1011, 0b0111, 0b1110, 0b1101], np.uint8)
_TURNS = np.array([0, 1, 2, 1])
_u64 = np.uint64


def _choice_table() -> Array:
    """What `random.choice` does, by open headings and four draws: `heading + 8 * draws used`.

    It rejects half of all draws, which as a loop would be a mispredicted branch at every cell.
    No cell has four unvisited neighbours, so a draw's top two bits are always enough.
    """
    table = np.full((16, 256), _STAY + 8 * 4, np.uint8)
    for unvisited in range(1, 15):
        headings = np.array([heading for heading in range(4) if unvisited >> heading & 1])
        for used in (4, 3, 2, 1):  # the earliest accepted draw is written last
            index = (np.arange(256) >> (8 - 2 * used) & 3) >> (2 - len(headings).bit_length())
            accepted = index < len(headings)
            table[unvisited, accepted] = headings[index[accepted]] + 8 * used
    return table


_CHOICE = _choice_table()


@lean_kernel
def carve_backtracker(
    cells: Array, cols: int, twister: Array, windows: Array, lane: int, grid: Array, scratch: Array
) -> None:
    """Carve into fully walled `cells`, drawing from one lane of a twister after `twist_early`.

    `scratch` is left with the cells in the order entered, and then each cell's heading on entry.
    """
    area = len(cells)
    order, entered_by, forks = scratch[:area], scratch[area : 2 * area], scratch[2 * area :]
    sideways, unvisited = grid[:area], grid[area:]  # `unvisited` has an empty row on each side
    sideways[:], unvisited[:] = 0b1111, 0
    sideways[::cols], sideways[cols - 1 :: cols] = 0b0111, 0b1101
    unvisited[cols + 1 : cols + area] = 1
    cell, count, depth, used, made = 0, 1, 0, 0, EARLY
    entered_by[0] = EAST
    while count < area:
        choices = sideways[_u64(cell)] & (
            unvisited[_u64(cell)]
            | unvisited[_u64(cell + cols + 1)] << 1
            | unvisited[_u64(cell + 2 * cols)] << 2
            | unvisited[_u64(cell + cols - 1)] << 3
        )
        if choices == 0:
            depth -= 1
            cell = forks[_u64(depth)]
            continue
        while made <= used + 3:
            twist_late(twister, lane, windows, made)
            made += 1
        choice = _CHOICE[_u64(choices), windows[(used + 3) & 255, _u64(lane)]]
        heading = choice & 7
        used += choice >> 3
        if heading == _STAY:
            continue
        forks[_u64(depth)] = cell
        depth += choices & (choices - 1) != 0  # a cell with one way on is not worth coming back to
        cells[_u64(cell)] &= _LEAVE[heading]
        cell += ROW_STEP[heading] * cols + COL_STEP[heading]
        cells[_u64(cell)] = _ENTER[heading]
        unvisited[_u64(cell + cols)] = 0
        order[_u64(count)], entered_by[_u64(cell)] = cell, heading
        count += 1


@lean_kernel
def measure_backtracker(cols: int, distances: Array, scratch: Array) -> int:
    """The distances and `min_actions` of the maze just carved, with no search.

    The route is the way back from the exit, and any other cell lies one beyond its parent.
    """
    area = len(distances)
    order, entered_by = scratch[:area], scratch[area : 2 * area]
    distances[:] = -1
    cell, leaves_by, actions = area - 1, EAST, 0
    for distance in range(area):
        heading = entered_by[_u64(cell)] & 3
        distances[_u64(cell)] = distance
        actions += 1 + _TURNS[(leaves_by - heading) & 3]
        if cell == 0:
            break
        cell -= ROW_STEP[heading] * cols + COL_STEP[heading]
        leaves_by = heading
    for index in range(1, area):
        cell = order[index]
        heading = entered_by[_u64(cell)] & 3
        parent = cell - ROW_STEP[heading] * cols - COL_STEP[heading]
        # Unsigned, the unknown -1 is the larger; on the route, the parent is farther out.
        known, beyond = np.uint32(distances[_u64(cell)]), np.uint32(distances[_u64(parent)] + 1)
        distances[_u64(cell)] = min(known, beyond)
    return actions
