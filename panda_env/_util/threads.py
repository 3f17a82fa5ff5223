"""A thread pool for kernels, which Ctrl-C and forks leave intact.

Numba's own pools are no use here: one dies in a fork, the other aborts when two threads enter it.
`ThreadPoolExecutor` and `Thread.start` take locks in Python code, where a Ctrl-C can break them.
"""

import _thread
import functools
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

_this_thread = threading.local()  # has `is_ours` in the threads that are started here
_interrupted: set[object] = set()  # not empty while a Ctrl-C waits for them


class Job:
    """Runs once, on the first thread that comes to it."""

    def __init__(self, function: Callable[[Any], Any], argument: Any) -> None:
        self._lock = threading.Lock()
        self._call: Callable[[], Any] | None = functools.partial(function, argument)
        self.result: Any = None
        self.is_over = False
        self.error: BaseException | None = None

    def run(self) -> None:
        """Or wait for the thread that runs it."""
        with self._lock:
            call, self._call = self._call, None
            if call is not None:
                try:
                    self.result = call()
                except BaseException as error:
                    self.error = error
                self.is_over = True

    def run_or_raise(self) -> None:
        self.run()
        if self.error is not None:
            raise self.error

    def cancel(self) -> None:
        """Or wait for the thread that runs it."""
        with self._lock:
            self._call = None


@functools.cache
def available_threads() -> int:
    """The cores that this process may use, or `NUMBA_NUM_THREADS` where that is set."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    chosen = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, int(chosen) if chosen.isdecimal() else cores or 1)


def run_in_parallel(work: Callable[[int], object], chunks: int) -> None:
    """Run `work(0)` to `work(chunks - 1)`. None is still running once this returns or raises.

    The calling thread runs the first, and then any that no thread of the pool has begun.
    """
    if chunks <= 1:
        work(0)
        return
    jobs = [Job(work, chunk) for chunk in range(chunks)]
    try:
        for job in jobs[1:] if available_threads() > 1 else ():
            _queue().put(job)
        for job in jobs:
            job.run_or_raise()
    except BaseException as error:
        _cancel(jobs, error)
        raise


def start_in_pool(work: Callable[[int], object], chunk: int) -> Job:
    """For work that nobody waits for, as it need not be done at all."""
    _queue().put(job := Job(work, chunk))
    return job


def run_shielded(function: Callable[[Any], Any], argument: Any) -> Any:
    """Call `function` off the main thread, which alone gets signals.

    After a Ctrl-C it stops at the next call of this within it. A second one does not wait.
    """
    if threading.get_ident() != threading.main_thread().ident:
        if _interrupted and hasattr(_this_thread, "is_ours"):
            raise KeyboardInterrupt
        return function(argument)
    job, ended = Job(function, argument), SimpleQueue[None]()

    def run() -> None:
        job.run()
        ended.put(None)

    try:
        is_running = start_daemon(run)
        while is_running:
            with suppress(Empty):
                ended.get(timeout=0.1)  # Windows delivers Ctrl-C only between waits
                is_running = False
        job.run_or_raise()
    except BaseException as error:
        _cancel([job], error)
        raise
    return job.result


def _cancel(jobs: Sequence[Job], cause: BaseException) -> None:
    try:
        if isinstance(cause, KeyboardInterrupt):
            _interrupted.add(cause)
        for job in jobs:
            job.cancel()
    finally:
        _interrupted.discard(cause)


@functools.cache
def _queue() -> SimpleQueue[Job]:
    jobs = SimpleQueue[Job]()

    def serve() -> None:
        while True:
            jobs.get().run()

    for _ in range(available_threads() - 1):
        start_daemon(serve)
    return jobs


def start_daemon(target: Callable[[], object]) -> bool:
    """False once the interpreter shuts down. The caller then runs its jobs itself."""

    def run() -> None:
        _this_thread.is_ours = True
        target()

    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:
        return False
    return True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_queue.cache_clear)
