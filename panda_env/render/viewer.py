"""What an environment's `render` does in each mode."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from panda_env._util.compiled import Array
from panda_env.mazes.cells import Pose
from panda_env.mazes.maze import Maze
from panda_env.render.scene import Scene
from panda_env.render.text import caption, scene_text

if TYPE_CHECKING:
    from panda_env.render.window import Window


class Viewer:
    def __init__(self, mode: str, show_solution: bool, fps: int) -> None:
        self._mode, self._show_solution, self._fps = mode, show_solution, fps
        self._scene: Scene | None = None
        self._window: Window | None = None

    def show(
        self, maze: Maze, poses: Sequence[Pose], steps: int, outcome: int
    ) -> Array | str | None:
        if self._mode == "ansi":
            return (
                f"{scene_text(maze, poses, self._show_solution)}\n{caption(maze, steps, outcome)}\n"
            )
        if self._scene is None or self._scene.maze != maze:
            self._scene = Scene(maze, self._show_solution)
        frame = self._scene.frame(poses, steps, outcome)
        if self._mode == "rgb_array":
            return frame
        if self._window is None:
            from panda_env.render.window import Window

            self._window = Window(self._fps)
        self._window.show(frame)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
