"""What an environment's `render` does in each mode."""

import itertools
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from panda_env._util.jit import Array
from panda_env.engine.reference import move
from panda_env.engine.state import Slots
from panda_env.mazes.cells import EAST, Pose
from panda_env.mazes.maze import Maze
from panda_env.render.maze import scene_text
from panda_env.render.scene import Scene, caption

if TYPE_CHECKING:
    from panda_env.render.window import Window

_STEPS_BETWEEN_TRIMS = 64


class Viewer:
    """Renders one environment as text, as a uint8 (height, width, 3) frame, or in a window."""

    def __init__(self, mode: str, show_solution: bool, fps: int) -> None:
        self._mode, self._show_solution, self._fps = mode, show_solution, fps
        self._scene: Scene | None = None
        self._window: Window | None = None

    def show(
        self, maze: Maze, poses: Sequence[Pose], steps: int, outcome: int
    ) -> Array | str | None:
        if self._mode == "ansi":
            text = scene_text(maze, poses, self._show_solution)
            return f"{text}\n{caption(maze, steps, outcome)}\n"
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


class Trails:
    """Recent actions of a vector environment, from which each sub-environment's trail is replayed.

    An episode that is `n` steps long is made of the last `n` actions.
    """

    def __init__(self) -> None:
        self._actions = deque[Array]()  # each (num_envs,), the newest first
        self._clock = 0
        self._known: dict[int, tuple[tuple[int, Maze], list[Pose]]] = {}

    def __copy__(self) -> "Trails":
        twin = Trails()
        twin._actions, twin._clock = self._actions.copy(), self._clock
        return twin

    def add(self, actions: Array, slots: Slots) -> None:
        self._actions.appendleft(actions)
        self._clock += 1
        if self._clock % _STEPS_BETWEEN_TRIMS == 0:
            for _ in range(len(self._actions) - slots.field("steps").max()):
                self._actions.pop()

    def of(self, slot: int, maze: Maze, steps: int) -> list[Pose]:
        """A sub-environment's poses, if known. The list grows in place while its episode lasts."""
        episode = self._clock - steps, maze
        if slot not in self._known or self._known[slot][0] != episode:
            self._known[slot] = episode, [(*maze.start, EAST)]
        poses = self._known[slot][1]
        if steps > len(self._actions):  # restored from a snapshot that kept no actions
            return []
        for actions in reversed(list(itertools.islice(self._actions, steps + 1 - len(poses)))):
            poses.append(move(maze, poses[-1], int(actions[slot]))[0])
        return poses
