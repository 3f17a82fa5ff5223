"""Values as a tint of the floor, and a policy as arrows."""

import numpy as np

from panda_env._util.jit import Array
from panda_env.mazes.cells import COL_STEP, EAST, GOAL, NORTH, ROW_STEP, SOUTH, WEST
from panda_env.mazes.maze import cell_bytes
from panda_env.render import brush, sprites, theme
from panda_env.render.board import Board

KEY_HEIGHT = 48
# From low to high, and light throughout, so that walls and arrows stand out.
_RAMP = (255, 246, 200), (205, 235, 175), (135, 208, 188), (84, 180, 205), (92, 140, 214)
_SMALLEST_NUMBERED_CELL = 56


class Tint:
    """The colours of `(rows, cols, 4)` values. Solid squares and NaN have none."""

    def __init__(self, board: Board, values: Array) -> None:
        self._board = board
        self._values = np.where(board.maze.blocked[..., None] | np.isinf(values), np.nan, values)
        known = self._values[~np.isnan(self._values)]
        self._range = (known.min(), known.max()) if known.size else None

    def paint(self, canvas: Array) -> None:
        """Each heading's value fills the quarter of the cell that it faces."""
        if self._range is None:
            return
        (low, high), floor = self._range, self._board.floor(canvas)
        (rows, down), (cols, across) = (
            np.divmod((np.arange(pixels) + 0.5) * cells / pixels, 1)
            for pixels, cells in zip(floor.shape, self._board.maze.shape, strict=False)
        )
        down, across = down[:, None] - 0.5, across - 0.5
        sideways = abs(across) > abs(down)
        headings = np.where(
            sideways, np.where(across > 0, EAST, WEST), np.where(down > 0, SOUTH, NORTH)
        )
        shown = self._values[rows.astype(int)[:, None], cols.astype(int), headings]
        known = ~np.isnan(shown)
        floor[known] = _colours((shown[known] - low) / (high - low) if high > low else 0.5)

    def write_numbers(self, canvas: Array, beside_arrows: bool) -> None:
        """Each cell's best value, where there is room."""
        cell = self._board.cell
        if cell < _SMALLEST_NUMBERED_CELL * (1.5 if beside_arrows else 1):
            return
        best = np.fmax.reduce(self._values, axis=2)
        ends = {self._board.maze.start, *self._board.maze.goals}
        for row, col in np.argwhere(~np.isnan(best)).tolist():
            aside = beside_arrows or (row, col) in ends
            y, x = self._board.centres((row, col))[0] + np.multiply((0.35, -0.27), cell * aside)
            size = round(cell * (0.135 if aside else 0.24))
            sprites.label(canvas, _number(best[row, col]), y, x, size)

    def write_key(self, canvas: Array) -> None:
        if self._range is None:
            return
        y, middle = canvas.shape[0] - KEY_HEIGHT * 3 // 4, canvas.shape[1] // 2
        half = min(180, middle - 110)
        for x, colour in enumerate(_colours(np.linspace(0, 1, 2 * half)).tolist(), middle - half):
            canvas[y - 8 : y + 8, x] = colour
        for value, side in zip(self._range, (-1, 1), strict=True):
            text = _number(value)
            sprites.label(canvas, text, y, middle + side * (half + 14 + 8 * len(text)), 22)


def paint_arrows(canvas: Array, board: Board, ways: Array) -> None:
    """An arrow for each heading in which the panda steps on; vermilion if it bumps into a wall."""
    maze = board.maze
    ways = ways & ~(maze.blocked | (cell_bytes(maze) & GOAL != 0))[..., None]
    width = board.width(0.05, 1)
    for chosen, colour in ((ways & maze.walls, theme.TRAIL), (ways & ~maze.walls, theme.INK)):
        rows, cols, headings = np.nonzero(chosen)
        centres = board.centres(np.stack([rows, cols], axis=1))
        ahead = np.stack([ROW_STEP[headings], COL_STEP[headings]], axis=1) * board.cell
        is_alone = (ways.sum(axis=2)[rows, cols] == 1)[:, None]  # several share the centre
        tips = centres + ahead * np.where(is_alone, 0.2, 0.29)
        brush.segments(canvas, centres - ahead * 0.2 * is_alone, tips, width, colour)
        for side in (-1, 1):
            barbs = tips - 0.115 * ahead + 0.105 * side * ahead[:, ::-1]
            brush.segments(canvas, barbs, tips, width, colour)


def _colours(shares: Array | float) -> Array:
    stops = np.linspace(0, 1, len(_RAMP))
    channels = [np.interp(shares, stops, channel) for channel in np.transpose(_RAMP)]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


def _number(value: float) -> str:
    text = f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value + 0.0:.{2 + (abs(value) >= 1)}g}"
    return text.replace("-", "−")
