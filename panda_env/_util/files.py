"""Writing files so that a failure never leaves half of one."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from panda_env.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds.

    An unwritable `path` fails on entry, so enter before the long work. Missing folders are made.
    """
    target = Path(path)
    scratch = _create_scratch(target)
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def writable_folder(path: PathLike) -> Path:
    """Make the folder if need be, and prove that files can be created in it."""
    folder = Path(path)
    _create_scratch(folder / "probe", shown=folder).unlink()
    return folder


def refuse_overwriting(out: PathLike, inputs: Iterable[object]) -> None:
    """Raise if `out` is one of the inputs that are files, under whatever name."""
    for source in inputs:
        with suppress(OSError):
            if isinstance(source, str | os.PathLike) and Path(out).samefile(source):
                raise InputError(
                    f"{out} is the input, and is never overwritten: choose another name"
                )


def _create_scratch(target: Path, shown: Path | None = None) -> Path:
    try:
        if target.is_dir():
            raise InputError(f"cannot write {target}: it is a folder")
        scratch = target.with_name(f".partial-{secrets.token_hex(4)}{target.suffix}")
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch(exist_ok=False)
    except FileExistsError as error:
        raise InputError(f"cannot write {shown or target}: {error.filename} is a file") from None
    except OSError as error:
        raise InputError(f"cannot write {shown or target}: {error.strerror}") from None
    return scratch
