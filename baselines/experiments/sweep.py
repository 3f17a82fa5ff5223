"""The variants of a sweep: a study for each combination of some settings' values."""

import hashlib
import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from panda_env._util.files import write_text
from panda_env._util.formats import parse_json, reading
from panda_env.agents.neat.training.config import (
    Sections,
    all_keys,
    load_sections,
    overlaid,
    parse_sections,
    refuse_unknown,
    section_of,
)
from panda_env.agents.neat.training.settings import Options, Settings, split_options
from panda_env.engine.task import OPTIONS
from panda_env.errors import DamageError, InputError, option
from panda_env.mazes.seeds import format_seeds

Vary = Mapping[str, Iterable[Any] | Mapping[str, Any]]
Axes = dict[str, dict[str, Any]]  # by key, the values under their names

SWEEP = "sweep.json"
SWEEP_VERSION = 1
MAX_VARIANTS = 200
_OPTIONS = (Options.__annotations__.keys() - {"task"}) | {*OPTIONS["train"]}
_LONGEST_FOLDER = 80
_AS_STORED = object()  # the value of a sweep that is resumed from its folder


class _StoredSweep(TypedDict):
    vary: dict[str, list[str]]


class Variant(NamedTuple):
    """A plain study is the one variant of no keys."""

    names: dict[str, str]  # of its values, by key
    values: dict[str, Any]

    def __str__(self) -> str:
        return ", ".join(f"{key} = {name}" for key, name in self.names.items())

    def folder_in(self, sweep: Path) -> Path:
        """Its name is part of the format. One that had to be changed gets a hash, to be unique."""
        whole = "_".join(f"{key}-{name}" for key, name in self.names.items())
        safe = re.sub(r"[^A-Za-z0-9_.-]+|\.$", "-", whole)[:_LONGEST_FOLDER]
        digest = hashlib.sha256(json.dumps(self.names).encode()).hexdigest()[:8]
        return sweep / (safe if safe == whole else f"{safe}-{digest}")

    def options(self, given: Mapping[str, Any]) -> Options:
        """The caller's, with these values as options, or as keys written over their config."""
        options = {**given, **{key: value for key, value in self.values.items() if key in _OPTIONS}}
        if any((keys := self._config()).values()):
            options["config"] = overlaid(load_sections(options.get("config")), keys)
        return split_options(options)

    def refuse_overridden(self, settings: Settings) -> None:
        for section, keys in self._config().items():
            for key, value in keys.items():
                if settings.sections[section][key] != value:
                    raise InputError(f"an option sets {key} too, so varying it has no effect")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self.names:
                raise
            raise InputError(f"with {self}: {error}") from None

    def _config(self) -> Sections:
        sections: Sections = {}
        for key, value in self.values.items():
            if key not in _OPTIONS:
                sections.setdefault(section_of(key), {})[key] = value
        return parse_sections(sections)


def axes_of(vary: Vary | None, given: Mapping[str, Any]) -> Axes:
    """`vary`, checked, and with a name for each value."""
    if not isinstance(vary, Mapping | None):
        raise InputError(
            f"{option('vary')} maps settings to values, as in {{'size': [5, 10]}}, not {vary!r}"
        )
    axes: Axes = {}
    for key, values in (vary or {}).items():
        refuse_unknown("setting to vary", str(key), [*sorted(_OPTIONS), *all_keys()])
        if key == "seed":
            raise InputError(
                "each variant is trained from several seeds: "
                f"pass {option('runs')} and {option('seed')}"
            )
        if given.get(key) is not None:
            raise InputError(f"{option(key)} is both given and varied: leave one out")
        axes[key] = _named(key, values)
    _check_count(axes)
    return axes


def variants_of(axes: Axes) -> list[Variant]:
    variants = []
    for chosen in itertools.product(*axes.values()):
        names = dict(zip(axes, chosen, strict=True))
        values = {key: axes[key][name] for key, name in names.items()}
        variants.append(Variant(names, {k: v for k, v in values.items() if v is not _AS_STORED}))
    return variants


def axes_in(folder: Path, axes: Axes, resume: bool) -> Axes:
    """`axes` in the order of the sweep that `folder` holds, if any; to resume, its own."""
    if not (folder / SWEEP).exists():
        return axes
    with reading(folder / SWEEP, "sweep") as text:
        names = parse_json(text, _StoredSweep, SWEEP_VERSION)["vary"]
        if not names or not all(names.values()):
            raise DamageError("it varies nothing")
        stored = {key: dict.fromkeys(each, _AS_STORED) for key, each in names.items()}
        _check_count(stored)
    if resume and not axes:
        return stored
    if axes.keys() != stored.keys():
        raise InputError(
            f"{folder} holds a sweep over {', '.join(stored)}: vary just that, "
            f"continue it with {option('resume', True)}, or choose another folder"
        )
    return {key: axes[key] for key in stored}  # the order names the folders


def write_axes(folder: Path, axes: Axes) -> None:
    names = {key: list(values) for key, values in axes.items()}
    plan = {"format": "panda-maze sweep", "version": SWEEP_VERSION, "vary": names}
    write_text(folder / SWEEP, json.dumps(plan, indent=1) + "\n")


def _check_count(axes: Axes) -> None:
    if math.prod(map(len, axes.values())) > MAX_VARIANTS:
        raise InputError(f"a sweep has at most {MAX_VARIANTS} combinations of values")


def _named(key: str, values: Any) -> dict[str, Any]:
    if isinstance(values, Mapping):
        pairs = [(str(name), value) for name, value in values.items()]
    elif isinstance(values, Iterable) and not isinstance(values, str | bytes | set | frozenset):
        pairs = [(_name(key, each), each) for each in itertools.islice(values, MAX_VARIANTS + 1)]
    else:
        pairs = []
    if not pairs:
        raise InputError(f"{option('vary')} needs a list of values for {key}, not {values!r}")
    seen = set()
    for name, _ in pairs:
        if name.casefold() in seen:  # as some file systems compare names
            raise InputError(f"two values of {key} are both called {name!r}")
        seen.add(name.casefold())
    return dict(pairs)


def _name(key: str, value: Any) -> str:
    if isinstance(value, range) and value.step == 1 and value:
        return format_seeds(value)
    if isinstance(value, list | tuple):
        return ("x" if key == "size" else " ").join(_name(key, each) for each in value)
    if (
        value is None
        or isinstance(value, str | int | float | os.PathLike)
        or hasattr(value, "item")
    ):
        return str(value)
    if not (name := getattr(value, "__name__", "")).isidentifier():
        raise InputError(f"name the values of {key}, as in {{'{key}': {{'one': …, 'other': …}}}}")
    return str(name)
