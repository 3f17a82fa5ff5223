"""PandaMaze: a maze environment for reinforcement learning. Importing it registers the tasks."""

from typing import Any

import gymnasium

from panda_env.errors import MazeFormatError, NoPathError
from panda_env.mazes.generation.recipe import generate
from panda_env.mazes.io.loading import load_maze
from panda_env.mazes.maze import Maze
from panda_env.mazes.route import Route, solve
from panda_env.mazes.seeds import TEST_SEEDS, TRAIN_SEEDS, VALIDATION_SEEDS
from panda_env.render.still import draw

__all__ = [
    "TEST_SEEDS",
    "TRAIN_SEEDS",
    "VALIDATION_SEEDS",
    "Maze",
    "MazeFormatError",
    "NoPathError",
    "Route",
    "draw",
    "generate",
    "load_maze",
    "solve",
]

_TASKS: dict[str, dict[str, Any]] = {
    "PandaMaze-v0": {},
    "PandaMaze-Wilson-v0": {"generator": "wilson"},
    "PandaMaze-Braided-v0": {"generator": "wilson", "braid": 0.5},
}

for _id, _arguments in _TASKS.items():
    # The environment enforces call order and its own time limit, so it needs no wrapper.
    gymnasium.register(
        _id,
        entry_point="panda_env.env:PandaMazeEnv",
        vector_entry_point="panda_env.vector:PandaMazeVectorEnv",
        kwargs=_arguments,
        order_enforce=False,
        disable_env_checker=True,
    )
