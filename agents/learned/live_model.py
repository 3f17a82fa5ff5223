"""The pipeline of a Stable-Baselines3 model that still has its environment."""

import copy
import warnings
from typing import Any

import gymnasium
from gymnasium import wrappers
from stable_baselines3.common import vec_env

from panda_env.agents.learned.pipeline import Borrowed, Pipeline, Stack, normalizing
from panda_env.errors import InputError

_LIBRARIES = ("gymnasium.", "stable_baselines3.", "sb3_contrib.")
_CHANGING = (gymnasium.ObservationWrapper, gymnasium.ActionWrapper)


def observation_arguments(envs: Any) -> dict[str, Any]:
    base = envs.unwrapped
    if getattr(base, "closed", False) or not base.has_attr("observation_arguments"):
        return {}
    arguments = base.get_attr("observation_arguments", 0)[0]
    return {name: value for name, value in arguments.items() if value is not None}


def pipeline_of(envs: Any) -> Pipeline:
    stages: list[Stack | Borrowed] = []
    while isinstance(envs, vec_env.VecEnvWrapper):
        if isinstance(envs, vec_env.VecNormalize):
            stages += normalizing(envs)
        elif isinstance(envs, vec_env.VecFrameStack):
            stages.append(Stack(envs.stacked_obs.n_stack, _channels_order(envs.stacked_obs)))
        elif isinstance(envs, vec_env.VecTransposeImage):
            stages.append(Borrowed(envs.transpose_observations, envs.observation_space))
        else:
            _leave_out(envs)
        envs = envs.venv
    if isinstance(envs, vec_env.SubprocVecEnv) and not envs.closed:
        _refuse_wrappers_in_workers(envs)
    kept = _kept_wrappers(envs.envs[0]) if isinstance(envs, vec_env.DummyVecEnv) else []
    wrap = (lambda env: _wrapped_alike(env, kept)) if kept else None
    return Pipeline(observation_arguments(envs), wrap, tuple(reversed(stages)))


def _channels_order(stack: Any) -> Any:
    if parts := getattr(stack, "sub_stacked_observations", None):
        return {name: _channels_order(part) for name, part in parts.items()}
    return "first" if stack.channels_first else "last"


def _refuse_wrappers_in_workers(envs: Any) -> None:
    if any(envs.env_is_wrapped(kind, 0)[0] for kind in _CHANGING):
        raise InputError(
            "the model's wrappers are in other processes and cannot be copied: give it as "
            "Model(model, wrapper=...), with its `frame_stack` and `normalize` if it has them"
        )


def _kept_wrappers(env: Any) -> list[Any]:
    """Those that change what a model sees or does, from the inside out."""
    kept = []
    while isinstance(env, gymnasium.Wrapper):
        is_reshaping = env.observation_space != env.env.observation_space
        if is_reshaping or isinstance(env, _CHANGING) or hasattr(type(env), "action_masks"):
            kept.append(env)
        elif not isinstance(env, gymnasium.RewardWrapper):
            _leave_out(env)
        env = env.env
    return kept[::-1]


def _leave_out(wrapper: Any) -> None:
    if not type(wrapper).__module__.startswith(_LIBRARIES):
        warnings.warn(
            f"the model plays without its wrapper {type(wrapper).__name__}: if that changes "
            "observations or actions, give the model as Model(model, wrapper=...)",
            stacklevel=2,
        )


def _wrapped_alike(env: Any, kept: list[Any]) -> Any:
    for wrapper in kept:
        env = copy.deepcopy(wrapper, {id(wrapper.unwrapped): env.unwrapped, id(wrapper.env): env})
        if isinstance(env, wrappers.NormalizeObservation):
            env.update_running_mean = False
    return env
