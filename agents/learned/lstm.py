"""The network of `ppo-recurrent` as an agent, in NumPy."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.compiled import Array
from panda_env._util.files import PathLike
from panda_env.agents.base import Team
from panda_env.agents.learned.weights_file import (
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
        self._memory = self._blank(1)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read an `.npz` file of weights, which is only data."""
        return cls(*read_weights(path))

    def save(self, path: PathLike) -> None:
        """Write the weights and the metadata as an `.npz` file."""
        write_weights(path, self._weights, self.metadata)

    def __repr__(self) -> str:
        count = sum(array.size for array in self._weights.values())
        return f"LstmAgent({self.observation}, memory={self._memory.shape[-1]}, weights={count:,})"

    def reset(self) -> None:
        self._memory = self._blank(1)

    def act(self, observation: Array) -> int:
        actions, self._memory = self._think(self._checked(observation)[None], self._memory)
        return int(actions[0])

    def _for_slot(self, slot: int, slots: int) -> Self:
        return copy.copy(self)  # the slots share the weights

    def _team(self, envs: Any, seeds: Array) -> Team:
        memory = self._blank(len(seeds))

        def act(observations: Array, slots: Array) -> Array:
            actions, memory[:, slots] = self._think(observations[slots], memory[:, slots])
            return actions

        return act

    def _blank(self, pandas: int) -> Array:
        return np.zeros((2, pandas, len(self._weights["gates_bias"]) // 4))

    def _think(self, observations: Array, memory: Array) -> tuple[Array, Array]:
        """In double precision, so that neither the batch nor the machine tips a choice."""
        output, cell = memory
        seen = np.maximum(self._layer("encoder", observations), 0)
        enter, keep, news, show = np.split(self._layer("gates", np.hstack([seen, output])), 4, 1)
        cell = _sigmoid(keep) * cell + _sigmoid(enter) * np.tanh(news)
        output = _sigmoid(show) * np.tanh(cell)
        thought = np.maximum(self._layer("head", np.hstack([seen, output])), 0)
        return self._layer("actions", thought).argmax(1), np.stack([output, cell])

    def _layer(self, name: str, inputs: Array) -> Array:
        sums: Array = inputs @ self._weights[f"{name}_weight"].T + self._weights[f"{name}_bias"]
        return sums


def _sigmoid(values: Array) -> Array:
    squashed: Array = 0.5 + 0.5 * np.tanh(0.5 * values)
    return squashed
