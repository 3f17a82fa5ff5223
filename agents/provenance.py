"""What a learner's metadata says of the mazes that it was trained and chosen on."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.compiled import Array
from panda_env._util.stored_json import shaped
from panda_env.agents.base import Agent, BuiltInAgent
from panda_env.engine.levels import Levels
from panda_env.mazes.generation.recipe import Recipe, stored_recipe
from panda_env.mazes.maze import Maze, cell_bytes
from panda_env.mazes.seeds import as_seeds, format_seeds

_USES = ("trained", "chosen")
_GENERATED = {"task": dict, "seeds": str}
_ENDLESS = {"task": dict, "episodes": int}
_GIVEN = {"size": [int, int], "layouts": [str]}


class SeenMazes(NamedTuple):
    use: str  # "trained" or "chosen"
    recipe: Recipe
    seeds: Sequence[int]


class SeenLayouts(NamedTuple):
    """Given mazes of one shape."""

    use: str
    shape: tuple[int, int]
    digests: frozenset[str]


class SeenEndless(NamedTuple):
    """Mazes that were drawn anew for each episode, and whose seeds were not kept."""

    recipe: Recipe
    episodes: int


Seen = SeenMazes | SeenLayouts | SeenEndless


def layout_digest(cells: Array) -> str:
    return hashlib.sha256(cells.tobytes()).hexdigest()[:16]


def seeds_entry(recipe: Recipe, seeds: Sequence[int]) -> dict[str, Any]:
    return {"task": recipe.arguments(), "seeds": format_seeds(seeds)}


def given_entries(mazes: Sequence[Maze]) -> list[dict[str, Any]]:
    digests: dict[tuple[int, int], list[str]] = {}
    for maze in mazes:
        digests.setdefault(maze.shape, []).append(layout_digest(cell_bytes(maze)))
    return [{"size": list(shape), "layouts": own} for shape, own in digests.items()]


def training_entries(levels: Levels, episodes: int) -> dict[str, Any]:
    """The metadata of a learner that played this many episodes, each in a maze drawn from these."""
    weights = levels.weights if levels.is_mix else None
    shares = np.ones(len(levels.sources)) if weights is None else weights / weights.max()
    counts = np.ceil(episodes * shares / shares.sum()).astype(int).tolist()
    played = [(each, count) for each, count in zip(levels.sources, counts, strict=True) if count]
    generated = [seeds_entry(each.recipe, each.seeds) for each, _ in played if each.seeds]
    return {
        "trained_on": generated + given_entries([each.maze for each, _ in played if each.maze]),
        "endless": [
            {"task": each.recipe.arguments(), "episodes": count}
            for each, count in played
            if not each.maze_count
        ],
    }


class Learner(BuiltInAgent):
    """An agent that was trained, and whose `metadata` says on what."""

    metadata: dict[str, Any]


def seen_mazes(agent: Agent) -> list[SeenMazes]:
    return [each for each in _seen_by(agent) if isinstance(each, SeenMazes)]


def seen_layouts(agent: Agent) -> list[SeenLayouts]:
    return [each for each in _seen_by(agent) if isinstance(each, SeenLayouts)]


def seen_endless(agent: Agent) -> list[SeenEndless]:
    return [each for each in _seen_by(agent) if isinstance(each, SeenEndless)]


def _seen_by(agent: Agent) -> list[Seen]:
    return seen_in(agent.metadata["panda_maze"]) if isinstance(agent, Learner) else []


def seen_in(ours: dict[str, Any]) -> list[Seen]:
    """`ours` is the metadata's `panda_maze`."""
    shaped(ours, {f"{use}_on?": [dict] for use in _USES} | {"endless?": [_ENDLESS]}, "panda_maze")
    known = (_seen(use, entry) for use in _USES for entry in ours.get(f"{use}_on", []))
    endless = ours.get("endless", [])
    return [
        *known,
        *(SeenEndless(stored_recipe(each["task"]), each["episodes"]) for each in endless),
    ]


def _seen(use: str, entry: dict[str, Any]) -> SeenMazes | SeenLayouts:
    shaped(entry, _GIVEN if "layouts" in entry else _GENERATED, f"panda_maze.{use}_on")
    if "layouts" in entry:
        return SeenLayouts(use, tuple(entry["size"]), frozenset(entry["layouts"]))
    return SeenMazes(use, stored_recipe(entry["task"]), as_seeds(entry["seeds"]))
