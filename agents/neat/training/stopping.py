"""Why a run of evolution ends."""

from collections.abc import Sequence
from typing import Any

from panda_env.agents.neat.training.config import NEAT
from panda_env.agents.neat.training.selection import Validation
from panda_env.agents.neat.training.settings import Settings

History = Sequence[dict[str, Any]]


def stop_reason(settings: Settings, history: History, reached: bool) -> str:
    """Of a run that has ended. `reached` is whether it met its goal or its `fitness_threshold`."""
    if reached and settings.stops_early:
        is_threshold = settings.has_threshold and not has_met_goal(settings, history)
        return "fitness_threshold" if is_threshold else "goal"
    return "generations" if len(history) >= settings.method.generations else "on_generation"


def has_met_goal(settings: Settings, history: History) -> bool:
    method, columns = settings.method, [f"validation_{name}" for name in Validation._fields]
    return any(Validation(*map(row.__getitem__, columns)).meets_goal(method) for row in history)


def explanation(reason: str, settings: Settings) -> str:
    method, neat = settings.method, settings.sections[NEAT]
    causes = {
        "generations": "its last generation was played",
        "goal": f"a champion met the goal of {method.goal_success:.1%} at {method.goal_ratio:g} ×",
        "fitness_threshold": (
            f"the {neat['fitness_criterion']} of the summed fitness reached the config's "
            f"fitness_threshold of {neat['fitness_threshold']}"
        ),
        "on_generation": "on_generation returned True",
    }
    return f"The run ended because {causes[reason]}."
