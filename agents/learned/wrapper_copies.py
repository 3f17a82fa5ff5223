"""Copies of a live model's wrappers, round another environment than the one that it trains in."""

import inspect
import io
import pickle
from types import ModuleType
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.monitor import Monitor

from panda_env.agents.batching import row_of, stacked

# No copy has these, as it would write over the training's files or open a window.
RECORDERS = (
    wrappers.HumanRendering,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    vec_env.VecVideoRecorder,
)
_SHARED = (type, ModuleType, BaseAlgorithm, EnvSpec)


class Copier:
    """The wrappers from `outermost` down to `innermost`, as they are now.

    Pickling, unlike `deepcopy`, also reaches a function that closes over the environment.
    """

    def __init__(self, outermost: Any, innermost: Any) -> None:
        pickler = _Pickler(file := io.BytesIO(), innermost)
        pickler.dump(outermost)
        self._pickled, self._shared = file.getvalue(), pickler.shared

    def around(self, innermost: Any) -> Any:
        return _Unpickler(io.BytesIO(self._pickled), [innermost, *self._shared[1:]]).load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, innermost: Any) -> None:
        super().__init__(file)
        self.shared = [innermost]

    def persistent_id(self, thing: Any) -> int | None:
        if thing is self.shared[0]:
            return 0
        if not isinstance(thing, _SHARED):
            return None
        self.shared.append(thing)
        return len(self.shared) - 1

    def reducer_override(self, thing: Any) -> Any:
        kind = type(thing)
        if kind in RECORDERS:
            return _same, (thing.env,)
        # Anew and without their files. A wrapper further out may read what they add to `info`.
        if kind is Monitor:
            return Monitor, (thing.env,)
        if kind is vec_env.VecMonitor:
            return vec_env.VecMonitor, (thing.venv,)
        if isinstance(thing, vec_env.VecEnvWrapper):  # whose `__getattr__` fails on an empty one
            state: dict[str, Any] = vars(thing) | {"class_attributes": {}}
            return _empty, (kind,), state, None, None, _fill_vec_wrapper
        return super().reducer_override(thing)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: list[Any]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, index: int) -> Any:
        return self._shared[index]


def _same(thing: Any) -> Any:
    return thing


def _empty(kind: type) -> Any:
    return object.__new__(kind)


def _fill_vec_wrapper(wrapper: Any, state: dict[str, Any]) -> None:
    vars(wrapper).update(state, class_attributes=dict(inspect.getmembers(type(wrapper))))
    if isinstance(wrapper, vec_env.VecNormalize):
        wrapper.training = False


class BehindVecWrappers(gymnasium.Wrapper[Any, Any, Any, Any]):
    """One environment behind the wrappers of a `VecEnv`, which hold state for `count` slots."""

    def __init__(self, env: gymnasium.Env[Any, Any], copier: Copier, count: int) -> None:
        super().__init__(env)
        self._envs = copier.around(_Mirrors(env, count))
        self.observation_space = self._envs.observation_space
        self.action_space = self._envs.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._envs.seed(seed)
        return row_of(self._envs.reset(), 0), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, done, infos = self._envs.step(
            np.array([action] * self._envs.num_envs)
        )
        is_cut = bool(done[0] and infos[0].get("TimeLimit.truncated"))
        return row_of(observations, 0), rewards[0], bool(done[0]) and not is_cut, is_cut, infos[0]


class _Mirrors(vec_env.DummyVecEnv):
    """A `VecEnv` whose slots all show one episode, which the first slot's actions play."""

    def __init__(self, env: gymnasium.Env[Any, Any], count: int) -> None:
        self.envs = [env] * count
        vec_env.VecEnv.__init__(self, count, env.observation_space, env.action_space)

    def reset(self) -> Any:
        observation, info = self.envs[0].reset(seed=self._seeds[0])
        self.reset_infos = [dict(info) for _ in self.envs]
        return stacked([observation] * self.num_envs)

    def step_wait(self) -> Any:
        observation, reward, terminated, truncated, info = self.envs[0].step(self.actions[0])
        info["TimeLimit.truncated"] = truncated and not terminated
        if done := terminated or truncated:
            info["terminal_observation"] = observation
        count = self.num_envs
        rewards, infos = np.full(count, reward, np.float32), [dict(info) for _ in self.envs]
        return stacked([observation] * count), rewards, np.full(count, done), infos
