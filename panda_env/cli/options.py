"""The options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from panda_env.errors import InputError
from panda_env.mazes.cells import Position
from panda_env.mazes.generation.bank import GENERATORS
from panda_env.mazes.io.loading import THRESHOLD

Size = Annotated[
    str | None, Option(metavar="N|RxC", help="10 (the default), or rows by columns: 8x12.")
]
Generator = Annotated[
    str | None, Option(metavar="NAME", help=f"{', '.join(GENERATORS)}; the first by default.")
]
Braid = Annotated[
    float | None, Option(metavar="SHARE", help="Open this share of dead ends into loops.")
]
MazeFile = Annotated[Path | None, Option(metavar="FILE", help="Play in this text or picture maze.")]
Start = Annotated[str | None, Option(metavar="R,C", help="The start in a maze file, from 0.")]
Goal = Annotated[str | None, Option(metavar="R,C", help="The goal in a maze file, from 0.")]
Wall = Annotated[str | None, Option(metavar="CHARS", help="The wall symbols of a text maze.")]
Threshold = Annotated[int, Option(metavar="N", help="In a picture, darker pixels are wall.")]
Floor = Annotated[
    str | None, Option(metavar="start", help="In a picture, free pixels have the start's colour.")
]
MazeSeed = Annotated[int | None, Option(metavar="N", help="The maze to play; 1 by default.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Folder = Annotated[Path, Option(metavar="DIR", help="The folder to write into.")]
Fps = Annotated[int, Option(metavar="N", help="Frames a second.")]
Agents = Annotated[
    list[str] | None,
    Argument(
        help="neat-recurrent, neat, flood-fill, turn-counter, wall-follower, wall-follower-right, "
        "random, oracle, a network .json, a Stable-Baselines3 .zip, module:name or file.py:name."
    ),
]

Recurrent = Annotated[bool | None, Option("--recurrent", help="Let networks have memory.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="best (the default) or classic.")]
Generations = Annotated[int | None, Option(metavar="N", help="Run exactly this many, in all.")]
Population = Annotated[int | None, Option(metavar="N", help="Pandas in a generation.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of evolution; 1 by default.")]
TrainSeeds = Annotated[
    str | None, Option(metavar="SEEDS", help="train, endless or a list like 1-20,35.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="A neat-python config, whole or in part.")
]
Replays = Annotated[bool, Option("--replays", help="Keep games for timelapse and export-web.")]
Resume = Annotated[bool, Option("--resume", help="Continue what is in DIR, with its own settings.")]


def mazes(size: str | None, generator: str | None, braid: float | None) -> dict[str, Any]:
    """The keywords for the maze options that were given."""
    sides = None
    if size is not None:
        if not (match := re.fullmatch(r"\s*(\d{1,20})(?:\s*[xX×*,]\s*(\d{1,20}))?\s*", size)):
            raise InputError(
                f"--size takes a number or rows by columns, like 10 or 8x12, not {size!r}"
            )
        sides = int(match[1]), int(match[2] or match[1])
    given = {"size": sides, "generator": generator and generator.lower(), "braid": braid}
    return {name: value for name, value in given.items() if value is not None}


def reading(
    file: Path | None,
    start: str | None,
    goal: str | None,
    wall: str | None,
    threshold: int,
    floor: str | None,
) -> dict[str, Any]:
    """The keywords of `load_maze`."""
    if file is None and (start or goal or wall or floor or threshold != THRESHOLD):
        raise InputError("--start, --goal, --wall, --threshold and --floor need --maze FILE")
    ends = {"start": _position("--start", start), "goal": _position("--goal", goal)}
    return {**ends, "wall": wall, "threshold": threshold, "floor": floor}


def _position(option: str, text: str | None) -> Position | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"[\s(\[]*(-?\d{1,20})[\s,;]+(-?\d{1,20})[\s)\]]*", text)):
        raise InputError(f"{option} takes a row and a column, like 3,4, not {text!r}")
    return int(match[1]), int(match[2])
