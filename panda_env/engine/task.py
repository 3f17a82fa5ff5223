"""The task record: which mazes are played, under what rules, and what the panda sees.

Every function that takes a task takes `TaskOptions` as keywords, and hands them to `Task.of`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from panda_env._util.checks import one_of, true_or_false, whole_number
from panda_env.engine.levels import LevelOptions, Levels
from panda_env.engine.observations import OBSERVATIONS
from panda_env.engine.rules import (
    MAX_VISITS,
    NO_LOOP_RULE,
    REWARDS,
    STEP_LIMIT,
    STEPS_PER_CELL,
    Rules,
)
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import Recipe, Size, check_size

MAX_VIEW_SIZE = 255


class TaskOptions(LevelOptions, total=False):
    """The arguments of a task, for the environments and for all that plays in them."""

    reward: str
    """`shaped` (the default), `sparse`, `efficiency`, `goal` or `steps`."""
    max_steps: int | None
    """The time limit. The default is `4 * rows * cols` of each episode's maze."""
    max_visits: int | None
    """The loop rule's limit, from 1 to 254, or `None` for no loop rule. The default is 4."""
    observation: str | Sequence[str] | None
    """`sensors` (the default), `crumbs`, `view`, `map`, `pose`, `grid` or `pixels`. A list of
    names gives a `Dict`."""
    view_size: int
    """The side of the `view`, an odd number. The default is 5."""
    see_through: bool
    """Whether the `view` shows cells that walls hide. By default it does."""
    max_size: Size | None
    """What `map`, `pose`, `grid` and `pixels` have room for: by default, the largest maze."""


def _check_observation(name: str, given: Any) -> str | tuple[str, ...]:
    if not isinstance(given, list | tuple):
        return one_of(name, "sensors" if given is None else given, OBSERVATIONS)
    if not given:
        raise InputError(f"`{name}` is an empty list; choose from {', '.join(OBSERVATIONS)}")
    return tuple(sorted({one_of(name, each, OBSERVATIONS) for each in given}))


def _check_view_size(name: str, given: Any) -> int:
    size = whole_number(name, given, 1, MAX_VIEW_SIZE)
    if size % 2 == 0:
        raise InputError(f"`{name}` must be odd, so that the panda has its centre, not {size}")
    return size


def _none_or_up_to(most: int) -> Callable[[str, Any], int | None]:
    return lambda name, given: None if given is None else whole_number(name, given, 1, most)


def _option(default: Any, check: Callable[[str, Any], Any]) -> Any:
    return field(default=default, metadata={"check": check})


@dataclass(frozen=True)
class Task:
    levels: Levels = field(default_factory=Levels)
    reward: str = _option("shaped", lambda name, given: one_of(name, given, REWARDS))
    max_steps: int | None = _option(None, _none_or_up_to(STEP_LIMIT))
    max_visits: int | None = _option(MAX_VISITS, _none_or_up_to(NO_LOOP_RULE - 1))
    observation: str | tuple[str, ...] = _option("sensors", _check_observation)
    view_size: int = _option(5, _check_view_size)
    see_through: bool = _option(True, true_or_false)
    max_size: tuple[int, int] | None = _option(
        None, lambda name, given: None if given is None else check_size(given, name)
    )

    @classmethod
    def of(cls, options: Mapping[str, Any], known: Collection[str] | None = None) -> "Task":
        return cls().changed(options, known)

    def changed(self, options: Mapping[str, Any], known: Collection[str] | None = None) -> "Task":
        """A copy with `options` checked and replaced. Any that is not `known` is a `TypeError`."""
        for name in options:
            if name not in (OPTIONS if known is None else known):
                raise TypeError(f"unexpected keyword argument {name!r}")
        own = {name: _CHECKS[name](name, options[name]) for name in _CHECKS if name in options}
        levels = {name: value for name, value in options.items() if name not in own}
        return replace(self, levels=self.levels.changed(**levels), **own)

    def arguments(self) -> dict[str, Any]:
        """The options from which `of` makes this task again."""
        return self.levels.arguments() | {name: getattr(self, name) for name in _CHECKS}

    @property
    def observation_arguments(self) -> dict[str, Any]:
        """The options with which another task shows what this one shows."""
        names = ("observation", "view_size", "see_through", "max_size")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def observation_names(self) -> tuple[str, ...]:
        return (self.observation,) if isinstance(self.observation, str) else self.observation

    @property
    def rules(self) -> Rules:
        visits = self.max_visits or NO_LOOP_RULE
        return Rules(self.max_steps or 0, visits, REWARDS.index(self.reward))

    @property
    def area(self) -> int:
        """Of the largest maze."""
        return max(source.area for source in self.levels.sources)

    @property
    def longest_episode(self) -> int:
        return self.max_steps or STEPS_PER_CELL * self.area


_CHECKS = {each.name: each.metadata["check"] for each in fields(Task) if each.metadata}
OPTIONS = frozenset(TaskOptions.__annotations__)
LEVEL_OPTIONS = frozenset(LevelOptions.__annotations__)
RECIPE_OPTIONS = frozenset(Recipe._fields)
SCORING_OPTIONS = OPTIONS - {"maze_seeds", "order", "weights", "reward"}  # each maze is played once
TRAINING_OPTIONS = LEVEL_OPTIONS - {"maze_seeds", "order"} | {
    "observation",
    "max_steps",
    "max_visits",
}
EPISODE_OPTIONS = SCORING_OPTIONS - {"mazes"}
DATASET_OPTIONS = SCORING_OPTIONS | {"reward"}
