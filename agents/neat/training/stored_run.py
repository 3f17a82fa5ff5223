"""What NEAT adds to a run's folder, its replays, and the reading of a run to show it."""

import itertools
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

from panda_env._util.files import PathLike
from panda_env._util.formats import blamed_on, convert, parse_json
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.runs.folder import ended_history, json_line, reading_checkpoint
from panda_env.agents.runs.learner import SHARED_COLUMNS, Checkpoint, History
from panda_env.engine.task import Task
from panda_env.errors import DamageError, InputError
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import check_seed

REPLAYS = "replays.jsonl"
REPLAYS_VERSION = 2  # the newest. A file that holds nothing new is still written as version 1
COLUMNS: dict[str, Any] = {
    "generation": int,
    **dict.fromkeys(("best_fitness", "mean_fitness"), float),
    **dict.fromkeys(("solved", "mazes", "species", "attempt"), int),
    **SHARED_COLUMNS,
}

_PLACE_IN_LINE = re.compile(r"( at)?: line \d+ column \d+ \(char \d+\)$")  # as json counts
_ACTIONS = re.compile("[FLR]+")


class _Champion(TypedDict):
    champion: dict[str, Any] | None


class _ShownSettings(TypedDict):
    task: dict[str, Any]
    replays: bool


class _ReplaysFormat(TypedDict):
    format: Literal["panda-maze replays"]


class _ReplaysHeader(TypedDict):
    task: dict[str, Any]
    maze_seeds: list[int]


class _ReplaysLine(TypedDict):
    best: int
    games: list[list[str]]


class GenerationReplays(NamedTuple):
    best: int  # the index of the generation's best genome
    games: list[list[str]]  # each episode's actions, by genome and then by maze


class Replays(NamedTuple):
    task: Task
    maze_seeds: list[int]  # given mazes are numbered from 1
    generations: list[GenerationReplays]

    def maze(self, seed: int) -> Maze:
        task = self.task
        given = task.sources[self.maze_seeds.index(seed)].maze if task.is_mix else None
        return given or task.recipe.maze(seed)


class StoredRun(NamedTuple):
    """What a timelapse or a web page shows of a run."""

    task: Task
    champion: NeatAgent
    champion_attempt: int
    history: History
    replays: Replays | None


class ReplayLog:
    """replays.jsonl of a run that has this many generations so far."""

    name = REPLAYS

    def __init__(
        self, folder: Path, generations: int, header: Replays, latest: Callable[[], Any]
    ) -> None:
        self._path, self._generations = folder / REPLAYS, generations
        self._header, self._latest = header, latest

    def so_far(self) -> bytes:
        """The stored header and a line for each generation, or nothing if any is lost.

        A line's position is its generation, so no line can be added after a gap.
        """
        path, count = self._path, self._generations
        if not count:
            task = self._header.task.to_dict()
            header = {"format": "panda-maze replays", "version": version_for(task), "task": task}
            return json_line({**header, "maze_seeds": self._header.maze_seeds}).encode()
        try:
            if (found := len(read_replays(path.parent, count).generations)) < count:
                raise InputError(_shortfall(path, found, count))
        except InputError as error:
            warnings.warn(f"{error}; the run goes on, and adds no replays", stacklevel=1)
            return b""
        with path.open(encoding="utf-8-sig") as file:
            lines = (line.rstrip("\n") + "\n" for line in itertools.islice(file, 1 + count))
            return "".join(lines).encode()

    def latest(self) -> bytes:
        return json_line(self._latest()).encode()


def version_for(task: dict[str, Any]) -> int:
    """Of a file that holds this task. Version 1 knows a size, a generator and a braid."""
    return 1 if task.keys() <= {"size", "generator", "braid"} else 2


def champion_in(checkpoint: Checkpoint) -> NeatAgent:
    champion = NeatAgent.from_dict(convert(checkpoint, _Champion)["champion"])
    generation = champion.metadata["panda_maze"].get("generation")
    if type(generation) is not int or not 1 <= generation <= len(checkpoint["history"]):
        raise DamageError(f"its history has no generation {generation!r}, the champion's")
    return champion


def read_run(folder: PathLike) -> StoredRun:
    """Of replays that were cut or removed, it has the generations that are left, and warns."""
    with reading_checkpoint(folder, "neat") as checkpoint:
        settings = convert(checkpoint["settings"], _ShownSettings, "settings")
        task = Task.from_dict(settings["task"], "train")
        if task.variants:
            raise InputError(
                f"its task has {task.variants[0]}, and the timelapse and the page show no variant: "
                "use `record` to see the champion"
            )
        history, champion = ended_history(checkpoint, COLUMNS), champion_in(checkpoint)
    attempt = history[champion.metadata["panda_maze"]["generation"] - 1]["attempt"]
    replays, found, path = None, 0, Path(folder) / REPLAYS
    if settings["replays"]:
        if path.exists() and _first_lines(path)[1]:
            replays = read_replays(folder, len(history))
            found = len(replays.generations)
        if found < len(history):
            warnings.warn(_shortfall(path, found, len(history)), stacklevel=1)
    return StoredRun(task, champion, attempt, history, replays if found else None)


def read_replays(folder: PathLike, generations: int) -> Replays:
    """At most this many generations: fewer, if the file was cut."""
    path = Path(folder) / REPLAYS
    with blamed_on(path, "file of replays"), path.open(encoding="utf-8-sig") as file:
        header = parse_json(file.readline(), _ReplaysHeader, REPLAYS_VERSION)
        seeds = [check_seed(seed) for seed in header["maze_seeds"]]
        task = Task.from_dict(header["task"], "train")
        if task.is_mix and len(task.sources) != len(seeds):
            raise DamageError("it does not hold a maze for each of its maze_seeds")
        interned: dict[str, str] = {}  # most episodes repeat, and are kept once
        kept = []
        for number, line in enumerate(itertools.islice(file, generations), start=2):
            try:
                kept.append(_parse_generation(line, len(seeds), interned))
            except DamageError as error:
                if line.endswith("\n"):
                    cause = _PLACE_IN_LINE.sub("", str(error))
                    raise DamageError(f"line {number}: {cause}") from None
        return Replays(task, seeds, kept)


def _parse_generation(line: str, mazes: int, interned: dict[str, str]) -> GenerationReplays:
    data = parse_json(line, _ReplaysLine)
    episodes = [[interned.setdefault(each, each) for each in genome] for genome in data["games"]]
    if not 0 <= data["best"] < len(episodes):
        raise DamageError(f"a generation has no genome {data['best']!r}")
    if not mazes or any(
        len(genome) != mazes or not all(map(_ACTIONS.fullmatch, genome)) for genome in episodes
    ):
        raise DamageError(f"each genome needs {mazes} episodes of the letters F, L and R")
    return GenerationReplays(data["best"], episodes)


def _first_lines(replays: Path) -> tuple[bytes, bytes]:
    """The header, and the first byte after it."""
    with blamed_on(replays, "file of replays"), replays.open("rb") as file:
        return file.readline(), file.read(1)


def is_only_a_header(replays: Path) -> bool:
    """As the first release left it when a run failed before its first checkpoint."""
    header, more = _first_lines(replays)
    try:
        return not more and bool(parse_json(header.decode(errors="replace"), _ReplaysFormat))
    except DamageError:
        return not header


def _shortfall(replays: Path, found: int, generations: int) -> str:
    if not replays.exists():
        return f"{replays} is missing"
    return f"{replays} ends after {found:,} of {generations:,} generations"
