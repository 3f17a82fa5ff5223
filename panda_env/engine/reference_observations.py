"""Each observation in plain Python, from an episode of `reference.py`: their specification."""

import itertools
from collections import Counter
from fractions import Fraction

import numpy as np

from panda_env._util.compiled import Array
from panda_env.engine.reference import GAZES, TURNS, Episode
from panda_env.mazes.cells import Position
from panda_env.mazes.maze import has_thin_walls, walled_grid

Frame = tuple[int, int]  # the rows and columns that smaller mazes are padded to


def sensors(episode: Episode) -> Array:
    return np.array(episode.sensors(), np.float32)


def crumbs(episode: Episode) -> Array:
    walked = Counter(frozenset((a[:2], b[:2])) for a, b in itertools.pairwise(episode.poses))
    here, heading = episode.poses[-1][:2], episode.poses[-1][2]
    sides = (frozenset((here, _beyond(here, heading + turn))) for turn in TURNS)
    return np.array(episode.sensors() + [min(walked[side], 2) / 2 for side in sides], np.float32)


def view(episode: Episode, size: int = 5, see_through: bool = True) -> Array:
    (row, col, heading), stood = episode.poses[-1], {pose[:2] for pose in episode.poses}
    gaze, hand = GAZES[heading], GAZES[(heading + 1) % 4]
    channels = np.full((6, size, size), 0.5, np.float32)
    for y, x in np.ndindex(size, size):
        ahead, right = size // 2 - y, x - size // 2
        cell = row + ahead * gaze[0] + right * hand[0], col + ahead * gaze[1] + right * hand[1]
        if see_through or _is_in_sight(episode, (row, col), cell):
            walls = [_has_wall(episode, cell, heading + turn) for turn in range(4)]
            channels[:, y, x] = *walls, cell in episode.maze.goals, cell in stood
    return channels


def grid(episode: Episode, frame: Frame) -> Array:
    channels = np.zeros((9, *frame), np.float32)
    for side, row, col in np.ndindex(4, *frame):
        channels[side, row, col] = _has_wall(episode, (row, col), side)
    row, col, heading = episode.poses[-1]
    channels[4 + heading, row, col] = 1
    for row, col in episode.maze.goals:
        channels[8, row, col] = 1
    return channels


def map(episode: Episode, frame: Frame) -> Array:
    sensed = {
        frozenset((pose[:2], _beyond(pose[:2], pose[2] + turn)))
        for pose in episode.poses
        for turn in TURNS
    }
    channels = grid(episode, frame)
    for side, row, col in np.ndindex(4, *episode.maze.shape):
        if frozenset(((row, col), _beyond((row, col), side))) not in sensed:
            channels[side, row, col] = 0.5
    return channels


def pose(episode: Episode, frame: Frame) -> int:
    row, col, heading = episode.poses[-1]
    return (row * frame[1] + col) * 4 + heading


def pixels(episode: Episode, shape: tuple[int, int], scale: int) -> Array:
    """`shape` is the picture's height and width, and `scale` the side of a square."""
    maze, picture = episode.maze, np.zeros((*shape, 3), np.uint8)
    thin, half = int(has_thin_walls(maze)), scale // 2

    def square(row: int, col: int) -> Array:
        return picture[row * scale : (row + 1) * scale, col * scale : (col + 1) * scale]

    for row, col in np.argwhere(walled_grid(maze) == 0):
        square(row, col)[:] = 255, 255, 255
    for row, col in maze.goals:
        square(row * (1 + thin) + thin, col * (1 + thin) + thin)[:] = 0, 200, 0
    row, col, heading = episode.poses[-1]
    panda = square(row * (1 + thin) + thin, col * (1 + thin) + thin)
    panda[:] = 0, 0, 255
    np.rot90(panda, heading)[:half] = 255, 0, 0
    return picture


def _beyond(cell: Position, heading: int) -> Position:
    return cell[0] + GAZES[heading % 4][0], cell[1] + GAZES[heading % 4][1]


def _has_wall(episode: Episode, cell: Position, heading: int) -> bool:
    rows, cols = episode.maze.shape
    is_inside = 0 <= cell[0] < rows and 0 <= cell[1] < cols
    return not is_inside or bool(episode.maze.walls[(*cell, heading % 4)])


def _is_in_sight(episode: Episode, here: Position, there: Position) -> bool:
    """Whether the line between two cells' middles meets no wall.

    Where it runs through a corner, one of the two ways round that has to be open.
    """
    down, across = there[0] - here[0], there[1] - here[1]
    crossings: dict[Fraction, list[int]] = {}  # the headings crossed, by the share of the way
    for count, heading in ((abs(down), 2 * (down > 0)), (abs(across), 3 - 2 * (across > 0))):
        for line in range(count):
            crossings.setdefault(Fraction(2 * line + 1, 2 * count), []).append(heading)
    for _, headings in sorted(crossings.items()):
        if not any(_is_open(episode, here, way) for way in (headings, headings[::-1])):
            return False
        for heading in headings:
            here = _beyond(here, heading)
    return True


def _is_open(episode: Episode, cell: Position, headings: list[int]) -> bool:
    for heading in headings:
        if _has_wall(episode, cell, heading):
            return False
        cell = _beyond(cell, heading)
    return True
