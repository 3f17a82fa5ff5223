"""Reading stored files, so that damage gets a message and a bug its traceback."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from panda_env.errors import DamageError, InputError, command_flags

Schema = TypeVar("Schema")

_MAX_BYTES = 2**30


@contextmanager
def reading(path: Path, what: str) -> Iterator[str]:
    """Yield the file's text. An `InputError` in the block is blamed on the file."""
    with blamed_on(path, what):
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"it is over the limit of {_MAX_BYTES // 2**30} GiB")
        yield path.read_text(encoding="utf-8-sig")


@contextmanager
def blamed_on(path: Path, what: str) -> Iterator[None]:
    flags = command_flags.set(frozenset())  # what a file holds is no flag, whatever its name
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from None
    except (DamageError, UnicodeDecodeError) as error:
        raise InputError(f"the {what} {path} is damaged: {error}") from None
    except InputError as error:
        raise InputError(f"cannot use the {what} {path}: {error}") from None
    finally:
        command_flags.reset(flags)


def check_version(found: object, newest: int) -> None:
    if type(found) is not int or found < 1:
        raise DamageError(f"its version must be a whole number from 1, not {found!r}")
    if found > newest:
        raise InputError(
            f"it has format version {found!r}, and this PandaMaze reads up to {newest}: "
            "upgrade PandaMaze"
        )


def parse_json(text: str, schema: type[Schema], newest: int | None = None) -> Schema:
    """`text` as an instance of `schema`. With `newest`, its format's `version` is checked first."""
    try:
        data = json.loads(text)  # msgspec's own parser refuses the `Infinity` that files may hold
    except (ValueError, RecursionError) as error:
        raise DamageError(str(error)) from None
    if newest is not None:
        check_version(convert(data, dict[str, Any]).get("version"), newest)
    return convert(data, schema)


def convert(data: Any, schema: type[Schema], place: str = "") -> Schema:
    """Parsed JSON as an instance of `schema`, or a `DamageError` that says where in `place`."""
    try:
        return msgspec.convert(data, schema)
    except UnicodeEncodeError:  # JSON can spell a lone surrogate, which msgspec cannot read
        raise DamageError("it holds a string that is not valid Unicode") from None
    except (msgspec.ValidationError, OverflowError) as error:
        cause, _, path = str(error).partition(" - at ")
        path = (place + path.strip("`").removeprefix("$")).lstrip(".")
        raise DamageError(f"at {path}: " * bool(path) + cause[0].lower() + cause[1:]) from None
