"""`Comparison` and `Suite`: what `compare` found, as rows, tables and files."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from panda_env._util.files import PathLike, writable_folder, write_text
from panda_env.baselines.evaluation.episodes import MazeSet, Played
from panda_env.baselines.evaluation.scores import (
    Measures,
    difference,
    gap,
    measures,
    over_runs_and_mazes,
    paired,
    summarise,
)
from panda_env.baselines.evaluation.tables import Report, Table, csv_text, figure
from panda_env.engine.task import LEVEL_OPTIONS, Task
from panda_env.errors import InputError, option

_SHOWN_ENTRIES = 40
SCORES = {
    "success_rate": ("gets out", ".1%"),
    "mean_ratio": ("actions ÷ minimum", ".3f"),
    "mean_efficiency": ("efficiency", ".3f"),
    "mean_fitness": ("fitness", ".3f"),
}


class Comparison(Report):
    """What `compare` found. `table["oracle"]` and `table[0]` give a row of `summary`.

    Attributes:
        summary: A dict for each agent, in the order given; the command line prints it as JSON.
        episodes: A named tuple for each agent and maze. An agent's runs follow one another.
        warnings: A sentence for each agent that had met some of the mazes before.
    """

    def __init__(
        self,
        played: Mapping[str, Played],
        lineup: MazeSet,
        notes: list[str],
        on_training_mazes: Mapping[str, Played],
    ) -> None:
        self.episodes = [episode for each in played.values() for episode in each.episodes]
        self.summary = [summarise(each.episodes, each.runs) for each in played.values()]
        self.warnings, self._lineup, self._mazes = notes, lineup, lineup.title
        self._played, self._on_training_mazes = played, on_training_mazes
        self._values = values = {
            name: measures(each.episodes, each.runs) for name, each in played.items()
        }
        for name, row in zip(values, self.summary, strict=True):
            others = (other for other in values if other != name)
            row["differences"] = {other: paired(values[name], values[other]) for other in others}
            if lineup.entries:
                row["entries"] = _by_entry(values[name], lineup)
            if known := on_training_mazes.get(name):
                row["train"] = summarise(known.episodes, known.runs)
                row["gap"] = gap(measures(known.episodes, known.runs), values[name])

    def __getitem__(self, agent: str | int) -> dict[str, Any]:
        if isinstance(agent, str):
            return {row["agent"]: row for row in self.summary}[agent]
        return self.summary[agent]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.summary)

    def __len__(self) -> int:
        return len(self.summary)

    def save(self, out: PathLike) -> None:
        """Write `episodes.csv`, `table.md`, `scores.png` and `profile.png` into a folder."""
        from panda_env.baselines.evaluation import plots

        folder, rows = writable_folder(out), list(self._episode_rows())
        write_text(folder / "episodes.csv", csv_text(list(rows[0]), (row.values() for row in rows)))
        write_text(folder / "table.md", self.to_markdown())
        plots.plot_scores(self.summary, SCORES, self._mazes, folder / "scores.png")
        plots.plot_profile(self._values, self._mazes, folder / "profile.png")

    def _episode_rows(self) -> Iterator[dict[str, Any]]:
        has_runs = any(each.runs > 1 for each in self._played.values())
        for split, played in (("scored", self._played), ("train", self._on_training_mazes)):
            for episodes, runs, _ in played.values():
                for index, episode in enumerate(episodes):
                    row, (run, maze) = episode._asdict(), divmod(index, len(episodes) // runs)
                    if self._lineup.entries:
                        row["maze_index"] = self._lineup.levels[maze]["maze_index"]
                    if has_runs:
                        row["run"] = run + 1
                    if self._on_training_mazes:
                        row["mazes"] = split
                    yield row

    def _tables(self) -> list[Table]:
        first, *others = rows = self.summary
        labels = ["agent", *(label for label, _ in SCORES.values())]
        scores = [[row["agent"], *score_cells(row)] for row in rows]
        gaps = [
            [row["agent"], *score_cells(row["differences"][first["agent"]], "+z")] for row in others
        ]
        tables = [
            Table(
                f"{self._mazes}{', with 95% intervals' * (first['episodes'] > 1)}", labels, scores
            ),
            Table(f"Each agent minus {first['agent']}, on the same mazes", labels, gaps),
            self._entries_table(),
            self._runs_table(),
            self._gaps_table(),
            self._failures_table(),
            Table("Warnings", ["mazes met before"], [[note] for note in self.warnings]),
        ]
        return [table for table in tables if table.rows]

    def _failures_table(self) -> Table:
        kinds = {"looped": "looped", "timed_out": "out of time"}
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
        columns = ["agent", "run", *(label for label, _ in SCORES.values())]
        return Table("Each run; the intervals above cover the runs and the mazes", columns, rows)

    def _gaps_table(self) -> Table:
        keys = ("success_rate", "mean_efficiency")
        rows = [
            [
                row["agent"],
                f"{row['train']['episodes'] // self._played[row['agent']].runs:,}",
                *itertools.chain.from_iterable(_gap_cells(row, key) for key in keys),
            ]
            for row in self.summary
            if "gap" in row
        ]
        sides = [(f"{SCORES[key][0]}: training", "scored", "gap") for key in keys]
        columns = ["agent", "training mazes", *itertools.chain.from_iterable(sides)]
        return Table("On its training mazes, and on the scored ones", columns, rows)

    def _entries_table(self) -> Table:
        rows = [
            [name, *(_brief(row["entries"][index]) for row in self.summary)]
            for index, name in enumerate(self._lineup.entries[:_SHOWN_ENTRIES])
        ]
        cut = f"; the first {_SHOWN_ENTRIES}" * (len(self._lineup.entries) > _SHOWN_ENTRIES)
        columns = ["mazes", *(row["agent"] for row in self.summary)]
        return Table(f"Gets out, and efficiency, in each entry{cut}", columns, rows)


def score_cells(row: dict[str, Any], sign: str = "") -> list[str]:
    return [
        figure(row[key], sign + style, row[f"{key}_interval"]) for key, (_, style) in SCORES.items()
    ]


def _gap_cells(row: dict[str, Any], key: str) -> list[str]:
    style, found = SCORES[key][1], row["gap"]
    between = figure(found[key], f"+z{style}", found[f"{key}_interval"])
    return [figure(row["train"][key], style), figure(row[key], style), between]


def _by_entry(values: Measures, lineup: MazeSet) -> list[dict[str, Any]]:
    counts = [source.maze_count for source in lineup.sources]
    edges = itertools.pairwise(itertools.accumulate(counts, initial=0))
    keys = ("success_rate", "mean_efficiency")
    return [
        {"name": name, "episodes": (high - low) * len(values[keys[0]])}
        | {key: float(values[key][:, low:high].mean()) for key in keys}
        for name, (low, high) in zip(lineup.entries, edges, strict=True)
    ]


def _brief(scores: dict[str, Any]) -> str:
    return f"{scores['success_rate']:.0%} · {scores['mean_efficiency']:.2f}"


def _listed(seeds: Sequence[int]) -> str:
    return " ".join(map(str, seeds)) or "–"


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
    if clashing := " and ".join(option(name) for name in given + ["gap"] * gap):
        raise InputError(f"{option('suite')} plays eight fixed tasks, so {clashing} cannot apply")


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
        from panda_env.baselines.evaluation import plots

        folder, rows = writable_folder(out), list(self._episode_rows())
        write_text(folder / "episodes.csv", csv_text(list(rows[0]), (row.values() for row in rows)))
        write_text(folder / "table.md", self.to_markdown())
        plots.plot_suite(self.scores, self.summary, self._mazes, folder / "suite.png")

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
