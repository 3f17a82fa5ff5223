"""Functions, objects with `predict` and Stable-Baselines3 models, as agents and policies."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.batching import EnvReader, map_parts


class Function:
    """An agent from a function of one observation."""

    def __init__(self, function: Callable[[Any], int]) -> None:
        self._function = function

    def reset(self) -> None:
        pass

    def act(self, observation: Any) -> int:
        return self._function(observation)


class Predictor:
    """An agent from an object whose `predict` takes one observation."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.reset()

    def reset(self) -> None:
        self._state, self._is_start = None, True

    def act(self, observation: Any) -> int:
        start, self._is_start = np.array([self._is_start]), False
        action, self._state = self._model.predict(
            observation, state=self._state, episode_start=start, deterministic=True
        )
        return np.squeeze(action)[()]  # type: ignore[no-any-return]


class BatchFunction:
    """The policy of a batched function, which gets the rows of unfinished episodes only."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        pass

    def act(self, observations: Any, slots: Array) -> Array:
        return np.asarray(self._function(_rows(observations, slots)))


class BatchPredictor:
    """The policy of a batched `predict`. The shape of its state is unknown, so it gets all rows."""

    def __init__(self, model: Any, count: int) -> None:
        self._model, self._state, self._starts = model, None, np.ones(count, bool)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._starts[slots] = True
        if self._starts.all():
            self._state = None

    def act(self, observations: Any, slots: Array) -> Array:
        starts, self._starts = self._starts, np.zeros_like(self._starts)
        actions, self._state = self._model.predict(
            observations, state=self._state, episode_start=starts, deterministic=True
        )
        return np.asarray(actions)[slots]


class Sb3Policy:
    """The policy of a Stable-Baselines3 model.

    With `probabilities`, `act` returns those, as float64 `(len(slots), actions)`.
    """

    def __init__(
        self, model: Any, count: int, masks: EnvReader | None, probabilities: bool
    ) -> None:
        self._model, self._count = model, count
        self._masks, self._probabilities = masks, probabilities
        self._lstm_state: list[Array] = []  # hidden and cell, each float32 (layers, count, units)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        for part in self._lstm_state:
            part[:, slots] = 0

    def act(self, observations: Any, slots: Array) -> Array:
        state = tuple(part[:, slots] for part in self._lstm_state) or None
        masking = {}
        if self._masks is not None:
            masking["action_masks"] = np.array(self._masks.read("action_masks", slots))
        actions, state = self._model.predict(
            _rows(observations, slots), state, deterministic=True, **masking
        )
        if state is not None and not self._lstm_state:
            self._lstm_state = [np.zeros_like(part[:, :1]).repeat(self._count, 1) for part in state]
        for kept, part in zip(self._lstm_state, state or (), strict=True):
            kept[:, slots] = part
        if self._probabilities:  # `predict` leaves its distribution there
            return np.array(sb3_network(self._model).action_dist.distribution.probs.tolist())
        return np.asarray(actions)


def is_sb3_model(policy: object) -> bool:
    kinds = type(policy).__mro__
    is_theirs = any(kind.__module__.startswith("stable_baselines3.") for kind in kinds)
    return is_theirs and hasattr(policy, "predict")


def sb3_network(model: Any) -> Any:
    """Stable-Baselines3's policy object, which may have been given without its algorithm."""
    return getattr(model, "policy", model)


def _rows(observations: Any, slots: Array) -> Any:
    return map_parts(lambda _, part: part[slots], observations)
