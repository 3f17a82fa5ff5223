"""The way that each panda of a batch has come, worked out only for the slots that are drawn."""

import itertools
from collections import deque

from panda_env._util.compiled import Array
from panda_env.engine.reference import move
from panda_env.engine.slots import Slots
from panda_env.mazes.cells import EAST, Pose
from panda_env.mazes.maze import Maze

_STEPS_BETWEEN_TRIMS = 64


class Trails:
    """Keeps the batch's latest actions. A panda that has played `n` actions played the last `n`."""

    def __init__(self) -> None:
        self._actions = deque[Array]()  # the newest first
        self._clock = 0
        self._known: dict[int, tuple[tuple[int, Maze], list[Pose]]] = {}

    def __copy__(self) -> "Trails":
        twin = Trails()
        twin._actions, twin._clock = self._actions.copy(), self._clock
        return twin

    def add(self, actions: Array, slots: Slots) -> None:
        self._actions.appendleft(actions)
        self._clock += 1
        if self._clock % _STEPS_BETWEEN_TRIMS == 0:
            for _ in range(len(self._actions) - slots.field("steps").max()):
                self._actions.pop()

    def of(self, slot: int, maze: Maze, steps: int) -> list[Pose]:
        """A slot's poses, if they are known. The list grows in place while its episode lasts."""
        episode = self._clock - steps, maze
        if slot not in self._known or self._known[slot][0] != episode:
            self._known[slot] = episode, [(*maze.start, EAST)]
        poses = self._known[slot][1]
        if steps > len(self._actions):  # it comes from the snapshot of a batch that kept none
            return []
        for actions in reversed(list(itertools.islice(self._actions, steps + 1 - len(poses)))):
            poses.append(move(maze, poses[-1], int(actions[slot]))[0])
        return poses
