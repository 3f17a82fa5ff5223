"""The set of mazes to evaluate on, and the records of an episode."""

from collections.abc import Mapping
from typing import NamedTuple

from panda_env.engine.levels import Source
from panda_env.engine.rules import ENDED_BY_WRAPPER, LOOPED, OUT, TIMED_OUT
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.mazes.seeds import TEST_SEEDS, Seeds, as_seeds

Level = Mapping[str, int]  # the options of the reset that gives one maze
MAX_MAZES = 1_000_000
ENDINGS = {
    OUT: "out",
    LOOPED: "looped",
    TIMED_OUT: "timed_out",
    ENDED_BY_WRAPPER: "ended_by_wrapper",
}


class Episode(NamedTuple):
    """The result of one agent's episode in one maze.

    `ending` is `"out"`, `"looped"`, `"timed_out"` or `"ended_by_wrapper"`, and `success` is whether
    it is the first. `maze_seed`, `steps`, `min_actions` and `fitness` are those of the last `info`.
    """

    agent: str
    maze_seed: int
    success: bool
    ending: str
    steps: int
    min_actions: int
    fitness: float


class Trajectory(NamedTuple):
    """An episode as the innermost environment recorded it, whatever its wrappers reported."""

    level: Level
    maze_seed: int
    outcome: int  # `PLAYING` while it lasts
    actions: bytes  # one byte per step
    min_actions: int
    fitness: float

    def episode(self, agent: str) -> Episode:
        _, seed, outcome, actions, min_actions, fitness = self
        ending, steps = ENDINGS[outcome], len(actions)
        return Episode(agent, seed, outcome == OUT, ending, steps, min_actions, fitness)

    @property
    def efficiency(self) -> float:
        return self.min_actions / len(self.actions) if self.outcome == OUT else 0.0


class MazeSet(NamedTuple):
    """The mazes of one task that every agent plays, each once."""

    sources: list[Source]
    levels: list[Level]
    entries: list[str]  # a name for each source, if they are the entries of `mazes`
    title: str

    @classmethod
    def of(cls, task: Task, seeds: Seeds | None) -> "MazeSet":
        if all(source.maze_count for source in task.sources):
            task.refuse_unless_generated(seeds=seeds)
        sources = task.sources_with(as_seeds(TEST_SEEDS if seeds is None else seeds, "seeds"))
        if (count := sum(source.maze_count for source in sources)) > MAX_MAZES:
            raise InputError(f"compare plays at most {MAX_MAZES:,} mazes, not {count:,}")
        sources = [_distinct(source) for source in sources]
        levels: list[Level] = [
            ({"maze_index": index} if task.is_mix else {}) | seed
            for index, source in enumerate(sources)
            for seed in [{"maze_seed": each} for each in source.seeds or ()] or [{}]
        ]
        names = [_name(index, source) for index, source in enumerate(sources)]
        title = "The given maze" if task.maze else names[0]
        if task.is_mix:
            title = f"A mix of {len(levels):,} maze{'s' * (len(levels) > 1)}"
        return cls(sources, levels, names * task.is_mix, title)


def maze_name(level: Level) -> str:
    seed = level.get("maze_seed", -1)
    maze = "the given maze" if seed < 0 else f"maze {seed}"
    return f"{maze} of mazes[{level['maze_index']}]" if "maze_index" in level else maze


def _distinct(source: Source) -> Source:
    return source._replace(seeds=source.seeds and list(dict.fromkeys(source.seeds)))


def _name(index: int, source: Source) -> str:
    if source.maze is None:
        return source.recipe.describe(source.maze_count)
    return source.file or f"mazes[{index}]"
