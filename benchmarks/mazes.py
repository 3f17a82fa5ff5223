"""Solving and generating beside other libraries, and the cost of a very large picture.

python -m pip install -r benchmarks/requirements.txt
python benchmarks/mazes.py
"""

import itertools
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dijkstra3d
import labmaze
import numpy as np
import tcod
from PIL import Image
from scipy import sparse
from skimage.graph import route_through_array
from timing import describe_machine, heading, median_seconds, row, times

from panda_env import Maze, generate, solve
from panda_env.mazes.generation.generators import PERFECT_GENERATORS

Point = tuple[int, int]


def with_panda(grid: np.ndarray, start: Point, goal: Point) -> Any:
    return np.asarray(solve(Maze.from_grid(grid, start, goal), diagonal=True))


def with_panda_list(grid: np.ndarray, start: Point, goal: Point) -> Any:
    return solve(Maze.from_grid(grid, start, goal), diagonal=True).path


def with_skimage(grid: np.ndarray, start: Point, goal: Point) -> Any:
    return route_through_array(np.where(grid, -1.0, 1.0), start, goal)[0]


def with_tcod(grid: np.ndarray, start: Point, goal: Point) -> Any:
    finder = tcod.path.Pathfinder(tcod.path.SimpleGraph(cost=1 - grid, cardinal=408, diagonal=577))
    finder.add_root(start)
    return finder.path_to(goal)


def with_dijkstra3d(grid: np.ndarray, start: Point, goal: Point) -> Any:
    return dijkstra3d.binary_dijkstra(grid == 0, start, goal, connectivity=8, euclidean_metric=True)


def with_scipy(grid: np.ndarray, start: Point, goal: Point) -> Any:
    free, cols = np.pad(grid == 0, 1).ravel(), grid.shape[1] + 2
    cells = np.flatnonzero(free)
    edges = []
    for down, across in ((0, 1), (cols, 0), (cols, 1), (cols, -1)):
        here = cells[free[cells + down] & free[cells + across] & free[cells + down + across]]
        edges.append(
            (np.full(len(here), math.sqrt(2) if down and across else 1), here, here + down + across)
        )
    weights, sources, targets = map(np.concatenate, zip(*edges, strict=True))
    graph = sparse.csr_array((weights, (sources, targets)), (len(free),) * 2)
    first, last = ((end[0] + 1) * cols + end[1] + 1 for end in (start, goal))
    _, before = sparse.csgraph.dijkstra(graph, False, first, return_predecessors=True)
    path = [last]
    while path[-1] != first:
        path.append(before[path[-1]])
    return [divmod(cell, cols) for cell in path]


PEERS: dict[str, Callable[..., Any]] = {
    "scikit-image": with_skimage,
    "SciPy": with_scipy,
    "tcod": with_tcod,
    "dijkstra3d": with_dijkstra3d,
}


def length(path: Any) -> float:
    return sum(itertools.starmap(math.dist, itertools.pairwise(np.asarray(path, float))))


def solving(cells: int, width: int) -> None:
    solvers = {
        "PandaMaze, as an array": with_panda,
        "PandaMaze, as a list": with_panda_list,
        **PEERS,
    }
    grid = generate(cells, seed=1).to_grid().repeat(width, axis=0).repeat(width, axis=1)
    ends = (width, 0), (len(grid) - 1 - width, len(grid) - 1)
    works = [partial(solver, grid, *ends) for solver in solvers.values()]
    seconds = median_seconds(works, rounds=7)
    heading(f"{len(grid)}², corridors of {width}", "seconds", "length", "ratio")
    for name, work, taken in zip(solvers, works, seconds, strict=True):
        ratio = "" if name in PEERS else times(min(seconds[-len(PEERS) :]) / taken)
        row(name, f"{taken:.3f}", f"{length(work()):,.0f}", ratio)


def generating() -> None:
    def ours(size: int, count: int, generator: str) -> None:
        for seed in range(count):
            generate(size, seed, generator)

    def theirs(size: int, count: int) -> None:
        maze = labmaze.RandomMaze(
            2 * size + 1, 2 * size + 1, max_rooms=0, simplify=False, random_seed=1
        )
        for _ in range(count - 1):  # making it carved the first
            maze.regenerate()

    heading("generator", "size", "mazes/s", "labmaze", "ratio")
    for size, count in ((10, 2000), (250, 5)):
        works = [partial(ours, size, count, generator) for generator in PERFECT_GENERATORS]
        *seconds, peer = median_seconds([*works, partial(theirs, size, count)])
        for generator, taken in zip(PERFECT_GENERATORS, seconds, strict=True):
            row(
                generator,
                size,
                f"{count / taken:,.0f}",
                f"{count / peer:,.0f}",
                times(peer / taken),
            )


def large_pictures() -> None:
    # A child's ru_maxrss starts from its parent's, so the peak is read from Linux's /proc.
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    heading("`solve --diagonal --out`", "seconds", "ns a pixel", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        picture, out = Path(folder) / "maze.png", Path(folder) / "way.png"
        command = [sys.executable, "-c", f"{report}; import panda_env.cli as c; c.main()"]
        generate().save(picture)
        subprocess.check_output(
            [*command, "solve", picture, "--diagonal", "--out", out]
        )  # compiles
        for cells, width in ((150, 5), (300, 5), (600, 5), (3000, 1)):
            generate(cells, seed=1).save(picture, width)
            Image.open(picture).convert("RGB").save(picture)
            started, side = time.perf_counter(), (2 * cells + 1) * width
            printed = subprocess.check_output(
                [*command, "solve", picture, "--diagonal", "--out", out], text=True
            )
            taken, peak = time.perf_counter() - started, int(printed.split("VmHWM:")[1].split()[0])
            row(
                f"{side}², corridors of {width}",
                f"{taken:.1f}",
                f"{1e9 * taken / side**2:.0f}",
                f"{peak * 1.024 / 1000:.0f}",
            )


if __name__ == "__main__":
    describe_machine()
    solving(1000, 1)
    solving(100, 10)
    generating()
    large_pictures()
