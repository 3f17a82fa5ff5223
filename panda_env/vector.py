"""The native vector environment behind `gymnasium.make_vec`."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from panda_env._util.checks import whole_number
from panda_env._util.compiled import Array
from panda_env._util.threads import available_threads, run_shares
from panda_env.engine.observer import Arrays
from panda_env.engine.rules import LANES, PLAYING, STEP_LIMIT
from panda_env.engine.sensors import SENSORS
from panda_env.engine.slots import RESET_OPTIONS, Slots
from panda_env.engine.step_kernels import (
    RESTART_MANY,
    REWARD,
    STEP_MANY,
    TERMINATED,
    TRUNCATED,
    Report,
)
from panda_env.engine.supply import CARVE_AHEAD, DRAW, REQUEST
from panda_env.engine.task import OPTIONS, Task, TaskOptions
from panda_env.engine.trails import Trails
from panda_env.env import PandaMazeEnv
from panda_env.errors import InputError
from panda_env.gym_glue.batch_arguments import (
    check_actions,
    check_mask,
    check_mode,
    check_render_slots,
    slot_seeds,
    slot_wishes,
)
from panda_env.gym_glue.batch_info import batch_info, final_info, masked_info
from panda_env.gym_glue.registration import in_force, warn_of_time_limit
from panda_env.gym_glue.task_holder import TaskHolder, check_options, check_render_mode

if TYPE_CHECKING:
    from panda_env.render.viewer import Viewer

# Waking a thread costs about as much as this much work, so smaller shares would lose.
_SLOTS_PER_THREAD = 8192, 512  # to step, and to carve
_OBSERVED_BYTES_PER_THREAD = 400_000
_STEPS_A_CARVING = 8  # so the threads wake once for the resets of this many steps

_SAME_STEP, _DISABLED = AutoresetMode.SAME_STEP, AutoresetMode.DISABLED  # slow to look up
_NO_SENSORS = np.empty(0, np.float32)
_SLOT_READERS: dict[str, Callable[[Slots, int], Any]] = {
    "maze": Slots.maze,
    "position": lambda slots, slot: slots.pose(slot)[:2],
    "heading": lambda slots, slot: slots.pose(slot)[2],
    "elapsed_steps": lambda slots, slot: slots.value("steps", slot),
    "max_steps": lambda slots, slot: slots.value("max_steps", slot),
}


class PandaMazeVectorEnv(TaskHolder, VectorEnv[Any, Any, Array]):
    """`num_envs` copies of `PandaMazeEnv`, stepped by one compiled kernel.

    It takes the single environment's arguments and returns, step for step, what `SyncVectorEnv`
    over single environments returns. Every call returns new arrays.

    Args:
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its value.
        max_episode_steps: Truncates as Gymnasium's `TimeLimit` does, leaving the fitness as it is.
        render_slots: The slots that `render` draws; by default all.
    """

    _STATE = ("_slots", "_has_reset", "_trails", "_seeds")

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        render_slots: Iterable[int] | int | None = None,
        show_solution: bool = True,
        **task: Unpack[TaskOptions],
    ) -> None:
        self._viewers: dict[int, Viewer] = {}  # first: Gymnasium 1.2 closes a refused env too
        self.num_envs = count = whole_number("num_envs", num_envs, 1)
        self.autoreset_mode = check_mode(autoreset_mode)
        self.render_mode = check_render_mode(render_mode)
        self.render_slots = check_render_slots(render_slots, count)
        self.metadata = {**PandaMazeEnv.metadata, "autoreset_mode": self.autoreset_mode}
        self._slots = Slots(Task.of(in_force(task)), count)
        self._time_limit = STEP_LIMIT + 1
        if max_episode_steps not in (None, -1):  # -1 is Gymnasium's word for no limit
            self._time_limit = whole_number("max_episode_steps", max_episode_steps, 1, STEP_LIMIT)
            warn_of_time_limit(self._time_limit, self._slots.task)
        self.single_action_space = spaces.Discrete(3)
        self.single_observation_space = self._slots.observer.space()
        self.action_space = batch_space(self.single_action_space, count)
        self.observation_space = batch_space(self.single_observation_space, count)
        self._all_masks = np.ones((5, count), bool)
        self._shares = [self._count_shares(each) for each in _SLOTS_PER_THREAD]
        self._has_reset, self._clock = False, 0
        self._seeds = [-1] * count  # Gymnasium's word for a seed that is not known
        self._set_attributes: dict[str, tuple[Any, ...]] = {}
        self._show_solution = show_solution
        self._trails = Trails() if render_mode else None

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Reset every slot, or those in `options["reset_mask"]`.

        A single `seed` gives slot `i` the seed `seed + i`. Each of the options `maze_seed`,
        `maze_index` and `maze` is one value for all slots, or one a slot.
        """
        slots, given = self._slots, check_options(options, [*RESET_OPTIONS, "reset_mask"])
        mask = check_mask(given.get("reset_mask"), self.num_envs)
        if not mask.all():
            self._require_reset()
        seeds = slot_seeds(seed, mask)
        wishes = slot_wishes(slots, seeds, given)
        if mazes := {slot: wish.maze for slot, wish in wishes.items() if wish.maze}:
            slots.place(mazes)
        self._seed(seed, {slot: each for slot, each in seeds.items() if each is not None})
        requests = [(slot, wish.seed, wish.entry) for slot, wish in wishes.items()]
        arrays, report = self._restart(np.array(requests, REQUEST))
        self._has_reset = True
        if self.render_mode == "human":
            self.render()
        return slots.observer.batch(arrays), masked_info(report, slots, mask)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        self._require_reset()
        slots, checked = self._slots, check_actions(actions, self.num_envs)
        if self.autoreset_mode is _DISABLED:
            self._refuse_ended_slots()
        arrays, report = self._new_report()
        self._clock += 1
        if self._clock % _STEPS_A_CARVING == 1 and len(slots.supply.spares):
            self._in_shares(CARVE_AHEAD.call, self._shares[True], slots.world, slots.supply)
        self._in_shares(_step_share, self._shares[slots.carves], slots, checked, arrays, report)
        rewards, flags = report.scores[REWARD], report.flags
        terminated, truncated, finals = flags[TERMINATED], flags[TRUNCATED], None
        if self.autoreset_mode is _SAME_STEP and (terminated | truncated).any():
            ended = terminated | truncated
            finals = final_info(report, slots, ended, slots.observer.each(arrays, ended))
            requests = np.full(ended.sum(), np.array((0, DRAW, DRAW), REQUEST))
            requests["slot"] = np.flatnonzero(ended)
            arrays, report = self._restart(requests)
        info = batch_info(report, slots, self._all_masks.copy())
        if finals:
            info.update(finals)
        if self._trails:
            self._trails.add(checked, slots)
            if self.render_mode == "human":
                self.render()
        return slots.observer.batch(arrays), rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...]:
        """The frames or texts of `render_slots`, of which a window shows the first.

        Gymnasium's wrappers demand `num_envs` frames, so fewer are repeated up to that number.
        """
        if self.render_mode is None:
            gymnasium.logger.warn("render() draws nothing: pass a render_mode to gym.make_vec")
            return (None,) * self.num_envs
        slots = self.render_slots[:1] if self.render_mode == "human" else self.render_slots
        return tuple(itertools.islice(itertools.cycle(map(self.render_slot, slots)), self.num_envs))

    def render_slot(self, slot: int) -> Any:
        """What `render` gives for one slot, at the cost of that slot alone."""
        from panda_env.render.viewer import Viewer

        slot = whole_number("slot", slot, 0, self.num_envs - 1)
        if self.render_mode is None or self._trails is None:
            raise InputError("nothing is drawn without a `render_mode`: pass one to gym.make_vec")
        self._require_reset()
        if slot not in self._viewers:
            fps = self.metadata["render_fps"]
            self._viewers[slot] = Viewer(self.render_mode, self._show_solution, fps)
        maze, steps = self._slots.maze(slot), self._slots.value("steps", slot)
        poses = self._trails.of(slot, maze, steps) or [self._slots.pose(slot)]
        return self._viewers[slot].show(maze, poses, steps, self._slots.value("outcome", slot))

    @property
    def max_steps(self) -> int:
        """The time limit in the task's largest maze. `get_attr` gives each episode's own."""
        return self._slots.task.longest_episode

    def best_actions(self) -> Array:
        """The oracle's action from where each panda stands."""
        self._require_reset()
        return self._slots.best_actions()

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Each slot's own value, such as its `maze` or `position`, or an attribute of all."""
        if name in self._set_attributes:
            return self._set_attributes[name]
        if name == "np_random_seed":
            return tuple(self._seeds)
        if name not in _SLOT_READERS or (name == "max_steps" and not self._has_reset):
            return (getattr(self, name),) * self.num_envs
        self._require_reset()
        return tuple(_SLOT_READERS[name](self._slots, slot) for slot in range(self.num_envs))

    def set_attr(self, name: str, values: Any) -> None:
        """Keep a value of your own with the slots: a list or a tuple has one for each."""
        if name in OPTIONS or name in _SLOT_READERS or hasattr(self, name):
            raise InputError(
                f"{name} cannot be set: change the mazes with set_task, return to a position "
                "with set_state, or make a new environment"
            )
        listed = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(listed) != self.num_envs:
            raise InputError(f"{len(listed)} values are given for {self.num_envs} environments")
        self._set_attributes[name] = tuple(listed)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each slot's result of a method or an attribute. A method of the batch runs once."""
        if name == "best_action":
            return tuple(self.best_actions().tolist())
        if name == "render":
            return self.render()
        if callable(method := getattr(self, name, None)):
            return (method(*args, **kwargs),) * self.num_envs
        return self.get_attr(name)

    def set_state(self, state: Any) -> None:
        """Return to a snapshot of as many slots, which stays as it is and can be used again."""
        super().set_state(state)
        self._trails = (self._trails or Trails()) if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        while self._viewers:
            self._viewers.popitem()[1].close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_viewers": {}}

    def _seed(self, given: Any, seeds: dict[int, int]) -> None:
        for slot, seed in seeds.items():
            self._slots.seed(slot, seed)
            self._seeds[slot] = seed
        if seeds:
            is_one = np.ndim(given) == 0
            super().reset(seed=int(given) if is_one else next(iter(seeds.values())))
            if not is_one:
                self._np_random_seed = tuple(self._seeds)  # type: ignore[assignment]

    def _in_shares(self, work: Callable[..., None], shares: int, *given: Any) -> None:
        """Do `work(*given, low, high)` for all slots, in shares of a thread each."""
        count = self.num_envs
        if shares == 1:
            work(*given, 0, count)
            return
        edges = [count * share // shares // LANES * LANES for share in range(shares)] + [count]
        run_shares(lambda share: work(*given, edges[share], edges[share + 1]), shares)

    def _count_shares(self, slots_per_thread: int) -> int:
        by_bytes = self.num_envs * self._slots.observer.slot_bytes // _OBSERVED_BYTES_PER_THREAD
        worth = max(self.num_envs // slots_per_thread, by_bytes)
        return max(1, min(available_threads(), worth, self.num_envs // LANES))

    def _new_report(self) -> tuple[Arrays, Report]:
        count, observer = self.num_envs, self._slots.observer
        if observer.is_plain:
            shown = np.empty((count, SENSORS), np.float32)
            arrays, sensors = {"sensors": shown}, shown.ravel()
        else:
            arrays, sensors = observer.empty(count), _NO_SENSORS
        numbers = np.empty((3, count), np.int64), np.empty((2, count)), np.empty((3, count), bool)
        return arrays, Report(sensors, *numbers, self._time_limit)

    def _restart(self, requests: Array) -> tuple[Arrays, Report]:
        slots, (arrays, report) = self._slots, self._new_report()
        RESTART_MANY.call(slots.world, slots.supply, slots.rules, requests, report)
        if not slots.observer.is_plain:
            self._in_shares(slots.observer.write, self._shares[False], slots.world, arrays)
        return arrays, report

    def _require_reset(self) -> None:
        if not self._has_reset:
            raise ResetNeeded("there are no episodes yet: call reset() on all slots first")

    def _refuse_ended_slots(self) -> None:
        field = self._slots.field
        ended = (field("outcome") != PLAYING) | (field("steps") >= self._time_limit)
        if ended.any():
            raise ResetNeeded(
                f"the episode in slot {ended.argmax()} has ended and autoreset is disabled: "
                'call reset(options={"reset_mask": terminated | truncated})'
            )


def _step_share(
    slots: Slots, actions: Array, arrays: Arrays, report: Report, low: int, high: int
) -> None:
    STEP_MANY.call(slots.world, slots.supply, slots.rules, actions, report, low, high)
    if not slots.observer.is_plain:
        slots.observer.write(slots.world, arrays, low, high)
