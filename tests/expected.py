"""What the plain rules expect of a task from `strategies`."""

import numpy as np

from panda_env import Maze, generate
from panda_env.engine import reference as plain
from panda_env.engine.observations import OBSERVATIONS


def sources(task):
    entries = task.get("mazes") or [task.get("maze") or task]
    return [(each, getattr(each, "shape", None) or each["size"]) for each in entries]


def maze_of(task, info):
    """The maze that `info` names, made apart from the environment."""
    entry = sources(task)[info.get("maze_index", 0)][0]
    if isinstance(entry, Maze):
        assert info["maze_seed"] == -1
        return entry
    assert int(info["maze_seed"]) in entry.get("maze_seeds", range(2**53))
    recipe = {key: entry[key] for key in ("size", "generator", "braid", "ends")}
    return generate(seed=info["maze_seed"], **recipe)


def expected_observation(episode, name, task, sight):
    if not isinstance(name, str):
        return {each: expected_observation(episode, each, task, sight) for each in name}
    frame = sight.get("max_size") or np.max([shape for _, shape in sources(task)], axis=0)
    if name == "view":
        return plain.view(episode, sight["view_size"], sight["see_through"])
    if name == "image":
        return plain.image(episode, sight["view_size"])
    if name == "pixels":
        squares = np.max([squares_of(*each, sight) for each in sources(task)], axis=0)
        scale = max(2, -(-64 // min(squares)))
        return plain.pixels(episode, tuple(squares * scale), scale)
    if OBSERVATIONS[name].is_framed:
        return getattr(plain, name)(episode, tuple(frame))
    return getattr(plain, name)(episode)


def squares_of(entry, shape, sight):
    is_given = isinstance(entry, Maze)
    is_thin = entry.to_grid().shape != entry.shape if is_given else entry["generator"] != "blocks"
    return np.array(sight.get("max_size", shape)) * (1 + is_thin) + is_thin
