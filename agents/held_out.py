"""Keeping the test mazes out of training."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from panda_env._util.compiled import Array
from panda_env.engine.levels import Source
from panda_env.errors import InputError
from panda_env.mazes.cells import EAST, SOUTH
from panda_env.mazes.generation.recipe import Recipe
from panda_env.mazes.maze import cell_bytes
from panda_env.mazes.seeds import TEST_SEEDS

# The published tasks, whose test mazes are known by their inner walls, whatever their ends.
_PUBLISHED = (
    *(Recipe((side, side)) for side in (10, 20)),
    *(Recipe((side, side), "wilson", braid) for side in (10, 20) for braid in (0.0, 0.5)),
    Recipe((15, 15), "prim"),
)


def refuse_test_mazes(sources: Sequence[Source], is_mix: bool) -> None:
    for index, source in enumerate(sources):
        if (seed := find_test_seed(source)) is not None:
            twin = "" if seed in TEST_SEEDS else f" (it has the walls of maze {seed % 2**32:,})"
            place = source.file or f"mazes[{index}]" * is_mix
            raise InputError(
                f"{place}: " * bool(place)
                + f"maze {seed:,} is a test maze{twin}, and nothing is trained on those"
            )


def find_test_seed(source: Source) -> int | None:
    """One of its seeds that gives a test maze, or the seed of the test maze that it is."""
    if source.maze is None:
        seeds = source.seeds if isinstance(source.seeds, range) else set(source.seeds or ())
        alike = (each for seed in TEST_SEEDS for each in source.recipe.seeds_alike(seed))
        return next((seed for seed in alike if seed in seeds), None)
    rows, cols = source.shape
    size = source.shape if source.is_thin else ((rows - 1) / 2, (cols - 1) / 2)
    if not any(recipe.size == size for recipe in _PUBLISHED):
        return None
    if source.is_thin:
        return _test_layouts(size).get(_inner_walls(cell_bytes(source.maze)))
    is_wall = source.maze.blocked  # as text or a picture, each wall is a square
    return _test_layouts(size).get(_packed(is_wall[1::2, 2:-1:2], is_wall[2:-1:2, 1::2]))


@cache
def _test_layouts(size: tuple[int, int]) -> dict[bytes, int]:
    return {
        _inner_walls(cells): seed
        for recipe in _PUBLISHED
        if recipe.size == size
        for seed, cells in zip(
            TEST_SEEDS, recipe.bank(TEST_SEEDS).cells.reshape(-1, *recipe.size), strict=True
        )
    }


def _inner_walls(cells: Array) -> bytes:
    return _packed(cells[:, :-1] >> EAST & 1, cells[:-1] >> SOUTH & 1)


def _packed(east: Array, south: Array) -> bytes:
    return np.packbits(np.append(east, south)).tobytes()
