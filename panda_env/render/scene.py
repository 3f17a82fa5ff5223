"""Frames of a panda, or of a crowd of them, in a maze. No environment is needed, only poses."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from panda_env._util.jit import Array
from panda_env.mazes.cells import Pose, Position
from panda_env.mazes.maze import Maze
from panda_env.render import brush, sprites, theme
from panda_env.render.board import Board
from panda_env.render.knowledge import Crumbs, Fog, draw_odds
from panda_env.render.text import caption

SIDE = 608
_BAND = 32  # the height of a title or a caption


class Scene:
    """One maze, ready to be drawn many times."""

    def __init__(
        self,
        maze: Maze,
        show_solution: bool = True,
        title: str | None = None,
        side: int = SIDE,
        fit: bool = False,
        fog: bool = False,
        crumbs: bool = False,
    ) -> None:
        self.maze = maze
        self._board = Board(maze, side, fit, above=0 if title is None else _BAND, below=_BAND)
        self._empty = self._board.paint(show_solution)
        self._letters = 20 if side >= 480 else 17
        if title is not None:
            sprites.write(self._empty, title, _BAND, self._letters + 2, bold=True)
        self._head = round(min(self._board.width(0.64, 20), 80))
        self._trodden = self._empty.copy()
        self._poses: Sequence[Pose] = ()
        self._drawn = 1
        self._fog = Fog(self._board, self._empty) if fog else None
        self._crumbs = Crumbs(self._board) if crumbs else None
        self.height = len(self._empty)

    def frame(
        self,
        poses: Sequence[Pose],
        steps: int,
        outcome: int,
        odds: Mapping[Position, float] | None = None,
    ) -> Array:
        """The panda at the last of `poses`. A list that only grew costs only its new part."""
        board = self._board
        if self._drawn > 1 and (poses is not self._poses or len(poses) < self._drawn):
            self._forget()
        self._poses = poses
        for index in range(self._drawn, len(poses)):
            here, there = poses[index - 1][:2], poses[index][:2]
            if here != there:
                points = board.centres((here, there))
                brush.polyline(self._trodden, points, board.width(0.12, 1.6), theme.TRAIL)
                if self._crumbs:
                    self._crumbs.drop(self._trodden, here, there)
        canvas = self._trodden.copy()
        if self._fog:
            for pose in poses[self._drawn - 1 :]:
                self._fog.lift(pose)
            self._fog.cover(canvas)
        draw_odds(canvas, board, odds or {})
        self._drawn = len(poses)
        row, col, heading = poses[-1]
        sprites.stamp_centred(
            canvas, sprites.panda(self._head, heading), *board.centres((row, col))[0]
        )
        self._caption(canvas, caption(self.maze, steps, outcome))
        return canvas

    def crowd(self, others: Sequence[Pose], best: Sequence[Pose], text: str) -> Array:
        """Small pandas at `others`, scattered within their cells, and a large one with a trail."""
        board, canvas = self._board, self._empty.copy()
        trail = board.centres([pose[:2] for pose in best])
        brush.polyline(canvas, trail, board.width(0.1, 1.6), theme.TRAIL)
        head, taken = round(min(board.width(0.3, 11), 36)), Counter[tuple[int, int]]()
        for row, col, heading in others:
            rank = taken[row, col] = taken[row, col] + 1
            # A sunflower's spiral: even for any count, and it stays inside the cell.
            offset = np.exp(2.4j * rank) * board.cell * 0.3 * np.sqrt(1 - 0.8**rank)
            y, x = board.centres((row, col))[0] + (offset.imag, offset.real)
            sprites.stamp_centred(canvas, sprites.panda(head, heading, theme.WALL), y, x)
        sprites.stamp_centred(canvas, sprites.panda(self._head, best[-1][2]), *trail[-1])
        self._caption(canvas, text)
        return canvas

    def _forget(self) -> None:
        self._trodden[:], self._drawn = self._empty, 1
        if self._fog:
            self._fog.close()
        if self._crumbs:
            self._crumbs.walks.clear()

    def _caption(self, canvas: Array, text: str) -> None:
        sprites.write(canvas, text, canvas.shape[0] - _BAND + 2, self._letters)


def tiled(panels: Sequence[Array], columns: int) -> Array:
    """Panels in rows, on paper. A row is as high, and a column as wide, as its largest."""
    rows = [panels[first : first + columns] for first in range(0, len(panels), columns)]
    tops = np.cumsum([0, *(max(map(len, row)) for row in rows)])
    widths = (max(panel.shape[1] for panel in panels[at::columns]) for at in range(len(rows[0])))
    lefts = np.cumsum([0, *widths])
    canvas = np.empty((tops[-1], lefts[-1], 3), np.uint8)
    canvas[0] = theme.PAPER
    canvas[1:] = canvas[0]
    for top, row in zip(tops, rows, strict=False):
        for left, panel in zip(lefts, row, strict=False):
            canvas[top : top + panel.shape[0], left : left + panel.shape[1]] = panel
    return canvas
