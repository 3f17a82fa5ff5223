"""A run's config: options over a config file over a preset."""

import configparser
import difflib
import functools
import math
import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from panda_env._util.checks import one_of, whole_number
from panda_env._util.files import naming
from panda_env._util.formats import reading
from panda_env.agents.neat.genetics.genes import MAX_OPTIONS
from panda_env.agents.neat.network import (
    ACTIVATIONS,
    AGGREGATIONS,
    check_shape,
    custom_function_error,
    likely_width,
)
from panda_env.errors import DamageError, InputError, option

OURS, NEAT, GENOME, SPECIES = "PandaMaze", "NEAT", "DefaultGenome", "DefaultSpeciesSet"
STAGNATION, REPRODUCTION = "DefaultStagnation", "DefaultReproduction"
SECTIONS = (OURS, NEAT, GENOME, SPECIES, STAGNATION, REPRODUCTION)

_WHOLE_CONFIG = Path(__file__).parents[1] / "presets" / "classic.cfg"
_NEAT_KINDS = {
    "pop_size": int,
    "fitness_criterion": str,
    "fitness_threshold": float,
    "reset_on_extinction": bool,
    "no_fitness_termination": bool,
    "seed": str,  # a number or None
}
_MAY_BE_ENDLESS = ("_min_value", "_max_value", "compatibility_threshold", "fitness_threshold")
_LARGEST = 10**15  # times a population, it still fits a machine's integer or float


def section_of(key: str) -> str | None:
    return next((name for name, keys in _kinds().items() if key in keys), None)


def all_keys() -> list[str]:
    return [key for keys in _kinds().values() for key in keys]


def check_keys(sections: Mapping[str, Mapping[str, str]]) -> None:
    """Refuse a key that is unknown or misplaced, and a value of the wrong kind."""
    for section, keys in sections.items():
        for key, value in keys.items():
            home = section_of(key)
            if home is None:
                refuse_unknown(f"key of [{section}]", [key], all_keys())
            if home != section:
                raise InputError(f"{key} belongs in [{home}], not in [{section}]")
            if wanted := _unmet(section, key, value):
                raise InputError(f"in [{section}], {key} must be {wanted}, not {value!r}")


def refuse_unknown(what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            raise InputError(
                f"unknown {what}: {name!r}" + "".join(f"; is it {each}?" for each in near)
            )


def _unmet(section: str, key: str, value: str) -> str | None:
    """What the value should have been, unless it is that."""
    kind = _kinds()[section][key]
    if kind is bool:
        words = configparser.ConfigParser.BOOLEAN_STATES if section == NEAT else ("true", "false")
        return None if value.lower() in words else "True or False"
    if kind not in (int, float):
        return None
    try:
        number = kind(value)
    except ValueError:
        return "a whole number in plain digits" if kind is int else "a number, like 0.5"
    if kind is float and key.endswith(_MAY_BE_ENDLESS):
        return "a number" if math.isnan(number) else None
    if kind is float and not math.isfinite(number):
        return "a finite number"
    return f"within ±{_LARGEST:.0e}" if section == REPRODUCTION and abs(number) > _LARGEST else None


@functools.cache
def _kinds() -> dict[str, dict[str, Any]]:
    """The type of each key, by section. Our own keys are typed where they are used."""
    import neat

    parts = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(neat.DefaultGenome, *parts, str(_WHOLE_CONFIG))
    theirs = {
        GENOME: config.genome_config,
        SPECIES: config.species_set_config,
        STAGNATION: config.stagnation_config,
        REPRODUCTION: config.reproduction_config,
    }
    (parser := configparser.ConfigParser()).read(_WHOLE_CONFIG, "utf-8")
    return {
        OURS: dict.fromkeys(parser[OURS], str),
        NEAT: _NEAT_KINDS,
        **{
            name: {each.name: each.value_type for each in part._params}
            for name, part in theirs.items()
        },
    }


Sections = dict[str, dict[str, str]]

_INDENT = re.compile(r"^[ \t]+(?=\[|\w+\s*[=:])", re.MULTILINE)  # it would continue the line above
_AT_RANDOM = ("random", "none")
_NEEDED = (
    "pop_size",
    "fitness_criterion",
    "fitness_threshold",
    "reset_on_extinction",
    "no_fitness_termination",
)
_PARTIAL = re.compile(r"(\S+)\s+[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def read_sections(path: Path) -> Sections:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    names = {name.lower(): name for name in SECTIONS}
    with reading(path, "config") as text:
        try:
            parser.read_string(_INDENT.sub("", text), path.name)
        except configparser.Error as error:
            raise InputError(" ".join(error.message.split())) from None
        if not parser.sections():
            raise InputError("it has no section, such as [NEAT]")
        sections: Sections = {}
        for typed in parser.sections():
            name = names.get(typed.strip().lower(), typed)
            refuse_unknown("section", [name], SECTIONS)
            if name in sections:
                raise InputError(f"it has the section [{name}] twice")
            sections[name] = dict(parser[typed])
        check_keys(sections)
    return sections


def implied_by(own: Sections) -> Sections:
    """What a partial config must change in the preset for its own keys to have their effect."""
    has_threshold = "fitness_threshold" in own.get(NEAT, {})
    return {NEAT: {"no_fitness_termination": "False"}} if has_threshold else {}


def given_sections(config: Mapping[str, Any]) -> Sections:
    """From a dict of sections, whose values are what a file would spell out."""
    names = {name.lower(): name for name in SECTIONS}
    sections: Sections = {}
    for name, keys in config.items():
        if not isinstance(keys, Mapping):
            raise InputError(
                f"{option('config')} holds sections, as in {{'NEAT': {{'pop_size': 50}}}}, not {name!r}"
            )
        known = names.get(str(name).lower(), str(name))
        refuse_unknown("section", [known], SECTIONS)
        for key, value in keys.items():
            text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            sections.setdefault(known, {})[str(key).lower()] = " ".join(text.split())
    check_keys(sections)
    return sections


def overlaid(base: Sections, *layers: Sections) -> Sections:
    return {
        name: {
            key: value for layer in (base, *layers) for key, value in layer.get(name, {}).items()
        }
        for name in SECTIONS
    }


def neat_config(sections: Sections) -> Any:
    """neat-python's `Config`, after the checks that it makes late or never."""
    import neat

    parser = configparser.ConfigParser(interpolation=None)
    parser.read_dict(sections)
    check_keys(sections)
    if missing := [key for key in _NEEDED if key not in parser[NEAT]]:
        raise InputError(f"{missing[0]!r} is missing from [{NEAT}]")
    _tidy_genome_section(parser[GENOME])
    if {"num_inputs", "num_outputs"} <= set(parser[GENOME]):  # it would list a billion inputs
        inputs = int(parser[GENOME]["num_inputs"])
        check_shape(inputs, int(parser[GENOME]["num_outputs"]), likely_width(inputs))
    kinds = (
        neat.DefaultGenome,
        neat.DefaultReproduction,
        neat.DefaultSpeciesSet,
        neat.DefaultStagnation,
    )
    with tempfile.TemporaryDirectory() as folder:  # it reads nothing but files
        path = Path(folder) / "config"
        with naming(path), path.open("w") as file:
            parser.write(file)
        try:
            config = neat.Config(*kinds, str(path))
        except (RuntimeError, neat.config.UnknownConfigItemError, configparser.Error) as error:
            cause = " ".join(str(error).split())
            cause = cause.replace("{self.name}", "a gene")  # its message lacks an f-string's f
            raise InputError(f"neat-python refuses the config: {cause}") from None
    genome = config.genome_config
    averages = neat.math_util.stat_functions
    one_of("species_fitness_func", config.stagnation_config.species_fitness_func, averages)
    for key, value in sections[GENOME].items():
        if key.endswith("_init_type"):
            one_of(key, value.lower(), ["gaussian", "normal", "uniform"])
    whole_number("num_hidden", genome.num_hidden, 0)
    return config


def _tidy_genome_section(genome: configparser.SectionProxy) -> None:
    """Mend or refuse what neat-python would answer with a bare exception or an assertion."""
    import neat

    for kind, known in (("activation", ACTIVATIONS), ("aggregation", AGGREGATIONS)):
        names = genome.get(f"{kind}_options", "").replace(",", " ").split()
        if not 1 <= len(names) <= MAX_OPTIONS:
            raise InputError(f"{kind}_options must list 1 to {MAX_OPTIONS} names")
        for name in names:
            if name not in known:
                raise custom_function_error(kind, name)
        genome[f"{kind}_options"] = " ".join(names)  # it splits at each single space
        default = genome.get(f"{kind}_default", "random")
        if default.lower() in _AT_RANDOM:
            genome[f"{kind}_default"] = "random"
        elif default not in names:
            raise InputError(
                f"{kind}_default must be random or one of {kind}_options "
                f"({', '.join(names)}), not {default!r}"
            )
    for key in genome:
        highest = key.replace("_min_value", "_max_value")
        if highest != key and float(genome[key]) > float(genome.get(highest, "inf")):
            raise InputError(f"{key} = {genome[key]} is above {highest} = {genome[highest]}")
    start = genome.get("initial_connection", "unconnected")
    if "partial" in start:
        if not (parts := _PARTIAL.fullmatch(start)):
            raise InputError(
                f"initial_connection needs a share, as in 'partial 0.5', not {start!r}"
            )
        start = parts[1]
    one_of("initial_connection", start, neat.genome.DefaultGenomeConfig.allowed_connectivity)


@dataclass(frozen=True)
class Method:
    """The `[PandaMaze]` section, which docs/training.md explains key by key."""

    generations: int
    train_seeds: str
    mazes_per_generation: int
    efficiency_power: float
    failure_cost: float
    warm_up: int
    maze_sharing: float
    species_target: int
    weight_step: float
    hide_compass: bool
    validate_every: int
    restart_after: int
    choose_on_validation: bool
    efficiency_first: bool
    goal_success: float
    goal_ratio: float

    @classmethod
    def of(cls, section: dict[str, str]) -> "Method":
        refuse_unknown(f"key of [{OURS}]", section, [key.name for key in fields(cls)])
        if missing := [key.name for key in fields(cls) if key.name not in section]:
            raise DamageError(f"{missing[0]!r} is missing from [{OURS}]")
        return cls(*(parsed(key.name, key.type, section[key.name]) for key in fields(cls)))


def parsed(name: str, kind: Any, text: str) -> Any:
    if kind is str:
        return text.lower()
    if kind is bool:
        return one_of(name, text.lower(), ["true", "false", "1", "0"]) in ("true", "1")
    try:
        if 0 <= kind(text) < math.inf:
            return kind(text)
    except ValueError:
        pass
    raise InputError(
        f"{name} must be a {'whole ' * (kind is int)}number of at least 0, not {text!r}"
    )
