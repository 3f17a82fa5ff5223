"""Which observation an agent needs, and whether an environment shows it."""

import json
from typing import Any

from gymnasium import spaces

from panda_env.agents.adapters import Predictor
from panda_env.agents.base import Agent, space_of
from panda_env.agents.env_reader import EnvReader
from panda_env.errors import InputError

Observed = str | tuple[str, ...]


def needed_observation(policy: object) -> Observed | None:
    """What its attribute `observation` names, unless that is missing or holds something else."""
    named = getattr(policy, "observation", None)
    if isinstance(named, list | tuple) and named and all(isinstance(each, str) for each in named):
        return tuple(sorted(named))
    return named if isinstance(named, str) else None


def check_observation(name: str, agent: Agent, env: Any) -> None:
    if isinstance(agent, Predictor) and hasattr(agent.model, "policy"):
        wanted, shown = space_of(agent.model), space_of(env)
        if wanted is not None and shown is not None and _layout(wanted) != _layout(shown):
            raise InputError(
                f"{name} was trained on observations of {_describe(wanted)}, but would get "
                f"{_describe(shown)}: pass the `observation` and the size that it was trained with"
            )
    needed = needed_observation(agent)
    if needed is None or not hasattr(env, "unwrapped") or space_of(env) != space_of(env.unwrapped):
        return  # what a wrapper makes of the observation cannot be known
    try:
        observed = EnvReader(env).read("observed")
    except AttributeError:  # an environment of the user's own
        return
    if needed != observed:
        raise InputError(
            f"the agent {name} needs another observation than {json.dumps(observed)}: "
            f"make its environment with observation={json.dumps(needed)}"
        )


def _layout(space: spaces.Space[Any]) -> object:
    """Stable-Baselines3 moves a picture's channels to the front, so axes may be in any order."""
    if isinstance(space, spaces.Dict):
        return {name: _layout(part) for name, part in space.items()}
    return getattr(space, "n", None), sorted(space.shape or ())


def _describe(space: spaces.Space[Any]) -> str:
    if isinstance(space, spaces.Dict):
        return " and ".join(f"{name} of {_describe(part)}" for name, part in space.items())
    return f"the shape {space.shape}" if space.shape else str(space)
