"""The record of a trial, and the name of the maze that it was played in."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from panda_env.engine.levels import Source
from panda_env.engine.rules import ENDED_BY_WRAPPER, LOOPED, OUT, TIMED_OUT
from panda_env.engine.task import Task

Level = Mapping[str, int]  # the options of the reset that gives one maze
ENDINGS = {
    OUT: "out",
    LOOPED: "looped",
    TIMED_OUT: "timed_out",
    ENDED_BY_WRAPPER: "ended_by_wrapper",
}


class Trajectory(NamedTuple):
    """A trial as the innermost environment recorded it, whatever its wrappers reported."""

    level: Level
    maze_seed: int
    outcome: int  # `PLAYING` while it lasts
    actions: bytes  # one byte per step: what was played, after any slip
    min_actions: int
    fitness: float
    trial: int = 0
    episode_return: float | None = None  # of all its trials, under a `task_wrapper`

    @property
    def efficiency(self) -> float:
        return self.min_actions / len(self.actions) if self.outcome == OUT else 0.0


def levels_of(sources: Sequence[Source], is_mix: bool) -> list[Level]:
    """Each maze of the sources, which are the entries of a task if that `is_mix`."""
    return [
        ({"maze_index": index} if is_mix else {}) | seed
        for index, source in enumerate(sources)
        for seed in [{"maze_seed": each} for each in source.seeds or ()] or [{}]
    ]


def first_level(task: Task) -> Level:
    """One that the task can be reset to, to try it out."""
    first = task.sources[0]
    return levels_of([first._replace(seeds=None if first.maze else [0])], task.is_mix)[0]


def padded(values: Sequence[Level], count: int) -> list[Level]:
    """Fill the last batch up, so that a policy that gets every slot always gets as many."""
    return [*values, *[values[0]] * (count - len(values))]


def maze_name(level: Level) -> str:
    seed = level.get("maze_seed", -1)
    maze = "the given maze" if seed < 0 else f"maze {seed}"
    return f"{maze} of mazes[{level['maze_index']}]" if "maze_index" in level else maze
