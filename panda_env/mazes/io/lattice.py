"""The grid behind a picture of a maze, so that a panda walks cells and not pixels."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from panda_env._util.jit import Array
from panda_env.mazes.cells import EAST, Position
from panda_env.mazes.io.ends import Ends, block_maze
from panda_env.mazes.io.measures import Box, box_of, grown, runs, usual_run, usual_width
from panda_env.mazes.io.walls import read_walls, walls_between
from panda_env.mazes.maze import Maze, SourcePicture, distances_from

_SLACK = 0.2  # of a cell, by which a line may miss its place

Lines = tuple[Array, Array]  # where the rows of cells meet, and the columns, with both rims


def cells_of(maze: Maze, source: SourcePicture) -> Maze | None:
    """A thin-walled maze if walls run between cells, a block maze if they fill them, or None."""
    ink = source.ink[source.box]
    if usual_width(~ink) == 1:  # a pixel is a square already
        return maze
    entries = [_entry(maze, end, source.box) for end in (maze.start, *maze.goals)]
    ends = np.subtract(entries, [span.start for span in source.box])
    # What lies round the floor in use may be a window, with things of its own.
    regions = ndimage.label(~ink)[0]
    floor = grown(box_of(np.isin(regions, regions[tuple(ends.T)]) & ~ink), 1, ink.shape)
    for read, box in (
        (_between_cells, floor),
        (_filling_cells, grown(floor, max(ink.shape), ink.shape)),
        (_filling_cells, floor),
    ):
        cells = read(ink[box], ends - [span.start for span in box])
        if cells is not None and _is_solvable(cells) == _is_solvable(maze):
            return cells
    return None


def _between_cells(ink: Array, ends: Array) -> Maze | None:
    ink = _without_specks(ink)
    north, east, south, west = (_rim_thickness(np.rot90(ink, turns)) for turns in range(4))
    inner = ink[north : len(ink) - south, west : ink.shape[1] - east]
    if not (north and east and south and west and inner.any()):
        return None
    if (lines := _regular(_wall_lines(inner.T), _wall_lines(inner))) is None:
        return None
    upright, across = _walls_crossed(inner, *lines), _walls_crossed(inner.T, *lines[::-1])
    if upright is None or across is None:
        return None
    walls, ends = walls_between(across.T, upright), ends - (north, west)
    cells = _cells_at(ends, lines)
    is_beyond_last_cell = ends[-1, 1] >= inner.shape[1] and cells.goals[0][0] == len(walls) - 1
    walls[-1, -1, EAST] = not is_beyond_last_cell
    return read_walls(walls, cells)


def _without_specks(ink: Array) -> Array:
    """Letters, dots and lone posts are too small to bar a passage."""
    strokes, passage = ndimage.label(ink, np.ones((3, 3)))[0], usual_width(~ink)
    is_long = [max(ink[box].shape) >= 0.9 * passage for box in ndimage.find_objects(strokes)]
    kept: Array = np.array([False, *is_long])[strokes]
    return kept


def _rim_thickness(ink: Array) -> int:
    """That of the outer wall at the top, or 0 if there is none."""
    depths = (~ink).argmax(axis=0)
    is_wall = 2 * np.count_nonzero(depths) > len(depths)
    return int(np.bincount(depths[depths > 0]).argmax()) if is_wall else 0


def _wall_lines(inner: Array) -> Array:
    """The middles of the columns of upright walls, and of where the outer walls would be."""
    longer_than_a_crossing = usual_run(inner.T) + max(2, usual_width(~inner) // 2)
    if usual_run(inner.T) > 2 * usual_width(inner):  # no level wall was there to be measured
        longer_than_a_crossing = usual_width(inner) + max(2, usual_width(~inner) // 2)
    upright = ndimage.minimum_filter1d(inner, longer_than_a_crossing, axis=0, mode="constant")
    bands = runs(upright.any(axis=0))
    bands = bands[(bands[:, 0] > 0) & (bands[:, 1] < inner.shape[1])]  # not the rim's ragged edge
    half = (np.median(np.diff(bands)) if len(bands) else usual_width(inner)) / 2
    return np.array([-half, *bands.mean(axis=1), inner.shape[1] + half])


def _walls_crossed(inner: Array, rows: Array, cols: Array) -> Array | None:
    """`(rows, cols + 1)`: the upright walls, or None if ink lies anywhere but on the lines."""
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


def _filling_cells(ink: Array, ends: Array) -> Maze | None:
    square = min(usual_width(ink), usual_width(~ink))
    lines = _regular(_edges(ink.T, square), _edges(ink, square), loose_rim=True)
    if lines is None or min(np.diff(each)[1:-1].min(initial=square) for each in lines) < 2:
        return None
    blocked = ink[np.ix_(*(_middles(each).astype(int) for each in lines))]
    places = (
        np.searchsorted(each, np.arange(side) + 0.5) - 1
        for each, side in zip(lines, ink.shape, strict=True)
    )
    differs = blocked[np.ix_(*places)] != ink
    cells = _cells_at(ends, lines)
    if ndimage.minimum_filter(differs, 1 + square // 4).any() or any(
        blocked[end] for end in cells.known
    ):
        return None
    return block_maze(blocked, cells)


def _edges(ink: Array, square: int) -> Array:
    """The places between columns at which a side of a square lies, and both rims."""
    sides = ndimage.minimum_filter1d(ink[:, 1:] != ink[:, :-1], (square + 1) // 2, axis=0)
    return np.array([0, *(runs(sides.any(axis=0)).mean(axis=1) + 0.5), ink.shape[1]])


def _regular(rows: Array, cols: Array, loose_rim: bool = False) -> Lines | None:
    """The lines with those added that no wall shows, or None if they keep to no one pitch."""
    gaps = [np.diff(each)[1:-1] if loose_rim else np.diff(each) for each in (rows, cols)]
    if not all(map(len, gaps)):
        return None
    pitches = [each[each <= (1 + _SLACK) * each.min() + 1].mean() for each in gaps]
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
    return bool((abs(gaps - (gaps / pitch).round() * pitch) <= max(1, _SLACK * pitch)).all())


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


def _entry(maze: Maze, end: Position, box: Box) -> Position:
    """Where an end in the margin walks into the maze."""
    if all(span.start <= index < span.stop for index, span in zip(end, box, strict=True)):
        return end
    steps = distances_from(maze, (end,))[box].astype(np.uint32)  # so that -1 is the farthest
    row, col = divmod(int(steps.argmin()), steps.shape[1])
    return box[0].start + row, box[1].start + col


def _is_solvable(maze: Maze) -> bool:
    return bool(maze.distances[maze.start] >= 0)
