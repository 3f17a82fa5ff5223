"""What a learner supplies to be run, stored and studied: its options, settings and trainer."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from panda_env._util.checks import true_or_false, whole_number
from panda_env._util.jit import work_seconds
from panda_env.agents.runs.validation import RETURN_COLUMN, ValidationSet
from panda_env.engine.task import FIELDS, LEVEL_OPTIONS, Task
from panda_env.errors import InputError, option
from panda_env.mazes.seeds import Seeds

History = list[dict[str, Any]]  # a row for each generation or iteration
Checkpoint = dict[str, Any]
Callbacks = Mapping[str, Any]  # by option. Functions are not stored with a run

MAX_STEPS = 10**13
# The last columns of every history. Rows from before version 3 have no steps and no seconds.
SHARED_COLUMNS: dict[str, Any] = {
    "validation_success": float,
    "validation_ratio": float | None,
    "validation_efficiency": float,
    "env_steps": int | None,
    "cpu_seconds": float | None,
}


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The keywords of a learner's function. `None` leaves a choice to its default."""

    callback_names: ClassVar[tuple[str, ...]]

    seed: int | None = None
    steps: int | None = None
    train_seeds: Seeds | None = None
    config: Any = None
    choose_on_validation: bool | None = None
    tensorboard: bool | None = None
    task: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.steps is not None:
            object.__setattr__(
                self, "steps", whole_number(option("steps"), self.steps, 1, MAX_STEPS)
            )
        for name in ("choose_on_validation", "tensorboard"):
            if (given := getattr(self, name)) is not None:
                true_or_false(name, given)
        for name in self.callback_names:
            if (given := getattr(self, name)) is not None and not callable(given):
                raise InputError(f"`{name}` must be a function, not {reprlib.repr(given)}")

    @classmethod
    def names(cls) -> set[str]:
        return {each.name for each in fields(cls)} - {"task"}

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Any keyword that is not a field is taken for one of the task."""
        task = dict(keywords)
        return cls(**{name: task.pop(name, None) for name in cls.names()}, task=task)

    @property
    def callbacks(self) -> Callbacks:
        """The task's wrapper is one too. Its file is named so that any process finds it."""
        given = {name: getattr(self, name) for name in self.callback_names}
        given["task_wrapper"] = wrapper = self.task.get("task_wrapper")
        if isinstance(wrapper, str) and ".py:" in wrapper:
            given["task_wrapper"] = str(Path(wrapper).absolute())
        return {name: each for name, each in given.items() if each is not None}


@dataclass(frozen=True, eq=False, kw_only=True)
class RunSettings(ABC):
    """All that decides a run. Stored whole with it, so that new defaults leave it as it was."""

    algorithm: ClassVar[str]
    options_type: ClassVar[type[RunOptions]]
    task_options: ClassVar[Collection[str]]
    columns: ClassVar[Mapping[str, Any]]  # of the history, with their types; the first counts rows
    champion_file: ClassVar[str]
    plots: ClassVar[tuple[str, ...]]  # besides the curves

    seed: int
    task: Task
    steps: int | None
    tensorboard: bool

    @classmethod
    @abstractmethod
    def new(cls, options: Any) -> Self: ...

    @abstractmethod
    def resumed(self, options: Any) -> Self:
        """These settings with a new budget. Other options must agree with them."""

    @classmethod
    @abstractmethod
    def from_dict(cls, data: Any) -> Self: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """As a checkpoint and a study store them."""

    @classmethod
    @abstractmethod
    def config_keys(cls) -> list[str]: ...

    @abstractmethod
    def own_values(self) -> dict[str, Any]:
        """By name, the keys of the config and whatever else decides only this learner's result."""

    @abstractmethod
    def trainer(self, callbacks: Callbacks, checkpoint: Checkpoint | None = None) -> "Trainer": ...

    @abstractmethod
    def stop_reason(self, history: History, checkpoint: Checkpoint) -> str:
        """Of a run that has ended."""

    @property
    @abstractmethod
    def selection_note(self) -> str:
        """A sentence on how the champion is chosen."""

    @classmethod
    def results_in(cls, folder: Path) -> Iterator[Path]:
        """Its own files there that a new run would replace."""
        return filter(Path.exists, [folder / cls.champion_file])

    def require_libraries(self, trains_here: bool = True) -> None:
        """Refuse a machine that lacks something."""
        if self.tensorboard and find_spec("tensorboard") is None:
            raise InputError(
                f"{option('tensorboard')} needs TensorBoard: "
                "install PandaMaze with the tensorboard extra"
            )

    def with_wrapper(self, callbacks: Callbacks) -> Self:
        """Stored settings have only the name of their task's wrapper."""
        if self.task.task_wrapper is None or self.task.task_wrapper.function:
            return self
        wrapper = {"task_wrapper": callbacks["task_wrapper"]}
        return replace(self, task=self.task.changed(wrapper, None))

    def refuse_other_wrapper(self, options: RunOptions) -> None:
        """Before all else, since another wrapper may not fit the network."""
        given = Task.of({"task_wrapper": options.task.get("task_wrapper")}, None).task_wrapper
        ours, theirs = (each and each.name for each in (self.task.task_wrapper, given))
        if ours and not theirs:
            raise InputError(
                f"this run was trained under the wrapper {ours}, which it does not store: "
                f"pass that again as {option('task_wrapper')}"
            )
        if ours != theirs:
            raise InputError(
                f"a run resumes with its own settings, and its task_wrapper is {ours}, not {theirs}"
            )

    @property
    def history_columns(self) -> Mapping[str, Any]:
        """`columns`, and under a task wrapper the return, before the steps and the seconds."""
        *first, steps, seconds = self.columns.items()
        returns = [(RETURN_COLUMN, float)] * bool(self.task.task_wrapper)
        return dict([*first, *returns, steps, seconds])

    def difference(self, other: "RunSettings", ignored: Sequence[str] = ()) -> str | None:
        """The first setting that `other` changes, as a clause for a message."""
        ours, theirs = _values(self), _values(other)
        names = (name for name in theirs | ours if name not in ignored)
        if not (changed := [name for name in names if theirs.get(name) != ours.get(name)]):
            return None
        if changed[0] != "algorithm" and {"maze", "mazes"} & {*changed}:
            return "it has other mazes"
        name = changed[0]
        return f"its {name} is {_shown(ours.get(name))}, not {_shown(theirs.get(name))}"

    def refuse_changes(self, asked: "RunSettings", *budget: str) -> None:
        if difference := self.difference(asked, ("steps", *budget)):
            raise InputError(f"a run resumes with its own settings, and {difference}")

    def has_spent_its_steps(self, history: History) -> bool:
        return bool(self.steps and history and history[-1]["env_steps"] >= self.steps)

    @cached_property
    def validation(self) -> ValidationSet:
        return ValidationSet.of(self.task)

    @property
    def scored_on(self) -> str:
        """What the history's validation scores are of."""
        if not self.validation.is_given:
            return "the validation mazes"
        return "the given maze" + "s" * (len(self.task.sources) > 1)

    @property
    def champion_note(self) -> str:
        if self.validation.is_given:
            return "It was trained there too, so that says nothing of other mazes."
        return self.selection_note


class Log(Protocol):
    """A file with a record for each row of the history."""

    name: str

    def so_far(self) -> bytes:
        """The whole file, or nothing if it is not to be written."""

    def latest(self) -> bytes: ...


class Trainer(ABC):
    """Call `step` until `is_finished`. It writes no file."""

    def __init__(self, settings: RunSettings) -> None:
        settings.require_libraries()
        self.settings = settings
        self.history: History = []
        self.champion: Any = None  # an agent with `save`, from the first step on
        self.is_stopped = False  # by a callback

    @property
    def is_finished(self) -> bool:
        return self.is_stopped or self.settings.has_spent_its_steps(self.history)

    def step(self) -> None:
        """Train for a generation or an iteration, and add its row to the history."""
        started, last = work_seconds(), self.history[-1] if self.history else {}
        steps, row = self._train()
        row["env_steps"] = (last.get("env_steps") or 0) + steps
        row["cpu_seconds"] = seconds_after(last.get("cpu_seconds") or 0, started)
        counter, *columns = self.settings.history_columns
        self.history.append({counter: len(self.history) + 1} | {key: row[key] for key in columns})
        self.is_stopped = bool(self._call_back())

    @property
    def has_unvalidated_work(self) -> bool:
        return False

    def validate_latest(self) -> None:  # noqa: B027
        """For a run that stops with such work: amend the champion and the history's last row."""

    def logs(self, folder: Path) -> list[Log]:
        """Besides the history and its events."""
        return []

    @abstractmethod
    def progress(self) -> tuple[dict[str, Any], int]:
        """The arguments of the user's `progress`."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """For a checkpoint, besides the settings and the history."""

    @abstractmethod
    def draw(self, folder: Path) -> None:
        """Write the `plots` of its settings."""

    @abstractmethod
    def ending(self) -> tuple[str, str]:
        """The stop reason, and a clause that explains it."""

    @abstractmethod
    def _train(self) -> tuple[int, dict[str, Any]]:
        """The environment steps that it took, and the row's other values."""

    @abstractmethod
    def _call_back(self) -> object: ...


def seconds_after(earlier: float, started: float) -> float:
    """`earlier`, and the `work_seconds` since `started`."""
    return round(earlier + max(0.0, work_seconds() - started), 6)


def algorithm_in(stored_settings: Mapping[str, Any]) -> Any:
    return stored_settings.get("algorithm", "neat")


def has_budget_columns(history: History) -> bool:
    """Or else the run began under a version that counted neither steps nor seconds."""
    return not history or history[0]["env_steps"] is not None


def _values(settings: RunSettings) -> dict[str, Any]:
    task = settings.task
    first = {"algorithm": settings.algorithm, "seed": settings.seed, "steps": settings.steps}
    defaults = {name: getattr(task, name) for name in FIELDS if name not in LEVEL_OPTIONS}
    defaults |= task.recipe._asdict() | {"task_wrapper": None}
    return {**first, **defaults, **settings.to_dict()["task"], **settings.own_values()}


def _shown(value: object) -> str:
    return value if isinstance(value, str) else reprlib.repr(value)
