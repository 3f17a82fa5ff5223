"""The line at which a maze ends and its margin begins, and the openings on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panda_env._util.jit import Array
from panda_env.mazes.cells import Position
from panda_env.mazes.io.measures import Box, region_sizes, runs

REAL_PART = 0.1  # a free region this large beside the largest is a part of the maze, no pocket
_MOST_OPEN = 0.25  # of an outline that is an outer wall


@dataclass(frozen=True)
class Outline:
    """A convex region of a grid: row `r` has the columns `left[r]..right[r]`, perhaps none.

    SciPy is slow to import, and a text seldom needs it, so the methods that do import it.
    """

    blocked: Array
    left: Array
    right: Array

    @classmethod
    def of_grid(cls, blocked: Array) -> "Outline":
        rows, cols = blocked.shape
        return cls(blocked, np.zeros(rows, int), np.full(rows, cols - 1))

    @classmethod
    def round(cls, pixels: Array, blocked: Array) -> "Outline":
        """The convex hull of `pixels`."""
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
        """The `(n, 2)` positions of each run of free squares on the outline."""
        return self._runs(~self.blocked[tuple(self._ring.T)])

    def openings(self, least_share: float = 1.0) -> list[Array]:
        """The gaps that lead to a free region at least `least_share` as large as the largest."""
        return self._runs(self._share_behind >= least_share)

    def is_wall(self, openings: list[Array], most_open: float = _MOST_OPEN) -> bool:
        """Whether these openings leave most of the outline closed."""
        return sum(map(len, openings)) <= most_open * len(self._ring)

    def _runs(self, is_open: Array) -> list[Array]:
        # Begin on a wall, so that no run wraps round the end of the list.
        ring, is_open = (np.roll(each, -is_open.argmin(), axis=0) for each in (self._ring, is_open))
        return [ring[first:stop] for first, stop in runs(is_open)]

    @cached_property
    def _share_behind(self) -> Array:
        from scipy import ndimage

        regions, count = ndimage.label(self.inside & ~self.blocked)
        sizes = region_sizes(regions, count)
        sizes[0] = 0
        shares: Array = sizes[regions[tuple(self._ring.T)]] / max(sizes.max(), 1)
        return shares

    @cached_property
    def _ring(self) -> Array:
        """The squares of the region that touch its outside, in order round it."""
        padded = np.pad(self.inside, 1)
        core = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        ring = np.argwhere(self.inside & ~core)
        down, across = (ring - ring.mean(axis=0)).T
        ordered: Array = ring[np.argsort(np.arctan2(down, across), kind="stable")]
        return ordered


def middle(opening: Array) -> Position:
    """Of two middle squares the first in reading order, whichever way the run was walked."""
    row, col = min(opening[[(len(opening) - 1) // 2, len(opening) // 2]].tolist())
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
