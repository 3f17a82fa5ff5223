"""The `flood-fill` agent, which is how a micromouse explores."""

import numpy as np

from panda_env._util.compiled import Array, lean_kernel
from panda_env.agents.classic.mapping import Mapper, Memory, reckon
from panda_env.engine.expert import ACTION_OF_TURN
from panda_env.mazes.distances import best_turn, flood_poses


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
