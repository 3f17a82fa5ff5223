"""All that decides a run of PPO: its config, its mazes and its budget."""

import dataclasses
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, TypedDict, get_origin

import msgspec
import numpy as np

from panda_env._util.checks import one_of, refuse_unknown
from panda_env._util.formats import convert
from panda_env.agents.inputs import Inputs
from panda_env.agents.learned.lstm import LstmAgent
from panda_env.agents.learned.places import CELLS_READ, ENTRIES
from panda_env.agents.runs.learner import (
    SHARED_COLUMNS,
    Callbacks,
    Checkpoint,
    History,
    RunOptions,
    RunSettings,
)
from panda_env.agents.splits import refuse_test_mazes
from panda_env.engine.observer import check_walls
from panda_env.engine.task import LEVEL_OPTIONS, OPTIONS, Task
from panda_env.errors import DamageError, InputError, flag_or_name, option
from panda_env.mazes.seeds import (
    ENDLESS,
    Seeds,
    as_seeds,
    check_seed,
    is_endless,
    parse_train_seeds,
)

if TYPE_CHECKING:
    from panda_env.baselines.experiments.ppo_trainer import PpoTrainer
    from panda_env.baselines.experiments.recurrent_ppo import Config

STEPS = 180_000_000
_WILSON = {"generator": "wilson"}
_MIX: tuple[tuple[float, dict[str, Any]], ...] = (
    (12, _WILSON),
    (3, {**_WILSON, "braid": 0.5}),
    (1.5, {**_WILSON, "ends": "random"}),
    (0.5, {**_WILSON, "size": 6, "braid": 0.3, "ends": "random"}),  # for the first successes
    (0.5, {**_WILSON, "size": 12, "braid": 1.0, "ends": "random"}),
    (0.4, {**_WILSON, "size": 20}),
    (0.4, {**_WILSON, "size": 20, "braid": 0.5}),
    (0.3, {"generator": "prim", "size": 15}),
    (0.5, {"generator": "backtracker"}),
    (0.1, {"generator": "backtracker", "size": 20}),
)
# The defaults under the reward "minigrid", where a high entropy would stand in for a memory.
_MINIGRID_CONFIG: dict[str, Any] = {
    "learning_rate": 0.006,
    "weight_decay": 0.05,
    "gae_lambda": 0.95,
    "ent_coef": 0.015,
    "n_envs": 512,
}
_MAX_CELLS = 100_000
_MAX_VALUES = 2**29  # in a rollout's observations, or in a minibatch's activations
_MAX_WEIGHTS = 2**24  # so that a checkpoint stays within what is read back
_MAX_LEVEL_CELLS = 2**27  # of a curriculum's levels, likewise
_PLR = "level_score", "level_buffer_size", "replay_prob", "temperature", "staleness_coef"
_CURRICULA = {  # with the keys of the config that only they have
    "plr": _PLR,
    "accel": (*_PLR, "edit_prob", "num_edits"),
}
_OLDEST_TORCH = "2.13"  # its `__version__` compares as a version, not as a string


@dataclass(frozen=True, eq=False, repr=False)
class Iteration:
    """What `train_ppo` passes to `on_iteration`, after a rollout and the updates on it.

    Attributes:
        row: Its row of the history, with its number as `iteration`.
        agent: A copy of the policy as it is now, to play, compare or save.
        champion: The run's champion so far.
        network: The `torch.nn.Module` in training itself.
    """

    row: dict[str, Any]
    agent: LstmAgent
    champion: LstmAgent
    network: Any


@dataclass(frozen=True, kw_only=True)
class PpoOptions(RunOptions):
    """The keywords of `train_ppo`."""

    callback_names = ("on_iteration",)

    curriculum: Any = None
    device: Any = None
    on_iteration: Callable[[Iteration], object] | None = None


class _StoredSettings(TypedDict):
    seed: int
    steps: Annotated[int, msgspec.Meta(ge=1)]
    train_seeds: str
    choose_on_validation: bool
    device: str
    tensorboard: bool
    task: dict[str, Any]
    config: dict[str, Any]
    curriculum: NotRequired[Literal["plr", "accel"]]


@dataclass(frozen=True, eq=False, kw_only=True)
class PpoSettings(RunSettings):
    algorithm, options_type, task_options = "ppo", PpoOptions, OPTIONS["train_ppo"]
    champion_file, plots = "champion.npz", ("losses.png", "levels.png")
    columns = {  # noqa: RUF012
        "iteration": int,
        "episodes": int,
        **dict.fromkeys(("success", "efficiency"), float | None),
        **dict.fromkeys(("policy_loss", "value_loss", "entropy", "approx_kl"), float),
        **dict.fromkeys(("clip_fraction", "learning_rate"), float),
        **SHARED_COLUMNS,
    }

    steps: int
    train_seeds: str
    config: "Config"
    choose_on_validation: bool
    device: str
    curriculum: str | None = None

    def __post_init__(self) -> None:
        config, area, inputs = self.config, self.task.area, Inputs.of(self.task)
        if config.memory == "places" and not inputs.is_sensors:
            raise InputError(
                'the memory "places" tells the place from the sensors: pass '
                f"{option('observation', 'sensors')} or crumbs, in their own shape"
            )
        row = inputs.width + (config.memory == "places") * CELLS_READ * (inputs.width + 1)
        if area > _MAX_CELLS:
            raise InputError(f"PPO trains in mazes of up to {_MAX_CELLS:,} cells, not {area:,}")
        check_walls(self.task.observation_names, self.task.sources)
        self._check_curriculum()
        inner = 5 * config.hidden_size * (config.hidden_size + config.encoder_size)
        if (count := inputs.width * config.encoder_size + inner) > _MAX_WEIGHTS:
            raise InputError(
                f"the {inputs} would need about {count:,} weights, over the limit of "
                f"{_MAX_WEIGHTS:,}: use smaller mazes or layers, or another observation"
            )
        minibatch = min(max(config.batch_size, config.n_steps), config.rollout_steps)
        units = 8 * config.hidden_size + config.encoder_size
        for count, what, keys in (
            (config.rollout_steps * (row + 32), "rollout", "n_envs or n_steps"),
            (config.n_envs * (row - inputs.width) * ENTRIES // CELLS_READ, "memory", "n_envs"),
            (4 * config.n_envs * units, "step", "n_envs or hidden_size"),
            (minibatch * units, "minibatch", "batch_size, n_steps or hidden_size"),
        ):
            if count > _MAX_VALUES:
                raise InputError(
                    f"a {what} would take {count / 2**28:,.1f} GiB, over the limit of "
                    f"{_MAX_VALUES // 2**28} GiB: set a lower {keys}"
                )

    def _check_curriculum(self) -> None:
        config, defaults = self.config, _config_type()()
        for key in _unused_keys(self.curriculum):
            if getattr(config, key) != getattr(defaults, key):
                needed = "plr" if key in _CURRICULA["plr"] else "accel"
                raise InputError(f"{key} needs a curriculum: pass {option('curriculum', needed)}")
        if not self.curriculum:
            return
        if not 0 < config.replay_envs < config.n_envs:
            raise InputError(
                f"a replay_prob of {config.replay_prob} gives {config.replay_envs:,} of "
                f"{config.n_envs:,} environments to replay: a curriculum needs some that do, and "
                "some that try new levels"
            )
        if (levels := config.level_buffer_size + config.n_envs) * self.task.area > _MAX_LEVEL_CELLS:
            raise InputError(
                f"{levels:,} levels of {self.task.area:,} cells pass the limit of "
                f"{_MAX_LEVEL_CELLS:,} cells: set a lower level_buffer_size or n_envs"
            )

    @classmethod
    def new(cls, options: PpoOptions) -> "PpoSettings":
        given: dict[str, Any] = dict(options.task)
        if given.get("task_wrapper") is None:  # or else its return is to be the one of `compare`
            given.setdefault("reward", "efficiency")
        if given.get("weights") is not None and given.get("mazes") is None:
            raise InputError(f"`weights` need {option('mazes')} to weigh")
        if all(given.get(name) is None for name in LEVEL_OPTIONS):
            given["weights"], given["mazes"] = zip(*_MIX, strict=True)
        task = Task.of(given, "train_ppo")
        defaults = _MINIGRID_CONFIG if task.reward == "minigrid" else {}
        settings = cls(
            seed=check_seed(1 if options.seed is None else options.seed, "seed"),
            task=task,
            train_seeds=_train_seeds(options.train_seeds, task),
            steps=options.steps or STEPS,
            config=_config_type()(**defaults | parse_config(options.config)),
            choose_on_validation=options.choose_on_validation in (None, True),
            device=str(options.device or "cpu"),
            curriculum=_curriculum(options.curriculum),
            tensorboard=bool(options.tensorboard),
        )
        refuse_test_mazes(settings.played.sources, options.task.get("mazes") is not None)
        return settings

    def resumed(self, options: PpoOptions) -> "PpoSettings":
        self.refuse_other_wrapper(options)
        chooses, seeds, kind = options.choose_on_validation, options.train_seeds, options.curriculum
        task = self.task.changed(options.task, "train_ppo")
        asked = replace(
            self,
            seed=self.seed if options.seed is None else check_seed(options.seed, "seed"),
            task=task,
            train_seeds=self.train_seeds if seeds is None else _train_seeds(seeds, task),
            steps=options.steps or self.steps,
            config=replace(self.config, **parse_config(options.config)),
            choose_on_validation=self.choose_on_validation if chooses is None else bool(chooses),
            device=str(options.device or self.device),
            curriculum=self.curriculum if kind is None else _curriculum(kind),
            tensorboard=self.tensorboard or bool(options.tensorboard),
        )
        self.refuse_changes(asked)
        return replace(asked, task=replace(self.task, task_wrapper=task.task_wrapper))

    @classmethod
    def from_dict(cls, data: Any) -> "PpoSettings":
        stored: dict[str, Any] = dict(convert(data, _StoredSettings, "settings"))
        known = *stored["config"], *_unused_keys(stored.get("curriculum"))
        if missing := [key for key in cls.config_keys() if key not in known]:
            raise DamageError(f"{missing[0]!r} is missing from its config")
        stored["config"] = _config_type()(**parse_config(stored["config"]))
        stored["task"] = Task.from_dict(stored["task"], "train_ppo")
        stored["train_seeds"] = parse_train_seeds(stored["train_seeds"])
        check_seed(stored["seed"], "seed")
        return cls(**stored)

    def to_dict(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in _StoredSettings.__annotations__}
        config = dataclasses.asdict(self.config)
        for key in _unused_keys(self.curriculum):
            del config[key]
        data = {"algorithm": self.algorithm, **plain, "task": self.task.to_dict(), "config": config}
        return {name: value for name, value in data.items() if value is not None}

    @classmethod
    def config_keys(cls) -> list[str]:
        return [each.name for each in dataclasses.fields(_config_type())]

    def own_values(self) -> dict[str, Any]:
        names = "train_seeds", "choose_on_validation", "curriculum"
        return {name: getattr(self, name) for name in names} | dataclasses.asdict(self.config)

    @cached_property
    def played(self) -> Task:
        """The task with the `train_seeds` in each generated entry that has none of its own."""
        if self.train_seeds == ENDLESS:
            return self.task
        task, seeds = self.task, as_seeds(self.train_seeds, "train_seeds")
        if not task.is_mix:
            return task.changed({"maze_seeds": seeds})
        mazes = [source.entry() for source in task.sources_with(seeds)]
        return task.changed({"mazes": mazes, "weights": task.weights})

    def require_libraries(self, trains_here: bool = True) -> None:
        super().require_libraries()
        try:
            import_module("torch").zeros(1, device=self.device if trains_here else "cpu").cpu()
        except Exception as error:  # each backend that is missing has an error of its own
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise InputError(
                f"PyTorch cannot use {option('device', self.device)} here: {cause}"
            ) from None

    def trainer(self, callbacks: Callbacks, checkpoint: Checkpoint | None = None) -> "PpoTrainer":
        from panda_env.baselines.experiments.ppo_trainer import PpoTrainer

        return PpoTrainer(self.with_wrapper(callbacks), callbacks, checkpoint)

    def stop_reason(self, history: History, checkpoint: Checkpoint) -> str:
        return "steps" if self.has_spent_its_steps(history) else "on_iteration"

    @property
    def selection_note(self) -> str:
        if self.choose_on_validation:
            return "It was chosen on those mazes."
        return "It is the network as training left it."


def parse_config(given: Any) -> dict[str, Any]:
    """The checked values of some settings, from numbers or from strings."""
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"PPO's {flag_or_name('config')} maps settings to values, "
            f"as in {{'gamma': 0.99}}, not {reprlib.repr(given)}"
        )
    types = {each.name: each.type for each in dataclasses.fields(_config_type())}
    values = {}
    for name, value in (given or {}).items():
        refuse_unknown("setting of PPO", key := str(name).strip().lower(), types)
        values[key] = _parse_value(key, value, types[key])
    return values


def _parse_value(key: str, given: Any, kind: Any) -> Any:
    value = given.item() if isinstance(given, np.generic) else given
    if is_name := get_origin(kind) is Literal:
        value = str(value).strip().lower()
    try:
        value = float(value) if isinstance(value, str) and not is_name else value
        return msgspec.convert(value, kind, strict=False)
    except (ValueError, OverflowError):
        info: Any = msgspec.inspect.type_info(kind)
        wanted = f"one of {', '.join(getattr(info, 'values', ()))}"
        if not is_name:
            number = "a whole number" if isinstance(info, msgspec.inspect.IntType) else "a number"
            lowest = f"above {info.gt} and up" if info.ge is None else f"from {info.ge}"
            wanted = f"{number} {lowest} to {info.le:,.0f}"
        raise InputError(f"{key} must be {wanted}, not {reprlib.repr(given)}") from None


def _config_type() -> type["Config"]:
    if find_spec("torch") is None or import_module("torch").__version__ < _OLDEST_TORCH:
        raise InputError(
            f"PPO needs PyTorch {_OLDEST_TORCH} or newer: install PandaMaze with the ppo extra"
        )
    from panda_env.baselines.experiments.recurrent_ppo import Config

    return Config


def _curriculum(given: Any) -> str | None:
    """A sweep on the command line has only the word for none."""
    name = one_of("curriculum", "none" if given is None else given, [*_CURRICULA, "none"])
    return None if name == "none" else name


def _unused_keys(curriculum: str | None) -> list[str]:
    return [key for key in _CURRICULA["accel"] if key not in _CURRICULA.get(curriculum or "", ())]


def _train_seeds(given: Seeds | None, task: Task) -> str:
    if all(source.maze_count for source in task.sources) and not is_endless(given):
        task.refuse_unless_generated(train_seeds=given)
    return ENDLESS if given is None else parse_train_seeds(given)
