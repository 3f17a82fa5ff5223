"""The network of `ppo-recurrent` as an agent in NumPy, and its `.npz` weights file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.checks import one_of
from panda_env._util.files import PathLike, atomic_path
from panda_env._util.formats import blamed_on, convert
from panda_env._util.jit import Array, OwnsItsArrays
from panda_env.agents.base import BatchPolicy
from panda_env.agents.batching import EnvReader
from panda_env.agents.splits import Learner, check_metadata
from panda_env.engine.rules import WIDTHS
from panda_env.errors import DamageError, InputError

FORMAT_VERSION = 1
_LAYERS = ("encoder", "gates", "head", "actions")
_ARRAYS = tuple(f"{layer}_{part}" for layer in _LAYERS for part in ("weight", "bias"))
_MAX_BYTES = 2**28  # unpacked

Weights = dict[str, Array]


class LstmAgent(Learner):
    """Plays the most probable action of an LSTM that PPO trained.

    Get one from `train_ppo`, `load`, or arrays named as in the file. `metadata` is saved with it.
    """

    def __init__(
        self, weights: Mapping[str, ArrayLike], metadata: Mapping[str, Any] | None = None
    ) -> None:
        self.metadata = dict(metadata or {})
        named = check_metadata(self.metadata, FORMAT_VERSION)
        self.observation: str = "sensors" if named is None else named
        ours = {"version": FORMAT_VERSION, "observation": self.observation}
        self.metadata["panda_maze"] = ours | self.metadata.get("panda_maze", {})
        arrays = {name: np.asarray(array) for name, array in weights.items()}
        self._weights = _checked_weights(arrays, self.observation)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read an `.npz` file of weights, which is only data."""
        with blamed_on(Path(path), "weights file"):
            arrays = _read_arrays(Path(path))
            if (text := arrays.pop("metadata", None)) is None:
                raise DamageError("the array 'metadata' is missing")
            with _failing_as("the array 'metadata' must be one JSON string"):
                metadata = json.loads(text.item())
            convert(metadata, _StoredMetadata, "metadata")
            return cls(arrays, metadata)

    def save(self, path: PathLike) -> None:
        """Write the weights and the metadata as an `.npz` file."""
        arrays: dict[str, Any] = {name: self._weights[name].astype(np.float32) for name in _ARRAYS}
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.savez(file, metadata=json.dumps(self.metadata), **arrays)

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        """:meta private:"""
        return _LstmPolicy(self._weights, count)

    def __repr__(self) -> str:
        count = sum(array.size for array in self._weights.values())
        units = _hidden_size(self._weights)
        return f"LstmAgent({self.observation}, memory={units}, weights={count:,})"


class _LstmPolicy(OwnsItsArrays):
    """In float64, so that neither the batch size nor the machine changes an argmax."""

    def __init__(self, weights: Weights, count: int) -> None:
        self._weights = weights
        self._state = np.zeros((2, count, _hidden_size(weights)))  # the hidden and the cell state

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._state[:, slots] = 0

    def act(self, observations: Array, slots: Array) -> Array:
        hidden, cell = self._state[:, slots]
        encoded = np.maximum(self._linear("encoder", observations[slots]), 0)
        gates = self._linear("gates", np.hstack([encoded, hidden]))
        input_gate, forget_gate, cell_gate, output_gate = np.split(gates, 4, 1)
        cell = _sigmoid(forget_gate) * cell + _sigmoid(input_gate) * np.tanh(cell_gate)
        hidden = _sigmoid(output_gate) * np.tanh(cell)
        self._state[0, slots], self._state[1, slots] = hidden, cell
        features = np.maximum(self._linear("head", np.hstack([encoded, hidden])), 0)
        actions: Array = self._linear("actions", features).argmax(1)
        return actions

    def _linear(self, name: str, inputs: Array) -> Array:
        sums: Array = inputs @ self._weights[f"{name}_weight"].T + self._weights[f"{name}_bias"]
        return sums


def _hidden_size(weights: Weights) -> int:
    return len(weights["gates_bias"]) // 4


def _sigmoid(values: Array) -> Array:
    squashed: Array = 0.5 + 0.5 * np.tanh(0.5 * values)
    return squashed


class _Versioned(msgspec.Struct):
    version: Any


class _StoredMetadata(msgspec.Struct):
    """Unlike a caller, a file must state its version."""

    panda_maze: _Versioned


def _read_arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        with _failing_as("it is no .npz archive"):
            archive: Any = np.lib.npyio.NpzFile(file, allow_pickle=False)
        if sum(member.file_size for member in archive.zip.infolist()) > _MAX_BYTES:
            raise InputError(f"it is over the limit of {_MAX_BYTES // 2**20} MiB")
        arrays = {}
        for name in archive.files:
            with _failing_as(f"the array {name!r} cannot be read"):
                arrays[name] = np.asarray(archive[name])
        return arrays


@contextmanager
def _failing_as(fault: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # zipfile, its codecs and NumPy each have errors of their own
        raise DamageError(f"{fault} ({error})") from None


def _checked_weights(arrays: Mapping[str, Array], observation: str) -> Weights:
    """Copies as float64. The biases give the sizes of the layers."""
    inputs = WIDTHS[one_of("observation", observation, WIDTHS)]
    for name in _ARRAYS:
        if name not in arrays:
            raise DamageError(f"the array {name!r} is missing")
    for name, array in arrays.items():
        one_of("array", name, _ARRAYS)
        if array.dtype.kind not in "fiu":
            raise DamageError(f"the array {name!r} must hold numbers, not {array.dtype}")
        if (is_bad := ~(np.abs(array) <= np.finfo(np.float32).max)).any():
            place = f"{name}{np.argwhere(is_bad)[0].tolist()}"
            raise DamageError(f"{place} must be a finite 32-bit number, not {array[is_bad][0]}")
    encoder, gates, head = (arrays[f"{layer}_bias"].size for layer in _LAYERS[:3])
    hidden = -(-gates // 4)
    shapes = (encoder, inputs), (4 * hidden, encoder + hidden), (head, encoder + hidden), (3, head)
    for layer, shape in zip(_LAYERS, shapes, strict=True):
        weight, bias = f"{layer}_weight", f"{layer}_bias"
        if (arrays[weight].shape, arrays[bias].shape) != (shape, shape[:1]):
            raise DamageError(
                f"{weight!r} has the shape {arrays[weight].shape} and {bias!r} "
                f"{arrays[bias].shape}; from the biases' sizes and the {inputs} {observation}, "
                f"they should have {shape} and {shape[:1]}"
            )
    return {name: arrays[name].astype(np.float32).astype(np.float64) for name in _ARRAYS}
