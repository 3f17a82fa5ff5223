"""The flags that commands share, those of a task among them."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

from typer import Argument, Option

from panda_env._util.files import refuse_overwriting
from panda_env.engine.task import FIELDS
from panda_env.errors import InputError
from panda_env.mazes.cells import Position
from panda_env.mazes.loading import load_maze

MazeSeed = Annotated[int | None, Option(metavar="N", help="The maze to play; 1 by default.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Folder = Annotated[Path, Option(metavar="DIR", help="The folder to write into.")]
Fps = Annotated[int, Option(metavar="N", help="Frames a second.")]
Agents = Annotated[
    list[str] | None,
    Argument(
        help="ppo-recurrent, neat-crumbs, neat-recurrent, neat-sure, neat, explorer, flood-fill, "
        "tremaux, turn-counter, wall-follower, wall-follower-right, random, oracle, "
        "a network .json or .npz, a Stable-Baselines3 .zip, module:name or file.py:name."
    ),
]

Recurrent = Annotated[bool | None, Option("--recurrent", help="Let networks have memory.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="best (the default) or classic.")]
Generations = Annotated[int | None, Option(metavar="N", help="Run exactly this many, in all.")]
Population = Annotated[int | None, Option(metavar="N", help="Genomes in a generation.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of evolution; 1 by default.")]
TrainSeeds = Annotated[
    str | None, Option(metavar="SEEDS", help="train, endless or a list like 1-20,35.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="A neat-python config, whole or in part.")
]
ChooseOnValidation = Annotated[
    bool | None, Option(help="Whether the validation mazes decide the champion, as best has it.")
]
Replays = Annotated[bool, Option("--replays", help="Keep episodes for timelapse and export-web.")]
Resume = Annotated[bool, Option("--resume", help="Continue what is in DIR, with its own settings.")]


Command = Callable[..., None]


def _as_it_is(flag: str, value: Any) -> Any:
    return value


class _Flag(NamedTuple):
    kind: Any
    metavar: str | None
    help: str
    parse: Callable[[str, Any], Any] = _as_it_is


def _lower(flag: str, text: str) -> str:
    return text.lower()


def _names(flag: str, text: str) -> str | list[str]:
    names = text.lower().replace(",", " ").split()
    return names[0] if len(names) == 1 else names


def _size(flag: str, text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,20})(?:\s*[xX×*,]\s*(\d{1,20}))?\s*", text)):
        raise InputError(f"{flag} takes a number or rows by columns, like 10 or 8x12, not {text!r}")
    return int(match[1]), int(match[2] or match[1])


def _position(flag: str, text: str) -> Position:
    if not (match := re.fullmatch(r"[\s(\[]*(-?\d{1,20})[\s,;]+(-?\d{1,20})[\s)\]]*", text)):
        raise InputError(f"{flag} takes a row and a column, like 3,4, not {text!r}")
    return int(match[1]), int(match[2])


def _count_or_none(flag: str, text: str) -> int | None:
    if not re.fullmatch(r"\d{1,20}|none", text := text.strip().lower()):
        raise InputError(f"{flag} takes a number or none, not {text!r}")
    return None if text == "none" else int(text)


def _flag_of(field: dataclasses.Field[Any]) -> _Flag:
    """By default a flag takes the field's own type, and a name in any letter case."""
    own = _TYPED_OTHERWISE.get(field.name)
    kind: Any = next(iter(get_args(field.type)), field.type)
    plain = _Flag(kind, _METAVARS.get(kind), "", _lower if kind is str else _as_it_is)
    return (own or plain)._replace(help=field.metadata["help"])


_METAVARS = {int: "N", float: "NUMBER", str: "NAME"}
_TYPED_OTHERWISE = {
    "size": _Flag(str, "N|RxC", "", _size),
    "max_size": _Flag(str, "N|RxC", "", _size),
    "maze": _Flag(Path, "FILE", ""),
    "mazes": _Flag(list[Path], "PATH", ""),
    "max_visits": _Flag(str, "N|none", "", _count_or_none),
    "observation": _Flag(str, "NAMES", "", _names),
}
_TASK_FLAGS = {name: _flag_of(field) for name, field in FIELDS.items() if field.metadata["help"]}
_READING_FLAGS = {
    "start": _Flag(str, "R,C", "The start in a maze file, from 0.", _position),
    "goal": _Flag(str, "R,C", "The goal in a maze file, from 0.", _position),
    "wall": _Flag(str, "CHARS", "The wall symbols of a text maze."),
    "threshold": _Flag(int, "N", "In a picture, darker pixels are wall; 128 by default."),
    "floor": _Flag(str, "start", "In a picture, free pixels have the start's colour."),
}


def takes_task(options: Collection[str], **helps: str) -> Callable[[Command], Command]:
    """Give a command a flag for each of these options, in place of its parameter `task`."""
    flags = {name: flag for name, flag in _TASK_FLAGS.items() if name in options}
    flags |= {name: flags[name]._replace(help=text) for name, text in helps.items()}
    flags |= _READING_FLAGS if "maze" in options else {}
    return lambda command: _with_flags(command, "task", flags, _with_maze_read)


def task_value(name: str, text: str) -> Any:
    """What the flag for this option makes of `text`. For any other name, the text itself."""
    if (flag := _TASK_FLAGS.get(name)) is None:
        return text
    if flag.kind is bool:
        return bool(["false", "true"].index(text.lower()))
    value = [Path(text)] if flag.kind == list[Path] else flag.kind(text)
    given = {name: flag.parse(f"--{name.replace('_', '-')}", value)}
    return _with_maze_read(given, None)[name]


def takes_reading(command: Command) -> Command:
    """Give a command the flags of `load_maze`, in place of its parameter `reading`."""
    return _with_flags(command, "reading", _READING_FLAGS, lambda given, out: given)


def _with_maze_read(given: dict[str, Any], out: Path | None) -> dict[str, Any]:
    reading = {name: given.pop(name) for name in _READING_FLAGS if name in given}
    if "maze" not in given:
        if reading:
            raise InputError("--start, --goal, --wall, --threshold and --floor need --maze FILE")
        return given
    if out is not None:
        refuse_overwriting(out, [given["maze"]])
    return given | {"maze": load_maze(given["maze"], **reading, cells=True)}


def _with_flags(
    command: Command,
    parameter: str,
    flags: dict[str, _Flag],
    finish: Callable[[dict[str, Any], Path | None], dict[str, Any]],
) -> Command:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        typed = {name: arguments.pop(name) for name in flags}
        given = {
            name: flags[name].parse(f"--{name.replace('_', '-')}", value)
            for name, value in typed.items()
            if value not in (None, [])
        }
        command(**arguments, **{parameter: finish(given, arguments.get("out"))})

    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != parameter
    ]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[flag.kind | None, Option(metavar=flag.metavar, help=flag.help)],
        )
        for name, flag in flags.items()
    ]
    vars(run)["__signature__"] = inspect.Signature([*own, *added])
    run.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return run
