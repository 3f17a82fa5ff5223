"""What an environment's `render` does in each mode."""

import itertools
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from panda_env._util.jit import Array
from panda_env.engine.reference import move, start_pose
from panda_env.engine.state import Slots
from panda_env.mazes.cells import Pose
from panda_env.mazes.maze import Maze
from panda_env.render.maze import scene_text
from panda_env.render.scene import Scene, caption

if TYPE_CHECKING:
    from panda_env.render.window import Window

ENDS_TRIAL = 4  # a bit beside an action, if another trial follows it
_STEPS_BETWEEN_TRIMS = 64


class Viewer:
    """Renders one environment as text, as a uint8 (height, width, 3) frame, or in a window."""

    def __init__(self, mode: str, show_solution: bool, fps: int) -> None:
        self._mode, self._show_solution, self._fps = mode, show_solution, fps
        self._scene: Scene | None = None
        self._window: Window | None = None

    def show(
        self, slots: Slots, slot: int, maze: Maze, trails: Sequence[Sequence[Pose]]
    ) -> Array | str | None:
        """`trails` has the poses of each of the slot's trials so far."""
        steps, outcome, trial = (slots.value(name, slot) for name in ("steps", "outcome", "trial"))
        task = slots.task
        text = caption(slots.value("min_actions", slot), steps, outcome, trial, task.trials)
        if self._mode == "ansi":
            return f"{scene_text(maze, trails[-1], self._show_solution, task.has_moves)}\n{text}\n"
        if self._scene is None or self._scene.maze != maze:
            self._scene = Scene(maze, self._show_solution, moves=task.has_moves)
        frame = self._scene.frame(trails, text)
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
        self._known: dict[int, tuple[tuple[int, Maze], list[list[Pose]]]] = {}

    def __copy__(self) -> "Trails":
        twin = Trails()
        twin._actions, twin._clock = self._actions.copy(), self._clock
        return twin

    def add(self, actions: Array, slots: Slots) -> None:
        self._actions.appendleft(actions)
        self._clock += 1
        if self._clock % _STEPS_BETWEEN_TRIMS == 0:
            for _ in range(len(self._actions) - slots.episode_steps.max()):
                self._actions.pop()

    def of(self, slots: Slots, slot: int, maze: Maze) -> list[list[Pose]]:
        """The poses of each trial. The lists grow in place while their episode lasts."""
        steps = slots.value("earlier_steps", slot) + slots.value("steps", slot)
        if steps > len(self._actions):  # restored from a snapshot that kept no actions
            return [[slots.pose(slot)]]
        episode, moves = (self._clock - steps, maze), slots.task.has_moves
        if slot not in self._known or self._known[slot][0] != episode:
            self._known[slot] = episode, [[start_pose(maze, moves)]]
        trails = self._known[slot][1]
        missing = steps - sum(len(poses) - 1 for poses in trails)
        for actions in reversed(list(itertools.islice(self._actions, missing))):
            ends_trial, action = divmod(int(actions[slot]), ENDS_TRIAL)
            trails[-1].append(move(maze, trails[-1][-1], action, moves)[0])
            if ends_trial:
                trails.append([start_pose(maze, moves)])
        return trails
