"""What the single and the vector environment share: the task, the spec and snapshots."""

import copy
import sys
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Unpack

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import seeding

from panda_env._util.checks import one_of, whole_number
from panda_env.engine.levels import LevelOptions
from panda_env.engine.slots import Slots
from panda_env.engine.task import LEVEL_OPTIONS, Task
from panda_env.errors import InputError
from panda_env.gym_glue.registration import TaskSpec, warn_of_time_limit

RENDER_MODES = ("human", "rgb_array", "ansi")


class Snapshot:
    """What `get_state` returns. It pickles, but only for the same version of this package."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields


class TaskHolder:
    _STATE: ClassVar[tuple[str, ...]]  # the attributes that a snapshot holds
    _slots: Slots
    _show_solution: bool
    _spec: EnvSpec | None = None
    _task_of_spec: Task | None = None
    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    @property
    def spec(self) -> EnvSpec | None:
        """What `gymnasium.make` needs to make the present task again."""
        if self._spec is not None and self._task_of_spec is not (task := self._slots.task):
            kwargs = self._spec.kwargs.items()
            self._spec = TaskSpec.of(self._spec, task.longest_episode)
            self._spec.kwargs = {name: value for name, value in kwargs if name not in LEVEL_OPTIONS}
            self._spec.kwargs |= task.levels.arguments()
            if self._slots.observer.is_framed:  # it may have been laid out for a larger maze
                self._spec.kwargs["max_size"] = self._slots.observer.lens[:2]
            self._task_of_spec = task
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and TaskSpec.of(spec, self._slots.task.longest_episode)
        self._task_of_spec = self._slots.task
        caller = sys._getframe(1)  # `gymnasium.make` tells an environment of this limit in no way
        if caller.f_globals.get("__name__") == "gymnasium.envs.registration":
            warn_of_time_limit(caller.f_locals.get("max_episode_steps"), self._slots.task)

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's generator. One that is assigned also seeds the draws of the mazes to come."""
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise InputError(f"np_random must be a numpy.random.Generator, not {generator!r}")
        self._slots.seed_from(generator)
        self._np_random, self._np_random_seed = generator, -1

    @property
    def task_record(self) -> Task:
        """The present task, checked."""
        return self._slots.task

    @property
    def show_solution(self) -> bool:
        return self._show_solution

    @property
    def observed(self) -> str | tuple[str, ...]:
        """The name of the observation, or the names in its `Dict`."""
        return self._slots.task.observation

    def set_task(self, **levels: Unpack[LevelOptions]) -> None:
        """Change what is given, from each next reset on. A default `max_steps` follows the size."""
        self._slots.set_task(self._slots.task.changed(levels, LEVEL_OPTIONS))

    def get_state(self) -> Snapshot:
        """A snapshot of the episodes, the task and the draws to come."""
        return Snapshot({name: copy.copy(getattr(self, name)) for name in self._STATE})

    def set_state(self, state: Snapshot) -> None:
        """Return to a snapshot, which stays as it is and can be used again."""
        if not isinstance(state, Snapshot):
            raise InputError(f"set_state takes what get_state returned, not {type(state).__name__}")
        slots = state._fields["_slots"]
        if tuple(state._fields) != self._STATE or slots.count != self._slots.count:
            raise InputError("this snapshot is of another kind or number of environments")
        if slots.observer != self._slots.observer:
            raise InputError("this snapshot is of an environment with another observation space")
        vars(self).update({name: copy.copy(value) for name, value in state._fields.items()})


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_MODES)


def check_reset_seed(seed: object) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0)


def check_options(options: Mapping[str, Any] | None, known: Sequence[str]) -> Mapping[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not {options!r}")
    if not options:
        return {}
    own = (name for name in options if name != "minari_autoseed")  # which its collector passes on
    return {one_of("reset option", name, known): options[name] for name in own}
