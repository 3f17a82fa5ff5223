"""The start and goals of a maze that is being read: given, marked, or found in the outer wall."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.jit import Array
from panda_env.errors import EndsUnknownError, MazeFormatError, option
from panda_env.mazes.cells import GOAL, Position, block_cells
from panda_env.mazes.io.outline import REAL_PART, Outline, middle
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
                f"there is more than one start: at {places}; keep one, or choose with {option('start')}"
            )
        start = self.start or (starts[0][0] if starts else None)
        return Ends(start, self.goals or tuple(goals))

    def or_gaps(self, gaps: Sequence[Position]) -> "Ends":
        """Fill what is missing from the gaps in the outer wall, if there are just enough."""
        if self.unknown and len(gaps) != 2:
            found = f"{len(gaps)} opening{'s' * (len(gaps) != 1)}"
            raise EndsUnknownError(
                f"no ends are marked and the outer wall has {found}, not 2: "
                f"give {option('start')} and {option('goal')}, each a row and a column"
            )
        if self.unknown:
            return Ends(min(gaps), (max(gaps),))
        others = [gap for gap in gaps if gap not in self.known]
        if len(others) != 1 or len(self.known) != 1:
            return self
        return Ends(self.start or others[0], self.goals or (others[0],))

    def or_openings(self, outline: Outline, openings: list[Array]) -> "Ends":
        """As `or_gaps`. A known end takes up the opening that it lies in, or outside of."""
        if self.unknown:
            return self.or_gaps([middle(run) for run in openings])
        if self.complete or not openings or not outline.is_wall(openings):
            return self
        end = self.known[0]
        distances = [abs(run - end).sum(axis=1).min() for run in openings]
        if min(distances) == 0 or not outline.inside[end]:
            del (openings := list(openings))[np.argmin(distances)]
        return self.or_gaps([middle(run) for run in openings])

    @property
    def known(self) -> list[Position]:
        return [*self.goals] if self.start is None else [self.start, *self.goals]

    @property
    def unknown(self) -> bool:
        return not self.known

    @property
    def complete(self) -> bool:
        return self.start is not None and bool(self.goals)

    def check_inside(self, shape: tuple[int, ...]) -> None:
        for name, end in self._named():
            if not (0 <= end[0] < shape[0] and 0 <= end[1] < shape[1]):
                raise MazeFormatError(
                    f"the {name} {end} is outside the maze, whose rows are 0 to {shape[0] - 1} "
                    f"and columns 0 to {shape[1] - 1}: {option(name)} is a row, then a column"
                )

    def checked(self, blocked: Array) -> tuple[Position, tuple[Position, ...]]:
        if self.start is None or not self.goals:
            known, missing = ("goal", "start") if self.goals else ("start", "goal")
            raise EndsUnknownError(
                f"the maze has a {known} but no {missing}: mark one, or give {option(missing)}"
            )
        self.check_inside(blocked.shape)
        for name, end in self._named():
            if blocked[end]:
                raise MazeFormatError(f"the {name} {end} is on a wall: move it with {option(name)}")
        return self.start, self.goals

    def _named(self) -> list[tuple[str, Position]]:
        goals = [("goal", goal) for goal in self.goals]
        return goals if self.start is None else [("start", self.start), *goals]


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
    if not ends.complete:
        ends.check_inside(blocked.shape)
        outline = Outline.of_grid(blocked)
        gaps = outline.gaps()
        # Only a choice among gaps needs the regions behind them.
        if len(gaps) > 2 or not all(_leads_in(gap, blocked) for gap in gaps):
            gaps = outline.openings(1.0 if ends.unknown else REAL_PART)
        ends = ends.or_openings(outline, gaps)
    start, goals = ends.checked(blocked)
    return maze_of(block_cells(blocked), start, goals, thin=False)


def _leads_in(gap: Array, blocked: Array) -> bool:
    inward = gap.clip(1, np.subtract(blocked.shape, 2)).clip(0)
    return bool(((abs(inward - gap).sum(axis=1) == 1) & ~blocked[tuple(inward.T)]).any())


def _position(name: str, given: Any) -> Position:
    try:
        row, col = map(operator.index, given)
    except (TypeError, ValueError):
        raise MazeFormatError(
            f"{name} must be (row, col) in whole numbers, not {given!r}"
        ) from None
    return row, col
