"""Training and test splits: what a learner was trained on, and keeping the test mazes out of it."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from panda_env._util.formats import check_version, convert
from panda_env._util.jit import Array
from panda_env.agents.base import Agent, BuiltInAgent
from panda_env.engine.levels import Source
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.mazes.cells import EAST, SOUTH
from panda_env.mazes.generation.recipe import Recipe, stored_recipe
from panda_env.mazes.maze import Maze, cell_bytes
from panda_env.mazes.seeds import TEST_SEEDS, as_seeds, format_seeds

_PLACE = "metadata.panda_maze"
# The published tasks, whose test mazes are known by their inner walls, whatever their ends.
_PUBLISHED = (
    *(Recipe((side, side)) for side in (10, 20)),
    *(Recipe((side, side), "wilson", braid) for side in (10, 20) for braid in (0.0, 0.5)),
    Recipe((15, 15), "prim"),
)


class Learner(BuiltInAgent):
    """An agent that was trained, and whose `metadata` says on what."""

    metadata: dict[str, Any]


class SeenMazes(NamedTuple):
    """Generated mazes, known by their seeds."""

    use: str  # "trained" or "chosen"
    recipe: Recipe
    seeds: Sequence[int]


class SeenLayouts(NamedTuple):
    """Given mazes of one shape."""

    use: str
    shape: tuple[int, int]
    digests: frozenset[str]


class SeenEndless(NamedTuple):
    """Mazes that were drawn anew for each episode, and whose seeds were not kept."""

    recipe: Recipe
    episodes: int


Seen = SeenMazes | SeenLayouts | SeenEndless


def layout_digest(cells: Array) -> str:
    """A short hash of a maze's uint8 cells, flat or `(rows, cols)`."""
    return hashlib.sha256(cells.tobytes()).hexdigest()[:16]


def seeds_entry(recipe: Recipe, seeds: Sequence[int]) -> dict[str, Any]:
    """An entry of `trained_on` or `chosen_on`, for generated mazes."""
    return {"task": recipe.arguments(), "seeds": format_seeds(seeds)}


def given_entries(mazes: Sequence[Maze]) -> list[dict[str, Any]]:
    """The entries of `trained_on` or `chosen_on` for given mazes, one for each shape."""
    digests: dict[tuple[int, int], list[str]] = {}
    for maze in mazes:
        digests.setdefault(maze.shape, []).append(layout_digest(cell_bytes(maze)))
    return [{"size": list(shape), "layouts": own} for shape, own in digests.items()]


def training_entries(task: Task, episodes: int) -> dict[str, Any]:
    """The metadata of a learner that trained for this many episodes on `task`."""
    weights = task.weights if task.is_mix else None
    ratios = np.ones(len(task.sources)) if weights is None else weights / weights.max()
    counts = np.ceil(episodes * ratios / ratios.sum()).astype(int).tolist()
    played = [(each, count) for each, count in zip(task.sources, counts, strict=True) if count]
    generated = [seeds_entry(each.recipe, each.seeds) for each, _ in played if each.seeds]
    return {
        "trained_on": generated + given_entries([each.maze for each, _ in played if each.maze]),
        "endless": [
            {"task": each.recipe.arguments(), "episodes": count}
            for each, count in played
            if not each.maze_count
        ],
    }


def seen_mazes(agent: Agent) -> list[SeenMazes]:
    return [each for each in _seen_by(agent) if isinstance(each, SeenMazes)]


def seen_layouts(agent: Agent) -> list[SeenLayouts]:
    return [each for each in _seen_by(agent) if isinstance(each, SeenLayouts)]


def seen_endless(agent: Agent) -> list[SeenEndless]:
    return [each for each in _seen_by(agent) if isinstance(each, SeenEndless)]


def _seen_by(agent: Agent) -> list[Seen]:
    return _seen(_ours(agent.metadata)) if isinstance(agent, Learner) else []


class _Generated(msgspec.Struct):
    task: dict[str, Any]
    seeds: str


class _Given(msgspec.Struct):
    size: tuple[int, int]
    layouts: list[str]


class _Endless(msgspec.Struct):
    task: dict[str, Any]
    episodes: int


class _Ours(msgspec.Struct):
    """What we read of a learner's `metadata["panda_maze"]`, which may hold more."""

    observation: str | msgspec.UnsetType = msgspec.UNSET
    trained_on: list[dict[str, Any]] = []  # each is `_Generated` or `_Given`, with no tag
    chosen_on: list[dict[str, Any]] = []
    endless: list[_Endless] = []


def check_metadata(metadata: Mapping[str, Any], newest: int) -> str | None:
    """Refuse metadata that is damaged or too new. Returns the observation that it names, if any."""
    given = convert(metadata.get("panda_maze", {}), dict[str, Any], _PLACE)
    check_version(given.get("version", 1), newest)
    _seen(ours := _ours(metadata))
    return None if ours.observation is msgspec.UNSET else ours.observation


def _ours(metadata: Mapping[str, Any]) -> _Ours:
    return convert(metadata.get("panda_maze", {}), _Ours, _PLACE)


def _seen(ours: _Ours) -> list[Seen]:
    seen: list[Seen] = []
    for use, entries in (("trained", ours.trained_on), ("chosen", ours.chosen_on)):
        for index, entry in enumerate(entries):
            place = f"{_PLACE}.{use}_on[{index}]"
            if "layouts" in entry:
                given = convert(entry, _Given, place)
                seen.append(SeenLayouts(use, given.size, frozenset(given.layouts)))
            else:
                made = convert(entry, _Generated, place)
                seen.append(SeenMazes(use, stored_recipe(made.task), as_seeds(made.seeds)))
    return seen + [SeenEndless(stored_recipe(each.task), each.episodes) for each in ours.endless]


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
        alike = (each for seed in TEST_SEEDS for each in source.recipe.equivalent_seeds(seed))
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
