"""Reading a maze from a picture, a pixel a square."""

import math
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError, option
from panda_env.mazes.cells import GOAL, Position, block_cells
from panda_env.mazes.io.ends import Ends, block_maze
from panda_env.mazes.io.leaks import Leak, find_leak, mending_threshold
from panda_env.mazes.io.loading import THRESHOLD
from panda_env.mazes.io.outline import REAL_PART, Outline, middle
from panda_env.mazes.io.patches import Patch, erased, find_patches, marked_ends
from panda_env.mazes.io.pixels import colours_in, greys_of, open_picture, pixels_where
from panda_env.mazes.io.surroundings import find_outline
from panda_env.mazes.maze import Maze, SourcePicture
from panda_env.mazes.solver import shortest_path

_FLOOR_DISTANCE = 60
_MOST_OPEN = 0.5  # of the outline of anything that has an outer wall
_ADVICE = 'pale walls or dark marks need a `threshold`, and a dark floor `floor="start"`'


def read_picture(path: Path, given: Ends, threshold: int, floor_from_start: bool) -> Maze:
    picture = open_picture(path)
    given.check_inside(picture.size[::-1])
    greys = None if floor_from_start else greys_of(picture)
    blocked = _unlike_start(picture, given.start) if greys is None else greys < threshold
    if blocked.all():
        raise MazeFormatError(
            f"every pixel is darker than {threshold}, so all is wall: "
            f"try another {option('threshold')}, or {option('floor', 'start')}"
        )
    ends, marks = _marks_in(blocked, find_patches(picture, blocked), given)
    blocked, mending = erased(blocked, marks), None
    if greys is not None:
        for mark in marks:  # neither it nor its blur is a pale wall
            greys[mark.box][~blocked[mark.box]] = np.percentile(greys[mark.box], 90)
        mending = mending_threshold(greys, blocked)
    advice = (
        _ADVICE
        if mending is None
        else f"the walls look pale: set {option('threshold')} to {mending}"
    )
    try:
        outline, ends = _outline_and_ends(blocked, ends, marks)
        start, goals = ends.checked(outline.blocked)
    except MazeFormatError as error:
        raise type(error)(f"{error} ({advice})") from None
    maze = block_maze(_without_margin(outline, start, goals), ends)
    if greys is not None:
        if mending and threshold == THRESHOLD and _leaves_out(outline, greys < mending, ends):
            raise MazeFormatError(f"{advice}, or to {THRESHOLD - 1} if pale lines are no walls")
        if leak := find_leak(maze, greys, blocked, outline.inside):
            _report(leak, threshold)
    vars(maze)["_source"] = SourcePicture(picture, blocked & maze.blocked, outline.box)
    return maze


def _unlike_start(picture: Image.Image, start: Position | None) -> Array:
    if start is None:
        raise MazeFormatError(f"{option('floor', 'start')} needs {option('start')}")
    floor = colours_in(picture, *(slice(index, index + 1) for index in start)).astype(np.int32)
    return pixels_where(
        picture, lambda colours: np.square(colours - floor).sum(axis=2) > _FLOOR_DISTANCE**2
    )


def _marks_in(blocked: Array, patches: list[Patch], given: Ends) -> tuple[Ends, list[Patch]]:
    """The ends that are given or marked, and the patches that are marks rather than obstacles."""
    ends = given
    if patches and not given.complete:
        middles = [patch.middle for patch in patches]
        inside = find_outline(erased(blocked, patches), given.known + middles).inside
        # An arrow or a title beside the maze marks nothing.
        within = [patch for patch in patches if (inside[patch.box] & patch.pixels).any()]
        if given.unknown and len(openings := find_outline(blocked, []).openings()) == 2:
            # The openings are the ends, unless green and red clearly say otherwise.
            near = [patch for patch in within if _is_beside(patch.middle, openings)]
            if len(near) == len(within) or {patch.hue for patch in within} != {"green", "red"}:
                return given, near
        ends = marked_ends(within, given)
    return ends, [patch for patch in patches if any(map(patch.covers, ends.known))]


def _is_beside(position: Position, openings: list[Array]) -> bool:
    return any(math.dist(position, middle(run)) <= 2 * len(run) for run in openings)


def _outline_and_ends(blocked: Array, ends: Ends, marks: list[Patch]) -> tuple[Outline, Ends]:
    outline = find_outline(blocked, ends.known)
    if ends.unknown:
        openings = outline.openings()
        return outline, ends.or_openings(outline, openings * outline.is_wall(openings, _MOST_OPEN))
    openings = outline.openings(REAL_PART)
    if not outline.is_wall(openings, _MOST_OPEN):  # a field of obstacles has no margin
        return Outline.of_grid(blocked), ends
    unmarked = [run for run in openings if not any(mark.covers(middle(run)) for mark in marks)]
    return outline, ends.or_openings(outline, unmarked)


def _leaves_out(outline: Outline, mended: Array, ends: Ends) -> bool:
    """Whether pieces of a broken outer wall were taken for captions or ruled lines."""
    whole = find_outline(mended, ends.known).inside
    return bool(np.count_nonzero(whole & ~outline.inside) > 0.15 * np.count_nonzero(whole))


def _report(leak: Leak, threshold: int) -> None:
    """A threshold of the user's own choice stands."""
    problem = (
        f"the shortest route crosses a pale line near {leak.place}: "
        f"if that is a wall, set {option('threshold')} to {leak.threshold}"
    )
    if leak.is_likely_wall and threshold == THRESHOLD:
        raise MazeFormatError(f"{problem}, and if it is not, to {THRESHOLD - 1}")
    warnings.warn(problem, stacklevel=4)


def _without_margin(outline: Outline, start: Position, goals: tuple[Position, ...]) -> Array:
    """Block the margin, but for a walk from each end that lies in it to its nearest opening."""
    blocked: Array = outline.blocked | ~outline.inside
    outside = [end for end in (start, *goals) if blocked[end]]
    if not outside:
        return blocked
    openings = outline.openings(REAL_PART)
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
            continue  # joining the two ends there would be no way through the maze
        rows, cols = walk.T
        # Each diagonal move needs both of its corners open.
        blocked[rows, cols] = blocked[rows[1:], cols[:-1]] = blocked[rows[:-1], cols[1:]] = False
    return blocked
