"""The transition table of a task that is a small, fully observed Markov decision process."""

import numpy as np

from panda_env.engine.reference import has_door, move
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.mazes.maze import Maze

MAX_CELLS = 250_000

Table = dict[int, dict[int, list[tuple[float, int, float, bool]]]]


class NoTableError(InputError, AttributeError):
    """Also an `AttributeError`, so that `hasattr(env, "P")` answers."""


def transition_table(task: Task, frame: tuple[int, int]) -> Table:
    """`table[pose][action]` lists `(probability, next pose, reward, terminated)`, as in FrozenLake.

    With slip, the agent's own action comes first, and each of the others follows.
    """
    maze, actions = _only_maze(task, frame), range(task.num_actions)
    (rows, cols), headings = maze.shape, 1 if task.has_moves else 4
    ends_on_goal, by_chance = not has_door(maze), task.slip / len(actions)
    table: Table = {}
    for state, (row, col, heading) in enumerate(np.ndindex(*frame, headings)):
        is_played = row < rows and col < cols and not maze.blocked[row, col]
        if not is_played or (ends_on_goal and maze.distances[row, col] == 0):
            table[state] = {action: [(1.0, state, 0.0, True)] for action in actions}
            continue
        results = []
        for action in actions:
            (to_row, to_col, facing), out = move(maze, (row, col, heading), action, task.has_moves)
            reward = float(out) if task.reward == "goal" else -1.0
            results.append(((to_row * frame[1] + to_col) * headings + facing, reward, out))
        table[state] = {
            action: [(1 - task.slip + by_chance, *results[action])]
            + [(by_chance, *results[other]) for other in actions if task.slip and other != action]
            for action in actions
        }
    return table


def _only_maze(task: Task, frame: tuple[int, int]) -> Maze:
    source, *others = task.sources
    needs = {
        "one maze": not others and source.maze_count == 1,
        'observation="pose"': task.observation == "pose",
        "one trial": task.trials == 1,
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
