"""A Python or JSON list of lists. It is scanned, never run."""

import re

from panda_env.errors import MazeFormatError, option
from panda_env.mazes.io.sheet import Sheet
from panda_env.mazes.io.symbols import unknown_symbol

LIST_START = re.compile(r"\[(?:\s|#[^\n]*+)*+[\[(\"']")
_PIECE = re.compile(r"""[\[\]()]|#[^\n]*|"[^"\n]*"|'[^'\n]*'|[^\[\]()#"']+|["']""")
_DIGIT = re.compile(r"([0-9])(?:[.,]0*)?(?:[eE][+-]?0+)?")  # as NumPy and spreadsheets write it
_ANOTHER_LIST = re.compile(r"^[^#\n]*[\[(]\s*\d+\s*,", re.MULTILINE)
_TRUTHS = {"true": "1", "false": "0", "": " "}


def one_symbol(field: str, line: int, column: int) -> str:
    """The single character that a field of a table or list stands for."""
    text = field.strip()
    if len(text) == 1:
        return text
    if digit := _DIGIT.fullmatch(text):
        return digit[1]
    if text.lower() in _TRUTHS:
        return _TRUTHS[text.lower()]
    raise unknown_symbol(text, f"line {line}, column {column}")


def list_sheet(text: str) -> Sheet:
    opening = LIST_START.search(text)
    assert opening is not None
    sheet, depth, line = Sheet([], []), 0, text.count("\n", 0, opening.start()) + 1
    fields: list[str] = []
    for match in _PIECE.finditer(text, opening.start()):
        piece = match[0]
        if piece in "[(":
            depth += 1
            if depth > 2:
                raise MazeFormatError(f"line {line} nests lists too deep: a maze is a list of rows")
            if depth == 2:
                sheet.lines.append(line)
        elif piece in "])":
            depth -= 1
            if depth == 0:
                if _ANOTHER_LIST.search(f"{text[: opening.start()]}\n{text[match.end() :]}"):
                    raise MazeFormatError(
                        "it holds more than one list: keep only the grid, "
                        f"and give the ends with {option('start')} and {option('goal')}"
                    )
                sheet.require_even_rows()
                return sheet
            numbered = enumerate(fields, start=1)
            sheet.rows.append("".join(one_symbol(field, line, col) for col, field in numbered))
            fields = []
        elif not piece.startswith("#"):
            is_quoted = piece[0] in "\"'" and len(piece) > 1
            found = [piece[1:-1]] if is_quoted else piece.replace(",", " ").split()
            if is_quoted and depth == 1:  # a row written as one string
                sheet.rows.append(found.pop())
                sheet.lines.append(line)
            if found and depth == 1:
                raise MazeFormatError(f"line {line} has {found[0][:20]!r} outside the list's rows")
            fields += found
            line += piece.count("\n")
    raise MazeFormatError("the list is never closed: a ] is missing at the end")
