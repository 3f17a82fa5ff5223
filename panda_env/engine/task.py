"""The task record: which mazes are played, under what rules, and what the panda observes.

Every function that takes a task takes `TaskOptions` as keywords, and hands them to `Task.of`. The
dict forms, the command line's flags and what each function accepts all follow from `Task`'s fields.
"""

import json
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.checks import one_of, true_or_false, whole_number
from panda_env._util.files import PathLike
from panda_env._util.formats import convert
from panda_env._util.importing import import_named, name_of_function
from panda_env._util.jit import Array
from panda_env.engine.levels import Entry, Source, check_mix, check_seeds, given_source
from panda_env.engine.observations import OBSERVATIONS
from panda_env.engine.rules import (
    ACTION_NAMES,
    MAX_TRIALS,
    MAX_VISITS,
    NO_LOOP_RULE,
    REWARDS,
    SLIP_SCALE,
    STEP_LIMIT,
    STEPS_PER_CELL,
    Rules,
)
from panda_env.errors import (
    DamageError,
    InputError,
    MazeFormatError,
    NoPathError,
    flag_or_name,
    option,
)
from panda_env.mazes.generation.generators import GENERATORS
from panda_env.mazes.generation.recipe import RECIPE_CHECKS, Recipe, Size, check_size
from panda_env.mazes.loading import MazeLike, is_path
from panda_env.mazes.maze import Maze, maze_to_dict
from panda_env.mazes.seeds import Seeds, as_seeds, format_seeds, is_endless

MAX_VIEW_SIZE = 255
VARIANTS = ("trials", "actions", "slip", "task_wrapper")
NEED_TURNS = ("sensors", "crumbs", "map", "image", "direction")  # they tell of what lies ahead

Check = Callable[[str, Any], Any]
Group = Literal["levels", "rules", "observation", "wrapper"]
Use = Literal["env", "set_task", "compare", "record", "dataset", "train", "train_ppo", "Evaluator"]


class TaskOptions(TypedDict, total=False):
    """The keywords of a task, for the environments and for all that plays in them.

    Down to `weights` they choose the mazes, and `None` is as if one were left out.
    """

    size: Size | None
    """`n` or `(rows, cols)`, each from 2 to 4,096. The default is 10."""
    generator: str | None
    """`backtracker` (the default), `binary-tree`, `kruskal`, `prim`, `wilson` or `blocks`."""
    braid: float | None
    """The share of dead ends that are opened into loops. The default is 0."""
    ends: str | None
    """`corners` (the default), or `random` for a start and a goal that the maze's seed picks."""
    maze_seeds: Seeds | None
    """The mazes to draw from. By default, or with `"endless"`, every reset gives a new one."""
    maze: MazeLike | None
    """A `Maze`, a 0/1 grid or a file for every episode, in place of generated mazes."""
    mazes: Iterable[Entry] | PathLike | None
    """A mix to draw from, in place of generated mazes. An entry is a `Maze`, a grid, a file, a
    folder of files, or a dict of `size`, `generator`, `braid`, `ends` and `maze_seeds`."""
    order: str | None
    """`random` (the default), or `in_turn` to cycle through `mazes` or `maze_seeds`."""
    weights: ArrayLike | None
    """The sampling weight of each entry of `mazes` or, without that, of `maze_seeds`."""
    reward: str
    """`shaped` (the default), `sparse`, `efficiency`, `goal`, `steps` or `minigrid`."""
    max_steps: int | None
    """The time limit. The default is `4 * rows * cols` of each episode's maze."""
    max_visits: int | None
    """The loop rule's limit, from 1 to 254, or `None` for no loop rule. The default is 4, and with
    `slip` it is `None`."""
    trials: int
    """How often an episode plays its maze, from 1 (the default) to 100."""
    actions: str
    """`turns` (the default): forward, left, right. Or `moves`: a step north, east, south, west."""
    slip: float
    """The probability that an action is replaced by one drawn from all. The default is 0."""
    observation: str | Sequence[str] | None
    """`sensors` (the default), `crumbs`, `view`, `map`, `pose`, `grid`, `pixels`, `image` or
    `direction`. A list of names gives a `Dict`."""
    view_size: int
    """The side of the `view` and the `image`, an odd number. The default is 5."""
    see_through: bool
    """Whether the `view` shows cells that walls hide. By default it does."""
    max_size: Size | None
    """What `map`, `pose`, `grid` and `pixels` have room for: by default, the largest maze."""
    task_wrapper: Callable[[Any], Any] | str | None
    """For the learners, `compare`, `record` and `play`: a function from an environment to a wrapped
    one, or its `file.py:name`. Every agent plays under it."""


class TaskWrapper(NamedTuple):
    name: str
    function: Callable[[Any], Any] | None = None  # no stored task has it


def _check_task_wrapper(name: str, given: Any) -> TaskWrapper | None:
    if given is None or isinstance(given, TaskWrapper):
        return given
    function = import_named(given, flag_or_name(name)) if isinstance(given, str) else given
    if not callable(function):
        raise InputError(
            f"{option(name)} must be a function from an environment to a wrapped one, or its "
            f"file.py:name, not {given!r}"
        )
    return TaskWrapper(name_of_function(function), function)


def _check_slip(name: str, given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, numbers.Real) or not 0 <= float(given) <= 1:
        raise InputError(f"{flag_or_name(name)} must be a probability from 0 to 1, not {given!r}")
    return float(given)


def _check_weights(name: str, given: Any) -> Array:
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"`{name}` must be a list of numbers") from None
    for is_bad, fault in ((~np.isfinite(weights), "not finite"), (weights < 0, "negative")):
        if is_bad.any():
            raise InputError(f"{name}[{is_bad.argmax()}] is {fault}: {weights[is_bad][0]}")
    if weights.size and not weights.any():
        raise InputError(f"`{name}` are all zero, so no maze can be drawn")
    return weights


def _check_observation(name: str, given: Any) -> str | tuple[str, ...]:
    if not isinstance(given, list | tuple):
        return one_of(name, "sensors" if given is None else given, OBSERVATIONS)
    if not given:
        raise InputError(f"{option(name)} is an empty list; choose from {', '.join(OBSERVATIONS)}")
    return tuple(sorted({one_of(name, each, OBSERVATIONS) for each in given}))


def _check_view_size(name: str, given: Any) -> int:
    size = whole_number(name, given, 1, MAX_VIEW_SIZE)
    if size % 2 == 0:
        raise InputError(f"{option(name)} must be odd, to have the panda at its centre, not {size}")
    return size


def _among(*choices: str) -> Check:
    return lambda name, given: one_of(name, given, choices)


def _limit(most: int) -> Check:
    return lambda name, given: None if given is None else whole_number(name, given, 1, most)


def _field(group: Group, default: Any, check: Check, help: str | None = None) -> Any:
    """A field of `Task`. With a `help`, it is a flag of the commands too."""
    return field(default=default, metadata={"group": group, "check": check, "help": help})


def _of_recipe(name: str, help: str) -> Any:
    return _field("levels", getattr(Recipe(), name), RECIPE_CHECKS[name], help)


@dataclass(frozen=True)
class Task:
    """`TaskOptions`, checked. While `maze` or `mazes` is set, the recipe's fields lie unused."""

    size: tuple[int, int] = _of_recipe("size", "10 (the default), or rows by columns: 8x12.")
    generator: str = _of_recipe("generator", f"{', '.join(GENERATORS)}; the first by default.")
    braid: float = _of_recipe("braid", "Open this share of dead ends into loops.")
    ends: str = _of_recipe("ends", "corners (the default) or random.")
    maze_seeds: Sequence[int] | None = _field("levels", None, check_seeds)
    maze: Maze | None = _field(
        "levels",
        None,
        lambda name, given: given_source(given).maze,
        "Play in this text or picture maze, or this named layout.",
    )
    mazes: tuple[Source, ...] | None = _field(
        "levels", None, check_mix, "A maze file, a folder of them, or layouts. Repeatable."
    )
    order: str = _field("levels", "random", _among("random", "in_turn"))
    weights: Array | None = _field("levels", None, _check_weights)
    reward: str = _field(
        "rules", "shaped", _among(*REWARDS), f"{', '.join(REWARDS)}; the first by default."
    )
    max_steps: int | None = _field(
        "rules", None, _limit(STEP_LIMIT), "The time limit; 4 actions a cell by default."
    )
    max_visits: int | None = _field(
        "rules", MAX_VISITS, _limit(NO_LOOP_RULE - 1), "The loop rule's limit; 4 by default."
    )
    trials: int = _field(
        "rules",
        1,
        lambda name, given: whole_number(name, given, 1, MAX_TRIALS),
        "How often an episode plays its maze; 1 by default.",
    )
    actions: str = _field(
        "rules", "turns", _among(*ACTION_NAMES), "turns (the default), or moves in four directions."
    )
    slip: float = _field(
        "rules", 0.0, _check_slip, "The probability that an action is replaced by a random one."
    )
    observation: str | tuple[str, ...] = _field(
        "observation",
        "sensors",
        _check_observation,
        f"For agents that do not name theirs: {', '.join(OBSERVATIONS)}.",
    )
    view_size: int = _field(
        "observation", 5, _check_view_size, "The side of the view or the image; 5 by default."
    )
    see_through: bool = _field(
        "observation", True, true_or_false, "Whether the view shows what walls hide, as by default."
    )
    max_size: tuple[int, int] | None = _field(
        "observation",
        None,
        lambda name, given: None if given is None else check_size(name, given),
        "What the whole-maze observations are padded to.",
    )
    task_wrapper: TaskWrapper | None = _field(
        "wrapper", None, _check_task_wrapper, "A function that wraps every agent's environment."
    )
    _maze_file: str | None = field(default=None, compare=False)  # for messages

    @classmethod
    def of(cls, options: Mapping[str, Any], use: Use | None = "env") -> "Task":
        return cls().changed(options, use)

    def changed(self, options: Mapping[str, Any], use: Use | None = "env") -> "Task":
        """A copy with `options` checked and replaced. One that `use` lacks is a `TypeError`."""
        for name in options:
            if name not in (OPTIONS[use] if use else FIELDS):
                raise TypeError(f"unexpected keyword argument {name!r}")
        given = {
            name: value
            for name, value in options.items()
            if value is not None or name not in LEVEL_OPTIONS
        }
        checked = {name: FIELDS[name].metadata["check"](name, given[name]) for name in given}
        if checked.get("slip") and not self.slip:  # slips would break the loop rule by chance
            checked.setdefault("max_visits", None)
        task = replace(self, **self._displaced_by(given) | checked)
        task.recipe.checked(checked.get("ends"))
        _check_variants(task, given, use)
        if task.order == "in_turn" and task.choices is None:
            raise InputError(
                f"endless mazes cannot be played in turn: pass `maze_seeds` or {option('mazes')}, "
                'or the `order` "random"'
            )
        if "weights" in given:
            _check_weights_fit(task, checked["weights"])
        return task

    def options(self, group: Group | None = None) -> dict[str, Any]:
        """The keywords from which `of` makes this task again, with no file or iterator among them.

        Generated mazes always have their recipe, and any other option only if it is no default.
        The `task_wrapper` is left out, as no environment takes it.
        """
        own = {} if self.maze or self.mazes else self.recipe._replace(ends=self.ends).arguments()
        own |= {"max_visits": self.max_visits} if self.slip else {}
        for name in OPTIONS["env"].difference(Recipe._fields):
            value = getattr(self, name)
            if isinstance(value, np.ndarray) or value != FIELDS[name].default:
                own[name] = [source.entry() for source in value] if name == "mazes" else value
        return {name: own[name] for name in option_names(group) if name in own}

    def to_dict(self) -> dict[str, Any]:
        """`options` as JSON data. Given mazes are kept exactly, so their files may go."""
        options = self.options()
        for entry in (options, *options.get("mazes", ())):
            if isinstance(entry, dict) and "maze_seeds" in entry:
                entry["maze_seeds"] = format_seeds(entry["maze_seeds"])
        if self.task_wrapper:
            options["task_wrapper"] = self.task_wrapper.name
        return as_json_data(options)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], use: Use = "env") -> "Task":
        """From what a file holds of `to_dict`."""
        stored = convert(data, _Stored, "task")
        has_mazes = "maze" in stored or "mazes" in stored
        if "task_wrapper" in stored:
            data = {**data, "task_wrapper": TaskWrapper(stored["task_wrapper"])}
        names = [one_of("option", name, sorted(OPTIONS[use])) for name in data]
        used = (name for name in names if not (has_mazes and name in Recipe._fields))
        try:
            return cls.of({name: data[name] for name in used}, None)
        except (MazeFormatError, NoPathError) as error:
            raise DamageError(f"one of its mazes cannot be played: {error}") from None

    def without(self, *names: str) -> "Task":
        """A copy with these options at their defaults."""
        defaults: dict[str, Any] = {name: FIELDS[name].default for name in names}
        return replace(self, **defaults)

    @property
    def recipe(self) -> Recipe:
        return Recipe._make(getattr(self, name) for name in Recipe._fields).checked()

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """The entries of `mazes`, or else the one source of all its mazes."""
        if self.maze is not None:
            return (Source(maze=self.maze, file=self._maze_file),)
        return self.mazes or (Source(self.recipe, self.maze_seeds),)

    def sources_with(self, seeds: Sequence[int]) -> list[Source]:
        """The sources, with these seeds in place of endless ones."""
        return [each if each.maze_count else each._replace(seeds=seeds) for each in self.sources]

    @property
    def is_mix(self) -> bool:
        return self.mazes is not None

    @property
    def choices(self) -> int | None:
        """How many entries or seeds there are to order or to weigh, unless they are endless."""
        return len(self.sources) if self.is_mix else self.sources[0].maze_count or None

    @property
    def observation_names(self) -> tuple[str, ...]:
        return (self.observation,) if isinstance(self.observation, str) else self.observation

    @property
    def observation_options(self) -> dict[str, Any]:
        """The options with which any other task observes what this one does."""
        values = {name: getattr(self, name) for name in option_names("observation")}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def rules(self) -> Rules:
        visits = self.max_visits or NO_LOOP_RULE
        variants = self.trials, math.ceil(self.slip * SLIP_SCALE), int(self.has_moves)
        return Rules(self.max_steps or 0, visits, REWARDS.index(self.reward), *variants)

    @property
    def has_moves(self) -> bool:
        return self.actions == "moves"

    @property
    def num_actions(self) -> int:
        return len(ACTION_NAMES[self.actions])

    @property
    def variants(self) -> list[str]:
        """The names of those that it uses."""
        return [name for name in VARIANTS if getattr(self, name) != FIELDS[name].default]

    @property
    def area(self) -> int:
        """Of the largest maze."""
        return max(source.area for source in self.sources)

    @property
    def longest_trial(self) -> int:
        return self.max_steps or STEPS_PER_CELL * self.area

    @property
    def longest_episode(self) -> int:
        return self.trials * self.longest_trial

    def refuse_unless_generated(self, **arguments: object) -> None:
        _refuse_clashes(self.is_mix, self.maze is not None, arguments)

    def _displaced_by(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that these options reset. Weights go with the mazes that they weighed."""
        choosing = {name: given[name] for name in given if name in MAZE_OPTIONS}
        displaced = ["weights"] if given.get("order") == "in_turn" else []
        if name := next((name for name in ("mazes", "maze") if name in choosing), None):
            del choosing[name]
            _refuse_clashes(name == "mazes", name == "maze", choosing)
            displaced += ["weights", "maze_seeds", "maze", "mazes"]
        elif choosing:
            seeds = choosing.get("maze_seeds")
            if not (is_endless(seeds) or (self.is_mix and seeds is not None)):
                self.refuse_unless_generated(**choosing)
            displaced += ["maze", "mazes"] + ["weights"] * (seeds is not None)
        reset: dict[str, Any] = dict.fromkeys(displaced)
        if "maze" in given:
            reset["_maze_file"] = os.fspath(given["maze"]) if is_path(given["maze"]) else None
        return reset


class _Stored(TypedDict, total=False):
    """A stored task holds its mazes itself, and never names a file. Its wrapper is only a name."""

    maze: dict[str, Any]
    mazes: list[dict[str, Any]]
    task_wrapper: str


FIELDS = {each.name: each for each in fields(Task) if each.metadata}


def option_names(group: Group | None = None) -> list[str]:
    return [name for name, each in FIELDS.items() if group in (None, each.metadata["group"])]


LEVEL_OPTIONS = frozenset(option_names("levels"))
MAZE_OPTIONS = LEVEL_OPTIONS - {"order", "weights"}  # which mazes, but not how they are sampled

_ALL = frozenset(FIELDS)
_EACH_MAZE_ONCE = _ALL - {"maze_seeds", "order", "weights"}
_NOT_COMPILED = {"actions", "task_wrapper", "reward", "view_size", "see_through", "max_size"}
# Each function takes every option but those that mean nothing to it, so a new one reaches all.
OPTIONS: dict[Use, frozenset[str]] = {
    "env": _ALL - {"task_wrapper"},
    "set_task": LEVEL_OPTIONS,
    "dataset": _EACH_MAZE_ONCE.difference(VARIANTS),
    "compare": _EACH_MAZE_ONCE,
    "record": _EACH_MAZE_ONCE - {"mazes"},
    "train": _ALL - {"maze_seeds", "order"},
    "train_ppo": _ALL - {"maze_seeds", "order"},
    "Evaluator": _ALL - _NOT_COMPILED - {"order", "weights"},
}


def as_json_data(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options, checked or as the user gave them, in JSON's types. `Task.of` takes them back."""

    def plain(value: Any) -> Any:
        if isinstance(value, range | Set):
            return format_seeds(as_seeds(value))
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, Enum):
            return value.value
        if isinstance(value, Maze):
            return maze_to_dict(value)
        raise TypeError(f"a {type(value).__name__} has no JSON form")

    return dict(json.loads(json.dumps(options, default=plain)))


def _check_variants(task: Task, given: Mapping[str, Any], use: Use | None) -> None:
    if "reward" in given and use in ("compare", "record", "train") and not task.task_wrapper:
        raise InputError(
            f"{use} goes by the actions that an agent needs, so {option('reward')} has an effect "
            f"only under a {option('task_wrapper')}"
        )
    if "image" in task.observation_names and not task.see_through:
        raise InputError(
            f'the "image" always shows what walls hide, so {option("see_through")} cannot be '
            'turned off: the "view" can hide it'
        )
    for name in task.observation_names if task.has_moves else ():
        if name in NEED_TURNS:
            others = ", ".join(each for each in OBSERVATIONS if each not in NEED_TURNS)
            raise InputError(
                f"the observation {name!r} needs a panda that turns: with "
                f"{option('actions', 'moves')}, pass one of {others}, as in "
                f"{option('observation', 'pose')}"
            )


def _check_weights_fit(task: Task, weights: Array) -> None:
    if task.order == "in_turn":
        raise InputError('`weights` have no use when the `order` is "in_turn"')
    if task.choices is None or task.maze is not None:
        raise InputError(f"`weights` need {option('mazes')} or `maze_seeds` to weigh")
    if weights.shape != (task.choices,):
        weighed = f"entry of {option('mazes')}" if task.is_mix else "of the `maze_seeds`"
        raise InputError(
            f"`weights` must have the length {task.choices:,}, one for each {weighed}, "
            f"not the shape {weights.shape}"
        )


def _refuse_clashes(is_mix: bool, is_given: bool, arguments: Mapping[str, object]) -> None:
    clashing = " and ".join(flag_or_name(n) for n, value in arguments.items() if value is not None)
    if clashing and is_mix:
        raise InputError(
            f"each entry of {option('mazes')} has its own mazes, so {clashing} cannot apply"
        )
    if clashing and is_given:
        raise InputError(f"a given maze is played in every episode, so {clashing} cannot apply")
