"""Reading a maze from text.

The content decides the form: a grid of characters or digits, a CSV table, a Python or JSON list of
lists, a micromouse file, a Moving AI map, a grid that Minigrid printed, or the JSON of saving.py.
"""

import csv
import itertools
import re
from collections.abc import Sequence

import numpy as np

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError, option
from panda_env.mazes.cells import ARROWS, Layout, Position
from panda_env.mazes.io.arrays import outer_sides, read_walls, walls_between
from panda_env.mazes.io.ends import Ends, block_layout, check_size
from panda_env.mazes.io.saving import is_maze_json, read_json
from panda_env.mazes.io.symbols import (
    EMOJI_STYLES,
    FREE,
    GOAL_SYMBOLS,
    START_SYMBOLS,
    Legend,
    SymbolGrid,
    unknown_symbol,
)

Lines = Sequence[tuple[int, str]]  # each with its number in the file

_FENCES = ("```", "~~~", '"""', "'''")
_FENCE = re.compile(r"""```+|^ *~~~(?=\w* *$)|(?:"{3}|'{3})\\?""", re.MULTILINE)
_SEPARATORS = ",;\t"
_DIMENSIONS = re.compile(r"\s*(\d{1,4})(?:\s*[xX×,;\s]\s*(\d{1,4}))?[\s,;]*")
_FIELD = re.compile(r'[^\s,;"]+')
_DIGIT_GRID = frozenset("0123456789.+ " + START_SYMBOLS + ARROWS + GOAL_SYMBOLS)

_LIST_START = re.compile(r"\[(?:\s|#[^\n]*+)*+[\[(\"']")
_TOKEN = re.compile(r"""[\[\]()]|#[^\n]*|"[^"\n]*"|'[^'\n]*'|[^\[\]()#"']+|["']""")
_DIGIT = re.compile(r"([0-9])(?:[.,]0*)?(?:[eE][+-]?0+)?")  # as NumPy and spreadsheets write it
_ANOTHER_LIST = re.compile(r"^[^#\n]*[\[(]\s*\d+\s*,", re.MULTILINE)
_BOOLEANS = {"true": "1", "false": "0", "": " "}

_POSTS = "oO+"
_MICROMOUSE_BORDER = re.compile(
    r"^[ \t]*[oO+](?=.*--)(?:(?:--++|  ++)[oO+])++[ \t]*$", re.MULTILINE
)
_MOVING_AI_TYPE = re.compile(r"^[ \t]*type[ \t]+octile\b", re.MULTILINE | re.IGNORECASE)
_MINIGRID_BORDER = re.compile(r"^[ \t]*(?:WG){3,}+[ \t]*$", re.MULTILINE)
_MINIGRID_SQUARES = {"WG": "#", "  ": ".", "GG": "G", "^^": "^", ">>": ">", "VV": "v", "<<": "<"}


def read_text(text: str, ends: Ends, wall: str | None = None) -> Layout:
    """The maze in any of the text forms. Lines end in a bare newline."""
    text = _unfenced(text if text.isascii() else text.translate(EMOJI_STYLES), wall or "")
    if is_maze_json(text):
        return read_json(text, ends)
    # An O in most lines is a square, and does not make a line a title.
    rows = list(filter(str.strip, text.split("\n")))
    letters = "".join(each for each in "Oo" if 2 * sum(each in row for row in rows) > len(rows))
    legend = Legend(wall and wall.translate(EMOJI_STYLES), letters)
    if opening := _LIST_START.search(text):
        return _parse_list(text, opening.start()).layout(legend, ends)
    lines = list(enumerate(text.split("\n"), start=1))
    if _MOVING_AI_TYPE.search(text, 0, 1000):
        return _read_moving_ai(lines, ends, wall)
    if wall is None and _MINIGRID_BORDER.search(text, 0, 100_000):
        return _parse_minigrid(lines).layout(legend, ends)
    if wall is None and _MICROMOUSE_BORDER.search(text):
        return _read_micromouse(lines, ends)
    body = _below_dimensions(_below_title(lines, legend), legend)
    return _parse_grid(body, legend).layout(legend, ends)


def _unfenced(text: str, wall: str) -> str:
    """What lies within a code fence or triple quotes. Lines keep their numbers."""
    if not any(fence in text for fence in _FENCES) or set(wall) & set("`~"):
        return text
    parts = _FENCE.split(text)
    if len(parts) > 3:
        raise MazeFormatError("it holds more than one block of code: keep only the maze")
    if len(parts) < 3:  # one fence was left behind
        return "".join(parts)
    return "\n" * parts[0].count("\n") + parts[1]


# Grids of characters, and tables.


def _parse_grid(lines: Lines, legend: Legend) -> SymbolGrid:
    filled = [(number, line) for number, line in lines if not _is_empty(line, legend)]
    check_size(len(filled), 1)
    # A tab before or after a row is an indent, not a separator.
    bare = [line.strip() for _, line in filled]
    for separator in _SEPARATORS:
        is_usual = 2 * sum(separator in line for _, line in filled) > len(filled)
        if is_usual and separator not in legend.walls and any(separator in line for line in bare):
            return _parse_table(filled, separator)
    symbols = set().union(*bare)
    if symbols >= {"0", "1"} and symbols <= _DIGIT_GRID:
        return _parse_digits(filled)
    return _parse_characters(lines, filled, legend)


def _below_title(lines: Lines, legend: Legend) -> Lines:
    filled = [index for index, (_, line) in enumerate(lines) if not _is_empty(line, legend)]
    for rank, index in enumerate(filled):
        line, below = lines[index][1], [lines[later][1] for later in filled[rank + 1 : rank + 3]]
        foreign = legend.foreign_letters(line)
        if below and len(line.rstrip()) != len(below[0].rstrip()):  # as in "Save" or "v2"
            foreign |= {"v"}.intersection(line) if re.search(r"v\w|\wv", line) else set()
        is_underline = (
            rank > 0
            and re.fullmatch(r"\s*([-=_~])\1+\s*", line)
            and line.strip()[0] not in "".join(below)
        )
        if not (foreign or is_underline) or (below and _is_mistyped_row(line, below[0], legend)):
            return lines[index:]
    if filled:
        number, line = lines[filled[-1]]
        letter = min(legend.foreign_letters(line) or line.strip(), key=line.index)
        raise MazeFormatError(
            f"it holds no maze: every line has a letter that is not a maze symbol, "
            f"such as {letter!r} at line {number}, column {line.index(letter) + 1}; "
            f"name wall symbols with {option('wall')}"
        )
    return []


def _below_dimensions(lines: Lines, legend: Legend) -> Lines:
    """Exercises often put the numbers of rows and columns first."""
    rows = [line.strip() for _, line in lines[1:] if not _is_empty(line, legend)]
    if not rows or not (match := _DIMENSIONS.fullmatch(lines[0][1])):
        return lines
    counts_rows = str(len(rows)) in match.groups() and len(rows[0]) != len(lines[0][1].strip())
    has_digits = any(digit in row for row in rows for digit in "0145")
    return lines[1:] if counts_rows or not has_digits else lines


def _is_mistyped_row(line: str, below: str, legend: Legend) -> bool:
    """Whether a top line is a row with a typo or odd marks. Skipping it would open the maze."""
    fields, others = (_FIELD.findall(text) for text in (line, below))
    is_table = len(others) > 3 and set(map(len, others)) == {1} and len(fields) >= len(others)
    if is_table and sum(field not in legend.meanings for field in fields) == 1:
        return True
    letters = sum(map(line.count, legend.foreign_letters(line)))
    squares = sum(symbol in legend.walls + "0._-" + legend.letters for symbol in line)
    symbols = len(re.sub(r'[\s,;"]', "", line))
    is_as_long = len(line.rstrip()) == len(below.rstrip())
    return is_as_long and (
        (letters == 1 and 4 * squares > symbols) or (letters == 2 and squares == symbols - 2)
    )


def _parse_table(lines: Lines, separator: str) -> SymbolGrid:
    grid = SymbolGrid([], [number for number, _ in lines])
    for number, line in lines:
        try:
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise MazeFormatError(
                f"line {number} cannot be split at {separator!r}: {error}"
            ) from None
        grid.rows.append(_join(fields, number).rstrip(" "))
    indent = min(len(row) - len(row.lstrip(" ")) for row in grid.rows)
    grid.rows, grid.first_column = [row[indent:] for row in grid.rows], indent + 1
    if any("0" in row for row in grid.rows):  # free squares are written out, so a gap is a typo
        for index, row in enumerate(grid.rows):
            if " " in row:
                raise MazeFormatError(f"the square at {grid.place(index, row.index(' '))} is empty")
        grid.require_even_rows()
    elif len({len(row) for row in grid.rows}) > 1 or any(" " in row for row in grid.rows):
        for above, below in itertools.pairwise(grid.lines):  # an empty row might be free squares
            if below > above + 1 and not _is_double_spaced(grid.lines):
                raise _empty_inside(above + 1)
    return grid


def _parse_digits(lines: Lines) -> SymbolGrid:
    grid = SymbolGrid([line.strip() for _, line in lines], [number for number, _ in lines])
    if 2 * sum(" " in row for row in grid.rows) > len(lines):
        grid.rows = [_join(line.split(), number) for number, line in lines]
    grid.require_even_rows()
    return grid


def _parse_characters(lines: Lines, filled: Lines, legend: Legend) -> SymbolGrid:
    blank = "".join(set(" \t\xa0") - set(legend.walls))
    texts = [line.rstrip(blank) for _, line in filled]
    indent = min(len(text) - len(text.lstrip(blank)) for text in texts)
    width = max(map(len, texts))
    is_spaced = width - indent > 2 and not any(text[indent + 1 :: 2].strip(" ") for text in texts)
    is_spaced &= not all(set(text[indent::2]) <= set(legend.walls) for text in texts)  # a shaft
    has_outer_wall = 2 * sum(text[indent] in legend.walls for text in texts) > len(texts)
    is_dotted = not any(" " in text[indent:] for text in texts) and "." in "".join(texts)
    if not (has_outer_wall or is_dotted) and "\t" not in texts[0][:indent]:
        indent = indent % 2 if is_spaced else 0  # the blank columns may be free squares
    step = 2 if is_spaced else 1
    rows = {number: text[indent::step] for (number, _), text in zip(filled, texts, strict=True)}
    numbers = list(rows)
    symbols = set().union(*rows.values())
    has_floor = any(legend.meanings.get(symbol, FREE) == FREE for symbol in symbols)
    if " " in symbols or not has_floor:  # then an empty line might be a row, too
        for number, line in lines:
            if number in rows or not numbers[0] < number < numbers[-1]:
                continue
            if len(line) >= width:
                rows[number] = ""
            elif not _is_double_spaced(numbers):
                raise _empty_inside(number)
    numbers = sorted(rows)
    return SymbolGrid([rows[number] for number in numbers], numbers, indent + 1, step)


def _is_empty(line: str, legend: Legend) -> bool:
    """Spreadsheets save an empty row as its separators."""
    return not line.strip(' \xa0"' + "".join(set(_SEPARATORS) - set(legend.walls)))


def _is_double_spaced(numbers: list[int]) -> bool:
    return len(numbers) > 3 and numbers == list(range(numbers[0], numbers[-1] + 1, 2))


def _empty_inside(line: int) -> MazeFormatError:
    return MazeFormatError(
        f"line {line} is empty inside the maze: remove it, with any notes below it, "
        "or fill it with dots if it is a row of free squares"
    )


def _join(fields: list[str], line: int) -> str:
    if set(map(len, fields)) == {1}:
        return "".join(fields)
    return "".join(_one_symbol(field, line, column) for column, field in enumerate(fields, start=1))


def _one_symbol(field: str, line: int, column: int) -> str:
    """The single character that a field of a table or list stands for."""
    text = field.strip()
    if len(text) == 1:
        return text
    if digit := _DIGIT.fullmatch(text):
        return digit[1]
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    raise unknown_symbol(text, f"line {line}, column {column}")


# Lists of lists.


def _parse_list(text: str, first: int) -> SymbolGrid:
    """The list that opens at `text[first]`. It is tokenised, never evaluated."""
    grid, depth, line = SymbolGrid([], []), 0, text.count("\n", 0, first) + 1
    fields: list[str] = []
    for match in _TOKEN.finditer(text, first):
        token = match[0]
        if token in "[(":
            depth += 1
            if depth > 2:
                raise MazeFormatError(f"line {line} nests lists too deep: a maze is a list of rows")
            if depth == 2:
                grid.lines.append(line)
        elif token in "])":
            depth -= 1
            if depth == 0:
                if _ANOTHER_LIST.search(f"{text[:first]}\n{text[match.end() :]}"):
                    raise MazeFormatError(
                        "it holds more than one list: keep only the grid, "
                        f"and give the ends with {option('start')} and {option('goal')}"
                    )
                grid.require_even_rows()
                return grid
            numbered = enumerate(fields, start=1)
            grid.rows.append("".join(_one_symbol(field, line, col) for col, field in numbered))
            fields = []
        elif not token.startswith("#"):
            is_quoted = token[0] in "\"'" and len(token) > 1
            found = [token[1:-1]] if is_quoted else token.replace(",", " ").split()
            if is_quoted and depth == 1:  # a row written as one string
                grid.rows.append(found.pop())
                grid.lines.append(line)
            if found and depth == 1:
                raise MazeFormatError(f"line {line} has {found[0][:20]!r} outside the list's rows")
            fields += found
            line += token.count("\n")
    raise MazeFormatError("the list is never closed: a ] is missing at the end")


# Minigrid's grids, Moving AI maps and micromouse files.


def _parse_minigrid(lines: Lines) -> SymbolGrid:
    """A square is two letters: an object and its colour."""
    filled = [(number, line.strip()) for number, line in lines if line.strip()]
    body = list(itertools.dropwhile(lambda each: not _MINIGRID_BORDER.match(each[1]), filled))
    grid = SymbolGrid([], [number for number, _ in body], column_step=2)
    for row, (_, line) in enumerate(body):
        squares = [line[at : at + 2] for at in range(0, len(line), 2)]
        for col, square in enumerate(squares):
            if square not in _MINIGRID_SQUARES:
                raise MazeFormatError(
                    f"{square!r} at {grid.place(row, col)} is none of Minigrid's grey walls, "
                    "green goals and agents: a maze has no doors, keys or lava"
                )
        grid.rows.append("".join(map(_MINIGRID_SQUARES.__getitem__, squares)))
    grid.require_even_rows()
    return grid


def _read_moving_ai(lines: Lines, ends: Ends, wall: str | None) -> Layout:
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
    return block_layout((listed if wall else ~listed).reshape(shape), ends)


def _read_micromouse(lines: Lines, ends: Ends) -> Layout:
    filled = [(number, line.rstrip()) for number, line in lines if line.strip()]
    top = next(index for index, (_, line) in enumerate(filled) if _MICROMOUSE_BORDER.match(line))
    for number, line in filled[:top]:
        if line.lstrip()[0] in _POSTS + "|" and ("--" in line or "|" in line):
            raise MazeFormatError(f"line {number} is neither a row of posts like o---o nor a title")
    body = filled[top:]
    posts = [column for column, symbol in enumerate(body[0][1]) if symbol in _POSTS]
    check_size(len(body), posts[-1])
    starts: list[tuple[Position, str]] = []
    goals: list[Position] = []
    horizontal, vertical = [], []
    for index, (number, line) in enumerate(body):
        text = line.ljust(posts[-1] + 1)
        if index % 2 == 0:
            _expect(text, number, posts, _POSTS, "- ")
            horizontal.append(_horizontal_walls(text, number, posts))
            continue
        _expect(text, number, posts, "| ", " ." + START_SYMBOLS + GOAL_SYMBOLS)
        vertical.append([text[post] == "|" for post in posts])
        for mark in re.finditer(r"[^\s|.]", text):
            cell = (index // 2, int(np.searchsorted(posts, mark.start())) - 1)
            if mark[0] in START_SYMBOLS:
                starts.append((cell, f"line {number}, column {mark.start() + 1}"))
            else:
                goals.append(cell)
    if len(horizontal) == len(vertical) or not vertical:
        raise MazeFormatError(f"the maze stops at line {body[-1][0]}, before its last row of posts")
    walls = walls_between(np.array(horizontal), np.array(vertical))
    return _closed_layout(walls, ends.or_marks(starts, goals))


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


def _horizontal_walls(text: str, number: int, posts: list[int]) -> list[bool]:
    for left, right in itertools.pairwise(posts):
        if len(set(text[left + 1 : right])) > 1:
            raise MazeFormatError(f"the wall at line {number}, column {left + 2} is half drawn")
    return [text[left + 1] == "-" for left in posts[:-1]]


def _closed_layout(walls: Array, ends: Ends) -> Layout:
    """Gaps in the outer wall of bool (rows, cols, 4) may give the ends, and are then closed."""
    outer = outer_sides(walls)
    if not ends.complete:
        ends = ends.or_gaps([(row, col) for row, col, _ in np.argwhere(outer & ~walls).tolist()])
    ends.checked(np.zeros(walls.shape[:2], bool))  # `read_walls` would take the corners
    return read_walls(walls | outer, ends)
