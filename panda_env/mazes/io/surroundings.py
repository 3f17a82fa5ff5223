"""Telling the maze in a picture from what surrounds it: captions, frames, axes, a window."""

import numpy as np
from scipy import ndimage

from panda_env._util.jit import Array
from panda_env.mazes.cells import Position
from panda_env.mazes.io.measures import Box, box_of, grown, region_sizes, runs, usual_width
from panda_env.mazes.io.outline import REAL_PART, Outline
from panda_env.mazes.io.strokes import Strokes

_PASSAGE_SHARE = 0.4  # of the line just inside an outer wall is floor, at the least


def find_outline(blocked: Array, ends: list[Position]) -> Outline:
    """The convex hull of the maze's own walls."""
    if not blocked.any():
        return Outline.of_grid(blocked)
    strokes = Strokes(blocked)
    whole = Outline.round(strokes.pixels(strokes.without_captions(strokes.all)), blocked)
    openings = whole.openings()
    if not (openings and whole.is_wall(openings)) and (unsealed := _unsealed(blocked, ends)):
        return unsealed
    for frames, rules in strokes.furniture():
        if frames.any() and openings:
            break
        inner = Outline.round(strokes.pixels(strokes.without_captions(~frames & ~rules)), blocked)
        # What has no way through and holds no end is an obstacle in a room.
        is_used = len(inner.openings()) >= 2 or any(inner.inside[end] for end in ends)
        is_maze = is_used and inner.is_wall(inner.openings())
        is_apart = is_maze and not (strokes.pixels(frames | rules) & inner.inside).any()
        if is_apart and not (frames.any() and _is_outer_wall(strokes.pixels(frames), inner, ends)):
            return inner
    return whole


def _is_outer_wall(frames: Array, inner: Outline, ends: list[Position]) -> bool:
    """Whether the stroke round `inner` has spurs, or a passage of the maze runs along it."""
    box, holes = inner.box, ndimage.label(~frames)[0]
    hole = Outline.round(holes == holes[box[0].start, inner.left[box[0].start]], frames)
    passage = usual_width(~(frames | inner.blocked)[hole.box])
    if (frames & ndimage.minimum_filter(hole.inside, passage | 1, mode="constant")).any():
        return True
    if sum(_is_near(gap, passage) for gap in _margins(hole.box, box)) < 2:
        return False
    # A margin may be as wide as a passage. But no large maze has an inner ring with just two
    # doors by chance, and nobody starts in a margin far from both.
    openings, pitch = inner.openings(), passage + usual_width(inner.blocked[box])
    if len(openings) != 2 or min(inner.blocked[box].shape) < 4 * pitch:
        return True
    doors = np.concatenate(openings)
    return any(not inner.inside[end] and abs(doors - end).max(1).min() > pitch for end in ends)


def _margins(outer: Box, inner: Box) -> list[int]:
    pairs = zip(outer, inner, strict=True)
    return [gap for big, small in pairs for gap in (small.start - big.start, big.stop - small.stop)]


def _is_near(length: int, usual: int) -> bool:
    return abs(length - usual) <= (usual > 1) + usual // 8


def _unsealed(blocked: Array, ends: list[Position]) -> Outline | None:
    """The outline of a maze whose openings are shut by a plot's axes or by a dark window.

    Its floor is a rectangle, from which each opening sticks out through the outer wall.
    """
    regions, count = ndimage.label(~blocked)
    sizes = region_sizes(regions, count)
    sizes[0] = sizes[regions[[0, -1]]] = sizes[regions[:, [0, -1]]] = 0  # walls and the margin
    if not sizes.any() or any(0 < sizes[regions[end]] < sizes.max() for end in ends):
        return None
    box = box_of(regions == sizes.argmax())
    floor = regions[box] == sizes.argmax()
    passage, wall = usual_width(floor), usual_width(~floor)
    nearby = np.unique(regions[grown(box, 2 * passage + wall, blocked.shape)])
    has_neighbour = sizes[nearby].sum() > (1 + REAL_PART) * sizes.max()
    if has_neighbour or np.count_nonzero(~blocked[box]) > 1.02 * sizes.max():
        return None  # this is only a part of the floor, whose dead ends may stick out too
    depths = [_opening_depth(np.rot90(floor, turns), passage, wall) for turns in range(4)]
    if None in depths or not any(depths):
        return None
    # A side without an opening keeps one line of its wall.
    north, east, south, west = (int(not depth) for depth in depths)
    rows, cols = box
    inside = np.zeros_like(blocked)
    inside[rows.start - north : rows.stop + south, cols.start - west : cols.stop + east] = True
    return Outline.round(inside, blocked & inside)


def _opening_depth(floor: Array, passage: int, wall: int) -> int | None:
    """How far openings stick out at the top of `floor`, or None if that is no side of a maze."""
    for depth, line in enumerate(floor[: 3 * passage + 1]):
        widths = np.diff(runs(line))
        is_openings = len(widths) <= 2 and widths.max() <= min(1.5 * passage + 1, len(line) / 2)
        if not is_openings and line.mean() >= _PASSAGE_SHARE:
            # What is far shallower than a wall is thick is the blur of its edge.
            return (
                depth
                if 2 * depth >= min(wall, passage) - 1 and floor[0].sum() >= passage // 2
                else 0
            )
        if not is_openings and floor[depth + 1 : depth + 2].sum() < _PASSAGE_SHARE * len(line):
            return None  # one ragged line is only blur, too
    return None
