"""A run's task as plain data. Given mazes are kept exactly, so a run needs their files no more."""

import json
from typing import Any

from panda_env._util.checks import one_of
from panda_env._util.stored_json import shaped
from panda_env.engine.levels import Source
from panda_env.engine.task import RECIPE_OPTIONS, TRAINING_OPTIONS, Task
from panda_env.errors import DamageError, MazeFormatError, NoPathError
from panda_env.mazes.generation.recipe import Recipe, RecipeOptions, stored_recipe
from panda_env.mazes.io.ends import Ends
from panda_env.mazes.io.exact import exact_text, read_exact
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import format_seeds

_PLAIN = ("observation", "max_steps", "max_visits")
_SHAPE = {
    "maze?": dict,
    "mazes?": [{"maze_seeds?": str}],
    "weights?": [float],
    "observation?": str,
}


class TrainingOptions(RecipeOptions, total=False):
    """The arguments of a task that bear on evolution. They mean what they do to the environment."""

    maze: Any
    mazes: Any
    weights: Any
    observation: str | None
    max_steps: int | None
    max_visits: int | None


def task_data(task: Task) -> dict[str, Any]:
    """Beyond the recipe, only what differs from the defaults."""
    levels, usual = task.levels, Task()
    data = levels.recipe.arguments()
    if levels.is_mix:
        data["mazes"] = [_entry_data(source) for source in levels.sources]
    elif levels.maze is not None:
        data["maze"] = _entry_data(levels.sources[0])
    if levels.weights is not None:
        data["weights"] = levels.weights.tolist()
    plain = {name: getattr(task, name) for name in _PLAIN}
    return data | {name: value for name, value in plain.items() if value != getattr(usual, name)}


def stored_task(data: dict[str, Any]) -> Task:
    for key in shaped(data, _SHAPE, "task"):
        one_of("option", key, sorted(TRAINING_OPTIONS))
    rest = {key: value for key, value in data.items() if key not in RECIPE_OPTIONS}
    if "maze" in rest:
        rest["maze"] = _maze(rest["maze"])
    if "mazes" in rest:
        rest["mazes"] = [_maze(each) if "rows" in each else each for each in rest["mazes"]]
    recipe = stored_recipe({key: value for key, value in data.items() if key in RECIPE_OPTIONS})
    try:
        return Task.of(recipe._asdict()).changed(rest)
    except NoPathError as error:
        raise DamageError(str(error)) from None


def version_for(task: dict[str, Any]) -> int:
    """Of a file that holds this `task_data`. Version 1 knows a size, a generator and a braid."""
    return 1 if task.keys() <= Recipe().arguments().keys() else 2


def _entry_data(source: Source) -> dict[str, Any]:
    if source.maze is not None:
        return dict(json.loads(exact_text(source.maze)))
    seeds = {} if source.seeds is None else {"maze_seeds": format_seeds(source.seeds)}
    return source.recipe.arguments() | seeds


def _maze(data: dict[str, Any]) -> Maze:
    try:
        return read_exact(json.dumps(data), Ends(None, ()))
    except MazeFormatError as error:
        raise DamageError(f"one of its mazes cannot be read, as {error}") from None
