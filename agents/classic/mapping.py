"""What the agents that draw a map share. They are told the maze's shape, start and goals."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.compiled import Array, Record, inline, record_type
from panda_env._util.threads import available_threads, run_shares
from panda_env.agents.base import MazeAwareAgent, Team
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import LAST, WALL
from panda_env.mazes.cells import COL_STEP, DOOR, EAST, GOAL, NORTH, ROW_STEP, SOUTH, WEST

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
    def reset(self) -> None:
        self._memory = self._blank([self._reader.read("maze", self._slot)])
        self._slots, self._actions = np.zeros(1, np.int64), np.zeros(1, np.int64)

    def act(self, observation: Array) -> int:
        self._decide(self._checked(observation)[None], self._slots, self._memory, self._actions)
        return int(self._actions.item())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_memory" in state:
            self._memory = tuple(map(np.array, self._memory))

    @abstractmethod
    def _own_arrays(self, cells: int) -> Memory:
        """What else it remembers, for mazes with this many cells in all."""

    @abstractmethod
    def _decide(self, observations: Array, slots: Array, memory: Memory, actions: Array) -> None:
        """Fill in `actions[i]` from `observations[i]`, for the panda `slots[i]`."""

    def _plays_in_teams(self) -> bool:
        return "_decide" in vars(type(self))

    def _team(self, envs: Any, seeds: Array) -> Team:
        memory = self._blank(envs.get_attr("maze"))

        def act(observations: Array, slots: Array) -> Array:
            actions = np.empty(count := len(slots), np.int64)
            shares = max(1, min(available_threads(), count // _SLOTS_PER_THREAD))

            def act_share(share: int) -> None:
                part = slice(count * share // shares, count * (share + 1) // shares)
                self._decide(observations[slots[part]], slots[part], memory, actions[part])

            run_shares(act_share, shares)
            return actions

        return act

    def _blank(self, mazes: Sequence[Any]) -> Memory:
        pandas, first = np.zeros(len(mazes), PANDA), 0
        for slot, maze in enumerate(mazes):
            (rows, cols), (row, col) = maze.shape, maze.start
            pandas[slot] = first, first + rows * cols, cols, row * cols + col, EAST, False, 0, 0
            first += rows * cols
        return pandas, np.concatenate(list(map(_outline, mazes))), *self._own_arrays(first)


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
    if sensors[LAST + FORWARD] and not known[cell] >> heading & 1:
        cell = min(beyond(cell, heading, cols), len(known) - 1)
    heading = (heading + int(sensors[LAST + RIGHT] > 0) - int(sensors[LAST + LEFT] > 0)) & 3
    panda.cell, panda.heading = cell, heading
    for sensor, turn in SENSED_TURNS:
        side = (heading + turn) & 3
        if sensors[WALL + sensor] and not known[cell] >> side & 1 and not known[cell] & DOOR:
            known[cell] |= 1 << side
            known[beyond(cell, side, cols)] |= 1 << (side ^ 2)
