"""The one loop in which a policy plays mazes, for scores, videos, the window and datasets."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from panda_env._util.jit import Array
from panda_env.agents.base import batch_policy, check_observation, is_batched, required_observation
from panda_env.agents.batching import stacked
from panda_env.agents.learned.model_agent import LoadedModel, ModelAgent
from panda_env.agents.learned.pipeline import Pipeline, freeze_statistics
from panda_env.agents.registry import Policy, as_agent, holds_its_env, loaded, name_of
from panda_env.baselines.evaluation.environments import (
    Environments,
    NativeBatch,
    ScoredEnv,
    SlotError,
    WrappedBatch,
)
from panda_env.baselines.evaluation.episodes import Level, Trajectory, maze_name
from panda_env.baselines.evaluation.seeding import Seeder
from panda_env.engine.observer import Observer
from panda_env.engine.task import Task
from panda_env.env import RulesTimeLimit
from panda_env.errors import InputError, option
from panda_env.mazes.maze import Maze

Policies = Mapping[str, Policy] | Iterable[Policy] | Policy

_MAX_SLOTS, _MAX_WRAPPED_SLOTS = 1024, 32
_TRIAL_STEPS = 16
_MAX_BYTES, _CELL_BYTES = 2**26, 80  # a cell's, in the environment and in an agent's map


def named(policies: Policies) -> dict[str, Policy]:
    """The policies in the order given. Those that would share a name are numbered."""
    if isinstance(policies, Mapping):
        pairs = [(str(name), policy) for name, policy in policies.items()]
    elif isinstance(policies, str | os.PathLike) or callable(policies):
        pairs = [(name_of(policies), policies)]
    else:
        listed = policies if isinstance(policies, Iterable) else [policies]
        pairs = [(name_of(policy), policy) for policy in listed]
    if not pairs:
        raise InputError("give at least one agent")
    result: dict[str, Policy] = {}
    uses = Counter[str]()
    for name, policy in pairs:
        unique = name
        while unique in result:
            uses[name] += 1
            unique = f"{name} ({uses[name] + 1})"
        result[unique] = policy
    return result


class Player:
    """Its `task` shows the observation that the policy names. `level` is one that it will play."""

    def __init__(self, name: str, policy: Policy, task: Task, level: Level) -> None:
        self.name, policy, self.seeder = name, loaded(policy), Seeder(task)
        self._pipeline = policy.pipeline if isinstance(policy, LoadedModel) else Pipeline()
        task, shown = task.changed(self._pipeline.arguments), None
        needed = required_observation(policy) or task.observation
        while needed != shown:  # some agents name theirs only once they are made
            self.task, shown = task.changed({"observation": needed}), needed
            self._single = self._wrapped_batch(1)
            self._single.reset([level])  # a factory may look at the maze
            (env,) = self._single.outer
            self.agent = as_agent(policy, env)
            needed = required_observation(self.agent) or shown
        check_observation(name, self.agent, env)
        if isinstance(self.agent, ModelAgent) and self._single.wrap is not None:
            self.agent.check_wrapped(self._trial_observations(level), self.task)
        if holds_its_env(policy) and self._single.wrap is not None:
            self._single.wrap = lambda _: env

    def environments(self, mazes: int) -> Environments:
        """Room for as many of these as it can play at once, in batches of about one size."""
        slot_bytes = _CELL_BYTES * self.task.area + Observer(self.task).slot_bytes
        is_wrapped = self._pipeline.wrap is not None
        most = min(_MAX_WRAPPED_SLOTS if is_wrapped else _MAX_SLOTS, _MAX_BYTES // slot_bytes)
        if min(most, mazes) < 2 or not is_batched(self.agent):
            return self._single
        count = -(-mazes // -(-mazes // most))
        return self._wrapped_batch(count) if is_wrapped else NativeBatch(self.task, count)

    def maze(self, level: Level) -> Maze:
        """This ends an episode that it is playing alone."""
        (env,) = self._single.envs
        env.reset(options=dict(level))
        return env.maze

    def _trial_observations(self, level: Level) -> Iterator[Any]:
        """What the wrappers show after each of a few random actions, played only on demand."""
        batch = self._single
        batch.reset([level])
        with suppress(SlotError):  # a rollout will name the fault
            for _ in range(_TRIAL_STEPS):
                if len(batch.running):
                    batch.step([batch.action_space.sample()])
                    yield batch.observations[0]

    def _wrapped_batch(self, count: int) -> WrappedBatch:
        envs = [ScoredEnv.of(self.task, *self._pipeline.rendering) for _ in range(count)]
        spec = dataclasses.replace(gymnasium.spec("PandaMaze-v0"), kwargs=self.task.options())
        for env in envs:
            env.spec = spec
        return WrappedBatch(envs, self._pipeline.wrap and self._wrap, self.seeder)

    def _wrap(self, env: ScoredEnv) -> gymnasium.Env[Any, Any]:
        assert self._pipeline.wrap is not None
        env.restore_spaces()
        try:
            outer = self._pipeline.wrap(RulesTimeLimit(env))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"the {option('wrapper')} of {self.name} raised {cause}") from error
        if not isinstance(outer, gymnasium.Env) or outer.unwrapped is not env:
            raise InputError(
                f"the {option('wrapper')} of {self.name} must return the environment that it gets, wrapped"
            )
        freeze_statistics(self.name, outer)
        return outer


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
