"""A policy made ready to play a task: its name, its agent and its environments."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import gymnasium

from panda_env.agents.base import is_batched
from panda_env.agents.learned.model_agent import LoadedModel, ModelAgent
from panda_env.agents.learned.pipeline import Pipeline
from panda_env.agents.learned.training_values import freeze_statistics
from panda_env.agents.needs import check_observation, needed_observation
from panda_env.agents.registry import Policy, as_agent, holds_its_env, loaded, name_of
from panda_env.baselines.evaluation.environments import (
    Environments,
    NativeBatch,
    ScoredEnv,
    SlotError,
    WrappedBatch,
)
from panda_env.baselines.evaluation.episodes import Level
from panda_env.baselines.evaluation.seeding import Seeder
from panda_env.engine.observer import Observer
from panda_env.engine.task import Task
from panda_env.errors import InputError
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
        needed = needed_observation(policy) or task.observation
        while needed != shown:  # some agents name theirs only once they are made
            self.task, shown = task.changed({"observation": needed}), needed
            self._single = self._wrapped_batch(1)
            self._single.reset([level])  # a factory may look at the maze
            (env,) = self._single.outer
            self.agent = as_agent(policy, env)
            needed = needed_observation(self.agent) or shown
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
        spec = dataclasses.replace(gymnasium.spec("PandaMaze-v0"), kwargs=self.task.arguments())
        for env in envs:
            env.spec = spec  # where `TimeAwareObservation` finds the time limit
        return WrappedBatch(envs, self._pipeline.wrap and self._wrap, self.seeder)

    def _wrap(self, env: ScoredEnv) -> gymnasium.Env[Any, Any]:
        assert self._pipeline.wrap is not None
        env.restore_spaces()
        try:
            outer = self._pipeline.wrap(env)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"the `wrapper` of {self.name} raised {cause}") from error
        if not isinstance(outer, gymnasium.Env) or outer.unwrapped is not env:
            raise InputError(
                f"the `wrapper` of {self.name} must return the environment that it gets, wrapped"
            )
        freeze_statistics(self.name, outer)
        return outer
