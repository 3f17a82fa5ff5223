"""The agent and policy interfaces, the adapters to them, and our agents' `act` and `predict`."""

import copy
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from panda_env._util.jit import Array
from panda_env.agents.batching import EnvReader, batch_shape, layout, map_parts, row_of, space_of
from panda_env.engine.observer import Observer
from panda_env.engine.rules import COMPASS, LAST, WIDTHS
from panda_env.engine.task import Task
from panda_env.errors import InputError, option

Observed = str | tuple[str, ...]

_ONLY_SLOT = np.zeros(1, np.int64)
_GUESS_TOLERANCE = 1e-3  # without done flags, a noisy last action must not look like a reset


class MisfitError(InputError):
    """An agent cannot play a variant of the task."""


class Agent(Protocol):
    """Anything that plays: `reset()` after every `env.reset()`, then `act(obs)` each step.

    An attribute `observation` may name what it has to see. Without one, it gets the sensors.
    """

    def reset(self) -> None:
        """Forget the episode before."""

    def act(self, observation: Any, /) -> int:
        """The action for one observation: 0 forward, 1 left or 2 right, or a heading with moves."""


class BatchPolicy(Protocol):
    """Plays an episode in each of `count` slots, or sub-environments. Every policy becomes one.

    `slots` is int64 `(n,)` and ascending: the indices of those that a call is about.
    """

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        """Begin new episodes. A stochastic policy is seeded with their `seeds`, if given."""

    def act(self, observations: Any, slots: Array) -> Any:
        """`n` actions, one for each of `slots`.

        `observations` has a row for every slot, such as float32 `(count, 8)` for the sensors.
        """


class BuiltInAgent(ABC):
    """The base of our agents. A subclass supplies `make_policy`, and gets `act` and `predict`."""

    observation: Observed | None = "sensors"
    observer_options: Mapping[str, Any] = {}
    """What else decides the observation that it needs, such as `view_size`. :meta private:"""
    actions: str | None = "turns"
    """The task's `actions` that it plays, or `None` for any. :meta private:"""
    _takes_any = False  # or else only the sensors or the crumbs, as `observation` says
    _needs_last_action = False  # then no wrapper can have zeroed it, and zeros mean a reset
    _space: spaces.Space[Any] | None = None  # of any observation, to tell one from a batch
    _envs = EnvReader([])  # those that it was made for
    _single: BatchPolicy | None = None  # the batch of one behind `act`
    _state: "PredictState | None" = None  # for a caller who does not hand it back
    _resets, _resets_applied = 0, -1  # calls of `reset`, which `act` applies lazily

    @abstractmethod
    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        """A new policy for `count` slots of `envs`."""

    @property
    def is_batched(self) -> bool:
        """Whether its policy takes arrays, and plays many slots without copies. :meta private:"""
        return not _is_overridden(self)

    def misfit(self, task: Task, env: Any) -> str | None:
        """Why it cannot play `env`, which is `task` under any task wrapper. :meta private:"""
        if env.action_space != spaces.Discrete(task.num_actions):
            return f"it plays {task.num_actions} actions, and there are {env.action_space}"
        shown, own = layout(env.observation_space), layout(Observer(task).space())
        if self.observation is not None and shown != own:
            return f"it takes the {self.observation} as they are, and gets {env.observation_space}"
        return None

    def check_batch(self, batch: Any) -> Any:
        """A batch of observations as its policy takes them. :meta private:"""
        return batch if self._takes_any else self._sensors(batch, 1)

    def reset(self) -> None:
        """Call this after every `env.reset()`."""
        self._resets += 1

    def act(self, observation: Any) -> int:
        """The action for one observation."""
        _refuse_whole_result(observation)
        batch = [observation] if self._takes_any else self._sensors(observation, 0)[None]
        if self._single is None:
            self._single = self.make_policy(self._envs, 1)
        if self._resets_applied != self._resets:
            self._single.reset(_ONLY_SLOT, None)
            self._resets_applied = self._resets
        action: int = row_of(self._single.act(batch, _ONLY_SLOT), 0)
        return action

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Array, Any]:
        """Stable-Baselines3's interface, for one observation or a batch, in any autoreset mode.

        `episode_start` takes the last step's done flags. Without them, the agent tells the first
        observation of an episode itself. Without `state`, it keeps its own memory.
        """
        _refuse_whole_result(observation)
        batch, shape = self._as_batch(observation)
        count = math.prod(shape)
        flags = None if episode_start is None else _flags(episode_start, count)
        is_guess = flags is None and not self._needs_last_action
        is_first = self._is_first(batch, count, _GUESS_TOLERANCE if is_guess else 0.5)
        if state is None:
            state = self._own_state(count, is_first if flags is None else flags)
        elif isinstance(state, PredictState) and len(state.slots) == count:
            state.is_held = True
        else:
            raise InputError(f"`state` must be what predict() returned for {count:,} observations")
        if len(starting := state.starting(flags, is_first, self._resets)):
            state.policy.reset(starting, None)
        actions = np.asarray(state.policy.act(batch, state.slots))
        return actions.reshape(shape + actions.shape[1:]), state

    def _own_state(self, count: int, starts: Array | None) -> "PredictState":
        state = self._state
        is_new = starts is not None and starts.all()
        if state is None or state.is_held or len(state.slots) != count or is_new:
            self._state = None  # or a copy of this agent would hold it
            agent = copy.deepcopy(self) if _is_overridden(self) else self
            policy = batch_policy(agent, self._envs, count)
            self._state = state = PredictState(policy, count, self._needs_last_action)
        elif starts is None and not self._resets:
            raise InputError(
                "this agent has a memory, and cannot tell where an episode starts: hand its "
                "`state` back, pass `episode_start`, or make it with its environment"
            )
        return state

    def _is_first(self, batch: Any, count: int, tolerance: float) -> Array | None:
        """bool `(count,)`: which rows are an episode's first observation, if that can be told."""
        return np.zeros(count, bool) if self._takes_any else begins_episode(batch, tolerance)

    def _as_batch(self, observation: Any) -> tuple[Any, tuple[int, ...]]:
        """One observation or many with one leading axis, and the shape of the batch as given."""
        if self._takes_any:
            shape = batch_shape(observation, self._space)
            return map_parts(lambda _, part: _with_one_axis(part, len(shape)), observation), shape
        values = self._sensors(observation)
        return values.reshape(-1, values.shape[-1]), values.shape[:-1]

    def _sensors(self, observation: Any, batch_axes: int | None = None) -> Array:
        """As float32 `(..., 8)` or `(..., 11)`, and checked, since kernels check no bounds.

        A task with several trials has one value more.
        """
        name = str(self.observation or "sensors")
        try:
            values = np.asarray(observation, np.float32)
        except (TypeError, ValueError):
            found = f"a {type(observation).__name__}"
        else:
            shape = values.shape[-1 if batch_axes is None else batch_axes :]
            if shape in ((WIDTHS[name],), (WIDTHS[name] + 1,)):
                return values
            found = f"the shape {values.shape[batch_axes:]}"
        raise InputError(
            f"{type(self).__name__} takes the {WIDTHS[name]} {name}, not {found}: "
            f'give it one observation of an environment with observation="{name}"'
        )


class MazeAwareAgent(BuiltInAgent):
    """An agent that asks its environment for more than the observation."""

    _needs_last_action = True

    def __init__(self, env: Any) -> None:
        if env is None:
            raise InputError(f"{type(self).__name__} needs the environment that it plays in")
        self._envs, self._space = EnvReader(env), space_of(env)


class PredictState:
    """The `state` of `predict`: a policy with its memory, and where its episodes start."""

    def __init__(self, policy: BatchPolicy, count: int, sees_last_action: bool) -> None:
        self.policy, self.slots = policy, np.arange(count)
        self.is_held = False  # by a caller who hands it back, and so means a new one by `None`
        self._resets = -1
        self._was_last = np.zeros(count, bool)
        self._sees_last_action = sees_last_action

    def starting(self, flags: Array | None, is_first: Array | None, resets: int) -> Array:
        """The slots that begin an episode now. `resets` counts the agent's calls of `reset`."""
        starts = np.full(len(self.slots), resets != self._resets)
        self._resets = resets
        if flags is not None:
            starts |= flags
        if is_first is not None:
            # Under next-step autoreset, a done flag comes with the old episode's last observation.
            starts |= self._was_last & is_first
            self._was_last = np.zeros_like(starts) if flags is None else flags & ~is_first
            # Where a wrapper zeroes the last action, every observation would pass for a first.
            if flags is None and self._sees_last_action:
                starts |= is_first
            self._sees_last_action |= not is_first.all()
        return np.flatnonzero(starts)


class Function:
    """An agent from a function of one observation."""

    def __init__(self, function: Callable[[Any], int]) -> None:
        self._function = function

    def reset(self) -> None:
        pass

    def act(self, observation: Any) -> int:
        return self._function(observation)


class Predictor:
    """An agent from an object whose `predict` takes one observation."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.reset()

    def reset(self) -> None:
        self._state, self._is_start = None, True

    def act(self, observation: Any) -> int:
        start, self._is_start = np.array([self._is_start]), False
        action, self._state = self._model.predict(
            observation, state=self._state, episode_start=start, deterministic=True
        )
        return np.squeeze(action)[()]  # type: ignore[no-any-return]


class _OneAtATime:
    """The `BatchPolicy` of agents that each take a single observation."""

    def __init__(self, agents: Sequence[Agent]) -> None:
        self._agents = agents

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        for slot in slots.tolist():
            self._agents[slot].reset()

    def act(self, observations: Any, slots: Array) -> list[Any]:
        return [self._agents[slot].act(row_of(observations, slot)) for slot in slots.tolist()]


def batch_policy(agent: Agent, envs: EnvReader, count: int) -> BatchPolicy:
    """The one adapter from any agent to the policy interface."""
    if isinstance(agent, BuiltInAgent) and not _is_overridden(agent):
        return agent.make_policy(envs, count)
    return _OneAtATime([agent] if count == 1 else [copy.deepcopy(agent) for _ in range(count)])


def is_batched(agent: Agent) -> bool:
    return isinstance(agent, BuiltInAgent) and agent.is_batched


def required_observation(policy: object) -> Observed | None:
    """What its attribute `observation` names, unless that is missing or holds something else."""
    named = getattr(policy, "observation", None)
    if isinstance(named, list | tuple) and named and all(isinstance(each, str) for each in named):
        return tuple(sorted(named))
    return named if isinstance(named, str) else None


def check_actions(name: str, policy: object, actions: str) -> None:
    """`actions` are those of the task."""
    if isinstance(policy, BuiltInAgent) and policy.actions not in (None, actions):
        raise MisfitError(
            f"the agent {name} cannot play {option('actions', actions)}: pass "
            f"{option('actions', policy.actions)}, or an agent that can, such as oracle or random"
        )


def check_env(name: str, agent: Agent, env: Any) -> None:
    """Refuse an environment with other actions or observations than the agent needs."""
    if hasattr(env, "unwrapped") and (reader := EnvReader(env)).has("task_record"):
        check_actions(name, agent, reader.read("task_record", _ONLY_SLOT)[0].actions)
    needed = required_observation(agent)
    if needed is None or not hasattr(env, "unwrapped"):
        return
    if (outer := space_of(env)) != (inner := space_of(env.unwrapped)):
        width = WIDTHS.get(str(needed), 0)
        shapes = [getattr(space, "shape", ()) for space in (inner, outer)]
        is_strict = isinstance(agent, BuiltInAgent) and not agent._takes_any  # noqa: SLF001
        if is_strict and shapes == [(width,), (width + 1,)]:
            raise MisfitError(
                f"the agent {name} takes the {needed} as they are, and gets {outer}: it would "
                "take the last value for the mark of a later trial"
            )
        return  # what else a wrapper makes of the observation cannot be known
    options = agent.observer_options if isinstance(agent, BuiltInAgent) else {}
    try:
        observed = EnvReader(env).read("observed", _ONLY_SLOT)[0]
        shown = EnvReader(env).read("observer_options", _ONLY_SLOT)[0] if options else {}
    except AttributeError:  # an environment of the user's own
        return
    if needed != observed or not options.items() <= shown.items():
        raise InputError(
            f"the agent {name} needs another observation than {as_keywords(observed, shown)}: "
            f"make its environment with observation={as_keywords(needed, options)}"
        )


def as_keywords(observation: Observed, options: Mapping[str, Any]) -> str:
    """What follows `observation=` in a call."""
    others = (f"{name}={value}" for name, value in options.items())
    return ", ".join([json.dumps(observation), *others])


def begins_episode(sensors: Array, tolerance: float) -> Array:
    """bool `(n,)`: which rows of `sensors` have no last action, and are of no later trial."""
    is_first = np.asarray((np.abs(sensors[:, LAST:COMPASS]) < tolerance).all(axis=1))
    has_trials = sensors.shape[1] - 1 in WIDTHS.values()
    return is_first & (sensors[:, -1] < 0.5) if has_trials else is_first


def _is_overridden(agent: BuiltInAgent) -> bool:
    """A user's subclass, or a patched agent, may act otherwise than its `make_policy`."""
    functions = [getattr(method, "__func__", None) for method in (agent.act, agent.reset)]
    return functions != [BuiltInAgent.act, BuiltInAgent.reset]


def _refuse_whole_result(given: object) -> None:
    if isinstance(given, tuple) and given and isinstance(given[-1], dict):
        raise InputError(
            "an agent takes the observation alone, not all that reset() or step() returns: "
            "write obs, info = env.reset()"
        )


def _flags(episode_start: Any, count: int) -> Array:
    flags = np.array(episode_start, bool).ravel()
    if len(flags) not in (1, count):
        raise InputError(f"`episode_start` has {len(flags):,} flags for {count:,} observations")
    return np.broadcast_to(flags, count)


def _with_one_axis(part: Any, batch_axes: int) -> Array:
    values = np.asarray(part)
    return values.reshape(-1, *values.shape[batch_axes:])
