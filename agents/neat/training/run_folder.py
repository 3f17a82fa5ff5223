"""The files of a run. The checkpoint is the truth: resuming drops the rows written after it."""

import itertools
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from panda_env._util.files import PathLike, atomic_path, locked, naming, write_text
from panda_env._util.formats import blamed_on, check_version, reading
from panda_env._util.stored_json import parse_json, shaped
from panda_env.agents.neat.agent import NeatAgent, from_data
from panda_env.engine.task import Task
from panda_env.errors import DamageError, InputError, option
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import check_seed

CHECKPOINT, CHAMPION = "checkpoint.json", "champion.json"
HISTORY, REPLAYS = "history.csv", "replays.jsonl"
# The newest. A file that holds nothing new is still written as version 1.
CHECKPOINT_VERSION = 2
REPLAYS_VERSION = 2
HISTORY_COLUMNS = (
    *("generation", "best_fitness", "mean_fitness", "solved", "mazes", "species", "attempt"),
    *("validation_success", "validation_ratio", "validation_efficiency"),
)

_ROW = [int, float, float, int, int, int, int, float, (float, None), float]
_PLACE_IN_LINE = re.compile(r"( at)?: line \d+ column \d+ \(char \d+\)$")  # as json counts
_GAME = re.compile("[FLR]+")


class Generation(NamedTuple):
    best: int  # the index of the generation's best panda
    games: list[list[str]]  # by panda, then by maze


class Replays(NamedTuple):
    task: Task
    maze_seeds: list[int]  # given mazes are numbered from 1
    generations: list[Generation]

    def maze(self, seed: int) -> Maze:
        task = self.task
        given = task.sources[self.maze_seeds.index(seed)].maze if task.is_mix else None
        return given or task.recipe.maze(seed)


def holds_a_run(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists()


def refuse_taken(folder: Path) -> None:
    """Raise if a new run would overwrite anything of worth."""
    if holds_a_run(folder):
        raise InputError(
            f"{folder} already holds a run: continue it with {option('resume', True)}, or choose another"
        )
    for name in (CHAMPION, HISTORY, REPLAYS):
        if (folder / name).exists() and not (name == REPLAYS and _is_bare(folder / name)):
            raise InputError(
                f"{folder} already holds a {name}, and no {CHECKPOINT} to continue from: "
                "choose another folder"
            )


@contextmanager
def claimed(folder: Path | None, resume: bool) -> Iterator[None]:
    """Be the only writer of a run's folder, from before its checkpoint is read."""
    if folder is None:
        yield
        return
    with locked(folder):
        if not resume:
            refuse_taken(folder)
        yield


def version_for(task: dict[str, Any]) -> int:
    """Of a file that holds this task. Version 1 knows a size, a generator and a braid."""
    return 1 if task.keys() <= {"size", "generator", "braid"} else 2


def version_of(settings: dict[str, Any]) -> int:
    """Of a file that holds these settings."""
    return 2 if "fitness" in settings else version_for(settings["task"])


def write_checkpoint(folder: Path, settings: dict[str, Any], state: dict[str, Any]) -> None:
    data = {
        "format": "panda-maze checkpoint",
        "version": version_of(settings),
        "settings": settings,
        **state,
    }
    write_text(folder / CHECKPOINT, json_line(data))


@contextmanager
def reading_checkpoint(folder: PathLike) -> Iterator[dict[str, Any]]:
    """Yield the checkpoint's data. An `InputError` in the block is blamed on the file."""
    path = Path(folder) / CHECKPOINT
    if not path.is_file():
        raise InputError(f"{folder} is not a run: it has no {CHECKPOINT}")
    with reading(path, "checkpoint") as text:
        data = parse_json(text, {"version": object})
        check_version(data["version"], CHECKPOINT_VERSION)
        yield shaped(data, {"settings": dict, "history": [_ROW], "champion": (dict, None)})


def history_in(checkpoint: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(HISTORY_COLUMNS, row, strict=True)) for row in checkpoint["history"]]


def champion_in(checkpoint: dict[str, Any]) -> NeatAgent:
    champion = from_data(checkpoint["champion"])
    generation = champion.metadata["panda_maze"].get("generation")
    if type(generation) is not int or not 1 <= generation <= len(checkpoint["history"]):
        raise DamageError(f"its history has no generation {generation!r}, the champion's")
    return champion


def start_replays(folder: Path, task: Task, maze_seeds: list[int], kept: int) -> bool:
    """Write the header, and after it the first `kept` generations that the file holds.

    False if it does not hold them. A line's place is its generation, so none can be added then.
    """
    header = {
        "format": "panda-maze replays",
        "version": version_for(data := task.to_dict()),
        "task": data,
    }
    try:
        earlier = read_replays(folder, kept).generations if kept else []
        if len(earlier) < kept:
            raise InputError(_shortfall(folder, len(earlier), kept))
    except InputError as error:
        warnings.warn(f"{error}; the run goes on, and adds no replays", stacklevel=1)
        return False
    with atomic_path(folder / REPLAYS) as scratch, scratch.open("w", newline="\n") as file:
        file.write(json_line({**header, "maze_seeds": maze_seeds}))
        file.writelines(json_line(generation._asdict()) for generation in earlier)
    return True


def remaining_replays(folder: PathLike, generations: int) -> Replays | None:
    """As many generations as are left of a file that was cut or removed, with a warning."""
    path = Path(folder) / REPLAYS
    replays = read_replays(folder, generations) if path.exists() and not _is_bare(path) else None
    if (found := len(replays.generations) if replays else 0) < generations:
        warnings.warn(_shortfall(folder, found, generations), stacklevel=1)
    return replays if found else None


def read_replays(folder: PathLike, generations: int) -> Replays:
    """At most this many generations: fewer, if the file was cut."""
    path = Path(folder) / REPLAYS
    with blamed_on(path, "file of replays"), path.open(encoding="utf-8-sig") as file:
        header = parse_json(file.readline(), {"version": object})
        check_version(header["version"], REPLAYS_VERSION)
        shaped(header, {"task": dict, "maze_seeds": [int]})
        seeds = [check_seed(seed) for seed in header["maze_seeds"]]
        task = Task.from_dict(header["task"], "train")
        if task.is_mix and len(task.sources) != len(seeds):
            raise DamageError("it does not hold a maze for each of its maze_seeds")
        known: dict[str, str] = {}  # most games repeat, and are kept once
        kept = []
        for number, line in enumerate(itertools.islice(file, generations), start=2):
            try:
                kept.append(_generation(line, len(seeds), known))
            except DamageError as error:
                if line.endswith("\n"):
                    cause = _PLACE_IN_LINE.sub("", str(error))
                    raise DamageError(f"line {number}: {cause}") from None
        return Replays(task, seeds, kept)


def append_line(path: Path, line: str) -> None:
    with naming(path), path.open("ab") as file:  # buffered, so that a short write is an error
        file.write(line.encode())


def json_line(data: Any) -> str:
    return json.dumps(data, separators=(",", ":")) + "\n"


def _is_bare(replays: Path) -> bool:
    """Whether the file has its header at most."""
    with blamed_on(replays, "file of replays"), replays.open("rb") as file:
        file.readline()
        return not file.read(1)


def _shortfall(folder: PathLike, found: int, generations: int) -> str:
    path = Path(folder) / REPLAYS
    if not path.exists():
        return f"{path} is missing"
    return f"{path} ends after {found:,} of {generations:,} generations"


def _generation(line: str, mazes: int, known: dict[str, str]) -> Generation:
    data = parse_json(line, {"best": int, "games": [[str]]})
    games = [[known.setdefault(game, game) for game in panda] for panda in data["games"]]
    if not 0 <= data["best"] < len(games):
        raise DamageError(f"a generation has no panda {data['best']!r}")
    if not mazes or any(
        len(panda) != mazes or not all(map(_GAME.fullmatch, panda)) for panda in games
    ):
        raise DamageError(f"each panda needs {mazes} games of the letters F, L and R")
    return Generation(data["best"], games)
