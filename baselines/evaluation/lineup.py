"""The mazes of a comparison, each once and in order."""

from collections.abc import Sequence
from typing import NamedTuple

from panda_env.baselines.evaluation.episodes import Level
from panda_env.engine.levels import Levels, Source
from panda_env.errors import InputError
from panda_env.mazes.seeds import TEST_SEEDS, Seeds, as_seeds

MAX_MAZES = 1_000_000


class Lineup(NamedTuple):
    sources: list[Source]
    levels: list[Level]
    entries: list[str]  # a name for each source, if they are the entries of `mazes`
    title: str
    train_seeds: Sequence[int] | None

    @classmethod
    def of(cls, levels: Levels, seeds: Seeds | None, train_seeds: Seeds | None) -> "Lineup":
        if all(source.maze_count for source in levels.sources):
            levels.refuse_unless_generated(seeds=seeds)
        if all(source.maze for source in levels.sources):
            levels.refuse_unless_generated(train_seeds=train_seeds)
        sources = levels.listed(as_seeds(TEST_SEEDS if seeds is None else seeds, "seeds"))
        if (count := sum(source.maze_count for source in sources)) > MAX_MAZES:
            raise InputError(f"compare plays at most {MAX_MAZES:,} mazes, not {count:,}")
        sources = [_distinct(source) for source in sources]
        options = [
            ({"maze_index": index} if levels.is_mix else {}) | seed
            for index, source in enumerate(sources)
            for seed in [{"maze_seed": each} for each in source.seeds or ()] or [{}]
        ]
        names = [_name(index, source) for index, source in enumerate(sources)]
        title = "The given maze" if levels.maze else names[0]
        if levels.is_mix:
            title = f"A mix of {len(options):,} maze{'s' * (len(options) > 1)}"
        trained = None if train_seeds is None else as_seeds(train_seeds, "train_seeds")
        return cls(sources, list(options), names * levels.is_mix, title, trained)


def _distinct(source: Source) -> Source:
    return source._replace(seeds=source.seeds and list(dict.fromkeys(source.seeds)))


def _name(index: int, source: Source) -> str:
    if source.maze is None:
        return source.recipe.describe(source.maze_count)
    return source.file or f"mazes[{index}]"
