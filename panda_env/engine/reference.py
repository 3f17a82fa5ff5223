"""The rules and observations of PandaMaze in plain Python. This is their specification.

The kernels, the web page and the JAX environment are all tested against it, step for step.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from panda_env._util.jit import Array
from panda_env.mazes.cells import EAST, NORTH, Pose, Position
from panda_env.mazes.maze import Maze, distances_from, has_thin_walls, walled_grid

FORWARD, LEFT, RIGHT = range(3)
TURNS = (0, -1, 1)  # quarter turns clockwise, by action
GAZES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # one cell north, east, south and west

Frame = tuple[int, int]  # the rows and columns that smaller mazes are padded to


def start_pose(maze: Maze, moves: bool = False) -> Pose:
    return (*maze.start, NORTH if moves else maze.heading)


def move(maze: Maze, pose: Pose, action: int, moves: bool = False) -> tuple[Pose, bool]:
    """The pose after an action, and whether that went out. With `moves`, an action is a heading."""
    row, col, heading = pose
    if moves:
        (row, col, _), is_out = move(maze, (row, col, action), FORWARD)
        return (row, col, NORTH), is_out
    if action != FORWARD or maze.walls[row, col, heading]:
        return (row, col, (heading + TURNS[action]) % 4), False
    row, col = row + GAZES[heading][0], col + GAZES[heading][1]
    if col == maze.shape[1]:  # through the door, and the panda stays on the exit cell
        return pose, True
    return (row, col, heading), not has_door(maze) and (row, col) in maze.goals


def has_door(maze: Maze) -> bool:
    return not maze.walls[-1, -1, EAST]


def min_actions(maze: Maze, moves: bool = False) -> int:
    return int(maze.distances[maze.start]) + has_door(maze) if moves else maze.min_actions


def poses_after(maze: Maze, actions: Iterable[int], moves: bool = False) -> list[Pose]:
    """The starting pose, then one after each action."""
    poses = [start_pose(maze, moves)]
    for action in actions:
        poses.append(move(maze, poses[-1], action, moves)[0])
    return poses


def slips(seed: int, probability: float, num_actions: int) -> Iterator[int | None]:
    """For each step of an episode, the action that is played in place of the agent's, if any."""
    for word in _split_mix(next(_split_mix(seed ^ 0x5851F42D4C957F2D))):
        high, low = divmod(word, 2**32)
        yield low * num_actions // 2**32 if high < math.ceil(probability * 2**32) else None


def _split_mix(state: int) -> Iterator[int]:
    while True:
        word = state = (state + 0x9E3779B97F4A7C15) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        yield word ^ word >> 31


class Episode:
    """The attributes from `poses` to `ending` are those of the trial under way.

    `seed` is that of the reset, and `result` describes the trial of the last action.
    """

    def __init__(
        self,
        maze: Maze,
        reward: str = "shaped",
        max_steps: int | None = None,
        max_visits: int | None = 4,
        trials: int = 1,
        actions: str = "turns",
        slip: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.maze, self.reward, self.max_visits = maze, reward, max_visits
        self.max_steps = max_steps or 4 * maze.shape[0] * maze.shape[1]
        self.trials, self.moves = trials, actions == "moves"
        self.min_actions = min_actions(maze, self.moves)
        self.slips = slips(seed, slip, 4 if self.moves else 3)
        self.target = maze.goals[0] if len(maze.goals) == 1 else _nearest_goal(maze)
        self.walks: list[list[Pose]] = []  # the poses of each trial so far
        self.begin_trial()

    def begin_trial(self) -> None:
        self.poses = [start_pose(self.maze, self.moves)]
        self.actions: list[int] = []
        self.visits = Counter[Pose]()  # the starting pose does not count
        self.first = self.best = int(self.maze.distances[self.maze.start])
        self.ending = ""  # then "out", "looped" or "timed_out"
        self.walks.append(self.poses)

    def step(self, action: int) -> tuple[float, bool, bool]:
        """Play an action. Returns the reward, `terminated` and `truncated`."""
        before, slip = self.score(), next(self.slips)
        action = action if slip is None else slip
        pose, is_out = move(self.maze, self.poses[-1], action, self.moves)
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
        reward = self.score() - before
        self.result = {
            "trial": len(self.walks) - 1,
            "trial_ended": bool(self.ending),
            "steps": len(self.actions),
            "fitness": self.fitness(),
            "is_success": is_out,
            "played_action": action,
        }
        if self.ending and len(self.walks) < self.trials:
            self.begin_trial()
        return reward, self.ending in ("out", "looped"), self.ending == "timed_out"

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
        if self.reward == "minigrid":
            return 1 - 0.9 * (len(self.actions) / self.max_steps) if self.ending == "out" else 0.0
        if self.reward == "sparse" and not self.ending:
            return 0.0
        if self.reward == "efficiency" and self.ending == "out":
            return 1 + self.min_actions / len(self.actions)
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

    def later_trial(self) -> list[float]:
        return [float(len(self.walks) > 1)] if self.trials > 1 else []

    def all_poses(self) -> list[Pose]:
        return [pose for walk in self.walks for pose in walk]


def _nearest_goal(maze: Maze) -> Position:
    """By walking from the start; of equals, the first."""
    walk = distances_from(maze, (maze.start,))
    return min((goal for goal in maze.goals if walk[goal] >= 0), key=walk.__getitem__)


# Each observation, under its own name.


def sensors(episode: Episode) -> Array:
    return np.array(episode.sensors() + episode.later_trial(), np.float32)


def crumbs(episode: Episode) -> Array:
    steps = (pair for walk in episode.walks for pair in itertools.pairwise(walk))
    walked = Counter(frozenset((a[:2], b[:2])) for a, b in steps)
    here, heading = episode.poses[-1][:2], episode.poses[-1][2]
    sides = (frozenset((here, _beyond(here, heading + turn))) for turn in TURNS)
    values = [min(walked[side], 2) / 2 for side in sides]
    return np.array(episode.sensors() + values + episode.later_trial(), np.float32)


def view(episode: Episode, size: int = 5, see_through: bool = True) -> Array:
    (row, col, heading), stood = episode.poses[-1], {pose[:2] for pose in episode.all_poses()}
    gaze, hand = GAZES[heading], GAZES[(heading + 1) % 4]
    channels = np.full((6, size, size), 0.5, np.float32)
    for y, x in np.ndindex(size, size):
        ahead, right = size // 2 - y, x - size // 2
        cell = row + ahead * gaze[0] + right * hand[0], col + ahead * gaze[1] + right * hand[1]
        if see_through or _is_in_sight(episode, (row, col), cell):
            walls = [_has_wall(episode, cell, heading + turn) for turn in range(4)]
            channels[:, y, x] = *walls, cell in episode.maze.goals, cell in stood
    return channels


def image(episode: Episode, size: int = 5) -> Array:
    """Minigrid's object, colour and state, by column and row. The panda is in the last row."""
    (row, col, heading), maze = episode.poses[-1], episode.maze
    gaze, hand = GAZES[heading], GAZES[(heading + 1) % 4]
    squares = np.full((size, size, 3), (1, 0, 0), np.uint8)
    for x, y in np.ndindex(size, size):
        ahead, right = size - 1 - y, x - size // 2
        cell = row + ahead * gaze[0] + right * hand[0], col + ahead * gaze[1] + right * hand[1]
        is_inside = 0 <= cell[0] < maze.shape[0] and 0 <= cell[1] < maze.shape[1]
        if not is_inside or maze.blocked[cell]:
            squares[x, y] = 2, 5, 0
        elif cell in maze.goals and cell != (row, col):
            squares[x, y] = 8, 1, 0
    return squares


def direction(episode: Episode) -> int:
    return (episode.poses[-1][2] - EAST) % 4


def grid(episode: Episode, frame: Frame) -> Array:
    channels = np.zeros((9, *frame), np.float32)
    for side, row, col in np.ndindex(4, *frame):
        channels[side, row, col] = _has_wall(episode, (row, col), side)
    row, col, heading = episode.poses[-1]
    channels[4 + heading, row, col] = 1
    for row, col in episode.maze.goals:
        channels[8, row, col] = 1
    return channels


def map(episode: Episode, frame: Frame) -> Array:
    sensed = {
        frozenset((pose[:2], _beyond(pose[:2], pose[2] + turn)))
        for pose in episode.all_poses()
        for turn in TURNS
    }
    channels = grid(episode, frame)
    for side, row, col in np.ndindex(4, *episode.maze.shape):
        if frozenset(((row, col), _beyond((row, col), side))) not in sensed:
            channels[side, row, col] = 0.5
    return channels


def pose(episode: Episode, frame: Frame) -> int:
    row, col, heading = episode.poses[-1]
    return row * frame[1] + col if episode.moves else (row * frame[1] + col) * 4 + heading


def pixels(episode: Episode, shape: tuple[int, int], scale: int) -> Array:
    """`shape` is the picture's height and width, and `scale` the side of a square."""
    maze, picture = episode.maze, np.zeros((*shape, 3), np.uint8)
    thin, half = int(has_thin_walls(maze)), scale // 2

    def square(row: int, col: int) -> Array:
        return picture[row * scale : (row + 1) * scale, col * scale : (col + 1) * scale]

    for row, col in np.argwhere(walled_grid(maze) == 0):
        square(row, col)[:] = 255, 255, 255
    for row, col in maze.goals:
        square(row * (1 + thin) + thin, col * (1 + thin) + thin)[:] = 0, 200, 0
    row, col, heading = episode.poses[-1]
    panda = square(row * (1 + thin) + thin, col * (1 + thin) + thin)
    panda[:] = 0, 0, 255
    np.rot90(panda, heading)[:half] = 255, 0, 0
    return picture


def _beyond(cell: Position, heading: int) -> Position:
    return cell[0] + GAZES[heading % 4][0], cell[1] + GAZES[heading % 4][1]


def _has_wall(episode: Episode, cell: Position, heading: int) -> bool:
    rows, cols = episode.maze.shape
    is_inside = 0 <= cell[0] < rows and 0 <= cell[1] < cols
    return not is_inside or bool(episode.maze.walls[(*cell, heading % 4)])


def _is_in_sight(episode: Episode, here: Position, there: Position) -> bool:
    """Whether the line between two cells' middles meets no wall.

    Where it runs through a corner, one of the two ways round that has to be open.
    """
    down, across = there[0] - here[0], there[1] - here[1]
    crossings: dict[Fraction, list[int]] = {}  # the headings crossed, by the share of the way
    for count, heading in ((abs(down), 2 * (down > 0)), (abs(across), 3 - 2 * (across > 0))):
        for line in range(count):
            crossings.setdefault(Fraction(2 * line + 1, 2 * count), []).append(heading)
    for _, headings in sorted(crossings.items()):
        if not any(_is_open(episode, here, way) for way in (headings, headings[::-1])):
            return False
        for heading in headings:
            here = _beyond(here, heading)
    return True


def _is_open(episode: Episode, cell: Position, headings: list[int]) -> bool:
    for heading in headings:
        if _has_wall(episode, cell, heading):
            return False
        cell = _beyond(cell, heading)
    return True
