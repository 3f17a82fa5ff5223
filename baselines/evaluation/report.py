"""`Comparison`: the scores on one task, as rows, tables and files."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from panda_env._util.files import PathLike, writable_folder, write_text
from panda_env.baselines.evaluation.entrants import Played
from panda_env.baselines.evaluation.lineup import Lineup
from panda_env.baselines.evaluation.scores import Measures, gap, measures, paired, summarise
from panda_env.baselines.evaluation.tables import Report, Table, csv_text, figure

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
        lineup: Lineup,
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
        from panda_env.baselines.evaluation import charts

        folder, rows = writable_folder(out), list(self._episode_rows())
        write_text(folder / "episodes.csv", csv_text(list(rows[0]), (row.values() for row in rows)))
        write_text(folder / "table.md", self.to_markdown())
        charts.plot_scores(self.summary, SCORES, self._mazes, folder / "scores.png")
        charts.plot_profile(self._values, self._mazes, folder / "profile.png")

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


def _by_entry(values: Measures, lineup: Lineup) -> list[dict[str, Any]]:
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
