"""The `oracle`, which sees the whole maze."""

from panda_env._util.compiled import Array
from panda_env.agents.base import MazeAwareAgent
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.mazes.distances import best_turn
from panda_env.mazes.maze import Maze, cell_bytes, pose_costs

_ACTION_OF_TURN = {0: FORWARD, 3: LEFT, 1: RIGHT}


class Oracle(MazeAwareAgent):
    """Plays a best action from whatever pose it finds the panda in."""

    _maze: Maze | None = None

    def act(self, observation: Array) -> int:
        maze, (row, col) = self._env.maze, self._env.position
        if maze != self._maze:
            self._maze, self._costs = maze, pose_costs(maze).ravel()
        cells, cols = cell_bytes(maze).ravel(), maze.shape[1]
        return _ACTION_OF_TURN[
            best_turn(cells, cols, self._costs, row * cols + col, self._env.heading)
        ]
