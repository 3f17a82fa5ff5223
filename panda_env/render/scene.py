"""Frames of a panda, or of a crowd of them, in a maze. No environment is needed, only poses."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from panda_env._util.compiled import Array
from panda_env.mazes.cells import Pose
from panda_env.mazes.maze import Maze
from panda_env.render import brush, sprites, theme
from panda_env.render.board import Board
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

    def frame(self, poses: Sequence[Pose], steps: int, outcome: int) -> Array:
        """The panda at the last of `poses`. A list that only grew costs only its new part."""
        board = self._board
        if self._drawn > 1 and (poses is not self._poses or len(poses) < self._drawn):
            self._trodden[:], self._drawn = self._empty, 1
        self._poses = poses
        for index in range(self._drawn, len(poses)):
            here, there = poses[index - 1][:2], poses[index][:2]
            if here != there:
                points = board.centres((here, there))
                brush.polyline(self._trodden, points, board.width(0.12, 1.6), theme.TRAIL)
        self._drawn = len(poses)
        canvas = self._trodden.copy()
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

    def _caption(self, canvas: Array, text: str) -> None:
        sprites.write(canvas, text, canvas.shape[0] - _BAND + 2, self._letters)
