"""The arguments of `reset` and `step`, checked, and spread over the slots of a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from panda_env._util.checks import one_of, whole_number
from panda_env._util.jit import Array
from panda_env.engine.levels import given_source, names_a_maze
from panda_env.engine.state import RESET_OPTIONS, ResetRequest, Slots
from panda_env.engine.step import TAKE_ACTIONS
from panda_env.errors import InputError

_INT64 = np.dtype(np.int64)


def check_reset_seed(seed: object) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0)


def check_options(options: Mapping[str, Any] | None, known: Sequence[str]) -> Mapping[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not {options!r}")
    if not options:
        return {}
    own = (name for name in options if name != "minari_autoseed")  # which its collector passes on
    return {one_of("reset option", name, known): options[name] for name in own}


def check_actions(given: Any, count: int, num_actions: int) -> Array:
    """uint8 `(count,)`: a copy of the actions, or an error that names the first bad slot."""
    actions = np.empty(count, np.uint8)
    try:
        array = np.asarray(given)
    except ValueError:  # a ragged list, which is explained below
        array = np.empty(0)
    is_whole = array.dtype.kind in "iu" and array.shape == (count,)
    if is_whole and TAKE_ACTIONS.call(np.ascontiguousarray(array, _INT64), actions) < num_actions:
        return actions
    listed = given.tolist() if hasattr(given, "tolist") else given
    wanted = f"actions must be {count} whole numbers, of shape ({count},)"
    if not isinstance(listed, Sequence):
        raise InputError(f"{wanted}, not {given!r}: slot 0 has no action of its own")
    for slot, action in enumerate(listed[:count]):
        try:
            actions[slot] = whole_number(f"the action for slot {slot}", action, 0, num_actions - 1)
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


def slot_seeds(seed: Any, mask: Array) -> dict[int, int | None]:
    """The seed of each slot in the mask."""
    first = check_reset_seed(seed) if np.ndim(seed) == 0 else None
    count = len(mask)
    listed = _per_slot("seed", seed, count) if first is None else range(first, first + count)
    return {slot: check_reset_seed(listed[slot]) for slot in np.flatnonzero(mask).tolist()}


def slot_requests(
    slots: Slots, seeds: Mapping[int, int | None], options: Mapping[str, Any]
) -> dict[int, ResetRequest]:
    """The maze that each slot in `seeds` is to play."""
    numbers = (_per_slot(name, options.get(name), slots.count) for name in RESET_OPTIONS[:2])
    maze_seeds, indexes = numbers
    mazes: Any = options.get("maze")
    if not _lists_mazes(mazes):
        mazes = [None if mazes is None else given_source(mazes).maze] * slots.count
    _check_length("maze", mazes, slots.count)
    return {
        slot: slots.request(seed, maze_seeds[slot], indexes[slot], mazes[slot])
        for slot, seed in seeds.items()
    }


def _lists_mazes(given: Any) -> bool:
    """Whether this is a maze for each slot, rather than one grid."""
    if isinstance(given, np.ndarray):
        return given.ndim == 3 or given.dtype == object
    if not isinstance(given, list | tuple) or not given:
        return False
    if isinstance(first := given[0], str):  # a file, or else a row of a text
        return names_a_maze(first)
    is_row = isinstance(first, list | tuple | np.ndarray) and all(map(_is_square, first))
    return not is_row


def _is_square(value: Any) -> bool:
    return len(value) == 1 if isinstance(value, str) else np.isscalar(value)


def _per_slot(name: str, given: Any, count: int) -> Sequence[Any]:
    """`given` if it has a value for each slot, or its one value repeated."""
    if np.ndim(given) == 0:
        return [given] * count
    _check_length(name, given, count)
    return given.tolist() if isinstance(given, np.ndarray) else list(given)


def _check_length(name: str, given: Sequence[Any], count: int) -> None:
    if len(given) != count:
        raise InputError(f"{name} lists {len(given)} values for {count} environments")
