"""The start and goals of a maze that is being read: given, marked, or found in the outer wall."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.compiled import Array
from panda_env.errors import EndsUnknownError, MazeFormatError
from panda_env.mazes.cells import GOAL, Position, block_cells
from panda_env.mazes.maze import Maze

MAX_SQUARES = 80_000_000
_MOST_NAMED = 5


class Ends(NamedTuple):
    start: Position | None
    goals: tuple[Position, ...]

    @classmethod
    def given(cls, start: Any, goal: Any) -> "Ends":
        """The ends in a caller's options. `goal` may also be a list of positions."""
        several = isinstance(goal, list | tuple | np.ndarray) and np.ndim(goal[:1]) == 2
        goals = () if goal is None else goal if several else [goal]
        return cls(
            None if start is None else _position("start", start),
            tuple(dict.fromkeys(_position("goal", each) for each in goals)),
        )

    def or_marks(self, starts: Sequence[tuple[Position, str]], goals: Sequence[Position]) -> "Ends":
        """Fill what is missing from a maze's marks. Each start comes with where it stands."""
        if self.start is None and len(starts) > 1:
            places = " and at ".join(place for _, place in starts[:_MOST_NAMED])
            raise MazeFormatError(
                f"there is more than one start: at {places}; keep one, or choose with `start`"
            )
        start = self.start or (starts[0][0] if starts else None)
        return Ends(start, self.goals or tuple(goals))

    @property
    def unknown(self) -> bool:
        return self.start is None and not self.goals

    def checked(self, blocked: Array) -> tuple[Position, tuple[Position, ...]]:
        if self.start is None or not self.goals:
            known, missing = ("goal", "start") if self.goals else ("start", "goal")
            raise EndsUnknownError(
                f"the maze has a {known} but no {missing}: mark one, or give `{missing}`"
            )
        check_free("start", self.start, blocked)
        for goal in self.goals:
            check_free("goal", goal, blocked)
        return self.start, self.goals


def ends_at(openings: Sequence[Position]) -> Ends:
    """The two openings in the outer wall, in reading order."""
    if len(openings) != 2:
        found = f"{len(openings)} opening{'s' * (len(openings) != 1)}"
        raise EndsUnknownError(
            f"no ends are marked and the outer wall has {found}, not 2: "
            "give `start` and `goal`, each a row and a column"
        )
    return Ends(min(openings), (max(openings),))


def check_inside(name: str, end: Position, shape: tuple[int, ...]) -> None:
    if not (0 <= end[0] < shape[0] and 0 <= end[1] < shape[1]):
        raise MazeFormatError(
            f"the {name} {end} is outside the maze, whose rows are 0 to {shape[0] - 1} and columns "
            f"0 to {shape[1] - 1}: `{name}` is a row, then a column"
        )


def check_free(name: str, end: Position, blocked: Array) -> None:
    check_inside(name, end, blocked.shape)
    if blocked[end]:
        raise MazeFormatError(f"the {name} {end} is on a wall: move it with `{name}`")


def check_size(rows: int, cols: int) -> None:
    if rows * cols == 0:
        raise MazeFormatError("it holds no maze")
    if rows * cols > MAX_SQUARES:
        raise MazeFormatError(f"{rows:,} × {cols:,} is over the limit of {MAX_SQUARES:,} squares")


def maze_of(cells: Array, start: Position, goals: tuple[Position, ...], thin: bool) -> Maze:
    cells[tuple(np.array(goals).T)] |= GOAL
    return Maze(cells, start, goals, thin)


def block_maze(blocked: Array, ends: Ends) -> Maze:
    """The maze of a grid whose outline is its own rim."""
    if ends.unknown:
        from panda_env.mazes.io.outline import Outline  # brings SciPy, which is slow to import

        ends = ends_at(Outline.of_grid(blocked).middles())
    start, goals = ends.checked(blocked)
    return maze_of(block_cells(blocked), start, goals, thin=False)


def _position(name: str, given: Any) -> Position:
    try:
        row, col = map(operator.index, given)
    except (TypeError, ValueError):
        raise MazeFormatError(
            f"{name} must be (row, col) in whole numbers, not {given!r}"
        ) from None
    return row, col
