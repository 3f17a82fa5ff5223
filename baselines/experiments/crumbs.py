"""The recipe of `neat-crumbs` from several seeds, and with one part changed at a time."""

import json
import statistics
import time
from pathlib import Path
from typing import Any

from panda_env._util.files import writable_folder, write_text
from panda_env.agents.neat.agent import NeatAgent, network_of
from panda_env.agents.neat.network import OUTPUTS
from panda_env.agents.neat.training.experiment import Generation
from panda_env.agents.neat.training.run import train
from panda_env.agents.neat.training.settings import CRUMBS_MIX, PRESET_FOLDER
from panda_env.baselines.evaluation.comparison import compare
from panda_env.baselines.evaluation.suite import TASKS
from panda_env.baselines.evaluation.tables import Table

SEEDS, ABLATION_SEEDS = range(1, 6), range(1, 3)
WHOLE = "the whole recipe"
VARIANTS: dict[str, dict[str, Any]] = {
    WHOLE: {"observation": "crumbs"},
    "no crumbs": {"config": PRESET_FOLDER / "best-crumbs.cfg", **CRUMBS_MIX},
    "no hidden neurons": {
        "observation": "crumbs",
        "config": {"DefaultGenome": {"node_add_prob": 0}},
    },
    "recurrent": {"observation": "crumbs", "recurrent": True},
}
_STYLES = {
    "suite score": ".3f",
    "wilson-10": ".3f",
    "braided-10": ".3f",
    "out of wilson-10": ".1%",
    "out of its worst task": ".1%",
    "hidden neurons": ".0f",
    "billion steps": ".1f",
    "CPU minutes": ".1f",
}


def measured(folder: Path, variant: str, seed: int) -> dict[str, float]:
    """One run's cost, and its champion's scores on the test mazes. Both are kept in `folder`."""
    name = f"crumbs-{variant.replace(' ', '-')}-{seed}"
    path, record = writable_folder(folder) / f"{name}.json", folder / f"{name}-measured.json"
    if not record.exists():
        champion, cost = _trained(variant, seed)
        champion.save(path)
        write_text(record, json.dumps(scores_of(champion) | cost))
    return dict(json.loads(record.read_text(encoding="utf-8")))


def scores_of(champion: NeatAgent) -> dict[str, float]:
    rows = {row["task"]: row for row in compare(champion, suite=True)}
    efficiencies = {task: rows[task]["mean_efficiency"] for task in TASKS}
    return efficiencies | {
        "suite score": statistics.fmean(efficiencies.values()),
        "out of wilson-10": rows["wilson-10"]["success_rate"],
        "out of its worst task": min(row["success_rate"] for row in rows.values()),
        "hidden neurons": sum(node.key not in OUTPUTS for node in network_of(champion).nodes),
    }


def seeds_table(folder: Path) -> Table:
    runs = [measured(folder, WHOLE, seed) for seed in SEEDS]
    rows = [
        [str(seed), *(format(run[key], style) for key, style in _STYLES.items())]
        for seed, run in zip(SEEDS, runs, strict=True)
    ]
    medians = [format(statistics.median(run[key] for run in runs), _STYLES[key]) for key in _STYLES]
    return Table("", ["seed", *_STYLES], [*rows, ["median", *medians]])


def ablation_table(folder: Path) -> Table:
    rows = []
    for variant in VARIANTS:
        runs = [measured(folder, variant, seed) for seed in ABLATION_SEEDS]
        rows.append([variant, *(_spread([run[key] for run in runs], key) for key in _STYLES)])
    return Table("", ["recipe", *_STYLES], rows)


def _trained(variant: str, seed: int) -> tuple[NeatAgent, dict[str, float]]:
    steps = []

    def count(generation: Generation) -> None:
        steps.append(int(generation.games.steps.sum()))

    train(seed=seed, generations=2, **VARIANTS[variant])  # so that compiling is not counted
    started = time.process_time()
    champion = train(seed=seed, on_generation=count, **VARIANTS[variant]).champion
    minutes = (time.process_time() - started) / 60
    return champion, {"billion steps": sum(steps) / 1e9, "CPU minutes": minutes}


def _spread(values: list[float], key: str) -> str:
    median, lowest, highest = (
        format(pick(values), _STYLES[key]) for pick in (statistics.median, min, max)
    )
    return median if lowest == highest else f"{median} ({lowest}–{highest})"
