"""Where a maze ends and its margin begins, and the openings on that line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from panda_env._util.compiled import Array
from panda_env.mazes.cells import Position
from panda_env.mazes.io.strokes import Strokes, region_sizes

_MOST_OPEN = 0.25  # of the outline of something that is a maze in its own right


@dataclass(frozen=True)
class Outline:
    """A convex region of a grid: row `r` has the columns `left[r]..right[r]`, perhaps none."""

    blocked: Array
    left: Array
    right: Array

    @classmethod
    def of_grid(cls, blocked: Array) -> "Outline":
        rows, cols = blocked.shape
        return cls(blocked, np.zeros(rows, int), np.full(rows, cols - 1))

    @classmethod
    def of_picture(cls, blocked: Array) -> "Outline":
        """The convex hull of the walls, less any caption, ruled line or frame beside the maze."""
        if not blocked.any():
            return cls.of_grid(blocked)
        strokes = Strokes(blocked)
        whole = cls._hull(blocked, strokes.pixels(strokes.without_captions(strokes.all)))
        for furniture, has_frame in strokes.furniture():
            inner = cls._hull(blocked, strokes.pixels(strokes.without_captions(~furniture)))
            # A wall with spurs or gaps is no frame, and nor is one round a room with obstacles.
            is_apart = not (strokes.pixels(furniture) & inner.inside).any()
            if is_apart and inner._is_walled() and not (has_frame and whole.openings()):
                return inner
        return whole

    @classmethod
    def _hull(cls, blocked: Array, walls: Array) -> "Outline":
        (rows, cols), inked = walls.shape, np.flatnonzero(walls.any(axis=1))
        left, right = np.full(rows, cols), np.full(rows, -1)
        span = slice(inked[0], inked[-1] + 1)
        left[span] = _convex_floor(inked, walls.argmax(axis=1)[inked])
        right[span] = cols - 1 - _convex_floor(inked, walls[:, ::-1].argmax(axis=1)[inked])
        return cls(blocked, left, right)

    @cached_property
    def inside(self) -> Array:
        columns = np.arange(self.blocked.shape[1])
        mask: Array = (columns >= self.left[:, None]) & (columns <= self.right[:, None])
        return mask

    def openings(self, least_share: float = 1.0) -> list[Array]:
        """The `(n, 2)` positions of each run of free squares on the outline that leads inside.

        It must lead to a free region at least `least_share` as large as the largest.
        """
        regions, count = ndimage.label(self.inside & ~self.blocked)
        sizes = region_sizes(regions, count)
        ring = self._ring()
        region = regions[tuple(ring.T)]
        is_open = (region > 0) & (sizes[region] >= least_share * sizes[1:].max(initial=0))
        # Begin on a wall, so that no run wraps round the end of the list.
        ring, is_open = (np.roll(each, -is_open.argmin(), axis=0) for each in (ring, is_open))
        edges = np.flatnonzero(np.diff(is_open, prepend=False, append=False))
        return [ring[first:stop] for first, stop in edges.reshape(-1, 2)]

    def middles(self) -> list[Position]:
        # Of two middle squares the first in reading order, whichever way the run was walked.
        pairs = (run[[(len(run) - 1) // 2, len(run) // 2]].tolist() for run in self.openings())
        return [(row, col) for row, col in map(min, pairs)]

    def _is_walled(self) -> bool:
        openings = self.openings()
        return len(openings) >= 2 and sum(map(len, openings)) < _MOST_OPEN * len(self._ring())

    def _ring(self) -> Array:
        """The squares of the region that touch its outside, in order round it."""
        padded = np.pad(self.inside, 1)
        core = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        ring = np.argwhere(self.inside & ~core)
        down, across = (ring - ring.mean(axis=0)).T
        ordered: Array = ring[np.argsort(np.arctan2(down, across), kind="stable")]
        return ordered


def _convex_floor(rows: Array, cols: Array) -> Array:
    """For each row from the first to the last, the least column in the points' convex hull."""
    hull: list[Position] = []
    for row, col in zip(rows.tolist(), cols.tolist(), strict=True):
        while len(hull) > 1:
            (row_0, col_0), (row_1, col_1) = hull[-2:]
            if (col_1 - col_0) * (row - row_0) < (col - col_0) * (row_1 - row_0):
                break
            hull.pop()
        hull.append((row, col))
    exact = np.interp(np.arange(rows[0], rows[-1] + 1), *np.array(hull).T)
    columns: Array = np.ceil(exact - 1e-9).astype(int)
    return columns
