"""Measure every table of the results page again.

    python -m panda_env.baselines.results docs/results.md --runs runs/results

The page's prose stays; what lies between `<!-- name -->` and `<!-- end -->` is replaced. Finished
training runs are kept in `--runs` and used again, and without `--runs` their tables stay as they
are.
"""

import argparse
import json
import re
import statistics
import time
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from panda_env._util.files import writable_folder, write_text
from panda_env.agents.learned.lstm import LstmAgent
from panda_env.agents.neat.agent import NeatAgent, network_of
from panda_env.agents.neat.network import OUTPUTS
from panda_env.agents.neat.training.callbacks import Generation
from panda_env.agents.neat.training.run import train
from panda_env.agents.neat.training.settings import CRUMBS_MIX, PRESET_FOLDER
from panda_env.agents.registry import AGENT_NAMES
from panda_env.baselines.evaluation.compare import compare
from panda_env.baselines.evaluation.report import (
    SCORES,
    Suite,
    efficiency_table,
    score_cells,
    success_table,
)
from panda_env.baselines.evaluation.tables import Table, figure
from panda_env.baselines.experiments.study import study
from panda_env.baselines.experiments.train_ppo import train_ppo
from panda_env.mazes.generation.recipe import Recipe
from panda_env.registration import TASKS as REGISTERED

TASKS = {name: task for name, task in REGISTERED.items() if task.keys() <= {*Recipe._fields}}
SIZES = (5, 10, 20, 40)

_Row = dict[str, Any]


def scores(task_id: str, size: int = 10) -> list[_Row]:
    return list(compare(AGENT_NAMES, size=size, **TASKS[task_id]))


def paired_table(suite: Suite) -> Table:
    """The best learners and the explorer, each minus flood fill on the same mazes."""
    rows, tasks = [], ("wilson-10", "braided-10", "prim-15", "anywhere-10", "wilson-20")
    for agent in ("explorer", PPO, CRUMBS):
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
        tables |= learner_tables(given.runs)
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


PPO, CRUMBS = "ppo-recurrent", "neat-crumbs"
_EVOLVED: dict[str, dict[str, Any]] = {
    CRUMBS: {"observation": "crumbs"},
    "neat-recurrent": {"recurrent": True},
    "neat-sure": {},
    "neat": {"config": PRESET_FOLDER / "best-nearest.cfg"},
}
_ABLATIONS: dict[str, dict[str, Any]] = {
    "no crumbs": {"config": PRESET_FOLDER / "best-crumbs.cfg", **CRUMBS_MIX},
    "no hidden neurons": {**_EVOLVED[CRUMBS], "config": {"DefaultGenome": {"node_add_prob": 0}}},
    "recurrent": {**_EVOLVED[CRUMBS], "recurrent": True},
}
_FIVE_SEEDS, _THREE_SEEDS = range(1, 6), range(1, 4)
_STYLES = {
    "on validation": ".3f",
    "suite score": ".3f",
    "wilson-10": ".3f",
    "braided-10": ".3f",
    "out of wilson-10": ".1%",
    "out of its worst task": ".1%",
    "hidden neurons": ".0f",
    "million steps": ",.0f",
    "CPU minutes": ".2f",
}
_SUMMARY = ("suite score", "wilson-10", "braided-10", "million steps", "CPU minutes")

Figures = dict[str, float]


def learner_tables(folder: Path) -> dict[str, Table]:
    """Runs are kept in `folder`, and those that are there are not trained again."""
    runs = {
        name: [measured(folder, name, seed) for seed in _seeds_of(name)]
        for name in (PPO, *_EVOLVED, *_ABLATIONS)
    }
    learners = {name: runs[name] for name in (PPO, *_EVOLVED)}
    ablation = {"the whole recipe": runs[CRUMBS]} | {name: runs[name] for name in _ABLATIONS}
    return {
        "learners": _spreads("recipe of", learners, _SUMMARY),
        "ppo seeds": _by_seed(runs[PPO]),
        "crumbs seeds": _by_seed(runs[CRUMBS]),
        "crumbs ablation": _spreads("recipe", ablation, [*_STYLES][1:]),
    }


def measured(folder: Path, name: str, seed: int) -> Figures:
    """One run's cost, and its agent's scores."""
    stem = writable_folder(folder) / f"{name.replace(' ', '-')}-{seed}"
    if not (record := Path(f"{stem}-measured.json")).exists():
        print(f"Training {name}, seed {seed}", flush=True)
        agent, cost = _by_ppo(seed) if name == PPO else _by_neat(name, seed)
        agent.save(stem.with_suffix(".npz" if name == PPO else ".json"))
        write_text(record, json.dumps(_scores(agent) | cost))
    return dict(json.loads(record.read_text(encoding="utf-8")))


def _seeds_of(name: str) -> range:
    return _FIVE_SEEDS if name in _EVOLVED else _THREE_SEEDS


def _by_ppo(seed: int) -> tuple[LstmAgent, Figures]:
    import torch

    torch.set_num_threads(1)  # the rounding of its sums follows the number of threads
    train_ppo(steps=1)  # so that compiling is not counted
    started = time.process_time()
    agent = train_ppo(seed=seed)
    return agent, _cost(agent.metadata["panda_maze"]["steps"], started)


def _by_neat(name: str, seed: int) -> tuple[NeatAgent, Figures]:
    recipe, steps = (_EVOLVED | _ABLATIONS)[name], []

    def count(generation: Generation) -> None:
        steps.append(int(generation.games.steps.sum()))

    train(seed=seed, generations=2, **recipe)  # so that compiling is not counted
    started = time.process_time()
    champion = train(seed=seed, on_generation=count, **recipe).champion
    hidden = sum(node.key not in OUTPUTS for node in network_of(champion).nodes)
    return champion, _cost(sum(steps), started) | {"hidden neurons": hidden}


def _cost(steps: int, started: float) -> Figures:
    return {"million steps": steps / 1e6, "CPU minutes": (time.process_time() - started) / 60}


def _scores(agent: LstmAgent | NeatAgent) -> Figures:
    suite = compare({"it": agent}, suite=True)
    figures = {row["task"]: row["mean_efficiency"] for row in suite} | {
        "suite score": suite["it"]["suite_score"],
        "out of wilson-10": suite["it", "wilson-10"]["success_rate"],
        "out of its worst task": min(row["success_rate"] for row in suite),
    }
    with warnings.catch_warnings(action="ignore"):  # that a champion was chosen on these mazes
        validation = compare({"it": agent}, suite=True, seeds="validation")
    return figures | {"on validation": validation["it"]["suite_score"]}


def _by_seed(runs: Sequence[Figures]) -> Table:
    keys = [key for key in _STYLES if key in runs[0]]
    rows = [
        [str(seed), *(format(run[key], _STYLES[key]) for key in keys)]
        for seed, run in enumerate(runs, start=1)
    ]
    return Table("", ["seed", *keys], rows)


def _spreads(label: str, runs: dict[str, list[Figures]], keys: Sequence[str]) -> Table:
    rows = [
        [name, str(len(own)), *(_spread((run[key] for run in own), _STYLES[key]) for key in keys)]
        for name, own in runs.items()
    ]
    return Table("", [label, "seeds", *keys], rows)


def _spread(values: Iterable[float], style: str) -> str:
    ordered = sorted(values)
    median, lowest, highest = (
        format(value, style) for value in (statistics.median(ordered), ordered[0], ordered[-1])
    )
    return median if lowest == highest else f"{median} ({lowest}–{highest})"


if __name__ == "__main__":
    main()
