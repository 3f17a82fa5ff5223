"""Config files as typed values: the `[PandaMaze]` section and those of neat-python.

Each value is parsed and checked once, by `parse_sections`. It becomes a string again only for
stored files and for neat-python's `Config`, which reads nothing but files.
"""

import configparser
import functools
import math
import numbers
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from panda_env._util.checks import one_of, refuse_unknown
from panda_env._util.files import PathLike, naming
from panda_env._util.formats import reading
from panda_env.agents.neat.genetics.genome import MAX_OPTIONS
from panda_env.agents.neat.network import FUNCTIONS, custom_function_error
from panda_env.errors import DamageError, InputError, option
from panda_env.mazes.seeds import check_seed, parse_train_seeds

Sections = dict[str, dict[str, Any]]  # a value is a bool, a number, a string or a tuple of names

OURS, NEAT, GENOME, SPECIES = "PandaMaze", "NEAT", "DefaultGenome", "DefaultSpeciesSet"
STAGNATION, REPRODUCTION = "DefaultStagnation", "DefaultReproduction"
SECTIONS = (OURS, NEAT, GENOME, SPECIES, STAGNATION, REPRODUCTION)
PRESET_FOLDER = Path(__file__).parent / "presets"
MAX_GENERATIONS = 1_000_000
MAX_POPULATION = 100_000

_NEAT_TYPES = {
    "pop_size": int,
    "fitness_criterion": str,
    "fitness_threshold": float,
    "reset_on_extinction": bool,
    "no_fitness_termination": bool,
}
_BOOLEANS = configparser.ConfigParser.BOOLEAN_STATES
_BOOLEAN_WORDS = {NEAT: tuple(_BOOLEANS), OURS: ("true", "false", "1", "0")}
_CRITERIA = ("max", "min", "mean")
_RANDOM = ("random", "none")
# By the end of a key's name, the range of its number. Any other must be at least 0.
_RANGES = {
    ("_prob", "_rate", "survival_threshold", "goal_success"): (0, 1),
    ("_rate_to_true_add", "_rate_to_false_add"): (-1, 1),
    ("_init_mean", "_min_value", "_max_value", "fitness_threshold"): (-math.inf, math.inf),
    ("generations",): (1, MAX_GENERATIONS),
    ("pop_size",): (2, MAX_POPULATION),
}
_MAY_BE_INFINITE = ("_min_value", "_max_value", "compatibility_threshold", "fitness_threshold")
_LARGEST = 10**15  # times a population, it still fits a machine's integer or float
_INDENT = re.compile(r"^[ \t]+(?=\[|\w+\s*[=:])", re.MULTILINE)  # it would continue the line above
_PARTIAL = re.compile(r"(\S+) ([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)")


@dataclass(frozen=True)
class Config:
    """A whole config. The keys of `[PandaMaze]` are fields, which docs/training.md explains."""

    generations: int
    train_seeds: str
    mazes_per_generation: int
    efficiency_power: float
    failure_cost: float
    warm_up: int
    later_trials_weight: float
    first_trial_goal: float
    first_trial_only: int
    node_cost: float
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
    neat: Sections  # neat-python's sections

    @classmethod
    def of(cls, sections: Sections) -> "Config":
        """From parsed sections, which must be complete and consistent."""
        needed = {OURS: _types()[OURS], NEAT: _NEAT_TYPES, GENOME: ("num_inputs", "num_outputs")}
        for section, keys in needed.items():
            if missing := [key for key in keys if key not in sections[section]]:
                raise DamageError(f"{missing[0]!r} is missing from [{section}]")
        _check_genome_section(sections[GENOME])
        if not sections[NEAT]["no_fitness_termination"]:  # a stored one was not checked yet
            one_of("fitness_criterion", sections[NEAT]["fitness_criterion"], _CRITERIA)
        return cls(**sections[OURS], neat={name: sections[name] for name in SECTIONS[1:]})

    @property
    def sections(self) -> Sections:
        return {OURS: {key: getattr(self, key) for key in _types()[OURS]}, **self.neat}

    @property
    def has_threshold(self) -> bool:
        return not self.neat[NEAT]["no_fitness_termination"]

    def meets_goal(self, success: float, ratio: float | None) -> bool:
        """Of validation scores. A 0 for either part of the goal turns it off."""
        return ratio is not None and ratio <= self.goal_ratio and success >= self.goal_success > 0


def load_sections(config: PathLike | Mapping[str, Any] | None) -> Sections:
    """Parse what a user passes as `config`: a file or a dict of sections, whole or in part."""
    if config is None or isinstance(config, Mapping):
        return parse_sections(config or {})
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    with reading(path := Path(config), "config") as text:
        try:
            parser.read_string(_INDENT.sub("", text), path.name)
        except configparser.Error as error:
            raise InputError(" ".join(error.message.split())) from None
        if not parser.sections():
            raise InputError("it has no section, such as [NEAT]")
        return parse_sections({name: parser[name] for name in parser.sections()})


def parse_sections(given: Mapping[str, Any], is_stored: bool = False) -> Sections:
    """Every section with its typed values, from strings or Python values.

    A stored config may hold values that an earlier release let through, and its run needs them.
    """
    names = {name.lower(): name for name in SECTIONS}
    sections: Sections = {}
    for spelt, keys in given.items():
        if not isinstance(keys, Mapping):
            example = {NEAT: {"pop_size": 50}}
            raise InputError(f"{option('config')} holds sections, as in {example}, not {spelt!r}")
        section = names.get(str(spelt).strip().lower(), str(spelt))
        refuse_unknown("section", section, SECTIONS)
        if section in sections:
            raise InputError(f"the config has the section [{section}] twice")
        sections[section] = {}
        for name, value in keys.items():
            refuse_unknown(f"key of [{section}]", key := str(name).lower(), all_keys())
            if section_of(key) != section:
                raise InputError(f"{key} belongs in [{section_of(key)}], not in [{section}]")
            sections[section][key] = _parse_value(section, key, value, is_stored)
    return overlaid(sections)


def format_sections(sections: Sections) -> dict[str, dict[str, str]]:
    """The strings that `parse_sections` reads back exactly."""
    return {
        name: {key: _as_string(value) for key, value in keys.items()}
        for name, keys in sections.items()
    }


def overlaid(*layers: Sections) -> Sections:
    """A later layer's keys replace those of an earlier one."""
    return {
        name: {key: value for layer in layers for key, value in layer.get(name, {}).items()}
        for name in SECTIONS
    }


def neat_config(sections: Sections) -> Any:
    """A whole config as neat-python's `Config`."""
    import neat

    parser = configparser.ConfigParser(interpolation=None)
    parser.read_dict(format_sections(sections))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "config"
        with naming(path), path.open("w", errors="replace") as file:
            parser.write(file)
        try:
            return _read_neat_config(path)
        except (RuntimeError, neat.config.UnknownConfigItemError, configparser.Error) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"neat-python refuses the config: {cause}") from None


def whole_config(given: Sections) -> Any:
    """As neat-python reads it, or if keys are missing, laid over the `classic` preset."""
    needed = (each.name for own in _params().values() for each in own if each.default is None)
    if not {*needed, *_NEAT_TYPES} <= {key for keys in given.values() for key in keys}:
        classic = load_sections(PRESET_FOLDER / "classic.cfg")
        given = overlaid(classic, given, {GENOME: matching_functions(given[GENOME])})
    _check_genome_section(given[GENOME])
    return neat_config(given)


def matching_functions(genome: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that keep a default function among its options, where only one of the two is set."""
    keys: dict[str, Any] = {}
    for kind in FUNCTIONS:
        default, choices = (genome.get(f"{kind}_{key}") for key in ("default", "options"))
        if choices and not default:
            keys[f"{kind}_default"] = "random"
        elif not choices and default not in (None, "random"):
            keys[f"{kind}_options"] = (default,)
    return keys


def section_of(key: str) -> str:
    return next(name for name, keys in _types().items() if key in keys)


def all_keys() -> list[str]:
    return [key for keys in _types().values() for key in keys]


def _read_neat_config(path: Path) -> Any:
    import neat

    parts = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    return neat.Config(neat.DefaultGenome, *parts, str(path))


@functools.cache
def _params() -> dict[str, list[Any]]:
    """neat-python's description of each key, by section."""
    config = _read_neat_config(PRESET_FOLDER / "classic.cfg")
    parts = {
        GENOME: config.genome_config,
        SPECIES: config.species_set_config,
        STAGNATION: config.stagnation_config,
        REPRODUCTION: config.reproduction_config,
    }
    return {name: part._params for name, part in parts.items()}  # noqa: SLF001


@functools.cache
def _types() -> dict[str, dict[str, Any]]:
    """The type of each key, by section."""
    return {
        OURS: {each.name: each.type for each in fields(Config) if each.name != "neat"},
        NEAT: _NEAT_TYPES | {"seed": int},
        **{name: {each.name: each.value_type for each in own} for name, own in _params().items()},
    }


def _as_string(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _parse_value(section: str, key: str, given: Any, is_stored: bool) -> Any:
    kind = _types()[section][key]
    if key == "train_seeds":
        return parse_train_seeds(given.lower() if isinstance(given, str) else given)
    if key == "seed":
        is_unset = str(given).lower() == "none"
        return None if is_unset else check_seed(_parse_number(section, key, given, False), key)
    if kind in (int, float):
        return _parse_number(section, key, given, is_stored)
    text = " ".join(_as_string(given).split())
    if kind is bool:
        if text.lower() not in _BOOLEAN_WORDS.get(section, ("true", "false")):
            raise InputError(f"in [{section}], {key} must be True or False, not {given!r}")
        return _BOOLEANS[text.lower()]
    if key == "fitness_criterion" and is_stored:
        return text.lower()
    return _parse_name(key, text)


def _parse_number(section: str, key: str, given: Any, is_stored: bool) -> Any:
    def refused(wanted: str) -> InputError:
        return InputError(f"in [{section}], {key} must be {wanted}, not {given!r}")

    kind = _types()[section][key]
    wanted = "a whole number in plain digits" if kind is int else "a number, like 0.5"
    accepted = numbers.Integral if kind is int else numbers.Real
    if isinstance(given, bool) or not isinstance(given, str | accepted):
        raise refused(wanted)
    try:
        number = kind(given)
    except (ValueError, OverflowError):
        raise refused(wanted) from None
    if kind is float and not math.isfinite(number):
        if not key.endswith(_MAY_BE_INFINITE):
            raise refused("a finite number")
        if math.isnan(number):
            raise refused("a number")
    if section == REPRODUCTION and abs(number) > _LARGEST:
        raise refused(f"within ±{_LARGEST:.0e}")
    low, high = next((span for ends, span in _RANGES.items() if key.endswith(ends)), (0, math.inf))
    if is_stored and key != "generations":
        low, high = (0 if section == OURS or key == "num_hidden" else -math.inf), math.inf
    if not low <= number <= high:
        raise refused(f"at least {low}" if high == math.inf else f"from {low} to {high:,}")
    if key == "goal_ratio" and 0 < number < 1 and not is_stored:
        raise refused("0 or at least 1")
    return number


def _parse_name(key: str, text: str) -> Any:
    """The value of a key that names a choice, in the one spelling that equal values share."""
    import neat

    kind, _, part = key.partition("_")
    word = text.lower()
    if kind in FUNCTIONS:
        if part == "default" and word in _RANDOM:
            return "random"
        names = tuple(text.replace(",", " ").split())
        if not 1 <= len(names) <= MAX_OPTIONS:
            raise InputError(f"{key} must list 1 to {MAX_OPTIONS} names")
        if unknown := [name for name in names if name not in FUNCTIONS[kind]]:
            raise custom_function_error(kind, unknown[0])
        return names if part == "options" else text
    if key == "initial_connection":
        choices = neat.genome.DefaultGenomeConfig.allowed_connectivity
        if "partial" not in word:
            return one_of(key, word, choices)
        if not ((parts := _PARTIAL.fullmatch(word)) and 0 <= float(parts[2]) <= 1):
            raise InputError(
                f"{key} needs a fraction between 0.0 and 1.0, as in 'partial 0.5', not {text!r}"
            )
        return f"{one_of(key, parts[1], choices)} {float(parts[2])}"
    if key == "enabled_default":
        return _BOOLEANS.get(one_of(key, word, [*_BOOLEANS, *_RANDOM]), "random")
    if key == "structural_mutation_surer":
        return _BOOLEANS.get(one_of(key, word, [*_BOOLEANS, "default"]), "default")
    if key.endswith("_init_type"):
        return one_of(key, word.replace("normal", "gaussian"), ["gaussian", "uniform"])
    return one_of(
        key, word, _CRITERIA if key == "fitness_criterion" else neat.math_util.stat_functions
    )


def _check_genome_section(genome: Mapping[str, Any]) -> None:
    """Refuse keys that contradict each other, which neat-python does without naming them."""
    for kind in FUNCTIONS:
        default, names = genome.get(f"{kind}_default", "random"), genome.get(f"{kind}_options", ())
        if default not in ("random", *names):
            raise InputError(
                f"{kind}_default must be random or one of {kind}_options "
                f"({', '.join(names)}), not {default!r}"
            )
    for key, value in genome.items():
        highest = key.replace("_min_value", "_max_value")
        if highest != key and value > genome.get(highest, math.inf):
            raise InputError(f"{key} = {value} is above {highest} = {genome[highest]}")
