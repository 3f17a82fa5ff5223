"""The set of mazes to evaluate on, and the records of an episode."""

from typing import NamedTuple

from panda_env.agents.envs.trajectory import ENDINGS, Level, Trajectory, levels_of
from panda_env.engine.levels import Source
from panda_env.engine.rules import OUT
from panda_env.engine.task import Task
from panda_env.errors import InputError
from panda_env.mazes.seeds import TEST_SEEDS, Seeds, as_seeds

MAX_MAZES = 1_000_000
MAX_TRIALS = 2_000_000  # of one agent


class Episode(NamedTuple):
    """The result of one agent's episode in one maze.

    `ending` is `"out"`, `"looped"`, `"timed_out"` or `"ended_by_wrapper"`, and `success` is whether
    it is the first. `maze_seed`, `steps`, `min_actions` and `fitness` are those of the last `info`.
    """

    agent: str
    maze_seed: int
    success: bool
    ending: str
    steps: int
    min_actions: int
    fitness: float


class Trial(NamedTuple):
    """An `Episode` of a task with several trials or a wrapper.

    `trial` counts from 0. `episode_return` is that of all the trials, or `None` without a wrapper.
    """

    agent: str
    maze_seed: int
    success: bool
    ending: str
    steps: int
    min_actions: int
    fitness: float
    trial: int
    episode_return: float | None


Result = Episode | Trial


def result_of(agent: str, trajectory: Trajectory, trials: int) -> Result:
    _, seed, outcome, actions, min_actions, fitness, trial, total = trajectory
    own = agent, seed, outcome == OUT, ENDINGS[outcome], len(actions), min_actions, fitness
    return Episode(*own) if trials == 1 and total is None else Trial(*own, trial, total)


class MazeSet(NamedTuple):
    """The mazes of one task that every agent plays, each once."""

    sources: list[Source]
    levels: list[Level]
    entries: list[str]  # a name for each source, if they are the entries of `mazes`
    title: str
    trials: int

    @classmethod
    def of(cls, task: Task, seeds: Seeds | None) -> "MazeSet":
        if all(source.maze_count for source in task.sources):
            task.refuse_unless_generated(seeds=seeds)
        sources = task.sources_with(as_seeds(TEST_SEEDS if seeds is None else seeds, "seeds"))
        if (count := sum(source.maze_count for source in sources)) > MAX_MAZES:
            raise InputError(f"compare plays at most {MAX_MAZES:,} mazes, not {count:,}")
        sources = [_distinct(source) for source in sources]
        if count * task.trials > MAX_TRIALS:
            raise InputError(
                f"compare plays at most {MAX_TRIALS:,} trials, not {task.trials} in each of "
                f"{count:,} mazes"
            )
        levels = levels_of(sources, task.is_mix)
        names = [_name(index, source) for index, source in enumerate(sources)]
        title = "The given maze" if task.maze else names[0]
        if task.is_mix:
            title = f"A mix of {len(levels):,} maze{'s' * (len(levels) > 1)}"
        return cls(sources, levels, names * task.is_mix, title + variants_of(task), task.trials)


def variants_of(task: Task) -> str:
    """What a title says of them, after the mazes."""
    words = {
        "trials": f"{task.trials} trials",
        "actions": task.actions,
        "slip": f"slip {task.slip:g}",
        "task_wrapper": f"under {task.task_wrapper and task.task_wrapper.name}",
    }
    return "".join(f", {words[name]}" for name in task.variants)


def _distinct(source: Source) -> Source:
    return source._replace(seeds=source.seeds and list(dict.fromkeys(source.seeds)))


def _name(index: int, source: Source) -> str:
    if source.maze is None:
        return source.recipe.describe(source.maze_count)
    return source.file or f"mazes[{index}]"
