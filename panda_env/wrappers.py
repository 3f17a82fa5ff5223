"""The whole maze in place of an environment's own observation. Neither shows the solution."""

from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium.utils import RecordConstructorArgs

from panda_env._util.checks import whole_number
from panda_env._util.jit import Array
from panda_env.engine.levels import Source
from panda_env.engine.observer import Observer
from panda_env.env import PandaMazeEnv
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import Size, check_size
from panda_env.mazes.maze import Maze

__all__ = ["GridObservation", "PixelObservation"]


class _WholeMaze(gymnasium.ObservationWrapper[Array, Any, Any]):
    def __init__(
        self, env: gymnasium.Env[Any, Any], name: str, max_size: Size | None, scale: int | None
    ) -> None:
        super().__init__(env)
        if not isinstance(env.unwrapped, PandaMazeEnv):
            raise InputError(f"{type(self).__name__} wraps a single PandaMaze environment")
        self._maze_env, task = env.unwrapped, env.unwrapped.task_record
        frame = task.max_size if max_size is None else check_size("max_size", max_size)
        self._observer = Observer(replace(task, observation=name, max_size=frame), scale)
        self.observation_space = self._observer.space()
        self._fitting: Maze | None = None

    def observation(self, observation: Any) -> Array:
        if (maze := self._maze_env.maze) is not self._fitting:
            self._observer.check_fit([Source(maze=maze)])
            self._fitting = maze
        shown: Array = self._maze_env.observe_with(self._observer)
        return shown


class GridObservation(_WholeMaze, RecordConstructorArgs):
    """The whole maze as float32 zeros and ones, of shape `(9, rows, cols)`.

    Channels 0 to 3 are the walls at each heading, 4 to 7 the panda at each heading, and 8 the exit.
    With `max_size`, smaller mazes are padded with walls, so that `set_task` may change the size.
    `observation="grid"` gives the same, also in the vector environment.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], max_size: Size | None = None) -> None:
        RecordConstructorArgs.__init__(self, max_size=max_size)
        _WholeMaze.__init__(self, env, "grid", max_size, None)


class PixelObservation(_WholeMaze, RecordConstructorArgs):
    """The whole maze as a small uint8 RGB picture, of shape `(height, width, 3)`, for a CNN.

    Each square of `maze.to_grid()` is `scale` pixels wide. By default that is the least which
    makes the shorter side 64 pixels or more: 84 × 84 for a 10 × 10 maze. Walls are black and the
    exit is green; the panda is blue, and red on the side that it faces. `max_size` is as for
    `GridObservation`. `observation="pixels"` gives the same, also in the vector environment.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], scale: int | None = None, max_size: Size | None = None
    ) -> None:
        RecordConstructorArgs.__init__(self, scale=scale, max_size=max_size)
        checked = None if scale is None else whole_number("scale", scale, 2)
        _WholeMaze.__init__(self, env, "pixels", max_size, checked)
