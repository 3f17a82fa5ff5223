"""Writing files so that a failure never leaves half of one."""

import errno
import functools
import os
import platform
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from panda_env.errors import InputError

PathLike = str | os.PathLike[str]

# A scratch file is named after its machine and process, so that a killed writer's can be told.
_SCRATCH = re.compile(r"\.partial-(?:(?P<machine>\w{8})-(?P<process>\d{1,9})-)?\w{8}(\.\w+)?")
_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_WRITE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS}


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds.

    An unwritable `path` fails on entry, so enter before the long work. Missing folders are made.
    """
    target = Path(path)
    scratch = _create_scratch(target)
    try:
        with naming(target, scratch):
            yield scratch
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def naming(path: Path, scratch: Path | None = None) -> Iterator[None]:
    """Put `path` into the error of a failed write, which names no file, or only the scratch."""
    try:
        yield
    except OSError as error:
        is_nameless = error.filename is None and error.errno in _WRITE_ERRORS
        if is_nameless or (scratch and str(error.filename).startswith(str(scratch))):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    """Make a new folder with these files, whole or not at all."""
    scratch = _scratch_beside(path)
    try:
        with naming(path, scratch):
            scratch.mkdir()
            for name, content in files.items():
                (scratch / Path(name).name).write_bytes(content)
            scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def remove_leftovers(folder: Path, of_any_machine: bool = False) -> None:
    """Remove the scratch files of killed writers. Only those of this machine are sure to be."""
    for path in folder.glob(".partial-*"):
        import psutil

        if not (name := _SCRATCH.fullmatch(path.name)):
            continue
        is_local = name["machine"] == _MACHINE
        if not psutil.pid_exists(int(name["process"])) if is_local else of_any_machine:
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()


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


@functools.cache
def _remove_leftovers_once(folder: Path) -> None:
    """Listing a folder at each write would be slow where thousands of mazes are saved."""
    remove_leftovers(folder)


def _scratch_beside(target: Path) -> Path:
    owner = f"{_MACHINE}-{os.getpid()}"
    return target.with_name(f".partial-{owner}-{secrets.token_hex(4)}{target.suffix}")


def _create_scratch(target: Path, shown: Path | None = None) -> Path:
    try:
        if target.is_dir():
            raise InputError(f"cannot write {target}: it is a folder")
        scratch = _scratch_beside(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_leftovers_once(target.parent.absolute())
        scratch.touch(exist_ok=False)
    except FileExistsError as error:
        raise InputError(f"cannot write {shown or target}: {error.filename} is a file") from None
    except OSError as error:
        raise InputError(f"cannot write {shown or target}: {error.strerror}") from None
    return scratch
