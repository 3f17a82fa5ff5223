"""What a panda knows, drawn over its maze: fog where it has not sensed, crumbs, and odds."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from panda_env._util.jit import Array
from panda_env.mazes.cells import COL_STEP, ROW_STEP, Pose, Position
from panda_env.mazes.maze import has_thin_walls
from panda_env.render import brush, sprites, theme
from panda_env.render.board import Board

_FOG_COVER = 0.86  # so that the viewer can still make out the walls
_GLIMPSE = 0.3  # of a cell: how far the fog recedes beyond an open side
_LABELLED_CELL = 30  # pixels
_LEAST_ODDS = 0.005


class Fog:
    def __init__(self, board: Board, empty: Array) -> None:
        self._board = board
        fog = np.multiply(theme.FOG, _FOG_COVER) + empty * (1 - _FOG_COVER)
        self._fogged = fog.round().astype(np.uint8)
        board.mark_ends(self._fogged)  # the compass knows where the exit is
        self._covered = np.zeros((*board.shape, 1), bool)
        self.close()

    def close(self) -> None:
        rows, cols = self._board.maze.shape
        self._set((-0.5, -0.5), (rows - 0.5, cols - 0.5), True)

    def lift(self, pose: Pose) -> None:
        row, col, heading = pose
        self._set((row - 0.5, col - 0.5), (row + 0.5, col + 0.5), False)
        maze = self._board.maze
        for side in ((heading + turn) % 4 for turn in (0, 1, 3)):
            # A wall that fills a square is shown whole.
            reach = float(not has_thin_walls(maze)) if maze.walls[row, col, side] else _GLIMPSE
            middle = np.add((row, col), np.multiply((ROW_STEP[side], COL_STEP[side]), reach))
            self._set(middle - 0.5, middle + 0.5, False)

    def cover(self, canvas: Array) -> None:
        np.copyto(canvas, self._fogged, where=self._covered)

    def _set(self, low: object, high: object, is_covered: bool) -> None:
        margin = min(self._board.width(0.06, 1), 5)  # the walls on its sides
        corners = self._board.centres(np.array([low, high])) + np.array([[-margin], [margin]])
        (top, left), (bottom, right) = corners.round().clip(0).astype(int).tolist()
        self._covered[top:bottom, left:right] = is_covered


class Crumbs:
    """One dot beside the trail for the first walk through a side, and another for the second."""

    def __init__(self, board: Board) -> None:
        self._board, self.walks = board, Counter[frozenset[Position]]()

    def drop(self, canvas: Array, here: Position, there: Position) -> None:
        side = frozenset((here, there))
        count = self.walks[side] = self.walks[side] + 1
        if count <= 2:
            beside = np.abs(np.subtract(there, here))[::-1] * (-0.24 if count == 1 else 0.24)
            centre = self._board.centres(np.add(here, there) / 2 + beside)
            width = min(self._board.width(0.19, 3), 16)
            brush.discs(canvas, centre, width, theme.INK)
            brush.discs(canvas, centre, width * 0.68, theme.START)


def draw_odds(canvas: Array, board: Board, odds: Mapping[Position, float]) -> None:
    """A disc on each opening, whose area grows with the chance that the exit lies behind it."""
    for position, chance in sorted(odds.items(), key=lambda pair: pair[1]):
        if chance >= _LEAST_ODDS:
            (centre,), is_labelled = board.centres(position), board.cell >= _LABELLED_CELL
            least = 0.5 if is_labelled else 0.25
            width = min(board.width(0.92, 26), 90) * (least + (1 - least) * chance**0.5)
            brush.discs(canvas, centre, width, theme.EXIT)
            brush.discs(canvas, centre, width - 3, theme.ODDS)
            if is_labelled:
                size = round(min(width * 0.32, 20))
                sprites.label(canvas, f"{chance:.0%}", centre[0], centre[1], size)
