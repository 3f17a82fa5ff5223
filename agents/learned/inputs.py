"""Observations as the flat inputs of a network, in the order of Gymnasium's `flatten`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.base import as_keywords
from panda_env.agents.batching import parts_of, stacked
from panda_env.engine.observations import OBSERVATIONS
from panda_env.engine.observer import Observer
from panda_env.engine.task import Task, option_names
from panda_env.errors import DamageError, InputError


class Inputs:
    """The parts of a `Dict` follow each other by name, and the pose is one-hot.

    Attributes:
        options: The task's options that decide what is observed, besides `observation`.
        columns: Each part's place in a row.
    """

    def __init__(self, task: Task) -> None:
        if "pixels" in task.observation_names:
            raise InputError(
                'PPO takes every observation but the pixels: "grid" shows the same, in fewer values'
            )
        self.observation, observer = task.observation, Observer(task)
        config, names = observer.config, observer.names
        self.options = {
            name: value
            for name, value in observer.options.items()
            if name != "max_size" or any(OBSERVATIONS[each].is_framed for each in names)
        }
        self._shapes = {name: OBSERVATIONS[name].shape(config) for name in names}
        self.columns: dict[str, slice] = {}
        self.width = 0
        for name, shape in self._shapes.items():
            count = math.prod(shape) if shape else 4 * config.rows * config.cols
            self.columns[name] = slice(self.width, self.width + count)
            self.width += count

    @classmethod
    def stored(cls, ours: Mapping[str, Any]) -> "Inputs":
        """From the `panda_maze` part of a weights file's metadata."""
        options = {name: ours[name] for name in option_names("observation") if name in ours}
        inputs = cls(Task.of(options))
        if missing := inputs.options.keys() - options.keys():
            raise DamageError(f"its metadata lacks the {min(missing)} of its observation")
        return inputs

    def __str__(self) -> str:
        return " and ".join(self.columns)

    def rows(self, batch: Any, slots: Array | slice = slice(None)) -> Array:
        """float32 `(n, width)`, from a vector environment's batch or a list of observations."""
        parts = parts_of(stacked(batch) if isinstance(batch, list) else batch)
        if isinstance(self.observation, str) and "" in parts:
            parts = {self.observation: parts[""]}
        if (found := {name: np.shape(part)[1:] for name, part in parts.items()}) != self._shapes:
            raise InputError(
                "this agent cannot take an observation of the shape "
                f"{' and '.join(map(str, found.values()))}: make its environment with "
                f"observation={as_keywords(self.observation, self.options)}"
            )
        flat = [self._flat(name, np.asarray(parts[name])[slots]) for name in self.columns]
        return np.hstack(flat) if len(flat) > 1 else flat[0]

    def _flat(self, name: str, part: Array) -> Array:
        if part.ndim > 1:
            return part.reshape(len(part), -1).astype(np.float32, copy=False)
        count = self.columns[name].stop - self.columns[name].start
        if part.dtype.kind not in "iu" or ((part < 0) | (part >= count)).any():
            raise InputError(f"this agent takes poses from 0 to {count - 1:,}, not {part.max()}")
        one_hot = np.zeros((len(part), count), np.float32)
        one_hot[np.arange(len(part)), part] = 1
        return one_hot
