"""All that decides a run. Options override a config file, which overrides the preset."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from panda_env._util.checks import one_of, whole_number
from panda_env._util.files import PathLike
from panda_env._util.stored_json import shaped
from panda_env.agents.neat.evaluator import check_workload
from panda_env.agents.neat.genetics.founders import founder_size
from panda_env.agents.neat.training.config_file import (
    Sections,
    implied_by,
    neat_config,
    overlaid,
    read_sections,
)
from panda_env.agents.neat.training.config_keys import (
    GENOME,
    NEAT,
    OURS,
    SECTIONS,
    SPECIES,
    refuse_unknown,
)
from panda_env.engine.task import RECIPE_OPTIONS, Task
from panda_env.errors import DamageError, InputError
from panda_env.mazes.generation.recipe import Recipe, stored_recipe
from panda_env.mazes.seeds import (
    ENDLESS,
    FIRST_DRAWN_SEED,
    TEST_SEEDS,
    VALIDATION_SEEDS,
    Seeds,
    as_seeds,
    check_seed,
    format_seeds,
)

PRESETS = ("best", "classic")
MAX_GENERATIONS = 1_000_000
MAX_POPULATION = 100_000
_MAX_GAMES = 50_000_000  # in one generation
_MAX_GENES = 100_000_000  # in the first
PRESET_FOLDER = Path(__file__).parents[1] / "presets"
_LATER_KEYS = {"efficiency_first": "False"}  # as they stand for a run stored without them
_STORED = {
    "preset": str,
    "seed": int,
    "replays": bool,
    "stops_early": bool,
    "task": dict,
    "config": {name: {str: str} for name in SECTIONS},
}
_ENDLESS_BLOCK = 2**32  # each seed of a run has a block of mazes of its own


@dataclass(frozen=True)
class Method:
    """The `[PandaMaze]` section, which docs/training.md explains key by key."""

    generations: int
    train_seeds: str
    mazes_per_generation: int
    efficiency_power: float
    maze_sharing: float
    species_target: int
    weight_step: float
    hide_compass: bool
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
        return cls(*(_parsed(key.name, key.type, section[key.name]) for key in fields(cls)))


@dataclass(frozen=True)
class Options:
    """What the caller of `train` gave. `None` leaves a choice to the config or the preset."""

    recurrent: bool | None = None
    preset: str | None = None
    generations: int | None = None
    population: int | None = None
    seed: int | None = None
    train_seeds: Seeds | None = None
    config: PathLike | None = None
    replays: bool | None = None
    task: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """From `train`'s keywords, among which are those of the task."""
        own = {each.name for each in fields(cls)} - {"task"}
        return cls(task={name: given.pop(name) for name in given.keys() - own}, **given)


@dataclass(frozen=True)
class Settings:
    """Stored whole with a run, so that a later change of a preset leaves the run as it was."""

    preset: str
    seed: int
    replays: bool
    stops_early: bool  # not when the caller names the number of generations
    recipe: Recipe
    sections: Sections

    @classmethod
    def new(cls, options: Options, nearest: bool = False, implies: bool = True) -> "Settings":
        preset = one_of("preset", "best" if options.preset is None else options.preset, PRESETS)
        own, recipe = (
            _own_sections(options),
            Task.of(options.task, RECIPE_OPTIONS).levels.recipe,
        )
        layers = {"classic": True}
        if preset == "best":
            layers["best"], layers["best-nearest"] = True, nearest
            layers["best-recurrent"] = own[GENOME].get("feed_forward", "").lower() == "false"
            layers["best-other-mazes"] = recipe != Recipe(recipe.size)
        files = (PRESET_FOLDER / f"{name}.cfg" for name, applies in layers.items() if applies)
        base = overlaid(*map(read_sections, files), implied_by(own) if implies else {})
        return cls(preset, 1, False, True, Recipe(), base)._with(options, own)

    def follow_from(self, options: Options) -> bool:
        """Whether `options` give these settings, or gave them in an earlier release."""
        readings = (False, True), (False, False), (True, False)
        return any(Settings.new(options, *reading) == self for reading in readings)

    def resumed(self, options: Options) -> "Settings":
        """These settings with a new number of generations. Other options must agree with them."""
        own = _own_sections(options)
        generations = own.setdefault(OURS, {}).pop("generations", None)
        ours, theirs = self._flat(), self._with(replace(options, generations=None), own)._flat()
        if changed := [name for name in theirs if theirs[name] != ours.get(name)]:
            raise InputError(
                f"a run resumes with its own settings, and its {changed[0]} is "
                f"{ours.get(changed[0])}, not {theirs[changed[0]]}"
            )
        if generations is None:
            return self
        named = Options(generations=options.generations)
        return self._with(named, {OURS: {"generations": generations}})

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Settings":
        shaped(data, _STORED, "settings")
        sections = overlaid(data["config"])
        sections[OURS] |= {key: sections[OURS].get(key, off) for key, off in _LATER_KEYS.items()}
        seed, recipe = check_seed(data["seed"], "seed"), stored_recipe(data["task"])
        flags = data["replays"], data["stops_early"]
        return cls(data["preset"], seed, *flags, recipe, sections)._checked()

    def data(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("preset", "seed", "replays", "stops_early")}
        return {**plain, "task": self.recipe.arguments(), "config": self.sections}

    @property
    def method(self) -> Method:
        return Method.of(self.sections[OURS])

    def training_seeds(self) -> Sequence[int]:
        if self.method.train_seeds != ENDLESS:
            return as_seeds(self.method.train_seeds, "train_seeds")
        # The upper half only: Python seeds s + (s - 1) * 2**32 like s, which may be a named maze.
        block = FIRST_DRAWN_SEED + self.seed % 2**20 * _ENDLESS_BLOCK
        return range(block + _ENDLESS_BLOCK // 2, block + _ENDLESS_BLOCK)

    def mazes_per_generation(self) -> int:
        available = len(self.training_seeds())
        return min(self.method.mazes_per_generation or available, available)

    def _with(self, options: Options, own: Sections) -> "Settings":
        seed = own.get(NEAT, {}).pop("seed", "None")
        if options.seed is None and seed.lower() != "none":
            options = replace(options, seed=_parsed("seed", int, seed))
        return Settings(
            self.preset if options.preset is None else options.preset,
            self.seed if options.seed is None else check_seed(options.seed, "seed"),
            self.replays or bool(options.replays),
            self.stops_early and options.generations is None,
            self.recipe.changed(**options.task),
            overlaid(self.sections, own),
        )._checked()

    def _checked(self) -> "Settings":
        config, method, seeds = neat_config(self.sections), self.method, self.training_seeds()
        whole_number("generations", method.generations, 1, MAX_GENERATIONS)
        breeding = config.reproduction_config
        least = max(2, breeding.elitism + 1, breeding.min_species_size)
        whole_number("population", config.pop_size, least, MAX_POPULATION)
        if (genes := config.pop_size * sum(founder_size(config.genome_config))) > _MAX_GENES:
            raise InputError(
                f"{config.pop_size:,} pandas with num_hidden = {config.genome_config.num_hidden:,} "
                f"start with up to {genes:,} genes, over the limit of {_MAX_GENES:,}"
            )
        if not config.no_fitness_termination:
            one_of("fitness_criterion", config.fitness_criterion, ["max", "min", "mean"])
        members = seeds if isinstance(seeds, range) else set(seeds)
        if taken := [seed for seed in TEST_SEEDS if seed in members]:
            raise InputError(f"maze {taken[0]:,} is a test maze, and nothing is trained on those")
        mazes = self.mazes_per_generation()
        check_workload(max(mazes, len(VALIDATION_SEEDS)), self.recipe.area)
        if mazes * config.pop_size > _MAX_GAMES:
            raise InputError(
                f"{config.pop_size:,} pandas on {mazes:,} mazes pass the limit of "
                f"{_MAX_GAMES:,} games a generation"
            )
        return self

    def _flat(self) -> dict[str, Any]:
        keys = {key: value for section in self.sections.values() for key, value in section.items()}
        own = {"preset": self.preset, "seed": self.seed, "replays": self.replays}
        return {**own, **self.recipe._asdict(), **keys}


def _own_sections(options: Options) -> Sections:
    """The caller's config file, with the options that stand for its keys written over it."""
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
    if options.population is not None:
        keys[NEAT]["pop_size"] = str(
            whole_number("population", options.population, 2, MAX_POPULATION)
        )
    if options.generations is not None:
        keys[OURS]["generations"] = str(
            whole_number("generations", options.generations, 1, MAX_GENERATIONS)
        )
    if (seeds := options.train_seeds) is not None:
        is_endless = isinstance(seeds, str) and seeds.lower() == ENDLESS
        keys[OURS]["train_seeds"] = (
            ENDLESS if is_endless else format_seeds(as_seeds(seeds, "train_seeds"))
        )
    return overlaid(own, keys)


def _parsed(name: str, kind: Any, text: str) -> Any:
    if kind is str:
        return text.lower()
    if kind is bool:
        return one_of(name, text.lower(), ["true", "false"]) == "true"
    try:
        if 0 <= kind(text) < math.inf:
            return kind(text)
    except ValueError:
        pass
    raise InputError(
        f"{name} must be a {'whole ' * (kind is int)}number of at least 0, not {text!r}"
    )
