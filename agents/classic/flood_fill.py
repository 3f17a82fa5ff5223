"""The `flood-fill` agent, which is how a micromouse explores."""

import numpy as np

from panda_env._util.compiled import Array, lean_kernel
from panda_env.agents.base import MazeAwareAgent
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import LAST, WALL
from panda_env.mazes.cells import COL_STEP, DOOR, EAST, GOAL, ROW_STEP, block_cells
from panda_env.mazes.distances import best_turn, flood_poses


class FloodFill(MazeAwareAgent):
    """Maps the walls that it sees, and follows the best route that they still allow.

    It knows the maze's shape, start and goals, and reckons its pose from the sensors.
    """

    def reset(self) -> None:
        maze = self._reader.read("maze", self._slot)
        (rows, cols), (row, col) = maze.shape, maze.start
        known = block_cells(np.zeros(maze.shape, bool))
        if maze.goals == ((rows - 1, cols - 1),):
            known[-1, -1] ^= 1 << EAST | DOOR  # if it is no door, stepping there ends the game
        else:
            known[tuple(np.array(maze.goals).T)] |= GOAL
        self._cols, self._pose = cols, np.array([row * cols + col, EAST])
        self._maps = np.tile(known.ravel(), (2, 1))
        self._plan = np.empty((2, 4 * known.size), np.int32)
        flood_poses(self._maps[1], cols, self._plan[0], self._plan[1])

    def act(self, observation: Array) -> int:
        return _explore(self._checked(observation), self._pose, self._cols, self._maps, self._plan)


@lean_kernel
def _explore(sensors: Array, pose: Array, cols: int, maps: Array, plan: Array) -> int:
    """`maps` holds the walls known now and those known when the costs in `plan` were flooded."""
    known, planned, costs = maps[0], maps[1], plan[0]
    cell, heading = pose[0], pose[1]
    if sensors[LAST + FORWARD] and not known[cell] >> heading & 1:
        cell = min(cell + ROW_STEP[heading] * cols + COL_STEP[heading], len(known) - 1)
    heading = (heading + int(sensors[LAST + RIGHT] > 0) - int(sensors[LAST + LEFT] > 0)) & 3
    pose[0], pose[1] = cell, heading
    for sensor, turn in ((FORWARD, 0), (LEFT, 3), (RIGHT, 1)):
        side = (heading + turn) & 3
        if sensors[WALL + sensor] and not known[cell] >> side & 1 and not known[cell] & DOOR:
            known[cell] |= 1 << side
            known[cell + ROW_STEP[side] * cols + COL_STEP[side]] |= 1 << (side ^ 2)
    # New walls border this cell, so the plan is still the best unless its next move is blocked.
    leaving = heading
    for _ in range(2):
        leaving = (leaving + best_turn(planned, cols, costs, cell, leaving)) & 3
    if known[cell] >> leaving & 1:
        for index in range(len(known)):
            planned[index] = known[index]
        flood_poses(planned, cols, costs, plan[1])
    turn = best_turn(planned, cols, costs, cell, heading)
    return FORWARD if turn == 0 else LEFT if turn == 3 else RIGHT
