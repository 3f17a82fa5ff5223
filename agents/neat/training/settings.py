"""All that decides a run. Options override a config, which overrides the preset."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, NotRequired, TypedDict

from panda_env._util.checks import one_of, true_or_false, whole_number
from panda_env._util.files import PathLike
from panda_env._util.formats import convert
from panda_env.agents.neat.genetics.reproduction import initial_genome_size
from panda_env.agents.neat.network import check_shape, width_of
from panda_env.agents.neat.training.callbacks import Callbacks, Fitness, OnGeneration
from panda_env.agents.neat.training.config import (
    GENOME,
    MAX_GENERATIONS,
    MAX_POPULATION,
    NEAT,
    OURS,
    PRESET_FOLDER,
    SPECIES,
    Config,
    Sections,
    format_sections,
    load_sections,
    neat_config,
    overlaid,
    parse_sections,
    parse_train_seeds,
)
from panda_env.agents.neat.training.schedule import MazeSchedule
from panda_env.engine.task import FIELDS, LEVEL_OPTIONS, Task
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import Recipe
from panda_env.mazes.seeds import ENDLESS, FIRST_DRAWN_SEED, Seeds, as_seeds, check_seed

__all__ = ["CRUMBS_MIX", "PRESET_FOLDER", "History", "Options", "Settings"]

History = list[dict[str, Any]]  # a row a generation

PRESETS = ("best", "classic")
# What `best` trains on with the crumbs observation, unless the caller names mazes.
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

_MAX_EPISODES = 50_000_000  # in one generation
_MAX_GENES = 100_000_000  # in the initial population
_ENDLESS_BLOCK = 2**32  # each seed of a run has a block of maze seeds of its own
_WITHOUT_VALIDATION = {"restart_after": 0, "goal_success": 0.0, "goal_ratio": 0.0}
# The values that these keys have in a run that was stored before they existed.
_LATER_KEYS = {"efficiency_first": False, "failure_cost": 0.0, "warm_up": 0, "validate_every": 0}


class Options(NamedTuple):
    """The keywords of `train`. `None` leaves a choice to the config or the preset."""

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
    on_generation: OnGeneration | None = None
    task: Mapping[str, Any] = {}

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        """Any keyword that is not a field is taken for one of the task."""
        task = dict(keywords)
        own = {name: task.pop(name, None) for name in cls._fields if name != "task"}
        return cls(**own, task=task)

    @property
    def callbacks(self) -> Callbacks:
        return Callbacks(self.fitness, self.on_generation).checked()


class _StoredSettings(TypedDict):
    preset: str
    seed: int
    replays: bool
    stops_early: bool
    fitness: NotRequired[str]
    task: dict[str, Any]
    config: dict[str, dict[str, str]]


@dataclass(frozen=True, eq=False)
class Settings:
    """Stored whole with a run, so that a later change of a preset leaves the run as it was."""

    preset: str
    seed: int
    replays: bool
    stops_early: bool  # False when the caller names the number of generations
    task: Task
    config: Config
    fitness: str | None = None  # the name of the user's own function

    def __post_init__(self) -> None:
        genome = self.config.neat[GENOME]
        check_shape(genome["num_inputs"], genome["num_outputs"], width_of(self.task.observation))
        config = neat_config(self.sections)
        reproduction, size = config.reproduction_config, config.pop_size
        least = max(2, reproduction.elitism + 1, reproduction.min_species_size)
        whole_number("population", size, least, MAX_POPULATION)
        if (genes := size * sum(initial_genome_size(config.genome_config))) > _MAX_GENES:
            raise InputError(
                f"{size:,} genomes with num_hidden = {genome['num_hidden']:,} "
                f"start with up to {genes:,} genes, over the limit of {_MAX_GENES:,}"
            )
        if (mazes := self.schedule.count) * size > _MAX_EPISODES:
            raise InputError(
                f"{size:,} genomes on {mazes:,} mazes pass the limit of {_MAX_EPISODES:,} "
                "episodes a generation: set a lower mazes_per_generation, but not 0"
            )

    @classmethod
    def new(cls, options: Options) -> "Settings":
        preset = one_of("preset", "best" if options.preset is None else options.preset, PRESETS)
        config = load_sections(options.config)
        task = Task.of(options.task, "train")
        has_mazes = any(options.task.get(each) is not None for each in LEVEL_OPTIONS)
        if preset == "best" and task.observation == "crumbs" and not has_mazes:
            task = task.changed(CRUMBS_MIX)
        _refuse_unused_seeds(task, options)
        is_recurrent = not resolve_config({}, config, options)[GENOME].get("feed_forward", True)
        base = _preset_sections(preset, task, is_recurrent)
        if "fitness_threshold" in config[NEAT]:  # or the preset would turn it off
            base[NEAT]["no_fitness_termination"] = False
        return cls(
            preset,
            _seed(options, config, 1),
            bool(options.replays),
            options.generations is None,
            task,
            Config.of(resolve_config(base, config, options)),
            options.callbacks.fitness_name,
        )

    def resumed(self, options: Options) -> "Settings":
        """These settings with a new number of generations. Other options must agree with them."""
        if self.fitness is not None and options.fitness is None:
            raise InputError(
                f"this run was trained with the fitness function {self.fitness}, which it does "
                "not store: resume it from Python, and pass that as `fitness`"
            )
        config = load_sections(options.config)
        task = self.task.changed(options.task, "train")
        _refuse_unused_seeds(task, options)
        asked = replace(
            self,
            preset=self.preset if options.preset is None else options.preset,
            seed=_seed(options, config, self.seed),
            replays=self.replays or bool(options.replays),
            stops_early=self.stops_early and options.generations is None,
            task=task,
            config=Config.of(resolve_config(self.sections, config, options)),
            fitness=options.callbacks.fitness_name,
        )
        if difference := self.difference(asked, ignored=("generations", "stops_early")):
            raise InputError(f"a run resumes with its own settings, and {difference}")
        return replace(asked, task=self.task)

    def difference(self, other: "Settings", ignored: Sequence[str] = ()) -> str | None:
        """The first setting that `other` changes, as a clause for a message."""
        ours, theirs = _flat(self), _flat(other)
        names = (name for name in theirs | ours if name not in ignored)
        if not (changed := [name for name in names if theirs.get(name) != ours.get(name)]):
            return None
        if {"maze", "mazes"} & {*changed}:
            return "it has other mazes"
        name = changed[0]
        return f"its {name} is {_shown(ours.get(name))}, not {_shown(theirs.get(name))}"

    @classmethod
    def from_dict(cls, data: Any) -> "Settings":
        stored = convert(data, _StoredSettings, "settings")
        sections = overlaid({OURS: _LATER_KEYS}, parse_sections(stored["config"], is_stored=True))
        return cls(
            stored["preset"],
            check_seed(stored["seed"], "seed"),
            stored["replays"],
            stored["stops_early"],
            Task.from_dict(stored["task"], "train"),
            Config.of(sections),
            stored.get("fitness"),
        )

    def to_dict(self) -> dict[str, Any]:
        """As a checkpoint and a study store them."""
        plain = {name: getattr(self, name) for name in ("preset", "seed", "replays", "stops_early")}
        return plain | ({} if self.fitness is None else {"fitness": self.fitness}) | self._stored

    @property
    def sections(self) -> Sections:
        return self.config.sections

    @cached_property
    def schedule(self) -> MazeSchedule:
        return MazeSchedule(self.task, self.training_seeds(), self.config.mazes_per_generation)

    def training_seeds(self) -> Sequence[int]:
        if self.config.train_seeds != ENDLESS:
            return as_seeds(self.config.train_seeds, "train_seeds")
        # The upper half only: Python seeds s + (s - 1) * 2**32 like s, which may be a named maze.
        block = FIRST_DRAWN_SEED + self.seed % 2**20 * _ENDLESS_BLOCK
        return range(block + _ENDLESS_BLOCK // 2, block + _ENDLESS_BLOCK)

    @property
    def scored_on(self) -> str:
        """What the history's validation scores are of."""
        if not self.schedule.is_given:
            return "the validation mazes"
        return "the given maze" + "s" * (len(self.task.sources) > 1)

    @property
    def selection_note(self) -> str:
        """A sentence on how the champion is chosen."""
        if self.schedule.is_given:
            return "It was trained there too, so that says nothing of other mazes."
        if self.config.choose_on_validation:
            return "It was chosen on those mazes."
        restarts = ", but those mazes decided the restarts" * bool(self.config.restart_after)
        return f"It was chosen on its training mazes alone{restarts}."

    def has_met_goal(self, history: History) -> bool:
        scores = ((row["validation_success"], row["validation_ratio"]) for row in history)
        return any(self.config.meets_goal(*each) for each in scores)

    def stop_reason(self, history: History, reached: bool) -> str:
        """Of a run that has ended. `reached` is whether it met its goal or `fitness_threshold`."""
        if reached and self.stops_early:
            is_threshold = self.config.has_threshold and not self.has_met_goal(history)
            return "fitness_threshold" if is_threshold else "goal"
        return "generations" if len(history) >= self.config.generations else "on_generation"

    @cached_property
    def _stored(self) -> dict[str, Any]:
        return {"task": self.task.to_dict(), "config": format_sections(self.sections)}


def resolve_config(preset: Sections, config: Sections, options: Options) -> Sections:
    """Lay the options that stand for keys over a user's config, and that over a preset."""
    ours: dict[str, Any] = {}
    genome: dict[str, Any] = {}
    neat: dict[str, Any] = {}
    # These keys of the preset would override the user's own numbers, so the user must set them.
    if "compatibility_threshold" in config[SPECIES]:
        ours["species_target"] = config[OURS].get("species_target", 0)
    if "weight_mutate_power" in config[GENOME]:
        ours["weight_step"] = config[OURS].get("weight_step", 0.0)
    for kind in ("activation", "aggregation"):  # the default has to be among the options
        default, choices = (config[GENOME].get(f"{kind}_{key}") for key in ("default", "options"))
        if choices and not default:
            genome[f"{kind}_default"] = "random"
        elif not choices and default not in (None, "random"):
            genome[f"{kind}_options"] = (default,)
    if options.recurrent is not None:
        genome["feed_forward"] = not options.recurrent
    if (chooses := options.choose_on_validation) is not None:
        ours["choose_on_validation"] = true_or_false("choose_on_validation", chooses)
        ours |= {} if chooses else _WITHOUT_VALIDATION
    if options.population is not None:
        neat["pop_size"] = whole_number("population", options.population, 2, MAX_POPULATION)
    if options.generations is not None:
        ours["generations"] = whole_number("generations", options.generations, 1, MAX_GENERATIONS)
    if options.train_seeds is not None:
        ours["train_seeds"] = parse_train_seeds(options.train_seeds)
    sections = overlaid(preset, config, {OURS: ours, NEAT: neat, GENOME: genome})
    sections[NEAT].pop("seed", None)  # it is `Settings.seed`; neat-python would seed `random`
    return sections


def _preset_sections(preset: str, task: Task, is_recurrent: bool) -> Sections:
    files = {"classic": True, "best": preset == "best"}
    if preset == "best" and task.observation == "crumbs":
        files["best-crumbs"] = True
    elif preset == "best":
        files["best-recurrent"] = is_recurrent
        files["best-other-mazes"] = any(
            source.maze or source.recipe != Recipe(source.shape) for source in task.sources
        )
    layers = (load_sections(PRESET_FOLDER / f"{name}.cfg") for name in files if files[name])
    return overlaid(*layers, {GENOME: {"num_inputs": width_of(task.observation)}})


def _seed(options: Options, config: Sections, default: int) -> int:
    seeds = options.seed, config[NEAT].get("seed"), default
    return check_seed(next(seed for seed in seeds if seed is not None), "seed")


def _refuse_unused_seeds(task: Task, options: Options) -> None:
    if all(source.maze_count for source in task.sources):
        task.refuse_unless_generated(train_seeds=options.train_seeds)


def _flat(settings: Settings) -> dict[str, Any]:
    """Every setting by its name."""
    data, task = settings.to_dict(), settings.task
    own = {name: getattr(settings, name) for name in ("preset", "seed", "replays", "fitness")}
    defaults = {name: getattr(task, name) for name in FIELDS if name not in LEVEL_OPTIONS}
    defaults |= task.recipe._asdict()
    keys = {key: value for section in settings.sections.values() for key, value in section.items()}
    return {**own, **defaults, **data["task"], **keys, "stops_early": settings.stops_early}


def _shown(value: object) -> str:
    return value if isinstance(value, str) else reprlib.repr(value)
