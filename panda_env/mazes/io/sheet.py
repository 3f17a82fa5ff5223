"""A grid of symbols, and the maze that it spells."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from panda_env._util.jit import Array
from panda_env.errors import MazeFormatError, option
from panda_env.mazes.cells import Position
from panda_env.mazes.io.ends import Ends, block_maze, check_size
from panda_env.mazes.io.outline import Outline
from panda_env.mazes.io.symbols import (
    FREE,
    GOAL,
    OTHER_GOALS,
    OTHER_STARTS,
    START,
    WALL,
    Legend,
    may_mark_an_end,
    unknown_symbol,
)
from panda_env.mazes.maze import Maze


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
        starts, goals = (
            [divmod(index, codes.shape[1]) for index in np.flatnonzero(codes == mark).tolist()]
            for mark in (START, GOAL)
        )
        places = [(start, self.place(*start)) for start in starts[:9]]
        return block_maze(codes == WALL, ends.or_marks(places, goals))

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
        lone = set(filter(may_mark_an_end, lone - meanings.keys()))
        needed = [mark for mark in lacking if not (ends.start if mark == START else ends.goals)]
        if len(needed) == 1 and not lone:
            lone = {each for each in crosses if meanings[each] == WALL}
        marks = needed if len(lone) == len(needed) else lacking
        if not lone or len(lone) != len(marks):
            return
        ordered = sorted(lone, key=lambda each: (each * each.isdigit(), self._first({each})))
        guessed = meanings | dict(zip(ordered, marks, strict=True))
        # One odd symbol may be a key or a slip of the finger, and a gap the way out.
        if len(lone) == 2 or not _has_unmarked_gap(self._codes(guessed)):
            meanings.update(guessed)
        else:
            meanings.pop(ordered[0], None)

    def _counts(self) -> Counter[str]:
        text = "".join(self.rows)
        symbols = set(text)
        # Counting one by one is the quicker way for the few symbols of a maze.
        return Counter({each: text.count(each) for each in symbols} if len(symbols) < 50 else text)

    def _first(self, symbols: set[str]) -> Position:
        row = next(number for number, text in enumerate(self.rows) if not symbols.isdisjoint(text))
        return row, min(map(self.rows[row].index, symbols.intersection(self.rows[row])))

    def _codes(self, meanings: dict[str, int]) -> Array:
        codes = np.full((len(self.rows), max(map(len, self.rows))), FREE, np.uint8)
        table = {ord(symbol): meaning for symbol, meaning in meanings.items()}
        for number, row in enumerate(self.rows):
            spelt = row.translate(table).encode("ascii", "replace")
            codes[number, : len(row)] = np.frombuffer(spelt, np.uint8)
        return codes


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
