"""`compare`: every agent on the same mazes."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from panda_env._util.files import PathLike, writable_folder, write_text
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.registry import AGENT_NAMES
from panda_env.baselines.evaluation.episodes import Episode, Player, Policies, named
from panda_env.baselines.evaluation.overlap import count_seen
from panda_env.baselines.evaluation.scores import measures, paired, summarise
from panda_env.baselines.evaluation.tables import Report, Table, csv_text, figure
from panda_env.engine.rules import MAX_VISITS
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import Size
from panda_env.mazes.io.loading import MazeLike
from panda_env.mazes.seeds import TEST_SEEDS, Seeds, as_seeds

MAX_MAZES = 1_000_000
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

    def __init__(self, played: dict[str, list[Episode]], mazes: str, notes: list[str]) -> None:
        self.episodes = [episode for episodes in played.values() for episode in episodes]
        self.summary = [summarise(episodes) for episodes in played.values()]
        self.warnings, self._mazes = notes, mazes
        self._values = values = {name: measures(episodes) for name, episodes in played.items()}
        for name, row in zip(values, self.summary, strict=True):
            others = (other for other in values if other != name)
            row["differences"] = {other: paired(values[name], values[other]) for other in others}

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
        write_text(folder / "episodes.csv", csv_text(Episode._fields, self.episodes))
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
            Table("Failures", ["agent", "looped", "out of time", "worst mazes"], faults),
            Table("Warnings", ["mazes met before"], [[note] for note in self.warnings]),
        ]
        return [table for table in tables if table.rows]


def compare(
    agents: Policies | None = None,
    *,
    seeds: Seeds | None = None,
    train_seeds: Seeds | None = None,
    size: Size | None = None,
    generator: str | None = None,
    braid: float | None = None,
    maze: MazeLike | None = None,
    max_steps: int | None = None,
    max_visits: int | None = MAX_VISITS,
    out: PathLike | None = None,
) -> Comparison:
    """Play each agent once on each maze, and score them with 95% intervals.

    Args:
        agents: A policy, a list of them, or a dict from names to them; by default all that are
            built in. A policy is what `make_agent` takes, an agent, an `obs -> action` function,
            or an object with Stable-Baselines3's `predict`.
        seeds: The mazes; by default `TEST_SEEDS`.
        train_seeds: The mazes that your policy learnt from. A scored maze that has the layout of
            one of them, or of one in a champion's metadata, raises a warning.
        size, generator, braid, maze, max_steps, max_visits: As for the environment.
        out: A folder for every episode as CSV, the tables as Markdown, and plots.
    """
    task = Task.checked(size, None, generator, braid, maze, "shaped", max_steps, max_visits)
    task.refuse_with_maze(seeds=seeds, train_seeds=train_seeds)
    scored = _distinct(as_seeds(TEST_SEEDS if seeds is None else seeds, "seeds"))
    trained = None if train_seeds is None else as_seeds(train_seeds, "train_seeds")
    mazes: Sequence[int | None] = scored if task.maze is None else [None]
    arguments = task.recipe.arguments() if task.maze is None else {"maze": task.maze}
    players = [
        Player(name, policy, mazes[0], **arguments, max_steps=max_steps, max_visits=max_visits)
        for name, policy in named(AGENT_NAMES if agents is None else agents).items()
    ]
    if out is not None:
        writable_folder(out)
    notes = list(_met_before(players, task, scored, trained))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    played = {player.name: [player.episode(seed) for seed in mazes] for player in players}
    title = "The given maze" if task.maze else task.recipe.describe(len(scored))
    table = Comparison(played, title, notes)
    if out is not None:
        table.save(out)
    return table


def _distinct(seeds: Sequence[int]) -> Sequence[int]:
    if len(seeds) > MAX_MAZES:
        raise InputError(f"compare plays at most {MAX_MAZES:,} mazes, not {len(seeds):,}")
    return list(dict.fromkeys(seeds))


def _met_before(
    players: Sequence[Player], task: Task, seeds: Sequence[int], trained: Sequence[int] | None
) -> Iterator[str]:
    total = 1 if task.maze else len(seeds)
    if trained is not None and (count := count_seen(task, seeds, task.recipe, trained)):
        yield f"{count:,} of the {total:,} mazes have the layout of a training maze in train_seeds"
    for player in players:
        history = player.agent._seen_mazes() if isinstance(player.agent, NeatAgent) else []
        for use, recipe, seen in history:
            if count := count_seen(task, seeds, recipe, seen):
                yield f"{player.name} was {use} on the layout of {count:,} of the {total:,} mazes"


def score_cells(row: dict[str, Any], sign: str = "") -> list[str]:
    return [
        figure(row[key], sign + style, row[f"{key}_interval"]) for key, (_, style) in SCORES.items()
    ]


def _listed(seeds: Sequence[int]) -> str:
    return " ".join(map(str, seeds)) or "–"
