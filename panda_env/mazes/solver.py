"""`solve`: the shortest route through a maze, by Dijkstra's search."""

import itertools
import math
from functools import cached_property
from typing import Any

import numpy as np

from panda_env._util.jit import Array, as_python, kernel, lean_kernel, record_type
from panda_env.errors import NoPathError
from panda_env.mazes.cells import DOOR, EAST, GOAL, Position
from panda_env.mazes.io.loading import MazeLike, as_maze
from panda_env.mazes.maze import Maze, cell_bytes, png_of

# Dijkstra's search over squares, with one byte of memory a square.
# Moves cost 1 or √2, so two plain queues stand in for the heap: squares are settled in order of
# distance, which keeps each queue sorted. For the same reason a square's first straight offer and
# its first diagonal offer are the best of their kinds, and no table of distances is needed.

# Moves 0..3 are the headings; move 4 + h lies between heading h and the next one clockwise.
_ROW_MOVE = np.array([-1, 0, 1, 0, -1, 1, 1, -1])
_COL_MOVE = np.array([0, 1, 0, -1, 1, 1, -1, -1])
_OFFERED_STRAIGHT, _OFFERED_DIAGONALLY, _SETTLED = 8, 16, 32  # above the move that settled it
_OFFER = record_type(("distance", np.float64), ("step", np.int64))  # step: 8 * square + move
_QUEUES_FULL, _NO_PATH = -2, -1
_ROOT_TWO = math.sqrt(2)
# Loading a process's first kernel takes far longer than plain Python needs for a small maze.
_FIRST_SMALL_SEARCHES, _SMALL = 2, 5000
_searches = itertools.count()


@lean_kernel
def _search(
    cells: Array,
    cols: int,
    diagonal: bool,
    marks: Array,
    straight: Array,
    slant: Array,
    ends: Array,
) -> int:
    """Settle squares until a goal is one; returns it. `ends` holds each queue's head and tail."""
    head, tail, slant_head, slant_tail = ends[0], ends[1], ends[2], ends[3]
    while max(tail, slant_tail) + 4 <= len(straight):
        if slant_head < slant_tail and (
            head == tail
            or slant[np.uint64(slant_head)].distance < straight[np.uint64(head)].distance
        ):
            offer = slant[np.uint64(slant_head)]
            slant_head += 1
        elif head < tail:
            offer = straight[np.uint64(head)]
            head += 1
        else:
            return _NO_PATH
        distance, square = offer.distance, offer.step >> 3
        if marks[np.uint64(square)] & _SETTLED:
            continue
        marks[np.uint64(square)] = _SETTLED | _OFFERED_STRAIGHT | offer.step & 7
        bits = cells[np.uint64(square)]
        if bits & GOAL:
            return int(square)
        walls = bits | (bits & DOOR != 0) << EAST
        for move in range(4):
            there = square + _ROW_MOVE[move] * cols + _COL_MOVE[move]
            if not walls >> move & 1 and not marks[np.uint64(there)] & _OFFERED_STRAIGHT:
                marks[np.uint64(there)] |= _OFFERED_STRAIGHT
                offer = straight[np.uint64(tail)]
                offer.distance, offer.step = distance + 1, 8 * there + move
                tail += 1
        if not diagonal:
            continue
        for first in range(4):
            second, move = (first + 1) & 3, 4 + first
            there = square + _ROW_MOVE[move] * cols + _COL_MOVE[move]
            if (
                not walls & (1 << first | 1 << second)
                and not marks[np.uint64(there)]
                and not cells[np.uint64(there)] & (1 << (first ^ 2) | 1 << (second ^ 2))
            ):
                marks[np.uint64(there)] = _OFFERED_DIAGONALLY
                offer = slant[np.uint64(slant_tail)]
                offer.distance, offer.step = distance + _ROOT_TWO, 8 * there + move
                slant_tail += 1
    ends[0], ends[1], ends[2], ends[3] = head, tail, slant_head, slant_tail
    return _QUEUES_FULL


@kernel
def _trace_back(marks: Array, cols: int, start: int, goal: int) -> Array:
    steps, square = 0, goal
    while square != start:
        move = marks[square] & 7
        steps, square = steps + 1, square - _ROW_MOVE[move] * cols - _COL_MOVE[move]
    path, (row, col) = np.empty((2, steps + 1), np.int64), divmod(goal, cols)
    for step in range(steps, -1, -1):
        path[0, step], path[1, step] = row, col
        move = marks[row * cols + col] & 7
        row, col = row - _ROW_MOVE[move], col - _COL_MOVE[move]
    return path.T


def shortest_path(cells: Array, start: tuple[int, int], diagonal: bool) -> Array | None:
    """The `(steps + 1, 2)` positions from `start` to the nearest cell marked `GOAL`, if any."""
    cols, flat = cells.shape[1], cells.ravel()
    flat.flags.writeable = False  # one array type, so one compiled kernel
    first = start[0] * cols + start[1]
    marks, queues, ends = np.zeros(flat.size, np.uint8), np.zeros((2, 2**14), _OFFER), [0, 1, 0, 0]
    queues[0, 0] = (0.0, 8 * first)
    search, trace_back = _search, _trace_back
    if next(_searches) < _FIRST_SMALL_SEARCHES and flat.size <= _SMALL:
        search, trace_back = as_python(_search), as_python(_trace_back)
    while True:
        reached = np.array(ends)
        goal = search(flat, cols, bool(diagonal), marks, queues[0], queues[1], reached)
        if goal != _QUEUES_FULL:
            break
        waiting = [
            queue[head:tail]
            for queue, (head, tail) in zip(queues, reached.reshape(2, 2), strict=True)
        ]
        ends = [0, len(waiting[0]), 0, len(waiting[1])]
        queues = np.empty((2, max(2**14, 4 * max(ends))), _OFFER)
        queues[0, : ends[1]], queues[1, : ends[3]] = waiting
    if goal == _NO_PATH:
        return None
    return trace_back(marks, cols, first, goal)


class Route:
    """A shortest way through a maze. `numpy.asarray(route)` is its path as an `(n, 2)` array.

    Attributes:
        length: A whole number unless the route has a diagonal move.
        maze: The maze that was solved.
    """

    def __init__(self, maze: Maze, positions: Array) -> None:
        rows, cols = positions.T
        moves, slants = len(rows) - 1, int(np.count_nonzero(np.diff(rows) * np.diff(cols)))
        self.length: float = moves - slants + slants * math.sqrt(2) if slants else moves
        self.maze, self._positions = maze, positions

    @cached_property
    def path(self) -> list[Position]:
        """From the start to the goal, both included. The list can cost as much as the search."""
        numbers = np.arange(self._positions.max() + 1).astype(object)  # for the tuples to share
        return list(zip(*numbers[self._positions.T].tolist(), strict=True))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._positions, dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Route) and np.array_equal(self._positions, other._positions)

    def __repr__(self) -> str:
        start, goal = map(tuple, self._positions[[0, -1]].tolist())
        return f"<Route of length {round(self.length, 6)} from {start} to {goal}>"

    def _repr_png_(self) -> bytes:
        return png_of(self)


def solve(maze: MazeLike, diagonal: bool = False) -> Route:
    """The shortest route from the start to the nearest goal of a `Maze`, a 0/1 grid or a file.

    A move to a side costs 1. With `diagonal`, a diagonal move costs √2 and needs both L-shaped
    ways round it open. Raises `NoPathError` when no goal can be reached.
    """
    maze = as_maze(maze)
    cells = cell_bytes(maze)
    if not cells[maze.goals[0]] & GOAL:  # a generated maze ends at the cell with the door
        cells = cells.copy()
        cells[maze.goals[0]] |= GOAL
    path = shortest_path(cells, maze.start, diagonal)
    if path is None:
        raise NoPathError.from_start(maze.start)
    return Route(maze, path)
