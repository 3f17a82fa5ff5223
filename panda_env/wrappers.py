"""Other observations than the eight sensors. Neither shows the solution."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from panda_env._util.checks import whole_number
from panda_env._util.compiled import Array
from panda_env.env import PandaMazeEnv
from panda_env.errors import InputError
from panda_env.mazes.cells import COL_STEP, ROW_STEP
from panda_env.mazes.generation.recipe import Size, check_size
from panda_env.mazes.maze import Maze, has_thin_walls, walled_grid

__all__ = ["GridObservation", "PixelObservation"]

_PANDA, _EXIT, _CHANNELS = 4, 8, 9  # the first four channels are walls
_FLOOR, _WALL, _GOAL, _BODY, _NOSE = np.array(
    [(255, 255, 255), (0, 0, 0), (0, 200, 0), (0, 0, 255), (255, 0, 0)], np.uint8
)
_MAX_PIXELS = 4096


class _WholeMaze(gymnasium.ObservationWrapper[Array, Any, Array]):
    """Keeps what does not move from one step to the next."""

    def __init__(self, env: gymnasium.Env[Array, Any], max_size: Size | None) -> None:
        super().__init__(env)
        if not isinstance(env.unwrapped, PandaMazeEnv):
            raise InputError(f"{type(self).__name__} wraps a single PandaMaze environment")
        self._panda = env.unwrapped
        task = self._panda._slots.task
        self._shape = task.shape if max_size is None else check_size(max_size)
        self._thin = task.maze is None or has_thin_walls(task.maze)
        self._maze: Maze | None = None

    def _scenery(self) -> Array:
        maze = self._panda.maze
        if maze is not self._maze:
            if maze.shape[0] > self._shape[0] or maze.shape[1] > self._shape[1]:
                raise InputError(
                    f"a maze of size {maze.shape} does not fit observations of size {self._shape}: "
                    f"give {type(self).__name__} a max_size"
                )
            self._maze, self._drawn = maze, self._draw(maze)
        return self._drawn.copy()

    def _draw(self, maze: Maze) -> Array:
        raise NotImplementedError


class GridObservation(_WholeMaze, RecordConstructorArgs):
    """The whole maze as float32 zeros and ones, of shape `(9, rows, cols)`.

    Channels 0 to 3 are the walls at each heading, 4 to 7 the panda at each heading, and 8 the exit.
    With `max_size`, smaller mazes are padded with walls, so that `set_task` may change the size.
    """

    def __init__(self, env: gymnasium.Env[Array, Any], max_size: Size | None = None) -> None:
        RecordConstructorArgs.__init__(self, max_size=max_size)
        _WholeMaze.__init__(self, env, max_size)
        self.observation_space = spaces.Box(0, 1, (_CHANNELS, *self._shape), np.float32)

    def observation(self, observation: Array) -> Array:
        channels = self._scenery()
        channels[(_PANDA + self._panda.heading, *self._panda.position)] = 1
        return channels

    def _draw(self, maze: Maze) -> Array:
        channels, (rows, cols) = np.zeros((_CHANNELS, *self._shape), np.float32), maze.shape
        channels[:_PANDA] = 1
        channels[:_PANDA, :rows, :cols] = np.moveaxis(maze.walls | maze.blocked[..., None], 2, 0)
        channels[(_EXIT, *np.transpose(maze.goals))] = 1
        return channels


class PixelObservation(_WholeMaze, RecordConstructorArgs):
    """The whole maze as a small uint8 RGB picture, of shape `(height, width, 3)`, for a CNN.

    Each square of `maze.to_grid()` is `scale` pixels wide. By default that is the least which
    makes the shorter side 64 pixels or more: 84 × 84 for a 10 × 10 maze. Walls are black and the
    exit is green; the panda is blue, and red on the side that it faces. `max_size` is as for
    `GridObservation`.
    """

    def __init__(
        self, env: gymnasium.Env[Array, Any], scale: int | None = None, max_size: Size | None = None
    ) -> None:
        RecordConstructorArgs.__init__(self, scale=scale, max_size=max_size)
        _WholeMaze.__init__(self, env, max_size)
        squares = [side * (1 + self._thin) + self._thin for side in self._shape]
        self._scale = (
            max(2, -(-64 // min(squares))) if scale is None else whole_number("scale", scale, 2)
        )
        height, width = (side * self._scale for side in squares)
        if max(height, width) > _MAX_PIXELS:
            raise InputError(
                f"{height:,} × {width:,} pixels pass the limit of {_MAX_PIXELS:,} a side"
            )
        self.observation_space = spaces.Box(0, 255, (height, width, 3), np.uint8)

    def observation(self, observation: Array) -> Array:
        pixels, heading, half = self._scenery(), self._panda.heading, self._scale // 2
        panda = self._square(pixels, *self._panda.position)
        front = {-1: slice(half), 0: slice(None), 1: slice(-half, None)}
        panda[:] = _BODY
        panda[front[ROW_STEP[heading]], front[COL_STEP[heading]]] = _NOSE
        return pixels

    def _draw(self, maze: Maze) -> Array:
        grid = walled_grid(maze).repeat(self._scale, axis=0).repeat(self._scale, axis=1)
        pixels = np.full(self.observation_space.shape or (), _WALL)
        pixels[: grid.shape[0], : grid.shape[1]][grid == 0] = _FLOOR
        for goal in maze.goals:
            self._square(pixels, *goal)[:] = _GOAL
        return pixels

    def _square(self, pixels: Array, row: int, col: int) -> Array:
        top, left = ((index * (1 + self._thin) + self._thin) * self._scale for index in (row, col))
        return pixels[top : top + self._scale, left : left + self._scale]
