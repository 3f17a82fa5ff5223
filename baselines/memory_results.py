"""The tables and the plot of the results page's section on memory."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.files import atomic_path
from panda_env._util.jit import Array
from panda_env.agents import LstmAgent, NeatAgent, Run, train
from panda_env.agents.base import BatchPolicy
from panda_env.agents.batching import EnvReader
from panda_env.agents.runs.folder import holds_a_run
from panda_env.baselines.evaluation.compare import compare
from panda_env.baselines.evaluation.report import trial_cell
from panda_env.baselines.evaluation.suites import trials_table
from panda_env.baselines.evaluation.tables import Table
from panda_env.baselines.experiments.train_ppo import train_ppo
from panda_env.engine.rules import COMPASS, LAST

TASK: dict[str, Any] = {"generator": "wilson", "trials": 2}
_LEARNERS = ("ppo-memory", "neat-memory")
_AGENTS = ("explorer", *_LEARNERS, "tremaux", "flood-fill", "ppo-recurrent", "wall-follower")
_LARGE_SIZES = (20, 30, 40)


class Recipe(NamedTuple):
    is_ppo: bool
    seeds: int
    options: dict[str, Any]


def _ppo(memory: str, seeds: int) -> Recipe:
    return Recipe(True, seeds, {**TASK, "steps": 20_000_000, "config": {"memory": memory}})


_NEAT = {"observation": "crumbs", "trials": 2}
_NO_NODES = {"DefaultGenome": {"node_add_prob": 0}}
RECIPES = {
    "PPO, places": _ppo("places", 3),
    "PPO, LSTM": _ppo("lstm", 1),
    "PPO, GRU": _ppo("gru", 1),
    "NEAT": Recipe(False, 3, _NEAT),
    "NEAT, no hidden nodes": Recipe(False, 3, {**_NEAT, "config": _NO_NODES}),
}


def agent_tables(picture: Path) -> dict[str, Table]:
    """Of the built-in agents. The suite's plot goes to `picture`."""
    suite = compare(_AGENTS, suite="memory")
    with tempfile.TemporaryDirectory() as folder, atomic_path(picture) as scratch:
        suite.save(folder)
        shutil.copyfile(Path(folder) / "memory.png", scratch)
    rows = [
        [row["agent"], trial_cell(row, 0), trial_cell(row, 1), _success_rates(row)]
        for row in suite.tasks["wilson-10"]
    ]
    by_size = (compare((*_LEARNERS, "tremaux"), size=size, **TASK) for size in _LARGE_SIZES)
    large = [[own[0]["agent"], *map(_second_trial, own)] for own in zip(*by_size, strict=True)]
    return {
        "memory": Table("", ["agent", "first trial", "second trial", "success rates"], rows),
        "memory suite": trials_table(suite),
        "memory sizes": Table("", ["agent", *(f"{n} × {n}" for n in _LARGE_SIZES)], large),
    }


def seeds_table(folder_of: Callable[[str, Mapping[str, Any], bool], Path]) -> Table:
    """`folder_of` takes a recipe's name, its options and whether it is PPO's."""
    rows = []
    for name, recipe in RECIPES.items():
        for seed in range(1, recipe.seeds + 1):
            print(f"Training {name}, seed {seed}", flush=True)
            run = _trained(recipe, seed, folder_of(name, recipe.options, recipe.is_ppo))
            agent, last = run.champion, run.history[-1]
            is_neat = isinstance(agent, NeatAgent)
            scores = compare([agent] if is_neat else [agent, Wiped(agent)], **TASK)
            rows.append(
                [
                    name,
                    str(seed),
                    *(f"{each:.3f}" for each in scores[0]["trial_efficiency"]),
                    "–" if is_neat else f"{scores[1]['trial_efficiency'][1]:.3f}",
                    str(agent.network.hidden_nodes) if is_neat else "–",
                    f"{last['env_steps'] / 1e6:,.0f}",
                    f"{last['cpu_seconds'] / 60:.1f}",
                ]
            )
    scored = "first trial", "second trial", "second, memory wiped", "hidden nodes"
    return Table("", ["recipe", "seed", *scored, "million steps", "CPU minutes"], rows)


def _trained(recipe: Recipe, seed: int, parent: Path) -> Run:
    if recipe.is_ppo:
        import torch

        torch.set_num_threads(1)  # the rounding of its sums follows the number of threads
    learn: Callable[..., Run] = train_ppo if recipe.is_ppo else train
    folder = parent / f"seed-{seed}"
    return learn(folder, seed=seed, resume=holds_a_run(folder), **recipe.options)


def _success_rates(row: Mapping[str, Any]) -> str:
    return ", ".join(f"{rate:.1%}" for rate in row["trial_success_rate"])


def _second_trial(row: Mapping[str, Any]) -> str:
    return f"{row['trial_efficiency'][1]:.3f} ({row['trial_success_rate'][0]:.0%})"


class Wiped(LstmAgent):
    """The same network, with its state and its notes cleared at the start of each trial."""

    def __init__(self, agent: LstmAgent) -> None:
        super().__init__(agent.arrays(), agent.metadata)

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _WipedPolicy(super().make_policy(envs, count))


class _WipedPolicy(NamedTuple):
    inner: BatchPolicy

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self.inner.reset(slots, seeds)

    def act(self, observations: Array, slots: Array) -> Any:
        self.reset(slots[~np.any(observations[slots, LAST:COMPASS], axis=1)], None)
        return self.inner.act(observations, slots)
