"""The Gymnasium environment, and what it shares with the vector environment."""

import copy
import operator
import warnings
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.wrappers import TimeLimit

from panda_env._util.checks import one_of
from panda_env.engine.arguments import check_options, check_reset_seed
from panda_env.engine.observer import Observer
from panda_env.engine.reference import move
from panda_env.engine.rules import ACTION_NAMES, LOOPED, NOT_PLAYED, OUT, PLAYING, TIMED_OUT
from panda_env.engine.state import RESET_OPTIONS, Slots
from panda_env.engine.step import RESTART_ONE, STEP_ONE
from panda_env.engine.task import LEVEL_OPTIONS, Task, TaskOptions
from panda_env.engine.transitions import Table, transition_table
from panda_env.errors import InputError
from panda_env.mazes.cells import Pose, Position
from panda_env.mazes.generation.recipe import Size
from panda_env.mazes.loading import MazeLike
from panda_env.mazes.maze import Maze
from panda_env.registration import TaskSpec, with_defaults

if TYPE_CHECKING:
    from panda_env.render.viewer import Viewer

RENDER_MODES = ("human", "rgb_array", "ansi")
_NOT_RESET = -1
_TERMINAL = (OUT, LOOPED)
_FLOAT32 = np.dtype(np.float32)


class Snapshot:
    """What `get_state` returns. It pickles, but only for the same version of this package."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self._attributes = attributes


class TaskHolder:
    """What the single and the vector environment share: the task, the spec and snapshots."""

    _STATE: ClassVar[tuple[str, ...]]  # the attributes that a snapshot holds
    _slots: Slots
    _show_solution: bool
    _spec: EnvSpec | None = None
    _task_of_spec: Task | None = None
    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    @property
    def spec(self) -> EnvSpec | None:
        """What `gymnasium.make` needs to make the present task again."""
        if self._spec is not None and self._task_of_spec is not (task := self._slots.task):
            old = self._spec.kwargs
            kwargs = {name: old[name] for name in old if name not in LEVEL_OPTIONS}
            if self._slots.observer.is_framed:  # it may have been laid out for a larger maze
                kwargs["max_size"] = self._slots.observer.config[:2]
            self.spec = TaskSpec.of(self._spec, kwargs | task.options("levels"))
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and TaskSpec.of(spec, with_defaults(spec.kwargs))
        self._task_of_spec = self._slots.task

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's generator. One that is assigned also seeds the draws of the mazes to come."""
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise InputError(f"np_random must be a numpy.random.Generator, not {generator!r}")
        self._slots.seed_from(generator)
        self._np_random, self._np_random_seed = generator, -1

    @property
    def task_record(self) -> Task:
        """The present task, checked. :meta private:"""
        return self._slots.task

    @property
    def observer_options(self) -> dict[str, Any]:
        """:meta private:"""
        return self._slots.observer.options

    @property
    def show_solution(self) -> bool:
        return self._show_solution

    @property
    def observed(self) -> str | tuple[str, ...]:
        """The name of the observation, or the names in its `Dict`."""
        return self._slots.task.observation

    def set_task(self, **levels: Unpack[TaskOptions]) -> None:
        """Change the options from `size` to `weights`, from each next reset on."""
        self._slots.set_task(levels)

    def set_maze(self, index: int, maze: MazeLike) -> None:
        """Replace an entry of `mazes`, at a cost that does not grow with the list.

        Episodes under way in the old entry go on there, and report a `maze_index` of -1.
        """
        self._slots.set_maze(index, maze)

    def get_state(self) -> Snapshot:
        """A snapshot of the episodes, the task and the draws to come."""
        return Snapshot({name: copy.copy(getattr(self, name)) for name in self._STATE})

    def set_state(self, state: Snapshot) -> None:
        """Return to a snapshot, which stays as it is and can be used again."""
        if not isinstance(state, Snapshot):
            raise InputError(f"set_state takes what get_state returned, not {type(state).__name__}")
        attributes = state._attributes  # noqa: SLF001
        slots = attributes["_slots"]
        if tuple(attributes) != self._STATE or slots.count != self._slots.count:
            raise InputError("this snapshot is of another kind or number of environments")
        if slots.observer != self._slots.observer:
            raise InputError("this snapshot is of an environment with another observation space")
        if (slots.task.actions, slots.task.trials) != (
            self.task_record.actions,
            self.task_record.trials,
        ):
            raise InputError("this snapshot is of an environment with other actions or trials")
        vars(self).update({name: copy.copy(value) for name, value in attributes.items()})


class PandaMazeEnv(TaskHolder, gymnasium.Env[Any, Any]):
    """A panda must leave a maze in as few actions as it can.

    It starts at `(0, 0)` facing east. The exit is in the east wall of the bottom-right cell.

    **Actions**, `Discrete(3)`: 0 forward, 1 turn left, 2 turn right. Each costs one step, and
    forward into a wall moves nothing.

    **Observation**, by default float32 `(8,)`:

    - 0, 1, 2: 1 if there is a wall ahead, on the left, on the right. The exit reads as open.
    - 3, 4, 5: 1 if the last action was forward, left, right.
    - 6, 7: the vector to the exit cell, along the panda's gaze and along its right hand, divided
      by `max(rows, cols)`.

    **An episode ends** at the first of these, tested in this order:

    1. The panda goes through the exit: `terminated`, with `info["is_success"]`.
    2. Its cell and heading have been the result of more than `max_visits` actions: `terminated`.
    3. It has played `max_steps` actions: `truncated`.

    **Fitness** is `2 - n / max_steps` on success after `n` actions. Otherwise it is
    `0.99 * (1 - best / first)`, with the walking distances to the exit cell at the start and at
    the nearest point reached.

    **Info** holds `maze_seed`, `min_actions`, `steps`, `fitness` and `is_success`, and with
    `mazes` also `maze_index`. Several `trials` add `trial` and `trial_ended`, and `slip` adds
    `played_action`.

    Args:
        render_mode: `human`, `rgb_array` or `ansi`.
        show_solution: Whether frames show the best path. Turn it off if a policy sees them.
        size, task: Any of `TaskOptions`, for other mazes, rules and observations.
    """

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 12}  # noqa: RUF012
    _STATE = (
        *("_slots", "_outcome", "_maze_seed", "_min_actions", "_entry", "_maze"),
        *("_trail", "_earlier_trails"),
    )

    def __init__(
        self,
        size: Size | None = None,
        /,
        *,
        render_mode: str | None = None,
        show_solution: bool = True,
        **task: Unpack[TaskOptions],
    ) -> None:
        self._set_up(Task.of({"size": size, **with_defaults(task)}), render_mode, show_solution)

    @classmethod
    def of(cls, task: Task, render_mode: str | None = None, show_solution: bool = True) -> Self:
        """The environment of a task that is checked already. :meta private:"""
        env = cls.__new__(cls)
        env._set_up(task, render_mode, show_solution)  # noqa: SLF001
        return env

    def _set_up(self, task: Task, render_mode: str | None, show_solution: bool) -> None:
        self.render_mode = check_render_mode(render_mode)
        self._slots = Slots(task, 1)
        self.action_space = spaces.Discrete(task.num_actions)
        self._num_actions, self._sensors = task.num_actions, self._slots.observer.sensors
        self.observation_space = self._slots.observer.space()
        self._outcome = _NOT_RESET
        self._maze_seed = self._min_actions = self._entry = 0
        self._maze = task.maze
        self._trail: list[Pose] = []  # kept only when there is a render mode
        self._earlier_trails: tuple[list[Pose], ...] = ()
        self._show_solution = show_solution
        self._viewer: Viewer | None = None
        self._table: tuple[Task, Table] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode. The options `maze_seed`, `maze_index` and `maze` choose its maze."""
        slots, seed = self._slots, check_reset_seed(seed)
        request = slots.request(seed, **check_options(options, RESET_OPTIONS))
        if request.maze is not None:
            slots.place({0: request.maze})
        if seed is not None:
            super().reset(seed=seed)
            slots.seed(0, seed)
        observation = np.empty(self._sensors, _FLOAT32)
        self._maze_seed, self._min_actions, self._entry = RESTART_ONE.call(
            slots.state, slots.sampler, slots.rules, request.seed, request.entry, observation
        )
        self._outcome, self._maze, self._trail, self._earlier_trails = PLAYING, None, [], ()
        if not slots.observer.is_plain:
            observation = slots.observer.single(slots.state)
        if self.render_mode:
            self._extend_trail()
        return observation, self._info(0, 0.0, PLAYING, 0, NOT_PLAYED)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._outcome != PLAYING:
            self._require_reset()
            raise ResetNeeded("the episode has ended: call reset() before step()")
        try:
            number = operator.index(action)
        except TypeError:
            number = -1
        slots = self._slots
        if not 0 <= number < self._num_actions:
            names = enumerate(ACTION_NAMES[slots.task.actions])
            *others, last = (f"{index} ({name})" for index, name in names)
            raise InputError(f"the action must be {', '.join(others)} or {last}, not {action!r}")
        observation = np.empty(self._sensors, _FLOAT32)
        reward, fitness, steps, outcome, trial, played = STEP_ONE.call(
            slots.state, slots.rules, number, observation
        )
        info = self._info(steps, fitness, outcome, trial, played)
        if outcome and trial + 1 < slots.rules.trials:
            outcome = PLAYING
            self._keep_trail(played if slots.rules.slip else number)
        self._outcome = outcome
        if not slots.observer.is_plain:
            observation = slots.observer.single(slots.state)
        if self.render_mode:
            self._extend_trail()
        return observation, reward, outcome in _TERMINAL, outcome == TIMED_OUT, info

    def set_task(self, **levels: Unpack[TaskOptions]) -> None:
        """Change the options from `size` to `weights`, from the next reset on."""
        super().set_task(**levels)
        self._entry = self._slots.value("entry", 0)

    def set_maze(self, index: int, maze: MazeLike) -> None:
        """Replace an entry of `mazes`. An episode under way in it reports a `maze_index` of -1."""
        super().set_maze(index, maze)
        self._entry = self._slots.value("entry", 0)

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
        trails = *self._earlier_trails, self._trail or [self._pose()]
        return self._viewer.show(self._slots, 0, self.maze, trails)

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

    @property
    def is_playing(self) -> bool:
        """Whether an episode has begun and has not ended."""
        return self._outcome == PLAYING

    @property
    def trial(self) -> int:
        """The trial under way, from 0."""
        return self._slots.value("trial", 0)

    @property
    def elapsed_steps(self) -> int:
        """The actions played in the current episode, or in its current trial."""
        return self._slots.value("steps", 0)

    @property
    def max_steps(self) -> int:
        """The time limit of the current episode's trials. Before any, that in the largest maze."""
        return self._slots.value("max_steps", 0) or self._slots.task.longest_trial

    @property
    def P(self) -> Table:
        """The transition table of a task like `PandaMaze-Tabular-v0`, in FrozenLake's form."""
        task, config = self._slots.task, self._slots.observer.config
        if self._table is None or self._table[0] is not task:
            self._table = task, transition_table(task, (config.rows, config.cols))
        return self._table[1]

    def best_action(self) -> int:
        """The oracle's action from where the panda stands."""
        self._require_reset()
        return int(self._slots.best_actions()[0])

    def observe_with(self, observer: Observer) -> Any:
        """The present observation, as another observer than the task's shows it. :meta private:"""
        return observer.single(self._slots.state)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_viewer": None, "_table": None}

    def _info(
        self, steps: int, fitness: float, outcome: int, trial: int, played: int
    ) -> dict[str, Any]:
        slots = self._slots
        info = {
            "maze_seed": self._maze_seed,
            "min_actions": self._min_actions,
            "steps": steps,
            "fitness": fitness,
            "is_success": outcome == OUT,
        }
        if slots.has_more_info:
            if slots.sampler.is_mix:
                info["maze_index"] = self._entry
            if slots.rules.trials > 1:
                info["trial"], info["trial_ended"] = trial, outcome != PLAYING
            if slots.rules.slip:
                info["played_action"] = played
        return info

    def _pose(self) -> Pose:
        self._require_reset()
        return self._slots.pose(0)

    def _keep_trail(self, last_action: int) -> None:
        """Of a trial that has ended. The panda is back at the start already."""
        if self._trail:
            last = move(self.maze, self._trail[-1], last_action, self.task_record.has_moves)[0]
            self._earlier_trails, self._trail = (*self._earlier_trails, [*self._trail, last]), []

    def _extend_trail(self) -> None:
        self._trail.append(self._pose())
        if self.render_mode == "human":
            self.render()

    def _require_reset(self) -> None:
        if self._outcome == _NOT_RESET:
            raise ResetNeeded("there is no episode yet: call reset() first")


class RulesTimeLimit(TimeLimit[Any, Any]):
    """Shows the rules' time limit to the wrappers that look for a `TimeLimit`, and cuts nothing.

    A real one would set both flags at once, and would not follow `set_task` or a mix of sizes.
    """

    env: PandaMazeEnv

    def __init__(self, env: PandaMazeEnv) -> None:
        gymnasium.Wrapper.__init__(self, env)
        self._is_sparse, self._cut_after = env.task_record.reward == "sparse", 0

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.env.step(action)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._is_sparse and self.env.is_playing:
            # An outer limit shows only in this: episodes are abandoned at one and the same step.
            if (steps := self.env.elapsed_steps) == self._cut_after > 1:
                warnings.warn(
                    f"episodes are reset after {steps} actions, before the sparse reward is given: "
                    f"if `max_episode_steps` ends them, pass max_steps={steps} in its place",
                    stacklevel=2,
                )
            self._cut_after = steps
        return self.env.reset(seed=seed, options=options)

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec

    @property
    def _max_episode_steps(self) -> int:  # type: ignore[override]
        return self.env.task_record.longest_episode


# The environment's own members need no `unwrapped`. A `__getattr__` would slow each step by 7%.
for _name in set(dir(PandaMazeEnv)) - set(dir(RulesTimeLimit)):
    if not _name.startswith("_"):
        setattr(RulesTimeLimit, _name, property(operator.attrgetter(f"env.{_name}")))


def make_env(**kwargs: Any) -> RulesTimeLimit:
    """The entry point of every id."""
    return RulesTimeLimit(PandaMazeEnv(**kwargs))


vars(make_env)["metadata"] = PandaMazeEnv.metadata  # from which Gymnasium adds `rgb_array_list`


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_MODES)
