"""Whether the mazes that an agent is scored on were among those that it learnt from."""

from collections.abc import Iterator, Sequence

import numpy as np

from panda_env.engine.task import Task
from panda_env.mazes.generation.recipe import Recipe
from panda_env.mazes.maze import cell_bytes

# Layouts repeat across seeds only in small mazes, and of those this covers a million or more.
_MAX_CELLS_CARVED = 16_000_000
_CELLS_AT_ONCE = 1_000_000


def count_seen(task: Task, seeds: Sequence[int], recipe: Recipe, seen: Sequence[int]) -> int:
    """How many of a task's `seeds`, or its one given maze, have the layout of a `seen` maze."""
    if recipe.size != task.shape:
        return 0
    carved = seen[: max(1, _MAX_CELLS_CARVED // recipe.area)]
    known = set(_layouts(recipe, carved))
    if task.maze is not None:
        return int(hash(cell_bytes(task.maze).tobytes()) in known)
    same_seeds = (seen if isinstance(seen, range) else set(seen)) if recipe == task.recipe else ()
    scored = zip(seeds, _layouts(task.recipe, seeds), strict=True)
    return sum(layout in known or seed in same_seeds for seed, layout in scored)


def _layouts(recipe: Recipe, seeds: Sequence[int]) -> Iterator[int]:
    batch = max(1, _CELLS_AT_ONCE // recipe.area)
    for first in range(0, len(seeds), batch):
        cells = recipe.bank(seeds[first : first + batch]).cells
        yield from map(hash, cells.view(np.dtype((np.void, recipe.area))).ravel().tolist())
