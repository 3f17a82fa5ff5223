"""Any policy playing one maze after another, with its faults pinned to a maze and a step."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from gymnasium.error import ResetNeeded

from panda_env.agents.classic.random_agent import RandomAgent
from panda_env.agents.registry import Policy, as_agent, name_of
from panda_env.engine.rules import LOOPED, OUT, TIMED_OUT
from panda_env.env import PandaMazeEnv
from panda_env.errors import InputError
from panda_env.mazes.cells import Pose

Policies = Mapping[str, Policy] | Iterable[Policy] | Policy
ENDINGS = {OUT: "out", LOOPED: "looped", TIMED_OUT: "timed_out"}


class Episode(NamedTuple):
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
    """A policy in an environment of its own. `maze_seed` is `None` for a given maze."""

    def __init__(self, name: str, policy: Policy, maze_seed: int | None, **task: Any) -> None:
        self.name, self.env = name, PandaMazeEnv(**task)
        self.env.reset(seed=0, options={"maze_seed": maze_seed})  # a factory may look at the maze
        self.agent = as_agent(policy, self.env)
        self._is_random = isinstance(policy, str) and policy == "random"
        self._info: dict[str, Any] = {}

    def episode(self, maze_seed: int | None) -> Episode:
        for _ in self._play(maze_seed):
            pass
        info, ending = self._info, ENDINGS[self.env._outcome]
        counts = info["steps"], info["min_actions"]
        return Episode(
            self.name, info["maze_seed"], ending == "out", ending, *counts, info["fitness"]
        )

    def poses(self, maze_seed: int | None) -> Iterator[Pose]:
        """The starting pose, then one after each action."""
        return (self.env._pose() for _ in self._play(maze_seed))

    def _play(self, maze_seed: int | None) -> Iterator[None]:
        env = self.env
        if self._is_random:  # seeded by the maze, so that `record` shows what `compare` scored
            self.agent = RandomAgent(maze_seed or 0)
        observation, self._info = env.reset(options={"maze_seed": maze_seed})
        yield
        try:
            self.agent.reset()
        except Exception as error:
            raise self._fault(f"raised {type(error).__name__} in reset()", error) from error
        terminated = truncated = False
        while not (terminated or truncated):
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
            yield

    def _fault(self, what: str, error: Exception) -> InputError:
        seed, step = self._info["maze_seed"], self._info["steps"] + 1
        maze = "the given maze" if seed < 0 else f"maze {seed}"
        return InputError(f"the agent {self.name!r} {what} on {maze} at step {step}: {error}")
