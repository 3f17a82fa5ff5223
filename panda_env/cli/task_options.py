"""A flag for each option of a task. A command names the options that it takes, and gets a dict."""

import functools
import inspect
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Option

from panda_env._util.files import refuse_overwriting
from panda_env.engine.observations import OBSERVATIONS
from panda_env.engine.rules import REWARDS
from panda_env.errors import InputError
from panda_env.mazes.cells import Position
from panda_env.mazes.generation.generators import GENERATORS
from panda_env.mazes.io.loading import load_maze

Command = Callable[..., None]


class _Flag(NamedTuple):
    kind: Any
    metavar: str | None
    help: str
    parse: Callable[[str, Any], Any] = lambda flag, value: value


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


_TASK_FLAGS = {
    "size": _Flag(str, "N|RxC", "10 (the default), or rows by columns: 8x12.", _size),
    "generator": _Flag(str, "NAME", f"{', '.join(GENERATORS)}; the first by default.", _lower),
    "braid": _Flag(float, "SHARE", "Open this share of dead ends into loops."),
    "ends": _Flag(str, "WHERE", "corners (the default) or random.", _lower),
    "maze": _Flag(Path, "FILE", "Play in this text or picture maze, or this named layout."),
    "mazes": _Flag(list[Path], "PATH", "A maze file, a folder of them, or layouts. Repeatable."),
    "reward": _Flag(str, "NAME", f"{', '.join(REWARDS)}; the first by default.", _lower),
    "max_steps": _Flag(int, "N", "The time limit; 4 actions a cell by default."),
    "max_visits": _Flag(str, "N|none", "The loop rule's limit; 4 by default.", _count_or_none),
    "observation": _Flag(
        str, "NAMES", f"For agents that name none: {', '.join(OBSERVATIONS)}.", _names
    ),
    "view_size": _Flag(int, "N", "The side of the view; 5 by default."),
    "see_through": _Flag(bool, None, "Whether the view shows what walls hide, as by default."),
    "max_size": _Flag(str, "N|RxC", "What the whole-maze observations are padded to.", _size),
}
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
