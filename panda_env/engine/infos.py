"""The `info` of a batch, in the form of Gymnasium's vector environments."""

from typing import Any

import numpy as np

from panda_env._util.jit import Array
from panda_env.engine.state import Slots
from panda_env.engine.step import (
    FITNESS,
    IS_SUCCESS,
    MAZE_SEED,
    MIN_ACTIONS,
    PLAYED,
    STEPS,
    TRIAL,
    TRIAL_ENDED,
    StepOutput,
)


def batch_info(output: StepOutput, slots: Slots, masks: Array) -> dict[str, Any]:
    """`masks` has a row for each key, of the slots that have a value."""
    _, counts, scores, flags, _ = output
    info = {
        "maze_seed": counts[MAZE_SEED],
        "_maze_seed": masks[0],
        "min_actions": counts[MIN_ACTIONS],
        "_min_actions": masks[1],
        "steps": counts[STEPS],
        "_steps": masks[2],
        "fitness": scores[FITNESS],
        "_fitness": masks[3],
        "is_success": flags[IS_SUCCESS],
        "_is_success": masks[4],
    }
    if not slots.has_more_info:
        return info
    if slots.sampler.is_mix:
        info["maze_index"] = slots.field("entry") * masks[0].astype(np.int64)
        info["_maze_index"] = masks[0].copy()
    if slots.rules.trials > 1:
        info["trial"], info["_trial"] = counts[TRIAL], masks[0].copy()
        info["trial_ended"], info["_trial_ended"] = flags[TRIAL_ENDED], masks[0].copy()
    if slots.rules.slip:
        info["played_action"], info["_played_action"] = counts[PLAYED], masks[0].copy()
    return info


def masked_info(output: StepOutput, slots: Slots, mask: Array) -> dict[str, Any]:
    """Info with zeros outside the mask, as Gymnasium leaves the slots that have none."""
    sensors, counts, scores, flags, limit = output
    masked = StepOutput(sensors, counts * mask, np.where(mask, scores, 0.0), flags & mask, limit)
    return batch_info(masked, slots, np.tile(mask, (5, 1)))


def final_info(output: StepOutput, slots: Slots, ended: Array, last: list[Any]) -> dict[str, Any]:
    """What a same-step autoreset adds. `last` has the observations of the slots that ended."""
    observations = np.full(len(ended), None, object)
    observations[ended] = np.fromiter(last, object, len(last))
    return {
        "final_obs": observations,
        "_final_obs": ended.copy(),
        "final_info": masked_info(output, slots, ended),
        "_final_info": ended.copy(),
    }
