"""The `.npz` file of an LSTM's weights: named arrays, and its metadata as JSON text."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from panda_env._util.checks import one_of
from panda_env._util.compiled import Array
from panda_env._util.file_reading import blamed_on, check_version
from panda_env._util.files import PathLike, atomic_path
from panda_env._util.stored_json import shaped
from panda_env.agents.provenance import seen_in
from panda_env.engine.sensors import WIDTHS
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
