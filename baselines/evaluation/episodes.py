"""Any policy playing one maze after another, with its faults pinned to a maze and a step."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium
from gymnasium.error import ResetNeeded

from panda_env.agents.base import begin_episode
from panda_env.agents.classic.random_agent import RandomAgent
from panda_env.agents.learned.model_agent import LoadedModel
from panda_env.agents.needs import check_observation, needed_observation
from panda_env.agents.registry import Policy, as_agent, loaded, name_of
from panda_env.engine.rules import LOOPED, OUT, PLAYING, TIMED_OUT
from panda_env.engine.task import Task
from panda_env.env import env_for
from panda_env.errors import InputError
from panda_env.mazes.cells import Pose

Policies = Mapping[str, Policy] | Iterable[Policy] | Policy
Level = Mapping[str, int]  # the options of the reset that gives one maze
ENDINGS = {OUT: "out", LOOPED: "looped", TIMED_OUT: "timed_out"}


class Episode(NamedTuple):
    """One agent's game in one maze."""

    agent: str
    maze_seed: int
    success: bool
    ending: str  # "out", "looped" or "timed_out"
    steps: int
    min_actions: int
    fitness: float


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
    """A policy in an environment of its own, which shows it the observation that it names."""

    def __init__(self, name: str, policy: Policy, task: Task, level: Level) -> None:
        self.name, self.outcome = name, PLAYING
        self._is_random = isinstance(policy, str) and policy == "random"
        self._info: dict[str, Any] = {}
        policy, shown, self.wrap = loaded(policy), None, None
        if isinstance(policy, LoadedModel):
            task, self.wrap = task.changed(policy.pipeline.arguments), policy.pipeline.wrap
        needed = needed_observation(policy) or task.observation
        while needed != shown:  # some agents name theirs only once they are made
            self.task, shown = task.changed({"observation": needed}), needed
            self.env = env_for(self.task)
            self.env.reset(seed=0, options=dict(level))  # a factory may look at the maze
            self._outer = self.wrapped(self.env)
            self.agent = as_agent(policy, self._outer)
            needed = needed_observation(self.agent) or shown
        check_observation(name, self.agent, self._outer)

    def wrapped(self, env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
        try:
            outer = env if self.wrap is None else self.wrap(env)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"the `wrapper` of {self.name} raised {cause}") from error
        if not isinstance(outer, gymnasium.Env) or outer.unwrapped is not env:
            raise InputError(
                f"the `wrapper` of {self.name} must return the environment that it gets, wrapped"
            )
        return outer

    def episode(self, level: Level) -> Episode:
        for _ in self._play(level):
            pass
        info, ending = self._info, ENDINGS[self.outcome]
        counts = info["steps"], info["min_actions"]
        return Episode(
            self.name, info["maze_seed"], ending == "out", ending, *counts, info["fitness"]
        )

    def poses(self, level: Level) -> Iterator[Pose]:
        """The starting pose, then one after each action."""
        return ((*self.env.position, self.env.heading) for _ in self._play(level))

    def _play(self, level: Level) -> Iterator[None]:
        env, self.outcome = self._outer, PLAYING
        if self._is_random:  # seeded by the maze, so that `record` shows what `compare` scored
            self.agent = RandomAgent(level.get("maze_seed", 0))
        observation, self._info = env.reset(options=dict(level))
        yield
        try:
            begin_episode(self.agent, self._info["maze_seed"])
        except Exception as error:
            raise self._fault(f"raised {type(error).__name__} in reset()", error) from error
        while self.outcome == PLAYING:
            try:
                action = self.agent.act(observation)
            except Exception as error:
                raise self._fault(f"raised {type(error).__name__}", error) from error
            try:
                observation, _, terminated, truncated, self._info = env.step(action)
            except InputError as error:
                raise self._fault("returned a bad action", error) from None
            except ResetNeeded as error:
                raise self._fault("stepped the environment itself", error) from None
            if terminated or truncated:
                self.outcome = (
                    TIMED_OUT if truncated else OUT if self._info["is_success"] else LOOPED
                )
            yield

    def _fault(self, what: str, error: Exception) -> InputError:
        maze, step = maze_name(self._info), self._info["steps"] + 1
        return InputError(f"the agent {self.name!r} {what} on {maze} at step {step}: {error}")


def maze_name(level: Level) -> str:
    seed = level.get("maze_seed", -1)
    maze = "the given maze" if seed < 0 else f"maze {seed}"
    return f"{maze} of mazes[{level['maze_index']}]" if "maze_index" in level else maze
