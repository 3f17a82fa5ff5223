"""What the symbols of a text maze mean."""

import unicodedata
from collections import Counter

from panda_env.errors import MazeFormatError, option

WALL_SYMBOLS = "1#*Xx█■⬛🧱"
FREE_SYMBOLS = "0 ._-·□⬜\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
START_SYMBOLS = "4SsAa"
GOAL_SYMBOLS = "5GgBbEeFf"
# These count only where they stand once, and the file has none of the above.
OTHER_STARTS = "Pp@🟩🟢🐼🐭"
OTHER_GOALS = "Tt$🟥🔴🏁🧀"
EMOJI_STYLES = {0xFE0E: None, 0xFE0F: None}  # invisible, and no squares
FREE, WALL, START, GOAL = range(4)


class Legend:
    """The symbols in force. Given `wall` symbols replace the usual ones, which become free."""

    def __init__(self, wall: str | None = None, letters: str = "") -> None:
        """`letters` are no sign of a title, though they have no meaning yet."""
        self.is_usual, self.letters = wall is None, letters
        self.walls = WALL_SYMBOLS if wall is None else wall + wall.swapcase()
        self.meanings = {
            **dict.fromkeys(FREE_SYMBOLS + WALL_SYMBOLS, FREE),
            **dict.fromkeys(START_SYMBOLS, START),
            **dict.fromkeys(GOAL_SYMBOLS, GOAL),
            **dict.fromkeys(self.walls, WALL),
        }

    def foreign_letters(self, line: str) -> set[str]:
        return set(filter(str.isalpha, set(line).difference(self.meanings, self.letters)))

    def meanings_in(self, counts: Counter[str]) -> dict[str, int]:
        """Those of a grid's symbols. An O or an emoji is the floor, or the wall, if nothing is."""
        known = {symbol: self.meanings[symbol] for symbol in counts if symbol in self.meanings}
        tiles = [each for each in counts.keys() - known if counts[each] > 1 and _is_tile(each)]
        lacking = {FREE, WALL} - {known[each] for each in known if counts[each] > 1}
        if len(tiles) == len(lacking) == 1 and (self.is_usual or lacking == {FREE}):
            known[tiles[0]] = lacking.pop()
        return known


def may_mark_an_end(symbol: str) -> bool:
    return symbol.isalnum() or symbol in OTHER_STARTS + OTHER_GOALS + "*" or _is_tile(symbol)


def unknown_symbol(symbol: str, place: str) -> MazeFormatError:
    if symbol == "\N{REPLACEMENT CHARACTER}":
        return MazeFormatError(f"the text at {place} is not UTF-8: save the file as UTF-8")
    advice = (
        f"; if it is a wall, name it with {option('wall')}, if it is an end, give {option('start')} or {option('goal')}, "
        "and if it is free, make it a dot"
    )
    return MazeFormatError(
        f"unknown symbol {symbol[:20]!r} at {place}{advice * (len(symbol) == 1)}"
    )


def _is_tile(symbol: str) -> bool:
    is_emoji = unicodedata.category(symbol) == "So" and unicodedata.east_asian_width(symbol) == "W"
    return is_emoji or symbol in "Oo"
