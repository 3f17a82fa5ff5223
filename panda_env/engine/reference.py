"""The rules of PandaMaze in plain Python. This is their specification.

The kernels, the web page and the JAX environment are all tested against it, step for step.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from panda_env.mazes.cells import EAST, Pose, Position
from panda_env.mazes.maze import Maze, distances_from

FORWARD, LEFT, RIGHT = range(3)
TURNS = (0, -1, 1)  # quarter turns clockwise, by action
GAZES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # one cell north, east, south and west


def move(maze: Maze, pose: Pose, action: int) -> tuple[Pose, bool]:
    """The pose after an action, and whether the action went out."""
    row, col, heading = pose
    if action != FORWARD or maze.walls[row, col, heading]:
        return (row, col, (heading + TURNS[action]) % 4), False
    row, col = row + GAZES[heading][0], col + GAZES[heading][1]
    if col == maze.shape[1]:  # through the door, and the panda stays on the exit cell
        return pose, True
    has_door = not maze.walls[-1, -1, EAST]
    return (row, col, heading), not has_door and (row, col) in maze.goals


def poses_after(maze: Maze, actions: Iterable[int]) -> list[Pose]:
    """The starting pose, then one after each action."""
    poses = [(*maze.start, EAST)]
    for action in actions:
        poses.append(move(maze, poses[-1], action)[0])
    return poses


class Episode:
    def __init__(
        self,
        maze: Maze,
        reward: str = "shaped",
        max_steps: int | None = None,
        max_visits: int | None = 4,
    ) -> None:
        self.maze, self.reward, self.max_visits = maze, reward, max_visits
        self.max_steps = max_steps or 4 * maze.shape[0] * maze.shape[1]
        self.poses: list[Pose] = [(*maze.start, EAST)]
        self.actions: list[int] = []
        self.visits = Counter[Pose]()  # the starting pose does not count
        self.first = self.best = int(maze.distances[maze.start])
        self.ending = ""  # then "out", "looped" or "timed_out"
        self.target = maze.goals[0] if len(maze.goals) == 1 else _nearest_goal(maze)

    def step(self, action: int) -> tuple[float, bool, bool]:
        """Play an action. Returns the reward, `terminated` and `truncated`."""
        before = self.score()
        pose, is_out = move(self.maze, self.poses[-1], action)
        self.poses.append(pose)
        self.actions.append(action)
        self.visits[pose] += 1
        self.best = min(self.best, int(self.maze.distances[pose[:2]]))
        if is_out:
            self.ending = "out"
        elif self.max_visits is not None and self.visits[pose] > self.max_visits:
            self.ending = "looped"
        elif len(self.actions) >= self.max_steps:
            self.ending = "timed_out"
        return self.score() - before, self.ending in ("out", "looped"), self.ending == "timed_out"

    def fitness(self) -> float:
        if self.ending == "out":
            return 2 - len(self.actions) / self.max_steps
        return 0.99 * (1 - self.best / self.first)

    def score(self) -> float:
        """The sum of the rewards so far."""
        if self.reward == "goal":
            return float(self.ending == "out")
        if self.reward == "steps":
            return float(-(self.max_steps if self.ending == "looped" else len(self.actions)))
        if self.reward == "sparse" and not self.ending:
            return 0.0
        if self.reward == "efficiency" and self.ending == "out":
            return 1 + self.maze.min_actions / len(self.actions)
        return self.fitness()

    def sensors(self) -> list[float]:
        row, col, heading = self.poses[-1]
        walls = [float(self.maze.walls[row, col, (heading + turn) % 4]) for turn in TURNS]
        last = [float(self.actions[-1:] == [action]) for action in (FORWARD, LEFT, RIGHT)]
        south, east = self.target[0] - row, self.target[1] - col
        compass = [
            float(np.float32(south * down + east * across) / np.float32(max(self.maze.shape)))
            for down, across in (GAZES[heading], GAZES[(heading + 1) % 4])
        ]
        return walls + last + compass


def _nearest_goal(maze: Maze) -> Position:
    """By walking from the start; of equals, the first."""
    walk = distances_from(maze, (maze.start,))
    return min((goal for goal in maze.goals if walk[goal] >= 0), key=walk.__getitem__)
