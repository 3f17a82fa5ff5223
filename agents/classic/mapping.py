"""Agents that build a map, and the simplest of them: `flood-fill`, as in a micromouse."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.jit import Array, Record, inline, lean_kernel, own_copy, record_type
from panda_env._util.threads import available_threads, run_in_parallel
from panda_env.agents.base import BatchPolicy, MazeAwareAgent
from panda_env.agents.batching import EnvReader
from panda_env.engine.rules import FORWARD, LAST, LEFT, RIGHT, WALL, is_on
from panda_env.engine.state import ACTION_OF_TURN
from panda_env.mazes.cells import COL_STEP, DOOR, EAST, GOAL, NORTH, ROW_STEP, SOUTH, WEST
from panda_env.mazes.search import best_turn, flood_poses

PANDA = record_type(
    *((name, np.int64) for name in ("first", "stop", "cols")),  # its part of the arrays by cell
    *((name, np.int64) for name in ("cell", "heading")),  # as it reckons them
    ("has_plan", np.bool_),
    *((name, np.int64) for name in ("steps_ahead", "patience")),  # the explorer's
)
SENSED_TURNS = ((FORWARD, 0), (LEFT, 3), (RIGHT, 1))  # each sensor, and its quarter turns
_SLOTS_PER_THREAD = 32

Memory = tuple[Array, ...]  # the pandas, their maps end to end, and then an agent's own arrays


class Mapper(MazeAwareAgent):
    @abstractmethod
    def _own_arrays(self, cells: int) -> Memory:
        """What else it remembers: zeros, whose last axis is a multiple of this many cells."""

    @abstractmethod
    def _decide(self, observations: Array, slots: Array, memory: Memory, actions: Array) -> None:
        """Fill in `actions[i]` for `slots[i]`."""

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return Maps(self, envs, count)


class Maps:
    """A mapper's policy. Each slot has room for the largest maze so far."""

    def __init__(self, agent: Mapper, envs: EnvReader, count: int) -> None:
        self._agent, self._envs, self._room = agent, envs, 0
        self.memory: Memory = (np.zeros(count, PANDA), *self._blank(0))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, memory=tuple(map(own_copy, state["memory"])))

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        mazes = self._envs.read("maze", slots)
        if (room := max(math.prod(maze.shape) for maze in mazes)) > self._room:
            self._grow(room)
        pandas, known, *own = self.memory
        for array in own:
            self._by_slot(array)[..., slots, :] = 0
        for slot, maze in zip(slots.tolist(), mazes, strict=True):
            (rows, cols), (row, col), first = maze.shape, maze.start, slot * self._room
            pandas[slot] = first, first + rows * cols, cols, row * cols + col, EAST, False, 0, 0
            known[first : first + rows * cols] = _outline(maze)

    def act(self, observations: Array, slots: Array) -> Array:
        actions = np.empty(count := len(slots), np.int64)
        if (shares := count // _SLOTS_PER_THREAD) <= 1:
            self._agent._decide(observations, slots, self.memory, actions)
            return actions
        shares = min(available_threads(), shares)

        def act_share(share: int) -> None:
            part = slice(count * share // shares, count * (share + 1) // shares)
            self._agent._decide(observations, slots[part], self.memory, actions[part])

        run_in_parallel(act_share, shares)
        return actions

    def _blank(self, cells: int) -> Memory:
        return np.zeros(cells, np.uint8), *self._agent._own_arrays(cells)

    def _by_slot(self, array: Array) -> Array:
        count = len(self.memory[0])
        return array.reshape(*array.shape[:-1], count, array.shape[-1] // count)

    def _grow(self, room: int) -> None:
        """Episodes under way keep what they know."""
        pandas, *old = self.memory
        new = self._blank(len(pandas) * room)
        for target, source in zip(map(self._by_slot, new), map(self._by_slot, old), strict=True):
            target[..., : source.shape[-1]] = source
        for end in ("first", "stop"):
            pandas[end] += np.arange(len(pandas)) * (room - self._room)
        self.memory, self._room = (pandas, *new), room


def _outline(maze: Any) -> Array:
    """The cell bytes of a maze of which only the rim and the goals are known."""
    known = np.zeros(maze.shape, np.uint8)
    for rim, side in (
        (known[0], NORTH),
        (known[:, -1], EAST),
        (known[-1], SOUTH),
        (known.T[0], WEST),
    ):
        rim |= 1 << side
    if maze.goals == ((len(known) - 1, len(known.T) - 1),):
        known[-1, -1] ^= 1 << EAST | DOOR  # if it is no door, stepping there ends the game
    else:
        known[tuple(np.array(maze.goals).T)] |= GOAL
    return known.ravel()


@inline
def beyond(cell: int, side: int, cols: int) -> int:
    neighbour: int = cell + ROW_STEP[side] * cols + COL_STEP[side]
    return neighbour


@inline
def reckon(panda: Record, known: Array, sensors: Array) -> None:
    """Follow the last action, and draw the walls that the sensors show."""
    cell, heading, cols = panda.cell, panda.heading, panda.cols
    if is_on(sensors, LAST + FORWARD) and not known[cell] >> heading & 1:
        cell = min(beyond(cell, heading, cols), len(known) - 1)
    heading = (heading + int(is_on(sensors, LAST + RIGHT)) - int(is_on(sensors, LAST + LEFT))) & 3
    panda.cell, panda.heading = cell, heading
    for sensor, turn in SENSED_TURNS:
        side = (heading + turn) & 3
        if is_on(sensors, WALL + sensor) and not known[cell] & (1 << side | DOOR):
            known[cell] |= 1 << side
            known[beyond(cell, side, cols)] |= 1 << (side ^ 2)


class FloodFill(Mapper):
    """Maps the walls that it sees, and follows the best route that they still allow.

    It knows the maze's shape, start and goals, and reckons its pose from the sensors.
    """

    def _own_arrays(self, cells: int) -> Memory:
        """The walls known at the last flood, and that flood's costs and queue."""
        return np.zeros(cells, np.uint8), np.zeros((2, 4 * cells), np.int32)

    def _decide(self, observations: Array, slots: Array, memory: Memory, actions: Array) -> None:
        _explore(observations, slots, memory, actions)


@lean_kernel
def _explore(observations: Array, slots: Array, memory: Memory, actions: Array) -> None:
    pandas, maps, planned_maps, floods = memory
    for index, slot in enumerate(slots):
        panda, sensors = pandas[slot], observations[slot]
        first, stop, cols = panda.first, panda.stop, panda.cols
        known, planned = maps[first:stop], planned_maps[first:stop]
        costs, queue = floods[0, 4 * first : 4 * stop], floods[1, 4 * first : 4 * stop]
        if not panda.has_plan:
            panda.has_plan = True
            _plan(known, planned, cols, costs, queue)
        reckon(panda, known, sensors)
        # New walls border this cell, so the plan is still the best unless its next move is blocked.
        cell, leaving = panda.cell, panda.heading
        for _ in range(2):
            leaving = (leaving + best_turn(planned, cols, costs, cell, leaving)) & 3
        if known[cell] >> leaving & 1:
            _plan(known, planned, cols, costs, queue)
        actions[index] = ACTION_OF_TURN[best_turn(planned, cols, costs, cell, panda.heading)]


@lean_kernel
def _plan(known: Array, planned: Array, cols: int, costs: Array, queue: Array) -> None:
    for cell in range(len(known)):
        planned[cell] = known[cell]
    flood_poses(planned, cols, costs, queue)
