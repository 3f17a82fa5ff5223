"""Lengths in a mask of pixels."""

import numpy as np

from panda_env._util.jit import Array

Box = tuple[slice, slice]

_SAMPLED_LINES = 256
_COMMON = 0.3  # beside the most common
_COUNTED_AT_ONCE = 2**22


def runs(line: Array) -> Array:
    """The `(n, 2)` first and past-the-last index of each run of true."""
    return np.flatnonzero(np.diff(line, prepend=False, append=False)).reshape(-1, 2)


def box_of(mask: Array) -> Box:
    rows, cols = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(cols[0], cols[-1] + 1)


def grown(box: Box, by: int, shape: tuple[int, ...]) -> Box:
    rows, cols = (
        slice(max(span.start - by, 0), min(span.stop + by, side))
        for span, side in zip(box, shape, strict=True)
    )
    return rows, cols


def usual_width(mask: Array) -> int:
    """The width of a maze's passages, or of its walls: the shortest common run of true."""
    return _shortest_common(np.concatenate([_run_lengths(mask), _run_lengths(mask.T)]))


def usual_run(mask: Array) -> int:
    """As `usual_width`, along the rows alone."""
    return _shortest_common(_run_lengths(mask))


def region_sizes(labels: Array, count: int) -> Array:
    """`np.bincount` without its 64-bit copy of the whole picture."""
    parts = np.array_split(labels.ravel(), 1 + labels.size // max(_COUNTED_AT_ONCE, count))
    return np.asarray(sum(np.bincount(part, minlength=count + 1) for part in parts))


def _run_lengths(mask: Array) -> Array:
    # Lines at even steps could fall on the walls alone.
    count = min(len(mask), _SAMPLED_LINES)
    lines = mask[np.random.default_rng(0).choice(len(mask), count, replace=False)]
    return np.diff(runs(np.pad(lines, [(0, 0), (0, 1)]).ravel()))[:, 0]


def _shortest_common(lengths: Array) -> int:
    # Short runs weigh less, since letters and specks have many.
    weights = np.bincount(lengths, weights=np.minimum(lengths, 8), minlength=2)
    return max(1, int((weights >= _COMMON * weights.max()).argmax()))
