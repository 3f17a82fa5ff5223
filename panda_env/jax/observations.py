"""The observations. `engine/reference.py` says the same in plain Python."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from panda_env.engine.observations import IMAGE_CODES
from panda_env.engine.reference import TURNS
from panda_env.engine.rules import COMPASS, CRUMB, LAST, WIDTHS
from panda_env.engine.task import Task
from panda_env.jax.params import Params, facts_of
from panda_env.jax.rules import Panda, State, byte, gaze, wall
from panda_env.mazes.cells import DOOR, EAST, GOAL, NORTH, SOLID, SOUTH, WALLS, WEST

_TURNS_BY_INDEX = (*TURNS, 0, 0, 0, 0, 1, *TURNS, 0)  # where each sensor looks, from straight ahead


def observe(state: State, params: Params, task: Task) -> Any:
    if isinstance(task.observation, str):
        return OBSERVATIONS[task.observation](state, params, task)
    return {name: OBSERVATIONS[name](state, params, task) for name in task.observation}


def _row(width: int, state: State, params: Params, task: Task) -> Array:
    """The sensors, and after them the crumbs. XLA selects faster than it stacks single values."""
    panda, facts, index = (
        state.panda,
        facts_of(state.panda.maze, params),
        jnp.arange(width + (task.trials > 1)),
    )
    side = (panda.heading + jnp.array(_TURNS_BY_INDEX[: len(index)], jnp.int32)) & 3
    down, across = gaze(side)
    to_exit = (facts.exit_row - panda.row) * down + (facts.exit_col - panda.col) * across
    values = jnp.where(index < CRUMB, to_exit / facts.span, byte(panda.crumbs, side) / 2)
    values = jnp.where(index < width, values, panda.trial > 0) if task.trials > 1 else values
    values = jnp.where(index < COMPASS, panda.action == index - LAST, values)
    return jnp.where(
        index < LAST, wall(params.cells[panda.maze, panda.row, panda.col], side), values
    )


def _pose(state: State, params: Params, task: Task) -> Array:
    cell = state.panda.row * params.cells.shape[2] + state.panda.col
    return cell if task.has_moves else cell * 4 + state.panda.heading


def _direction(state: State, params: Params, task: Task) -> Array:
    return (state.panda.heading - EAST) & 3


def _around(panda: Panda, params: Params, behind: Any, right: Any) -> tuple[Array, ...]:
    """The cells so far behind it and to its right, their rows and columns, and which exist."""
    down, across = gaze(panda.heading)
    row, col = (
        panda.row - behind * down + right * across,
        panda.col - behind * across - right * down,
    )
    _, rows, cols = params.cells.shape
    is_inside = (row >= 0) & (row < rows) & (col >= 0) & (col < cols)
    cells = jnp.where(is_inside, params.cells[panda.maze, row, col], SOLID | WALLS)
    return cells, row, col, is_inside


def _image(state: State, params: Params, task: Task) -> Array:
    size = task.view_size
    x, y = np.indices((size, size), np.int32)
    behind, right = y + 1 - size, x - size // 2
    cells = _around(state.panda, params, behind, right)[0][..., None]
    is_goal = (cells & GOAL != 0) & ((behind != 0) | (right != 0))[..., None]
    empty, solid, goal = IMAGE_CODES
    return jnp.where(cells & SOLID != 0, solid, jnp.where(is_goal, goal, empty))


def _view(state: State, params: Params, task: Task) -> Array:
    panda, size = state.panda, task.view_size
    behind, right = np.indices((size, size), np.int32).reshape(2, -1) - size // 2
    cells, row, col, is_inside = _around(panda, params, behind, right)
    has_left = is_inside & (state.traces[row, col, 0] >= panda.episode)
    stood = has_left | ((behind == 0) & (right == 0))
    walls = [wall(cells, panda.heading + turn) for turn in range(4)]
    channels = jnp.concatenate([*walls, cells & (GOAL | DOOR) != 0, stood], dtype=jnp.float32)
    view = channels.reshape(-1, size, size)
    return view if task.see_through else jnp.where(_in_sight(view == 0), view, 0.5)


def _in_sight(is_open: Array) -> Array:
    """Follow the lines from the view's centre to all its cells, a side or a corner at a time."""
    reach = is_open.shape[1] // 2
    down, across = jnp.indices(is_open.shape[1:]) - reach
    rows, cols = abs(down), abs(across)
    vertical, level = jnp.where(down > 0, SOUTH, NORTH), jnp.where(across > 0, EAST, WEST)
    row_step, col_step = jnp.sign(down), jnp.sign(across)

    def cross(_: Array, so_far: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        row, col, is_clear = so_far
        rows_done, cols_done = abs(row - reach), abs(col - reach)
        lead = (2 * rows_done + 1) * cols - (2 * cols_done + 1) * rows  # 0 at a corner
        by_row = is_open[vertical, row, col] & ((lead < 0) | is_open[level, row + row_step, col])
        by_col = is_open[level, row, col] & ((lead > 0) | is_open[vertical, row, col + col_step])
        is_there = (rows_done == rows) & (cols_done == cols)
        to_row, to_col = ~is_there & (lead <= 0), ~is_there & (lead >= 0)
        is_clear &= is_there | (to_row & by_row) | (to_col & by_col)
        return row + to_row * row_step, col + to_col * col_step, is_clear

    centre = jnp.full_like(down, reach)
    in_sight: Array = jax.lax.fori_loop(0, 2 * reach, cross, (centre, centre, centre == reach))[2]
    return in_sight


OBSERVATIONS: dict[str, Callable[[State, Params, Task], Array]] = {
    "sensors": partial(_row, WIDTHS["sensors"]),
    "crumbs": partial(_row, WIDTHS["crumbs"]),
    "view": _view,
    "pose": _pose,
    "image": _image,
    "direction": _direction,
}
