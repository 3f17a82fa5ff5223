"""A task's observations: their space, the mazes that fit it, and arrays of them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from panda_env._util.jit import Array
from panda_env.engine.levels import Source
from panda_env.engine.observations import OBSERVATIONS, BatchState, ObservationConfig
from panda_env.engine.rules import SENSORS
from panda_env.engine.task import Task
from panda_env.errors import InputError, option

_LEAST_PIXELS, _MAX_PIXELS = 64, 4096  # a side

Arrays = dict[str, Array]  # by observation, each of shape `(slots, *shape)`


class Observer:
    """Fixed when an environment is made, as its space is. `scale` is that of the pixels."""

    def __init__(self, task: Task, scale: int | None = None) -> None:
        self.is_dict = not isinstance(task.observation, str)
        self.names = task.observation_names
        self.is_plain = task.observation == "sensors"  # which the step kernels write themselves
        kinds, sources = [OBSERVATIONS[name] for name in self.names], task.sources
        self.reads_marks = any(kind.reads_marks for kind in kinds)
        self.is_framed = task.max_size is not None or any(kind.is_framed for kind in kinds)
        frame = task.max_size or _largest(source.shape for source in sources)
        squares = _largest(_squares(task.max_size or each.shape, each.is_thin) for each in sources)
        scale = scale or max(2, -(-_LEAST_PIXELS // min(squares)))
        height, width = squares[0] * scale, squares[1] * scale
        if "pixels" in self.names and max(height, width) > _MAX_PIXELS:
            raise InputError(
                f"{height:,} × {width:,} pixels pass the limit of {_MAX_PIXELS:,} a side"
            )
        variants = task.trials > 1, 1 if task.has_moves else 4
        self.config = ObservationConfig(
            *frame, task.view_size, task.see_through, height, width, scale, *variants
        )
        self.sensors = SENSORS + (task.trials > 1)  # the values that the step kernels write
        self._layouts = {
            name: (kind.shape(self.config), np.dtype(kind.dtype))
            for name, kind in zip(self.names, kinds, strict=True)
        }
        self.slot_bytes = sum(
            math.prod(shape) * dtype.itemsize for shape, dtype in self._layouts.values()
        )

    def __eq__(self, other: object) -> bool:
        """Whether both give observations of one kind and shape."""
        return isinstance(other, Observer) and self._signature() == other._signature()

    @property
    def options(self) -> dict[str, Any]:
        """Those of a task that bear on its observations, besides their names."""
        config = self.config
        view = {"view_size": config.view_size, "see_through": config.see_through}
        frame = {"max_size": (config.rows, config.cols)}
        has_view = "view" in self.names or "image" in self.names
        return (view if has_view else {}) | (frame if self.is_framed else {})

    def space(self) -> spaces.Space[Any]:
        each = {}
        for name, (shape, _) in self._layouts.items():
            own = OBSERVATIONS[name].space
            each[name] = own(self.config) if own else spaces.Box(0, 1, shape, np.float32)
        return spaces.Dict(each) if self.is_dict else each[self.names[0]]

    def check_fit(self, sources: Sequence[Source]) -> None:
        config = self.config
        check_walls(self.names, sources)
        for source in sources if self.is_framed else ():
            tall, wide = (side * config.scale for side in _squares(source.shape, source.is_thin))
            fits_pixels = "pixels" not in self.names or (
                tall <= config.height and wide <= config.width
            )
            if source.shape[0] > config.rows or source.shape[1] > config.cols:
                raise InputError(
                    f"a maze of size {source.shape} does not fit observations of size "
                    f"{config[:2]}: pass a {option('max_size')} that holds the largest maze"
                )
            if not fits_pixels:
                raise InputError(
                    f"a thin-walled maze of size {source.shape} does not fit pixels that were "
                    f"laid out for grids: start with one such maze in {option('mazes')}, "
                    f"and a {option('max_size')}"
                )

    def empty(self, count: int) -> Arrays:
        return {
            name: np.empty((count, *shape), dtype) for name, (shape, dtype) in self._layouts.items()
        }

    def write(self, state: BatchState, arrays: Arrays, low: int, high: int) -> None:
        for name, array in arrays.items():
            rows = array.reshape(len(array), -1)
            OBSERVATIONS[name].write.call(state, self.config, rows, low, high)

    def batch(self, arrays: Arrays) -> Any:
        """The arrays as a vector environment returns them."""
        return arrays if self.is_dict else arrays[self.names[0]]

    def single(self, state: BatchState) -> Any:
        """The first slot's observation."""
        arrays = self.empty(1)
        self.write(state, arrays, 0, 1)
        return self.each(arrays, slice(1))[0]

    def each(self, arrays: Arrays, slots: Array | slice) -> list[Any]:
        """Some slots' observations, as single environments return them."""
        chosen = (array[slots] for array in arrays.values())
        columns = [list(rows) if rows.ndim > 1 else rows.tolist() for rows in chosen]
        if not self.is_dict:
            return columns[0]
        return [dict(zip(arrays, row, strict=True)) for row in zip(*columns, strict=True)]

    def _signature(self) -> tuple[object, ...]:
        return self.is_dict, self._layouts, self.is_framed and self.config, self.config.see_through


def check_walls(observations: Sequence[str], sources: Sequence[Source]) -> None:
    if "image" in observations and any(source.is_thin for source in sources):
        raise InputError(
            'the observation "image" shows solid squares, and this maze has thin walls: pass '
            f"{option('generator', 'blocks')}, or give its block form as the {option('maze')}. "
            "That is maze.to_blocks(), or the maze saved as a .txt file"
        )


def _squares(shape: tuple[int, int], is_thin: bool) -> tuple[int, int]:
    return (2 * shape[0] + 1, 2 * shape[1] + 1) if is_thin else shape


def _largest(shapes: Iterable[tuple[int, int]]) -> tuple[int, int]:
    rows, cols = zip(*shapes, strict=True)
    return max(rows), max(cols)
