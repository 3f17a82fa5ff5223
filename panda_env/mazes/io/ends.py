"""The start and goals of a maze that is being read: given, marked, or openings in its outer wall.

Every reader finishes here, by joining its walls and its `Ends` into a `Layout`.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.jit import Array
from panda_env.errors import EndsUnknownError, MazeFormatError, option
from panda_env.mazes.cells import GOAL, Layout, Position, block_cells

MAX_SQUARES = 80_000_000
THRESHOLD = 128  # by default, a pixel darker than this is wall
_MAX_LISTED = 5  # of the starts that an error lists

MIN_REGION = 0.1  # a free region under this fraction of the largest is a pocket, not the maze
_MAX_OPEN = 0.25  # the largest open fraction of an outline that counts as an outer wall

_CHUNK_PIXELS = 2**22

Box = tuple[slice, slice]


class Ends(NamedTuple):
    """A start and goals, as far as they are known."""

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

    def or_else(self, start: Position | None, goals: Sequence[Position]) -> "Ends":
        """Fill in what is missing."""
        return Ends(self.start or start, self.goals or tuple(goals))

    def or_marks(self, starts: Sequence[tuple[Position, str]], goals: Sequence[Position]) -> "Ends":
        """Fill in what is missing from a maze's marks. Each start has its place in the file."""
        if self.start is None and len(starts) > 1:
            places = " and at ".join(place for _, place in starts[:_MAX_LISTED])
            raise MazeFormatError(
                f"there is more than one start: at {places}; "
                f"keep one, or choose with {option('start')}"
            )
        return self.or_else(starts[0][0] if starts else None, goals)

    def or_gaps(self, gaps: Sequence[Position]) -> "Ends":
        """Fill in what is missing from the gaps in the outer wall, if there are just enough."""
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
        return self.or_else(others[0], others)

    def or_openings(self, outline: "Outline", openings: list[Array]) -> "Ends":
        """As `or_gaps`. A known end takes up the opening that it lies in, or outside of."""
        if self.unknown:
            return self.or_gaps([middle(run) for run in openings])
        if self.complete or not openings or not outline.is_wall(openings):
            return self
        gaps = [middle(run) for run in openings]
        end = self.known[0]
        distances = [abs(run - end).sum(axis=1).min() for run in openings]
        if min(distances) == 0 or not outline.inside[end]:
            del gaps[np.argmin(distances)]
        return self.or_gaps(gaps)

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
        """The start and goals, which must be free squares of `blocked`, bool (rows, cols)."""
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


NO_ENDS = Ends(None, ())


@dataclass(frozen=True)
class Outline:
    """The convex region of a grid that is the maze. The rest is its margin.

    Row `r` has the columns `left[r]..right[r]`, perhaps none. SciPy is slow to import, and text
    seldom needs it, so the methods that use it import it.
    """

    blocked: Array  # bool (rows, cols)
    left: Array  # int (rows,)
    right: Array  # int (rows,)

    @classmethod
    def of_grid(cls, blocked: Array) -> "Outline":
        rows, cols = blocked.shape
        return cls(blocked, np.zeros(rows, int), np.full(rows, cols - 1))

    @classmethod
    def convex_hull(cls, pixels: Array, blocked: Array) -> "Outline":
        """The convex hull of `pixels`. Both masks are bool (rows, cols)."""
        (rows, cols), inked = pixels.shape, np.flatnonzero(pixels.any(axis=1))
        left, right = np.full(rows, cols), np.full(rows, -1)
        span = slice(inked[0], inked[-1] + 1)
        left[span] = _convex_floor(inked, pixels.argmax(axis=1)[inked])
        right[span] = cols - 1 - _convex_floor(inked, pixels[:, ::-1].argmax(axis=1)[inked])
        return cls(blocked, left, right)

    @cached_property
    def inside(self) -> Array:
        columns = np.arange(self.blocked.shape[1])
        mask: Array = (columns >= self.left[:, None]) & (columns <= self.right[:, None])
        return mask

    @property
    def box(self) -> Box:
        rows = np.flatnonzero(self.left <= self.right).tolist()
        return slice(rows[0], rows[-1] + 1), slice(int(self.left.min()), int(self.right.max()) + 1)

    def gaps(self) -> list[Array]:
        """Each run of free squares on the outline, as int (n, 2) positions."""
        return self._runs(~self.blocked[tuple(self._ring.T)])

    def openings(self, least_fraction: float = 1.0) -> list[Array]:
        """The gaps that lead to a free region of at least this fraction of the largest's size."""
        return self._runs(self._region_fractions >= least_fraction)

    def is_wall(self, openings: list[Array], max_open: float = _MAX_OPEN) -> bool:
        """Whether these openings leave most of the outline closed."""
        return sum(map(len, openings)) <= max_open * len(self._ring)

    def _runs(self, is_open: Array) -> list[Array]:
        # Begin on a wall, so that no run wraps round the end of the list.
        ring, is_open = (np.roll(each, -is_open.argmin(), axis=0) for each in (self._ring, is_open))
        return [ring[first:stop] for first, stop in runs(is_open)]

    @cached_property
    def _region_fractions(self) -> Array:
        from scipy import ndimage

        regions, count = ndimage.label(self.inside & ~self.blocked)
        sizes = region_sizes(regions, count)
        sizes[0] = 0
        fractions: Array = sizes[regions[tuple(self._ring.T)]] / max(sizes.max(), 1)
        return fractions

    @cached_property
    def _ring(self) -> Array:
        """int (n, 2): the squares of the region that touch its outside, in order round it."""
        padded = np.pad(self.inside, 1)
        core = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        ring = np.argwhere(self.inside & ~core)
        down, across = (ring - ring.mean(axis=0)).T
        ordered: Array = ring[np.argsort(np.arctan2(down, across), kind="stable")]
        return ordered


def block_layout(blocked: Array, ends: Ends) -> Layout:
    """The maze of a bool (rows, cols) grid. Missing ends are sought in its border."""
    if not ends.complete:
        ends.check_inside(blocked.shape)
        outline = Outline.of_grid(blocked)
        gaps = outline.gaps()
        # Only a choice among gaps needs the regions behind them.
        if len(gaps) > 2 or not all(_leads_in(gap, blocked) for gap in gaps):
            gaps = outline.openings(1.0 if ends.unknown else MIN_REGION)
        ends = ends.or_openings(outline, gaps)
    start, goals = ends.checked(blocked)
    return layout_with_goals(block_cells(blocked), start, goals, thin=False)


def layout_with_goals(
    cells: Array, start: Position, goals: tuple[Position, ...], thin: bool
) -> Layout:
    """Set the `GOAL` bits of `cells`, in place."""
    cells[tuple(np.array(goals).T)] |= GOAL
    return Layout(cells, start, goals, thin)


def check_size(rows: int, cols: int) -> None:
    if rows * cols == 0:
        raise MazeFormatError("it holds no maze")
    if rows * cols > MAX_SQUARES:
        raise MazeFormatError(f"{rows:,} × {cols:,} is over the limit of {MAX_SQUARES:,} squares")


def middle(opening: Array) -> Position:
    """The middle square of an int (n, 2) run. Of two, it is the first in reading order."""
    row, col = min(opening[[(len(opening) - 1) // 2, len(opening) // 2]].tolist())
    return row, col


def positions_of(mask: Array) -> list[Position]:
    """Where a bool (rows, cols) mask is true, in reading order."""
    return [divmod(index, mask.shape[1]) for index in np.flatnonzero(mask).tolist()]


def runs(line: Array) -> Array:
    """int (n, 2): the start and stop index of each run of true in a bool vector."""
    return np.flatnonzero(np.diff(line, prepend=False, append=False)).reshape(-1, 2)


def region_sizes(labels: Array, count: int) -> Array:
    """`np.bincount` of int (rows, cols) labels, without its int64 copy of them all."""
    parts = np.array_split(labels.ravel(), 1 + labels.size // max(_CHUNK_PIXELS, count))
    return np.asarray(sum(np.bincount(part, minlength=count + 1) for part in parts))


def _leads_in(gap: Array, blocked: Array) -> bool:
    inward = gap.clip(1, np.subtract(blocked.shape, 2)).clip(0)
    return bool(((abs(inward - gap).sum(axis=1) == 1) & ~blocked[tuple(inward.T)]).any())


def _position(name: str, given: Any) -> Position:
    try:
        row, col = map(operator.index, given)
    except (TypeError, ValueError):
        raise MazeFormatError(
            f"{option(name)} must be (row, col) in whole numbers, not {given!r}"
        ) from None
    return row, col


def _convex_floor(rows: Array, cols: Array) -> Array:
    """For each row from the first to the last, the least column in the points' convex hull."""
    if cols[0] == cols[-1] == cols.min():  # a straight side
        return np.full(rows[-1] - rows[0] + 1, cols[0])
    from scipy.spatial import ConvexHull

    beyond = cols.max() + 1  # two points there close the hull on the side that is not wanted
    points = np.column_stack([[*rows, rows[0], rows[-1]], [*cols, beyond, beyond]])
    corners = np.sort(ConvexHull(points).vertices)[:-2]
    exact = np.interp(np.arange(rows[0], rows[-1] + 1), rows[corners], cols[corners])
    columns: Array = np.ceil(exact - 1e-9).astype(int)
    return columns
