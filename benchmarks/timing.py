"""What the benchmarks share: fair timing beside a peer, and a Markdown table."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Sequence


def median_seconds(works: Sequence[Callable[[], object]], rounds: int = 5) -> list[float]:
    """The median time of each work. They take turns, so that a busy moment hits all alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            started = time.perf_counter()
            work()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[1:]) for taken in times]  # the first round warms up


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 0}f} ×"


def describe_machine() -> None:
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
