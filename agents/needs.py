"""Which observation an agent needs, and whether an environment shows it."""

import json
from typing import Any

import numpy as np

from panda_env.agents.base import Agent
from panda_env.agents.batching import EnvReader, space_of
from panda_env.errors import InputError

Observed = str | tuple[str, ...]


def needed_observation(policy: object) -> Observed | None:
    """What its attribute `observation` names, unless that is missing or holds something else."""
    named = getattr(policy, "observation", None)
    if isinstance(named, list | tuple) and named and all(isinstance(each, str) for each in named):
        return tuple(sorted(named))
    return named if isinstance(named, str) else None


def check_observation(name: str, agent: Agent, env: Any) -> None:
    needed = needed_observation(agent)
    if needed is None or not hasattr(env, "unwrapped") or space_of(env) != space_of(env.unwrapped):
        return  # what a wrapper makes of the observation cannot be known
    try:
        observed = EnvReader(env).read("observed", np.zeros(1, np.int64))[0]
    except AttributeError:  # an environment of the user's own
        return
    if needed != observed:
        raise InputError(
            f"the agent {name} needs another observation than {json.dumps(observed)}: "
            f"make its environment with observation={json.dumps(needed)}"
        )
