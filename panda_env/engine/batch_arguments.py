"""Checks of what a vector environment is given. Each runs before any slot changes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from panda_env._util.checks import one_of, whole_number
from panda_env._util.compiled import Array
from panda_env.engine.step_kernels import take_actions
from panda_env.errors import InputError

_INT64 = np.dtype(np.int64)


def check_actions(given: Any, count: int) -> Array:
    """A private copy of `count` valid actions, or an error that names the first bad slot."""
    actions = np.empty(count, np.uint8)
    try:
        array = np.asarray(given)
    except ValueError:  # a ragged list, which is explained below
        array = np.empty(0)
    is_whole = array.dtype.kind in "iu" and array.shape == (count,)
    if is_whole and take_actions(np.ascontiguousarray(array, _INT64), actions):
        return actions
    listed = given.tolist() if hasattr(given, "tolist") else given
    wanted = f"actions must be {count} whole numbers, of shape ({count},)"
    if not isinstance(listed, Sequence):
        raise InputError(f"{wanted}, not {given!r}: slot 0 has no action of its own")
    for slot, action in enumerate(listed[:count]):
        try:
            actions[slot] = whole_number(f"the action for slot {slot}", action, 0, 2)
        except InputError as error:
            raise InputError(f"{error} ({wanted})") from None
    if len(listed) != count:
        fault = "has no action" if len(listed) < count else "does not exist"
        raise InputError(f"{wanted}, not {len(listed)}: slot {min(len(listed), count)} {fault}")
    return actions


def check_mask(mask: Any, count: int) -> Array:
    array = np.ones(count, bool) if mask is None else np.asarray(mask)
    if array.dtype != bool or array.shape != (count,):
        raise InputError(
            f"reset_mask must be a bool array of shape ({count},), "
            f"not {array.dtype} of shape {array.shape}"
        )
    return array


def check_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    return AutoresetMode(one_of("autoreset_mode", mode, [known.value for known in AutoresetMode]))


def one_a_slot(name: str, given: Any, count: int) -> Sequence[Any]:
    """`given` if it has a value for each slot, or its one value repeated."""
    if np.ndim(given) == 0:
        return [given] * count
    if len(given) != count:
        raise InputError(f"{name} lists {len(given)} values for {count} environments")
    return list(given)
