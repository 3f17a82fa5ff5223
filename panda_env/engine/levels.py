"""Which mazes a task plays, and how a reset chooses among them."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.checks import one_of
from panda_env._util.compiled import Array
from panda_env._util.files import PathLike
from panda_env.errors import InputError, NoPathError
from panda_env.mazes.generation.recipe import Recipe, RecipeOptions
from panda_env.mazes.io.ends import Ends
from panda_env.mazes.io.exact import read_exact
from panda_env.mazes.io.loading import LAYOUTS, MazeLike, as_maze
from panda_env.mazes.maze import Maze, has_thin_walls
from panda_env.mazes.seeds import Seeds, as_seeds, is_endless

ORDERS = ("random", "in_turn")
MAX_ENTRIES = 1_000_000
_ENTRY_KEYS = (*Recipe._fields, "maze_seeds")

Entry = MazeLike | Mapping[str, Any]


class LevelOptions(RecipeOptions, total=False):
    """The arguments that decide which maze each episode is played in."""

    maze_seeds: Seeds | None
    """The mazes to draw from. By default, or with `"endless"`, every reset gives a new one."""
    maze: MazeLike | None
    """A `Maze`, a 0/1 grid or a file for every episode, in place of generated mazes."""
    mazes: Iterable[Entry] | PathLike | None
    """A mix to draw from, in place of generated mazes. An entry is a `Maze`, a grid, a file, a
    folder of files, or a dict of `size`, `generator`, `braid`, `ends` and `maze_seeds`."""
    order: str | None
    """`random` (the default), or `in_turn` to play `mazes` or `maze_seeds` round and round."""
    weights: ArrayLike | None
    """The odds of each entry of `mazes` or, without that, of `maze_seeds`."""


class Source(NamedTuple):
    """One given maze, or else the mazes of a recipe: those of `seeds`, or endless ones."""

    recipe: Recipe = Recipe()
    seeds: Sequence[int] | None = None
    maze: Maze | None = None
    file: str | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.recipe.size if self.maze is None else self.maze.shape

    @property
    def area(self) -> int:
        rows, cols = self.shape
        return rows * cols

    @property
    def maze_count(self) -> int:
        """0 if they are endless."""
        return 1 if self.maze else len(self.seeds or ())

    @property
    def is_thin(self) -> bool:
        return self.maze is None or has_thin_walls(self.maze)


@dataclass(frozen=True)
class Levels:
    recipe: Recipe = field(default_factory=Recipe)  # kept while given mazes stand in for it
    sources: tuple[Source, ...] = (Source(),)
    is_mix: bool = False  # the sources are the entries of `mazes`
    order: str = "random"
    weights: Array | None = field(default=None, compare=False)

    @property
    def maze(self) -> Maze | None:
        """The one maze that was given for every episode."""
        return None if self.is_mix else self.sources[0].maze

    @property
    def choices(self) -> int | None:
        """How many entries or seeds there are to order or to weigh, unless they are endless."""
        return len(self.sources) if self.is_mix else self.sources[0].maze_count or None

    def listed(self, seeds: Sequence[int]) -> list[Source]:
        """The sources, with these seeds in place of endless ones."""
        return [each if each.maze_count else each._replace(seeds=seeds) for each in self.sources]

    def maze_arguments(self) -> dict[str, Any]:
        """The options that give these mazes again, with no file or iterator among them."""
        entries: list[Any] = [
            each.maze or each.recipe.arguments() | {"maze_seeds": each.seeds}
            for each in self.sources
        ]
        return (
            {"mazes": entries} if self.is_mix else {"maze": self.maze} if self.maze else entries[0]
        )

    def arguments(self) -> dict[str, Any]:
        """The same, with their order and weights."""
        return self.maze_arguments() | {"order": self.order, "weights": self.weights}

    def changed(self, **options: Unpack[LevelOptions]) -> "Levels":
        """A copy with the given parts checked and replaced. Weights go with what they weighed."""
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        order, weights = given.pop("order", None), given.pop("weights", None)
        levels = self._with_mazes(**given) if given else self
        if given.keys() - Recipe._fields or order == "in_turn":
            levels = replace(levels, weights=None)
        if order is not None:
            levels = replace(levels, order=one_of("order", order, ORDERS))
        if levels.order == "in_turn" and levels.choices is None:
            raise InputError(
                "endless mazes cannot be played in turn: pass `maze_seeds` or `mazes`, "
                'or the `order` "random"'
            )
        return levels if weights is None else replace(levels, weights=levels._checked(weights))

    def refuse_unless_generated(self, **arguments: object) -> None:
        clashing = " and ".join(name for name, value in arguments.items() if value is not None)
        if clashing and self.is_mix:
            raise InputError(f"each entry of `mazes` has its own mazes, so {clashing} cannot apply")
        if clashing and self.maze is not None:
            raise InputError(f"a given maze is played in every episode, so {clashing} cannot apply")

    def _with_mazes(self, **given: Any) -> "Levels":
        if "mazes" in given or "maze" in given:
            is_mix = "mazes" in given
            sources = _mix(given.pop("mazes")) if is_mix else (given_source(given.pop("maze")),)
            levels = replace(self, sources=sources, is_mix=is_mix)
            levels.refuse_unless_generated(**given)
            return levels
        seeds = given.get("maze_seeds")
        if not (is_endless(seeds) or (self.is_mix and seeds is not None)):
            self.refuse_unless_generated(**given)
        source = _generated(Source(self.recipe, self.sources[0].seeds), given)
        return replace(self, recipe=source.recipe, sources=(source,), is_mix=False)

    def _checked(self, weights: Any) -> Array:
        if self.order == "in_turn":
            raise InputError('`weights` have no use when the `order` is "in_turn"')
        if self.choices is None or self.maze is not None:
            raise InputError("`weights` need `mazes` or `maze_seeds` to weigh")
        try:
            array = np.array(weights, np.float64)
        except (TypeError, ValueError, OverflowError):
            raise InputError("`weights` must be a list of numbers") from None
        if array.shape != (self.choices,):
            weighed = "entry of `mazes`" if self.is_mix else "of the `maze_seeds`"
            raise InputError(
                f"`weights` must have the length {self.choices:,}, one for each {weighed}, "
                f"not the shape {array.shape}"
            )
        for is_bad, fault in ((~np.isfinite(array), "not finite"), (array < 0, "negative")):
            if is_bad.any():
                raise InputError(f"weights[{is_bad.argmax()}] is {fault}: {array[is_bad][0]}")
        if not array.any():
            raise InputError("`weights` are all zero, so no maze can be drawn")
        return array


def given_source(given: Entry) -> Source:
    """The maze in a `Maze`, grid or file, provided that a panda has a way to go in it."""
    if isinstance(given, Mapping):  # the exact form, as a spec's JSON holds it
        maze = read_exact(json.dumps(given, default=repr), Ends(None, ()))
    else:
        maze = as_maze(given, cells=True)
    file = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    named = f"{file}: " if file else ""
    if maze.start in maze.goals:
        raise InputError(
            f"{named}the start {maze.start} is also a goal, so there is nothing to play"
        )
    if maze.distances[maze.start] < 0:
        raise NoPathError(f"{named}{NoPathError.from_start(maze.start)}")
    return Source(maze=maze, file=file)


def names_a_maze(text: str) -> bool:
    # Path.is_file would raise for a long row of a text.
    return text in LAYOUTS or os.path.isfile(text)  # noqa: PTH113


def _generated(source: Source, options: Mapping[str, Any]) -> Source:
    rest = dict(options)
    seeds = rest.pop("maze_seeds", None)
    if seeds is not None:
        source = source._replace(seeds=None if is_endless(seeds) else as_seeds(seeds))
    return source._replace(recipe=source.recipe.changed(**rest))


def _mix(given: Any) -> tuple[Source, ...]:
    is_one = isinstance(given, str | os.PathLike | Maze | Mapping)
    if not (is_one or isinstance(given, Iterable)):
        raise InputError(f"`mazes` must be a list of mazes or a folder, not {given!r}")
    entries = list(itertools.islice(_unfolded([given] if is_one else given), MAX_ENTRIES + 1))
    if not entries:
        raise InputError("`mazes` is empty: give at least one maze")
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"`mazes` has more than {MAX_ENTRIES:,} entries")
    return tuple(itertools.starmap(_entry, enumerate(entries)))


def _unfolded(entries: Iterable[Any]) -> Iterator[Any]:
    for entry in entries:
        path = Path(entry) if isinstance(entry, str | os.PathLike) else None
        if path is not None and path.is_dir():
            if not (files := sorted(file for file in path.glob("[!.]*") if file.is_file())):
                raise InputError(f"the folder {entry} in `mazes` is empty")
            yield from files
        elif path == Path("layouts") and not path.exists():
            yield from LAYOUTS
        else:
            yield entry


def _entry(index: int, entry: Any) -> Source:
    try:
        if not isinstance(entry, Mapping) or "thin_walls" in entry:
            return given_source(entry)
        for key in entry:
            one_of("key", key, _ENTRY_KEYS)
        return _generated(Source(), entry)
    except (InputError, NoPathError) as error:
        if isinstance(entry, str | os.PathLike):  # which the message names already
            raise
        raise type(error)(f"mazes[{index}]: {error}") from None
