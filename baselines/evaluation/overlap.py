"""Train/test overlap: whether an agent is scored on mazes that it was trained on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from panda_env.agents.base import Agent
from panda_env.agents.splits import (
    SeenLayouts,
    layout_digest,
    seen_endless,
    seen_layouts,
    seen_mazes,
)
from panda_env.baselines.evaluation.episodes import MazeSet
from panda_env.engine.levels import Source
from panda_env.mazes.generation.recipe import Recipe
from panda_env.mazes.maze import cell_bytes

# Layouts repeat across seeds only in small mazes, and of those this covers a million or more.
_MAX_CELLS_CARVED = 16_000_000
_CHUNK_CELLS = 1_000_000
_MAX_REPEATING_POSTS = 63  # the inner corners of walls; from 9 × 9 on, drawn mazes do not repeat
_STAND_IN_SEEDS = 2**52  # and upward, for endless mazes whose own seeds are not known


def overlap_warnings(agents: Mapping[str, Agent], maze_set: MazeSet) -> Iterator[str]:
    """A warning for `train_seeds`, and for each learner, if they hold some of the mazes."""
    sources, of_all = maze_set.sources, f"of the {len(maze_set.levels):,} mazes"
    if (trained := maze_set.train_seeds) is not None:
        own = [source for source in sources if source.maze is None]
        if count := sum(_count_seen([source], source.recipe, trained) for source in own):
            yield f"{count:,} {of_all} have the layout of a training maze in train_seeds"
    for name, agent in agents.items():
        for use, recipe, seen in seen_mazes(agent):
            if count := _count_seen(sources, recipe, seen):
                yield f"{name} was {use} on the layout of {count:,} {of_all}"
        if count := sum(_count_endless(sources, *seen) for seen in seen_endless(agent)):
            about = f"about {min(count, len(maze_set.levels)):,}"
            yield f"{name} was trained on endless mazes, and so on the layout of {about} {of_all}"
        given = seen_layouts(agent)
        if count := sum(_count_given(source, seen) for source in sources for seen in given):
            yield f"{name} was trained on the layout of {count:,} {of_all}"


def trained_seeds(runs: Sequence[Agent], recipe: Recipe, most: int) -> list[int]:
    """Those of a learner's first training mazes of this kind that every other run has too."""
    each = [
        [
            seed
            for use, kind, seeds in seen_mazes(run)
            if (use, kind) == ("trained", recipe)
            for seed in seeds[:most]
        ]
        for run in runs
    ]
    shared = set(each[0]).intersection(*each[1:])
    return [seed for seed in each[0] if seed in shared]


def _count_endless(sources: Sequence[Source], recipe: Recipe, episodes: int) -> int:
    """An estimate, from as many other mazes of the same kind."""
    rows, cols = recipe.size
    if (rows - 1) * (cols - 1) > _MAX_REPEATING_POSTS or episodes < 1:
        return 0
    return _count_seen(sources, recipe, range(_STAND_IN_SEEDS, _STAND_IN_SEEDS + episodes))


def _count_given(source: Source, seen: SeenLayouts) -> int:
    if source.shape != seen.shape:
        return 0
    if source.maze is not None:
        return layout_digest(cell_bytes(source.maze)) in seen.digests
    seeds, chunk = source.seeds or (), max(1, _CHUNK_CELLS // source.area)
    return sum(
        layout_digest(cells) in seen.digests
        for first in range(0, len(seeds), chunk)
        for cells in source.recipe.bank(seeds[first : first + chunk]).cells.reshape(-1, source.area)
    )


def _count_seen(sources: Sequence[Source], recipe: Recipe, seen: Sequence[int]) -> int:
    """How many mazes of the sources have the layout of one of a recipe's `seen` mazes."""
    alike = [
        source
        for source in sources
        if source.shape == recipe.size and (source.maze or source.recipe.ends == recipe.ends)
    ]
    if not alike:
        return 0
    known = _known_layouts(recipe, seen[: max(1, _MAX_CELLS_CARVED // recipe.area)])
    members, count = seen if isinstance(seen, range) else set(seen), 0
    for source in alike:
        if source.maze is not None:
            count += hash(cell_bytes(source.maze).tobytes()) in known
            continue
        seeds, same_seeds = source.seeds or (), members if source.recipe == recipe else ()
        scored = zip(seeds, _layouts(source.recipe, seeds), strict=True)
        count += sum(
            layout in known or any(each in same_seeds for each in recipe.equivalent_seeds(seed))
            for seed, layout in scored
        )
    return count


@lru_cache(maxsize=8)  # the tasks of the suite ask for the same ones
def _known_layouts(recipe: Recipe, seeds: Sequence[int]) -> frozenset[int]:
    return frozenset(_layouts(recipe, seeds))


def _layouts(recipe: Recipe, seeds: Sequence[int]) -> Iterator[int]:
    chunk = max(1, _CHUNK_CELLS // recipe.area)
    for first in range(0, len(seeds), chunk):
        cells = recipe.bank(seeds[first : first + chunk]).cells
        yield from map(hash, cells.view(np.dtype((np.void, recipe.area))).tolist())
