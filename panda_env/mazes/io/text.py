"""Finding the grid in a text: titles, separators, margins and empty lines."""

import csv
import itertools
import re
from collections.abc import Sequence

from panda_env.errors import MazeFormatError, option
from panda_env.mazes.io.contests import (
    MICROMOUSE_RIM,
    is_moving_ai,
    read_micromouse,
    read_moving_ai,
)
from panda_env.mazes.io.ends import Ends, check_size
from panda_env.mazes.io.exact import is_exact, read_exact
from panda_env.mazes.io.lists import LIST_START, list_sheet, one_symbol
from panda_env.mazes.io.sheet import Sheet
from panda_env.mazes.io.symbols import EMOJI_STYLES, FREE, GOAL_SYMBOLS, START_SYMBOLS, Legend
from panda_env.mazes.maze import Maze

Lines = Sequence[tuple[int, str]]  # each with its number in the file

_FENCES = ("```", "~~~", '"""', "'''")
_FENCE = re.compile(r"""```+|^ *~~~(?=\w* *$)|(?:"{3}|'{3})\\?""", re.MULTILINE)
_SEPARATORS = ",;\t"
_DIMENSIONS = re.compile(r"\s*(\d{1,4})(?:\s*[xX×,;\s]\s*(\d{1,4}))?[\s,;]*")
_FIELD = re.compile(r'[^\s,;"]+')
_DIGIT_GRID = frozenset("0123456789.+ " + START_SYMBOLS + GOAL_SYMBOLS)


def read_text(text: str, ends: Ends, wall: str | None = None) -> Maze:
    """The maze in any of the text forms. Lines end in a bare newline."""
    text = _unfenced(text if text.isascii() else text.translate(EMOJI_STYLES), wall or "")
    if is_exact(text):
        return read_exact(text, ends)
    # A round letter in most lines is a square, and no sign of a title.
    rows = list(filter(str.strip, text.split("\n")))
    letters = "".join(each for each in "Oo" if 2 * sum(each in row for row in rows) > len(rows))
    legend = Legend(wall and wall.translate(EMOJI_STYLES), letters)
    if LIST_START.search(text):
        return list_sheet(text).maze(legend, ends)
    lines = list(enumerate(text.split("\n"), start=1))
    if is_moving_ai(text):
        return read_moving_ai(lines, ends, wall)
    if wall is None and MICROMOUSE_RIM.search(text):
        return read_micromouse(lines, ends)
    return grid_sheet(_below_dimensions(_below_title(lines, legend), legend), legend).maze(
        legend, ends
    )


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


def grid_sheet(lines: Lines, legend: Legend) -> Sheet:
    filled = [(number, line) for number, line in lines if not _is_empty(line, legend)]
    check_size(len(filled), 1)
    # A tab before or after a row is an indent, not a separator.
    bare = [line.strip() for _, line in filled]
    for separator in _SEPARATORS:
        count = sum(separator in line for _, line in filled) * any(
            separator in line for line in bare
        )
        if separator not in legend.walls and 2 * count > len(bare):
            return _separated(filled, separator)
    symbols = set().union(*bare)
    if symbols >= {"0", "1"} and symbols <= _DIGIT_GRID:
        return _digits(filled)
    return _characters(lines, filled, legend)


def _is_empty(line: str, legend: Legend) -> bool:
    """Spreadsheets save an empty row as its separators."""
    return not line.strip(' \xa0"' + "".join(set(_SEPARATORS) - set(legend.walls)))


def _below_title(lines: Lines, legend: Legend) -> Lines:
    filled = [index for index, (_, line) in enumerate(lines) if not _is_empty(line, legend)]
    for rank, index in enumerate(filled):
        line, below = lines[index][1], [lines[later][1] for later in filled[rank + 1 : rank + 3]]
        foreign = legend.foreign_letters(line)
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
            f"it holds no maze: every line has a letter that is no maze symbol, such as {letter!r} "
            f"at line {number}, column {line.index(letter) + 1}; name wall symbols with {option('wall')}"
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
    """Taking a top row with a slip or odd marks in it for a title would silently open the maze."""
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


def _separated(lines: Lines, separator: str) -> Sheet:
    sheet = Sheet([], [number for number, _ in lines])
    for number, line in lines:
        try:
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise MazeFormatError(
                f"line {number} cannot be split at {separator!r}: {error}"
            ) from None
        sheet.rows.append(_join(fields, number).rstrip(" "))
    indent = min(len(row) - len(row.lstrip(" ")) for row in sheet.rows)
    sheet.rows, sheet.first_column = [row[indent:] for row in sheet.rows], indent + 1
    if any("0" in row for row in sheet.rows):  # free squares are written out, so a gap is a slip
        for index, row in enumerate(sheet.rows):
            if " " in row:
                raise MazeFormatError(
                    f"the square at {sheet.place(index, row.index(' '))} is empty"
                )
        sheet.require_even_rows()
    elif len({len(row) for row in sheet.rows}) > 1 or any(" " in row for row in sheet.rows):
        for above, below in itertools.pairwise(sheet.lines):  # an empty row might be free squares
            if below > above + 1 and not _is_double_spaced(sheet.lines):
                raise _empty_inside(above + 1)
    return sheet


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
    return "".join(one_symbol(field, line, column) for column, field in enumerate(fields, start=1))


def _digits(lines: Lines) -> Sheet:
    sheet = Sheet([line.strip() for _, line in lines], [number for number, _ in lines])
    if 2 * sum(" " in row for row in sheet.rows) > len(lines):
        sheet.rows = [_join(line.split(), number) for number, line in lines]
    sheet.require_even_rows()
    return sheet


def _characters(lines: Lines, filled: Lines, legend: Legend) -> Sheet:
    blank = "".join(set(" \t\xa0") - set(legend.walls))
    texts = [line.rstrip(blank) for _, line in filled]
    indent = min(len(text) - len(text.lstrip(blank)) for text in texts)
    width = max(map(len, texts))
    is_spaced = width - indent > 2 and not any(text[indent + 1 :: 2].strip(" ") for text in texts)
    is_spaced &= not all(set(text[indent::2]) <= set(legend.walls) for text in texts)  # a shaft
    has_outer_wall = 2 * sum(text[indent] in legend.walls for text in texts) > len(texts)
    if not has_outer_wall and "\t" not in texts[0][:indent]:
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
    return Sheet([rows[number] for number in numbers], numbers, indent + 1, step)
