"""The table of observations: for each a name, a space, and a kernel that writes it.

A kernel fills the rows `low..high - 1` of `out`, whose shape is `(slots, values)`. Slot `low` is
the first of a block. `reference.py` says in plain Python what it must write.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from panda_env._util.jit import Array, Unchecked, inline, kernel, lean_kernel, starts_in_python
from panda_env.engine.rules import (
    CRUMB,
    CRUMBS,
    LANES,
    SENSED,
    SENSORS,
    Traces,
    later_trial,
    lowest_values,
    write_crumbs,
    write_sensors,
)
from panda_env.mazes.cells import COL_STEP, DOOR, EAST, GOAL, ROW_STEP, SOLID, SOUTH, WALLS
from panda_env.mazes.generation.carving import Bank

_UNKNOWN = 0.5
_PANDA, _EXIT, _GRID_CHANNELS = 4, 8, 9  # the first four channels are walls
_GOAL, _STOOD, _VIEW_CHANNELS = 4, 5, 6
_FLOOR, _GREEN, _BODY, _NOSE = (255, 255, 255), (0, 200, 0), (0, 0, 255), (255, 0, 0)
# Minigrid's object, colour and state of an empty square, a wall and a goal.
IMAGE_CODES = np.array([(1, 0, 0), (2, 5, 0), (8, 1, 0)], np.uint8)


class BatchState(NamedTuple):
    """All episodes of an environment. Slot `i` is lane `i % LANES` of `blocks[i // LANES]`."""

    blocks: Array  # BLOCK
    traces: Traces
    bank: Bank


class ObservationConfig(NamedTuple):
    """What decides the shapes of a task's observations."""

    rows: int  # smaller mazes are padded to this size
    cols: int
    view_size: int
    see_through: bool
    height: int  # of the pixels
    width: int
    scale: int
    has_trials: bool
    headings: int  # that a pose tells apart


_writer = starts_in_python(lambda state, config, out, *_: 3 * out.size)


@_writer
@lean_kernel
def _sensors(state: BatchState, config: ObservationConfig, out: Array, low: int, high: int) -> None:
    for slot in range(low, high):
        block, lane = state.blocks[slot // LANES], slot % LANES
        write_sensors(block, lane, out[slot], 0, 1)
        if config.has_trials:
            out[slot, SENSORS] = later_trial(block, lane)


@_writer
@kernel
def _crumbs(state: BatchState, config: ObservationConfig, out: Array, low: int, high: int) -> None:
    # Vector instructions can write rows of 8 or of 4, but not of 11.
    sensors, crumbs = np.empty(LANES * SENSORS, np.float32), np.empty(LANES * 4, np.float32)
    for first in range(low, high, LANES):
        block, lanes = state.blocks[first // LANES], min(high - first, LANES)
        for lane in range(lanes):
            write_sensors(block, lane, sensors, SENSORS * lane, 1)
        for lane in range(lanes):
            write_crumbs(block, lane, crumbs, 4 * lane - CRUMB, 1)
            crumbs[4 * lane + CRUMBS] = 0
        for lane in range(lanes):
            row = np.uint64(first + lane)
            _copy_four(sensors, SENSORS * lane, out, row, 0)
            _copy_four(sensors, SENSORS * lane + 4, out, row, 4)
            out[row, CRUMB], out[row, CRUMB + 1], out[row, CRUMB + 2] = _four(crumbs, 4 * lane)[:3]
        for lane in range(lanes if config.has_trials else 0):
            out[np.uint64(first + lane), CRUMB + CRUMBS] = later_trial(block, lane)


@inline
def _four(values: Array, at: int) -> tuple[np.float32, ...]:
    return values[at], values[at + 1], values[at + 2], values[at + 3]


@inline
def _copy_four(values: Array, at: int, out: Array, row: np.uint64, col: int) -> None:
    """All are read before any is written, so that they move in one instruction."""
    out[row, col], out[row, col + 1], out[row, col + 2], out[row, col + 3] = _four(values, at)


@_writer
@lean_kernel
def _pose(state: BatchState, config: ObservationConfig, out: Array, low: int, high: int) -> None:
    for slot in range(low, high):
        block, lane = state.blocks[slot // LANES], slot % LANES
        row, col = divmod(np.uint32(block.cell[lane]), np.uint32(block.cols[lane]))
        out[slot, 0] = (int(row) * config.cols + int(col)) * config.headings + block.heading[lane]


class _Values(NamedTuple):
    has: np.float32
    lacks: np.float32
    padding: np.float32


_WALLS, _UNSENSED, _GOALS = (
    _Values(*np.array(values, np.float32))
    for values in ((1, 0, 1), (_UNKNOWN, _UNKNOWN, 1), (1, 0, 0))
)


class _Layout(NamedTuple):
    cells: Array
    rows: int
    cols: int
    thin: int


@inline
def _open_slot(state: BatchState, slot: int) -> tuple[_Layout, int, int, int]:
    """A slot's maze, and its panda's row, column and heading.

    This also brings the marks of the panda's cell up to date.
    """
    block, lane = state.blocks[slot // LANES], slot % LANES
    meta, cell = state.bank.meta[block.maze[lane]], np.int64(block.cell[lane])
    if state.traces.marks.shape[1]:
        state.traces.marks[slot, cell] = block.cell_marks[lane]
    rows, cols = meta.rows + 0, meta.cols + 0
    maze = _Layout(state.bank.cells[meta.offset :][: rows * cols], rows, cols, int(meta.thin))
    return maze, int(cell // cols), int(cell % cols), block.heading[lane] + 0


@inline
def _is_open(maze: _Layout, row: int, col: int, side: int) -> bool:
    is_inside = 0 <= row < maze.rows and 0 <= col < maze.cols
    return bool(is_inside and not maze.cells[row * maze.cols + col] >> side & 1)


@lean_kernel
def _is_in_sight(maze: _Layout, row: int, col: int, down: int, across: int) -> bool:
    """Follow the line to the cell `down` rows and `across` columns away."""
    vertical, level = 2 * (down > 0), 3 - 2 * (across > 0)
    row_step, col_step, rows, cols = ROW_STEP[vertical], COL_STEP[level], abs(down), abs(across)
    rows_done = cols_done = 0
    while rows_done < rows or cols_done < cols:
        lead = (2 * rows_done + 1) * cols - (2 * cols_done + 1) * rows  # 0 at a corner
        by_row = lead <= 0 and _is_open(maze, row, col, vertical)
        by_col = lead >= 0 and _is_open(maze, row, col, level)
        if lead == 0:
            by_row = by_row and _is_open(maze, row + row_step, col, level)
            by_col = by_col and _is_open(maze, row, col + col_step, vertical)
        if not (by_row or by_col):
            return False
        row, rows_done = row + row_step * (lead <= 0), rows_done + (lead <= 0)
        col, cols_done = col + col_step * (lead >= 0), cols_done + (lead >= 0)
    return True


@_writer
@lean_kernel
def _view(state: BatchState, config: ObservationConfig, out: Array, low: int, high: int) -> None:
    size, reach = config.view_size, config.view_size // 2
    for slot in range(low, high):
        maze, panda_row, panda_col, heading = _open_slot(state, slot)
        marks, channels = state.traces.marks[slot], out[slot].reshape(_VIEW_CHANNELS, size, size)
        gaze_down, gaze_across = ROW_STEP[heading], COL_STEP[heading]
        for y in range(size):
            for x in range(size):
                down = (reach - y) * gaze_down + (x - reach) * gaze_across
                across = (reach - y) * gaze_across - (x - reach) * gaze_down
                if not (
                    config.see_through or _is_in_sight(maze, panda_row, panda_col, down, across)
                ):
                    channels[:, y, x] = _UNKNOWN
                    continue
                row, col = panda_row + down, panda_col + across
                is_inside = (row >= 0) & (row < maze.rows) & (col >= 0) & (col < maze.cols)
                cell = np.uint64((row * maze.cols + col) * is_inside)
                bits = int(maze.cells[cell]) if is_inside else WALLS
                for turn in range(4):
                    channels[turn, y, x] = bits >> ((heading + turn) & 3) & 1
                channels[_GOAL, y, x] = bits & (GOAL | DOOR) != 0
                channels[_STOOD, y, x] = is_inside & (marks[cell] & SENSED != 0)


@_writer
@lean_kernel
def _image(state: BatchState, config: ObservationConfig, out: Array, low: int, high: int) -> None:
    size, reach, cells = config.view_size, config.view_size // 2, state.bank.cells
    for slot in range(low, high):
        block, lane = state.blocks[slot // LANES], slot % LANES
        meta, heading = state.bank.meta[block.maze[lane]], block.heading[lane]
        rows, cols, offset, image = meta.rows + 0, meta.cols + 0, meta.offset + 0, out[slot]
        panda_row, panda_col = divmod(np.uint32(block.cell[lane]), np.uint32(cols))
        down, across, at = ROW_STEP[heading], COL_STEP[heading], np.uint64(0)
        for right in range(-reach, reach + 1):
            row = np.int64(panda_row) + size * down + right * across
            col = np.int64(panda_col) + size * across - right * down
            for _ in range(size):
                row, col = row - down, col - across
                is_inside = (np.uint64(row) < np.uint64(rows)) & (np.uint64(col) < np.uint64(cols))
                bits = cells[np.uint64(offset + (row * cols + col) * is_inside)]
                kind = (int(bits) & (SOLID | GOAL)) // SOLID * is_inside + 1 - is_inside
                code = IMAGE_CODES[np.uint64(kind)]
                image[at], image[at + np.uint64(1)], image[at + np.uint64(2)] = code[0], code[1], 0
                at += np.uint64(3)
        own = 3 * (reach * size + size - 1)  # which shows what the agent carries, even on the goal
        image[own], image[own + 1] = IMAGE_CODES[0, 0], IMAGE_CODES[0, 1]


@_writer
@lean_kernel
def _direction(state: BatchState, _: ObservationConfig, out: Array, low: int, high: int) -> None:
    for slot in range(low, high):
        out[slot, 0] = (state.blocks[slot // LANES].heading[slot % LANES] - EAST) & 3


@inline
def _write_channel(
    channel: Array, config: ObservationConfig, maze: _Layout, bits: int, values: _Values
) -> None:
    """Give each cell a value by whether it has any of `bits`."""
    if len(maze.cells) < config.rows * config.cols:
        channel[: config.rows * config.cols] = values.padding
    run = len(maze.cells) if maze.cols == config.cols else maze.cols  # the longer, the faster
    for row in range(1 if maze.cols == config.cols else maze.rows):
        source, target = maze.cells[row * run :], channel[row * config.cols :]
        for cell in range(run):
            target[cell] = values.has if source[cell] & np.uint8(bits) else values.lacks


@inline
def _write_grid(
    state: BatchState, config: ObservationConfig, slot: int, channels: Array, walls: _Values
) -> _Layout:
    (maze, row, col, heading), area = _open_slot(state, slot), config.rows * config.cols
    for side in range(4):
        _write_channel(channels[side * area :], config, maze, 1 << side, walls)
    channels[_PANDA * area : _EXIT * area] = 0
    channels[(_PANDA + heading) * area + row * config.cols + col] = 1
    _write_channel(channels[_EXIT * area :], config, maze, GOAL | DOOR, _GOALS)
    return maze


@_writer
@lean_kernel
def _grid(state: BatchState, config: ObservationConfig, out: Array, low: int, high: int) -> None:
    for slot in range(low, high):
        _write_grid(state, config, slot, out[slot], _WALLS)


@_writer
@lean_kernel
def _map(state: BatchState, config: ObservationConfig, out: Array, low: int, high: int) -> None:
    area = config.rows * config.cols
    for slot in range(low, high):
        walls, marks = out[slot], state.traces.marks[slot]
        cells, rows, cols, _ = _write_grid(state, config, slot, walls, _UNSENSED)
        block, lane = state.blocks[slot // LANES], slot % LANES
        for cell in range(block.lowest[lane], block.highest[lane] + 1):
            if not marks[cell] & SENSED:
                continue
            row, col = cell // cols, cell % cols
            for side in range(4):
                if marks[cell] >> side & 1:
                    walls[side * area + row * config.cols + col] = has_wall = (
                        cells[cell] >> side & 1
                    )
                    to_row, to_col = row + ROW_STEP[side], col + COL_STEP[side]
                    if 0 <= to_row < rows and 0 <= to_col < cols:
                        walls[(side ^ 2) * area + to_row * config.cols + to_col] = has_wall


@inline
def _paint(line: Array, left: int, right: int, colour: tuple[int, int, int]) -> None:
    for x in range(left, right):
        line[3 * x], line[3 * x + 1], line[3 * x + 2] = colour


@_writer
@lean_kernel
def _pixels(state: BatchState, config: ObservationConfig, out: Array, low: int, high: int) -> None:
    scale, half = config.scale, config.scale // 2
    for slot in range(low, high):
        maze, panda_row, panda_col, heading = _open_slot(state, slot)
        lines, thin = out[slot].reshape(config.height, 3 * config.width), maze.thin
        pitch, margin = scale * (1 + thin), scale * thin
        out[slot] = 0
        for row in range(maze.rows):  # paint the top line of each square, then repeat it
            top = margin + row * pitch
            for col in range(maze.cols):
                bits, left = maze.cells[row * maze.cols + col], margin + col * pitch
                if not bits & SOLID:
                    colour = _GREEN if bits & (GOAL | DOOR) else _FLOOR
                    _paint(lines[top], left, left + scale, colour)
                if thin:
                    east, south = 255 * (1 - (bits >> EAST & 1)), 255 * (1 - (bits >> SOUTH & 1))
                    lines[top, 3 * (left + scale) : 3 * (left + pitch)] = east
                    lines[top + scale, 3 * left : 3 * (left + scale)] = south
            for y in range(top, top + pitch):
                source, line = lines[y - (y - top) % scale], lines[y]
                for x in range(len(line) if (y - top) % scale else 0):
                    line[x] = source[x]
        top, left = margin + panda_row * pitch, margin + panda_col * pitch
        for y in range(scale):
            for x in range(scale):
                depth = (y, scale - 1 - x, scale - 1 - y, x)[heading]  # from the panda's front
                _paint(lines[top + y], left + x, left + x + 1, _NOSE if depth < half else _BODY)


class Observation(NamedTuple):
    shape: Callable[[ObservationConfig], tuple[int, ...]]
    write: Unchecked
    dtype: type = np.float32
    space: Callable[[ObservationConfig], spaces.Space[Any]] | None = (
        None  # by default, values from 0 to 1
    )
    reads_marks: bool = False
    is_framed: bool = False  # its space holds no maze larger than the config's `rows` and `cols`


def _row(width: int, write: Unchecked) -> Observation:
    def space(config: ObservationConfig) -> spaces.Box:
        count = width + config.has_trials
        return spaces.Box(lowest_values(count), np.ones(count, np.float32))

    return Observation(lambda config: (width + config.has_trials,), write, space=space)


def _whole_maze(config: ObservationConfig) -> tuple[int, ...]:
    return _GRID_CHANNELS, config.rows, config.cols


OBSERVATIONS = {
    "sensors": _row(SENSORS, Unchecked(_sensors)),
    "crumbs": _row(SENSORS + CRUMBS, Unchecked(_crumbs))._replace(reads_marks=True),
    "view": Observation(
        lambda config: (_VIEW_CHANNELS, config.view_size, config.view_size),
        Unchecked(_view),
        reads_marks=True,
    ),
    "map": Observation(_whole_maze, Unchecked(_map), reads_marks=True, is_framed=True),
    "pose": Observation(
        lambda config: (),
        Unchecked(_pose),
        np.int64,
        lambda config: spaces.Discrete(config.headings * config.rows * config.cols),
        is_framed=True,
    ),
    "grid": Observation(_whole_maze, Unchecked(_grid), is_framed=True),
    "pixels": Observation(
        lambda config: (config.height, config.width, 3),
        Unchecked(_pixels),
        np.uint8,
        lambda config: spaces.Box(0, 255, (config.height, config.width, 3), np.uint8),
        is_framed=True,
    ),
    "image": Observation(
        lambda config: (config.view_size, config.view_size, 3),
        Unchecked(_image),
        np.uint8,
        lambda config: spaces.Box(0, 255, (config.view_size, config.view_size, 3), np.uint8),
    ),
    "direction": Observation(
        lambda config: (), Unchecked(_direction), np.int64, lambda config: spaces.Discrete(4)
    ),
}
