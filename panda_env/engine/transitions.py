"""The transition table of a task that is a small, fully observed Markov decision process."""

import numpy as np

from panda_env.engine.reference import move
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.mazes.cells import EAST
from panda_env.mazes.maze import Maze

MAX_CELLS = 250_000

Table = dict[int, dict[int, list[tuple[float, int, float, bool]]]]


class NoTableError(InputError, AttributeError):
    """Also an `AttributeError`, so that `hasattr(env, "P")` answers."""


def transition_table(task: Task, frame: tuple[int, int]) -> Table:
    """`table[pose][action]` is `[(1.0, next pose, reward, terminated)]`, as in FrozenLake."""
    maze = _only_maze(task, frame)
    (rows, cols), has_door = maze.shape, not maze.walls[-1, -1, EAST]
    table: Table = {}
    for state, (row, col, heading) in enumerate(np.ndindex(*frame, 4)):
        is_played = row < rows and col < cols and not maze.blocked[row, col]
        if not is_played or (not has_door and maze.distances[row, col] == 0):
            table[state] = {action: [(1.0, state, 0.0, True)] for action in range(3)}
            continue
        table[state] = {}
        for action in range(3):
            (to_row, to_col, facing), is_out = move(maze, (row, col, heading), action)
            reward = float(is_out) if task.reward == "goal" else -1.0
            table[state][action] = [
                (1.0, (to_row * frame[1] + to_col) * 4 + facing, reward, is_out)
            ]
    return table


def _only_maze(task: Task, frame: tuple[int, int]) -> Maze:
    source, *others = task.sources
    needs = {
        "one maze": not others and source.maze_count == 1,
        'observation="pose"': task.observation == "pose",
        "max_visits=None": task.max_visits is None,
        'the reward "steps" or "goal"': task.reward in ("steps", "goal"),
        f"at most {MAX_CELLS:,} cells": frame[0] * frame[1] <= MAX_CELLS,
    }
    if missing := [need for need, is_met in needs.items() if not is_met]:
        raise NoTableError(
            f"this task has no transition table P: it needs {', and '.join(missing)}, "
            "as PandaMaze-Tabular-v0 has"
        )
    return source.maze or source.recipe.maze((source.seeds or ())[0])
