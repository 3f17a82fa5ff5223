"""All that decides a run. Options override a config file, which overrides the preset."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from panda_env._util.checks import one_of, true_or_false, whole_number
from panda_env._util.files import PathLike
from panda_env._util.stored_json import shaped
from panda_env.agents.neat.genetics.reproduction import initial_genome_size
from panda_env.agents.neat.network import check_shape, width_of
from panda_env.agents.neat.training.callbacks import Experiment, Fitness, Hook
from panda_env.agents.neat.training.config import (
    GENOME,
    NEAT,
    OURS,
    SECTIONS,
    SPECIES,
    Method,
    Sections,
    given_sections,
    implied_by,
    neat_config,
    overlaid,
    parsed,
    read_sections,
)
from panda_env.agents.neat.training.schedule import MazeSchedule
from panda_env.engine.task import LEVEL_OPTIONS, Task
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import Recipe
from panda_env.mazes.seeds import (
    ENDLESS,
    FIRST_DRAWN_SEED,
    Seeds,
    as_seeds,
    check_seed,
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


PRESETS = ("best", "classic")
_MAX_GAMES = 50_000_000  # in one generation
_MAX_GENES = 100_000_000  # in the first
PRESET_FOLDER = Path(__file__).parents[1] / "presets"
# What `best` trains a panda with crumbs on, unless the caller names mazes.
CRUMBS_MIX: dict[str, Any] = {
    "mazes": (
        {"generator": "wilson", "braid": 1.0, "ends": "random"},  # where wall followers fail
        {"generator": "wilson"},
        {"generator": "wilson", "braid": 0.5},
        {"generator": "wilson", "size": 20},
        {"generator": "wilson", "size": 20, "braid": 0.5},
    ),
    "weights": (8, 3, 1, 2, 2),
}
# As they stand for a run stored without them.
_LATER_KEYS = {
    "efficiency_first": "False",
    "failure_cost": "0",
    "warm_up": "0",
    "validate_every": "0",
}
_STORED = {
    "preset": str,
    "seed": int,
    "replays": bool,
    "stops_early": bool,
    "task": dict,
    "fitness?": str,
    "config": {name: {str: str} for name in SECTIONS},
}
_ENDLESS_BLOCK = 2**32  # each seed of a run has a block of mazes of its own


@dataclass(frozen=True, eq=False)
class Settings:
    """Stored whole with a run, so that a later change of a preset leaves the run as it was."""

    preset: str
    seed: int
    replays: bool
    stops_early: bool  # not when the caller names the number of generations
    task: Task
    sections: Sections
    fitness: str | None = None  # the name of the user's own function

    @classmethod
    def new(cls, options: Options, nearest: bool = False, implies: bool = True) -> "Settings":
        preset = one_of("preset", "best" if options.preset is None else options.preset, PRESETS)
        own, task = own_sections(options), Task.of(options.task, "train")
        inputs = {GENOME: {"num_inputs": str(width_of(task.observation))}}
        layers = {"classic": True, "best": preset == "best"}
        if preset == "best" and task.observation == "crumbs":
            layers["best-crumbs"] = True
            if all(options.task.get(name) is None for name in LEVEL_OPTIONS):
                task = task.changed(CRUMBS_MIX)
        elif preset == "best":
            layers["best-nearest"] = nearest
            layers["best-recurrent"] = own[GENOME].get("feed_forward", "").lower() == "false"
            layers["best-other-mazes"] = any(
                source.maze or source.recipe != Recipe(source.shape) for source in task.sources
            )
        files = (PRESET_FOLDER / f"{name}.cfg" for name, applies in layers.items() if applies)
        base = overlaid(*map(read_sections, files), inputs, implied_by(own) if implies else {})
        return cls(preset, 1, False, True, task, base)._with(replace(options, task={}), own)

    def agree_with(self, other: "Settings") -> bool:
        return self.data() == other.data()

    def follow_from(self, options: Options) -> bool:
        """Whether `options` give these settings, or gave them in an earlier release."""
        readings = (False, True), (False, False), (True, False)
        return any(self.agree_with(Settings.new(options, *reading)) for reading in readings)

    def resumed(self, options: Options) -> "Settings":
        """These settings with a new number of generations. Other options must agree with them."""
        if self.fitness is not None and options.fitness is None:
            raise InputError(
                f"this run was bred by the function {self.fitness}, which it does not store: "
                "resume it from Python, and pass that as `fitness`"
            )
        own = own_sections(options)
        generations = own.setdefault(OURS, {}).pop("generations", None)
        ours, theirs = self._flat(), self._with(replace(options, generations=None), own)._flat()
        if changed := [name for name in theirs | ours if theirs.get(name) != ours.get(name)]:
            name = changed[0]
            difference = f"its {name} is {_shown(ours.get(name))}, not {_shown(theirs.get(name))}"
            if {"maze", "mazes"} & {*changed}:
                difference = "it has other mazes"
            raise InputError(f"a run resumes with its own settings, and {difference}")
        if generations is None:
            return self
        named = Options(generations=options.generations)
        return self._with(named, {OURS: {"generations": generations}})

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Settings":
        shaped(data, _STORED, "settings")
        sections = overlaid(data["config"])
        sections[OURS] |= {key: sections[OURS].get(key, off) for key, off in _LATER_KEYS.items()}
        seed, task = check_seed(data["seed"], "seed"), Task.from_dict(data["task"], "train")
        flags = data["replays"], data["stops_early"]
        return cls(data["preset"], seed, *flags, task, sections, data.get("fitness"))._checked()

    def data(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("preset", "seed", "replays", "stops_early")}
        own = {} if self.fitness is None else {"fitness": self.fitness}
        return {**plain, **own, "task": self._task_data, "config": self.sections}

    @cached_property
    def _task_data(self) -> dict[str, Any]:
        return self.task.to_dict()

    @cached_property
    def course(self) -> MazeSchedule:
        return MazeSchedule(self.task, self.training_seeds(), self.method.mazes_per_generation)

    @property
    def method(self) -> Method:
        return Method.of(self.sections[OURS])

    @property
    def has_threshold(self) -> bool:
        return not neat_config(self.sections).no_fitness_termination

    @property
    def scored_on(self) -> str:
        """What the history's validation scores are of."""
        if not self.course.is_given:
            return "the validation mazes"
        return "the given maze" + "s" * (len(self.task.sources) > 1)

    @property
    def choice(self) -> str:
        """A sentence on how the champion is chosen."""
        if self.course.is_given:
            return "It was trained there too, so that says nothing of other mazes."
        if self.method.choose_on_validation:
            return "It was chosen on those mazes."
        restarts = ", but those mazes decided the restarts" * bool(self.method.restart_after)
        return f"It was chosen on its training mazes alone{restarts}."

    def training_seeds(self) -> Sequence[int]:
        if self.method.train_seeds != ENDLESS:
            return as_seeds(self.method.train_seeds, "train_seeds")
        # The upper half only: Python seeds s + (s - 1) * 2**32 like s, which may be a named maze.
        block = FIRST_DRAWN_SEED + self.seed % 2**20 * _ENDLESS_BLOCK
        return range(block + _ENDLESS_BLOCK // 2, block + _ENDLESS_BLOCK)

    def _with(self, options: Options, own: Sections) -> "Settings":
        seed = own.get(NEAT, {}).pop("seed", "None")
        if options.seed is None and seed.lower() != "none":
            options = replace(options, seed=parsed("seed", int, seed))
        task = self.task.changed(options.task, "train")
        if all(source.maze_count for source in task.sources):
            task.refuse_unless_generated(train_seeds=options.train_seeds)
        return Settings(
            self.preset if options.preset is None else options.preset,
            self.seed if options.seed is None else check_seed(options.seed, "seed"),
            self.replays or bool(options.replays),
            self.stops_early and options.generations is None,
            task,
            overlaid(self.sections, own),
            options.experiment.fitness_name or self.fitness,
        )._checked()

    def _checked(self) -> "Settings":
        config, method = neat_config(self.sections), self.method
        shape = config.genome_config
        check_shape(shape.num_inputs, shape.num_outputs, width_of(self.task.observation))
        whole_number("generations", method.generations, 1, MAX_GENERATIONS)
        breeding = config.reproduction_config
        least = max(2, breeding.elitism + 1, breeding.min_species_size)
        whole_number("population", config.pop_size, least, MAX_POPULATION)
        if (genes := config.pop_size * sum(initial_genome_size(config.genome_config))) > _MAX_GENES:
            raise InputError(
                f"{config.pop_size:,} pandas with num_hidden = {config.genome_config.num_hidden:,} "
                f"start with up to {genes:,} genes, over the limit of {_MAX_GENES:,}"
            )
        if not config.no_fitness_termination:
            one_of("fitness_criterion", config.fitness_criterion, ["max", "min", "mean"])
        if (mazes := self.course.count) * config.pop_size > _MAX_GAMES:
            raise InputError(
                f"{config.pop_size:,} pandas on {mazes:,} mazes pass the limit of "
                f"{_MAX_GAMES:,} games a generation: set a lower mazes_per_generation, but not 0"
            )
        return self

    def _flat(self) -> dict[str, Any]:
        keys = {key: value for section in self.sections.values() for key, value in section.items()}
        own = {"preset": self.preset, "seed": self.seed, "replays": self.replays}
        rules = {name: getattr(self.task, name) for name in ("observation", "max_visits")}
        task = self.task.recipe._asdict() | rules | self._task_data
        return {**own, "fitness": self.fitness, **task, **keys}


def _shown(value: object) -> str:
    return value if isinstance(value, str) else reprlib.repr(value)
