"""Whether a Stable-Baselines3 model is about to get the values that it was trained on.

A saved model holds no wrapper and no statistics, but it does hold its last observations.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from panda_env.agents.learned.pipeline import Pipeline, Space, describe, layout
from panda_env.engine.sensors import COMPASS, WIDTHS
from panda_env.errors import InputError
from panda_env.gym_glue.task_holder import TaskHolder

_IN_PYTHON = " (in Python, to panda_env.agents.Model)"


def check_values(name: str, model: Any, pipeline: Pipeline, env: Any, shown: Space) -> None:
    """`shown` is the space of what the pipeline makes of the observations of `env`."""
    if layout(wanted := model.observation_space) != layout(shown):
        raise InputError(
            f"{name} was trained on observations of {describe(wanted)}, but would get "
            f"{describe(shown)}: pass the `observation` and the size that it was trained with, "
            f"or its `frame_stack` or `wrapper`{_IN_PYTHON}"
        )
    if (last := getattr(model, "_last_obs", None)) is None:
        return
    if isinstance(env, TaskHolder):
        is_raw = _is_raw(name, last, env.observation_arguments)
        if is_raw and pipeline.normalizes:
            raise InputError(f"{name} was not trained on normalised observations: drop `normalize`")
    else:  # of what a wrapper shows, only the bounds are known
        is_raw = pipeline.wrap is None or all(_within_bounds(last, shown))
    if is_raw or pipeline.normalizes:
        return
    if model._last_original_obs is not None:
        raise InputError(
            f"{name} was trained under VecNormalize, whose statistics a model does not hold: "
            f"pass the file that VecNormalize saved as `normalize`{_IN_PYTHON}"
        )
    if pipeline.wrap is None:
        raise InputError(
            f"{name} was trained on other values than the environment shows: "
            f"pass the `wrapper` or the `normalize` that it was trained under{_IN_PYTHON}"
        )


def _is_raw(name: str, last: Any, arguments: dict[str, Any]) -> bool:
    """Walls and marks are 0 or 1, or 0.5 where they are hidden, and hardly ever so once scaled."""
    for observed, values in (last if isinstance(last, dict) else {"": last}).items():
        observed = observed or arguments["observation"]
        if observed in WIDTHS:
            values = values.reshape(-1, WIDTHS[observed])[:, :COMPASS]
        if values.dtype.kind != "f" or np.isin(values, (0, 1)).all():
            continue
        if observed in WIDTHS or not np.isin(values, (0, 0.5, 1)).all():
            return False
        if observed == "grid" or (observed == "view" and arguments["see_through"]):
            advice = '`observation="map"`' if observed == "grid" else "`see_through` as false"
            raise InputError(f"{name} was trained with hidden cells: pass {advice}")
    return True


def _within_bounds(last: Any, space: Space) -> Iterator[bool]:
    if isinstance(space, spaces.Dict):
        for name, part in space.items():
            yield from _within_bounds(last[name], part)
    elif isinstance(space, spaces.Box):
        yield bool(space.low.min() <= last.min() and last.max() <= space.high.max())
