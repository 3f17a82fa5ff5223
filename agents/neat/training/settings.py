"""All that decides a run of NEAT. Options override a config, which overrides the preset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

from panda_env._util.checks import one_of, whole_number
from panda_env._util.formats import convert
from panda_env.agents.inputs import Inputs
from panda_env.agents.neat.config import (
    GENOME,
    MAX_GENERATIONS,
    MAX_POPULATION,
    NEAT,
    OURS,
    PRESET_FOLDER,
    SPECIES,
    Config,
    Sections,
    all_keys,
    format_sections,
    load_sections,
    matching_functions,
    neat_config,
    overlaid,
    parse_sections,
)
from panda_env.agents.neat.env_evaluator import is_compiled
from panda_env.agents.neat.genetics.population import check_config
from panda_env.agents.neat.network import check_shape, width_of
from panda_env.agents.neat.training.callbacks import Fitness, OnGeneration, fitness_name
from panda_env.agents.neat.training.schedule import MazeSchedule
from panda_env.agents.neat.training.stored_run import COLUMNS, REPLAYS, is_only_a_header
from panda_env.agents.runs.learner import (
    Callbacks,
    Checkpoint,
    History,
    RunOptions,
    RunSettings,
    Trainer,
)
from panda_env.engine.task import LEVEL_OPTIONS, OPTIONS, Task
from panda_env.errors import InputError, option
from panda_env.mazes.generation.recipe import Recipe
from panda_env.mazes.seeds import (
    ENDLESS,
    FIRST_DRAWN_SEED,
    as_seeds,
    check_seed,
    parse_train_seeds,
)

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
MEMORY_MIX: dict[str, Any] = {"mazes": CRUMBS_MIX["mazes"][:2], "weights": (1, 7)}  # with trials

_MAX_EPISODES = 50_000_000  # in one generation
_MAX_CONNECTIONS = 20_000
_ENDLESS_BLOCK = 2**32  # each seed of a run has a block of maze seeds of its own
_WITHOUT_VALIDATION = {"restart_after": 0, "goal_success": 0.0, "goal_ratio": 0.0}
# The values that these keys have in a run that was stored before they existed.
_LATER_KEYS = {
    "efficiency_first": False,
    **dict.fromkeys(("failure_cost", "later_trials_weight", "first_trial_goal", "node_cost"), 0.0),
    **dict.fromkeys(("warm_up", "validate_every", "first_trial_only"), 0),
}


@dataclass(frozen=True, kw_only=True)
class Options(RunOptions):
    """The keywords of `train`. `None` leaves a choice to the config or the preset."""

    callback_names = ("fitness", "on_generation")

    recurrent: bool | None = None
    preset: str | None = None
    generations: int | None = None
    population: int | None = None
    replays: bool | None = None
    fitness: Fitness | None = None
    on_generation: OnGeneration | None = None

    @property
    def names_a_budget(self) -> bool:
        return self.generations is not None or self.steps is not None


class _StoredSettings(TypedDict):
    preset: str
    seed: int
    replays: bool
    stops_early: bool
    fitness: NotRequired[str]
    steps: NotRequired[Annotated[int, Meta(ge=1)]]
    tensorboard: NotRequired[bool]
    task: dict[str, Any]
    config: dict[str, dict[str, str]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings(RunSettings):
    algorithm, options_type, task_options = "neat", Options, OPTIONS["train"]
    columns, champion_file = COLUMNS, "champion.json"
    plots = ("fitness.png", "network.png", "species.png")

    preset: str
    replays: bool
    stops_early: bool  # False when the caller names a budget
    config: Config
    fitness: str | None = None  # the name of the user's own function

    def __post_init__(self) -> None:
        genome, wrapper = self.config.neat[GENOME], self.task.task_wrapper
        if wrapper is None or wrapper.function:
            shape = self.inputs.width, self.inputs.num_actions
            check_shape(genome["num_inputs"], genome["num_outputs"], *shape)
        for name in self.task.variants if self.replays else ():
            raise InputError(
                f"the timelapse and the page show no variant, so {option('replays')} cannot go "
                f"with {option(name)}: use `record` to see the champion"
            )
        if self.config.hide_compass and not self.inputs.is_sensors:
            raise InputError("hide_compass needs the sensors or the crumbs, in their own shape")
        check_config(neat_config(self.sections))
        size = self.config.neat[NEAT]["pop_size"]
        if (mazes := self.schedule.count) * size * self.task.trials > _MAX_EPISODES:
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
        if (
            preset == "best"
            and task.observation == "crumbs"
            and is_compiled(task)
            and not has_mazes
        ):
            task = task.changed(MEMORY_MIX if task.trials > 1 else CRUMBS_MIX)
        _refuse_unused_seeds(task, options)
        is_recurrent = not resolve_config({}, config, options)[GENOME].get("feed_forward", True)
        base = _preset_sections(preset, task, is_recurrent)
        if "fitness_threshold" in config[NEAT]:  # or the preset would turn it off
            base[NEAT]["no_fitness_termination"] = False
        return cls(
            preset=preset,
            seed=_seed(options, config, 1),
            steps=options.steps,
            tensorboard=bool(options.tensorboard),
            replays=bool(options.replays),
            stops_early=not options.names_a_budget,
            task=task,
            config=Config.of(resolve_config(base, config, options)),
            fitness=fitness_name(options.fitness),
        )

    def resumed(self, options: Options) -> "Settings":
        if self.fitness is not None and options.fitness is None:
            raise InputError(
                f"this run was trained with the fitness function {self.fitness}, which it does "
                "not store: resume it from Python, and pass that as `fitness`"
            )
        self.refuse_other_wrapper(options)
        config = load_sections(options.config)
        task = self.task.changed(options.task, "train")
        _refuse_unused_seeds(task, options)
        asked = replace(
            self,
            preset=self.preset if options.preset is None else options.preset,
            seed=_seed(options, config, self.seed),
            replays=self.replays or bool(options.replays),
            steps=options.steps if options.names_a_budget else self.steps,
            tensorboard=self.tensorboard or bool(options.tensorboard),
            stops_early=self.stops_early and not options.names_a_budget,
            task=task,
            config=Config.of(resolve_config(self.sections, config, options)),
            fitness=fitness_name(options.fitness),
        )
        self.refuse_changes(asked, "generations", "stops_early")
        return replace(asked, task=replace(self.task, task_wrapper=task.task_wrapper))

    @classmethod
    def from_dict(cls, data: Any) -> "Settings":
        stored = convert(data, _StoredSettings, "settings")
        sections = overlaid({OURS: _LATER_KEYS}, parse_sections(stored["config"], is_stored=True))
        return cls(
            preset=stored["preset"],
            seed=check_seed(stored["seed"], "seed"),
            steps=stored.get("steps"),
            tensorboard=stored.get("tensorboard", False),
            replays=stored["replays"],
            stops_early=stored["stops_early"],
            task=Task.from_dict(stored["task"], "train"),
            config=Config.of(sections),
            fitness=stored.get("fitness"),
        )

    def to_dict(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("preset", "seed", "replays", "stops_early")}
        later = {name: getattr(self, name) for name in ("fitness", "steps", "tensorboard")}
        return plain | {name: value for name, value in later.items() if value} | self._stored

    @classmethod
    def config_keys(cls) -> list[str]:
        return all_keys()

    def own_values(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("preset", "replays", "fitness")}
        keys = {key: value for section in self.sections.values() for key, value in section.items()}
        return own | keys | {"stops_early": self.stops_early}

    def trainer(self, callbacks: Callbacks, checkpoint: Checkpoint | None = None) -> Trainer:
        from panda_env.agents.neat.training.trainer import NeatTrainer

        return NeatTrainer(self.with_wrapper(callbacks), callbacks, checkpoint)

    @classmethod
    def results_in(cls, folder: Path) -> Iterator[Path]:
        yield from super().results_in(folder)
        if (replays := folder / REPLAYS).exists() and not is_only_a_header(replays):
            yield replays

    @property
    def sections(self) -> Sections:
        return self.config.sections

    @cached_property
    def inputs(self) -> Inputs:
        return _inputs_of(self.task)

    @cached_property
    def schedule(self) -> MazeSchedule:
        count = self.config.mazes_per_generation
        return MazeSchedule(self.task, self.training_seeds(), count, self.validation)

    def training_seeds(self) -> Sequence[int]:
        if self.config.train_seeds != ENDLESS:
            return as_seeds(self.config.train_seeds, "train_seeds")
        # The upper half only: Python seeds s + (s - 1) * 2**32 like s, which may be a named maze.
        block = FIRST_DRAWN_SEED + self.seed % 2**20 * _ENDLESS_BLOCK
        return range(block + _ENDLESS_BLOCK // 2, block + _ENDLESS_BLOCK)

    @property
    def selection_note(self) -> str:
        if self.config.choose_on_validation:
            return "It was chosen on those mazes."
        restarts = ", but those mazes decided the restarts" * bool(self.config.restart_after)
        return f"It was chosen on its training mazes alone{restarts}."

    def has_met_goal(self, history: History) -> bool:
        scores = ((row["validation_success"], row["validation_ratio"]) for row in history)
        return any(self.config.meets_goal(*each) for each in scores)

    def stop_reason(self, history: History, checkpoint: Checkpoint) -> str:
        """`reached` is whether the run met its goal or its `fitness_threshold`."""
        if checkpoint.get("reached") and self.stops_early:
            is_threshold = self.config.has_threshold and not self.has_met_goal(history)
            return "fitness_threshold" if is_threshold else "goal"
        if self.has_spent_its_steps(history):
            return "steps"
        return "generations" if len(history) >= self.config.generations else "on_generation"

    @cached_property
    def _stored(self) -> dict[str, Any]:
        return {"task": self.task.to_dict(), "config": format_sections(self.sections)}


def resolve_config(preset: Sections, config: Sections, options: Options) -> Sections:
    """Lay the options that stand for keys over a user's config, and that over a preset."""
    ours: dict[str, Any] = {}
    genome = matching_functions(config[GENOME])
    neat: dict[str, Any] = {}
    # These keys of the preset would override the user's own numbers, so the user must set them.
    if "compatibility_threshold" in config[SPECIES]:
        ours["species_target"] = config[OURS].get("species_target", 0)
    if "weight_mutate_power" in config[GENOME]:
        ours["weight_step"] = config[OURS].get("weight_step", 0.0)
    if options.recurrent is not None:
        genome["feed_forward"] = not options.recurrent
    if (chooses := options.choose_on_validation) is not None:
        ours["choose_on_validation"] = bool(chooses)
        ours |= {} if chooses else _WITHOUT_VALIDATION
    if options.population is not None:
        neat["pop_size"] = whole_number("population", options.population, 2, MAX_POPULATION)
    if options.generations is not None:
        ours["generations"] = whole_number("generations", options.generations, 1, MAX_GENERATIONS)
    elif options.steps is not None and "generations" not in config[OURS]:
        ours["generations"] = MAX_GENERATIONS
    if options.train_seeds is not None:
        ours["train_seeds"] = parse_train_seeds(options.train_seeds)
    sections = overlaid(preset, config, {OURS: ours, NEAT: neat, GENOME: genome})
    sections[NEAT].pop("seed", None)  # it is `Settings.seed`; neat-python would seed `random`
    return sections


def _preset_sections(preset: str, task: Task, is_recurrent: bool) -> Sections:
    files = {"classic": True, "best": preset == "best"}
    if preset == "best" and not is_compiled(task):
        files["best-crumbs"] = files["best-uncompiled"] = True
    elif preset == "best" and task.observation == "crumbs":
        files["best-crumbs"], files["best-memory"] = True, task.trials > 1
    elif preset == "best":
        files["best-recurrent"] = is_recurrent
        files["best-other-mazes"] = any(
            source.maze or source.recipe != Recipe(source.shape) for source in task.sources
        )
    layers = (load_sections(PRESET_FOLDER / f"{name}.cfg") for name in files if files[name])
    inputs = _inputs_of(task)
    return overlaid(
        *layers, {GENOME: {"num_inputs": inputs.width, "num_outputs": inputs.num_actions}}
    )


def _inputs_of(task: Task) -> Inputs:
    if is_compiled(task):
        width_of(task.observation)  # which refuses what the fused kernel does not show
    if (inputs := Inputs.of(task)).width * inputs.num_actions > _MAX_CONNECTIONS:
        raise InputError(
            f"a first genome would join {inputs.width:,} inputs to {inputs.num_actions} outputs, "
            f"over the limit of {_MAX_CONNECTIONS:,} connections: choose a smaller observation"
        )
    return inputs


def _seed(options: Options, config: Sections, default: int) -> int:
    seeds = options.seed, config[NEAT].get("seed"), default
    return check_seed(next(seed for seed in seeds if seed is not None), "seed")


def _refuse_unused_seeds(task: Task, options: Options) -> None:
    if all(source.maze_count for source in task.sources):
        task.refuse_unless_generated(train_seeds=options.train_seeds)
