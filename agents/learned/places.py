"""A memory indexed by place: a network writes a note where the panda leaves a cell.

It reads the notes of the panda's cell and of its four neighbours. A note has a few values for each
side, as seen when it was written, and they are turned to the heading of the reader. The place comes
from the walls and the last actions alone.

The memory keeps the observation that a note is computed from, and not the note. The result is the
same, and so the gradient reaches the writer exactly, however long ago it wrote.
"""

import numpy as np

from panda_env._util.jit import Array, OwnsItsArrays
from panda_env.engine.rules import COMPASS, FORWARD, LAST, LEFT, RIGHT, WALL
from panda_env.mazes.cells import COL_STEP, ROW_STEP

CELLS_READ, SIDES, VALUES_PER_SIDE = 5, 4, 2
NOTE_SIZE = SIDES * VALUES_PER_SIDE
_SIDE = 32  # in a larger maze, a note replaces that of the cell this many rows or columns away
ENTRIES = _SIDE * _SIDE
_ROW = 2**20  # a place is its row times this, plus its column, counted from the start
_STEPS = ROW_STEP * _ROW + COL_STEP
# By heading, the offsets of the cells read: its own, and those ahead, right, behind and left.
_READ = np.array([[0, *np.roll(_STEPS, -heading)] for heading in range(SIDES)])
_NOWHERE = np.iinfo(np.int64).min


class PlaceMemory(OwnsItsArrays):
    """For `count` slots, whose rows of `width` values begin with the sensors."""

    def __init__(self, count: int, width: int) -> None:
        self._places = np.full((count, ENTRIES), _NOWHERE)  # whose note each entry holds
        self._entries = np.zeros((count, ENTRIES, width + 1), np.float32)  # row and heading
        self._place, self._heading = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self._last_rows, self._has_row = np.zeros((count, width), np.float32), np.zeros(count, bool)

    def clear(self, slots: Array) -> None:
        self._places[slots], self._has_row[slots] = _NOWHERE, False

    def recall(self, rows: Array, slots: Array) -> Array:
        """Take in each slot's next observation, and read at its place.

        Returns float32 `(n, CELLS_READ, width + 1)`: the row that a cell was left with, and then
        how many quarter turns clockwise of the panda that row faced, or -1 if there is none.
        """
        played, has_row = rows[:, LAST:COMPASS] > 0.5, self._has_row[slots]
        goes_on = played.any(axis=1) & has_row  # or else a trial begins
        moved = played[:, FORWARD] & (self._last_rows[slots, WALL + FORWARD] < 0.5)
        self._write(slots[has_row & (moved | ~goes_on)])
        heading = self._heading[slots]
        self._place[slots] = place = (self._place[slots] + moved * _STEPS[heading]) * goes_on
        heading = (heading + played[:, RIGHT] - played[:, LEFT]) % SIDES * goes_on
        self._heading[slots], self._last_rows[slots], self._has_row[slots] = heading, rows, True
        wanted = place[:, None] + _READ[heading]
        at = slots[:, None], _index(wanted)
        found: Array = self._entries[at]
        is_known = self._places[at] == wanted
        found[~is_known] = 0
        found[..., -1] = np.where(is_known, (found[..., -1] - heading[:, None]) % SIDES, -1)
        return found

    def _write(self, slots: Array) -> None:
        at = slots, _index(self._place[slots])
        self._places[at] = self._place[slots]
        self._entries[at] = np.column_stack([self._last_rows[slots], self._heading[slots]])


def _index(places: Array) -> Array:
    index: Array = (places + _ROW // 2) // _ROW % _SIDE * _SIDE + places % _SIDE
    return index


def turned(sides: Array, turns: Array) -> Array:
    """Notes, `(n, CELLS_READ, NOTE_SIZE)`, as the panda reads them: `(n, all their values)`."""
    notes = sides.reshape(*turns.shape, SIDES, VALUES_PER_SIDE) * (turns >= 0)[..., None, None]
    order = (np.arange(SIDES) - turns.astype(int)[..., None]) % SIDES
    return np.take_along_axis(notes, order[..., None], axis=-2).reshape(len(notes), -1)
