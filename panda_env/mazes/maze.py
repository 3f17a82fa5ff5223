"""The one maze type, for thin walls, block grids and pictures alike."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from panda_env.compiled import Array
from panda_env.errors import NoPathError
from panda_env.mazes.cells import EAST, SOLID, Position
from panda_env.mazes.distances import action_costs, walking_distances


class Maze:
    """An immutable maze, which compares and hashes by its layout and ends.

    Get one from `generate`, `load_maze` or `Maze.from_grid`; the constructor is not public.
    Positions are `(row, col)`, and headings are 0 north, 1 east, 2 south, 3 west.
    """

    start: Position
    goals: tuple[Position, ...]
    _cells: Array  # uint8, (rows, cols): see cells.py
    _thin: bool  # walls lie between cells, rather than fill squares

    def __init__(
        self, cells: Array, start: Position, goals: tuple[Position, ...], thin: bool
    ) -> None:
        vars(self).update(_cells=_frozen(cells), start=start, goals=goals, _thin=thin)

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
        return self._distances_from(self.goals)

    @cached_property
    def min_actions(self) -> int:
        """The fewest actions that lead out from the start, turns and the exit move included."""
        actions = int(self._action_costs()[(*self.start, EAST)])
        if actions < 0:
            raise NoPathError(f"there is no way from the start {self.start} to a goal")
        return actions

    def _distances_from(self, sources: tuple[Position, ...]) -> Array:
        cols = self.shape[1]
        flat = np.unique([row * cols + col for row, col in sources])
        return _frozen(walking_distances(self._cells.ravel(), cols, flat).reshape(self.shape))

    def _action_costs(self) -> Array:
        """int32, `(rows, cols, 4)`: the fewest actions that lead out from each pose, or -1."""
        return action_costs(self._cells.ravel(), self.shape[1]).reshape(*self.shape, 4)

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


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array
