"""The files of a run. The checkpoint is the truth: resuming drops the rows written after it."""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from panda_env._util.file_reading import blamed_on, check_version, reading
from panda_env._util.files import PathLike, atomic_path, write_text
from panda_env._util.stored_json import parse_json, shaped
from panda_env.agents.neat.agent import NeatAgent, from_data
from panda_env.errors import DamageError, InputError
from panda_env.mazes.generation.recipe import Recipe, stored_recipe
from panda_env.mazes.seeds import check_seed

CHECKPOINT, CHAMPION = "checkpoint.json", "champion.json"
HISTORY, REPLAYS = "history.csv", "replays.jsonl"
CHECKPOINT_VERSION = 1
REPLAYS_VERSION = 1
HISTORY_COLUMNS = (
    *("generation", "best_fitness", "mean_fitness", "solved", "mazes", "species", "attempt"),
    *("validation_success", "validation_ratio", "validation_efficiency"),
)

_ROW = [int, float, float, int, int, int, int, float, (float, None), float]
_GAME = re.compile("[FLR]+")


class Generation(NamedTuple):
    best: int  # the index of the generation's best panda
    games: list[list[str]]  # by panda, then by maze


class Replays(NamedTuple):
    recipe: Recipe
    maze_seeds: list[int]
    generations: list[Generation]


def holds_a_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in (CHECKPOINT, CHAMPION, HISTORY, REPLAYS))


def write_checkpoint(folder: Path, settings: dict[str, Any], state: dict[str, Any]) -> None:
    data = {
        "format": "panda-maze checkpoint",
        "version": CHECKPOINT_VERSION,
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


def start_replays(folder: Path, recipe: Recipe, maze_seeds: list[int], kept: int) -> None:
    """Write the header, and after it the first `kept` generations that the file holds."""
    header = {
        "format": "panda-maze replays",
        "version": REPLAYS_VERSION,
        "task": recipe.arguments(),
    }
    earlier = read_replays(folder, kept).generations if kept else []
    with atomic_path(folder / REPLAYS) as scratch, scratch.open("w", newline="\n") as file:
        file.write(json_line({**header, "maze_seeds": maze_seeds}))
        file.writelines(json_line(generation._asdict()) for generation in earlier)


def read_replays(folder: PathLike, generations: int) -> Replays:
    path = Path(folder) / REPLAYS
    with blamed_on(path, "file of replays"), path.open(encoding="utf-8-sig") as file:
        header = parse_json(file.readline(), {"version": object})
        check_version(header["version"], REPLAYS_VERSION)
        shaped(header, {"task": dict, "maze_seeds": [int]})
        seeds = [check_seed(seed) for seed in header["maze_seeds"]]
        known: dict[str, str] = {}  # most games repeat, and are kept once
        lines = itertools.islice(file, generations)
        kept = [_generation(line, len(seeds), known) for line in lines]
        if len(kept) < generations:
            raise DamageError(f"it ends after {len(kept)} of {generations} generations")
        return Replays(stored_recipe(header["task"]), seeds, kept)


def append_line(path: Path, line: str) -> None:
    with path.open("ab", buffering=0) as file:  # a single write, so that a kill leaves no half
        file.write(line.encode())


def json_line(data: Any) -> str:
    return json.dumps(data, separators=(",", ":")) + "\n"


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
