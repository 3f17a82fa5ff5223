"""The variants of a sweep: their names and folders, and the options that each gives its learner."""

import hashlib
import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from panda_env._util.checks import one_of, refuse_unknown
from panda_env.agents.neat.config import load_sections, overlaid, parse_sections, section_of
from panda_env.agents.neat.training.settings import Settings
from panda_env.agents.runs.learner import RunOptions, RunSettings, algorithm_in
from panda_env.baselines.experiments.ppo_settings import PpoSettings, parse_config
from panda_env.errors import InputError, option
from panda_env.mazes.seeds import format_seeds

Vary = Mapping[str, Iterable[Any] | Mapping[str, Any]]
Axes = dict[str, dict[str, Any]]  # by key, the values under their names

LEARNERS: dict[str, type[RunSettings]] = {each.algorithm: each for each in (Settings, PpoSettings)}
MAX_VARIANTS = 200
AS_STORED = object()  # the value of a sweep that is resumed from its folder
_LONGEST_FOLDER = 80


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

    def learner(self, given: Mapping[str, Any], default: str) -> type[RunSettings]:
        name = self.values.get("algorithm", given.get("algorithm"))
        return learner_named(default if name is None else name)

    def options(self, kind: type[RunSettings], given: Mapping[str, Any]) -> RunOptions:
        """The caller's, with these values as options, or as keys written over their config."""
        own, has_both = _options_of(kind), "algorithm" in self.names
        is_wrapped = self.values.get("task_wrapper", given.get("task_wrapper")) is not None
        options = _for_learner(kind, given, has_both, is_wrapped)
        options |= {key: value for key, value in self.values.items() if key in own}
        if keys := self._config(kind):
            config = options.get("config")
            options["config"] = (
                overlaid(load_sections(config), _sections(keys))
                if kind is Settings
                else parse_config(config) | keys
            )
        return kind.options_type.of(options)

    def refuse_overridden(self, settings: RunSettings) -> None:
        for key, value in self._config(type(settings)).items():
            if settings.own_values().get(key) != value:
                raise InputError(f"an option sets {key} too, so varying it has no effect")

    def _config(self, kind: type[RunSettings]) -> dict[str, Any]:
        """Its values for keys of the learner's config, parsed."""
        own = _options_of(kind) | {"algorithm"}
        keys = {key: value for key, value in self.values.items() if key not in own}
        for key in keys:
            what = f"setting of {kind.algorithm.upper()} to vary"
            refuse_unknown(what, str(key), [*sorted(own), *kind.config_keys()])
        if kind is not Settings:
            return parse_config(keys)
        return {key: value for part in _sections(keys).values() for key, value in part.items()}


def learner_named(name: Any) -> type[RunSettings]:
    return LEARNERS[one_of("algorithm", name.lower() if isinstance(name, str) else name, LEARNERS)]


def settings_from_dict(stored: Mapping[str, Any]) -> RunSettings:
    return learner_named(algorithm_in(stored)).from_dict(stored)


def axes_of(vary: Vary | None, given: Mapping[str, Any]) -> Axes:
    """`vary`, checked, and with a name for each value."""
    if not isinstance(vary, Mapping | None):
        raise InputError(
            f"{option('vary')} maps settings to values, as in {{'size': [5, 10]}}, not {vary!r}"
        )
    axes: Axes = {}
    for key, values in (vary or {}).items():
        if key == "seed":
            raise InputError(
                "each variant is trained from several seeds: "
                f"pass {option('runs')} and {option('seed')}"
            )
        if given.get(key) is not None:
            raise InputError(f"{option(key)} is both given and varied: leave one out")
        axes[key] = _named(key, values)
    check_count(axes)
    return axes


def variants_of(axes: Axes) -> list[Variant]:
    variants = []
    for chosen in itertools.product(*axes.values()):
        names = dict(zip(axes, chosen, strict=True))
        values = {key: axes[key][name] for key, name in names.items()}
        variants.append(Variant(names, {k: v for k, v in values.items() if v is not AS_STORED}))
    return variants


def check_count(axes: Axes) -> None:
    if math.prod(map(len, axes.values())) > MAX_VARIANTS:
        raise InputError(f"a sweep has at most {MAX_VARIANTS} combinations of values")


def _options_of(kind: type[RunSettings]) -> set[str]:
    return kind.options_type.names() | {*kind.task_options}


def _for_learner(
    kind: type[RunSettings], given: Mapping[str, Any], has_both: bool, is_wrapped: bool
) -> dict[str, Any]:
    """Where both learners are trained, each takes its own options and its own part of `config`."""
    options = {name: value for name, value in given.items() if name != "algorithm"}
    own = _options_of(kind)
    if kind is Settings and not is_wrapped:  # NEAT goes by a reward only under a wrapper
        own -= {"reward"}
    for other in (each for each in LEARNERS.values() if each is not kind):
        for name in sorted(options.keys() & _options_of(other) - own):
            if options.pop(name) is not None and not has_both:
                raise InputError(
                    f"{option(name)} is an option of {other.algorithm.upper()}: "
                    f"leave it out, or pass {option('algorithm', other.algorithm)}"
                )
    if isinstance(steps := options.get("steps"), Mapping):
        if kind not in (budgets := {learner_named(name): steps[name] for name in steps}):
            raise InputError(
                f"{option('steps')} names no budget for {kind.algorithm}, which trains"
            )
        options["steps"] = budgets[kind]
    if has_both and isinstance(config := options.get("config"), Mapping):
        options["config"] = {
            key: value
            for key, value in config.items()
            if isinstance(value, Mapping) == (kind is Settings)  # a section
        }
    elif has_both and kind is not Settings:
        options["config"] = None  # a file is NEAT's
    return options


def _sections(keys: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for key, value in keys.items():
        sections.setdefault(section_of(key), {})[key] = value
    return parse_sections(sections)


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
