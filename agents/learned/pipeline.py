"""What lies between an environment and a model, and the checks that it is as in training.

A pipeline has Gymnasium wrappers, and then stages. A stage works on a whole batch, as a wrapper of
a `VecEnv` does. Its `output_space` is `None` for a space that it cannot take. Its `apply` also gets
its own `previous` output, and `starts`: bool `(num_envs,)`, true where an episode begins.

A saved Stable-Baselines3 model holds no wrapper and no statistics. The checks go by its last
observations: `_last_obs` as it saw them, and `_last_original_obs` from before a `VecNormalize`.
"""

import itertools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import NormalizeObservation

from panda_env._util.jit import Array
from panda_env.agents.batching import layout, map_parts, parts_of
from panda_env.engine.observer import Observer
from panda_env.engine.rules import COMPASS, WIDTHS
from panda_env.engine.task import Task
from panda_env.env import RulesTimeLimit, TaskHolder
from panda_env.errors import InputError, option

Space = spaces.Space[Any]
_IN_PYTHON = " (in Python, to panda_env.agents.Model)"
_MIN_STATISTICS = 1000  # the observations that a trained `VecNormalize` has seen


class Stack(NamedTuple):
    """`VecFrameStack`: the last frames, the oldest first, and zeros before an episode."""

    frames: int
    channels_first: Mapping[str, bool]  # by part

    def output_space(self, space: Space) -> Space | None:
        def repeated(name: str, part: Any) -> Space:
            axis = 0 if self.channels_first.get(name) else -1
            low, high = (np.repeat(bound, self.frames, axis) for bound in (part.low, part.high))
            return spaces.Box(low, high, dtype=part.dtype)

        if all(isinstance(part, spaces.Box) for part in parts_of(space).values()):
            return map_parts(repeated, space)  # type: ignore[no-any-return]
        return None

    def apply(self, batch: Any, previous: Any, starts: Array) -> Any:
        def pushed(name: str, part: Array) -> Array:
            axis = 1 if self.channels_first.get(name) else -1
            old = part.repeat(self.frames, axis) if previous is None else parts_of(previous)[name]
            kept = np.delete(old, slice(part.shape[axis]), axis)
            kept[starts] = 0
            return np.concatenate([kept, part], axis)

        return map_parts(pushed, batch)


class Transpose:
    """`VecTransposeImage`: images with their channels first."""

    def output_space(self, space: Space) -> Space | None:
        def moved(_: str, part: Any) -> Any:
            if not _is_image(part.dtype, len(part.shape or ())):
                return part
            return spaces.Box(0, 255, (part.shape[2], *part.shape[:2]), np.uint8)

        return map_parts(moved, space)  # type: ignore[no-any-return]

    def apply(self, batch: Any, previous: Any, starts: Array) -> Any:
        def moved(_: str, part: Array) -> Array:
            return np.moveaxis(part, 3, 1) if _is_image(part.dtype, part.ndim - 1) else part

        return map_parts(moved, batch)


class Normalize(NamedTuple):
    """A `VecNormalize`, whose statistics are only read."""

    wrapper: Any

    def output_space(self, space: Space) -> Space | None:
        own: Space = self.wrapper.observation_space
        return own if layout(own) == layout(space) else None

    def apply(self, batch: Any, previous: Any, starts: Array) -> Any:
        return self.wrapper.normalize_obs(batch)


class DropTrial(NamedTuple):
    """For a model that was trained with one trial: the sensors without their last value."""

    names: tuple[str, ...]  # of those parts

    def output_space(self, space: Space) -> Space | None:
        def cut(name: str, part: Any) -> Any:
            is_row = name in self.names and isinstance(part, spaces.Box)
            return spaces.Box(part.low[:-1], part.high[:-1], dtype=part.dtype) if is_row else part

        return map_parts(cut, space)  # type: ignore[no-any-return]

    def apply(self, batch: Any, previous: Any, starts: Array) -> Any:
        return map_parts(lambda name, part: part[:, :-1] if name in self.names else part, batch)


Stage = Stack | Transpose | Normalize | DropTrial


@dataclass
class Pipeline:
    arguments: dict[str, Any] = field(default_factory=dict)  # options of the task that it sees
    rendering: tuple[str | None, bool] = (None, True)  # `render_mode` and `show_solution`
    wrap: Callable[[Any], Any] | None = None  # is called anew for each episode
    copied: frozenset[type] = frozenset()  # the wrappers' classes, if they are a live model's
    stages: Sequence[Stage] = ()
    is_ordered: bool = True  # or the stages' order and axes are to be told from the shapes
    vec_normalize: Any = None  # also one that scales only the rewards, or that `wrap` holds

    @property
    def normalizes(self) -> bool:
        return self.vec_normalize is not None and bool(self.vec_normalize.norm_obs)

    def replace_stages(self, frame_stack: int | None, normalize: Any) -> None:
        self.vec_normalize = None if normalize is None else _vec_normalize(normalize)
        scaling: list[Stage] = [Normalize(self.vec_normalize)] * self.normalizes
        self.stages = scaling if frame_stack is None else [*scaling, Stack(frame_stack, {})]
        self.is_ordered = False

    def fitted(
        self, name: str, space: Space, wanted: Space | None, must_fit: bool, task: Task | None
    ) -> tuple[Sequence[Stage], Space]:
        """The stages that make the `wanted` observations of those in `space`, and their output."""
        possible = [
            (stages, shown)
            for first in [[], *_without_trial(space, task)]
            for stages in ([*first, *rest] for rest in self._arrangements(space))
            if (shown := _output_space(stages, space)) is not None
        ]
        if not possible:
            raise InputError(self._mismatch(space))
        for stages, shown in possible:
            if wanted is None or layout(shown) == layout(wanted):
                return stages, shown
        if must_fit and wanted is not None:
            raise InputError(
                f"{name} was trained on observations of {_describe(wanted)}, but would get "
                f"{_describe(possible[0][1])}: pass the {option('observation')} and the size that "
                f"it was trained with, or its {option('frame_stack')} or {option('wrapper')}"
                + _IN_PYTHON
            )
        return possible[0]

    def check_actions(self, name: str, model: Any, offered: Any) -> None:
        """`offered` is the action space of its environment, if it has one."""
        if offered is None and self.wrap is not None:
            return
        if offered is None and model.action_space in (spaces.Discrete(3), spaces.Discrete(4)):
            return
        offered = spaces.Discrete(3) if offered is None else offered
        if model.action_space != offered:
            raise InputError(
                f"{name} plays {model.action_space}, but the environment has {offered}: "
                f"pass the {option('wrapper')} that it was trained under{_IN_PYTHON}, "
                f"or its {option('actions')}"
            )

    def check_values(self, name: str, model: Any, env: Any, shown: Space) -> None:
        """Refuse a model that would get other values than in training.

        `shown` is the space of what the stages make of the observations of `env`.
        """
        self._check_last_observations(name, model, env, shown)
        if self.normalizes and (steps := getattr(model, "num_timesteps", 0)) > 0:
            # Statistics may have been frozen early in training, but hardly after a few steps.
            least = max(self.vec_normalize.num_envs + 1, min(steps / 2, _MIN_STATISTICS))
            if all(each.count < least for each in parts_of(self.vec_normalize.obs_rms).values()):
                raise InputError(
                    f"the VecNormalize of {name} is new, and holds no statistics of its training: "
                    + _statistics_advice()
                )

    def _check_last_observations(self, name: str, model: Any, env: Any, shown: Space) -> None:
        last, original = (getattr(model, key, None) for key in ("_last_obs", "_last_original_obs"))
        is_bare = isinstance(env, TaskHolder | RulesTimeLimit)
        is_off_policy = hasattr(model, "replay_buffer")
        if not is_bare and self.wrap is None:
            return  # the user's own wrappers, in the user's own loop
        if last is None and original is not None:  # `load(env=)` and `set_env` clear the one alone
            if not is_off_policy and self.vec_normalize is None:
                raise InputError(
                    f"{name} was trained under VecNormalize, and its environment has none: "
                    f"{_statistics_advice()}. If that scaled only the rewards, give the path of "
                    "the .zip"
                )
            if self.normalizes:
                return
            last, original = original, None
        if last is None:
            return
        if is_bare:
            is_raw = _is_raw(name, last, env.task_record)
            if is_raw and self.normalizes:
                raise InputError(
                    f"{name} was not trained on normalised observations: drop {option('normalize')}"
                )
            was_scaled = not is_raw and original is not None
            if was_scaled and is_off_policy:  # whose `original` is always set
                was_scaled = _is_raw(name, original, env.task_record)
        else:  # of what a wrapper shows, only the bounds are known
            is_raw = _within_bounds(last, shown)
            was_scaled = original is not None and (
                _lost_its_ones(original, last)
                or (not is_raw and (not is_off_policy or _within_bounds(original, shown)))
            )
        if self.normalizes:
            return
        if was_scaled:
            raise InputError(
                f"{name} was trained under VecNormalize, whose statistics a model does not hold: "
                + _statistics_advice()
            )
        if is_bare and not is_raw:
            raise InputError(_other_values(name))

    def _arrangements(self, space: Space) -> Iterator[Sequence[Stage]]:
        """Stable-Baselines3's defaults first. It transposes images unless the user has."""
        names = list(parts_of(space))
        for transposing in ([], [Transpose()]):
            if self.is_ordered:
                yield [*self.stages, *transposing]
                continue
            for firsts in itertools.product((False, True), repeat=len(names)):
                axes = dict(zip(names, firsts, strict=True))
                stages = (
                    Stack(each.frames, axes) if isinstance(each, Stack) else each
                    for each in self.stages
                )
                yield from itertools.permutations([*stages, *transposing])

    def _mismatch(self, space: Space) -> str:
        if not self.normalizes:
            return f"{option('frame_stack')} cannot apply to {_describe(space)}, but only to arrays"
        return (
            f"the normalisation is for observations of "
            f"{_describe(self.vec_normalize.observation_space)}, but would get {_describe(space)}: "
            f"pass the {option('observation')}, the {option('frame_stack')} and the size that "
            "the model was trained with"
        )


def _without_trial(space: Space, task: Task | None) -> list[list[Stage]]:
    """The stage that drops the later-trial value, if `space` is of a task that has one."""
    if task is None or task.trials == 1 or layout(space) != layout(Observer(task).space()):
        return []
    return [
        [DropTrial(tuple(name for name in parts_of(space) if (name or task.observation) in WIDTHS))]
    ]


def _output_space(stages: Sequence[Stage], space: Space) -> Space | None:
    for stage in stages:
        if (following := stage.output_space(space)) is None:
            return None
        space = following
    return space


def freeze_statistics(name: str, env: Any) -> None:
    """Keep each `NormalizeObservation` as it is. One that has seen nothing is refused."""
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, NormalizeObservation):
            if env.obs_rms.count < 1:
                raise InputError(
                    f"the NormalizeObservation of {name} is new, and a model does not hold the "
                    "statistics of its training: give the live model with the environment that it "
                    f"trained in, or a {option('wrapper')} that sets `obs_rms` to those"
                )
            env.update_running_mean = False
        env = env.env


def check_wrapped_values(name: str, model: Any, observations: Iterable[Any], task: Task) -> None:
    """Refuse a model that saw scaled or hidden values, if its wrappers now show only plain ones."""
    last = getattr(model, "_last_obs", None)
    floats = {
        part: values
        for part, values in ({} if last is None else parts_of(last)).items()
        if values.dtype.kind == "f"
    }
    scaled = [p for p, each in floats.items() if (each != 1).all() and (each == 0).mean() < 0.5]
    hidden = [p for p, each in floats.items() if set(np.unique(each)) == {0, 0.5, 1}]
    shown = [parts_of(each) for each in observations] if scaled or hidden else []
    for part in scaled if shown else ():
        if all(np.any(each[part] == 1) for each in shown):
            raise InputError(_other_values(name))
    for part in hidden if shown else ():
        if all(np.isin(each[part], (0, 1)).all() for each in shown):
            _refuse_hidden_cells(name, part or task.observation, task)


def _is_raw(name: str, last: Any, task: Task) -> bool:
    """Walls and marks are 0 or 1, or 0.5 where they are hidden, and hardly ever so once scaled."""
    for part, values in parts_of(last).items():
        observed = part or task.observation
        if observed in WIDTHS:
            width = WIDTHS[observed]
            has_trial = values.shape[-1] % (width + 1) == 0 and (
                task.trials > 1 or values.shape[-1] % width > 0
            )
            values = values.reshape(-1, width + has_trial)[:, :COMPASS]
        if values.dtype.kind != "f" or np.isin(values, (0, 1)).all():
            continue
        if observed in WIDTHS or not np.isin(values, (0, 0.5, 1)).all():
            return False
        _refuse_hidden_cells(name, observed, task)
    return True


def _refuse_hidden_cells(name: str, observed: object, task: Task) -> None:
    if observed == "grid" or (observed == "view" and task.see_through):
        advice = (
            option("observation", "map")
            if observed == "grid"
            else f"{option('see_through')} as false"
        )
        raise InputError(f"{name} was trained with hidden cells: pass {advice}")


def _lost_its_ones(original: Any, last: Any) -> bool:
    """Some wall or last action is always exactly 1, and scaled by statistics it never is."""
    pairs = zip(parts_of(original).values(), parts_of(last).values(), strict=False)
    return any(
        after.dtype.kind == "f" and (previous == 1).any() and not (after == 1).any()
        for previous, after in pairs
    )


def _within_bounds(observations: Any, space: Any) -> bool:
    values = parts_of(observations)
    return all(
        part.low.min() <= values[name].min() and values[name].max() <= part.high.max()
        for name, part in parts_of(space).items()
        if isinstance(part, spaces.Box) and name in values
    )


def _other_values(name: str) -> str:
    return (
        f"{name} was trained on other values than the environment shows: "
        f"pass the {option('wrapper')} or the {option('normalize')} that it was trained under"
        + _IN_PYTHON
    )


def _statistics_advice() -> str:
    return f"pass the file that VecNormalize saved as {option('normalize')}{_IN_PYTHON}"


def _describe(space: Space) -> str:
    if isinstance(space, spaces.Dict):
        return " and ".join(f"{name} of {_describe(part)}" for name, part in space.items())
    return f"the shape {space.shape}" if space.shape else str(space)


def _is_image(dtype: Any, axes: int) -> bool:
    return bool(dtype == np.uint8 and axes == 3)


def _vec_normalize(given: Any) -> Any:
    found = given
    if isinstance(given, str | os.PathLike):
        content = Path(given).read_bytes()
        try:
            found = pickle.loads(content)
        except Exception as error:
            raise InputError(f"{given} is not a file that VecNormalize saved: {error}") from error
    if not hasattr(found, "normalize_obs"):
        raise InputError(
            f"{option('normalize')} takes a VecNormalize or the file that it saved, not {given!r}"
        )
    return found
