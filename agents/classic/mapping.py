"""Agents that build a map, and the simplest of them: `flood-fill`, as in a micromouse."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.jit import (
    Array,
    Record,
    inline,
    lean_kernel,
    own_copy,
    record_type,
    starts_in_python,
)
from panda_env._util.threads import available_threads, run_in_parallel
from panda_env.agents.base import BatchPolicy, MazeAwareAgent
from panda_env.agents.batching import EnvReader
from panda_env.engine.rules import FORWARD, LAST, LEFT, RIGHT, WALL, begins_trial, is_on
from panda_env.engine.state import ACTION_OF_TURN
from panda_env.mazes.cells import COL_STEP, DOOR, EAST, GOAL, NORTH, ROW_STEP, SOUTH, WEST
from panda_env.mazes.search import best_turn, flood_poses

_STATE = record_type(
    *((name, np.int64) for name in ("first", "stop", "cols")),  # its part of the arrays by cell
    *((name, np.int64) for name in ("start", "start_heading")),
    *((name, np.int64) for name in ("cell", "heading")),  # by dead reckoning
    ("has_plan", np.bool_),
    *((name, np.int64) for name in ("steps_ahead", "until_refresh")),  # the explorer's
)
SENSED_TURNS = ((FORWARD, 0), (LEFT, 3), (RIGHT, 1))  # each sensor, and its quarter turns
_SLOTS_PER_THREAD = 32

# `_STATE` `(count,)`, the known walls and goals as uint8 `(count × capacity,)`, and a workspace.
Memory = tuple[Array, ...]


class MappingAgent(MazeAwareAgent):
    @abstractmethod
    def workspace(self, cells: int) -> Memory:
        """Its further arrays: zeros, whose last axis is a multiple of this many cells."""

    @abstractmethod
    def decide(self, observations: Array, slots: Array, memory: Memory, actions: Array) -> None:
        """Fill in `actions[i]` for `slots[i]`, from float32 `observations` `(count, 8)`."""

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return MappingPolicy(self, envs, count)


class MappingPolicy:
    """A map for each slot, with the capacity in cells of the largest maze so far."""

    def __init__(self, agent: MappingAgent, envs: EnvReader, count: int) -> None:
        self._agent, self._envs, self._capacity = agent, envs, 0
        self.memory: Memory = (np.zeros(count, _STATE), *self._zeros(0))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, memory=tuple(map(own_copy, state["memory"])))

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        mazes = self._envs.read("maze", slots)
        if (capacity := max(math.prod(maze.shape) for maze in mazes)) > self._capacity:
            self._grow(capacity)
        states, known, *workspace = self.memory
        for array in workspace:
            self._by_slot(array)[..., slots, :] = 0
        for slot, maze in zip(slots.tolist(), mazes, strict=True):
            (rows, cols), (row, col), first = maze.shape, maze.start, slot * self._capacity
            pose = row * cols + col, maze.heading
            states[slot] = first, first + rows * cols, cols, *pose, *pose, False, 0, 0
            known[first : first + rows * cols] = _initial_map(maze)

    def act(self, observations: Array, slots: Array) -> Array:
        actions = np.empty(count := len(slots), np.int64)
        if (chunks := count // _SLOTS_PER_THREAD) <= 1:
            self._agent.decide(observations, slots, self.memory, actions)
            return actions
        chunks = min(available_threads(), chunks)

        def act_on_chunk(chunk: int) -> None:
            part = slice(count * chunk // chunks, count * (chunk + 1) // chunks)
            self._agent.decide(observations, slots[part], self.memory, actions[part])

        run_in_parallel(act_on_chunk, chunks)
        return actions

    def _zeros(self, cells: int) -> Memory:
        return np.zeros(cells, np.uint8), *self._agent.workspace(cells)

    def _by_slot(self, array: Array) -> Array:
        count = len(self.memory[0])
        return array.reshape(*array.shape[:-1], count, array.shape[-1] // count)

    def _grow(self, capacity: int) -> None:
        """Running episodes keep their maps."""
        states, *old = self.memory
        new = self._zeros(len(states) * capacity)
        for target, source in zip(map(self._by_slot, new), map(self._by_slot, old), strict=True):
            target[..., : source.shape[-1]] = source
        for end in ("first", "stop"):
            states[end] += np.arange(len(states)) * (capacity - self._capacity)
        self.memory, self._capacity = (states, *new), capacity


def _initial_map(maze: Any) -> Array:
    """uint8 `(rows × cols,)`: a maze of which only the outer wall and the goals are known."""
    known = np.zeros(maze.shape, np.uint8)
    for border, side in (
        (known[0], NORTH),
        (known[:, -1], EAST),
        (known[-1], SOUTH),
        (known.T[0], WEST),
    ):
        border |= 1 << side
    if maze.goals == ((len(known) - 1, len(known.T) - 1),):
        known[-1, -1] ^= 1 << EAST | DOOR  # if it is no door, stepping there ends the episode
    else:
        known[tuple(np.array(maze.goals).T)] |= GOAL
    return known.ravel()


@inline
def neighbour_of(cell: int, side: int, cols: int) -> int:
    neighbour: int = cell + ROW_STEP[side] * cols + COL_STEP[side]
    return neighbour


@inline
def update_pose_and_walls(state: Record, known: Array, sensors: Array) -> None:
    """Apply the last action to the pose, and add the sensed walls to the map."""
    cell, heading, cols = state.cell, state.heading, state.cols
    if begins_trial(sensors):
        cell, heading = state.start, state.start_heading
    if is_on(sensors, LAST + FORWARD) and not known[cell] >> heading & 1:
        cell = min(neighbour_of(cell, heading, cols), len(known) - 1)
    heading = (heading + int(is_on(sensors, LAST + RIGHT)) - int(is_on(sensors, LAST + LEFT))) & 3
    state.cell, state.heading = cell, heading
    for sensor, turn in SENSED_TURNS:
        side = (heading + turn) & 3
        if is_on(sensors, WALL + sensor) and not known[cell] & (1 << side | DOOR):
            known[cell] |= 1 << side
            known[neighbour_of(cell, side, cols)] |= 1 << (side ^ 2)


@starts_in_python(lambda observations, slots, memory, _: 30 * len(memory[1]))
@lean_kernel
def _flood_fill(observations: Array, slots: Array, memory: Memory, actions: Array) -> None:
    states, maps, planned_maps, floods = memory
    for index, slot in enumerate(slots):
        state, sensors = states[slot], observations[slot]
        first, stop, cols = state.first, state.stop, state.cols
        known, planned = maps[first:stop], planned_maps[first:stop]
        costs, queue = floods[0, 4 * first : 4 * stop], floods[1, 4 * first : 4 * stop]
        if not state.has_plan or begins_trial(sensors):
            state.has_plan = True
            _plan(known, planned, cols, costs, queue)
        update_pose_and_walls(state, known, sensors)
        # New walls border this cell, so the plan is still the best unless its next move is blocked.
        cell, leaving = state.cell, state.heading
        for _ in range(2):
            leaving = (leaving + best_turn(planned, cols, costs, cell, leaving)) & 3
        if known[cell] >> leaving & 1:
            _plan(known, planned, cols, costs, queue)
        actions[index] = ACTION_OF_TURN[best_turn(planned, cols, costs, cell, state.heading)]


@lean_kernel
def _plan(known: Array, planned: Array, cols: int, costs: Array, queue: Array) -> None:
    for cell in range(len(known)):
        planned[cell] = known[cell]
    flood_poses(planned, cols, costs, queue)


class FloodFill(MappingAgent):
    """Maps the walls that it sees, and follows the shortest route that they still allow.

    It knows the maze's shape, start and goals, and tracks its pose by dead reckoning. Its map
    stays from trial to trial, and each tries the shortest route that is not yet ruled out.
    """

    decide = staticmethod(_flood_fill)

    def workspace(self, cells: int) -> Memory:
        """The walls known at the last flood fill, and that one's costs and queue."""
        return np.zeros(cells, np.uint8), np.zeros((2, 4 * cells), np.int32)
