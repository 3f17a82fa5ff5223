"""Steps per second of 4,096 environments beside the fastest peers, on one core and on two.

Each peer needs a venv of its own. With Python 3.11 on Linux, in a folder PEERS:

    uv venv pufferlib
    uv pip install -p pufferlib --no-deps --only-binary :all: pufferlib==2.0.2 'numpy<2'
    uv venv jumanji
    uv pip install -p jumanji jumanji==1.1.2 jax==0.10.2 dm-tree
    uv venv jumanji-jax-0.4
    uv pip install -p jumanji-jax-0.4 jumanji==1.1.0 jax==0.4.30 dm-tree requests 'setuptools<81'

Then, with PandaMaze and its extra `jax`: python benchmarks/peers.py --peers PEERS

Actions are random and drawn beforehand, resets are included, and all sides take turns. A pool has
1,000 mazes. PufferLib's step has one thread, so on two cores it gets two processes with half the
batch each, which do not wait for each other. With --split every side does. A last table
gives the pool and PufferLib's `squared` the batch size that suits each.
"""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from timing import describe_machine, heading, row, times

ENVS, ROUNDS = 4096, 5
BATCH_SIZES = 256, 1024, 4096, 8192, 16_384
RUNNER = Path(__file__).with_name("peer_runner.py")


class Side(NamedTuple):
    title: str
    library: str  # a function of the runner
    job: str
    venv: str | None = None  # ours run in this Python
    envs: int = ENVS


POOL = Side("ours, pool", "panda", "pool")
NEW = Side("ours, new mazes", "panda", "new")
JAX = Side("`panda_env.jax`, pool", "panda_jax", "pool")
SHARDED = Side("the same, a device a core", "panda_jax_sharded", "pool")
JUMANJI = [
    Side("Jumanji Maze, pool, JAX 0.10", "jumanji", "pool", "jumanji"),
    Side("Jumanji Maze, pool, JAX 0.4", "jumanji", "pool", "jumanji-jax-0.4"),
    Side("Jumanji Maze, new mazes, JAX 0.4", "jumanji", "new", "jumanji-jax-0.4"),
]
SQUARED = Side("PufferLib `squared`", "pufferlib", "squared", "pufferlib")
PEERS = [
    Side("PufferLib `grid`", "pufferlib", "grid", "pufferlib"),
    SQUARED,
    *JUMANJI,
]


def find_pythons(folder: Path) -> dict[Side, Path]:
    """The interpreter of each side that is installed."""
    pythons = dict.fromkeys([POOL, NEW, JAX, SHARDED], Path(sys.executable))
    if importlib.util.find_spec("jax") is None:
        del pythons[JAX], pythons[SHARDED]
        print(f"Not measured: {JAX.title}, as the extra `jax` is not installed")
    for peer in PEERS:
        if (python := folder / peer.venv / "bin" / "python").exists():
            pythons[peer] = python
        else:
            print(f"Not measured: {peer.title}, as there is no {python}")
    return pythons


def start(
    python: Path, library: str, envs: int, cores: list[int], split: bool
) -> list[subprocess.Popen[str]]:
    shares = [[core] for core in cores] if split or library == "pufferlib" else [cores]
    return [
        subprocess.Popen(
            [
                python,
                "-Wignore::UserWarning",
                RUNNER,
                library,
                *map(str, [envs // len(shares), *share]),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for share in shares
    ]


def answer(runner: subprocess.Popen[str]) -> str:
    return runner.stdout.readline() or sys.exit(f"{runner.args[3]} failed in {runner.args[0]}")


def measure(
    pythons: dict[Side, Path], pinnings: list[list[int]], split: bool
) -> list[dict[Side, float]]:
    """For each set of cores, the median rate of each side."""
    libraries = {(python, side.library, side.envs) for side, python in pythons.items()}
    groups = [{each: start(*each, cores, split) for each in libraries} for cores in pinnings]
    rates = [defaultdict(list) for _ in groups]
    with ExitStack() as running:
        everyone = [runner for group in groups for runners in group.values() for runner in runners]
        for runner in [*map(running.enter_context, everyone)]:
            answer(runner)  # it has compiled, and has seen its observations change
        for _ in range(ROUNDS):
            for group, seen in zip(groups, rates, strict=True):
                for side, python in pythons.items():
                    for runner in (runners := group[python, side.library, side.envs]):
                        print(side.job, file=runner.stdin, flush=True)
                    seen[side].append(sum(float(answer(runner)) for runner in runners))
    return [{side: statistics.median(each) for side, each in seen.items()} for seen in rates]


def report(rates: dict[Side, float], cores: int) -> None:
    ours = [side for side in (POOL, NEW, JAX) if side in rates]
    title = f"{ENVS:,} envs, {cores} core{'s' * (cores > 1)}"
    heading(title, "million steps/s", *(f"{side.title} ÷ this" for side in ours))
    for side in [POOL, NEW, JAX, SHARDED, *PEERS]:
        if side not in rates:
            row(side.title, "not measured", *[""] * len(ours))
            continue
        compared = [POOL, NEW, JAX] if side in JUMANJI else [POOL, NEW] if side in PEERS else []
        ratios = (f"{rates[one] / rates[side]:.2f} ×" if one in compared else "" for one in ours)
        row(side.title, f"{rates[side] / 1e6:.1f}", *ratios)


def batch_sizes(pythons: dict[Side, Path], cores: list[int]) -> None:
    sides = {
        side._replace(envs=envs): pythons[side] for envs in BATCH_SIZES for side in (POOL, SQUARED)
    }
    (rates,) = measure(sides, [cores], split=False)
    heading(
        f"million steps/s, {len(cores)} cores",
        *(f"{envs:,} envs" for envs in BATCH_SIZES),
        "best ÷ `squared`'s best",
    )
    each = {
        side: [rates[side._replace(envs=envs)] for envs in BATCH_SIZES] for side in (POOL, SQUARED)
    }
    for side, own in each.items():
        row(
            side.title, *(f"{rate / 1e6:.1f}" for rate in own), times(max(own) / max(each[SQUARED]))
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peers", type=Path, required=True, help="the folder of the peers' venvs")
    parser.add_argument("--split", action="store_true", help="give every side a process a core")
    options = parser.parse_args()
    describe_machine()
    cores = sorted(os.sched_getaffinity(0))[:2]
    pinnings = [cores[: count + 1] for count in range(len(cores))]
    measured = measure(pythons := find_pythons(options.peers), pinnings, options.split)
    for pinned, rates in zip(pinnings, measured, strict=True):
        report(rates, len(pinned))
    if SQUARED in pythons:
        batch_sizes(pythons, cores)
