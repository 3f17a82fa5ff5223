"""Parsing stored JSON and checking its shape at the edge, so that the code behind can trust it.

A shape is written like the data that it describes:

    int, str, bool, None, list, dict    a value of that type; True is no int
    float                               any number that fits a float
    object                              anything
    (int, None)                         one of these shapes
    [int]                               a list of any length, whose items all have this shape
    [int, str]                          a list of exactly these items
    {"seed": int, "note?": str}         a dict with these keys, and perhaps others; ? is optional
    {str: float}                        a dict whose values all have this shape
"""

import json
import reprlib
import sys
from typing import Any

from panda_env.errors import DamageError

Shape = Any

_NAMES: dict[Shape, str] = {
    int: "a whole number",
    float: "a number",
    str: "a text",
    bool: "true or false",
    None: "null",
    list: "a list",
    dict: "an object",
}


def parse_json(text: str, shape: Shape = object) -> Any:
    """The data in `text`, or a `DamageError` that says where it differs from `shape`."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamageError(str(error)) from None
    return shaped(data, shape)


def shaped(data: Any, shape: Shape, place: str = "") -> Any:
    """`data`, once it is known to have this shape. `place` is its name in messages."""
    choices = shape if isinstance(shape, tuple) else (shape,)
    fitting = [choice for choice in choices if _is_kind(data, _kind(choice))]
    if not fitting:
        wanted = " or ".join(_NAMES[_kind(choice)] for choice in choices)
        raise DamageError(f"{place or 'it'} must be {wanted}, not {reprlib.repr(data)}")
    if isinstance(fitting[0], list):
        _check_items(data, fitting[0], place)
    elif isinstance(fitting[0], dict):
        _check_fields(data, fitting[0], place)
    return data


def _kind(shape: Shape) -> Shape:
    return type(shape) if isinstance(shape, list | dict) else shape


def _is_kind(data: Any, kind: Shape) -> bool:
    if kind is float and type(data) is int:
        return bool(abs(data) <= sys.float_info.max)
    return kind is object or type(data) is kind or (kind is None and data is None)


def _check_items(items: list[Any], shapes: list[Shape], place: str) -> None:
    if len(shapes) > 1 and len(items) != len(shapes):
        raise DamageError(f"{place or 'it'} must have {len(shapes)} items, not {len(items)}")
    for index, item in enumerate(items):
        if type(item) is not (shape := shapes[index % len(shapes)]):
            shaped(item, shape, f"{place}[{index}]")


def _check_fields(fields: dict[str, Any], shapes: dict[Any, Shape], place: str) -> None:
    for key, shape in (dict.fromkeys(fields, shapes[str]) if str in shapes else shapes).items():
        name = key if key in fields else key.removesuffix("?")
        if name in fields:
            shaped(fields[name], shape, f"{place}.{name}" if place else name)
        elif name == key:
            raise DamageError(f"{name!r} is missing" + f" from {place}" * bool(place))
