"""The one maze type, for thin walls, block grids and pictures alike."""

import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property, singledispatch
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.files import PathLike
from panda_env._util.jit import Array
from panda_env.errors import InputError, NoPathError
from panda_env.mazes.cells import (
    COL_STEP,
    EAST,
    NORTH,
    ROW_STEP,
    SOLID,
    SOUTH,
    WEST,
    Position,
    action_costs,
    best_cells,
    walking_distances,
)

if TYPE_CHECKING:
    from PIL import Image


class SourcePicture(NamedTuple):
    """The picture that a maze was read from."""

    picture: "Image.Image"
    ink: Array  # its walls; the maze itself also blocks the margin
    box: tuple[slice, slice]  # the maze without its margin


class Maze:
    """An immutable maze, which compares and hashes by its layout and ends.

    Get one from `generate`, `load_maze`, `Maze.from_grid` or `Maze.from_walls`; the constructor
    is not public. Positions are `(row, col)`, and headings are 0 north, 1 east, 2 south, 3 west.
    """

    start: Position
    goals: tuple[Position, ...]
    _cells: Array
    _thin: bool
    _source: SourcePicture | None = None

    def __init__(
        self, cells: Array, start: Position, goals: tuple[Position, ...], thin: bool
    ) -> None:
        vars(self).update(_cells=_frozen(cells), start=start, goals=goals, _thin=thin)

    @staticmethod
    def from_grid(
        grid: ArrayLike | Sequence[Sequence[Any]],
        start: Position | None = None,
        goal: Position | Sequence[Position] | None = None,
        wall: float | str = 1,
    ) -> "Maze":
        """Read an array or a list of lists square by square. Use `wall=0` for a 0/255 bitmap.

        An end that is not given is taken from the marks 4 (entrance) and 5 (exit). With neither
        end known, the ends are the two openings in the outer wall.
        """
        from panda_env.mazes.io.arrays import read_array
        from panda_env.mazes.io.ends import Ends

        return read_array(grid, Ends.given(start, goal), wall)

    @staticmethod
    def from_walls(
        walls: ArrayLike,
        start: Position | None = None,
        goal: Position | Sequence[Position] | None = None,
    ) -> "Maze":
        """A thin-walled maze from a `(rows, cols, 4)` array like `maze.walls`.

        The ends are the first and the last cell unless they are given. The outer wall is closed,
        but for a door east of the last cell, which is kept if that cell is the only goal.
        """
        from panda_env.mazes.io.ends import Ends
        from panda_env.mazes.io.walls import read_walls

        return read_walls(walls, Ends.given(start, goal))

    @property
    def shape(self) -> tuple[int, int]:
        rows, cols = self._cells.shape
        return rows, cols

    @cached_property
    def walls(self) -> Array:
        """bool, `(rows, cols, 4)`: whether a cell has a wall at each heading."""
        bits = np.unpackbits(self._cells[..., None], axis=2, count=4, bitorder="little")
        return _frozen(bits.view(bool))

    @cached_property
    def blocked(self) -> Array:
        """bool, `(rows, cols)`: the solid squares. A thin-walled maze has none."""
        return _frozen(self._cells & SOLID != 0)

    @cached_property
    def distances(self) -> Array:
        """int32, `(rows, cols)`: moves to the nearest goal, or -1 where none can be reached."""
        return distances_from(self, self.goals)

    @cached_property
    def actions_to_go(self) -> Array:
        """int32, `(rows, cols, 4)`: the fewest actions that lead out from each pose, or -1."""
        return _frozen(pose_costs(self))

    @cached_property
    def min_actions(self) -> int:
        """The fewest actions that lead out from the start, turns and the exit move included."""
        actions = int(pose_costs(self)[(*self.start, EAST)])
        if actions < 0:
            raise NoPathError.from_start(self.start)
        return actions

    @cached_property
    def is_perfect(self) -> bool:
        """Whether exactly one path joins any two free positions."""
        free = np.count_nonzero(~self.blocked)
        passages = (~self.walls[:, :-1, EAST]).sum() + (~self.walls[:-1, :, SOUTH]).sum()
        reached = np.count_nonzero(distances_from(self, (self.start,)) >= 0)
        return bool(reached == free == passages + 1)

    def to_grid(self) -> Array:
        """A uint8 array with 1 for a wall.

        Thin walls become squares of their own, so cell `(r, c)` is square `(2r + 1, 2c + 1)`.
        A start on the west rim gets an opening there.
        """
        grid = walled_grid(self)
        if self._thin and self.start[1] == 0:
            grid[2 * self.start[0] + 1, 0] = 0
        return grid

    def to_graph(self) -> dict[Position, list[Position]]:
        """Each free position with its neighbours, as `networkx.Graph` accepts it."""
        free = ((row, col) for row, col in np.argwhere(~self.blocked).tolist())
        return {position: self._neighbours(position) for position in free}

    def save(self, path: PathLike, scale: int = 1) -> None:
        """Keep the maze exactly as `.json`, or write its squares as `.txt` or `.png`.

        A square has `scale` pixels a side. Ends that are not the two openings are marked.
        """
        from panda_env.mazes.io.saving import save_maze

        save_maze(self, path, scale)

    def check_path(self, path: Iterable[Sequence[int]], diagonal: bool = False) -> None:
        """Raise a `ValueError` that names the first illegal move, if the path has one.

        The path may begin and end anywhere. `diagonal` allows the moves that `solve` makes with it.
        """
        positions = [(row, col) for row, col in as_path(path).tolist()]
        if not positions:
            raise InputError("the path is empty")
        if fault := self._fault_at(positions[0]):
            raise InputError(f"the path begins at {positions[0]}, which {fault}")
        for number, (here, there) in enumerate(itertools.pairwise(positions), start=1):
            if fault := self._fault_of_move(here, there, diagonal):
                raise InputError(f"move {number}, from {here} to {there}, {fault}")

    def _fault_at(self, position: Position) -> str | None:
        if not all(0 <= index < side for index, side in zip(position, self.shape, strict=True)):
            return "is outside the maze"
        return "is in a wall" if self.blocked[position] else None

    def _fault_of_move(self, here: Position, there: Position, diagonal: bool) -> str | None:
        if fault := self._fault_at(there):
            return f"ends at a place that {fault}"
        gaps = abs(here[0] - there[0]), abs(here[1] - there[1])
        if sum(gaps) == 1:
            return None if there in self._neighbours(here) else "goes through a wall"
        if gaps != (1, 1):
            return "does not go to a neighbour"
        if not diagonal:
            return "is diagonal"
        corners = set(self._neighbours(here)) & set(self._neighbours(there))
        return None if len(corners) == 2 else "cuts a corner"

    def _neighbours(self, position: Position) -> list[Position]:
        (row, col), bits = position, int(self._cells[position])
        ways = (heading for heading in range(4) if not bits >> heading & 1)
        beyond = ((row + int(ROW_STEP[way]), col + int(COL_STEP[way])) for way in ways)
        return [each for each in beyond if each[1] < self.shape[1]]  # a door leads to no cell

    def _identity(self) -> tuple[object, ...]:
        return self.shape, self.start, frozenset(self.goals), self._thin, self._cells.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Maze) and (self is other or self._identity() == other._identity())

    def __hash__(self) -> int:
        return hash(self._identity())

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"a Maze is immutable, so its {name} cannot change")

    __delattr__ = __setattr__

    def __copy__(self) -> "Maze":
        return self

    def __deepcopy__(self, memo: object) -> "Maze":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Maze, (self._cells, self.start, self.goals, self._thin)

    def __repr__(self) -> str:
        goals = self.goals[0] if len(self.goals) == 1 else f"{len(self.goals)} goals"
        return f"<Maze {self.shape[0]}×{self.shape[1]} from {self.start} to {goals}>"

    def _repr_png_(self) -> bytes:
        return png_of(self)


# What the rest of PandaMaze may know of a maze, beyond its public members.


def cell_bytes(maze: Maze) -> Array:
    """uint8, `(rows, cols)`, with the bits of cells.py."""
    return maze._cells


def has_thin_walls(maze: Maze) -> bool:
    """Whether walls lie between cells, rather than fill squares."""
    return maze._thin


def source_of(maze: Maze) -> SourcePicture | None:
    return maze._source


def walled_grid(maze: Maze) -> Array:
    """`to_grid` without the entrance, which is no way for a panda."""
    if not maze._thin:
        return maze.blocked.astype(np.uint8)
    grid = np.ones((2 * maze.shape[0] + 1, 2 * maze.shape[1] + 1), np.uint8)
    grid[1::2, 1::2] = 0
    grid[0, 1::2], grid[1::2, 0] = maze.walls[0, :, NORTH], maze.walls[:, 0, WEST]
    grid[2::2, 1::2], grid[1::2, 2::2] = maze.walls[..., SOUTH], maze.walls[..., EAST]
    return grid


def distances_from(maze: Maze, sources: tuple[Position, ...]) -> Array:
    cols = maze.shape[1]
    flat = np.unique([row * cols + col for row, col in sources])
    return _frozen(walking_distances(maze._cells.ravel(), cols, flat).reshape(maze.shape))


def pose_costs(maze: Maze) -> Array:
    """int32, `(rows, cols, 4)`: the fewest actions that lead out from each pose, or -1."""
    return action_costs(maze._cells.ravel(), maze.shape[1]).reshape(*maze.shape, 4)


def best_way(maze: Maze) -> Array:
    """The `(n, 2)` cells that a panda passes when it leaves in the fewest actions."""
    cols, (row, col) = maze.shape[1], maze.start
    cells = best_cells(maze._cells.ravel(), cols, row * cols + col)
    return np.stack(np.divmod(cells, cols), axis=1)


@singledispatch
def png_of(shown: object) -> bytes:
    """A maze or a route as a notebook shows it. `render.still` registers how."""
    raise NotImplementedError


def as_path(path: Iterable[Sequence[int]]) -> Array:
    """A caller's positions, or a `Route`'s, as an `(n, 2)` array."""
    try:
        rows: Any = path if hasattr(path, "__array__") else list(path)
        positions = np.asarray(rows)
        positions = positions if len(positions) else np.empty((0, 2), int)
    except (TypeError, ValueError):
        positions = np.empty(0)
    if positions.shape[1:] != (2,) or positions.dtype.kind not in "iu":
        raise InputError("a path is a list of (row, col) pairs of whole numbers")
    return positions.astype(np.int64)


def _frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array
