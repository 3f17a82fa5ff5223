"""Checks of arguments, with messages that name the argument."""

import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from panda_env.errors import InputError, flag_or_name


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an `int` in `low..high`. NumPy integers count, floats and booleans do not."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        allowed = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{flag_or_name(name)} must be a whole number {allowed}, not {value!r}")
    return number


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return value


def true_or_false(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{flag_or_name(name)} must be True or False, not {value!r}")
    return bool(value)
