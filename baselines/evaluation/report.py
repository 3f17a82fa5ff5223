"""`Comparison` and `Suite`: what `compare` found, as rows, tables and files."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.files import MANIFEST, PathLike, Reports, write_text
from panda_env.baselines.evaluation.episodes import Episode, MazeSet, Trajectory
from panda_env.baselines.evaluation.scores import (
    Scores,
    difference,
    gap,
    over_runs_and_mazes,
    paired,
    summarise,
)
from panda_env.baselines.evaluation.tables import Report, Table, csv_text, figure
from panda_env.engine.task import Task

# The suite.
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
SCORES = {  # the heading and the format of each
    "success_rate": ("success rate", ".1%"),
    "mean_ratio": ("actions ÷ minimum", ".3f"),
    "mean_efficiency": ("efficiency", ".3f"),
    "mean_fitness": ("fitness", ".3f"),
}
HEADINGS = [heading for heading, _ in SCORES.values()]
COMPARISON_FILES = ("episodes.csv", "table.md", "scores.png", "profile.png")
SUITE_FILES = ("episodes.csv", "table.md", "suite.png")
_MAIN_SCORES = ("success_rate", "mean_efficiency")
_SHOWN_ENTRIES = 40


class AgentResults(NamedTuple):
    """One agent's episodes on one set of mazes."""

    episodes: list[Episode]  # the same mazes for one training run after another
    scores: Scores
    runs: int
    worst: list[Trajectory]  # of the first run, the worst first


class TaskResults(NamedTuple):
    """Every agent's episodes in one task."""

    maze_set: MazeSet
    agents: Mapping[str, AgentResults]
    on_training_mazes: Mapping[str, AgentResults]  # with `gap`
    warnings: list[str]


class Comparison(Report):
    """What `compare` found. `table["oracle"]` and `table[0]` give a row of `summary`.

    Attributes:
        summary: A dict for each agent, in the order given; the command line prints it as JSON.
        episodes: A named tuple for each agent and maze. An agent's runs follow one another.
        warnings: A sentence for each agent that was trained or chosen on some of the mazes.
    """

    def __init__(self, results: TaskResults) -> None:
        maze_set, agents, on_training_mazes, self.warnings = results
        self._results, self._title = results, maze_set.title
        self.episodes = [episode for each in agents.values() for episode in each.episodes]
        self.summary = [summarise(each.episodes, each.scores) for each in agents.values()]
        for (name, own), row in zip(agents.items(), self.summary, strict=True):
            row["differences"] = {
                other: paired(own.scores, agents[other].scores) for other in agents if other != name
            }
            if maze_set.entries:
                row["entries"] = _by_entry(own.scores, maze_set)
            if train := on_training_mazes.get(name):
                row["train"] = summarise(train.episodes, train.scores)
                row["gap"] = gap(train.scores, own.scores)

    def __getitem__(self, agent: str | int) -> dict[str, Any]:
        if isinstance(agent, str):
            return {row["agent"]: row for row in self.summary}[agent]
        return self.summary[agent]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.summary)

    def __len__(self) -> int:
        return len(self.summary)

    def save(self, out: PathLike) -> None:
        """Write `episodes.csv`, `table.md`, `scores.png` and `profile.png` into a folder.

        It refuses to replace a file that PandaMaze did not write.
        """
        from panda_env.baselines.evaluation import plots

        scores = {name: each.scores for name, each in self._results.agents.items()}
        with output_files(out, COMPARISON_FILES).writing() as folder:
            self._write_tables(folder, _episode_rows(self._results))
            plots.plot_scores(self.summary, SCORES, self._title, folder / "scores.png")
            plots.plot_profile(scores, self._title, folder / "profile.png")

    def _write_tables(self, folder: Path, episodes: Iterable[dict[str, Any]]) -> None:
        rows = list(episodes)
        write_text(folder / "episodes.csv", csv_text(list(rows[0]), (row.values() for row in rows)))
        write_text(folder / "table.md", self.to_markdown())

    def _tables(self) -> list[Table]:
        first, *others = rows = self.summary
        labels = ["agent", *HEADINGS]
        intervals = ", with 95% intervals" * (first["episodes"] > 1)
        scores = [[row["agent"], *score_cells(row)] for row in rows]
        gaps = [
            [row["agent"], *score_cells(row["differences"][first["agent"]], "+z")] for row in others
        ]
        tables = [
            Table(self._title + intervals, labels, scores),
            Table(f"Each agent minus {first['agent']}, on the same mazes", labels, gaps),
            self._entries_table(),
            self._runs_table(),
            self._gaps_table(),
            self._failures_table(),
            self._warnings_table(),
        ]
        return [table for table in tables if table.rows]

    def _warnings_table(self) -> Table:
        return Table("Warnings", ["overlap with training"], [[each] for each in self.warnings])

    def _failures_table(self) -> Table:
        kinds = {"looped": "looped", "timed_out": "timed out"}
        if any(row["ended_by_wrapper"] for row in self.summary):
            kinds["ended_by_wrapper"] = "ended by a wrapper"
        rows = [
            [row["agent"], *(f"{row[kind]:,}" for kind in kinds), _listed(row["worst_seeds"])]
            for row in self.summary
        ]
        return Table("Failures", ["agent", *kinds.values(), "worst mazes"], rows)

    def _runs_table(self) -> Table:
        rows = [
            [row["agent"], str(number), *(figure(run[key], SCORES[key][1]) for key in SCORES)]
            for row in self.summary
            for number, run in enumerate(row.get("runs", ()), start=1)
        ]
        columns = ["agent", "run", *HEADINGS]
        return Table("Each run; the intervals above cover the runs and the mazes", columns, rows)

    def _gaps_table(self) -> Table:
        columns, rows = ["agent", "training mazes"], []
        for key in _MAIN_SCORES:
            columns += [f"{SCORES[key][0]}: training", "scored", "gap"]
        for name, train in self._results.on_training_mazes.items():
            row, cells = self[name], [name, f"{len(train.episodes) // train.runs:,}"]
            for key in _MAIN_SCORES:
                style = SCORES[key][1]
                cells += [figure(row["train"][key], style), figure(row[key], style)]
                cells.append(with_interval(row["gap"], key, f"+z{style}"))
            rows.append(cells)
        return Table("On its training mazes, and on the scored ones", columns, rows)

    def _entries_table(self) -> Table:
        entries = self._results.maze_set.entries
        rows = [
            [name, *(_brief(row["entries"][index]) for row in self.summary)]
            for index, name in enumerate(entries[:_SHOWN_ENTRIES])
        ]
        cut = f"; the first {_SHOWN_ENTRIES}" * (len(entries) > _SHOWN_ENTRIES)
        columns = ["mazes", *(row["agent"] for row in self.summary)]
        return Table(f"Success rate and efficiency in each entry{cut}", columns, rows)


class Suite(Comparison):
    """What `compare(suite=True)` found.

    `table["explorer"]` is that agent's entry of `scores`, and `table["explorer", "prim-15"]` a row.

    Attributes:
        summary: A dict for each agent and task, with the key `task`.
        scores: For each agent, its `suite_score` and `suite_score_interval`, and under
            `differences` the same two for this agent minus each other one.
        tasks: Each task's own `Comparison`.
    """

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
        # The tasks share their seeds, so a seed's eight mazes count as one sample.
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
        limits = ", under other limits" * (task.rules != Task().rules)
        self._title = f"The suite, on {count:,} maze{'s' * (count > 1)} of each task{limits}"

    def __getitem__(self, agent: str | int | tuple[str, str]) -> dict[str, Any]:
        if isinstance(agent, tuple):
            return {(row["agent"], row["task"]): row for row in self.summary}[agent]
        return self.scores[agent] if isinstance(agent, str) else self.summary[agent]

    def save(self, out: PathLike) -> None:
        """Write `episodes.csv`, `table.md` and `suite.png`, as `Comparison.save` does."""
        from panda_env.baselines.evaluation import plots

        results = self._task_results
        rows = (row | {"task": name} for name in results for row in _episode_rows(results[name]))
        with output_files(out, SUITE_FILES).writing() as folder:
            self._write_tables(folder, rows)
            plots.plot_suite(self.scores, self.summary, self._title, folder / "suite.png")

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
            Table(f"Each agent minus {first}, on the same mazes", ["agent", "suite score"], gaps),
            self._warnings_table(),
        ]
        return [table for table in tables if table.rows]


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


def score_cells(row: dict[str, Any], sign: str = "") -> list[str]:
    return [with_interval(row, key, sign + style) for key, (_, style) in SCORES.items()]


def with_interval(row: dict[str, Any], key: str, style: str) -> str:
    return figure(row[key], style, row[f"{key}_interval"])


def output_files(out: PathLike, names: Sequence[str]) -> Reports:
    """The guard on these files of `out`. It raises at once if one of them is somebody else's."""
    episodes = Path(out, "episodes.csv")
    if episodes.is_file() and not Path(out, MANIFEST).exists():
        with episodes.open("rb") as file:
            columns = file.readline(1000).decode(errors="replace").strip().split(",")
        if tuple(columns[: len(Episode._fields)]) == Episode._fields:  # from version 0.1
            pictures = [f"failures-{name}.png" for name in TASKS]
            is_suite = "task" in columns
            old = [*SUITE_FILES, *pictures] if is_suite else [*COMPARISON_FILES, "failures.png"]
            with Reports(out, old, vouched=old).writing():  # which records them
                pass
    return Reports(out, names)


def _episode_rows(results: TaskResults) -> Iterator[dict[str, Any]]:
    """The rows of `episodes.csv`."""
    maze_set, agents, on_training_mazes, _ = results
    has_runs = any(each.runs > 1 for each in agents.values())
    for split, by_agent in (("scored", agents), ("train", on_training_mazes)):
        for episodes, _, runs, _ in by_agent.values():
            for index, episode in enumerate(episodes):
                row, (run, maze) = episode._asdict(), divmod(index, len(episodes) // runs)
                if maze_set.entries:
                    row["maze_index"] = maze_set.levels[maze]["maze_index"]
                if has_runs:
                    row["run"] = run + 1
                if on_training_mazes:
                    row["mazes"] = split
                yield row


def _by_entry(values: Scores, maze_set: MazeSet) -> list[dict[str, Any]]:
    counts = [source.maze_count for source in maze_set.sources]
    edges = itertools.pairwise(itertools.accumulate(counts, initial=0))
    return [
        {"name": name, "episodes": (high - low) * len(values["success_rate"])}
        | {key: float(values[key][:, low:high].mean()) for key in _MAIN_SCORES}
        for name, (low, high) in zip(maze_set.entries, edges, strict=True)
    ]


def _brief(scores: dict[str, Any]) -> str:
    return f"{scores['success_rate']:.0%} · {scores['mean_efficiency']:.2f}"


def _listed(seeds: Sequence[int]) -> str:
    return " ".join(map(str, seeds)) or "–"


def _cells(suite: Suite, agent: str, key: str) -> list[str]:
    return [figure(each[agent][key], SCORES[key][1]) for each in suite.tasks.values()]


def _keyed(score: float | None, interval: list[float] | None) -> dict[str, Any]:
    return {"suite_score": score, "suite_score_interval": interval}
