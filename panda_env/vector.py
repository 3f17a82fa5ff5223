"""The native vector environment behind `gymnasium.make_vec`."""

import itertools
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from panda_env._util.checks import one_of, whole_number
from panda_env._util.jit import IS_DISABLED, Array
from panda_env._util.threads import available_threads, run_in_parallel
from panda_env.engine.arguments import (
    check_actions,
    check_mask,
    check_options,
    slot_requests,
    slot_seeds,
)
from panda_env.engine.infos import batch_info, final_info, masked_info
from panda_env.engine.observer import Arrays
from panda_env.engine.rules import LANES, PLAYING, STEP_LIMIT
from panda_env.engine.sampler import DRAW, PREFETCH, REQUEST
from panda_env.engine.state import RESET_OPTIONS, Slots
from panda_env.engine.step import (
    PLAYED,
    RESTART_MANY,
    REWARD,
    STEP_MANY,
    STEPS,
    TERMINATED,
    TRIAL,
    TRIAL_ENDED,
    TRUNCATED,
    StepOutput,
)
from panda_env.engine.task import OPTIONS, Task, TaskOptions
from panda_env.env import (
    PandaMazeEnv,
    TaskHolder,
    check_render_mode,
)
from panda_env.errors import InputError
from panda_env.registration import with_defaults
from panda_env.render.viewer import ENDS_TRIAL, Trails

if TYPE_CHECKING:
    from panda_env.engine.shared_step import SharedStep
    from panda_env.render.viewer import Viewer

# Waking a thread costs about as much as this much work, so smaller chunks would lose.
_SLOTS_PER_THREAD = 8192, 512  # to step, and to carve
_OBSERVED_BYTES_PER_THREAD = 400_000
_SLOTS_PER_HELPER = 2048  # which is awake already
_PREFETCH_EVERY = 8  # so the threads wake once for the resets of this many steps

_SAME_STEP, _DISABLED = AutoresetMode.SAME_STEP, AutoresetMode.DISABLED  # slow to look up
_NO_SENSORS = np.empty(0, np.float32)
_SLOT_READERS: dict[str, Callable[[Slots, int], Any]] = {
    "maze": Slots.maze,
    "position": lambda slots, slot: slots.pose(slot)[:2],
    "heading": lambda slots, slot: slots.pose(slot)[2],
    "elapsed_steps": lambda slots, slot: slots.value("steps", slot),
    "max_steps": lambda slots, slot: slots.value("max_steps", slot),
    "trial": lambda slots, slot: slots.value("trial", slot),
}


class PandaMazeVectorEnv(TaskHolder, VectorEnv[Any, Any, Array]):
    """`num_envs` copies of `PandaMazeEnv`, stepped by one compiled kernel.

    It takes the single environment's arguments and returns, step for step, what `SyncVectorEnv`
    over single environments returns. Each sub-environment is a *slot*. Every call returns new
    arrays: observations `(num_envs, ...)`, float64 rewards and bool flags `(num_envs,)`.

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
        self.autoreset_mode = _check_mode(autoreset_mode)
        self.render_mode = check_render_mode(render_mode)
        self.render_slots = _check_render_slots(render_slots, count)
        self.metadata = {**PandaMazeEnv.metadata, "autoreset_mode": self.autoreset_mode}
        self._slots = Slots(Task.of(with_defaults(task)), count)
        self._time_limit = STEP_LIMIT + 1
        if max_episode_steps not in (None, -1):  # -1 is Gymnasium's word for no limit
            self._time_limit = whole_number("max_episode_steps", max_episode_steps, 1, STEP_LIMIT)
            _warn_of_time_limit(self._time_limit, self._slots.task)
        self._num_actions = self._slots.task.num_actions
        self.single_action_space = spaces.Discrete(self._num_actions)
        self.single_observation_space = self._slots.observer.space()
        self.action_space = batch_space(self.single_action_space, count)
        self.observation_space = batch_space(self.single_observation_space, count)
        self._all_masks = np.ones((5, count), bool)
        self._chunks = [self._split(each) for each in _SLOTS_PER_THREAD]
        self._shared = self._shared_step()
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
        chosen = slot_requests(slots, seeds, given)
        if mazes := {slot: request.maze for slot, request in chosen.items() if request.maze}:
            slots.place(mazes)
        self._seed(seed, {slot: each for slot, each in seeds.items() if each is not None})
        requests = [(slot, request.seed, request.entry) for slot, request in chosen.items()]
        arrays, output = self._restart(np.array(requests, REQUEST))
        self._has_reset = True
        if self.render_mode == "human":
            self.render()
        return slots.observer.batch(arrays), masked_info(output, slots, mask)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        self._require_reset()
        slots, checked = self._slots, check_actions(actions, self.num_envs, self._num_actions)
        if self.autoreset_mode is _DISABLED:
            self._refuse_ended_slots()
        arrays, output = self._new_output()
        self._clock += 1
        if self._clock % _PREFETCH_EVERY == 1 and len(slots.sampler.prefetched):
            _in_chunks(PREFETCH.call, self._chunks[True], slots.state, slots.sampler)
        self._step_all(checked, arrays, output)
        if self._shared:
            self._shared.last_ended = time.perf_counter()
        rewards, flags = output.scores[REWARD], output.flags
        terminated, truncated, finals = flags[TERMINATED], flags[TRUNCATED], None
        if self._trails:
            self._trails.add(_played(checked, output, slots), slots)
        if self.autoreset_mode is _SAME_STEP and (terminated | truncated).any():
            ended = terminated | truncated
            finals = final_info(output, slots, ended, slots.observer.each(arrays, ended))
            requests = np.full(ended.sum(), np.array((0, DRAW, DRAW), REQUEST))
            requests["slot"] = np.flatnonzero(ended)
            stepped, (arrays, output) = output, self._restart(requests)
            for new, old in (
                zip(output[1:4], stepped[1:4], strict=True) if slots.has_variant else ()
            ):
                np.copyto(new, old, where=~ended)  # a slot's next trial may have begun
        info = batch_info(output, slots, self._all_masks.copy())
        if finals:
            info.update(finals)
        if self.render_mode == "human":
            self.render()
        return slots.observer.batch(arrays), rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...]:
        """The frames or strings of `render_slots`, of which a window shows the first.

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
        maze = self._slots.maze(slot)
        return self._viewers[slot].show(
            self._slots, slot, maze, self._trails.of(self._slots, slot, maze)
        )

    @property
    def max_steps(self) -> int:
        """The time limit in the task's largest maze. `get_attr` gives each episode's own."""
        return self._slots.task.longest_trial

    def best_actions(self) -> Array:
        """int64 `(num_envs,)`: the oracle's action in each slot."""
        self._require_reset()
        return self._slots.best_actions()

    def field(self, name: str) -> Array:
        """`(num_envs,)`: one field of the kernels' `BLOCK`. :meta private:"""
        return self._slots.field(name)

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
        if name in OPTIONS["env"] or name in _SLOT_READERS or hasattr(self, name):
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

    def _step_all(self, actions: Array, arrays: Arrays, output: StepOutput) -> None:
        """A Ctrl-C leaves every slot stepped, or none."""
        slots, chunks = self._slots, self._chunks[self._slots.carves]
        if self._shared and slots.is_pool and self._shared.is_in_a_loop():
            self._shared.step(slots.state, slots.sampler, slots.rules, actions, output)
            return
        if len(chunks) == 1:
            _step_chunk(slots, actions, arrays, output, 0, self.num_envs)
            return
        steps = output.counts[STEPS]
        for low, _ in chunks:
            steps[low] = -1  # until the kernel has run
        try:
            _in_chunks(_step_chunk, chunks, slots, actions, arrays, output)
        except KeyboardInterrupt:
            if len(left := [chunk for chunk in chunks if steps[chunk[0]] < 0]) < len(chunks):
                for chunk in left:
                    _step_chunk(slots, actions, arrays, output, *chunk)
            raise

    def _shared_step(self) -> "SharedStep | None":
        chunks = self._split(_SLOTS_PER_HELPER)
        if len(chunks) == 1 or not self._slots.observer.is_plain or IS_DISABLED:
            return None
        from panda_env.engine.shared_step import SharedStep

        return SharedStep(chunks)

    def _split(self, slots_per_thread: int) -> list[tuple[int, int]]:
        """The `(low, high)` of each thread's slots, in whole blocks."""
        count = self.num_envs
        by_bytes = count * self._slots.observer.slot_bytes // _OBSERVED_BYTES_PER_THREAD
        worth = max(count // slots_per_thread, by_bytes)
        threads = max(1, min(available_threads(), worth, count // LANES))
        edges = [count * thread // threads // LANES * LANES for thread in range(threads)]
        return list(itertools.pairwise([*edges, count]))

    def _new_output(self) -> tuple[Arrays, StepOutput]:
        count, observer = self.num_envs, self._slots.observer
        counts, flags = (5, 4) if self._slots.has_variant else (3, 3)
        if observer.is_plain:
            shown = np.empty((count, observer.sensors), np.float32)
            arrays, sensors = {"sensors": shown}, shown.ravel()
        else:
            arrays, sensors = observer.empty(count), _NO_SENSORS
        numbers = np.empty((counts, count), np.int64), np.empty((2, count))
        return arrays, StepOutput(
            sensors, *numbers, np.empty((flags, count), bool), self._time_limit
        )

    def _restart(self, requests: Array) -> tuple[Arrays, StepOutput]:
        slots, (arrays, output) = self._slots, self._new_output()
        RESTART_MANY.call(slots.state, slots.sampler, slots.rules, requests, output)
        if not slots.observer.is_plain:
            _in_chunks(slots.observer.write, self._chunks[False], slots.state, arrays)
        return arrays, output

    def _require_reset(self) -> None:
        if not self._has_reset:
            raise ResetNeeded("there are no episodes yet: call reset() on all slots first")

    def _refuse_ended_slots(self) -> None:
        slots = self._slots
        ended = (slots.field("outcome") != PLAYING) | (slots.episode_steps >= self._time_limit)
        if ended.any():
            raise ResetNeeded(
                f"the episode in slot {ended.argmax()} has ended and autoreset is disabled: "
                'call reset(options={"reset_mask": terminated | truncated})'
            )


def _in_chunks(work: Callable[..., None], chunks: list[tuple[int, int]], *given: Any) -> None:
    run_in_parallel(lambda chunk: work(*given, *chunks[chunk]), len(chunks))


def _step_chunk(
    slots: Slots, actions: Array, arrays: Arrays, output: StepOutput, low: int, high: int
) -> None:
    STEP_MANY.call(slots.state, slots.sampler, slots.rules, actions, output, low, high)
    if not slots.observer.is_plain:
        slots.observer.write(slots.state, arrays, low, high)


def _warn_of_time_limit(limit: int, task: Task) -> None:
    """Gymnasium's `max_episode_steps` only cuts episodes short, and the rules never see it."""
    if limit > task.longest_episode and task.max_steps is None:
        trap = f"is never reached, as an episode ends after {task.longest_episode} actions"
    elif limit < task.longest_episode and task.reward == "sparse":
        trap = "cuts an episode off before the sparse reward is given"
    else:
        return
    advice = f"pass max_steps={limit} in its place"
    warnings.warn(f"max_episode_steps={limit} {trap}: {advice}", stacklevel=4)  # past `make_vec`


def _played(actions: Array, output: StepOutput, slots: Slots) -> Array:
    """uint8 `(count,)`, as `Trails` takes them."""
    played = output.counts[PLAYED].astype(np.uint8) if slots.rules.slip else actions
    if (trials := slots.rules.trials) == 1:
        return played
    goes_on = output.flags[TRIAL_ENDED] & (output.counts[TRIAL] + 1 < trials)
    return np.where(goes_on, played | ENDS_TRIAL, played)


def _check_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    return AutoresetMode(one_of("autoreset_mode", mode, [known.value for known in AutoresetMode]))


def _check_render_slots(given: Iterable[int] | int | None, count: int) -> Sequence[int]:
    if given is None:
        return range(count)
    listed = given if isinstance(given, Iterable) else [given]
    if not (slots := [whole_number("each of render_slots", slot, 0, count - 1) for slot in listed]):
        raise InputError("`render_slots` is empty: name at least one slot")
    return slots
