"""Training and test splits: what a learner was trained on, and its overlap with scored mazes."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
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
_BLOCKS = Recipe((13, 13), "blocks")  # known as whole levels, since many have few walls or none
# Layouts repeat across seeds only in small mazes, and of those this covers a million or more.
_MAX_CELLS_CARVED = 16_000_000
_CHUNK_CELLS = 1_000_000
_MAX_REPEATING_POSTS = 63  # the inner corners of walls; from 9 × 9 on, drawn mazes do not repeat
_STAND_IN_SEEDS = 2**52  # and upward, for endless mazes whose own seeds are not known


class Learner(BuiltInAgent):
    """An agent that was trained, and whose `metadata` says on what."""

    metadata: dict[str, Any]


def layout_digest(cells: bytes) -> str:
    """A short hash of a maze's cells, a byte each."""
    return hashlib.sha256(cells).hexdigest()[:16]


def seeds_entry(recipe: Recipe, seeds: Sequence[int]) -> dict[str, Any]:
    """An entry of `trained_on` or `chosen_on`, for generated mazes."""
    return {"task": recipe.arguments(), "seeds": format_seeds(seeds)}


def given_entries(mazes: Sequence[Maze]) -> list[dict[str, Any]]:
    """The entries of `trained_on` or `chosen_on` for given mazes, one for each shape."""
    digests: dict[tuple[int, int], list[str]] = {}
    for maze in mazes:
        digests.setdefault(maze.shape, []).append(layout_digest(cell_bytes(maze).tobytes()))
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


class _Generated(msgspec.Struct):
    task: dict[str, Any]
    seeds: str


class _Given(msgspec.Struct):
    size: tuple[int, int]
    layouts: frozenset[str]


class _Endless(msgspec.Struct):
    task: dict[str, Any]
    episodes: int


class _Ours(msgspec.Struct):
    """What we read of a learner's `metadata["panda_maze"]`, which may hold more."""

    observation: str | list[str] | msgspec.UnsetType = msgspec.UNSET
    trained_on: list[dict[str, Any]] = []  # each is `_Generated` or `_Given`, with no tag
    chosen_on: list[dict[str, Any]] = []
    endless: list[_Endless] = []


class _Seen(NamedTuple):
    generated: list[tuple[str, Recipe, Sequence[int]]]  # "trained" or "chosen", and on which seeds
    given: list[_Given]
    endless: list[tuple[Recipe, int]]  # with the number of episodes, whose seeds were not kept


def check_metadata(metadata: Mapping[str, Any], newest: int) -> Any:
    """Refuse metadata that is damaged or too new. Returns the observation that it names, if any."""
    ours = convert(metadata.get("panda_maze", {}), dict[str, Any], _PLACE)
    check_version(ours.get("version", 1), newest)
    _parse(metadata)
    return ours.get("observation")


def seen_by(agent: Agent) -> _Seen:
    """The mazes that it was trained or chosen on, as far as its metadata says."""
    return _parse(agent.metadata if isinstance(agent, Learner) else {})


def _parse(metadata: Mapping[str, Any]) -> _Seen:
    ours = convert(metadata.get("panda_maze", {}), _Ours, _PLACE)
    generated, given = [], []
    for use, entries in (("trained", ours.trained_on), ("chosen", ours.chosen_on)):
        for index, entry in enumerate(entries):
            place = f"{_PLACE}.{use}_on[{index}]"
            if "layouts" in entry:
                given.append(convert(entry, _Given, place))
            else:
                made = convert(entry, _Generated, place)
                generated.append((use, stored_recipe(made.task), as_seeds(made.seeds)))
    endless = [(stored_recipe(each.task), each.episodes) for each in ours.endless]
    return _Seen(generated, given, endless)


def trained_seeds(runs: Sequence[Agent], recipe: Recipe, most: int) -> list[int]:
    """Those of a learner's first training mazes of this kind that every other run has too."""
    first, *others = (
        [
            seed
            for use, kind, seeds in seen_by(run).generated
            if (use, kind) == ("trained", recipe)
            for seed in seeds[:most]
        ]
        for run in runs
    )
    shared = set(first).intersection(*others)
    return [seed for seed in first if seed in shared]


def train_seeds_overlaps(seeds: Sequence[int], sources: Sequence[Source]) -> Iterator[str]:
    """A warning if these seeds, in each source's own recipe, give some of its mazes."""
    generated = [source for source in sources if source.maze is None]
    if count := sum(_count_seen([source], source.recipe, seeds) for source in generated):
        total = sum(source.maze_count for source in sources)
        yield f"{count:,} of the {total:,} mazes have the layout of a training maze in train_seeds"


def learner_overlaps(name: str, agent: Agent, sources: Sequence[Source]) -> Iterator[str]:
    """A warning for each kind of maze that the agent has seen and that `sources` hold too."""
    seen, total = seen_by(agent), sum(source.maze_count for source in sources)
    of_all = f"of the {total:,} mazes"
    for use, recipe, seeds in seen.generated:
        if count := _count_seen(sources, recipe, seeds):
            yield f"{name} was {use} on the layout of {count:,} {of_all}"
    if count := sum(_count_endless(sources, *each) for each in seen.endless):
        about = f"about {min(count, total):,}"
        yield f"{name} was trained on endless mazes, and so on the layout of {about} {of_all}"
    if count := sum(_count_given(source, each) for source in sources for each in seen.given):
        yield f"{name} was trained on the layout of {count:,} {of_all}"


def _count_seen(sources: Sequence[Source], recipe: Recipe, seen: Sequence[int]) -> int:
    """How many mazes of the sources have the layout of one of a recipe's `seen` mazes."""
    alike = [
        source
        for source in sources
        if source.shape == recipe.size and (source.maze or source.recipe.ends == recipe.ends)
    ]
    if not alike:
        return 0
    known = _layout_hashes(recipe, seen[: max(1, _MAX_CELLS_CARVED // recipe.area)])
    members, count = seen if isinstance(seen, range) else set(seen), 0
    for source in alike:
        if source.maze is not None:
            count += hash(next(_levels(source))) in known
            continue
        same_seeds = members if source.recipe == recipe else ()
        count += sum(
            hash(cells) in known or any(one in same_seeds for one in recipe.equivalent_seeds(seed))
            for seed, cells in zip(source.seeds or (), _levels(source), strict=True)
        )
    return count


def _count_endless(sources: Sequence[Source], recipe: Recipe, episodes: int) -> int:
    """An estimate, from as many other mazes of the same kind."""
    rows, cols = recipe.size
    if (rows - 1) * (cols - 1) > _MAX_REPEATING_POSTS or episodes < 1:
        return 0
    return _count_seen(sources, recipe, range(_STAND_IN_SEEDS, _STAND_IN_SEEDS + episodes))


def _count_given(source: Source, seen: _Given) -> int:
    if source.shape != seen.size:
        return 0
    return sum(layout_digest(cells) in seen.layouts for cells, _ in _layouts(source))


@lru_cache(maxsize=8)  # the tasks of the suite ask for the same ones
def _layout_hashes(recipe: Recipe, seeds: Sequence[int]) -> frozenset[int]:
    return frozenset(map(hash, _levels(Source(recipe, seeds))))


def _levels(source: Source) -> Iterator[Hashable]:
    """`_layouts`, and in block mazes the start too, as many of those have few walls or none."""
    for cells, start in _layouts(source):
        yield cells if source.is_thin else (cells, start)


def _layouts(source: Source) -> Iterator[tuple[bytes, int]]:
    """The cells of each of its mazes, and the index of its start."""
    if (maze := source.maze) is not None:
        yield cell_bytes(maze).tobytes(), maze.start[0] * maze.shape[1] + maze.start[1]
    seeds, chunk = source.seeds or (), max(1, _CHUNK_CELLS // source.area)
    for first in range(0, len(seeds), chunk):
        cells, _, meta = source.recipe.bank(seeds[first : first + chunk])
        layouts = cells.view(np.dtype((np.void, source.area))).tolist()
        yield from zip(layouts, meta["start"].tolist(), strict=True)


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
    if source.shape == _BLOCKS.size and not source.is_thin:
        return _test_levels().get(source.maze)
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


@cache
def _test_levels() -> dict[Maze, int]:
    bank = _BLOCKS.bank(TEST_SEEDS)
    return {bank.generated(place): seed for place, seed in enumerate(TEST_SEEDS)}


def _inner_walls(cells: Array) -> bytes:
    return _packed(cells[:, :-1] >> EAST & 1, cells[:-1] >> SOUTH & 1)


def _packed(east: Array, south: Array) -> bytes:
    return np.packbits(np.append(east, south)).tobytes()
