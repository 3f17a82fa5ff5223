"""An agent's tables of values and actions, in the shapes that people keep them in."""

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.jit import Array
from panda_env.errors import InputError

_ACTIONS = 3


def pose_values(given: ArrayLike, shape: tuple[int, int]) -> Array:
    """float, `(rows, cols, 4)`. A Q table gives each pose the value of its best action."""
    table = _by_cell("values", given, shape).astype(float)
    if table.ndim == 4:
        table = np.fmax.reduce(table, axis=3)
    return table if table.ndim == 3 else table[..., None].repeat(4, axis=2)


def ways_out(given: ArrayLike, shape: tuple[int, int]) -> Array:
    """bool, `(rows, cols, 4)`: the headings in which the policy steps forward in each cell."""
    table = _by_cell("policy", given, shape)
    if table.ndim == 4:
        is_undecided = (table == table[..., :1]).all(axis=3) | np.isnan(table).all(axis=3)
        table = np.where(is_undecided, -1, np.nan_to_num(table, nan=-np.inf).argmax(axis=3))
    meaning, count = ("an action", _ACTIONS) if table.ndim == 3 else ("a heading", 4)
    for place in np.argwhere(~np.isin(table, range(-1, count)))[:1].tolist():
        raise InputError(
            f"`policy` holds {table[tuple(place)]} at {tuple(place)}, where {meaning} from 0 to "
            f"{count - 1} belongs, or -1 for none"
        )
    ways: Array = table == 0 if table.ndim == 3 else table[..., None] == np.arange(4)
    return ways


def _by_cell(name: str, given: ArrayLike, shape: tuple[int, int]) -> Array:
    rows, cols = shape
    try:
        table = np.asarray(given)
    except ValueError:
        raise InputError(f"the rows of `{name}` differ in length") from None
    if table.dtype.kind not in "biuf":
        raise InputError(f"`{name}` must be an array of numbers, not of the type {table.dtype}")
    for each, flat in (
        ((), (rows * cols,)),
        ((4,), (4 * rows * cols,)),
        ((4, _ACTIONS), (4 * rows * cols, _ACTIONS)),
    ):
        if table.shape in (flat, (rows, cols, *each)):
            return table.reshape(rows, cols, *each)
    raise InputError(
        f"`{name}` has the shape {table.shape}, but this maze takes {shape} by cell, "
        f"{(*shape, 4)} or {(4 * rows * cols,)} by pose, or a Q table {4 * rows * cols, _ACTIONS}"
    )
