"""The `panda-maze` command. It parses and prints; the work is done by the Python functions."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import typer

from panda_env.cli.commands import app
from panda_env.errors import InputError, NoPathError, command_flags

_NO_WAY_OUT, _BAD_INPUT = 1, 2


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console can show a maze's blocks
    atexit.register(gc.freeze)  # or the exit would spend a second collecting the compiler's objects
    group: Any = typer.main.get_command(app)
    options = (option for command in group.commands.values() for option in command.params)
    spelling = command_flags.set(frozenset(flag for option in options for flag in option.opts))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain(f"Warning: {message}")
            app(arguments, prog_name="panda-maze")
    except NoPathError as error:
        _complain(str(error))
        sys.exit(_NO_WAY_OUT)
    except (InputError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError) and error.filename is not None:
            cause = f"{error.filename}: {error.strerror}"
        _complain(f"Error: {cause}")
        sys.exit(_BAD_INPUT)
    finally:
        command_flags.reset(spelling)


def _complain(message: str) -> None:
    print(message, file=sys.stderr)
