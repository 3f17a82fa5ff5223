"""The one line that says why a process waits: it compiles."""

import math
import multiprocessing
import platform
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from panda_env._util.kernel_cache import cache_folder
from panda_env._util.threads import start_daemon

MESSAGE = "PandaMaze is compiling for this kind of work, once (`panda-maze compile` does it ahead)."
_SILENT_SECONDS = 1  # of compiling, in one kernel or in several; Numba's import comes before it
_PAUSE_SECONDS = 60  # after which more compiling is a new wait

listeners: list[Callable[[], object]] = []  # each is called whenever a kernel is not in the cache


class Wait:
    """The compiling of late. Only the thread that holds the compiler's lock adds to it."""

    seconds, last_ended = 0.0, -math.inf
    is_announced = is_timed = False
    is_expected = False  # the user asked for it


@contextmanager
def announcing(is_own: bool) -> Iterator[None]:
    """Print `MESSAGE` if the block takes long. It compiles, or else waits for another process.

    Workers that wait leave the word to the one that compiles.
    """
    if Wait.is_timed or Wait.is_expected or (not is_own and multiprocessing.parent_process()):
        yield
        return
    for listener in listeners:
        listener()
    started, ended = time.monotonic(), threading.Event()
    if started - Wait.last_ended > _PAUSE_SECONDS:
        Wait.seconds, Wait.is_announced = 0.0, False

    def announce() -> None:
        if not ended.wait(_SILENT_SECONDS - Wait.seconds) and not Wait.is_announced:
            Wait.is_announced = True
            if not _a_sibling_has_announced():
                print(MESSAGE, file=sys.stderr, flush=True)

    Wait.is_timed = True
    try:
        start_daemon(announce)
        yield
    finally:
        ended.set()
        Wait.last_ended, Wait.is_timed = time.monotonic(), False
        Wait.seconds += Wait.last_ended - started


def _a_sibling_has_announced() -> bool:
    """Workers share their parent's terminal. If none has, the others learn that this one does."""
    if (parent := multiprocessing.parent_process()) and (folder := cache_folder()):
        mark, family = folder / "announced", f"{platform.node()} {parent.pid}"
        with suppress(OSError):
            if mark.read_text() == family and time.time() - mark.stat().st_mtime < _PAUSE_SECONDS:
                return True
        with suppress(OSError):
            mark.write_text(family)
    return False
