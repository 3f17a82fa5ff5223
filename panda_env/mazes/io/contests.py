"""The text forms of micromouse contests and of the Moving AI benchmarks."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError
from panda_env.mazes.cells import Position
from panda_env.mazes.io.ends import Ends, block_maze, check_size
from panda_env.mazes.io.symbols import GOAL_SYMBOLS, START_SYMBOLS
from panda_env.mazes.io.walls import read_walls, walls_between
from panda_env.mazes.maze import Maze

Lines = Sequence[tuple[int, str]]

_POSTS = "oO+"
MICROMOUSE_RIM = re.compile(r"^[ \t]*[oO+](?=.*--)(?:(?:--++|  ++)[oO+])++[ \t]*$", re.MULTILINE)
_MOVING_AI_TYPE = re.compile(r"^[ \t]*type[ \t]+octile\b", re.MULTILINE | re.IGNORECASE)


def is_moving_ai(text: str) -> bool:
    return _MOVING_AI_TYPE.search(text, 0, 1000) is not None


def read_moving_ai(lines: Lines, ends: Ends, wall: str | None) -> Maze:
    filled = [(number, line.strip().upper()) for number, line in lines if line.strip()]
    top = next((index for index, (_, line) in enumerate(filled) if line == "MAP"), 0)
    header = "\n".join(line for _, line in filled[:top])
    height, width = (
        re.search(rf"{side}\s+([0-9]{{1,12}})", header) for side in ("HEIGHT", "WIDTH")
    )
    if height is None or width is None:
        raise MazeFormatError(
            "a Moving AI map needs the lines height, width and map above its rows"
        )
    shape, rows = (int(height[1]), int(width[1])), filled[top + 1 :]
    check_size(*shape)
    if len(rows) != shape[0]:
        raise MazeFormatError(f"the header gives {shape[0]} rows, but the map has {len(rows)}")
    for number, row in rows:
        if len(row) != shape[1]:
            raise MazeFormatError(
                f"line {number} has {len(row)} squares, but the width is {shape[1]}"
            )
    squares = np.frombuffer("".join(row for _, row in rows).encode("ascii", "replace"), np.uint8)
    listed = np.isin(squares, list((wall or ".GS").upper().encode("ascii", "replace")))
    return block_maze((listed if wall else ~listed).reshape(shape), ends)


def read_micromouse(lines: Lines, ends: Ends) -> Maze:
    filled = [(number, line.rstrip()) for number, line in lines if line.strip()]
    top = next(index for index, (_, line) in enumerate(filled) if MICROMOUSE_RIM.match(line))
    for number, line in filled[:top]:
        if line.lstrip()[0] in _POSTS + "|" and ("--" in line or "|" in line):
            raise MazeFormatError(f"line {number} is no row of posts like o---o, and no title")
    body = filled[top:]
    posts = [column for column, symbol in enumerate(body[0][1]) if symbol in _POSTS]
    check_size(len(body), posts[-1])
    starts: list[tuple[Position, str]] = []
    goals: list[Position] = []
    across, upright = [], []
    for index, (number, line) in enumerate(body):
        text = line.ljust(posts[-1] + 1)
        if index % 2 == 0:
            _expect(text, number, posts, _POSTS, "- ")
            across.append(_walls_across(text, number, posts))
            continue
        _expect(text, number, posts, "| ", " ." + START_SYMBOLS + GOAL_SYMBOLS)
        upright.append([text[post] == "|" for post in posts])
        for mark in re.finditer(r"[^\s|.]", text):
            cell = (index // 2, int(np.searchsorted(posts, mark.start())) - 1)
            if mark[0] in START_SYMBOLS:
                starts.append((cell, f"line {number}, column {mark.start() + 1}"))
            else:
                goals.append(cell)
    if len(across) == len(upright) or not upright:
        raise MazeFormatError(f"the maze stops at line {body[-1][0]}, before its last row of posts")
    return _thin_maze(np.array(across), np.array(upright), ends.or_marks(starts, goals))


def _expect(text: str, number: int, posts: list[int], on_posts: str, between: str) -> None:
    on_post = set(posts)
    for column, symbol in enumerate(text):
        is_inside = posts[0] < column < posts[-1]
        allowed = on_posts if column in on_post else between if is_inside else " \t"
        if symbol not in allowed:
            raise MazeFormatError(
                f"unexpected {symbol!r} at line {number}, column {column + 1} of a micromouse "
                f"maze, where one of {allowed!r} belongs"
            )


def _walls_across(text: str, number: int, posts: list[int]) -> list[bool]:
    for left, right in itertools.pairwise(posts):
        if len(set(text[left + 1 : right])) > 1:
            raise MazeFormatError(f"the wall at line {number}, column {left + 2} is half drawn")
    return [text[left + 1] == "-" for left in posts[:-1]]


def _thin_maze(across: Array, upright: Array, ends: Ends) -> Maze:
    rows, cols = shape = len(upright), across.shape[1]
    if not ends.complete:
        gaps = [
            (min(row, rows - 1), col)
            for row in (0, rows)
            for col in range(cols)
            if not across[row, col]
        ]
        gaps += [
            (row, min(col, cols - 1))
            for col in (0, cols)
            for row in range(rows)
            if not upright[row, col]
        ]
        ends = ends.or_gaps(gaps)
    ends.checked(np.zeros(shape, bool))
    across[[0, -1]] = upright[:, [0, -1]] = True
    return read_walls(walls_between(across, upright), ends)
