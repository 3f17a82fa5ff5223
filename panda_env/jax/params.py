"""A task's mazes, carved on the host and stacked into arrays."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from panda_env._util.jit import Array as HostArray
from panda_env.engine.observer import check_walls
from panda_env.engine.rules import STEP_LIMIT, STEPS_PER_CELL
from panda_env.engine.sampler import shared_bank
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.mazes.cells import DOOR, SOLID, WALLS

MAX_BYTES = 2**31
_CELL_BYTES, _MAZE_BYTES = 5, 40
_DRAWS = 2**31  # a draw is a whole number below this


class Facts(NamedTuple):
    """What the rules know of a maze besides its cells."""

    start_row: Array
    start_col: Array
    start_heading: Array
    exit_row: Array  # where the compass points
    exit_col: Array
    span: Array  # the longer side
    first: Array  # the distance from the start to the exit cell
    min_actions: Array
    max_steps: Array  # of a maze that has less time than the largest


class Params(NamedTuple):
    """The mazes, their weights and the time limit. Smaller mazes are padded with walls."""

    cells: Array
    """uint8 `(mazes, rows, cols)`: bit `h` is set for a wall at heading `h`."""
    distances: Array
    """int32 `(mazes, rows, cols)`: to the exit cell; exact only where below the start's."""
    facts: Array
    cdf: Array
    is_uniform: Array
    max_steps_in_episode: int
    """`max_steps`, which by default is that of the largest maze."""

    @property
    def num_mazes(self) -> int:
        """`reset_to` takes the numbers below this."""
        return len(self.cells)

    def replace(self, **changes: Any) -> "Params":
        """A copy with other values, as in gymnax."""
        return self._replace(**changes)


def facts_of(maze: Array, params: Params) -> Facts:
    return Facts(*params.facts[maze])


def draw_maze(key: Array, params: Params) -> Array:
    draw = _hashed(key) >> 1
    maze: Array = jax.lax.cond(
        params.is_uniform,
        lambda: (draw % params.num_mazes).astype(jnp.int32),
        lambda: jnp.searchsorted(params.cdf, draw, side="right"),
    )
    return maze


def slipped(key: Array, action: Array, task: Task) -> Array:
    """The action that is played."""
    if not task.slip:
        return action
    slips = _hashed(key, 1) <= np.uint32(task.rules.slip - 1)
    return jnp.where(slips, (_hashed(key, 2) % task.num_actions).astype(jnp.int32), action)


def _hashed(key: Array, stream: int = 0) -> Array:
    """32 bits by MurmurHash3's mixer. On a CPU, `jax.random.bits` takes a quarter of a step."""
    bits: Array = jnp.uint32(0x9E3779B9 * (stream + 1) % 2**32)
    for word in jax.random.key_data(key):
        bits ^= word
        bits = (bits ^ bits >> 16) * jnp.uint32(0x85EBCA6B)
        bits = (bits ^ bits >> 13) * jnp.uint32(0xC2B2AE35)
        bits ^= bits >> 16
    return bits


def carve(task: Task) -> Params:
    sources, frame = task.sources, _frame(task)
    counts = [source.maze_count for source in sources]
    check_walls(task.observation_names, sources)
    _check_memory(counts, frame)
    bank = shared_bank(sources, counts)
    rows, cols = bank.meta["rows"], bank.meta["cols"]
    is_inside = (np.arange(frame[0])[:, None] < rows[:, None, None]) & (
        np.arange(frame[1]) < cols[:, None, None]
    )
    cells = np.full(is_inside.shape, SOLID | WALLS, np.uint8)
    distances = np.zeros(is_inside.shape, np.int32)
    cells[is_inside], distances[is_inside] = bank.cells, bank.distances
    row, col = np.divmod(bank.meta["start"], cols)
    has_less_time = (bank.areas < task.area) & (task.max_steps is None)
    has_door = (cells & DOOR).any(axis=(1, 2))
    facts = [
        *(row, col, bank.meta["facing"]),
        *(row + bank.meta["south"], col + bank.meta["east"], np.maximum(rows, cols)),
        bank.meta["first"],
        bank.meta["first"] + has_door if task.has_moves else bank.meta["min_actions"],
        np.where(has_less_time, STEPS_PER_CELL * bank.areas, STEP_LIMIT),
    ]
    weights = _weights(task, counts)
    summed = np.cumsum(weights)
    cdf = (summed / summed[-1] * _DRAWS).astype(np.uint32)
    arrays = cells, distances, np.stack(facts, 1, dtype=np.int32), cdf, np.ptp(weights) == 0
    return Params._make((*jax.device_put(arrays), task.longest_trial))


def _weights(task: Task, counts: list[int]) -> HostArray:
    """Of each maze. The mazes of an entry share its weight."""
    if task.weights is None:
        return np.repeat(1 / np.array(counts), counts)
    weights: HostArray = task.weights / task.weights.max()  # so that no sum overflows
    return np.repeat(weights / counts, counts) if task.is_mix else weights


def _frame(task: Task) -> tuple[int, int]:
    rows, cols = np.max([source.shape for source in task.sources], axis=0).tolist()
    frame = task.max_size or (rows, cols)
    if rows > frame[0] or cols > frame[1]:
        raise InputError(f"`max_size` is {frame}, but the mazes need {(rows, cols)}")
    return frame


def _check_memory(counts: list[int], frame: tuple[int, int]) -> None:
    if 0 in counts:
        where = f" in mazes[{counts.index(0)}]" if len(counts) > 1 else ""
        raise InputError(
            "JAX plays mazes that are carved beforehand, so they cannot be endless: "
            f"pass `maze_seeds`{where}, such as range(1, 10_001)"
        )
    each = _CELL_BYTES * frame[0] * frame[1] + _MAZE_BYTES
    if sum(counts) * each > MAX_BYTES:
        raise InputError(
            f"{sum(counts):,} mazes of {frame[0]} × {frame[1]} cells need "
            f"{sum(counts) * each / 2**30:,.1f} GiB, and the limit is {MAX_BYTES // 2**30} GiB: "
            f"pass at most {MAX_BYTES // each:,} `maze_seeds` in all, or smaller mazes"
        )
