"""The connected strokes of ink in a picture, and which of them may be no part of its maze."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from panda_env._util.jit import Array
from panda_env.mazes.io.measures import region_sizes

_MOST_FRAMES = 3  # a desk, a page border, a box round the maze
_RULE_ASPECT = 20


class Strokes:
    """A set of strokes is a bool array with an entry for each."""

    def __init__(self, blocked: Array) -> None:
        self._labels, count = ndimage.label(blocked, np.ones((3, 3)))
        boxes = ndimage.find_objects(self._labels)
        self._low = np.array([(rows.start, cols.start) for rows, cols in boxes])
        self._high = np.array([(rows.stop, cols.stop) for rows, cols in boxes]) - 1
        self._sides = np.sort(self._high - self._low + 1, axis=1)
        self._ink = region_sizes(self._labels, count)[1:]
        self.all = np.ones(count, bool)

    def pixels(self, chosen: Array) -> Array:
        mask: Array = np.append(False, chosen)[self._labels]
        return mask

    def without_captions(self, chosen: Array) -> Array:
        """The long strokes and whatever lies among them, if that is most of the ink."""
        among = chosen & self._touching(*self._box(self._long(chosen)))
        return among if 2 * self._ink[among].sum() >= self._ink[chosen].sum() else chosen

    def furniture(self) -> Iterator[tuple[Array, Array]]:
        """Ever larger sets of frames, each with the ruled lines within it."""
        straight = self._sides[:, 1] > _RULE_ASPECT * self._sides[:, 0]
        frames = ~self.all
        while frames.sum() <= _MOST_FRAMES and (rest := ~straight & ~frames).any():
            low, high = self._box(body := self._long(rest))
            # A straight stroke that runs exactly from end to end of the maze is its outer wall.
            slack = (high - low) / 50
            flush = ((abs(self._low - low) <= slack) & (abs(self._high - high) <= slack)).any(
                axis=1
            )
            rules = straight & ~flush & ~self._touching(low, high) & self._long(~frames)
            rules &= self._ink[rules].sum() < self._ink[rest].sum()
            if (frames | rules).any():
                yield frames, rules
            outermost = body & (self._low == low).all(axis=1) & (self._high == high).all(axis=1)
            if not outermost.any():
                return
            frames = frames | outermost

    def _long(self, chosen: Array) -> Array:
        long: Array = chosen & (3 * self._sides[:, 1] >= self._sides[chosen, 1].max())
        return long

    def _box(self, chosen: Array) -> tuple[Array, Array]:
        return self._low[chosen].min(axis=0), self._high[chosen].max(axis=0)

    def _touching(self, low: Array, high: Array) -> Array:
        return np.asarray(((self._high >= low) & (self._low <= high)).all(axis=1))
