"""`compare`: every agent on the same mazes."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Unpack

from panda_env._util.files import PathLike, writable_folder, write_text
from panda_env.agents.registry import AGENT_NAMES
from panda_env.baselines.evaluation.episodes import Episode, Player, Policies, named
from panda_env.baselines.evaluation.lineup import Lineup
from panda_env.baselines.evaluation.overlap import met_before
from panda_env.baselines.evaluation.scores import measures, paired, summarise
from panda_env.baselines.evaluation.tables import Report, Table, csv_text, figure
from panda_env.engine.task import SCORING_OPTIONS, Task, TaskOptions
from panda_env.mazes.seeds import Seeds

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
        episodes: A named tuple for each agent and maze.
        warnings: A sentence for each agent that had met some of the mazes before.
    """

    def __init__(self, played: dict[str, list[Episode]], lineup: Lineup, notes: list[str]) -> None:
        self.episodes = [episode for episodes in played.values() for episode in episodes]
        self.summary = [summarise(episodes) for episodes in played.values()]
        self.warnings, self._lineup, self._mazes = notes, lineup, lineup.title
        self._values = values = {name: measures(episodes) for name, episodes in played.items()}
        for name, row in zip(values, self.summary, strict=True):
            others = (other for other in values if other != name)
            row["differences"] = {other: paired(values[name], values[other]) for other in others}
            if lineup.entries:
                row["entries"] = _by_entry(played[name], lineup)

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

        folder = writable_folder(out)
        columns, rows = list(Episode._fields), [list(episode) for episode in self.episodes]
        if self._lineup.entries:
            columns.append("maze_index")
            for row, level in zip(rows, itertools.cycle(self._lineup.levels)):
                row.append(level["maze_index"])
        write_text(folder / "episodes.csv", csv_text(columns, rows))
        write_text(folder / "table.md", self.to_markdown())
        charts.plot_scores(self.summary, SCORES, self._mazes, folder / "scores.png")
        charts.plot_profile(self._values, self._mazes, folder / "profile.png")

    def _tables(self) -> list[Table]:
        first, *others = rows = self.summary
        labels = ["agent", *(label for label, _ in SCORES.values())]
        scores = [[row["agent"], *score_cells(row)] for row in rows]
        gaps = [
            [row["agent"], *score_cells(row["differences"][first["agent"]], "+z")] for row in others
        ]
        faults = [
            [
                row["agent"],
                f"{row['looped']:,}",
                f"{row['timed_out']:,}",
                _listed(row["worst_seeds"]),
            ]
            for row in rows
        ]
        tables = [
            Table(
                f"{self._mazes}{', with 95% intervals' * (first['episodes'] > 1)}", labels, scores
            ),
            Table(f"Each agent minus {first['agent']}, on the same mazes", labels, gaps),
            self._entries_table(),
            Table("Failures", ["agent", "looped", "out of time", "worst mazes"], faults),
            Table("Warnings", ["mazes met before"], [[note] for note in self.warnings]),
        ]
        return [table for table in tables if table.rows]

    def _entries_table(self) -> Table:
        rows = [
            [name, *(_brief(row["entries"][index]) for row in self.summary)]
            for index, name in enumerate(self._lineup.entries[:_SHOWN_ENTRIES])
        ]
        cut = f"; the first {_SHOWN_ENTRIES}" * (len(self._lineup.entries) > _SHOWN_ENTRIES)
        columns = ["mazes", *(row["agent"] for row in self.summary)]
        return Table(f"Gets out, and efficiency, in each entry{cut}", columns, rows)


def compare(
    agents: Policies | None = None,
    *,
    seeds: Seeds | None = None,
    train_seeds: Seeds | None = None,
    out: PathLike | None = None,
    **task: Unpack[TaskOptions],
) -> Comparison:
    """Play each agent once on each maze, and score them with 95% intervals.

    Args:
        agents: A policy, a list of them, or a dict from names to them; by default all that are
            built in. A policy is what `make_agent` takes, an agent, an `obs -> action` function,
            or an object with Stable-Baselines3's `predict`.
        seeds: The mazes; by default `TEST_SEEDS`.
        train_seeds: The mazes that your policy learnt from. A scored maze that has the layout of
            one of them, or of one in a champion's metadata, raises a warning.
        out: A folder for every episode as CSV, the tables as Markdown, and plots.
        task: The environment's arguments for the mazes, the limits and the observation. Each
            agent that names its own `observation` gets that. With `mazes`, an entry that has no
            `maze_seeds` of its own is played on `seeds`.
    """
    checked = Task.of(task, SCORING_OPTIONS)
    lineup = Lineup.of(checked.levels, seeds, train_seeds)
    players = [
        Player(name, policy, checked, lineup.levels[0])
        for name, policy in named(AGENT_NAMES if agents is None else agents).items()
    ]
    if out is not None:
        writable_folder(out)
    notes = list(met_before({player.name: player.agent for player in players}, lineup))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    played = {player.name: [player.episode(each) for each in lineup.levels] for player in players}
    table = Comparison(played, lineup, notes)
    if out is not None:
        table.save(out)
    return table


def score_cells(row: dict[str, Any], sign: str = "") -> list[str]:
    return [
        figure(row[key], sign + style, row[f"{key}_interval"]) for key, (_, style) in SCORES.items()
    ]


def _by_entry(episodes: Sequence[Episode], lineup: Lineup) -> list[dict[str, Any]]:
    values, counts = measures(episodes), [source.maze_count for source in lineup.sources]
    edges = itertools.pairwise(itertools.accumulate(counts, initial=0))
    keys = ("success_rate", "mean_efficiency")
    return [
        {"name": name, "episodes": high - low}
        | {key: float(values[key][low:high].mean()) for key in keys}
        for name, (low, high) in zip(lineup.entries, edges, strict=True)
    ]


def _brief(scores: dict[str, Any]) -> str:
    return f"{scores['success_rate']:.0%} · {scores['mean_efficiency']:.2f}"


def _listed(seeds: Sequence[int]) -> str:
    return " ".join(map(str, seeds)) or "–"
