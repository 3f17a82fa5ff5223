"""What the symbols of a text maze mean."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from panda_env.errors import MazeFormatError
from panda_env.mazes.cells import Position
from panda_env.mazes.io.ends import Ends, block_maze, check_size
from panda_env.mazes.maze import Maze

WALL_SYMBOLS = "1#*Xx█"
FREE_SYMBOLS = "0 ._-\N{NO-BREAK SPACE}"
START_SYMBOLS = "4SsAa"
GOAL_SYMBOLS = "5GgBbEeFf"
_FREE, _WALL, _START, _GOAL = range(4)


class Legend:
    """The symbols in force. Given `wall` symbols replace the usual ones, which become free."""

    def __init__(self, wall: str | None = None) -> None:
        self.walls = WALL_SYMBOLS if wall is None else wall + wall.swapcase()
        self.meanings = {
            **dict.fromkeys(FREE_SYMBOLS + WALL_SYMBOLS, _FREE),
            **dict.fromkeys(START_SYMBOLS, _START),
            **dict.fromkeys(GOAL_SYMBOLS, _GOAL),
            **dict.fromkeys(self.walls, _WALL),
        }

    def foreign_letters(self, line: str) -> set[str]:
        return {symbol for symbol in set(line) if symbol.isalpha() and symbol not in self.meanings}


@dataclass
class Sheet:
    """A grid with one character a square, which knows where in the file each square stood."""

    rows: list[str]
    lines: list[int]  # the number of each row's line
    first_column: int = 1
    column_step: int = 1

    def place(self, row: int, col: int) -> str:
        return f"line {self.lines[row]}, column {self.first_column + col * self.column_step}"

    def require_even_rows(self) -> None:
        lengths = np.array([len(row) for row in self.rows])
        usual = np.bincount(lengths).argmax()
        for row in np.flatnonzero(lengths != usual)[:1]:
            raise MazeFormatError(
                f"line {self.lines[row]} has a row of {lengths[row]} squares, "
                f"but other rows have {usual}"
            )

    def maze(self, legend: Legend, ends: Ends) -> Maze:
        """The maze that the symbols spell. A short row ends in free squares."""
        width = max(map(len, self.rows), default=0)
        check_size(len(self.rows), width)
        codes = np.full((len(self.rows), width), _FREE, np.uint8)
        table = {ord(symbol): meaning for symbol, meaning in legend.meanings.items()}
        for number, row in enumerate(self.rows):
            if unknown := set(row).difference(legend.meanings):
                col = min(map(row.index, unknown))
                raise unknown_symbol(row[col], self.place(number, col))
            codes[number, : len(row)] = np.frombuffer(row.translate(table).encode(), np.uint8)

        def marked(meaning: int) -> Iterator[Position]:
            return (divmod(int(index), width) for index in np.flatnonzero(codes == meaning))

        starts = [(start, self.place(*start)) for start in itertools.islice(marked(_START), 9)]
        return block_maze(codes == _WALL, ends.or_marks(starts, list(marked(_GOAL))))


def unknown_symbol(symbol: str, place: str) -> MazeFormatError:
    if symbol == "\N{REPLACEMENT CHARACTER}":
        return MazeFormatError(f"the text at {place} is not UTF-8: save the file as UTF-8")
    advice = "; if it is a wall, name it with `wall`, and if it is free, make it a dot" * (
        len(symbol) == 1
    )
    return MazeFormatError(f"unknown symbol {symbol[:20]!r} at {place}{advice}")
