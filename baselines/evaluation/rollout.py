"""The one loop in which a policy plays mazes, for scores, videos, the window and datasets."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from panda_env._util.compiled import Array
from panda_env.agents.base import batch_policy, is_batched
from panda_env.agents.batching import stacked
from panda_env.baselines.evaluation.environments import Environments, SlotError
from panda_env.baselines.evaluation.episodes import Level, Trajectory, maze_name
from panda_env.baselines.evaluation.player import Player
from panda_env.errors import InputError


def rollout(player: Player, levels: Sequence[Level]) -> Iterator[Trajectory]:
    """One episode in each maze, in their order. None depends on which others are played."""
    envs = player.environments(len(levels))
    for first in range(0, len(levels), count := envs.reader.count):
        batch = Rollout(player, levels[first : first + count], envs)
        while not batch.is_over:
            batch.step()
        yield from batch.trajectories()


class Rollout:
    """A batch of episodes, step by step, with each fault pinned to a maze and a step."""

    def __init__(
        self, player: Player, levels: Sequence[Level], envs: Environments | None = None
    ) -> None:
        self._name, self._levels, self._steps = player.name, levels, 0
        self._envs = envs = envs or player.environments(len(levels))
        self._is_batched = is_batched(player.agent)
        envs.reset(levels)
        self._policy = batch_policy(player.agent, envs.reader, envs.reader.count)
        slots, seeds = np.arange(len(levels)), list(map(player.seeder.episode_seed, levels))
        try:
            self._policy.reset(slots, seeds)
        except Exception as error:
            raise self._fault(f"raised {type(error).__name__} in reset()", slots, error) from error

    @property
    def is_over(self) -> bool:
        return not len(self._envs.running)

    def step(self) -> None:
        envs = self._envs
        slots, observations = envs.running, envs.observations
        try:
            if self._is_batched and isinstance(observations, list):
                observations = stacked(observations)
            actions = self._policy.act(observations, slots)
        except Exception as error:
            raise self._fault(f"raised {type(error).__name__}", slots, error) from error
        try:
            envs.step(self._checked(actions, slots) if self._is_batched else actions)
        except SlotError as error:
            cause = error.__cause__
            raise self._fault(error.fault, [error.slot], cause) from cause
        self._steps += 1

    def trajectories(self) -> list[Trajectory]:
        return self._envs.trajectories()

    def _checked(self, actions: Array, slots: Array) -> Array:
        """Under a wrapper with actions of another kind, the wrapper is left to judge them."""
        if not isinstance(space := self._envs.action_space, spaces.Discrete):
            return actions
        if actions.shape != slots.shape or actions.dtype.kind not in "iub":
            raise InputError(
                f"the agent {self._name!r} must return a whole number for each of {len(slots):,} "
                f"observations, not {actions.dtype} of the shape {actions.shape}"
            )
        low, high = int(space.start), int(space.start + space.n - 1)
        if (is_bad := (actions < low) | (actions > high)).any():
            cause = f"it must be from {low} to {high}, not {actions[is_bad][0]}"
            raise self._fault("returned a bad action", slots[is_bad][:1], cause)
        return actions

    def _fault(self, what: str, slots: Any, cause: object) -> InputError:
        place = f"a batch of {len(slots):,} mazes"
        if len(slots) == 1:
            place = maze_name(self._levels[slots[0]])
        return InputError(
            f"the agent {self._name!r} {what} on {place} at step {self._steps + 1}: {cause}"
        )
