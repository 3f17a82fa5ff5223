"""The keys of a config: in which section each stands, and what its value may be."""

import configparser
import difflib
import functools
import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from panda_env.errors import InputError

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
