"""A perfect maze as a spanning tree, which gives its walls and its route with no search.

A `tree` is uint8: a grid of cells between two empty rows. Bit `4 + h` of a cell is set if a move at
heading `h` leads into it from its parent. Indices are unsigned, so that Numba does not test them.
"""

import numpy as np

from panda_env._util.jit import Array, inline, lean_kernel
from panda_env.mazes.cells import EAST, NORTH, SOUTH, WALLS, WEST

FAR = 2**31 - 1  # the distance given to a cell off the route
ENTERED = 16  # shifted by the heading
_u8, _u64 = np.uint8, np.uint64


@inline
def _reversed(mark: np.uint8) -> np.uint8:
    return _u8(_u8(mark >> _u8(2)) & _u8(0x30) | _u8(mark << _u8(2)) & _u8(0xC0))


@inline
def _step(mark: np.uint8, cols: int) -> int:
    """From a cell's parent to the cell."""
    length = cols if mark & (ENTERED << NORTH | ENTERED << SOUTH) else 1
    return length if mark & (ENTERED << EAST | ENTERED << SOUTH) else -length


@lean_kernel
def write_walls(tree: Array, cols: int, cells: Array) -> None:
    """A wall is gone where a move went through it, into the cell or out of it."""
    west, own, east, south = tree[cols - 1 :], tree[cols:], tree[cols + 1 :], tree[2 * cols :]
    for cell in range(len(cells)):
        left_by = (
            tree[cell] & _u8(ENTERED << NORTH)
            | east[cell] & _u8(ENTERED << EAST)
            | south[cell] & _u8(ENTERED << SOUTH)
            | west[cell] & _u8(ENTERED << WEST)
        )
        came_by = _u8(own[cell] >> _u8(6)) | _u8(own[cell] >> _u8(2)) & _u8(12)
        cells[cell] = _u8(WALLS) ^ (_u8(_u8(left_by) >> _u8(4)) | came_by)


@lean_kernel
def measure_route(
    tree: Array, cols: int, start: int, goal: int, has_door: bool, distances: Array
) -> int:
    """`min_actions`, and the distances on the route. The start becomes the tree's root.

    The route is the way back from the goal. Any other cell is farther from it than the fork that
    leads to it, and so never sets the best distance of an episode.
    """
    own = tree[cols:]
    cell, mark = start, own[_u64(start)]
    while mark >= ENTERED:
        cell -= _step(mark, cols)
        mark, own[_u64(cell)] = own[_u64(cell)], _reversed(mark)
    for cell in range(len(distances)):
        distances[cell] = FAR
    cell, left_by, distance, turns = goal, _u8(ENTERED << EAST) if has_door else own[goal], 0, 0
    while cell != start:
        came_by, distances[_u64(cell)] = own[_u64(cell)], distance
        turns += came_by != left_by  # a route never turns round
        cell, left_by, distance = cell - _step(came_by, cols), came_by, distance + 1
    distances[start] = distance
    first_turns = int(left_by != ENTERED << EAST) + int(left_by == ENTERED << WEST)
    return distance + turns + first_turns + int(has_door)
