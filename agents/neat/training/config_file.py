"""neat-python's config files as plain dicts, with one more section, `[PandaMaze]`, for our part."""

import configparser
import difflib
import math
import re
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from panda_env._util.checks import one_of, whole_number
from panda_env._util.file_reading import reading
from panda_env.agents.neat.genetics.parameters import MAX_OPTIONS
from panda_env.agents.neat.network import (
    ACTIVATIONS,
    AGGREGATIONS,
    check_shape,
    custom_function_error,
)
from panda_env.errors import InputError

Sections = dict[str, dict[str, str]]

OURS, NEAT, GENOME, SPECIES = "PandaMaze", "NEAT", "DefaultGenome", "DefaultSpeciesSet"
SECTIONS = (OURS, NEAT, GENOME, SPECIES, "DefaultStagnation", "DefaultReproduction")
_PARTIAL = re.compile(r"(\S+)\s+[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def read_sections(path: Path) -> Sections:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    names = {name.lower(): name for name in SECTIONS}
    with reading(path, "config") as text:
        try:
            parser.read_string(text, path.name)
        except configparser.Error as error:
            raise InputError(" ".join(error.message.split())) from None
        if not parser.sections():
            raise InputError("it has no section, such as [NEAT]")
        refuse_unknown(
            "section", [name for name in parser.sections() if name.lower() not in names], SECTIONS
        )
    return {names[name.lower()]: dict(parser[name]) for name in parser.sections()}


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
    _check_neat_section(parser[NEAT])
    _tidy_genome_section(parser[GENOME])
    kinds = (
        neat.DefaultGenome,
        neat.DefaultReproduction,
        neat.DefaultSpeciesSet,
        neat.DefaultStagnation,
    )
    with tempfile.TemporaryDirectory() as folder:  # it reads nothing but files
        path = Path(folder) / "config"
        with path.open("w") as file:
            parser.write(file)
        try:
            config = neat.Config(*kinds, str(path))
        except (RuntimeError, neat.config.UnknownConfigItemError, configparser.Error) as error:
            cause = " ".join(str(error).split())
            cause = cause.replace("{self.name}", "a gene")  # its message lacks an f-string's f
            raise InputError(f"neat-python refuses the config: {cause}") from None
    genome = config.genome_config
    refuse_unknown(f"key of [{GENOME}]", sections[GENOME], [each.name for each in genome._params])
    averages = neat.math_util.stat_functions
    one_of("species_fitness_func", config.stagnation_config.species_fitness_func, averages)
    for key, value in sections[GENOME].items():
        if key.endswith("_init_type"):
            one_of(key, value.lower(), ["gaussian", "normal", "uniform"])
    whole_number("num_hidden", genome.num_hidden, 0)
    parts = genome, config.reproduction_config, config.species_set_config
    for key, value in (pair for part in parts for pair in vars(part).items()):
        if isinstance(value, float) and not _is_usable(key, value):
            raise InputError(f"{key} must be a finite number, not {value}")
    check_shape(genome.num_inputs, genome.num_outputs)
    return config


def _check_neat_section(section: configparser.SectionProxy) -> None:
    """Here and in the next, what neat-python would answer with a bare exception or an assertion."""
    for key, read, wanted in (
        ("pop_size", section.getint, "a whole number"),
        ("fitness_criterion", section.get, "a text"),
        ("fitness_threshold", section.getfloat, "a number"),
        ("reset_on_extinction", section.getboolean, "True or False"),
        ("no_fitness_termination", section.getboolean, "True or False"),
    ):
        if key not in section:
            raise InputError(f"{key!r} is missing from [{NEAT}]")
        try:
            read(key)
        except ValueError:
            raise InputError(f"{key} must be {wanted}, not {section[key]!r}") from None


def _tidy_genome_section(genome: configparser.SectionProxy) -> None:
    import neat

    for kind, known in (("activation", ACTIVATIONS), ("aggregation", AGGREGATIONS)):
        names = genome.get(f"{kind}_options", "").split()
        if not 1 <= len(names) <= MAX_OPTIONS:
            raise InputError(f"{kind}_options must list 1 to {MAX_OPTIONS} names")
        for name in names:
            if name not in known:
                raise custom_function_error(kind, name)
        genome[f"{kind}_options"] = " ".join(names)  # it splits at each single space
    start = genome.get("initial_connection", "unconnected")
    if "partial" in start:
        if not (parts := _PARTIAL.fullmatch(start)):
            raise InputError(
                f"initial_connection needs a share, as in 'partial 0.5', not {start!r}"
            )
        start = parts[1]
    one_of("initial_connection", start, neat.genome.DefaultGenomeConfig.allowed_connectivity)


def _is_usable(key: str, value: float) -> bool:
    may_be_endless = key.endswith(("_min_value", "_max_value", "compatibility_threshold"))
    return not math.isnan(value) if may_be_endless else math.isfinite(value)


def refuse_unknown(what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            raise InputError(
                f"unknown {what}: {name!r}" + "".join(f"; is it {each}?" for each in near)
            )
