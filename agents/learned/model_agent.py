"""A `Model` as an agent: its pipeline, then the policy, then the choice of an action."""

import inspect
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from panda_env._util.jit import Array
from panda_env.agents.base import (
    Agent,
    BatchPolicy,
    BuiltInAgent,
    Function,
    batch_policy,
    begins_episode,
    is_batched,
    required_observation,
)
from panda_env.agents.batching import EnvReader, actions_of, map_parts, space_of, stacked
from panda_env.agents.learned.lstm import LstmAgent
from panda_env.agents.learned.model import Model, is_sb3_model
from panda_env.agents.learned.pipeline import Pipeline, Stack, Stage, check_wrapped_values
from panda_env.agents.splits import Learner
from panda_env.engine.rules import COMPASS, WIDTHS
from panda_env.engine.task import Task
from panda_env.errors import InputError, option


class LoadedModel:
    """A `Model` whose files have been read, and whose pipeline is known."""

    def __init__(self, name: str, model: Model) -> None:
        """`model` holds its policy and its wrapper themselves, and not their names."""
        policy, is_sb3 = model.policy, is_sb3_model(model.policy)
        assert not isinstance(model.wrapper, str)
        if model.sample and is_sb3 and not hasattr(_sb3_network(policy), "action_dist"):
            raise InputError(
                f"{name} gives its actions no probabilities, so {option('sample')} cannot apply"
            )
        if model.batched and (
            isinstance(policy, type) or not callable(getattr(policy, "predict", policy))
        ):
            raise InputError(f"`batched` is for a function or an object with predict(), not {name}")
        pipeline = Pipeline(wrap=model.wrapper)
        # What a live model tells of its training mazes, as a learner's metadata has it.
        self.training: dict[str, Any] = {}
        if is_sb3 and getattr(policy, "env", None) is not None:
            from panda_env.agents.learned.live_model import read_live

            pipeline, self.training = read_live(name, model)
        if model.frame_stack is not None or model.normalize is not None:
            pipeline.replace_stages(model.frame_stack, model.normalize)
        if observation := model.observation or required_observation(policy):
            pipeline.arguments["observation"] = observation
        if isinstance(policy, BuiltInAgent):
            pipeline.arguments |= policy.observer_options
        if model.reward is not None:
            pipeline.arguments["reward"] = model.reward
        self.name, self.policy, self.pipeline = name, policy, pipeline
        self.sample, self.batched = model.sample, model.batched or is_sb3


class ModelAgent(Learner):
    """`env` has the pipeline's wrappers already. `inner` plays a policy that is not `batched`."""

    _takes_any, actions = True, None

    def __init__(self, loaded: LoadedModel, env: Any, inner: Agent | None, seed: int) -> None:
        name, self.model, pipeline = loaded.name, loaded.policy, loaded.pipeline
        self.loaded, self._inner, self._seed = loaded, inner, seed
        self.observation = pipeline.arguments.get("observation") or required_observation(inner)
        self.metadata = (
            inner.metadata if isinstance(inner, Learner) else {"panda_maze": loaded.training}
        )
        self._envs, self._is_sb3 = EnvReader(env), is_sb3_model(self.model)
        self._space, self._stages = space_of(self.model if env is None else env), pipeline.stages
        if env is None and pipeline.stages:
            raise InputError(f"{name} needs the environment that it plays in")
        actions = actions_of(env)
        if self._is_sb3:
            pipeline.check_actions(name, self.model, actions)
            actions = self.model.action_space
        if loaded.sample and not isinstance(actions, spaces.Discrete | None):
            raise InputError(
                f"{option('sample')} is for discrete actions, and {name} plays {actions}"
            )
        self._num_actions = int(getattr(actions, "n", 3))
        if env is not None and self._space is not None:
            wanted = space_of(self.model)
            has_task = self._envs.has("task_record")
            task = self._envs.read("task_record", np.arange(1))[0] if has_task else None
            self._stages, shown = pipeline.fitted(name, self._space, wanted, self._is_sb3, task)
            if self._is_sb3:
                pipeline.check_values(name, self.model, env, shown)
        self._is_masked = self._is_sb3 and _takes_masks(loaded, self._envs)
        self._has_memory = Stack in map(type, self._stages) or self._policy_has_memory()

    def check_wrapped(self, observations: Iterable[Any], task: Task) -> None:
        """`observations` are some that its wrappers show in this task."""
        if self._is_sb3 and not self.loaded.pipeline.normalizes:
            check_wrapped_values(self.loaded.name, self.model, observations, task)

    def misfit(self, task: Task, env: Any) -> str | None:
        return None  # its pipeline has checked that

    def make_policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        policy: BatchPolicy
        if self.loaded.sample and isinstance(self._inner, LstmAgent):
            policy = self._inner.make_soft_policy(count)
        elif self._inner is not None:
            policy = batch_policy(self._inner, envs, count)
        elif self._is_sb3:
            masks = envs if self._is_masked else None
            policy = _Sb3Policy(self.model, count, masks, self.loaded.sample)
        elif hasattr(self.model, "predict"):
            policy = _BatchPredictor(self.model, count)
        else:
            policy = _BatchFunction(self.model)
        if self._stages or self.is_batched:
            policy = _Staged(policy, self._stages, self._inner, count)
        if self.loaded.sample:
            policy = _Sampled(policy, self._num_actions, self._next_seed)
        return policy

    @property
    def is_batched(self) -> bool:
        return super().is_batched and (self._inner is None or is_batched(self._inner))

    def _is_first(self, batch: Any, count: int, tolerance: float) -> Array | None:
        if not self._has_memory:
            return np.zeros(count, bool)
        is_row = isinstance(batch, np.ndarray) and batch.ndim == 2
        if (
            is_row
            and not {len(batch[0]), len(batch[0]) - 1}.isdisjoint(WIDTHS.values())
            and np.isin(batch[:, :COMPASS], (0, 1)).all()
        ):
            return begins_episode(batch, tolerance)
        return self._envs.episode_starts(count)

    def _policy_has_memory(self) -> bool:
        if self._is_sb3:
            return hasattr(_sb3_network(self.model), "lstm_actor")
        if self._inner is None:
            return hasattr(self.model, "predict")
        return not isinstance(self._inner, Function)

    def _next_seed(self) -> int:
        self._seed += 1
        return self._seed - 1


class _BatchFunction:
    """The policy of a batched function, which gets the rows of unfinished episodes only."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        pass

    def act(self, observations: Any, slots: Array) -> Array:
        return np.asarray(self._function(_rows(observations, slots)))


class _BatchPredictor:
    """The policy of a batched `predict`. The shape of its state is unknown, so it gets all rows."""

    def __init__(self, model: Any, count: int) -> None:
        self._model, self._state, self._starts = model, None, np.ones(count, bool)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._starts[slots] = True
        if self._starts.all():
            self._state = None

    def act(self, observations: Any, slots: Array) -> Array:
        starts, self._starts = self._starts, np.zeros_like(self._starts)
        actions, self._state = self._model.predict(
            observations, state=self._state, episode_start=starts, deterministic=True
        )
        return np.asarray(actions)[slots]


class _Sb3Policy:
    """The policy of a Stable-Baselines3 model.

    With `probabilities`, `act` returns those, as float64 `(len(slots), actions)`.
    """

    def __init__(
        self, model: Any, count: int, masks: EnvReader | None, probabilities: bool
    ) -> None:
        self._model, self._count = model, count
        self._masks, self._probabilities = masks, probabilities
        self._lstm_state: list[Array] = []  # hidden and cell, each float32 (layers, count, units)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        for part in self._lstm_state:
            part[:, slots] = 0

    def act(self, observations: Any, slots: Array) -> Array:
        state = tuple(part[:, slots] for part in self._lstm_state) or None
        masking = {}
        if self._masks is not None:
            masking["action_masks"] = np.array(self._masks.read("action_masks", slots))
        actions, state = self._model.predict(
            _rows(observations, slots), state, deterministic=True, **masking
        )
        if state is not None and not self._lstm_state:
            self._lstm_state = [np.zeros_like(part[:, :1]).repeat(self._count, 1) for part in state]
        for kept, part in zip(self._lstm_state, state or (), strict=True):
            kept[:, slots] = part
        if self._probabilities:  # `predict` leaves its distribution there
            return np.array(_sb3_network(self._model).action_dist.distribution.probs.tolist())
        return np.asarray(actions)


class _Staged:
    """A policy behind the stages of a pipeline. `inner` is its agent, if it has one."""

    def __init__(
        self, policy: BatchPolicy, stages: Sequence[Stage], inner: Agent | None, count: int
    ) -> None:
        self._policy, self._stages, self._inner = policy, stages, inner
        self._outputs: list[Any] = [None] * len(stages)
        self._starts = np.ones(count, bool)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._starts[slots] = True
        self._policy.reset(slots, seeds)

    def act(self, observations: Any, slots: Array) -> Any:
        batch = stacked(observations) if isinstance(observations, list) else observations
        for index, stage in enumerate(self._stages):
            batch = self._outputs[index] = stage.apply(batch, self._outputs[index], self._starts)
        self._starts[:] = False
        if isinstance(self._inner, BuiltInAgent) and self._inner.is_batched:
            batch = self._inner.check_batch(batch)
        return self._policy.act(batch, slots)


class _Sampled:
    """Samples each action from the probabilities `(len(slots), num_actions)` of a policy."""

    def __init__(self, policy: BatchPolicy, num_actions: int, next_seed: Callable[[], int]) -> None:
        self._policy, self._num_actions, self._next_seed = policy, num_actions, next_seed
        self._rngs: dict[int, random.Random] = {}

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        own = seeds or [self._next_seed() for _ in slots]
        for slot, seed in zip(slots.tolist(), own, strict=True):
            # A string, so that the samples are independent of the maze generator's.
            self._rngs[slot] = random.Random(f"actions {seed}")
        self._policy.reset(slots, seeds)

    def act(self, observations: Any, slots: Array) -> Array:
        probabilities = np.asarray(self._policy.act(observations, slots))
        if probabilities.shape != (len(slots), self._num_actions):
            raise InputError(
                f"with {option('sample')}, a policy returns {self._num_actions} probabilities "
                f"for each observation, not the shape {probabilities.shape[1:]}"
            )
        cumulative = np.cumsum(probabilities, axis=1, dtype=float)
        if not ((probabilities >= 0).all() and np.allclose(cumulative[:, -1], 1, atol=1e-3)):
            raise InputError(
                f"with {option('sample')}, a policy returns probabilities, which add up to 1"
            )
        draws = np.array([self._rngs[slot].random() for slot in slots.tolist()])
        actions: Array = (cumulative[:, :-1] <= draws[:, None] * cumulative[:, -1:]).sum(axis=1)
        return actions


def _takes_masks(loaded: LoadedModel, envs: EnvReader) -> bool:
    if "action_masks" not in inspect.signature(loaded.policy.predict).parameters:
        return False
    if envs.has("action_masks"):
        return True
    if getattr(loaded.policy, "num_timesteps", 1):
        raise InputError(
            f"{loaded.name} plays with action masks, and its environment has none: pass the "
            f"{option('wrapper')} that gave them in training"
        )
    return False


def _sb3_network(model: Any) -> Any:
    """Stable-Baselines3's policy object, which may have been given without its algorithm."""
    return getattr(model, "policy", model)


def _rows(observations: Any, slots: Array) -> Any:
    return map_parts(lambda _, part: part[slots], observations)
