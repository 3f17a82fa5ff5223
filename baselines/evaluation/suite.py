"""The suite: eight tasks, and one score for each agent."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from panda_env._util.files import PathLike, writable_folder, write_text
from panda_env.baselines.evaluation.report import Comparison
from panda_env.baselines.evaluation.scores import difference, over_runs_and_mazes
from panda_env.baselines.evaluation.tables import Table, csv_text, figure
from panda_env.engine.task import LEVEL_OPTIONS, Task
from panda_env.errors import InputError

TASKS: dict[str, dict[str, Any]] = {
    "backtracker-10": {"size": 10},
    "backtracker-20": {"size": 20},
    "wilson-10": {"size": 10, "generator": "wilson"},
    "wilson-20": {"size": 20, "generator": "wilson"},
    "braided-10": {"size": 10, "generator": "wilson", "braid": 0.5},
    "braided-20": {"size": 20, "generator": "wilson", "braid": 0.5},
    "prim-15": {"size": 15, "generator": "prim"},
    "anywhere-10": {"size": 10, "generator": "wilson", "ends": "random"},
}


def refuse_clashes(options: Mapping[str, Any], gap: bool) -> None:
    given = [name for name in options if name in LEVEL_OPTIONS and options[name] is not None]
    if clashing := " and ".join(f"`{name}`" for name in given + ["gap"] * gap):
        raise InputError(f"`suite` plays eight fixed tasks, so {clashing} cannot apply")


class Suite(Comparison):
    """What `compare(suite=True)` found.

    `table["explorer"]` is that agent's entry of `scores`, and `table["explorer", "prim-15"]` a row.

    Attributes:
        summary: A dict for each agent and task, with the key `task`.
        scores: For each agent, its `suite_score` and `suite_score_interval`, and under
            `differences` the same two for this agent minus each other one.
        tasks: Each task's own `Comparison`.
    """

    def __init__(self, tasks: dict[str, Comparison], task: Task, notes: list[str]) -> None:
        self.tasks, self.warnings = tasks, notes
        first = next(iter(tasks.values()))
        agents = [row["agent"] for row in first]
        self.episodes = [episode for each in tasks.values() for episode in each.episodes]
        self.summary = [
            {"agent": agent, "task": name} | each[agent]
            for agent in agents
            for name, each in tasks.items()
        ]
        # The tasks share their seeds, and so their luck: a seed's eight mazes count as one draw.
        by_seed = {
            agent: np.mean([each._values[agent]["mean_efficiency"] for each in tasks.values()], 0)
            for agent in agents
        }
        self.scores = {
            agent: {"agent": agent, **_keyed(*over_runs_and_mazes(ours, 0, 1))}
            | {
                "differences": {
                    other: _keyed(*difference(ours, theirs, 1))
                    for other, theirs in by_seed.items()
                    if other != agent
                }
            }
            for agent, ours in by_seed.items()
        }
        count = len(first._lineup.levels)
        limits = ", under other limits" * (task.rules != Task().rules)
        self._mazes = f"The suite, on {count:,} maze{'s' * (count > 1)} of each task{limits}"

    def __getitem__(self, agent: str | int | tuple[str, str]) -> dict[str, Any]:
        if isinstance(agent, tuple):
            return {(row["agent"], row["task"]): row for row in self.summary}[agent]
        return self.scores[agent] if isinstance(agent, str) else self.summary[agent]

    def save(self, out: PathLike) -> None:
        """Write `episodes.csv`, `table.md` and `suite.png` into a folder."""
        from panda_env.baselines.evaluation import charts

        folder, rows = writable_folder(out), list(self._episode_rows())
        write_text(folder / "episodes.csv", csv_text(list(rows[0]), (row.values() for row in rows)))
        write_text(folder / "table.md", self.to_markdown())
        charts.plot_suite(self.scores, self.summary, self._mazes, folder / "suite.png")

    def _episode_rows(self) -> Iterator[dict[str, Any]]:
        for name, each in self.tasks.items():
            yield from (row | {"task": name} for row in each._episode_rows())

    def _tables(self) -> list[Table]:
        first, *others = self.scores
        gaps = [
            [agent, _score(self.scores[agent]["differences"][first], "+z.3f")] for agent in others
        ]
        tables = [
            efficiency_table(self),
            success_table(self),
            Table(f"Each agent minus {first}, on the same mazes", ["agent", "suite score"], gaps),
            Table("Warnings", ["mazes met before"], [[note] for note in self.warnings]),
        ]
        return [table for table in tables if table.rows]


def efficiency_table(suite: Suite) -> Table:
    rows = [
        [agent, _score(score, ".3f"), *_cells(suite, agent, "mean_efficiency", ".3f")]
        for agent, score in suite.scores.items()
    ]
    title = f"{suite._mazes}: efficiency, and its mean with a 95% interval"
    return Table(title, ["agent", "suite score", *suite.tasks], rows)


def success_table(suite: Suite) -> Table:
    rows = [[agent, *_cells(suite, agent, "success_rate", ".1%")] for agent in suite.scores]
    return Table("Gets out", ["agent", *suite.tasks], rows)


def _cells(suite: Suite, agent: str, key: str, style: str) -> list[str]:
    return [figure(each[agent][key], style) for each in suite.tasks.values()]


def _keyed(score: float | None, interval: list[float] | None) -> dict[str, Any]:
    return {"suite_score": score, "suite_score_interval": interval}


def _score(keyed: dict[str, Any], style: str) -> str:
    return figure(keyed["suite_score"], style, keyed["suite_score_interval"])
