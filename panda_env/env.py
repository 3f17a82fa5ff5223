"""The Gymnasium environment."""

import copy
import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from panda_env._util.compiled import Array, unchecked
from panda_env.engine.rules import LOOPED, MAX_VISITS, OUT, PLAYING, SENSORS, TIMED_OUT
from panda_env.engine.slots import Slots, check_reset_seed
from panda_env.engine.step_kernels import restart_one, step_one
from panda_env.engine.task import RENDER_MODES, Task, check_options, check_render_mode
from panda_env.errors import InputError
from panda_env.mazes.cells import Pose, Position
from panda_env.mazes.generation.recipe import Size
from panda_env.mazes.io.loading import MazeLike
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import Seeds

if TYPE_CHECKING:
    from panda_env.render.viewer import Viewer

_NOT_RESET = -1
_TERMINAL = (OUT, LOOPED)
_FLOAT32 = np.dtype(np.float32)
_STATE = ("_slots", "_outcome", "_maze_seed", "_min_actions", "_maze", "_trail")


def sensor_space() -> spaces.Box:
    return spaces.Box(np.array([0] * 6 + [-1] * 2, np.float32), np.ones(SENSORS, np.float32))


@functools.cache
def _step_kernel() -> Callable[..., tuple[float, float, int, int]]:
    """Testing the types, which never change, would take longer than the step itself."""
    slots, observation = Slots(Task.checked(), 1), np.empty(SENSORS, _FLOAT32)
    return unchecked(step_one, (slots.blocks, slots.visits, *slots.bank[:2], 0, 0, 0, observation))


class Snapshot:
    """What `get_state` returns. It pickles, but only for the same version of this package."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields


class PandaMazeEnv(gymnasium.Env[Array, Any]):
    """A panda must leave a maze in as few actions as it can.

    It starts at `(0, 0)` facing east. The exit is in the east wall of the bottom-right cell.

    **Actions**, `Discrete(3)`: 0 forward, 1 turn left, 2 turn right. Each costs one step, and
    forward into a wall moves nothing.

    **Observation**, float32 `(8,)`:

    - 0, 1, 2: 1 if there is a wall ahead, on the left, on the right. The exit reads as open.
    - 3, 4, 5: 1 if the last action was forward, left, right.
    - 6, 7: the vector to the exit cell, along the panda's gaze and along its right hand, divided
      by `max(rows, cols)`.

    **An episode ends** at the first of these, tested in this order:

    1. The panda goes through the exit: `terminated`, with `info["is_success"]`.
    2. Its cell and heading have been the result of more than `max_visits` actions: `terminated`.
    3. It has played `max_steps` actions: `truncated`.

    **Fitness** is `2 - n / max_steps` when out after `n` actions. Otherwise it is
    `0.99 * (1 - best / first)`, with the walking distances to the exit cell at the start and at
    the nearest point reached.

    **Info** holds `maze_seed`, `min_actions`, `steps`, `fitness` and `is_success`.

    Args:
        size: `n` or `(rows, cols)`, each from 2 to 4,096. The default is 10.
        maze_seeds: The mazes to draw from. Without it, `reset(seed=s)` gives maze `s` and later
            resets give new mazes. `reset(options={"maze_seed": k})` always gives maze `k`.
        generator: `backtracker` (the default), `binary-tree`, `kruskal`, `prim` or `wilson`.
        braid: The share of dead ends that are opened into loops. The default is 0.
        maze: A `Maze`, a 0/1 grid or a file to play in every episode, in place of the four above.
        reward: `shaped` pays each change in the fitness, `sparse` pays it all on the last step,
            and `efficiency` is shaped but adds up to `1 + min_actions / n` when out.
        max_steps: The default is `4 * rows * cols`.
        max_visits: 1 to 254, or `None` for no loop rule.
        render_mode: `human`, `rgb_array` or `ansi`.
        show_solution: Whether to draw the best path under the panda's trail.
    """

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 12}  # noqa: RUF012

    def __init__(
        self,
        size: Size | None = None,
        *,
        maze_seeds: Seeds | None = None,
        generator: str | None = None,
        braid: float | None = None,
        maze: MazeLike | None = None,
        reward: str = "shaped",
        max_steps: int | None = None,
        max_visits: int | None = MAX_VISITS,
        render_mode: str | None = None,
        show_solution: bool = True,
    ) -> None:
        self.render_mode = check_render_mode(render_mode)
        self.action_space = spaces.Discrete(3)
        self.observation_space = sensor_space()
        task = Task.checked(size, maze_seeds, generator, braid, maze, reward, max_steps, max_visits)
        self._slots = Slots(task, 1)
        self._outcome = _NOT_RESET
        self._maze_seed = self._min_actions = 0
        self._maze = task.maze
        self._trail: list[Pose] = []  # kept only when there is a render mode
        self._show_solution = show_solution
        self._viewer: Viewer | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        slots, seed = self._slots, check_reset_seed(seed)
        wanted = slots.wanted_maze(seed, check_options(options, ["maze_seed"]).get("maze_seed"))
        if seed is not None:
            super().reset(seed=seed)
            slots.seed(0, seed)
        observation = np.empty(SENSORS, _FLOAT32)
        self._maze_seed, self._min_actions = restart_one(
            *slots.arrays(), slots.pending, wanted, observation
        )
        self._outcome, self._maze, self._trail = PLAYING, None, []
        if self.render_mode:
            self._extend_trail()
        return observation, self._info(0, 0.0)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._outcome != PLAYING:
            self._require_reset()
            raise ResetNeeded("the episode has ended: call reset() before step()")
        try:
            number = operator.index(action)
        except TypeError:
            number = -1
        if not 0 <= number <= 2:
            raise InputError(
                f"the action must be 0 (forward), 1 (left) or 2 (right), not {action!r}"
            )
        slots, observation = self._slots, np.empty(SENSORS, _FLOAT32)
        (cells, distances, _), rule, kind = slots.bank, slots.task.max_visits, slots.task.reward
        reward, fitness, steps, outcome = _step_kernel()(
            slots.blocks, slots.visits, cells, distances, rule, kind, number, observation
        )
        self._outcome = outcome
        if self.render_mode:
            self._extend_trail()
        terminated = outcome in _TERMINAL
        return observation, reward, terminated, outcome == TIMED_OUT, self._info(steps, fitness)

    def render(self) -> Any:
        if self.render_mode is None:
            gymnasium.logger.warn("render() draws nothing: pass a render_mode to gym.make")
            return None
        self._require_reset()
        if self._viewer is None:
            from panda_env.render.viewer import Viewer

            self._viewer = Viewer(
                self.render_mode, self._show_solution, self.metadata["render_fps"]
            )
        steps = self._slots.value("steps", 0)
        return self._viewer.show(self.maze, self._trail or [self._pose()], steps, self._outcome)

    def close(self) -> None:
        if self._viewer is not None:
            self._viewer.close()
            self._viewer = None

    @property
    def maze(self) -> Maze:
        """The maze of the current episode."""
        if self._maze is None:
            self._require_reset()
            self._maze = self._slots.maze(0)
        return self._maze

    @property
    def position(self) -> Position:
        """The panda's `(row, col)`."""
        return self._pose()[:2]

    @property
    def heading(self) -> int:
        """0 north, 1 east, 2 south, 3 west."""
        return self._pose()[2]

    def set_task(
        self,
        *,
        size: Size | None = None,
        maze_seeds: Seeds | None = None,
        generator: str | None = None,
        braid: float | None = None,
    ) -> None:
        """Change what is given, from the next reset on. A default `max_steps` follows the size."""
        self._slots.set_task(self._slots.task.changed(size, maze_seeds, generator, braid))

    def get_state(self) -> Snapshot:
        """A snapshot of the episode, the task and the draws to come."""
        return Snapshot({name: copy.copy(getattr(self, name)) for name in _STATE})

    def set_state(self, state: Snapshot) -> None:
        """Return to a snapshot, which stays as it is and can be used again."""
        if not isinstance(state, Snapshot):
            raise InputError(f"set_state takes what get_state returned, not {type(state).__name__}")
        vars(self).update({name: copy.copy(value) for name, value in state._fields.items()})

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_viewer": None}

    def _info(self, steps: int, fitness: float) -> dict[str, Any]:
        return {
            "maze_seed": self._maze_seed,
            "min_actions": self._min_actions,
            "steps": steps,
            "fitness": fitness,
            "is_success": self._outcome == OUT,
        }

    def _pose(self) -> Pose:
        self._require_reset()
        return self._slots.pose(0)

    def _extend_trail(self) -> None:
        self._trail.append(self._pose())
        if self.render_mode == "human":
            self.render()

    def _require_reset(self) -> None:
        if self._outcome == _NOT_RESET:
            raise ResetNeeded("there is no episode yet: call reset() first")
