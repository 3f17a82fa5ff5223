"""Measure every table of the results page again.

    python -m panda_env.baselines.results docs/results.md --runs runs/results

The page's prose stays; what lies between `<!-- name -->` and `<!-- end -->` is replaced. Finished
training runs are kept in `--runs` and used again, and without `--runs` their tables stay as they
are.
"""

import argparse
import re
import statistics
from pathlib import Path
from typing import Any

from panda_env._util.files import writable_folder, write_text
from panda_env.agents.neat.training.settings import PRESET_FOLDER
from panda_env.agents.registry import AGENT_NAMES
from panda_env.baselines.evaluation.comparison import compare
from panda_env.baselines.evaluation.report import SCORES, score_cells
from panda_env.baselines.evaluation.suite import Suite, efficiency_table, success_table
from panda_env.baselines.evaluation.tables import Table, figure
from panda_env.baselines.experiments import learners
from panda_env.baselines.experiments.studies import study
from panda_env.engine.task import RECIPE_OPTIONS
from panda_env.gym_glue.registration import TASKS as REGISTERED

TASKS = {name: task for name, task in REGISTERED.items() if task.keys() <= RECIPE_OPTIONS}
SIZES = (5, 10, 20, 40)

_Row = dict[str, Any]


def scores(task_id: str, size: int = 10) -> list[_Row]:
    return list(compare(AGENT_NAMES, size=size, **TASKS[task_id]))


def paired_table(suite: Suite) -> Table:
    """The best learners and the explorer, each minus flood fill on the same mazes."""
    rows, tasks = [], ("wilson-10", "braided-10", "prim-15", "anywhere-10", "wilson-20")
    for agent in ("explorer", learners.PPO, learners.CRUMBS):
        gaps = [(suite[agent], "suite_score")]
        gaps += [(suite[agent, task], "mean_efficiency") for task in tasks]
        paired = ((row["differences"]["flood-fill"], key) for row, key in gaps)
        rows.append(
            [agent, *(figure(gap[key], "+z.3f", gap[f"{key}_interval"]) for gap, key in paired)]
        )
    return Table("", ["minus flood-fill", "suite score", *tasks], rows)


def task_table(rows: list[_Row]) -> Table:
    columns = ["agent", *(label for label, _ in SCORES.values()), "looped", "out of time"]
    return Table(
        "",
        columns,
        [
            [row["agent"], *score_cells(row), str(row["looped"]), str(row["timed_out"])]
            for row in rows
        ],
    )


def brief(row: _Row) -> str:
    pace = "" if row["mean_ratio"] is None else f" at {row['mean_ratio']:.3f}"
    return f"{row['success_rate']:.1%}{pace}"


def _sizes_table() -> Table:
    by_agent = zip(*(scores("PandaMaze-v0", size) for size in SIZES), strict=True)
    columns = ["agent", *(f"{size} × {size}" for size in SIZES)]
    return Table("", columns, [[rows[0]["agent"], *map(brief, rows)] for rows in by_agent])


class _Trainer:
    """Trains into one folder, and scores the champions on the test mazes."""

    def __init__(self, folder: Path) -> None:
        self._folder = writable_folder(folder)

    def recipes(self) -> Table:
        recipes: dict[str, dict[str, Any]] = {
            "classic": {"preset": "classic"},
            "best": {},
            "best, nearest": {"config": PRESET_FOLDER / "best-nearest.cfg"},
            "best, recurrent": {"recurrent": True},
        }
        rows = []
        for name, options in recipes.items():
            runs = self._runs(name, **options)
            rows.append([name, *(f"{brief(run)} ({run['generations']:,})" for run in runs)])
        return Table("", ["recipe", *(f"seed {seed}" for seed in range(1, 6))], rows)

    def maze_counts(self) -> Table:
        # Choosing on the validation mazes would blur what the training mazes teach.
        method = "[PandaMaze]\nchoose_on_validation = False\nrestart_after = 0\n"
        write_text(config := self._folder / "unaided.cfg", method)
        rows = []
        for label, seeds in (("5", "1-5"), ("20", "train"), ("endless", "endless")):
            runs = self._runs(f"{label} mazes", config=config, train_seeds=seeds, generations=300)
            mean = statistics.fmean(run["mean_efficiency"] for run in runs)
            rows.append([label, *map(brief, runs), figure(mean, ".3f")])
        return Table(
            "",
            ["training mazes", *(f"seed {seed}" for seed in range(1, 6)), "mean efficiency"],
            rows,
        )

    def _runs(self, name: str, **options: Any) -> list[_Row]:
        print(f"Training {name}", flush=True)
        folder = self._folder / re.sub(r"\W+", "-", name)
        runs = study(folder, runs=5, **options).runs
        champions = [folder / f"seed-{run['seed']}" / "champion.json" for run in runs]
        return [
            {**row, "generations": run["generation"]}
            for row, run in zip(compare(champions), runs, strict=True)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("--runs", type=Path)
    given = parser.parse_args()
    page, tables = given.page.read_text(encoding="utf-8"), {}
    if given.runs is not None:
        trainer = _Trainer(given.runs)
        tables = {"recipes": trainer.recipes(), "maze counts": trainer.maze_counts()}
        tables |= learners.tables(given.runs)
    suite = compare(suite=True)
    tables |= {
        "suite": efficiency_table(suite),
        "suite success": success_table(suite),
        "paired": paired_table(suite),
        "PandaMaze-v0": task_table(list(suite.tasks["backtracker-10"])),
        "sizes": _sizes_table(),
    }

    def filled(match: re.Match[str]) -> str:
        if match[1] not in tables:
            return match[0]
        return f"<!-- {match[1]} -->\n\n{tables[match[1]].markdown()}\n<!-- end -->"

    write_text(
        given.page, re.sub(r"<!-- ([\w -]+) -->.*?<!-- end -->", filled, page, flags=re.DOTALL)
    )
