"""The network of `ppo-recurrent` as an agent in NumPy, and its `.npz` weights file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from panda_env._util.checks import one_of
from panda_env._util.files import PathLike, atomic_path
from panda_env._util.formats import blamed_on, check_version
from panda_env._util.jit import Array, OwnsItsArrays
from panda_env._util.stored_json import shaped
from panda_env.agents.base import BatchPolicy
from panda_env.agents.batching import EnvReader
from panda_env.agents.splits import Learner, seen_in
from panda_env.engine.rules import WIDTHS
from panda_env.errors import DamageError, InputError

FORMAT_VERSION = 1
_LAYERS = ("encoder", "gates", "head", "actions")
_ARRAYS = tuple(f"{layer}_{part}" for layer in _LAYERS for part in ("weight", "bias"))
_MAX_BYTES = 2**28  # unpacked

Weights = dict[str, Array]


def read_weights(path: PathLike) -> tuple[Weights, dict[str, Any]]:
    with blamed_on(Path(path), "weights file"):
        arrays = _arrays(Path(path))
        if (text := arrays.pop("metadata", None)) is None:
            raise DamageError("the array 'metadata' is missing")
        with _failing_as("the array 'metadata' must be one JSON text"):
            metadata = json.loads(text.item())
        shaped(metadata, {"panda_maze": {"version": object}}, "metadata")
        metadata = checked_metadata(metadata)
        return checked_weights(arrays, metadata["panda_maze"]["observation"]), metadata


def write_weights(path: PathLike, weights: Weights, metadata: Mapping[str, Any]) -> None:
    arrays: dict[str, Any] = {name: array.astype(np.float32) for name, array in weights.items()}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, metadata=json.dumps(metadata), **arrays)


def checked_metadata(given: Mapping[str, Any]) -> dict[str, Any]:
    """A copy, with the version and the observation filled in."""
    metadata = shaped(dict(given), {"panda_maze?": {"observation?": str}}, "metadata")
    ours = {"version": FORMAT_VERSION, "observation": "sensors"} | metadata.get("panda_maze", {})
    check_version(ours["version"], FORMAT_VERSION)
    seen_in(ours)  # fail now if that part is damaged
    return {**metadata, "panda_maze": ours}


def checked_weights(arrays: Mapping[str, Array], observation: str) -> Weights:
    """Copies in double precision. The biases give the sizes of the layers."""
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
    for layer, shape in _shapes(arrays, inputs).items():
        weight, bias = (f"{layer}_{part}" for part in ("weight", "bias"))
        if (arrays[weight].shape, arrays[bias].shape) != (shape, shape[:1]):
            raise DamageError(
                f"{weight!r} has the shape {arrays[weight].shape} and {bias!r} "
                f"{arrays[bias].shape}; from the biases' sizes and the {inputs} {observation}, "
                f"they should have {shape} and {shape[:1]}"
            )
    return {name: arrays[name].astype(np.float32).astype(np.float64) for name in _ARRAYS}


def _shapes(arrays: Mapping[str, Array], inputs: int) -> dict[str, tuple[int, int]]:
    seen, gates, head = (arrays[f"{layer}_bias"].size for layer in _LAYERS[:3])
    memory = -(-gates // 4)
    shapes = (seen, inputs), (4 * memory, seen + memory), (head, seen + memory), (3, head)
    return dict(zip(_LAYERS, shapes, strict=True))


def _arrays(path: Path) -> dict[str, Array]:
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
