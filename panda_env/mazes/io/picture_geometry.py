"""Where the maze lies in a picture, and the grid of cells that it is drawn on.

`find_outline` tells the maze from captions, frames, axes and windows. `find_cells` turns pixels
into cells. Masks such as `blocked`, `ink` and `floor` are bool (rows, cols).
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from panda_env._util.jit import Array
from panda_env.mazes.cells import EAST, Layout, Position
from panda_env.mazes.io.arrays import read_walls, walls_between
from panda_env.mazes.io.ends import MIN_REGION, Box, Ends, Outline, block_layout, region_sizes, runs
from panda_env.mazes.io.pixels import EIGHT_CONNECTED, box_of, grown, usual_run, usual_width
from panda_env.mazes.search import distance_map

_MIN_FLOOR = 0.4  # the least fraction of floor in the line just inside an outer wall

_MAX_FRAMES = 3  # a desk, a page border, a box round the maze
_RULE_ASPECT = 20  # a ruled line is this many times as long as it is wide

_TOLERANCE = 0.2  # the fraction of a cell by which a grid line may be off

Lines = tuple[Array, Array]  # where the rows of cells meet, and the columns, with both borders


def find_outline(blocked: Array, ends: list[Position]) -> Outline:
    """The convex hull of the maze's own walls."""
    if not blocked.any():
        return Outline.of_grid(blocked)
    ink = _Components(blocked)
    whole = Outline.convex_hull(ink.pixels(ink.without_captions(ink.all)), blocked)
    openings = whole.openings()
    if not (openings and whole.is_wall(openings)) and (unsealed := _unsealed(blocked, ends)):
        return unsealed
    for frames, rules in ink.frames_and_rules():
        if frames.any() and openings:
            break
        inner = Outline.convex_hull(ink.pixels(ink.without_captions(~frames & ~rules)), blocked)
        # What has no path through and holds no end is an obstacle in a room.
        is_used = len(inner.openings()) >= 2 or any(inner.inside[end] for end in ends)
        is_maze = is_used and inner.is_wall(inner.openings())
        is_apart = is_maze and not (ink.pixels(frames | rules) & inner.inside).any()
        if is_apart and not (frames.any() and _is_outer_wall(ink.pixels(frames), inner, ends)):
            return inner
    return whole


def find_cells(maze: Layout, ink: Array, outline_box: Box) -> Layout | None:
    """The cells of a maze that was read a pixel a square, or None if it has no regular grid.

    The result has thin walls if they run between cells, and is a block maze if they fill cells.
    """
    ink = ink[outline_box]
    if usual_width(~ink) == 1:  # a pixel is a square already
        return maze
    entries = [_entry(maze, end, outline_box) for end in (maze.start, *maze.goals)]
    ends = np.subtract(entries, [span.start for span in outline_box])
    # What lies round the floor in use may be a window, with things of its own.
    regions = ndimage.label(~ink)[0]
    floor = grown(box_of(np.isin(regions, regions[tuple(ends.T)]) & ~ink), 1, ink.shape)
    for read, box in (
        (_thin_walled, floor),
        (_block_walled, grown(floor, max(ink.shape), ink.shape)),
        (_block_walled, floor),
    ):
        cells = read(ink[box], ends - [span.start for span in box])
        if cells is not None and _is_solvable(cells) == _is_solvable(maze):
            return cells
    return None


# The outline.


class _Components:
    """The connected components of the ink. A set of them is a bool (components,) mask."""

    def __init__(self, blocked: Array) -> None:
        self._labels, count = ndimage.label(blocked, EIGHT_CONNECTED)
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
        """The long components and whatever lies among them, if that is most of the ink."""
        among = chosen & self._touching(*self._box(self._long(chosen)))
        return among if 2 * self._ink[among].sum() >= self._ink[chosen].sum() else chosen

    def frames_and_rules(self) -> Iterator[tuple[Array, Array]]:
        """Ever larger sets of frames, each with the ruled lines within it."""
        straight = self._sides[:, 1] > _RULE_ASPECT * self._sides[:, 0]
        frames = ~self.all
        while frames.sum() <= _MAX_FRAMES and (rest := ~straight & ~frames).any():
            low, high = self._box(body := self._long(rest))
            # A straight stroke that runs exactly from end to end of the maze is its outer wall.
            slack = (high - low) / 50
            aligned = (abs(self._low - low) <= slack) & (abs(self._high - high) <= slack)
            flush = aligned.any(axis=1)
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


def _is_outer_wall(frames: Array, inner: Outline, ends: list[Position]) -> bool:
    """Whether the stroke round `inner` has spurs, or a passage of the maze runs along it."""
    box, holes = inner.box, ndimage.label(~frames)[0]
    hole = Outline.convex_hull(holes == holes[box[0].start, inner.left[box[0].start]], frames)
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
    has_neighbour = sizes[nearby].sum() > (1 + MIN_REGION) * sizes.max()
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
    return Outline.convex_hull(inside, blocked & inside)


def _opening_depth(floor: Array, passage: int, wall: int) -> int | None:
    """How far openings stick out at the top of `floor`, or None if that is no side of a maze."""
    for depth, line in enumerate(floor[: 3 * passage + 1]):
        widths = np.diff(runs(line))
        is_openings = len(widths) <= 2 and widths.max() <= min(1.5 * passage + 1, len(line) / 2)
        if not is_openings and line.mean() >= _MIN_FLOOR:
            # What is far shallower than a wall is thick is the blur of its edge.
            is_deep = 2 * depth >= min(wall, passage) - 1
            return depth if is_deep and floor[0].sum() >= passage // 2 else 0
        if not is_openings and floor[depth + 1 : depth + 2].sum() < _MIN_FLOOR * len(line):
            return None  # one ragged line is only blur, too
    return None


# The cells.


def _thin_walled(ink: Array, ends: Array) -> Layout | None:
    ink = _without_specks(ink)
    north, east, south, west = (_border_thickness(np.rot90(ink, turns)) for turns in range(4))
    inner = ink[north : len(ink) - south, west : ink.shape[1] - east]
    if not (north and east and south and west and inner.any()):
        return None
    if (lines := _regular(_wall_lines(inner.T), _wall_lines(inner))) is None:
        return None
    vertical, horizontal = _walls_crossed(inner, *lines), _walls_crossed(inner.T, *lines[::-1])
    if vertical is None or horizontal is None:
        return None
    walls, ends = walls_between(horizontal.T, vertical), ends - (north, west)
    cells = _cells_at(ends, lines)
    is_beyond_last_cell = ends[-1, 1] >= inner.shape[1] and cells.goals[0][0] == len(walls) - 1
    walls[-1, -1, EAST] = not is_beyond_last_cell
    return read_walls(walls, cells)


def _without_specks(ink: Array) -> Array:
    """Drop letters, dots and lone posts, which are too small to bar a passage."""
    components, passage = ndimage.label(ink, EIGHT_CONNECTED)[0], usual_width(~ink)
    is_long = [max(ink[box].shape) >= 0.9 * passage for box in ndimage.find_objects(components)]
    kept: Array = np.array([False, *is_long])[components]
    return kept


def _border_thickness(ink: Array) -> int:
    """The thickness of the outer wall at the top, or 0 if there is none."""
    depths = (~ink).argmax(axis=0)
    is_wall = 2 * np.count_nonzero(depths) > len(depths)
    return int(np.bincount(depths[depths > 0]).argmax()) if is_wall else 0


def _wall_lines(inner: Array) -> Array:
    """The middles of the columns of vertical walls, and of where the outer walls would be."""
    longer_than_a_crossing = usual_run(inner.T) + max(2, usual_width(~inner) // 2)
    if usual_run(inner.T) > 2 * usual_width(inner):  # there was no horizontal wall to measure
        longer_than_a_crossing = usual_width(inner) + max(2, usual_width(~inner) // 2)
    vertical = ndimage.minimum_filter1d(inner, longer_than_a_crossing, axis=0, mode="constant")
    bands = runs(vertical.any(axis=0))
    # A band at the border is only its ragged edge.
    bands = bands[(bands[:, 0] > 0) & (bands[:, 1] < inner.shape[1])]
    half = (np.median(np.diff(bands)) if len(bands) else usual_width(inner)) / 2
    return np.array([-half, *bands.mean(axis=1), inner.shape[1] + half])


def _walls_crossed(inner: Array, rows: Array, cols: Array) -> Array | None:
    """bool (rows, cols + 1): the vertical walls, or None if any ink lies off the grid lines."""
    reach = [max(0.0, 0.3 * (np.diff(each).min() + 2 * each[0]) - 0.5) for each in (rows, cols)]
    ys, xs = (
        (_middles(each)[:, None] + np.linspace(-far, far, 5)).astype(int).clip(0, side - 1)
        for each, far, side in zip((rows, cols), reach, inner.shape, strict=True)
    )
    if inner[np.ix_(ys.ravel(), xs.ravel())].any():
        return None
    crossed = np.logical_or.reduceat(inner[ys], xs[:, 2], axis=2)[..., :-1]
    if (crossed.any(axis=1) != crossed.all(axis=1)).any():  # a wall has a door in it
        return None
    return np.pad(crossed[:, 0], [(0, 0), (1, 1)], constant_values=True)


def _block_walled(ink: Array, ends: Array) -> Layout | None:
    square = min(usual_width(ink), usual_width(~ink))
    lines = _regular(_edges(ink.T, square), _edges(ink, square), loose_border=True)
    if lines is None or min(np.diff(each)[1:-1].min(initial=square) for each in lines) < 2:
        return None
    blocked = ink[np.ix_(*(_middles(each).astype(int) for each in lines))]
    places = (
        np.searchsorted(each, np.arange(side) + 0.5) - 1
        for each, side in zip(lines, ink.shape, strict=True)
    )
    differs = blocked[np.ix_(*places)] != ink
    cells = _cells_at(ends, lines)
    is_off_grid = ndimage.minimum_filter(differs, 1 + square // 4).any()
    if is_off_grid or any(blocked[end] for end in cells.known):
        return None
    return block_layout(blocked, cells)


def _edges(ink: Array, square: int) -> Array:
    """The places between columns at which a side of a square lies, and both borders."""
    sides = ndimage.minimum_filter1d(ink[:, 1:] != ink[:, :-1], (square + 1) // 2, axis=0)
    return np.array([0, *(runs(sides.any(axis=0)).mean(axis=1) + 0.5), ink.shape[1]])


def _regular(rows: Array, cols: Array, loose_border: bool = False) -> Lines | None:
    """The grid lines, with those added that no wall shows, or None if the pitch is uneven."""
    gaps = [np.diff(each)[1:-1] if loose_border else np.diff(each) for each in (rows, cols)]
    if not all(map(len, gaps)):
        return None
    pitches = [each[each <= (1 + _TOLERANCE) * each.min() + 1].mean() for each in gaps]
    filled = []
    for lines, between, own in zip((rows, cols), gaps, pitches, strict=True):
        # Cells are square if they can be; a plot may have stretched them.
        square = [min(pitches)] if own > 1.8 * min(pitches) else []
        pitch = next((each for each in (*square, own) if _are_multiples(between, each)), None)
        if pitch is None:
            return None
        parts = (
            np.linspace(first, last, max(1, round((last - first) / pitch)), endpoint=False)
            for first, last in itertools.pairwise(lines)
        )
        filled.append(np.concatenate([*parts, lines[-1:]]))
    return filled[0], filled[1]


def _are_multiples(gaps: Array, pitch: float) -> bool:
    return bool((abs(gaps - (gaps / pitch).round() * pitch) <= max(1, _TOLERANCE * pitch)).all())


def _middles(lines: Array) -> Array:
    middles: Array = (lines[1:] + lines[:-1]) / 2
    return middles


def _cells_at(ends: Array, lines: Sequence[Array]) -> Ends:
    rows, cols = (
        np.searchsorted(each[1:-1], pixels + 0.5)
        for each, pixels in zip(lines, ends.T, strict=True)
    )
    start, *goals = zip(rows.tolist(), cols.tolist(), strict=True)
    return Ends.given(start, goals)


def _entry(maze: Layout, end: Position, box: Box) -> Position:
    """The pixel at which the walk from an end in the margin enters the maze."""
    if all(span.start <= index < span.stop for index, span in zip(end, box, strict=True)):
        return end
    steps = distance_map(maze.cells, (end,))[box].astype(np.uint32)  # so that -1 is the farthest
    row, col = divmod(int(steps.argmin()), steps.shape[1])
    return box[0].start + row, box[1].start + col


def _is_solvable(maze: Layout) -> bool:
    return bool(distance_map(maze.cells, maze.goals)[maze.start] >= 0)
