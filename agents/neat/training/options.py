"""What the caller of `train` gave, and the config keys that it stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from panda_env._util.checks import true_or_false, whole_number
from panda_env._util.files import PathLike
from panda_env.agents.neat.training.config_file import (
    Sections,
    given_sections,
    overlaid,
    read_sections,
)
from panda_env.agents.neat.training.config_keys import (
    GENOME,
    NEAT,
    OURS,
    SPECIES,
)
from panda_env.agents.neat.training.experiment import Experiment, Fitness, Hook
from panda_env.mazes.seeds import (
    ENDLESS,
    Seeds,
    as_seeds,
    format_seeds,
    is_endless,
)

MAX_GENERATIONS = 1_000_000
MAX_POPULATION = 100_000
_UNAIDED = {"restart_after": "0", "goal_success": "0", "goal_ratio": "0"}  # by validation


@dataclass(frozen=True)
class Options:
    """What the caller of `train` gave. `None` leaves a choice to the config or the preset."""

    recurrent: bool | None = None
    preset: str | None = None
    generations: int | None = None
    population: int | None = None
    seed: int | None = None
    train_seeds: Seeds | None = None
    config: PathLike | Mapping[str, Any] | None = None
    replays: bool | None = None
    choose_on_validation: bool | None = None
    fitness: Fitness | None = None
    on_generation: Hook | None = None
    task: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """From `train`'s keywords, among which are those of the task."""
        own = {each.name for each in fields(cls)} - {"task"}
        return cls(task={name: given.pop(name) for name in given.keys() - own}, **given)

    @property
    def experiment(self) -> Experiment:
        return Experiment(self.fitness, self.on_generation).checked()


def own_sections(options: Options) -> Sections:
    """The caller's config file, with the options that stand for its keys written over it."""
    if isinstance(options.config, Mapping):
        own = given_sections(options.config)
    else:
        own = {} if options.config is None else read_sections(Path(options.config))
    keys: Sections = {OURS: {}, NEAT: {}, GENOME: {}}
    # These parts of the method would override the file's own numbers, so it has to ask for them.
    for section, key, part in (
        (SPECIES, "compatibility_threshold", "species_target"),
        (GENOME, "weight_mutate_power", "weight_step"),
    ):
        if key in own.get(section, {}) and part not in own.get(OURS, {}):
            keys[OURS][part] = "0"
    for kind in ("activation", "aggregation"):  # the default has to be among the options
        default, choices = (
            own.get(GENOME, {}).get(f"{kind}_{key}") for key in ("default", "options")
        )
        if choices and not default:
            keys[GENOME][f"{kind}_default"] = "random"
        elif default and not choices and default.lower() not in ("random", "none"):
            keys[GENOME][f"{kind}_options"] = default
    if options.recurrent is not None:
        keys[GENOME]["feed_forward"] = str(not options.recurrent)
    if options.choose_on_validation is not None:
        chooses = true_or_false("choose_on_validation", options.choose_on_validation)
        keys[OURS] |= {"choose_on_validation": str(chooses)} | ({} if chooses else _UNAIDED)
    if options.population is not None:
        keys[NEAT]["pop_size"] = str(
            whole_number("population", options.population, 2, MAX_POPULATION)
        )
    if options.generations is not None:
        keys[OURS]["generations"] = str(
            whole_number("generations", options.generations, 1, MAX_GENERATIONS)
        )
    if (seeds := options.train_seeds) is not None:
        keys[OURS]["train_seeds"] = (
            ENDLESS if is_endless(seeds) else format_seeds(as_seeds(seeds, "train_seeds"))
        )
    return overlaid(own, keys)
