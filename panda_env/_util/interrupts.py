"""Ctrl-C, held back where Python would lose it or be left with a lock that nobody releases.

In the compiler it may land in a callback or a destructor, which swallow it. In a thread pool it
may land between the start of a thread and the note that ends the thread at exit.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # `signal` wraps it in enums, which would slow each threaded step

POOL_THREADS = "panda-maze"  # how their names begin

_is_holding = _was_pressed = False


@contextmanager
def ctrl_c_held() -> Iterator[None]:
    """Raise a Ctrl-C only as the block ends, and a second one at once.

    A program's own handler for the signal is left alone.
    """
    global _is_holding
    if (
        _is_holding
        or threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    try:
        _is_holding = True
        signal.signal(signal.SIGINT, _note)
        yield
    finally:
        if _release():
            raise KeyboardInterrupt from None


def interruptible(compile_kernel: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A kernel's `compile`, which Ctrl-C stops before or after any of the kernels that it calls."""

    @functools.wraps(compile_kernel)
    def guarded(signature: Any) -> Any:
        with ctrl_c_held():
            _stop_if_pressed()
            compiled = compile_kernel(signature)
            _stop_if_pressed()
        return compiled

    return guarded


def _note(*_: object) -> None:
    global _was_pressed
    if _was_pressed:
        raise KeyboardInterrupt
    _was_pressed = True


def _stop_if_pressed() -> None:
    thread = threading.current_thread()
    if _was_pressed and (thread is threading.main_thread() or thread.name.startswith(POOL_THREADS)):
        raise KeyboardInterrupt


def _release() -> bool:
    """End the holding, and say whether Ctrl-C was pressed meanwhile."""
    global _is_holding, _was_pressed
    try:
        if _is_holding:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        return _was_pressed
    finally:
        _is_holding = _was_pressed = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release)
