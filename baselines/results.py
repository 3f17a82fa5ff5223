"""Measure every table of the results page again.

    python -m panda_env.baselines.results docs/results.md --runs runs/results

The page's prose stays; what lies between `<!-- name -->` and `<!-- end -->` is replaced. Without
`--runs`, nothing is trained, and the tables of training runs stay as they are. Runs are kept there,
and are used again until their recipe changes, or the code that trains or scores them.
"""

import argparse
import functools
import hashlib
import inspect
import json
import re
import shutil
import statistics
import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from panda_env._util.files import atomic_path, writable_folder, write_text
from panda_env.agents import LstmAgent, NeatAgent, train
from panda_env.agents.neat.config import PRESET_FOLDER
from panda_env.agents.neat.training.settings import CRUMBS_MIX
from panda_env.agents.registry import AGENT_NAMES
from panda_env.agents.runs.folder import CURVES, read_outcome
from panda_env.agents.runs.learner import History
from panda_env.baselines import blocks_results, memory_results
from panda_env.baselines.evaluation.compare import compare
from panda_env.baselines.evaluation.report import HEADINGS, score_cells, with_interval
from panda_env.baselines.evaluation.suites import Suite, efficiency_table, success_table
from panda_env.baselines.evaluation.tables import Table, figure
from panda_env.baselines.experiments.study import study
from panda_env.baselines.experiments.train_ppo import train_ppo
from panda_env.baselines.experiments.variants import LEARNERS
from panda_env.mazes.generation.recipe import Recipe
from panda_env.registration import TASKS as REGISTERED

TASKS = {name: task for name, task in REGISTERED.items() if task.keys() <= {*Recipe._fields}}
SIZES = (5, 10, 20, 40)

PPO, CRUMBS = "ppo-recurrent", "neat-crumbs"

# A recipe is the options of `train`.
_NEAREST = {"config": PRESET_FOLDER / "best-nearest.cfg"}
_STUDIED: dict[str, dict[str, Any]] = {
    "classic": {"preset": "classic"},
    "best": {},
    "best, nearest": _NEAREST,
    "best, recurrent": {"recurrent": True},
}
# Choosing on the validation mazes would blur what the training mazes teach.
_NO_VALIDATION = {"PandaMaze": {"choose_on_validation": False, "restart_after": 0}}
_EVOLVED: dict[str, dict[str, Any]] = {
    CRUMBS: {"observation": "crumbs"},
    "neat-recurrent": {"recurrent": True},
    "neat-sure": {},
    "neat": _NEAREST,
}
_ABLATIONS: dict[str, dict[str, Any]] = {
    "no crumbs": {"config": PRESET_FOLDER / "best-crumbs.cfg", **CRUMBS_MIX},
    "no hidden nodes": {**_EVOLVED[CRUMBS], "config": {"DefaultGenome": {"node_add_prob": 0}}},
    "recurrent": {**_EVOLVED[CRUMBS], "recurrent": True},
}
# The options of a study of both learners. NEAT may have memory where the observation has none.
_BUDGETED: dict[str, dict[str, Any]] = {
    "backtracker": {"recurrent": True, "steps": {"neat": 4 * 10**9, "ppo": 10**7}},
    "wilson-crumbs": {
        "generator": "wilson",
        "observation": "crumbs",
        "config": PRESET_FOLDER / "best-efficient.cfg",
        "steps": {"neat": 8 * 10**9, "ppo": 2 * 10**7},
    },
}
_BUDGETS: dict[str, dict[str, float]] = {
    "env_steps": {
        "1M steps": 1e6,
        "3M steps": 3e6,
        "10M steps": 1e7,
        "100M steps": 1e8,
        "1B steps": 1e9,
    },
    "cpu_seconds": {f"{count} CPU s": count for count in (1, 10, 30, 100)},
}
_FIVE_SEEDS, _THREE_SEEDS = range(1, 6), range(1, 4)
_STYLES = {
    "on validation": ".3f",
    "suite score": ".3f",
    "wilson-10": ".3f",
    "braided-10": ".3f",
    "success on wilson-10": ".1%",
    "lowest success": ".1%",
    "hidden nodes": ".0f",
    "million steps": ",.0f",
    "CPU minutes": ".2f",
}
_SUMMARY = ("suite score", "wilson-10", "braided-10", "million steps", "CPU minutes")

# What decides a run and its scores besides its recipe: these files of these packages.
_SHARED_CODE = {
    "panda_env": ("*.py", "_util/*.py", "engine/*.py", "mazes/**/*.py"),
    "panda_env.agents": ("*.py", "envs/*.py", "runs/*.py"),
    "panda_env.baselines.evaluation": ("*.py",),
}
_NEAT_CODE = {
    "panda_env.agents.neat": ("**/*.py",),
    "panda_env.baselines.experiments": ("study.py", "variants.py"),
}
_PPO_CODE = {
    "panda_env.agents.learned": ("*.py",),
    "panda_env.baselines.experiments": (
        "*ppo*.py",
        "torch_cpu.py",
        "fused_lstm.py",
        "resumable_envs.py",
        "curriculum.py",
    ),
}

_Row = dict[str, Any]
Figures = dict[str, float]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("--runs", type=Path)
    parser.add_argument("--only-budgets", action="store_true", help="train no other runs")
    given = parser.parse_args(arguments)
    if not given.page.is_file():
        parser.error(f"{given.page} is not a file")
    tables, pictures = {}, given.page.parent / "images"
    if given.runs is not None:
        runs = writable_folder(given.runs)
        if not given.only_budgets:
            blocks_results.held_out_mazes()  # so that it does not fail hours later
        tables = {f"budget {name}": budget_table(runs, name, pictures) for name in _BUDGETED}
        if not given.only_budgets:
            tables |= {"recipes": _recipes_table(runs), "maze counts": _maze_counts_table(runs)}
            tables |= learner_tables(runs)
            folder_of = functools.partial(_cache_folder, runs)
            tables["memory seeds"] = memory_results.seeds_table(folder_of)
            tables |= blocks_results.tables(folder_of("blocks", blocks_results.RECIPE, True))
    suite = compare(suite=True)
    tables |= {
        "suite": efficiency_table(suite),
        "suite success": success_table(suite),
        "paired": paired_table(suite),
        "PandaMaze-v0": task_table(list(suite.tasks["backtracker-10"])),
        "sizes": _sizes_table(),
        **memory_results.agent_tables(pictures / "memory.png"),
    }

    def filled(match: re.Match[str]) -> str:
        if match[1] not in tables:
            return match[0]
        return f"<!-- {match[1]} -->\n\n{tables[match[1]].markdown()}\n<!-- end -->"

    page = given.page.read_text(encoding="utf-8")  # only now, to keep edits made meanwhile
    write_text(given.page, re.sub(r"(?s)<!-- ([\w -]+) -->.*?<!-- end -->", filled, page))


def scores(task_id: str, size: int = 10) -> list[_Row]:
    return list(compare(AGENT_NAMES, size=size, **TASKS[task_id]))


def paired_table(suite: Suite) -> Table:
    """The best learners and the explorer, each minus flood fill on the same mazes."""
    rows, tasks = [], ("wilson-10", "braided-10", "prim-15", "anywhere-10", "wilson-20")
    for agent in ("explorer", PPO, CRUMBS):
        cells = [with_interval(suite[agent]["differences"]["flood-fill"], "suite_score", "+z.3f")]
        for task in tasks:
            difference = suite[agent, task]["differences"]["flood-fill"]
            cells.append(with_interval(difference, "mean_efficiency", "+z.3f"))
        rows.append([agent, *cells])
    return Table("", ["minus flood-fill", "suite score", *tasks], rows)


def task_table(rows: list[_Row]) -> Table:
    cells = [
        [row["agent"], *score_cells(row), str(row["looped"]), str(row["timed_out"])] for row in rows
    ]
    return Table("", ["agent", *HEADINGS, "looped", "timed out"], cells)


def _brief(row: _Row) -> str:
    ratio = "" if row["mean_ratio"] is None else f" at {row['mean_ratio']:.3f}"
    return f"{row['success_rate']:.1%}{ratio}"


def _sizes_table() -> Table:
    by_agent = zip(*(scores("PandaMaze-v0", size) for size in SIZES), strict=True)
    columns = ["agent", *(f"{size} × {size}" for size in SIZES)]
    return Table("", columns, [[rows[0]["agent"], *map(_brief, rows)] for rows in by_agent])


def _recipes_table(folder: Path) -> Table:
    rows = []
    for name, recipe in _STUDIED.items():
        runs = _studied(folder, name, recipe)
        rows.append([name, *(f"{_brief(run)} ({run['generations']:,})" for run in runs)])
    return Table("", ["recipe", *(f"seed {seed}" for seed in _FIVE_SEEDS)], rows)


def _maze_counts_table(folder: Path) -> Table:
    rows = []
    for label, seeds in (("5", "1-5"), ("20", "train"), ("endless", "endless")):
        recipe = {"config": _NO_VALIDATION, "train_seeds": seeds, "generations": 300}
        runs = _studied(folder, f"{label} mazes", recipe)
        mean = statistics.fmean(run["mean_efficiency"] for run in runs)
        rows.append([label, *map(_brief, runs), figure(mean, ".3f")])
    columns = ["training mazes", *(f"seed {seed}" for seed in _FIVE_SEEDS), "mean efficiency"]
    return Table("", columns, rows)


def _studied(folder: Path, name: str, recipe: Mapping[str, Any]) -> list[_Row]:
    """The test scores of each champion of a study."""
    print(f"Training {name}", flush=True)
    folder = _cache_folder(folder, name, recipe)
    runs = study(folder, runs=len(_FIVE_SEEDS), **recipe).runs
    champions = [folder / f"seed-{run['seed']}" / "champion.json" for run in runs]
    return [
        {**row, "generations": run["generation"]}
        for row, run in zip(compare(champions), runs, strict=True)
    ]


def budget_table(folder: Path, name: str, pictures: Path) -> Table:
    """Both learners' validation efficiency at each budget. Its figure goes into `pictures`."""
    print(f"Training both learners on {name}", flush=True)
    options = _BUDGETED[name]
    folder = _cache_folder(folder, name, {**options, "PPO": _code_digest(True)})
    sweep = study(folder, runs=len(_THREE_SEEDS), vary={"algorithm": list(LEARNERS)}, **options)
    with atomic_path(pictures / f"budget-{name}.png") as scratch:
        shutil.copyfile(folder / CURVES, scratch)
    mazes, rows = {key: options[key] for key in options if key in Recipe._fields}, []
    for (algorithm, kind), own in zip(LEARNERS.items(), sweep.folders.values(), strict=True):
        histories = [read_outcome(own / f"seed-{seed}", kind)[0] for seed in _THREE_SEEDS]
        cells = [
            _spread_at(histories, column, budget)
            for column, budgets in _BUDGETS.items()
            for budget in budgets.values()
        ]
        tested = (run["mean_efficiency"] for run in compare(own, **mazes)[0]["runs"])
        seconds = (history[-1]["cpu_seconds"] for history in histories)
        rows.append([algorithm.upper(), *cells, _spread(seconds, ".0f"), _spread(tested, ".3f")])
    labels = [label for budgets in _BUDGETS.values() for label in budgets]
    columns = ["after", *labels, "CPU seconds in all", "at the end, on the test mazes"]
    header, *body = zip(columns, *rows, strict=True)
    return Table("", header, [row for row in body if set(row[1:]) != {"–"}])


def _spread_at(histories: Sequence[History], column: str, budget: float) -> str:
    """A dash if a run has no row within the budget, or ended short of it."""
    if not all(history[0][column] <= budget <= history[-1][column] for history in histories):
        return "–"
    within = ([row for row in history if row[column] <= budget] for history in histories)
    return _spread((rows[-1]["validation_efficiency"] for rows in within), ".3f")


def learner_tables(folder: Path) -> dict[str, Table]:
    runs = {}
    for name in (PPO, *_EVOLVED, *_ABLATIONS):
        seeds = _FIVE_SEEDS if name in _EVOLVED else _THREE_SEEDS
        runs[name] = [measured(folder, name, seed) for seed in seeds]
    learners = {name: runs[name] for name in (PPO, *_EVOLVED)}
    ablation = {"the whole recipe": runs[CRUMBS]} | {name: runs[name] for name in _ABLATIONS}
    return {
        "learners": _spreads("recipe of", learners, _SUMMARY),
        "ppo seeds": _by_seed(runs[PPO]),
        "crumbs seeds": _by_seed(runs[CRUMBS]),
        "crumbs ablation": _spreads("recipe", ablation, [*_STYLES][1:]),
    }


def measured(folder: Path, name: str, seed: int) -> Figures:
    """One run's cost, and its agent's scores. A run that `folder` holds is not trained again."""
    recipe = {} if name == PPO else (_EVOLVED | _ABLATIONS)[name]
    folder = _cache_folder(folder, name, recipe)
    if not (record := folder / f"figures-{seed}.json").exists():
        print(f"Training {name}, seed {seed}", flush=True)
        agent, cost = _train(None if name == PPO else recipe, seed)
        agent.save(folder / f"agent-{seed}.{'npz' if name == PPO else 'json'}")
        write_text(record, json.dumps(_suite_scores(agent) | cost))
    return dict(json.loads(record.read_text(encoding="utf-8")))


def _cache_folder(parent: Path, name: str, recipe: Mapping[str, Any], is_ppo: bool = False) -> Path:
    """Its name ends in a digest of all that decides the figures of a run, but for the seed."""

    def content(value: object) -> str:
        return value.read_text(encoding="utf-8") if isinstance(value, Path) else repr(value)

    is_ppo = is_ppo or name == PPO
    presets = [] if is_ppo else sorted(PRESET_FOLDER.glob("*.cfg"))
    key = json.dumps([recipe, presets, _code_digest(is_ppo)], default=content)
    stem = re.sub(r"\W+", "-", name)
    return parent / f"{stem}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


@functools.cache  # an edit while this runs does not change the code that is loaded
def _code_digest(is_ppo: bool) -> str:
    parts = [
        path.read_text(encoding="utf-8")
        for package, patterns in (_SHARED_CODE | (_PPO_CODE if is_ppo else _NEAT_CODE)).items()
        for pattern in patterns
        for path in sorted(Path(str(resources.files(package))).glob(pattern))
    ]
    parts += inspect.getsource(_train), inspect.getsource(_suite_scores)
    parts += map(metadata.version, ("numpy", "torch" if is_ppo else "neat-python"))
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _train(recipe: Mapping[str, Any] | None, seed: int) -> tuple[LstmAgent | NeatAgent, Figures]:
    """Without a recipe of NEAT's, by PPO."""
    if recipe is None:
        import torch

        torch.set_num_threads(1)  # the rounding of its sums follows the number of threads
    run = train_ppo(seed=seed) if recipe is None else train(seed=seed, **recipe)
    last, champion = run.history[-1], run.champion
    figures = {"million steps": last["env_steps"] / 1e6, "CPU minutes": last["cpu_seconds"] / 60}
    if recipe is not None:
        figures["hidden nodes"] = champion.network.hidden_nodes
    return champion, figures


def _suite_scores(agent: LstmAgent | NeatAgent) -> Figures:
    suite = compare({"it": agent}, suite=True)
    figures = {row["task"]: row["mean_efficiency"] for row in suite} | {
        "suite score": suite["it"]["suite_score"],
        "success on wilson-10": suite["it", "wilson-10"]["success_rate"],
        "lowest success": min(row["success_rate"] for row in suite),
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
