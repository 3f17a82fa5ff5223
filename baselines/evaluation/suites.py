"""The fixed sets of tasks, and what `compare` found in them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from panda_env._util.files import PathLike
from panda_env.baselines.evaluation.episodes import variants_of
from panda_env.baselines.evaluation.report import (
    SUITE_FILES,
    TASKS,
    Comparison,
    TaskResults,
    episode_rows,
    output_files,
    scores_in,
    with_interval,
)
from panda_env.baselines.evaluation.scores import difference, over_runs_and_mazes
from panda_env.baselines.evaluation.tables import Table, figure
from panda_env.engine.task import VARIANTS, Task

MEMORY_TASKS: dict[str, dict[str, Any]] = {
    **{f"wilson-{size}": {"size": size, "generator": "wilson"} for size in (6, 10, 15, 20)},
    "braided-10": TASKS["braided-10"],
}


class Suite(Comparison):
    """What `compare(suite=True)` found.

    `table["explorer"]` is that agent's entry of `scores`, and `table["explorer", "prim-15"]` a row.

    Attributes:
        summary: A dict for each agent and task, with the key `task`.
        scores: For each agent, its `suite_score` and `suite_score_interval`, and under
            `differences` the same two for this agent minus each other one.
        tasks: Each task's own `Comparison`.
    """

    task_options: ClassVar[Mapping[str, dict[str, Any]]] = TASKS
    """:meta private:"""
    files: ClassVar[tuple[str, ...]] = SUITE_FILES
    """:meta private:"""
    _name = "suite"

    def __init__(self, results: Mapping[str, TaskResults], task: Task, warnings: list[str]) -> None:
        self.tasks = tasks = {name: Comparison(each) for name, each in results.items()}
        self.warnings, self._task_results = warnings, results
        maze_set, agents, *_ = next(iter(results.values()))
        self.episodes = [episode for each in tasks.values() for episode in each.episodes]
        self.summary = [
            {"agent": agent, "task": name} | each[agent]
            for agent in agents
            for name, each in tasks.items()
        ]
        # The tasks share their seeds, so a seed's mazes count as one sample.
        by_seed = {
            agent: np.mean(
                [each.agents[agent].scores["mean_efficiency"] for each in results.values()], 0
            )
            for agent in agents
        }
        self.scores: dict[str, dict[str, Any]] = {}
        for agent, ours in by_seed.items():
            others = (other for other in by_seed if other != agent)
            differences = {other: _keyed(*difference(ours, by_seed[other], 1)) for other in others}
            own = _keyed(*over_runs_and_mazes(ours, 0, 1))
            self.scores[agent] = {"agent": agent, **own, "differences": differences}
        count = len(maze_set.levels)
        mazes = f"{count:,} maze{'s' * (count > 1)} of each task{variants_of(task)}"
        limits = ", under other limits" * (task.without(*VARIANTS).rules != Task().rules)
        self._title = f"The {self._name}, on {mazes}{limits}"

    def __getitem__(self, agent: str | int | tuple[str, str]) -> dict[str, Any]:
        if isinstance(agent, tuple):
            return {(row["agent"], row["task"]): row for row in self.summary}[agent]
        return self.scores[agent] if isinstance(agent, str) else self.summary[agent]

    def save(self, out: PathLike) -> None:
        """Write `episodes.csv`, `table.md` and the suite's plot, as `Comparison.save` does."""
        results = self._task_results
        rows = (row | {"task": name} for name in results for row in episode_rows(results[name]))
        with output_files(out, self.files).writing() as folder:
            self._write_tables(folder, rows)
            self._plot(folder / self.files[-1])

    def _plot(self, path: Path) -> None:
        from panda_env.baselines.evaluation.plots import plot_suite

        plot_suite(self.scores, self.summary, self._title, path)

    def _tables(self) -> list[Table]:
        first, *others = self.scores
        gaps = [
            [agent, with_interval(self.scores[agent]["differences"][first], "suite_score", "+z.3f")]
            for agent in others
        ]
        tables = [
            efficiency_table(self)._replace(
                title=f"{self._title}: efficiency, and its mean with a 95% interval"
            ),
            success_table(self),
            self._worst_tenths_table(),
            self._returns_table(),
            Table(f"Each agent minus {first}, on the same mazes", ["agent", "suite score"], gaps),
            self._warnings_table(),
        ]
        return [table for table in tables if table.rows]

    def _worst_tenths_table(self) -> Table:
        key = "worst_tenth_efficiency"
        rows = [[agent, *_cells(self, agent, key, ".3f")] for agent in self.scores]
        return Table("Efficiency on the worst tenth of the mazes", ["agent", *self.tasks], rows)

    def _returns_table(self) -> Table:
        agents = self.scores if "mean_return" in self.summary[0] else ()
        rows = [[agent, *_cells(self, agent, "mean_return")] for agent in agents]
        return Table("Return", ["agent", *self.tasks], rows)


class MemorySuite(Suite):
    """What `compare(suite="memory")` found. Each row of `summary` has a `trial_efficiency`."""

    task_options, files, _name = MEMORY_TASKS, (*SUITE_FILES[:2], "memory.png"), "memory suite"

    def _plot(self, path: Path) -> None:
        from panda_env.baselines.evaluation.plots import plot_trials

        plot_trials(self.summary, MEMORY_TASKS, self._title, path)

    def _tables(self) -> list[Table]:
        _, *others = super()._tables()
        first = trials_table(self)._replace(title=f"{self._title}: each trial's efficiency")
        return [first, *others]


def trials_table(suite: Suite) -> Table:
    def cell(row: dict[str, Any]) -> str:
        return ", ".join(figure(each, ".3f") for each in row["trial_efficiency"])

    rows = [
        [agent, with_interval(score, "suite_score", ".3f")]
        + [cell(each[agent]) for each in suite.tasks.values()]
        for agent, score in suite.scores.items()
    ]
    return Table("Efficiency in each trial", ["agent", "suite score", *suite.tasks], rows)


def efficiency_table(suite: Suite) -> Table:
    rows = [
        [
            agent,
            with_interval(score, "suite_score", ".3f"),
            *_cells(suite, agent, "mean_efficiency"),
        ]
        for agent, score in suite.scores.items()
    ]
    return Table("Efficiency", ["agent", "suite score", *suite.tasks], rows)


def success_table(suite: Suite) -> Table:
    rows = [[agent, *_cells(suite, agent, "success_rate")] for agent in suite.scores]
    return Table("Success rate", ["agent", *suite.tasks], rows)


def _cells(suite: Suite, agent: str, key: str, style: str = "") -> list[str]:
    style = style or scores_in(suite.summary[0])[key][1]
    return [figure(each[agent][key], style) for each in suite.tasks.values()]


def _keyed(score: float | None, interval: list[float] | None) -> dict[str, Any]:
    return {"suite_score": score, "suite_score_interval": interval}
