"""A maze as text, two characters a square."""

from collections.abc import Sequence

import numpy as np

from panda_env.engine.rules import ENDED_BY_WRAPPER, LOOPED, OUT, TIMED_OUT
from panda_env.mazes.cells import Pose, Position
from panda_env.mazes.maze import Maze, best_way, has_thin_walls, walled_grid

_ENDINGS = {
    OUT: " · out",
    LOOPED: " · looped",
    TIMED_OUT: " · out of time",
    ENDED_BY_WRAPPER: " · ended by wrapper",
}
_PANDAS = ("^^", ">>", "vv", "<<")


def caption(maze: Maze, steps: int, outcome: int) -> str:
    actions = f"{steps:,} action{'s' * (steps != 1)}"
    return f"{actions} · minimum {maze.min_actions:,}{_ENDINGS.get(outcome, '')}"


def route_text(maze: Maze, path: Sequence[Position]) -> str:
    return _text(maze, [(path, "• ")], [])


def scene_text(maze: Maze, poses: Sequence[Pose], show_solution: bool) -> str:
    best = best_way(maze).tolist() if show_solution else []
    paths = [(best, "· "), ([pose[:2] for pose in poses], "• ")]
    return _text(maze, paths, [(poses[-1][:2], _PANDAS[poses[-1][2]])])


def _text(
    maze: Maze,
    paths: Sequence[tuple[Sequence[Position], str]],
    marks: Sequence[tuple[Position, str]],
) -> str:
    squares, thin = np.array(["  ", "██"])[walled_grid(maze)], int(has_thin_walls(maze))
    for path, symbol in paths:
        points = np.array(path, int).reshape(-1, 2) * (1 + thin) + thin
        squares[tuple(points.T)] = symbol
        if thin:
            squares[tuple((points[1:] + points[:-1]).T // 2)] = symbol
    for (row, col), symbol in [(maze.start, "S "), *((goal, "G ") for goal in maze.goals), *marks]:
        squares[row * (1 + thin) + thin, col * (1 + thin) + thin] = symbol
    return "\n".join("".join(row).rstrip() for row in squares.tolist())
