"""`PandaMaze-Blocks-v0` on new levels beside JaxUED and Minigrid, and the cost of `set_maze`.

JaxUED needs a venv of its own. With Python 3.11 on Linux, in a folder PEERS:

    uv venv jaxued
    uv pip install -p jaxued jaxued==0.0.1 jax==0.4.30 gymnax==0.0.8 six

Then, with PandaMaze and `minigrid`: python benchmarks/blocks.py --peers PEERS

All sides play 4,096 environments of 13 × 13 squares with a 5 × 5 image and a limit of 250 steps,
and draw a new level at each reset. The actions are random among the three that move.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from peers import ENVS, Side, measure
from timing import describe_machine, heading, row, times

from panda_env import generate

OURS = Side("ours", "panda_blocks", "new")
JAXUED = [
    Side("JaxUED, a level drawn at each step under `vmap`", "jaxued", "auto_reset"),
    Side("JaxUED, a level drawn for every 250 steps", "jaxued", "rollouts"),
]
MINIGRID = Side("Minigrid in a `SyncVectorEnv`", "minigrid", "new")
ENTRIES, CALLS = (40, 40_000), 2000


def steps(peers: Path) -> None:
    pythons = dict.fromkeys([OURS, MINIGRID], Path(sys.executable))
    pythons |= dict.fromkeys(JAXUED, peers / "jaxued" / "bin" / "python")
    cores = sorted(os.sched_getaffinity(0))[:2]
    pinnings = [cores[: count + 1] for count in range(len(cores))]
    measured = measure(pythons, pinnings, split=False)
    sizes = [f"{len(each)} core{'s' * (len(each) > 1)}" for each in pinnings]
    heading(f"{ENVS:,} envs", *(each for n in sizes for each in (f"steps/s, {n}", "ours ÷ this")))
    for side in (OURS, *JAXUED, MINIGRID):
        cells = ((f"{own[side]:,.0f}", times(own[OURS] / own[side])) for own in measured)
        row(side.title, *(cell for pair in cells for cell in pair))


def set_maze(count: int) -> None:
    """After each call the environments step, untimed, so that episodes are under way."""
    levels = [generate(13, seed, "blocks") for seed in range(max(ENTRIES))]
    actions = np.random.default_rng(0).integers(3, size=(CALLS, count))

    def replacing(entries: int):
        envs = gym.make_vec("PandaMaze-Blocks-v0", count, mazes=levels[:entries])
        envs.reset(seed=0)
        indexes = np.random.default_rng(0).integers(entries, size=CALLS).tolist()

        def run() -> float:
            taken = 0.0
            for index, level, batch in zip(indexes, levels, actions, strict=False):
                started = time.perf_counter()
                envs.set_maze(index, level)
                taken += time.perf_counter() - started
                envs.step(batch)
            return taken / CALLS

        return run

    runs = list(map(replacing, ENTRIES))
    few, many = np.median([[run() for run in runs] for _ in range(5)], axis=0)
    row(f"{count:,}", f"{few * 1e6:.1f}", f"{many * 1e6:.1f}", times(many / few))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peers", type=Path, required=True, help="the folder of JaxUED's venv")
    options = parser.parse_args()
    describe_machine()
    steps(options.peers)
    heading("`set_maze`, envs", *(f"µs with {n:,} entries" for n in ENTRIES), "ratio")
    for count in (1, 64, ENVS):
        set_maze(count)
