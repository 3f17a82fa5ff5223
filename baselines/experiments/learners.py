"""Each learner's recipe from several seeds, with its cost, and the ablation of `neat-crumbs`."""

import json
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
from panda_env.agents.neat.training.experiment import Generation
from panda_env.agents.neat.training.run import train
from panda_env.agents.neat.training.settings import CRUMBS_MIX, PRESET_FOLDER
from panda_env.baselines.evaluation.comparison import compare
from panda_env.baselines.evaluation.tables import Table
from panda_env.baselines.experiments.ppo_run import train_ppo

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


def tables(folder: Path) -> dict[str, Table]:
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
