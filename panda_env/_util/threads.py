"""A plain thread pool for kernels.

Numba's own pools are no use here: one dies in a fork, the other aborts when two threads enter it.
"""

import functools
import os
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress

import numba

from panda_env._util.interrupts import POOL_THREADS, ctrl_c_held


def available_threads() -> int:
    """The cores that this process may use, or `NUMBA_NUM_THREADS` where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)


def run_shares(work: Callable[[int], object], shares: int) -> None:
    """Run `work(0)` to `work(shares - 1)` at the same time, the first on the calling thread."""
    if shares <= 1:
        work(0)
        return
    with ctrl_c_held():
        others = []
        with suppress(RuntimeError):  # a pool takes no work once the main thread has ended
            for share in range(1, shares):
                others.append(_pool().submit(work, share))
        try:
            for share in (0, *range(len(others) + 1, shares)):
                work(share)
        finally:
            futures.wait(others)
    for other in others:
        other.result()


def side_by_side(one: Callable[[], object], other: Callable[[], object]) -> None:
    """Run both: at the same time, if there is a second core."""
    if available_threads() > 1:
        run_shares(lambda share: other() if share else one(), 2)
    else:
        one()
        other()


@functools.cache
def _pool() -> futures.Executor:
    return futures.ThreadPoolExecutor(available_threads(), thread_name_prefix=POOL_THREADS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
