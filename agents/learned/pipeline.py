"""What lies between an environment and a model: wrappers, a frame stack and normalisation."""

import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from panda_env.errors import InputError

Space = spaces.Space[Any]
Transform = Callable[[Any], Any]  # of a batch of observations, called once a step


class Stack(NamedTuple):
    frames: int
    channels_order: Any = None

    def start(self, space: Space, count: int) -> tuple[Space, Transform]:
        try:
            from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

            stack: Any = StackedObservations(count, self.frames, space, self.channels_order)  # type: ignore[arg-type]
        except (ImportError, TypeError) as error:
            advice = " (it needs the sb3 extra)" * isinstance(error, ImportError)
            raise InputError(f"`frame_stack` cannot apply{advice}: {error}") from error
        endings, infos = np.zeros(count, bool), [dict[str, Any]()] * count
        return stack.stacked_observation_space, lambda batch: stack.update(batch, endings, infos)[0]


class Borrowed(NamedTuple):
    """A method of one of Stable-Baselines3's wrappers that changes nothing in that wrapper."""

    transform: Transform
    space: Space
    normalizes: bool = False

    def start(self, space: Space, count: int) -> tuple[Space, Transform]:
        if layout(space) != layout(self.space):
            raise InputError(
                f"the {'normalisation' if self.normalizes else 'pipeline'} is for observations of "
                f"{describe(self.space)}, but would get {describe(space)}: pass the `observation`, "
                "the `frame_stack` and the size that the model was trained with"
            )
        return self.space, self.transform


class Pipeline(NamedTuple):
    arguments: dict[str, Any]  # of the environment, as far as they decide the observation
    wrap: Callable[[Any], Any] | None = None
    stages: tuple[Stack | Borrowed, ...] = ()

    @property
    def normalizes(self) -> bool:
        return any(isinstance(stage, Borrowed) and stage.normalizes for stage in self.stages)

    def start(self, space: Space, count: int) -> tuple[Space, list[Transform]]:
        """What the model gets, and the transforms for `count` new episodes."""
        transforms = []
        for stage in self.stages:
            space, transform = stage.start(space, count)
            transforms.append(transform)
        return space, transforms


def given_stages(
    frame_stack: int | None, normalize: Any, trained_on: Space | None
) -> tuple[Stack | Borrowed, ...]:
    stack = () if frame_stack is None else (Stack(frame_stack),)
    scaling = () if normalize is None else normalizing(_vec_normalize(normalize))
    if scaling and trained_on is not None and layout(scaling[0].space) == layout(trained_on):
        return *stack, *scaling
    return *scaling, *stack


def normalizing(wrapper: Any) -> tuple[Borrowed, ...]:
    """The stage of a `VecNormalize`, unless that scales only the rewards."""
    stage = Borrowed(wrapper.normalize_obs, wrapper.observation_space, normalizes=True)
    return (stage,) if wrapper.norm_obs else ()


def layout(space: Space) -> object:
    """Stable-Baselines3 moves a picture's channels to the front, so axes may be in any order."""
    if isinstance(space, spaces.Dict):
        return {name: layout(part) for name, part in space.items()}
    return getattr(space, "n", None), sorted(space.shape or ())


def describe(space: Space) -> str:
    if isinstance(space, spaces.Dict):
        return " and ".join(f"{name} of {describe(part)}" for name, part in space.items())
    return f"the shape {space.shape}" if space.shape else str(space)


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
