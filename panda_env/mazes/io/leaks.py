"""Walls that are too pale for the threshold, as thin lines are once a picture has been shrunk."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from panda_env._util.jit import Array
from panda_env.mazes.cells import Position
from panda_env.mazes.io.measures import box_of, region_sizes, usual_width
from panda_env.mazes.maze import Maze, cell_bytes
from panda_env.mazes.solver import shortest_path

_CONTRASTS = (25, 50, 75, 100)  # by which a pale line may be darker than the floor beside it
_MANY_PIECES = 3


class Leak(NamedTuple):
    place: Position
    threshold: int  # makes the line a wall
    is_likely_wall: bool  # unlike the lines of squared paper


def mending_threshold(greys: Array, blocked: Array) -> int | None:
    """One at which walls that fall into many pieces are whole, if they do."""
    threshold = _floor_grey(greys[~blocked]) - _CONTRASTS[1]
    paler = blocked | (greys < threshold)
    if not np.count_nonzero(blocked) < np.count_nonzero(paler) < paler.size * 0.8:
        return None
    pieces, strokes = (ndimage.label(mask, np.ones((3, 3)))[0] for mask in (blocked, paler))
    largest = strokes == 1 + region_sizes(strokes, int(strokes.max()))[1:].argmax()
    count = len(np.unique(pieces[largest & blocked]))
    return threshold if count == 0 or count >= _MANY_PIECES else None


def find_leak(maze: Maze, greys: Array, ink: Array, inside: Array) -> Leak | None:
    """Where the shortest route crosses a pale line that it cannot simply step round."""
    free = ~maze.blocked & inside
    floor = _floor_grey(greys[free])
    inked = greys < floor - _CONTRASTS[0]
    if not (inked & free).any():
        return None
    if (route := shortest_path(cell_bytes(maze), maze.start, diagonal=False)) is None:
        return None
    route, box = route[inside[tuple(route.T)]], box_of(inked)
    passage = usual_width(~inked[box])
    # Against the floor nearby, so that the shadow on a photograph is no line.
    widest = min(max(passage, usual_width(inked[box])), 3 * passage)
    darkness = ndimage.black_tophat(greys, 2 * widest + 3)
    beside = np.zeros_like(free)
    beside[tuple(route.T)] = True
    beside = ndimage.maximum_filter(beside, 2 * max(2, passage // 2) + 1)
    slits = ndimage.grey_closing(ink, min(passage // 3, 5) | 1) & inked
    leak, takes_a_slit = None, slits[tuple(route.T)].any()
    for contrast in _CONTRASTS:
        clear = free & (darkness <= contrast)
        steps = route[clear[tuple(route.T)]]
        parts = ndimage.label(clear & beside)[0][tuple(steps.T)]
        if not len(steps) or parts[0] == parts[-1]:
            break
        regions = ndimage.label(clear)[0][tuple(steps[[0, -1]].T)]
        row, col = steps[np.flatnonzero(parts == parts[0])[-1]].tolist()
        # Squared paper leaves no way round, and cuts no slits into the walls.
        leak = Leak((row, col), floor - contrast, bool(regions[0] == regions[1] or takes_a_slit))
        if leak.is_likely_wall:
            break
    return leak


def _floor_grey(greys: Array) -> int:
    return int(np.median(greys[:: 1 + len(greys) // 2**16])) if len(greys) else 0
