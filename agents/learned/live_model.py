"""The pipeline of a Stable-Baselines3 model that still has its environment.

Only the wrappers in `_HARMLESS` are left out. Every other is copied, or the model is refused.
"""

import inspect
import io
import pickle
from collections.abc import Callable
from numbers import Real
from statistics import fmean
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

from panda_env.agents.batching import layout, parts_of, row_of, stacked
from panda_env.agents.learned.model import Model
from panda_env.agents.learned.pipeline import Normalize, Pipeline, Stack, Stage, Transpose
from panda_env.agents.splits import training_entries
from panda_env.engine.observer import Observer
from panda_env.engine.task import Task
from panda_env.env import PandaMazeEnv, RulesTimeLimit
from panda_env.errors import InputError, option
from panda_env.sb3 import WORKERS, NativeVecEnv, Workers

Wrap = Callable[[Any], Any]

# No copy has these, as it would write over the training's files or open a window.
_RECORDERS = (
    wrappers.HumanRendering,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    vec_env.VecVideoRecorder,
)
# By their exact class, since a subclass may do more. They change no observation, action or ending.
_HARMLESS = {
    *_RECORDERS,
    Monitor,
    wrappers.Autoreset,
    wrappers.ClipReward,
    wrappers.NormalizeReward,
    wrappers.OrderEnforcing,
    RulesTimeLimit,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.TransformReward,
    vec_env.VecCheckNan,
    vec_env.VecMonitor,
}
_STAGES = (vec_env.VecNormalize, vec_env.VecFrameStack, vec_env.VecTransposeImage)
_ADVICE = (
    "give it as Model(model, wrapper=...), with a function that wraps an environment as in "
    "training; for no wrappers, that is `lambda env: env`"
)
_SHARED = (type, ModuleType, BaseAlgorithm, EnvSpec)  # a copy refers to these, not to their copies


def read_live(name: str, given: Model) -> tuple[Pipeline, dict[str, Any]]:
    """Its pipeline, and metadata on its training mazes. A given `wrapper` replaces the model's."""
    model, base = given.policy, given.policy.env.unwrapped
    chain = _chain(model.env, vec_env.VecEnvWrapper, "venv")
    is_own = [type(each) not in {*_HARMLESS, *_STAGES} for each in chain]
    outer = chain[: is_own.index(True)] if any(is_own) and given.wrapper is None else chain
    task = _task_of(base)
    pipeline = Pipeline(
        {} if task is None else task.observation_options,
        stages=[stage for each in reversed(outer) if (stage := _stage(each)) is not None],
        vec_normalize=_vec_normalize(chain),
    )
    if callable(given.wrapper):
        pipeline.wrap = given.wrapper
    else:
        pipeline.wrap = wrap = _gymnasium_wrappers(name, base, pipeline)
        if len(outer) < len(chain):
            if given.frame_stack is not None or given.normalize is not None:
                raise InputError(f"{name} has wrappers of a VecEnv that are your own: {_ADVICE}")
            wrap_vec, pipeline.copied = _copier(name, chain[len(outer)], base), frozenset()
            pipeline.wrap = lambda env: _BehindVecWrappers(
                wrap(env) if wrap else env, wrap_vec, base.num_envs
            )
    if pipeline.wrap is not None and task is not None:  # a wrapper may show the reward
        pipeline.arguments["reward"] = task.reward
    return pipeline, _training_metadata(model, task, chain)


def _chain(env: Any, kind: type, inner: str) -> list[Any]:
    """The wrappers, from the outside in."""
    return [env, *_chain(getattr(env, inner), kind, inner)] if isinstance(env, kind) else []


def _workers(base: Any) -> Workers | None:
    return WORKERS.get(base) if base.closed else Workers.ask(base)


def _task_of(base: Any) -> Task | None:
    if isinstance(base, vec_env.SubprocVecEnv):
        return None if (workers := _workers(base)) is None else workers.task
    is_known = isinstance(base, vec_env.DummyVecEnv | NativeVecEnv) and base.has_attr("task_record")
    return base.get_attr("task_record", 0)[0] if is_known else None


def _vec_normalize(chain: list[Any]) -> Any:
    found = [each for each in chain if isinstance(each, vec_env.VecNormalize)]
    return max(found, key=lambda each: each.norm_obs, default=None)


def _stage(wrapper: Any) -> Stage | None:
    if isinstance(wrapper, vec_env.VecNormalize) and wrapper.norm_obs:
        return Normalize(wrapper)
    if isinstance(wrapper, vec_env.VecFrameStack):
        whole = wrapper.stacked_obs
        parts = parts_of(getattr(whole, "sub_stacked_observations", whole))
        return Stack(whole.n_stack, {name: part.channels_first for name, part in parts.items()})
    if isinstance(wrapper, vec_env.VecTransposeImage) and not wrapper.skip:
        return Transpose()
    return None


def _gymnasium_wrappers(name: str, base: Any, pipeline: Pipeline) -> Wrap | None:
    """What puts copies of them round another environment. The pipeline gains what they may read."""
    if type(base) is NativeVecEnv:
        return None
    if type(base) is vec_env.SubprocVecEnv:
        _refuse_wrappers_in_workers(name, _workers(base))
        return None
    if type(base) is not vec_env.DummyVecEnv:
        raise InputError(f"the wrappers in {name}'s {type(base).__name__} are unknown: {_ADVICE}")
    chains = [_chain(env, gymnasium.Wrapper, "env") for env in base.envs]
    kept = [[each for each in chain if not _is_harmless(each)] for chain in chains]
    if len({tuple(map(_settings, each)) for each in kept}) > 1:
        raise InputError(f"the environments of {name} have different wrappers: {_ADVICE}")
    env: Any = base.envs[0].unwrapped
    if any(getattr(type(env), key) is not getattr(PandaMazeEnv, key) for key in ("reset", "step")):
        raise InputError(f"{name} was trained in a {type(env).__name__} of your own: {_ADVICE}")
    if not kept[0]:
        return None
    outermost, task, pipeline.copied = kept[0][0], env.task_record, frozenset(map(type, kept[0]))
    pipeline.rendering = None if env.render_mode == "human" else env.render_mode, env.show_solution
    around, space = _copier(name, outermost, env), outermost.observation_space
    is_reshaped = layout(space) != layout(Observer(task).space())

    def wrap(inner: Any) -> Any:
        outer = around(inner.unwrapped)
        if is_reshaped:  # some wrappers set their space on what they wrap, which is not copied
            outer.observation_space = space
        return outer

    return wrap


def _settings(wrapper: Any) -> tuple[Any, ...]:
    """Its class, and the numbers that it keeps under the names of its arguments."""
    names = [name for name in inspect.signature(type(wrapper)).parameters if "seed" not in name]
    values = [vars(wrapper).get(name, vars(wrapper).get(f"_{name}")) for name in names]
    return type(wrapper), *(value for value in values if isinstance(value, Real))


def _is_harmless(wrapper: Any) -> bool:
    kind = type(wrapper)
    is_plain = kind.step is gymnasium.RewardWrapper.step and kind.reset is gymnasium.Wrapper.reset
    return kind in _HARMLESS or (is_plain and not hasattr(kind, "action_masks"))


def _refuse_wrappers_in_workers(name: str, workers: Workers | None) -> None:
    if workers is None:
        raise InputError(
            f"the SubprocVecEnv of {name} is closed, so its wrappers and its "
            f"{option('observation')} are unknown: {_ADVICE}"
        )
    if others := workers.classes - {kind.__name__ for kind in (*_HARMLESS, PandaMazeEnv)}:
        raise InputError(
            f"{name} has {', '.join(sorted(others))} in the processes of a SubprocVecEnv, from "
            f"where nothing can be copied: {_ADVICE}"
        )


def _training_metadata(model: Any, task: Task | None, chain: list[Any]) -> dict[str, Any]:
    """Its training mazes. Empty, unless it has trained since it got this environment."""
    if task is None or model._last_obs is None or not model.num_timesteps:  # noqa: SLF001
        return {}
    lengths = [episode["l"] for episode in model.ep_info_buffer or ()] or [task.longest_episode]
    counts = [round(model.num_timesteps / fmean(lengths))]  # of the last `learn` alone
    counts += [each.episode_count for each in chain if isinstance(each, vec_env.VecMonitor)]
    if not getattr(model.env.unwrapped, "closed", False) and all(model.env.env_is_wrapped(Monitor)):
        counts.append(sum(map(len, model.env.env_method("get_episode_lengths"))))
    return training_entries(task, max(counts))


def _copier(name: str, outermost: Any, innermost: Any) -> Wrap:
    """What puts the wrappers above `innermost`, as they are now, round another environment.

    Pickling, unlike `deepcopy`, also reaches a function that closes over the environment.
    """
    pickler = _Pickler(file := io.BytesIO(), innermost)
    try:
        pickler.dump(outermost)
    except Exception as error:  # pickling may raise anything
        raise InputError(f"the wrappers of {name} cannot be copied ({error}): {_ADVICE}") from error
    pickled, shared = file.getvalue(), pickler.shared[1:]
    return lambda env: _Unpickler(io.BytesIO(pickled), [env, *shared]).load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, innermost: Any) -> None:
        super().__init__(file)
        self.shared = [innermost]

    def persistent_id(self, value: Any) -> int | None:
        if value is self.shared[0]:
            return 0
        if not isinstance(value, _SHARED):
            return None
        self.shared.append(value)
        return len(self.shared) - 1

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind in _RECORDERS:
            return _same, (value.env,)
        # Anew and without their files. A wrapper further out may read what they add to `info`.
        if kind is Monitor:
            return Monitor, (value.env,)
        if kind is vec_env.VecMonitor:
            return vec_env.VecMonitor, (value.venv,)
        if isinstance(value, vec_env.VecEnvWrapper):  # whose `__getattr__` fails on an empty one
            state: dict[str, Any] = vars(value) | {"class_attributes": {}}
            return object.__new__, (kind,), state, None, None, _fill_vec_wrapper
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: list[Any]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, index: int) -> Any:
        return self._shared[index]


def _same(value: Any) -> Any:
    return value


def _fill_vec_wrapper(wrapper: Any, state: dict[str, Any]) -> None:
    vars(wrapper).update(state, class_attributes=dict(inspect.getmembers(type(wrapper))))
    if isinstance(wrapper, vec_env.VecNormalize):
        wrapper.training = False


class _BehindVecWrappers(gymnasium.Wrapper[Any, Any, Any, Any]):
    """One environment behind the wrappers of a `VecEnv`, which hold state for `count` slots."""

    def __init__(self, env: gymnasium.Env[Any, Any], wrap_vec: Wrap, count: int) -> None:
        super().__init__(env)
        self._envs = wrap_vec(_Mirrors(env, count))
        self.observation_space = self._envs.observation_space
        self.action_space = self._envs.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._envs.seed(seed)
        return row_of(self._envs.reset(), 0), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, done, infos = self._envs.step(
            np.array([action] * self._envs.num_envs)
        )
        truncated = bool(done[0] and infos[0].get("TimeLimit.truncated"))
        return (
            row_of(observations, 0),
            rewards[0],
            bool(done[0]) and not truncated,
            truncated,
            infos[0],
        )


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
