"""Where a task's mazes come from: given ones, files and folders, or a recipe with its seeds."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from panda_env._util.checks import one_of
from panda_env.errors import InputError, NoPathError, option
from panda_env.mazes.generation.recipe import Recipe
from panda_env.mazes.loading import LAYOUTS, MazeLike, as_maze, is_path
from panda_env.mazes.maze import Maze, has_thin_walls, maze_from_dict
from panda_env.mazes.seeds import as_seeds, is_endless

MAX_ENTRIES = 1_000_000

Entry = MazeLike | Mapping[str, Any]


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
        return self.recipe.is_thin if self.maze is None else has_thin_walls(self.maze)

    def entry(self) -> Maze | dict[str, Any]:
        """The entry of `mazes` that gives this source again, with no file or iterator in it."""
        seeds = {} if self.seeds is None else {"maze_seeds": self.seeds}
        return self.maze or self.recipe.arguments() | seeds


def given_source(given: Entry) -> Source:
    """The maze in a `Maze`, a grid, a file or its JSON data, provided that it can be played."""
    maze = maze_from_dict(given) if isinstance(given, Mapping) else as_maze(given, cells=True)
    file = os.fspath(given) if is_path(given) else None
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
    return text in LAYOUTS or not is_path(text) or os.path.isfile(text)  # noqa: PTH113


def check_seeds(name: str, given: Any) -> Sequence[int] | None:
    """`None` stands for endless mazes."""
    return None if given is None or is_endless(given) else as_seeds(given, name)


def check_mix(name: str, given: Any) -> tuple[Source, ...]:
    is_one = isinstance(given, str | os.PathLike | Maze | Mapping)
    if not (is_one or isinstance(given, Iterable)):
        raise InputError(f"{option('mazes')} must be a list of mazes or a folder, not {given!r}")
    entries = list(itertools.islice(_unfolded([given] if is_one else given), MAX_ENTRIES + 1))
    if not entries:
        raise InputError(f"{option('mazes')} is empty: give at least one maze")
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"{option('mazes')} has more than {MAX_ENTRIES:,} entries")
    return tuple(itertools.starmap(_entry, enumerate(entries)))


def _unfolded(entries: Iterable[Any]) -> Iterator[Any]:
    for entry in entries:
        path = Path(entry) if is_path(entry) else None
        if path is not None and path.is_dir():
            if not (files := sorted(file for file in path.glob("[!.]*") if file.is_file())):
                raise InputError(f"the folder {entry} in {option('mazes')} is empty")
            yield from files
        elif path == Path("layouts") and not path.exists():
            yield from LAYOUTS
        else:
            yield entry


def _entry(index: int, entry: Any) -> Source:
    try:
        if not isinstance(entry, Mapping) or "thin_walls" in entry:
            return given_source(entry)
        recipe = {one_of("key", key, [*Recipe._fields, "maze_seeds"]): entry[key] for key in entry}
        seeds = check_seeds("maze_seeds", recipe.pop("maze_seeds", None))
        return Source(Recipe().changed(**recipe), seeds)
    except (InputError, NoPathError) as error:
        if is_path(entry):  # which the message names already
            raise
        raise type(error)(f"mazes[{index}]: {error}") from None
