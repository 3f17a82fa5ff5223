"""The records of a played episode."""

from collections.abc import Mapping
from typing import NamedTuple

from panda_env.engine.rules import ENDED_BY_WRAPPER, LOOPED, OUT, TIMED_OUT

Level = Mapping[str, int]  # the options of the reset that gives one maze
ENDINGS = {
    OUT: "out",
    LOOPED: "looped",
    TIMED_OUT: "timed_out",
    ENDED_BY_WRAPPER: "ended_by_wrapper",
}


class Episode(NamedTuple):
    """One agent's game in one maze."""

    agent: str
    maze_seed: int
    success: bool
    ending: str  # "out", "looped", "timed_out" or "ended_by_wrapper"
    steps: int
    min_actions: int
    fitness: float


class Trajectory(NamedTuple):
    """An episode as the maze saw it, whatever wrappers made of the actions and the results."""

    level: Level
    maze_seed: int
    outcome: int  # `PLAYING` while it lasts
    actions: bytes
    min_actions: int
    fitness: float

    def episode(self, agent: str) -> Episode:
        _, seed, outcome, actions, least, fitness = self
        return Episode(agent, seed, outcome == OUT, ENDINGS[outcome], len(actions), least, fitness)

    @property
    def efficiency(self) -> float:
        return self.min_actions / len(self.actions) if self.outcome == OUT else 0.0


def maze_name(level: Level) -> str:
    seed = level.get("maze_seed", -1)
    maze = "the given maze" if seed < 0 else f"maze {seed}"
    return f"{maze} of mazes[{level['maze_index']}]" if "maze_index" in level else maze
