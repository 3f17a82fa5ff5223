"""Whether a model is about to get the values that it was trained on.

A saved Stable-Baselines3 model holds no wrapper and no statistics, but it does hold its last
observations: `_last_obs` as it saw them, and `_last_original_obs` from before a `VecNormalize`.
"""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import NormalizeObservation

from panda_env.agents.batching import parts_of
from panda_env.agents.learned.pipeline import IN_PYTHON, Pipeline
from panda_env.engine.sensors import COMPASS, SENSORS, WIDTHS
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.gym_glue.task_holder import TaskHolder

_LEAST_STATISTICS = 1000  # observations
_STATISTICS = f"pass the file that VecNormalize saved as `normalize`{IN_PYTHON}"


def check_actions(name: str, model: Any, pipeline: Pipeline, offered: Any) -> None:
    """`offered` is the action space of its environment, if it has one."""
    if offered is None and pipeline.wrap is not None:
        return
    if model.action_space != (spaces.Discrete(3) if offered is None else offered):
        raise InputError(
            f"{name} plays {model.action_space}, but a panda has {SENSORS} sensors and 3 actions: "
            f"pass the `wrapper` that it was trained under{IN_PYTHON}"
        )


def freeze_statistics(name: str, env: Any) -> None:
    """Keep each `NormalizeObservation` as it is. One that has seen nothing is refused."""
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, NormalizeObservation):
            if env.obs_rms.count < 1:
                raise InputError(
                    f"the NormalizeObservation of {name} is new, and a model does not hold the "
                    "statistics of its training: give the live model with the environment that it "
                    "trained in, or a `wrapper` that sets `obs_rms` to those"
                )
            env.update_running_mean = False
        env = env.env


def check_values(name: str, model: Any, pipeline: Pipeline, env: Any, shown: Any) -> None:
    """`shown` is the space of what the pipeline makes of the observations of `env`."""
    _check_last_observations(name, model, pipeline, env, shown)
    if pipeline.normalizes and getattr(model, "num_timesteps", 0) > 0:
        _refuse_new_statistics(name, pipeline.vec_normalize, model.num_timesteps)


def check_wrapped_values(name: str, model: Any, observations: Iterable[Any], task: Task) -> None:
    """Refuse a model that saw scaled or hidden values, if its wrappers now show only plain ones."""
    last = getattr(model, "_last_obs", None)
    floats = {
        part: values
        for part, values in ({} if last is None else parts_of(last)).items()
        if values.dtype.kind == "f"
    }
    scaled = [p for p, each in floats.items() if (each != 1).all() and (each == 0).mean() < 0.5]
    hidden = [p for p, each in floats.items() if set(np.unique(each)) == {0, 0.5, 1}]
    shown = [parts_of(each) for each in observations] if scaled or hidden else []
    for part in scaled if shown else ():
        if all(np.any(each[part] == 1) for each in shown):
            raise InputError(_other_values(name))
    for part in hidden if shown else ():
        if all(np.isin(each[part], (0, 1)).all() for each in shown):
            _refuse_hidden_cells(name, part or task.observation, task)


def _check_last_observations(
    name: str, model: Any, pipeline: Pipeline, env: Any, shown: Any
) -> None:
    last, original = (getattr(model, key, None) for key in ("_last_obs", "_last_original_obs"))
    is_bare, is_off_policy = isinstance(env, TaskHolder), hasattr(model, "replay_buffer")
    if not is_bare and pipeline.wrap is None:
        return  # the user's own wrappers, in the user's own loop
    if last is None and original is not None:  # `load(env=)` and `set_env` clear the one alone
        if not is_off_policy and pipeline.vec_normalize is None:
            raise InputError(
                f"{name} was trained under VecNormalize, and its environment has none: "
                f"{_STATISTICS}. If that scaled only the rewards, give the path of the .zip"
            )
        if pipeline.normalizes:
            return
        last, original = original, None
    if last is None:
        return
    if is_bare:
        is_raw = _is_raw(name, last, env.task_record)
        if is_raw and pipeline.normalizes:
            raise InputError(f"{name} was not trained on normalised observations: drop `normalize`")
        was_scaled = not is_raw and original is not None
        if was_scaled and is_off_policy:  # whose `original` is always set
            was_scaled = _is_raw(name, original, env.task_record)
    else:  # of what a wrapper shows, only the bounds are known
        is_raw = _within_bounds(last, shown)
        was_scaled = original is not None and (
            _lost_its_ones(original, last)
            or (not is_raw and (not is_off_policy or _within_bounds(original, shown)))
        )
    if pipeline.normalizes:
        return
    if was_scaled:
        raise InputError(
            f"{name} was trained under VecNormalize, whose statistics a model does not hold: "
            + _STATISTICS
        )
    if is_bare and not is_raw:
        raise InputError(_other_values(name))


def _other_values(name: str) -> str:
    return (
        f"{name} was trained on other values than the environment shows: "
        f"pass the `wrapper` or the `normalize` that it was trained under{IN_PYTHON}"
    )


def _refuse_new_statistics(name: str, wrapper: Any, steps: int) -> None:
    """Statistics may have been frozen early in training, but hardly after a few steps."""
    least = max(wrapper.num_envs + 1, min(steps / 2, _LEAST_STATISTICS))
    if all(each.count < least for each in parts_of(wrapper.obs_rms).values()):
        raise InputError(
            f"the VecNormalize of {name} is new, and holds no statistics of its training: "
            + _STATISTICS
        )


def _is_raw(name: str, last: Any, task: Task) -> bool:
    """Walls and marks are 0 or 1, or 0.5 where they are hidden, and hardly ever so once scaled."""
    for part, values in parts_of(last).items():
        observed = part or task.observation
        if observed in WIDTHS:
            values = values.reshape(-1, WIDTHS[observed])[:, :COMPASS]
        if values.dtype.kind != "f" or np.isin(values, (0, 1)).all():
            continue
        if observed in WIDTHS or not np.isin(values, (0, 0.5, 1)).all():
            return False
        _refuse_hidden_cells(name, observed, task)
    return True


def _refuse_hidden_cells(name: str, observed: object, task: Task) -> None:
    if observed == "grid" or (observed == "view" and task.see_through):
        advice = '`observation="map"`' if observed == "grid" else "`see_through` as false"
        raise InputError(f"{name} was trained with hidden cells: pass {advice}")


def _lost_its_ones(original: Any, last: Any) -> bool:
    """Some wall or last action is always exactly 1, and scaled by statistics it never is."""
    pairs = zip(parts_of(original).values(), parts_of(last).values(), strict=False)
    return any(
        after.dtype.kind == "f" and (before == 1).any() and not (after == 1).any()
        for before, after in pairs
    )


def _within_bounds(observations: Any, space: Any) -> bool:
    values = parts_of(observations)
    return all(
        part.low.min() <= values[name].min() and values[name].max() <= part.high.max()
        for name, part in parts_of(space).items()
        if isinstance(part, spaces.Box) and name in values
    )
