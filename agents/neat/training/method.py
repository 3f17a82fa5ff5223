"""Our own part of a config: the recipe that is laid over plain NEAT."""

import math
from dataclasses import dataclass, fields
from typing import Any

from panda_env._util.checks import one_of
from panda_env.agents.neat.training.config_keys import OURS, refuse_unknown
from panda_env.errors import DamageError, InputError


@dataclass(frozen=True)
class Method:
    """The `[PandaMaze]` section, which docs/training.md explains key by key."""

    generations: int
    train_seeds: str
    mazes_per_generation: int
    efficiency_power: float
    failure_cost: float
    warm_up: int
    maze_sharing: float
    species_target: int
    weight_step: float
    hide_compass: bool
    validate_every: int
    restart_after: int
    choose_on_validation: bool
    efficiency_first: bool
    goal_success: float
    goal_ratio: float

    @classmethod
    def of(cls, section: dict[str, str]) -> "Method":
        refuse_unknown(f"key of [{OURS}]", section, [key.name for key in fields(cls)])
        if missing := [key.name for key in fields(cls) if key.name not in section]:
            raise DamageError(f"{missing[0]!r} is missing from [{OURS}]")
        return cls(*(parsed(key.name, key.type, section[key.name]) for key in fields(cls)))


def parsed(name: str, kind: Any, text: str) -> Any:
    if kind is str:
        return text.lower()
    if kind is bool:
        return one_of(name, text.lower(), ["true", "false", "1", "0"]) in ("true", "1")
    try:
        if 0 <= kind(text) < math.inf:
            return kind(text)
    except ValueError:
        pass
    raise InputError(
        f"{name} must be a {'whole ' * (kind is int)}number of at least 0, not {text!r}"
    )
