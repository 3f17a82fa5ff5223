"""The pipeline of a Stable-Baselines3 model that still has its environment.

Only the wrappers listed here are left out. Every other is brought along, or the model is refused.
"""

import functools
import inspect
from collections.abc import Callable
from numbers import Real
from statistics import fmean
from typing import Any

import gymnasium
from gymnasium import wrappers
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

from panda_env.agents.batching import parts_of
from panda_env.agents.learned.model import Model
from panda_env.agents.learned.pipeline import Normalize, Pipeline, Stack, Stage, Transpose, layout
from panda_env.agents.learned.wrapper_copies import RECORDERS, BehindVecWrappers, Copier
from panda_env.agents.provenance import training_entries
from panda_env.engine.observer import Observer
from panda_env.engine.task import Task
from panda_env.env import PandaMazeEnv
from panda_env.errors import InputError
from panda_env.sb3 import WORKERS, NativeVecEnv, Workers

# By their exact class, since a subclass may do more. They change no observation, action or ending.
_HARMLESS = {
    *RECORDERS,
    Monitor,
    wrappers.Autoreset,
    wrappers.ClipReward,
    wrappers.NormalizeReward,
    wrappers.OrderEnforcing,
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


def read_live(name: str, given: Model) -> tuple[Pipeline, dict[str, Any]]:
    """Its pipeline, and metadata on its training mazes. A given `wrapper` replaces the model's."""
    model, base = given.policy, given.policy.env.unwrapped
    chain = _chain(model.env, vec_env.VecEnvWrapper, "venv")
    is_own = [type(each) not in {*_HARMLESS, *_STAGES} for each in chain]
    outer = chain[: is_own.index(True)] if any(is_own) and given.wrapper is None else chain
    task = _task_of(base)
    pipeline = Pipeline(
        {} if task is None else task.observation_arguments,
        stages=[stage for each in reversed(outer) if (stage := _stage(each)) is not None],
        vec_normalize=_vec_normalize(chain),
    )
    if callable(given.wrapper):
        pipeline.wrap = given.wrapper
    else:
        steps = [_gymnasium_wrappers(name, base, pipeline)]
        if len(outer) < len(chain):
            if given.frame_stack is not None or given.normalize is not None:
                raise InputError(f"{name} has wrappers of a VecEnv that are your own: {_ADVICE}")
            copier = _copier(name, chain[len(outer)], base)
            steps.append(lambda env: BehindVecWrappers(env, copier, base.num_envs))
        if wrapping := [step for step in steps if step is not None]:
            pipeline.wrap = lambda env: functools.reduce(
                lambda inner, step: step(inner), wrapping, env
            )
    if pipeline.wrap is not None and task is not None:  # a wrapper may show the reward
        pipeline.arguments["reward"] = task.reward
    return pipeline, _training(model, task, chain)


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


def _gymnasium_wrappers(name: str, base: Any, pipeline: Pipeline) -> Callable[[Any], Any] | None:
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
    outermost, task = kept[0][0], env.task_record
    pipeline.rendering = None if env.render_mode == "human" else env.render_mode, env.show_solution
    copier, space = _copier(name, outermost, env), outermost.observation_space
    is_reshaped = layout(space) != layout(Observer(task).space())

    def wrap(inner: Any) -> Any:
        outer = copier.around(inner)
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
            f"the SubprocVecEnv of {name} is closed, so its wrappers and its `observation` are "
            f"unknown: {_ADVICE}"
        )
    if others := workers.classes - {kind.__name__ for kind in (*_HARMLESS, PandaMazeEnv)}:
        raise InputError(
            f"{name} has {', '.join(sorted(others))} in the processes of a SubprocVecEnv, from "
            f"where nothing can be copied: {_ADVICE}"
        )


def _copier(name: str, outermost: Any, innermost: Any) -> Copier:
    try:
        return Copier(outermost, innermost)
    except Exception as error:  # pickling may raise anything
        raise InputError(f"the wrappers of {name} cannot be copied ({error}): {_ADVICE}") from error


def _training(model: Any, task: Task | None, chain: list[Any]) -> dict[str, Any]:
    """Nothing, unless it has learnt in this environment since it got it."""
    if task is None or model._last_obs is None or not model.num_timesteps:
        return {}
    lengths = [episode["l"] for episode in model.ep_info_buffer or ()] or [task.longest_episode]
    counts = [round(model.num_timesteps / fmean(lengths))]  # of the last `learn` alone
    counts += [each.episode_count for each in chain if isinstance(each, vec_env.VecMonitor)]
    if not getattr(model.env.unwrapped, "closed", False) and all(model.env.env_is_wrapped(Monitor)):
        counts.append(sum(map(len, model.env.env_method("get_episode_lengths"))))
    return training_entries(task.levels, max(counts))
