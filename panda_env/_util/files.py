"""Writing files so that no failure leaves half of one, and nobody else's file is lost."""

import errno
import functools
import hashlib
import json
import os
import platform
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from panda_env._util.formats import parse_json, reading
from panda_env.errors import InputError

PathLike = str | os.PathLike[str]

MANIFEST = ".panda-maze"  # in an output folder: the digest of each report that was written there
_MANIFEST_VERSION = 1

# A scratch folder is named after its machine and process, so that a killed writer's can be told.
_SCRATCH = re.compile(r"\.partial-(?P<machine>\w{8})-(?P<process>\d{1,9})-.+")
_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_WRITE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS}
_RETRY_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces `path` if the block succeeds.

    An unwritable `path` fails on entry, so enter before the long work. Missing folders are made.
    A symbolic link is followed, and a file that exists keeps its permissions.
    """
    shown, target = Path(path), Path(os.path.realpath(path))
    with _refusing(shown):
        if os.path.lexists(target) and not target.is_file():
            raise InputError(f"cannot write {shown}: it is {_kind_of(target)}")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {shown}: it is read-only")
    with scratch_folder(target.parent, shown) as folder, naming(shown, folder):
        (scratch := folder / shown.name).touch()
        yield scratch
        _copy_permissions(target, scratch)
        _replace(scratch, target)


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def scratch_folder(parent: Path, shown: Path | None = None) -> Iterator[Path]:
    """A hidden, private folder in `parent`. If its process is killed, the next write removes it."""
    with _refusing(shown or parent):
        parent.mkdir(parents=True, exist_ok=True)
        _remove_leftovers_once(parent.absolute())
        prefix = f".partial-{_MACHINE}-{os.getpid()}-"
        scratch = tempfile.TemporaryDirectory(dir=parent, prefix=prefix, ignore_cleanup_errors=True)
    with scratch as folder:
        yield Path(folder)


def writable_folder(path: PathLike) -> Path:
    """Make the folder if need be, and prove that files can be created in it."""
    with scratch_folder(Path(path)):
        return Path(path)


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


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of `folder`, or raise. Folders made for this go again if left empty.

    The lock is the operating system's, so it ends with its process.
    """
    import filelock

    missing = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    with ExitStack() as stack:
        stack.callback(remove_empty, missing)
        path = writable_folder(folder) / ".lock"
        try:
            stack.enter_context(filelock.FileLock(path, blocking=False))
        except filelock.Timeout:
            raise InputError(
                f"{folder} is in use by another command that is still running: "
                "wait for it, stop it, or choose another folder"
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):  # a network file system's
                raise
        stack.callback(_remove_lock, path, os.getpid())
        _remove_leftovers(folder, of_any_machine=True)
        yield


def refuse_overwriting(out: PathLike, inputs: Iterable[object]) -> None:
    """Raise if `out` is one of the inputs that are files, under whatever name."""
    for source in inputs:
        with suppress(OSError):
            if isinstance(source, str | os.PathLike) and Path(out).samefile(source):
                raise InputError(
                    f"{out} is the input, and is never overwritten: choose another name"
                )


class _Manifest(TypedDict):
    files: dict[str, str | None]


class Reports:
    """Files under fixed names in an output folder, which are replaced only if they are ours.

    Make it before the long work, as it refuses at once, and write the files inside `writing`.
    Those in `vouched` are ours if the manifest knows none, as in a folder from version 0.1.
    """

    def __init__(
        self, folder: PathLike, names: Collection[str], vouched: Collection[str] = ()
    ) -> None:
        self.folder, self._names, self._vouched = Path(folder), names, vouched
        self._checked_digests()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Check again, yield the folder, and then record the files as they are."""
        # Without a digest, a file is ours whatever it holds, so a kill meanwhile blocks nothing.
        self._save(self._checked_digests() | dict.fromkeys(self._names))
        try:
            yield self.folder
        finally:
            self._save(self._load() | {name: self._digest(name) for name in self._names})

    def _checked_digests(self) -> dict[str, str | None]:
        known = self._load()
        vouched = self._vouched if known.keys().isdisjoint(self._names) else ()
        for name in (name for name in self._names if name not in vouched):
            digest = self._digest(name)
            if digest and known.get(name, "") not in (digest, None):
                cause = "has been edited" if known.get(name) else "was not written by PandaMaze"
                raise InputError(
                    f"{self.folder / name} {cause}, and is never overwritten: "
                    "move it away, or choose another folder"
                )
        return known

    def _digest(self, name: str) -> str:
        """Empty for a file that does not exist."""
        if not (path := self.folder / name).is_file():
            return _kind_of(path) if path.exists() else ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _load(self) -> dict[str, str | None]:
        if not (path := self.folder / MANIFEST).exists():
            return {}
        with reading(path, "manifest") as text:
            return parse_json(text, _Manifest, _MANIFEST_VERSION)["files"]

    def _save(self, digests: dict[str, str | None]) -> None:
        data = {"format": "panda-maze manifest", "version": _MANIFEST_VERSION, "files": digests}
        write_text(self.folder / MANIFEST, json.dumps(data, indent=1) + "\n")


def _kind_of(path: Path) -> str:
    return "a folder" if path.is_dir() else "not a regular file"


@contextmanager
def _refusing(shown: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise InputError(f"cannot write {shown}: {error.filename} is a file") from None
    except OSError as error:
        raise InputError(f"cannot write {shown}: {error.strerror}") from None


def _copy_permissions(old: Path, new: Path) -> None:
    with suppress(FileNotFoundError):
        status = old.stat()
        for owner in ((-1, status.st_gid), (status.st_uid, -1)) if hasattr(os, "chown") else ():
            with suppress(OSError):  # only root may give a file away
                os.chown(new, *owner)
        with suppress(PermissionError):  # on a file system without modes
            shutil.copymode(old, new)


def _replace(scratch: Path, target: Path) -> None:
    """Windows refuses while another process has the target open, which is seldom for long."""
    for seconds in _RETRY_SECONDS:
        with suppress(PermissionError):
            scratch.replace(target)
            return
        time.sleep(seconds)
    scratch.replace(target)


def _remove_leftovers(folder: Path, of_any_machine: bool = False) -> None:
    """Remove the scratch of killed writers. Only that of this machine is sure to be."""
    for path in folder.glob(".partial-*"):
        import psutil

        if not (name := _SCRATCH.fullmatch(path.name)):
            continue
        is_local = name["machine"] == _MACHINE
        if not psutil.pid_exists(int(name["process"])) if is_local else of_any_machine:
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()


# Listing a folder at each write would be slow where thousands of mazes are saved.
_remove_leftovers_once = functools.cache(_remove_leftovers)


def _remove_lock(path: Path, holder: int) -> None:
    """While it is held, so that no other writer can have it. On Windows, filelock removes it."""
    if os.getpid() == holder:
        with suppress(OSError):
            path.unlink()


def remove_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
