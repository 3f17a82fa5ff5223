"""Train domain randomisation, robust PLR and ACCEL, and score them on the seven test mazes.

    pip install --no-deps jaxued
    python -m panda_env.baselines.blocks_results --runs runs/blocks

The runs are a sweep in that folder, so the same command continues them, or only scores them again.
"""

import argparse
import ast
import statistics
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents import Model
from panda_env.agents.registry import Policy
from panda_env.agents.runs.folder import read_outcome
from panda_env.baselines.evaluation.compare import compare
from panda_env.baselines.evaluation.tables import Table
from panda_env.baselines.experiments.ppo_settings import PpoSettings
from panda_env.baselines.experiments.study import study
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import generate
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import VALIDATION_SEEDS
from panda_env.registration import TASKS

SEEDS, EPISODES = 3, 100  # of training, and in each test maze
LIMIT, DCD_LIMIT = 250, 450  # of an episode's actions: the task's and JaxUED's, and DCD's in tests
RECIPE: dict[str, Any] = {
    **TASKS["PandaMaze-Blocks-v0"],
    "steps": 32_000_000,
    "choose_on_validation": False,
    "config": {"validate_every": 60},
}
METHODS = {"ACCEL": "accel", "PLR": "plr", "DR": None}  # with their curricula

# By DCD's name: JaxUED's, and each method's mean success rate over five seeds, from
# results/minigrid_ood/mg_60_blocks*.csv in facebookresearch/dcd.
_TEST_MAZES = {
    "SixteenRooms": ("SixteenRooms", (1.0, 0.952, 0.872)),
    "SixteenRoomsFewerDoors": ("SixteenRooms2", (0.934, 0.488, 0.534)),
    "Labyrinth": ("Labyrinth", (0.74, 0.55, 0.452)),
    "Labyrinth2": ("Labyrinth2", (0.846, 0.664, 0.54)),
    "Maze": ("StandardMaze", (0.78, 0.542, 0.434)),
    "Maze2": ("StandardMaze2", (0.998, 0.742, 0.486)),
    "Maze3": ("StandardMaze3", (0.84, 0.754, 0.694)),
}


class Scores(NamedTuple):
    """Of one policy, with sampled actions."""

    by_maze: Array  # the success rate in each test maze, within `DCD_LIMIT` actions
    within_limit: float  # over them all, within `LIMIT`


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=Path, required=True, help="the folder to train in")
    parser.add_argument("--steps", type=int, default=RECIPE["steps"], help="of each run")
    given = parser.parse_args(arguments)
    try:
        made = tables(given.runs, RECIPE | {"steps": given.steps})
    except InputError as error:
        parser.error(str(error))
    for table in made.values():
        print(f"\n{table.title}\n\n{table.markdown()}")


def tables(folder: Path, recipe: Mapping[str, Any] = RECIPE) -> dict[str, Table]:
    mazes = held_out_mazes()  # first, as they may be missing

    def report(done: int, total: int) -> None:
        print(f"Trained {done} of {total} runs on blocks", flush=True)

    vary = {"curriculum": METHODS}
    sweep = study(folder, runs=SEEDS, algorithm="ppo", vary=vary, progress=report, **recipe)
    scores, rows = {name: list[Scores]() for name in METHODS}, []
    for name, parent in zip(METHODS, sweep.folders.values(), strict=True):
        for seed in range(1, SEEDS + 1):
            last = read_outcome(run := parent / f"seed-{seed}", PpoSettings)[0][-1]
            scores[name].append(own := scores_of(run, mazes))
            rates = [last["validation_success"], validation_success(run)]
            rates += own.by_maze.mean(), own.within_limit
            cost = f"{last['env_steps'] / 1e6:,.1f}", f"{last['cpu_seconds'] / 60:.1f}"
            rows.append([name, str(seed), *(f"{rate:.3f}" for rate in rates), *cost])
    columns = ["method", "seed", "validation: blocks", "validation: perfect mazes"]
    columns += [*(f"test, {n} actions" for n in (DCD_LIMIT, LIMIT)), "million steps", "CPU minutes"]
    return {"blocks": _beside_published(scores), "blocks seeds": Table("Each run", columns, rows)}


def held_out_mazes() -> list[Maze]:
    """From the source of `jaxued`, as importing it would need an old JAX."""
    try:
        file = metadata.distribution("jaxued").locate_file("jaxued/environments/maze/level.py")
    except metadata.PackageNotFoundError:
        raise InputError("the test mazes are JaxUED's: pip install --no-deps jaxued") from None
    levels = {
        ast.unparse(node.targets[0]): str(node.value.value)
        for node in ast.parse(Path(str(file)).read_bytes()).body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
    }
    return [Maze.from_grid(levels[name]) for name, _ in _TEST_MAZES.values()]


def scores_of(policy: Policy, mazes: Sequence[Maze]) -> Scores:
    """The policy cannot see the time limit, so one episode serves both."""
    steps = _steps_to_goal(policy, [maze for maze in mazes for _ in range(EPISODES)], DCD_LIMIT)
    by_maze = np.isfinite(steps).reshape(len(mazes), EPISODES).mean(axis=1)
    return Scores(by_maze, float(np.mean(steps <= LIMIT)))


def validation_success(policy: Policy) -> float:
    """Every run solves nearly all levels of blocks, so these harder mazes choose among them."""
    mazes = [
        generate(7, seed, generator, ends="random").to_blocks()  # 13 × 13 within the outer wall
        for generator in ("backtracker", "wilson")
        for seed in VALIDATION_SEEDS
    ]
    return float(np.isfinite(_steps_to_goal(policy, mazes, LIMIT)).mean())


def _steps_to_goal(policy: Policy, mazes: Sequence[Maze], limit: int) -> Array:
    """Infinite for a failure."""
    played = compare(Model(policy, sample=True), mazes=mazes, max_steps=limit, max_visits=None)
    return np.array([each.steps if each.success else np.inf for each in played.episodes])


def _beside_published(scores: Mapping[str, Sequence[Scores]]) -> Table:
    columns, cells = ["maze"], [[*_TEST_MAZES, "mean", f"mean, within {LIMIT} actions"]]
    for index, (name, runs) in enumerate(scores.items()):
        ours = np.transpose([[*run.by_maze, run.by_maze.mean(), run.within_limit] for run in runs])
        theirs = [published[index] for _, published in _TEST_MAZES.values()]
        columns += [name, "published"]
        cells.append([f"{each.mean():.2f} ({each.min():.2f}–{each.max():.2f})" for each in ours])
        cells.append([*(f"{each:.2f}" for each in (*theirs, statistics.fmean(theirs))), "–"])
    title = f"Success rate within {DCD_LIMIT} actions: the mean of the seeds, and their range"
    return Table(title, columns, list(zip(*cells, strict=True)))


if __name__ == "__main__":
    main()
