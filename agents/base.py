"""What the built-in agents share."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np
from gymnasium import spaces

from panda_env._util.compiled import Array, OwnsItsArrays
from panda_env.agents.env_reader import EnvReader
from panda_env.engine.sensors import WIDTHS
from panda_env.errors import InputError

# Plays one episode in every slot of a vector environment. It gets all observations and the numbers
# of the slots that still play, and returns the actions of those.
Team = Callable[[Any, Array], Array]


class Agent(Protocol):
    """Anything that plays: `reset()` after every `env.reset()`, then `act(obs)` each step.

    An attribute `observation` may name what it has to see. Without one, it gets the sensors.
    """

    def reset(self) -> None:
        """Forget the episode before."""

    def act(self, observation: Any, /) -> int:
        """The action for one observation: 0 forward, 1 left or 2 right."""


class BuiltInAgent(OwnsItsArrays, ABC):
    observation: str | None = "sensors"  # `None` takes whatever its environment shows
    _space: spaces.Space[Any] | None = None  # which is then this
    _has_memory = True
    _was_stateless = False  # the last call of `predict`

    def reset(self) -> None:
        """Call this after every `env.reset()`."""

    @abstractmethod
    def act(self, observation: Any) -> int:
        """The action for one observation."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = True,
    ) -> tuple[Array, Any]:
        """Stable-Baselines3's interface. `state` holds a copy of the agent for each slot."""
        rows, shape = self._unbatched(observation)
        if state is None and self._was_stateless and self._has_memory:
            warnings.warn(
                f"{type(self).__name__} has a memory, which predict() starts anew at each call "
                "without `state`: write action, state = agent.predict(obs, state)",
                stacklevel=2 + isinstance(self, MazeAwareAgent),
            )
        self._was_stateless = state is None
        if state is None:
            state = [self._for_slot(slot, len(rows)) for slot in range(len(rows))]
            episode_start = np.ones(len(rows), bool)
        for slot in np.flatnonzero(False if episode_start is None else episode_start):
            state[slot].reset()
        actions = [agent.act(row) for agent, row in zip(state, rows, strict=True)]
        return np.reshape(actions, shape), state

    def _for_slot(self, slot: int, slots: int) -> Self:
        return copy.deepcopy(self)

    def _team(self, envs: Any, seeds: Array) -> Team:
        """What `act` would play in each slot of `envs`, just reset to the mazes of `seeds`."""
        raise NotImplementedError

    def _plays_in_teams(self) -> bool:
        return "_team" in vars(type(self))  # a subclass may act otherwise

    def _begin(self, maze_seed: int) -> None:
        """Draw by the maze's seed, so that an episode is the same wherever it is played."""

    def _checked(self, observation: Any, is_batch: bool = False) -> Array:
        """The values that an agent on the sensors or the crumbs needs, or else an error."""
        name = self.observation or "sensors"
        _refuse_whole_result(observation)
        try:
            values = np.asarray(observation, np.float32)
        except (TypeError, ValueError):
            raise self._wrong(name, f"a {type(observation).__name__}") from None
        if (values.shape[-1:] if is_batch else values.shape) != (WIDTHS[name],):
            raise self._wrong(name, f"the shape {values.shape}")
        return values

    def _wrong(self, name: str, found: str) -> InputError:
        return InputError(
            f"{type(self).__name__} takes the {WIDTHS[name]} {name}, not {found}: "
            f'give it one observation of an environment with observation="{name}"'
        )

    def _unbatched(self, observation: Any) -> tuple[Any, tuple[int, ...]]:
        """Each slot's observation, and the shape of the batch."""
        if self._space is None:
            values = self._checked(observation, is_batch=True)
            return values.reshape(-1, values.shape[-1]), values.shape[:-1]
        _refuse_whole_result(observation)
        if not isinstance(self._space, spaces.Dict):
            return _split(observation, self._space)
        parts = [_split(observation[name], space) for name, space in self._space.items()]
        rows = zip(*(rows for rows, _ in parts), strict=True)
        return [dict(zip(self._space.keys(), row, strict=True)) for row in rows], parts[0][1]


class MazeAwareAgent(BuiltInAgent):
    """An agent that asks its environment for more than the observation."""

    def __init__(self, env: Any) -> None:
        if env is None:
            raise InputError(f"{type(self).__name__} needs the environment that it plays in")
        self._reader, self._slot = EnvReader(env), 0

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = True,
    ) -> tuple[Array, Any]:
        with self._reader.standing_still():
            return super().predict(observation, state, episode_start, deterministic)

    def _for_slot(self, slot: int, slots: int) -> Self:
        if slots > 1 and not self._reader.is_vector:
            raise InputError(f"to play {slots} slots, make the agent with the vector environment")
        twin = copy.copy(self)
        twin._slot = slot
        return twin


def plays_in_teams(agent: Agent) -> bool:
    return isinstance(agent, BuiltInAgent) and agent._plays_in_teams()


def team_of(agent: Agent, envs: Any, seeds: Array) -> Team:
    assert isinstance(agent, BuiltInAgent)
    return agent._team(envs, seeds)


def begin_episode(agent: Agent, maze_seed: int) -> None:
    if isinstance(agent, BuiltInAgent):
        agent._begin(maze_seed)
    agent.reset()


def space_of(env: Any) -> spaces.Space[Any] | None:
    """What one slot of an environment shows."""
    return getattr(env, "single_observation_space", getattr(env, "observation_space", None))


def _split(observation: Any, space: spaces.Space[Any]) -> tuple[Any, tuple[int, ...]]:
    values, shape = np.asarray(observation), space.shape or ()
    return values.reshape(-1, *shape), values.shape[: values.ndim - len(shape)]


def _refuse_whole_result(given: object) -> None:
    if isinstance(given, tuple) and given and isinstance(given[-1], dict):
        raise InputError(
            "an agent takes the observation alone, not all that reset() or step() returns: "
            "write obs, info = env.reset()"
        )
