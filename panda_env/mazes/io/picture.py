"""Reading a maze from a picture, a pixel a square.

Pixels are thresholded into walls. Coloured patches may mark the ends, the margin is blocked, and
the route is checked for pale walls that the threshold missed. Masks are bool (rows, cols), and
`greys` is uint8 (rows, cols).
"""

import functools
import math
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError, option
from panda_env.mazes.cells import GOAL, Layout, Position, block_cells
from panda_env.mazes.io.ends import (
    MIN_REGION,
    THRESHOLD,
    Box,
    Ends,
    Outline,
    block_layout,
    middle,
    region_sizes,
)
from panda_env.mazes.io.picture_geometry import find_outline
from panda_env.mazes.io.pixels import (
    EIGHT_CONNECTED,
    box_of,
    colours_in,
    greys_of,
    grown,
    open_picture,
    pixels_where,
    usual_width,
)
from panda_env.mazes.search import shortest_path

_FLOOR_DISTANCE = 60  # in RGB, from the colour of the start
_MAX_OPEN = 0.5  # the largest open fraction of an outline that counts as an outer wall

_MIN_CHROMA = 60  # the least spread of a patch's channels, and its distance from walls and floor
_SPECK = 0.1  # a spot under this fraction of the largest patch is ignored
_MAX_PATCHES = 100

_CONTRASTS = (25, 50, 75, 100)  # by which a pale line may be darker than the floor beside it
_MANY_PIECES = 3  # walls in this many components look broken


class SourcePicture(NamedTuple):
    """The picture that a maze was read from."""

    picture: Image.Image
    ink: Array  # bool (rows, cols): its walls; the maze itself also blocks the margin
    box: Box  # the maze without its margin


class _Patch(NamedTuple):
    box: Box
    pixels: Array  # within the box, with any dark rim or letter
    middle: Position
    hue: str  # "red", "green" or "other"

    def covers(self, position: Position) -> bool:
        row, col = position[0] - self.box[0].start, position[1] - self.box[1].start
        rows, cols = self.pixels.shape
        return 0 <= row < rows and 0 <= col < cols and bool(self.pixels[row, col])


def read_picture(
    path: Path, given: Ends, threshold: int, floor_from_start: bool
) -> tuple[Layout, SourcePicture]:
    """The maze, and the picture to draw its route on. The options are those of `load_maze`."""
    picture = open_picture(path)
    given.check_inside(picture.size[::-1])
    greys = None if floor_from_start else greys_of(picture)
    blocked = _unlike_start(picture, given.start) if greys is None else greys < threshold
    if blocked.all():
        raise MazeFormatError(
            f"every pixel is darker than {threshold}, so all is wall: "
            f"try another {option('threshold')}, or {option('floor', 'start')}"
        )
    ends, marks = _marks_in(blocked, _find_patches(picture, blocked), given)
    blocked, better = _erased(blocked, marks), None
    if greys is not None:
        for mark in marks:  # neither it nor its blur is a pale wall
            greys[mark.box][~blocked[mark.box]] = np.percentile(greys[mark.box], 90)
        better = _better_threshold(greys, blocked)
    advice = (
        f"pale walls or dark marks need a {option('threshold')}, "
        f"and a dark floor {option('floor', 'start')}"
        if better is None
        else f"the walls look pale: set {option('threshold')} to {better}"
    )
    try:
        outline, ends = _outline_and_ends(blocked, ends, marks)
        start, goals = ends.checked(outline.blocked)
    except MazeFormatError as error:
        raise type(error)(f"{error} ({advice})") from None
    maze = block_layout(_without_margin(outline, start, goals), ends)
    if greys is not None:
        if better and threshold == THRESHOLD and _leaves_out(outline, greys < better, ends):
            raise MazeFormatError(f"{advice}, or to {THRESHOLD - 1} if pale lines are not walls")
        _check_route(maze, greys, blocked, outline.inside, threshold)
    return maze, SourcePicture(picture, blocked & maze.blocked, outline.box)


def _unlike_start(picture: Image.Image, start: Position | None) -> Array:
    if start is None:
        raise MazeFormatError(f"{option('floor', 'start')} needs {option('start')}")
    floor = colours_in(picture, *(slice(index, index + 1) for index in start)).astype(np.int32)
    return pixels_where(
        picture, lambda colours: np.square(colours - floor).sum(axis=2) > _FLOOR_DISTANCE**2
    )


def _marks_in(blocked: Array, patches: list[_Patch], given: Ends) -> tuple[Ends, list[_Patch]]:
    """The ends that are given or marked, and the patches that are marks rather than obstacles."""
    ends = given
    if patches and not given.complete:
        middles = [patch.middle for patch in patches]
        inside = find_outline(_erased(blocked, patches), given.known + middles).inside
        # An arrow or a title beside the maze marks nothing.
        within = [patch for patch in patches if (inside[patch.box] & patch.pixels).any()]
        if given.unknown and len(openings := find_outline(blocked, []).openings()) == 2:
            # The openings are the ends, unless green and red clearly say otherwise.
            near = [patch for patch in within if _is_beside(patch.middle, openings)]
            if len(near) == len(within) or {patch.hue for patch in within} != {"green", "red"}:
                return given, near
        ends = _marked_ends(within, given)
    return ends, [patch for patch in patches if any(map(patch.covers, ends.known))]


def _is_beside(position: Position, openings: list[Array]) -> bool:
    return any(math.dist(position, middle(run)) <= 2 * len(run) for run in openings)


def _outline_and_ends(blocked: Array, ends: Ends, marks: list[_Patch]) -> tuple[Outline, Ends]:
    outline = find_outline(blocked, ends.known)
    if ends.unknown:
        openings = outline.openings()
        return outline, ends.or_openings(outline, openings * outline.is_wall(openings, _MAX_OPEN))
    openings = outline.openings(MIN_REGION)
    if not outline.is_wall(openings, _MAX_OPEN):  # a field of obstacles has no margin
        return Outline.of_grid(blocked), ends
    unmarked = [run for run in openings if not any(mark.covers(middle(run)) for mark in marks)]
    return outline, ends.or_openings(outline, unmarked)


def _leaves_out(outline: Outline, paler: Array, ends: Ends) -> bool:
    """Whether pieces of a broken outer wall were taken for captions or ruled lines."""
    whole = find_outline(paler, ends.known).inside
    return bool(np.count_nonzero(whole & ~outline.inside) > 0.15 * np.count_nonzero(whole))


def _without_margin(outline: Outline, start: Position, goals: tuple[Position, ...]) -> Array:
    """Block the margin, but for a walk from each end that lies in it to its nearest opening."""
    blocked: Array = outline.blocked | ~outline.inside
    outside = [end for end in (start, *goals) if blocked[end]]
    if not outside:
        return blocked
    openings = outline.openings(MIN_REGION)
    cells = block_cells(outline.blocked)
    for opening in openings:
        cells[tuple(opening.T)] |= GOAL
    entrance = None
    for end in outside:
        blocked[end] = False
        walk = shortest_path(cells, end, diagonal=True)
        if walk is None:
            continue
        reached = next(n for n, run in enumerate(openings) if (run == walk[-1]).all(axis=1).any())
        if end == start:
            entrance = reached
        elif reached == entrance:
            continue  # a path that joined the two ends there would bypass the maze
        rows, cols = walk.T
        # Each diagonal move needs both of its corners open.
        blocked[rows, cols] = blocked[rows[1:], cols[:-1]] = blocked[rows[:-1], cols[1:]] = False
    return blocked


# Coloured patches, which may mark the ends.


def _find_patches(picture: Image.Image, blocked: Array) -> list[_Patch]:
    """The compact spots of a saturated colour that is not a blend of wall and floor."""
    if Image.getmodebase(picture.mode) == "L" and picture.mode != "P":
        return []
    saturated = pixels_where(picture, _is_saturated)
    if not saturated.any() or not blocked.any():
        return []
    wall, floor = _usual_colours(picture, blocked)
    saturated &= pixels_where(picture, lambda colours: _is_not_blend(colours, wall, floor))
    if not saturated.any():
        return []
    labels, count = _spots(picture, saturated)
    sizes, boxes = region_sizes(labels, count)[1:], ndimage.find_objects(labels)
    passage = usual_width(~blocked[box_of(blocked)])
    patches: list[_Patch] = []
    wall_colours: list[Array] = []
    for index in np.argsort(-sizes, kind="stable")[:_MAX_PATCHES].tolist():
        largest = patches[0].pixels.sum() if patches else 0
        if sizes[index] < max(_SPECK * largest, min(passage, 6)):
            break
        short, long = sorted(labels[boxes[index]].shape)
        box = grown(boxes[index], 2 + short // 4, blocked.shape)
        pixels, colours = labels[box] == index + 1, colours_in(picture, *box)
        colour = np.median(colours[pixels], axis=0)
        if any(math.dist(colour, other) < _MIN_CHROMA for other in wall_colours):
            continue
        patch = _patch(box, pixels, colours, wall, blocked[box])
        is_line = long > max(3 * short, 2 * passage) or 4 * sizes[index] < short * long
        # One that is wider than a passage may hide a wall, or be one, unless it is plain and alone.
        beside = ndimage.binary_dilation(patch.pixels) & ~patch.pixels & blocked[box]
        is_alone = not beside.any() and sizes[index] >= 0.7 * short * long
        if not is_line and (short <= 1.25 * passage + 1 or is_alone):
            patches += [patch] * _is_open(patch, blocked[box])
        elif blocked[box][pixels].mean() > 0.5:
            wall_colours.append(colour)
    return sorted(patches, key=lambda patch: patch.middle)


def _erased(blocked: Array, patches: list[_Patch]) -> Array:
    cleared = blocked.copy() if patches else blocked
    for patch in patches:
        cleared[patch.box] &= ~patch.pixels
    return cleared


def _marked_ends(patches: list[_Patch], given: Ends) -> Ends:
    """`given`, with what it lacks filled in where the patches leave no doubt."""
    others = [patch for patch in patches if not any(map(patch.covers, given.known))]
    greens, reds = ([p.middle for p in others if p.hue == hue] for hue in ("green", "red"))
    middles = [patch.middle for patch in others]
    if len(middles) == 1 and not given.unknown:
        return given.or_else(middles[0], middles)
    if reds and len(greens) <= 1 and len(greens + reds) == len(middles) and len(reds + greens) != 2:
        starts, goals = (greens, reds) if greens or len(reds) == 1 else ([], [])
    elif len(middles) <= 2:
        middles.sort(key=lambda middle: middle in reds)
        starts, goals = middles[:1], middles[1:]
    else:
        return given
    return given.or_else(starts[0] if starts else None, goals)


def _patch(box: Box, pixels: Array, colours: Array, wall: Array, blocked: Array) -> _Patch:
    colour = np.median(colours[pixels], axis=0)
    # JPEG smears a colour on to the walls beside it.
    is_nearer = np.square(colours - colour).sum(axis=2) <= np.square(colours - wall).sum(axis=2)
    pixels = pixels & is_nearer if is_nearer[pixels].any() else pixels
    components = ndimage.label(blocked & ~pixels, EIGHT_CONNECTED)[0]
    # A rim, or a letter on it, spans its centre, and does not run on as a wall does.
    walls, centre = _on_border(components), np.argwhere(pixels).mean(axis=0)
    for label, spans in enumerate(ndimage.find_objects(components), start=1):
        is_over = all(span.start <= at < span.stop for span, at in zip(spans, centre, strict=True))
        if is_over and label not in walls:
            pixels = pixels | (components == label)
    pixels = ndimage.binary_fill_holes(pixels)
    places = np.argwhere(pixels)
    row, col = places[np.square(places - places.mean(axis=0)).sum(axis=1).argmin()].tolist()
    red, green, blue = colour
    hue = "other"
    if red > green + _MIN_CHROMA > blue and red - blue > 2 * abs(green - blue):
        hue = "red"
    elif green > max(red + _MIN_CHROMA, blue):
        hue = "green"
    return _Patch(box, pixels, (box[0].start + row, box[1].start + col), hue)


def _is_open(patch: _Patch, blocked: Array) -> bool:
    """Whether a path leads off the patch, with no remnant of its rim in the way."""
    regions = ndimage.label(patch.pixels | ~blocked)[0]
    return bool(np.isin(regions[patch.pixels], _on_border(regions)).all())


def _on_border(labels: Array) -> Array:
    return np.append(labels[[0, -1]], labels[:, [0, -1]])


def _spots(picture: Image.Image, saturated: Array) -> tuple[Array, int]:
    """Label the connected components of each hue, so that touching spots stay apart."""
    green, blue = (
        pixels_where(picture, functools.partial(_is_dominant, channel)) for channel in (1, 2)
    )
    labels, count = np.zeros(saturated.shape, np.int32), 0
    for hue in (green, blue, ~green & ~blue):
        more, found = ndimage.label(saturated & hue, EIGHT_CONNECTED)
        np.add(more, count, out=labels, where=more > 0)
        count += found
    return labels, count


def _is_dominant(channel: int, colours: Array) -> Array:
    others = np.maximum(colours[..., 0], colours[..., 3 - channel])
    return np.asarray(colours[..., channel] > others + np.int16(_MIN_CHROMA // 2))


def _is_saturated(colours: Array) -> Array:
    red, green, blue = np.moveaxis(colours, 2, 0)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return np.asarray(spread > _MIN_CHROMA)


def _is_not_blend(colours: Array, wall: Array, floor: Array) -> Array:
    offsets, axis = colours - wall, floor - wall
    along = (offsets @ axis / max(axis @ axis, 1)).clip(-1, 1)
    return np.asarray(np.square(offsets - along[..., None] * axis).sum(axis=2) > _MIN_CHROMA**2)


def _usual_colours(picture: Image.Image, blocked: Array) -> tuple[Array, Array]:
    """float32 (3,): the median colours of the walls and of the floor, over a sample of rows."""
    rows, cols = box_of(blocked)
    chosen = np.unique(np.linspace(rows.start, rows.stop - 1, 200).astype(int)).tolist()
    colours = np.concatenate([colours_in(picture, slice(row, row + 1), cols) for row in chosen])
    is_wall = blocked[chosen, cols]
    # Walls line the passages, whereas a dark window may be larger than all of them.
    is_lining = is_wall & ~ndimage.minimum_filter1d(is_wall, 5, axis=1)
    wall = np.median(colours[is_lining if is_lining.any() else is_wall], axis=0)
    floor = np.full(3, 255) if is_wall.all() else np.median(colours[~is_wall], axis=0)
    return wall.astype(np.float32), floor.astype(np.float32)


# Walls that are too pale for the threshold, as thin lines are in a shrunken picture.


def _better_threshold(greys: Array, blocked: Array) -> int | None:
    """A threshold that joins up the walls, if they fall into many pieces at the present one."""
    threshold = _floor_grey(greys[~blocked]) - _CONTRASTS[1]
    paler = blocked | (greys < threshold)
    if not np.count_nonzero(blocked) < np.count_nonzero(paler) < paler.size * 0.8:
        return None
    pieces, components = (ndimage.label(mask, EIGHT_CONNECTED)[0] for mask in (blocked, paler))
    largest = components == 1 + region_sizes(components, int(components.max()))[1:].argmax()
    count = len(np.unique(pieces[largest & blocked]))
    return threshold if count == 0 or count >= _MANY_PIECES else None


def _check_route(maze: Layout, greys: Array, ink: Array, inside: Array, threshold: int) -> None:
    """Refuse a shortest route that crosses a pale line which it cannot simply step round.

    It only warns if the user chose the threshold, or if the line is doubtful.
    """
    free = ~maze.blocked & inside
    floor = _floor_grey(greys[free])
    inked = greys < floor - _CONTRASTS[0]
    if not (inked & free).any():
        return
    if (route := shortest_path(maze.cells, maze.start, diagonal=False)) is None:
        return
    route, box = route[inside[tuple(route.T)]], box_of(inked)
    passage = usual_width(~inked[box])
    # Against the floor nearby, so that the shadow on a photograph is not taken for a line.
    widest = min(max(passage, usual_width(inked[box])), 3 * passage)
    darkness = ndimage.black_tophat(greys, 2 * widest + 3)
    beside = np.zeros_like(free)
    beside[tuple(route.T)] = True
    beside = ndimage.maximum_filter(beside, 2 * max(2, passage // 2) + 1)
    slits = ndimage.grey_closing(ink, min(passage // 3, 5) | 1) & inked
    takes_a_slit, problem = slits[tuple(route.T)].any(), ""
    for contrast in _CONTRASTS:
        clear = free & (darkness <= contrast)
        steps = route[clear[tuple(route.T)]]
        parts = ndimage.label(clear & beside)[0][tuple(steps.T)]
        if not len(steps) or parts[0] == parts[-1]:
            break
        row, col = steps[np.flatnonzero(parts == parts[0])[-1]].tolist()
        problem = (
            f"the shortest route crosses a pale line near {row, col}: "
            f"if that is a wall, set {option('threshold')} to {floor - contrast}"
        )
        # Squared paper leaves no detour, and cuts no slits into the walls.
        regions = ndimage.label(clear)[0][tuple(steps[[0, -1]].T)]
        if regions[0] == regions[1] or takes_a_slit:
            if threshold == THRESHOLD:
                raise MazeFormatError(f"{problem}, and if it is not, to {THRESHOLD - 1}")
            break
    if problem:
        warnings.warn(problem, stacklevel=4)


def _floor_grey(greys: Array) -> int:
    return int(np.median(greys[:: 1 + len(greys) // 2**16])) if len(greys) else 0
