"""A `Model` as an agent: its pipeline, then the policy, for one maze or for many."""

import copy
import inspect
import random
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from panda_env._util.compiled import Array
from panda_env.agents.base import Agent, BuiltInAgent, Team, begin_episode, space_of
from panda_env.agents.learned.model import Model
from panda_env.agents.learned.pipeline import Pipeline, Stack, given_stages
from panda_env.agents.learned.training_values import check_values
from panda_env.agents.needs import needed_observation
from panda_env.errors import InputError

_ONLY_SLOT = np.zeros(1, np.int64)


class LoadedModel(NamedTuple):
    name: str
    policy: Any
    pipeline: Pipeline
    sample: bool
    batched: bool

    @classmethod
    def of(cls, name: str, model: Model) -> "LoadedModel":
        """`model` holds its policy and its wrapper themselves, and not their names."""
        policy, is_sb3 = model.policy, is_sb3_model(model.policy)
        assert not isinstance(model.wrapper, str)
        if model.sample and is_sb3 and not hasattr(_network(policy), "action_dist"):
            raise InputError(f"{name} gives its actions no probabilities, so `sample` cannot apply")
        if model.batched and (
            isinstance(policy, type) or not callable(getattr(policy, "predict", policy))
        ):
            raise InputError(f"`batched` is for a function or an object with predict(), not {name}")
        stages = given_stages(model.frame_stack, model.normalize, space_of(policy))
        pipeline = Pipeline({}, model.wrapper, stages)
        if is_sb3 and (envs := getattr(policy, "env", None)) is not None:
            from panda_env.agents.learned import live_model

            if (model.wrapper, model.frame_stack, model.normalize) == (None, None, None):
                pipeline = live_model.pipeline_of(envs)
            else:
                pipeline.arguments.update(live_model.observation_arguments(envs))
        if observation := model.observation or needed_observation(policy):
            pipeline.arguments["observation"] = observation
        return cls(name, policy, pipeline, model.sample, model.batched or is_sb3)


class ModelAgent(BuiltInAgent):
    """`env` has the pipeline's wrappers already. `single` plays a policy that takes no batches."""

    observation = None

    def __init__(self, loaded: LoadedModel, env: Any, single: Agent | None, seed: int) -> None:
        self.model, self._loaded, self._single = loaded.policy, loaded, single
        self.observation = loaded.pipeline.arguments.get("observation") or getattr(
            single, "observation", None
        )
        self._env, self._seed, self._is_sb3 = env, seed, is_sb3_model(loaded.policy)
        self._space = space_of(self.model if env is None else env)
        self._alone: Team | None = None
        is_plain = self._is_sb3 and not hasattr(_network(self.model), "lstm_actor")
        self._has_memory = not is_plain or Stack in map(type, loaded.pipeline.stages)
        if env is None and loaded.pipeline.stages:
            raise InputError(f"{loaded.name} needs the environment that it plays in")
        if env is not None and self._space is not None:
            shown, _ = loaded.pipeline.start(self._space, 1)
            if self._is_sb3:
                check_values(loaded.name, self.model, loaded.pipeline, env, shown)
        self._is_masked = self._is_sb3 and _takes_masks(loaded, env)

    def reset(self) -> None:
        if self._single is not None:
            begin_episode(self._single, self._seed)
        self._alone, self._seed = self._start([self._seed], self._mask), self._seed + 1

    def act(self, observation: Any) -> int:
        if self._alone is None:
            self.reset()
        assert self._alone is not None
        actions = self._alone(_each(observation, lambda part: np.asarray(part)[None]), _ONLY_SLOT)
        return np.squeeze(actions)[()]  # type: ignore[return-value]

    def _begin(self, maze_seed: int) -> None:
        self._seed = maze_seed

    def _for_slot(self, slot: int, slots: int) -> Self:
        twin = copy.copy(self)
        twin._single, twin._seed = copy.deepcopy(self._single), self._seed + (slot << 32)
        return twin

    def _plays_in_teams(self) -> bool:
        return self._single is None

    def _team(self, envs: Any, seeds: Array) -> Team:
        return self._start(seeds.tolist(), lambda: np.array(envs.call("action_masks")))

    def _mask(self) -> Array:
        return np.array([self._env.get_wrapper_attr("action_masks")()])

    def _start(self, seeds: list[int], masks: Callable[[], Array]) -> Team:
        pipeline, count = self._loaded.pipeline, len(seeds)
        transforms = [] if self._space is None else pipeline.start(self._space, count)[1]
        answer = self._sb3_team(count, masks) if self._is_sb3 else self._own_team(count)
        # As text, so that the draws have nothing to do with those that carved the maze.
        streams = [random.Random(f"actions {seed}") for seed in seeds if self._loaded.sample]

        def act(observations: Any, slots: Array) -> Array:
            for transform in transforms:
                observations = transform(observations)
            answers = answer(observations, slots)
            return (
                _drawn(answers, [streams[slot].random() for slot in slots]) if streams else answers
            )

        return act

    def _sb3_team(self, count: int, masks: Callable[[], Array]) -> Team:
        memory: list[Array] = []  # an LSTM's, with the slots on the second axis

        def answer(observations: Any, slots: Array) -> Array:
            state = tuple(part[:, slots] for part in memory) or None
            masking = {"action_masks": masks()[slots]} if self._is_masked else {}
            playing = _each(observations, lambda part: part[slots])
            actions, state = self.model.predict(playing, state, deterministic=True, **masking)
            if state is not None and not memory:
                memory.extend(map(np.array, state))
            for kept, part in zip(memory, state or (), strict=True):
                kept[:, slots] = part
            if self._loaded.sample:  # `predict` leaves its distribution there
                return np.array(_network(self.model).action_dist.distribution.probs.tolist())
            return np.asarray(actions)

        return answer

    def _own_team(self, count: int) -> Team:
        state, starts = None, np.ones(count, bool)

        def answer(observations: Any, slots: Array) -> Array:
            nonlocal state, starts
            if self._single is not None:
                return np.array([self._single.act(_each(observations, lambda part: part[0]))])
            if not hasattr(self.model, "predict"):
                return np.asarray(self.model(_each(observations, lambda part: part[slots])))
            # Nothing is known of the shape of its state, so the batch keeps all its rows.
            answers, state = self.model.predict(
                observations, state=state, episode_start=starts, deterministic=True
            )
            starts = np.zeros(count, bool)
            return np.asarray(answers)[slots]

        return answer


def is_sb3_model(policy: object) -> bool:
    kinds = type(policy).__mro__
    is_theirs = any(kind.__module__.startswith("stable_baselines3.") for kind in kinds)
    return is_theirs and hasattr(policy, "predict")


def _network(model: Any) -> Any:
    return getattr(model, "policy", model)


def _takes_masks(loaded: LoadedModel, env: Any) -> bool:
    if "action_masks" not in inspect.signature(loaded.policy.predict).parameters:
        return False
    if hasattr(env, "has_wrapper_attr") and env.has_wrapper_attr("action_masks"):
        return True
    warnings.warn(
        f"{loaded.name} plays without action masks: pass the `wrapper` that gave them in training",
        stacklevel=2,
    )
    return False


def _each(observation: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(observation, dict):
        return {name: change(part) for name, part in observation.items()}
    return change(observation)


def _drawn(odds: Array, draws: list[float]) -> Array:
    if odds.shape != (len(draws), 3):
        raise InputError(
            f"with `sample`, a policy returns 3 probabilities for each observation, "
            f"not the shape {odds.shape[1:]}"
        )
    edges = np.cumsum(odds, axis=1, dtype=float)
    if not ((odds >= 0).all() and np.allclose(edges[:, -1], 1, atol=1e-3)):
        raise InputError("with `sample`, a policy returns probabilities, which add up to 1")
    actions: Array = (edges[:, :2] <= np.array(draws)[:, None] * edges[:, 2:]).sum(axis=1)
    return actions
