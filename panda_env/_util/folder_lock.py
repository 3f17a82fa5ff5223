"""One writer a folder. The lock is the operating system's, so it ends with its process."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from panda_env._util.files import remove_leftovers, writable_folder
from panda_env.errors import InputError

_NAME = ".lock"
_held: set[int] = set()  # file descriptors


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of `folder`, or raise. Folders made for this go again if left empty."""
    missing = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    with ExitStack() as stack:
        stack.callback(_remove_empty, missing)
        path = writable_folder(folder) / _NAME
        descriptor = os.open(path, _FLAGS, 0o666)
        _held.add(descriptor)
        stack.callback(_close, descriptor)
        if not _take(descriptor, path):
            raise InputError(
                f"{folder} is in use by a run or a study that is still going: "
                "wait for it, stop it, or choose another folder"
            )
        stack.callback(_unlink, descriptor, path)
        remove_leftovers(folder, of_any_machine=True)
        yield


if sys.platform == "win32":
    import msvcrt

    _FLAGS = os.O_RDWR | os.O_CREAT | os.O_TEMPORARY  # which removes it with the last handle

    def _take(descriptor: int, path: Path) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

else:
    import fcntl

    _FLAGS = os.O_RDWR | os.O_CREAT

    def _take(descriptor: int, path: Path) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file since it was opened here.
            return os.path.samestat(os.fstat(descriptor), path.stat())
        except (BlockingIOError, FileNotFoundError):
            return False
        except OSError:  # some network file systems have no locks
            return True

    def _close_inherited() -> None:
        """A forked child would keep the lock after its parent was killed."""
        while _held:
            os.close(_held.pop())

    os.register_at_fork(after_in_child=_close_inherited)


def _unlink(descriptor: int, path: Path) -> None:
    if descriptor in _held:
        with suppress(OSError):
            path.unlink()


def _close(descriptor: int) -> None:
    if descriptor in _held:
        _held.remove(descriptor)
        os.close(descriptor)


def _remove_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
