"""What the symbols of a text maze mean, and the maze that a grid of them spells."""

import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError, option
from panda_env.mazes.cells import ARROWS, EAST, Layout, Position
from panda_env.mazes.io.ends import Ends, Outline, block_layout, check_size, positions_of

WALL_SYMBOLS = "1#*Xx█■⬛🧱"
FREE_SYMBOLS = "0 ._-·□⬜\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
START_SYMBOLS = "4SsAa"
GOAL_SYMBOLS = "5GgBbEeFf"
# These count only where they stand once, and the file has none of the above.
OTHER_STARTS = "Pp@🟩🟢🐼🐭"
OTHER_GOALS = "Tt$🟥🔴🏁🧀"
EMOJI_STYLES = {0xFE0E: None, 0xFE0F: None}  # variation selectors, which are not squares
FREE, WALL, START, GOAL = range(4)


class Legend:
    """The meanings of symbols. Given `wall` symbols replace the usual ones, which become free.

    `letters` have no meaning yet, but do not make a line a title.
    """

    def __init__(self, wall: str | None = None, letters: str = "") -> None:
        self.is_usual, self.letters = wall is None, letters
        self.walls = WALL_SYMBOLS if wall is None else wall + wall.swapcase()
        self.meanings = {
            **dict.fromkeys(FREE_SYMBOLS + WALL_SYMBOLS, FREE),
            **dict.fromkeys(START_SYMBOLS + ARROWS, START),
            **dict.fromkeys(GOAL_SYMBOLS, GOAL),
            **dict.fromkeys(self.walls, WALL),
        }

    def foreign_letters(self, line: str) -> set[str]:
        return set(filter(str.isalpha, set(line).difference(self.meanings, self.letters)))

    def meanings_in(self, counts: Counter[str]) -> dict[str, int]:
        """The meanings of a grid's symbols. An O or an emoji fills in for floor or wall."""
        known = {symbol: self.meanings[symbol] for symbol in counts if symbol in self.meanings}
        tiles = [each for each in counts.keys() - known if counts[each] > 1 and _is_tile(each)]
        lacking = {FREE, WALL} - {known[each] for each in known if counts[each] > 1}
        if len(tiles) == len(lacking) == 1 and (self.is_usual or lacking == {FREE}):
            known[tiles[0]] = lacking.pop()
        return known


@dataclass
class SymbolGrid:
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

    def layout(self, legend: Legend, ends: Ends) -> Layout:
        """The maze that the symbols spell. A short row is padded with free squares."""
        check_size(len(self.rows), max(map(len, self.rows), default=0))
        ends.check_inside((len(self.rows), max(map(len, self.rows))))
        counts = self._counts()
        meanings = legend.meanings_in(counts)
        self._read_marks(meanings, counts, ends, legend)
        if unknown := counts.keys() - meanings:
            row, col = self._first(unknown)
            raise unknown_symbol(self.rows[row][col], self.place(row, col))
        codes = self._codes(meanings)
        if legend.is_usual and "⬜" in counts and _looks_inverted(codes):
            raise MazeFormatError(
                f"either ⬜ or ⬛ could be its walls: name them with {option('wall')}"
            )
        starts, goals = positions_of(codes == START), positions_of(codes == GOAL)
        places = [(start, self.place(*start)) for start in starts[:9]]
        layout = block_layout(codes == WALL, ends.or_marks(places, goals))
        mark = self.rows[layout.start[0]][layout.start[1]] if layout.start in starts else "S"
        return layout._replace(heading=ARROWS.index(mark) if mark in ARROWS else EAST)

    def _read_marks(
        self, meanings: dict[str, int], counts: Counter[str], ends: Ends, legend: Legend
    ) -> None:
        """Add the meanings of the unusual symbols that can only be marks of the ends."""
        has_other_walls = any(meanings.get(each) == WALL and counts[each] > 2 for each in counts)
        lone_crosses = {each for each in "Xx*" if counts[each] == 1 and has_other_walls}
        crosses = lone_crosses if legend.is_usual else set()
        lacking = [mark for mark in (START, GOAL) if mark not in meanings.values()]
        under = Counter("".join(self.rows[row][col : col + 1] for row, col in set(ends.known)))
        for symbol, count in under.items():
            if count == counts[symbol] and (symbol not in meanings or symbol in crosses):
                meanings[symbol] = FREE
                found = START if self._first({symbol}) == ends.start else GOAL
                lacking = [mark for mark in lacking if mark != found]
        lone = {each for each in counts.keys() - meanings if counts[each] == 1}
        for mark, others in ((START, OTHER_STARTS), (GOAL, OTHER_GOALS)):
            if mark in lacking and len(chosen := lone.intersection(others)) == 1:
                meanings[chosen.pop()] = mark
                lacking.remove(mark)
        lone = set(filter(_may_mark_an_end, lone - meanings.keys()))
        needed = [mark for mark in lacking if not (ends.start if mark == START else ends.goals)]
        if len(needed) == 1 and not lone:
            lone = {each for each in crosses if meanings[each] == WALL}
        marks = needed if len(lone) == len(needed) else lacking
        if not lone or len(lone) != len(marks):
            return
        ordered = sorted(lone, key=lambda each: (each * each.isdigit(), self._first({each})))
        guessed = meanings | dict(zip(ordered, marks, strict=True))
        # One odd symbol may be a key or a typo, and a gap the exit.
        if len(lone) == 2 or not _has_unmarked_gap(self._codes(guessed)):
            meanings.update(guessed)
        else:
            meanings.pop(ordered[0], None)

    def _counts(self) -> Counter[str]:
        text = "".join(self.rows)
        symbols = set(text)
        # Counting one by one is faster for the few symbols of a maze.
        return Counter({each: text.count(each) for each in symbols} if len(symbols) < 50 else text)

    def _first(self, symbols: set[str]) -> Position:
        row = next(number for number, text in enumerate(self.rows) if not symbols.isdisjoint(text))
        return row, min(map(self.rows[row].index, symbols.intersection(self.rows[row])))

    def _codes(self, meanings: dict[str, int]) -> Array:
        """uint8 (rows, cols): `FREE`, `WALL`, `START` or `GOAL` for each square."""
        codes = np.full((len(self.rows), max(map(len, self.rows))), FREE, np.uint8)
        table = {ord(symbol): meaning for symbol, meaning in meanings.items()}
        for number, row in enumerate(self.rows):
            spelt = row.translate(table).encode("ascii", "replace")
            codes[number, : len(row)] = np.frombuffer(spelt, np.uint8)
        return codes


def unknown_symbol(symbol: str, place: str) -> MazeFormatError:
    if symbol == "\N{REPLACEMENT CHARACTER}":
        return MazeFormatError(f"the text at {place} is not UTF-8: save the file as UTF-8")
    advice = (
        f"; if it is a wall, name it with {option('wall')}, if it is an end, "
        f"give {option('start')} or {option('goal')}, and if it is free, make it a dot"
    )
    return MazeFormatError(
        f"unknown symbol {symbol[:20]!r} at {place}{advice * (len(symbol) == 1)}"
    )


def _may_mark_an_end(symbol: str) -> bool:
    return symbol.isalnum() or symbol in OTHER_STARTS + OTHER_GOALS + "*" or _is_tile(symbol)


def _is_tile(symbol: str) -> bool:
    is_emoji = unicodedata.category(symbol) == "So" and unicodedata.east_asian_width(symbol) == "W"
    return is_emoji or symbol in "Oo"


def _has_unmarked_gap(codes: Array) -> bool:
    outline = Outline.of_grid(codes == WALL)
    gaps = outline.gaps()
    return outline.is_wall(gaps) and any((codes[tuple(gap.T)] == FREE).all() for gap in gaps)


def _looks_inverted(codes: Array) -> bool:
    """On a dark screen, people draw white walls."""
    outline = Outline.of_grid(codes == FREE)
    inner = codes[1:-1, 1:-1]
    return (
        outline.is_wall(outline.gaps()) and inner.size > 4 and bool((inner == WALL).mean() > 0.45)
    )
