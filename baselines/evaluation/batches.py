"""An agent playing many mazes at once, with the results that it would have one at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from panda_env._util.compiled import Array
from panda_env.agents.base import plays_in_teams, team_of
from panda_env.baselines.evaluation.episodes import Episode, Level, Player, maze_name
from panda_env.engine.observer import Observer
from panda_env.engine.rules import LEFT
from panda_env.engine.task import Task
from panda_env.env import env_for
from panda_env.errors import InputError
from panda_env.vector import PandaMazeVectorEnv

_MAX_SLOTS, _MAX_WRAPPED_SLOTS = 1024, 32
_MAX_BYTES, _CELL_BYTES = 2**26, 80  # a cell's, in the environment and in an agent's map
_RESULTS = ("maze_seed", "is_success", "steps", "min_actions", "fitness")


def play_all(player: Player, levels: Sequence[Level]) -> list[Episode]:
    slot_bytes = _CELL_BYTES * player.task.area + Observer(player.task).slot_bytes
    most = min(_MAX_WRAPPED_SLOTS if player.wrap else _MAX_SLOTS, _MAX_BYTES // slot_bytes)
    if min(most, len(levels)) < 2 or not plays_in_teams(player.agent):
        return [player.episode(level) for level in levels]
    batches = -(-len(levels) // most)
    count = -(-len(levels) // batches)
    envs = _Wrapped(player, count) if player.wrap else _Native(player.task, count)
    return [
        episode
        for first in range(0, len(levels), count)
        for episode in _play(player, envs, levels[first : first + count])
    ]


class _Native(PandaMazeVectorEnv):
    def __init__(self, task: Task, count: int) -> None:
        # A slot whose episode is over plays on unwatched, so give it mazes that need no carving.
        mazes = [
            source.maze or {**source.recipe.arguments(), "maze_seeds": [0]}
            for source in task.levels.sources
        ]
        options = ("max_steps", "max_visits", "observation", "view_size", "see_through", "max_size")
        super().__init__(count, mazes=mazes, **{name: getattr(task, name) for name in options})

    def begin(self, levels: Sequence[Level]) -> tuple[Any, dict[str, Any]]:
        seeds = [level.get("maze_seed") for level in levels]
        entries = [level.get("maze_index", 0) for level in levels]
        return self.reset(seed=0, options={"maze_seed": seeds, "maze_index": entries})


class _Pinned(gymnasium.Wrapper[Any, Any, Any, Any]):
    level: Level

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(options=dict(self.level))


class _Wrapped(gymnasium.vector.SyncVectorEnv):
    """Gymnasium's wrappers need an environment for each slot."""

    def __init__(self, player: Player, count: int) -> None:
        super().__init__([partial(self._slot, player)] * count)

    @staticmethod
    def _slot(player: Player) -> _Pinned:
        return _Pinned(player.wrapped(env_for(player.task)))

    def begin(self, levels: Sequence[Level]) -> tuple[Any, dict[str, Any]]:
        for env, level in zip(self.envs, levels, strict=True):
            env.set_wrapper_attr("level", level)
        return self.reset()


def _play(player: Player, envs: _Native | _Wrapped, levels: Sequence[Level]) -> Iterator[Episode]:
    padded = [*levels, *[levels[0]] * (envs.num_envs - len(levels))]
    observations, info = envs.begin(padded)
    team, slots = team_of(player.agent, envs, info["maze_seed"]), np.arange(envs.num_envs)
    results = {key: np.array(info[key]) for key in _RESULTS}
    timed_out, step = np.zeros(envs.num_envs, bool), 0
    while len(slots):
        actions, step = np.full(envs.num_envs, LEFT), step + 1
        try:
            chosen = team(observations, slots)
        except Exception as error:
            raise InputError(
                f"the agent {player.name!r} raised {type(error).__name__} on a batch of "
                f"{len(slots):,} mazes at step {step}: {error}"
            ) from error
        actions[slots] = _checked(player.name, chosen, slots, padded, step)
        observations, _, terminated, truncated, info = envs.step(actions)
        if (is_over := (terminated | truncated)[slots]).any():
            ended, slots = slots[is_over], slots[~is_over]
            timed_out[ended] = truncated[ended]
            for key, column in results.items():
                column[ended] = info[key][ended]
    columns = (column[: len(levels)].tolist() for column in (timed_out, *results.values()))
    for is_late, seed, is_out, *numbers in zip(*columns, strict=True):
        ending = "timed_out" if is_late else "out" if is_out else "looped"
        yield Episode(player.name, seed, ending == "out", ending, *numbers)


def _checked(name: str, actions: Array, slots: Array, levels: Sequence[Level], step: int) -> Array:
    if actions.shape != slots.shape or actions.dtype.kind not in "iub":
        raise InputError(
            f"the agent {name!r} must return a whole number for each of {len(slots):,} "
            f"observations, not {actions.dtype} of the shape {actions.shape}"
        )
    if (is_bad := (actions < 0) | (actions > 2)).any():
        raise InputError(
            f"the agent {name!r} returned a bad action on {maze_name(levels[slots[is_bad][0]])} "
            f"at step {step}: it must be 0, 1 or 2, not {actions[is_bad][0]}"
        )
    return actions
