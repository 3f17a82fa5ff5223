"""Loading a user's own code by `module:name` or `file.py:name`."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from panda_env.errors import InputError


def import_named(text: str, kind: str) -> Any:
    """`kind` says in a message what was to be loaded."""
    source, _, name = text.rpartition(":")
    if not source:
        raise InputError(f"give the {kind} as module:name or file.py:name, not {text!r}")
    # As `python file.py` and `python -m` would, let the user's code import its neighbours.
    folder = Path(source).parent.resolve() if source.endswith(".py") else Path.cwd()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        load = _import_file if source.endswith(".py") else importlib.import_module
        return vars(load(source))[name]
    except Exception as error:
        is_missing = isinstance(error, KeyError) and error.args == (name,)
        cause = f"it has no {name!r}" if is_missing else f"{type(error).__name__}: {error}"
        raise InputError(f"cannot load the {kind} {text} from {source}: {cause}") from error


def name_of_function(function: Any) -> str:
    function = getattr(function, "func", function)  # that of a partial
    return str(getattr(function, "__name__", type(function).__name__))


def _import_file(name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"panda_maze_agent_{Path(name).stem}", name)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)  # so that it can pickle
    spec.loader.exec_module(module)
    return module
