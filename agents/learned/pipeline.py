"""What lies between an environment and a model: wrappers, a frame stack and normalisation."""

import itertools
import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from panda_env._util.compiled import Array
from panda_env.agents.batching import map_parts, parts_of
from panda_env.errors import InputError

Space = spaces.Space[Any]
IN_PYTHON = " (in Python, to panda_env.agents.Model)"

# A stage works on a whole batch, as one of Stable-Baselines3's wrappers of a `VecEnv` does. Its
# `shown` is the space that it makes of another, or `None` if it cannot take that. Its `apply` also
# gets what it returned at the step before, and a mask of the slots whose episodes start.


class Stack(NamedTuple):
    """`VecFrameStack`: the last frames, the oldest first, and zeros before an episode."""

    frames: int
    channels_first: Mapping[str, bool]  # by part

    def shown(self, space: Space) -> Space | None:
        def repeated(name: str, part: Any) -> Space:
            axis = 0 if self.channels_first.get(name) else -1
            low, high = (np.repeat(bound, self.frames, axis) for bound in (part.low, part.high))
            return spaces.Box(low, high, dtype=part.dtype)

        if all(isinstance(part, spaces.Box) for part in parts_of(space).values()):
            return map_parts(repeated, space)  # type: ignore[no-any-return]
        return None

    def apply(self, batch: Any, before: Any, starts: Array) -> Any:
        def pushed(name: str, part: Array) -> Array:
            axis = 1 if self.channels_first.get(name) else -1
            old = part.repeat(self.frames, axis) if before is None else parts_of(before)[name]
            kept = np.delete(old, slice(part.shape[axis]), axis)
            kept[starts] = 0
            return np.concatenate([kept, part], axis)

        return map_parts(pushed, batch)


class Transpose:
    """`VecTransposeImage`: pictures with their channels first."""

    def shown(self, space: Space) -> Space | None:
        def moved(_: str, part: Any) -> Any:
            if not _is_picture(part.dtype, len(part.shape or ())):
                return part
            return spaces.Box(0, 255, (part.shape[2], *part.shape[:2]), np.uint8)

        return map_parts(moved, space)  # type: ignore[no-any-return]

    def apply(self, batch: Any, before: Any, starts: Array) -> Any:
        def moved(_: str, part: Array) -> Array:
            return np.moveaxis(part, 3, 1) if _is_picture(part.dtype, part.ndim - 1) else part

        return map_parts(moved, batch)


class Normalize(NamedTuple):
    """A `VecNormalize`, whose statistics are only read."""

    wrapper: Any

    def shown(self, space: Space) -> Space | None:
        own: Space = self.wrapper.observation_space
        return own if layout(own) == layout(space) else None

    def apply(self, batch: Any, before: Any, starts: Array) -> Any:
        return self.wrapper.normalize_obs(batch)


Stage = Stack | Transpose | Normalize


@dataclass
class Pipeline:
    arguments: dict[str, Any] = field(default_factory=dict)  # options of the task that it sees
    rendering: tuple[str | None, bool] = (None, True)  # `render_mode` and `show_solution`
    wrap: Callable[[Any], Any] | None = None  # is called anew for each episode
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
        self, name: str, space: Space, wanted: Space | None, must_fit: bool
    ) -> Sequence[Stage]:
        """The stages that make the `wanted` observations of those in `space`."""
        possible = [
            (stages, shown)
            for stages in self._arrangements(space)
            if (shown := shown_by(stages, space)) is not None
        ]
        if not possible:
            raise InputError(self._misfit(space))
        for stages, shown in possible:
            if wanted is None or layout(shown) == layout(wanted):
                return stages
        if must_fit and wanted is not None:
            raise InputError(
                f"{name} was trained on observations of {describe(wanted)}, but would get "
                f"{describe(possible[0][1])}: pass the `observation` and the size that it was "
                f"trained with, or its `frame_stack` or `wrapper`{IN_PYTHON}"
            )
        return possible[0][0]

    def _arrangements(self, space: Space) -> Iterator[Sequence[Stage]]:
        """Stable-Baselines3's defaults first. It transposes pictures unless the user has."""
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

    def _misfit(self, space: Space) -> str:
        if not self.normalizes:
            return f"`frame_stack` cannot apply to {describe(space)}, but only to arrays"
        return (
            f"the normalisation is for observations of "
            f"{describe(self.vec_normalize.observation_space)}, but would get {describe(space)}: "
            "pass the `observation`, the `frame_stack` and the size that the model was trained with"
        )


def shown_by(stages: Sequence[Stage], space: Space) -> Space | None:
    for stage in stages:
        if (following := stage.shown(space)) is None:
            return None
        space = following
    return space


def layout(space: Space) -> object:
    return {name: (getattr(part, "n", None), part.shape) for name, part in parts_of(space).items()}


def describe(space: Space) -> str:
    if isinstance(space, spaces.Dict):
        return " and ".join(f"{name} of {describe(part)}" for name, part in space.items())
    return f"the shape {space.shape}" if space.shape else str(space)


def _is_picture(dtype: Any, axes: int) -> bool:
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
            f"`normalize` takes a VecNormalize or the file that it saved, not {given!r}"
        )
    return found
