"""`--vary KEY=VALUES`, read as the flag of that name reads one value."""

from pathlib import Path
from typing import Any

from panda_env.cli.task_options import task_value
from panda_env.errors import InputError

_WHOLE = ("generations", "population")
_SWITCHES = ("recurrent", "replays", "choose_on_validation")


def parse_vary(typed: list[str]) -> dict[str, dict[str, Any]]:
    """Commas part the values, or semicolons if there are any. Each is named as it was typed."""
    vary: dict[str, dict[str, Any]] = {}
    for text in typed:
        key, _, values = text.partition("=")
        key = key.strip().lower().lstrip("-").replace("-", "_")
        names = [name.strip() for name in values.split(";" if ";" in values else ",")]
        if not (key and any(names)):
            raise InputError(f"--vary takes a setting and its values, like size=5,10, not {text!r}")
        for name in filter(None, names):
            if name in vary.setdefault(key, {}):
                raise InputError(f"two values of {key} are both called {name!r}")
            try:
                vary[key][name] = _value(key, name)
            except ValueError as error:
                if isinstance(error, InputError):
                    raise
                raise InputError(f"--vary {key} cannot take the value {name!r}") from None
    return vary


def _value(key: str, text: str) -> Any:
    if key in _SWITCHES:
        return bool(["false", "true"].index(text.lower()))
    if key in _WHOLE:
        return int(text)
    return Path(text) if key == "config" else task_value(key, text)
