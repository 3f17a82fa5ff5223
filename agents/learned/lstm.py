"""The network of `ppo-recurrent` as an agent, in NumPy."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.compiled import Array, OwnsItsArrays
from panda_env._util.files import PathLike
from panda_env.agents.base import BatchPolicy
from panda_env.agents.batching import EnvReader
from panda_env.agents.learned.weights_file import (
    Weights,
    checked_metadata,
    checked_weights,
    read_weights,
    write_weights,
)
from panda_env.agents.provenance import Learner


class LstmAgent(Learner):
    """Plays the likeliest action of an LSTM that PPO trained.

    Get one from `train_ppo`, `load`, or arrays named as in the file. `metadata` is saved with it.
    """

    def __init__(
        self, weights: Mapping[str, ArrayLike], metadata: Mapping[str, Any] | None = None
    ) -> None:
        self.metadata = checked_metadata(metadata or {})
        self.observation: str = self.metadata["panda_maze"]["observation"]
        arrays = {name: np.asarray(array) for name, array in weights.items()}
        self._weights = checked_weights(arrays, self.observation)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read an `.npz` file of weights, which is only data."""
        return cls(*read_weights(path))

    def save(self, path: PathLike) -> None:
        """Write the weights and the metadata as an `.npz` file."""
        write_weights(path, self._weights, self.metadata)

    def __repr__(self) -> str:
        count = sum(array.size for array in self._weights.values())
        return f"LstmAgent({self.observation}, memory={_units(self._weights)}, weights={count:,})"

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return _LstmPolicy(self._weights, count)


class _LstmPolicy(OwnsItsArrays):
    """In double precision, so that neither the batch nor the machine tips a choice."""

    def __init__(self, weights: Weights, count: int) -> None:
        self._weights, self._memory = weights, np.zeros((2, count, _units(weights)))

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._memory[:, slots] = 0

    def act(self, observations: Array, slots: Array) -> Array:
        output, cell = self._memory[:, slots]
        seen = np.maximum(self._layer("encoder", observations[slots]), 0)
        enter, keep, news, show = np.split(self._layer("gates", np.hstack([seen, output])), 4, 1)
        cell = _sigmoid(keep) * cell + _sigmoid(enter) * np.tanh(news)
        output = _sigmoid(show) * np.tanh(cell)
        self._memory[0, slots], self._memory[1, slots] = output, cell
        thought = np.maximum(self._layer("head", np.hstack([seen, output])), 0)
        actions: Array = self._layer("actions", thought).argmax(1)
        return actions

    def _layer(self, name: str, inputs: Array) -> Array:
        sums: Array = inputs @ self._weights[f"{name}_weight"].T + self._weights[f"{name}_bias"]
        return sums


def _units(weights: Weights) -> int:
    return len(weights["gates_bias"]) // 4


def _sigmoid(values: Array) -> Array:
    squashed: Array = 0.5 + 0.5 * np.tanh(0.5 * values)
    return squashed
