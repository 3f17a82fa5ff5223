"""The native vector environment behind `gymnasium.make_vec`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from panda_env._util.checks import whole_number
from panda_env._util.compiled import Array
from panda_env._util.threads import available_threads, run_shares
from panda_env.engine.batch_arguments import check_actions, check_mask, check_mode, one_a_slot
from panda_env.engine.rules import LANES, PLAYING, SENSORS, STEP_LIMIT
from panda_env.engine.slots import Slots, check_reset_seed
from panda_env.engine.step_kernels import DRAW, report, restart, step_many
from panda_env.engine.task import Task, check_options, check_render_mode
from panda_env.env import PandaMazeEnv, sensor_space
from panda_env.mazes.cells import Pose
from panda_env.mazes.generation.recipe import Size
from panda_env.mazes.seeds import Seeds

if TYPE_CHECKING:
    from panda_env.render.viewer import Viewer

# Waking a thread costs about as much as stepping this many slots, so smaller shares would lose.
_SLOTS_PER_THREAD = 8192
_CARVING_SLOTS_PER_THREAD = 768

_SLOT_READERS: dict[str, Callable[[Slots, int], Any]] = {
    "maze": Slots.maze,
    "position": lambda slots, slot: slots.pose(slot)[:2],
    "heading": lambda slots, slot: slots.pose(slot)[2],
}

Report = tuple[Array, Array, Array, Array]  # observations, counts, scores, flags: see stepping.py


class PandaMazeVectorEnv(VectorEnv[Array, Any, Array]):
    """`num_envs` copies of `PandaMazeEnv`, stepped by one compiled kernel.

    It takes the single environment's arguments and returns, step for step, what `SyncVectorEnv`
    over single environments returns. Every call returns new arrays.

    Args:
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its value.
        max_episode_steps: Truncates as Gymnasium's `TimeLimit` does, leaving the fitness as it is.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        show_solution: bool = True,
        **task: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.autoreset_mode = check_mode(autoreset_mode)
        self.render_mode = check_render_mode(render_mode)
        self.metadata = {**PandaMazeEnv.metadata, "autoreset_mode": self.autoreset_mode}
        self._time_limit = STEP_LIMIT + 1
        if max_episode_steps not in (None, -1):  # -1 is Gymnasium's word for no limit
            self._time_limit = whole_number("max_episode_steps", max_episode_steps, 1, STEP_LIMIT)
        self._slots = Slots(Task.checked(**task), self.num_envs)
        self._shares = self._count_shares()
        self.single_action_space = spaces.Discrete(3)
        self.single_observation_space = sensor_space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._all_masks = np.ones((5, self.num_envs), bool)
        self._has_reset = False
        self._show_solution = show_solution
        self._trails: list[list[Pose]] = [[] for _ in range(self.num_envs if render_mode else 0)]
        self._viewers: list[Viewer] = []

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """Reset every slot, or those in `options["reset_mask"]`.

        A single `seed` gives slot `i` the seed `seed + i`. `options["maze_seed"]` is one maze for
        all slots, or one a slot.
        """
        given, count = check_options(options, ["maze_seed", "reset_mask"]), self.num_envs
        mask = check_mask(given.get("reset_mask"), count)
        if not mask.all():
            self._require_reset()
        first = check_reset_seed(seed) if np.ndim(seed) == 0 else None  # type: ignore[arg-type]
        listed = one_a_slot("seed", seed, count) if first is None else range(first, first + count)
        maze_seeds = one_a_slot("maze_seed", given.get("maze_seed"), count)
        seeds = {slot: check_reset_seed(listed[slot]) for slot in np.flatnonzero(mask).tolist()}
        wanted = [self._slots.wanted_maze(seeds[slot], maze_seeds[slot]) for slot in seeds]
        super().reset(seed=first)
        for slot, slot_seed in seeds.items():
            if slot_seed is not None:
                self._slots.seed(slot, slot_seed)
        observations, counts, scores, flags = self._restart(mask, np.array(wanted, np.int64))
        self._has_reset = True
        if self.render_mode:
            self._extend_trails(mask)
        return observations, _masked_info(counts, scores, flags, mask)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self._require_reset()
        slots, count, shares = self._slots, self.num_envs, self._shares
        checked = check_actions(actions, count)
        if self.autoreset_mode is AutoresetMode.DISABLED:
            self._refuse_ended_slots()
        observations, counts, scores, flags = shown = self._new_report()
        limits = slots.task.max_visits, slots.task.reward, self._time_limit
        arguments: Any = (
            *slots.arrays(),
            slots.pending,
            checked,
            *limits,
            observations.ravel(),
            counts,
            scores,
            flags,
        )
        if shares == 1:
            step_many(*arguments, 0, count)  # type: ignore[call-arg]
        else:
            edges = [count * share // shares // LANES * LANES for share in range(shares)] + [count]
            run_shares(lambda share: step_many(*arguments, *edges[share : share + 2]), shares)
        rewards, terminated, truncated = scores[0], flags[0], flags[1]
        finals = None
        if self.autoreset_mode is AutoresetMode.SAME_STEP and (terminated | truncated).any():
            ended = terminated | truncated
            finals = _finals(shown, ended)
            observations, counts, scores, flags = self._restart(ended, np.full(ended.sum(), DRAW))
        info = _info(counts, scores, flags, self._all_masks.copy())
        if finals:
            info.update(finals)
        if self.render_mode:
            self._extend_trails(self._all_masks[0])
        return observations, rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...]:
        """One frame or text a slot. In `human` mode the window shows the first slot."""
        if self.render_mode is None:
            gymnasium.logger.warn("render() draws nothing: pass a render_mode to gym.make_vec")
            return (None,) * self.num_envs
        self._require_reset()
        if self.render_mode == "human":
            return (self._render_slot(0),) * self.num_envs
        return tuple(self._render_slot(slot) for slot in range(self.num_envs))

    def set_task(
        self,
        *,
        size: Size | None = None,
        maze_seeds: Seeds | None = None,
        generator: str | None = None,
        braid: float | None = None,
    ) -> None:
        """Change what is given. Each slot changes at its next reset."""
        self._slots.set_task(self._slots.task.changed(size, maze_seeds, generator, braid))
        self._shares = self._count_shares()

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Each slot's `maze`, `position` or `heading`, or an attribute that all slots share."""
        if name not in _SLOT_READERS:
            return (getattr(self, name),) * self.num_envs
        self._require_reset()
        return tuple(_SLOT_READERS[name](self._slots, slot) for slot in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        while self._viewers:
            self._viewers.pop().close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_viewers": []}

    def _count_shares(self) -> int:
        carves = self._slots.supply["shared_from"][0] < 0
        share = _CARVING_SLOTS_PER_THREAD if carves else _SLOTS_PER_THREAD
        return max(1, min(available_threads(), self.num_envs // share))

    def _new_report(self) -> Report:
        count = self.num_envs
        return (
            np.empty((count, SENSORS), np.float32),
            np.empty((3, count), np.int64),
            np.empty((2, count)),
            np.empty((3, count), bool),
        )

    def _restart(self, mask: Array, wanted: Array) -> Report:
        slots, shown = self._slots, self._new_report()
        restart(*slots.arrays(), np.flatnonzero(mask), wanted)
        report(slots.blocks, self._time_limit, shown[0].ravel(), *shown[1:], 0, self.num_envs)
        return shown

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

    def _extend_trails(self, mask: Array) -> None:
        steps = self._slots.field("steps")
        for slot in np.flatnonzero(mask).tolist():
            if steps[slot] == 0:
                self._trails[slot] = []
            self._trails[slot].append(self._slots.pose(slot))
        if self.render_mode == "human":
            self.render()

    def _render_slot(self, slot: int) -> Any:
        from panda_env.render.viewer import Viewer

        while len(self._viewers) <= slot:
            mode, fps = str(self.render_mode), self.metadata["render_fps"]
            self._viewers.append(Viewer(mode, self._show_solution, fps))
        steps, outcome = self._slots.value("steps", slot), self._slots.value("outcome", slot)
        return self._viewers[slot].show(self._slots.maze(slot), self._trails[slot], steps, outcome)


def _info(counts: Array, scores: Array, flags: Array, masks: Array) -> dict[str, Any]:
    return {
        "maze_seed": counts[0],
        "_maze_seed": masks[0],
        "min_actions": counts[1],
        "_min_actions": masks[1],
        "steps": counts[2],
        "_steps": masks[2],
        "fitness": scores[1],
        "_fitness": masks[3],
        "is_success": flags[2],
        "_is_success": masks[4],
    }


def _masked_info(counts: Array, scores: Array, flags: Array, mask: Array) -> dict[str, Any]:
    """Info with zeros outside the mask, as Gymnasium leaves the slots that have none."""
    return _info(counts * mask, np.where(mask, scores, 0.0), flags & mask, np.tile(mask, (5, 1)))


def _finals(shown: Report, ended: Array) -> dict[str, Any]:
    observations, counts, scores, flags = shown
    last = np.full(len(ended), None, object)
    last[ended] = np.fromiter(observations[ended], object)
    return {
        "final_obs": last,
        "_final_obs": ended.copy(),
        "final_info": _masked_info(counts, scores, flags, ended),
        "_final_info": ended.copy(),
    }
