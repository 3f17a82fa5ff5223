"""neat-python's config files as plain dicts, with one more section, `[PandaMaze]`, for our part."""

import configparser
import difflib
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from panda_env._util.checks import one_of
from panda_env._util.file_reading import reading
from panda_env.agents.neat.network import (
    ACTIVATIONS,
    AGGREGATIONS,
    check_shape,
    custom_function_error,
)
from panda_env.errors import InputError

Sections = dict[str, dict[str, str]]

OURS, NEAT, GENOME, SPECIES = "PandaMaze", "NEAT", "DefaultGenome", "DefaultSpeciesSet"
_SECTIONS = (OURS, NEAT, GENOME, SPECIES, "DefaultStagnation", "DefaultReproduction")


def read_sections(path: Path) -> Sections:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    names = {name.lower(): name for name in _SECTIONS}
    with reading(path, "config") as text:
        try:
            parser.read_string(text, path.name)
        except configparser.Error as error:
            raise InputError(" ".join(error.message.split())) from None
        if not parser.sections():
            raise InputError("it has no section, such as [NEAT]")
        refuse_unknown(
            "section", [name for name in parser.sections() if name.lower() not in names], _SECTIONS
        )
    return {names[name.lower()]: dict(parser[name]) for name in parser.sections()}


def overlaid(base: Sections, *layers: Sections) -> Sections:
    return {
        name: {
            key: value for layer in (base, *layers) for key, value in layer.get(name, {}).items()
        }
        for name in _SECTIONS
    }


def neat_config(sections: Sections) -> Any:
    """neat-python's `Config`, after the checks that it makes late or never."""
    import neat

    for kind, known in (("activation", ACTIVATIONS), ("aggregation", AGGREGATIONS)):
        for name in sections[GENOME][f"{kind}_options"].split():
            if name not in known:
                raise custom_function_error(kind, name)
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_dict(sections)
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
        except Exception as error:  # it raises bare exceptions and failed assertions
            cause = " ".join(str(error).split()) or "initial_connection is not one that it knows"
            cause = cause.replace("{self.name}", "a gene")  # its message lacks an f-string's f
            raise InputError(f"neat-python refuses the config: {cause}") from None
    genome = config.genome_config
    refuse_unknown(f"key of [{GENOME}]", sections[GENOME], [each.name for each in genome._params])
    averages = neat.math_util.stat_functions
    one_of("species_fitness_func", config.stagnation_config.species_fitness_func, averages)
    for key, value in sections[GENOME].items():
        if key.endswith("_init_type"):
            one_of(key, value.lower(), ["gaussian", "normal", "uniform"])
    check_shape(genome.num_inputs, genome.num_outputs)
    return config


def refuse_unknown(what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            raise InputError(
                f"unknown {what}: {name!r}" + "".join(f"; is it {each}?" for each in near)
            )
