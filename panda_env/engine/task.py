"""The checked arguments of an environment: which mazes it plays, and under what limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from panda_env._util.checks import one_of, whole_number
from panda_env.engine.rules import MAX_VISITS, NO_LOOP_RULE, REWARDS, STEP_LIMIT
from panda_env.errors import InputError, NoPathError
from panda_env.mazes.generation.recipe import Recipe, Size
from panda_env.mazes.io.loading import MazeLike, as_maze
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import Seeds, as_seeds

RENDER_MODES = ("human", "rgb_array", "ansi")


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    maze_seeds: Sequence[int] | None
    maze: Maze | None  # played in every episode, in place of the recipe's mazes
    reward: int
    max_steps: int  # 0 follows the size
    max_visits: int

    @classmethod
    def checked(
        cls,
        size: Size | None = None,
        maze_seeds: Seeds | None = None,
        generator: str | None = None,
        braid: float | None = None,
        maze: MazeLike | None = None,
        reward: str = "shaped",
        max_steps: int | None = None,
        max_visits: int | None = MAX_VISITS,
    ) -> "Task":
        steps = 0 if max_steps is None else whole_number("max_steps", max_steps, 1, STEP_LIMIT)
        visits = NO_LOOP_RULE
        if max_visits is not None:
            visits = whole_number("max_visits", max_visits, 1, NO_LOOP_RULE - 1)
        kind = REWARDS.index(one_of("reward", reward, REWARDS))
        given = None if maze is None else playable(maze)
        task = cls(Recipe(), None, given, kind, steps, visits)
        return task.changed(size, maze_seeds, generator, braid)

    def changed(
        self,
        size: Size | None = None,
        maze_seeds: Seeds | None = None,
        generator: str | None = None,
        braid: float | None = None,
    ) -> "Task":
        self.refuse_with_maze(size=size, maze_seeds=maze_seeds, generator=generator, braid=braid)
        seeds = self.maze_seeds if maze_seeds is None else as_seeds(maze_seeds)
        return replace(self, recipe=self.recipe.changed(size, generator, braid), maze_seeds=seeds)

    def refuse_with_maze(self, **arguments: object) -> None:
        clashing = [name for name, value in arguments.items() if value is not None]
        if self.maze is not None and clashing:
            raise InputError(
                f"a given maze is played in every episode, so {' and '.join(clashing)} cannot apply"
            )

    @property
    def shape(self) -> tuple[int, int]:
        return self.recipe.size if self.maze is None else self.maze.shape

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]


def playable(given: MazeLike) -> Maze:
    """The maze in a `Maze`, grid or file, provided that a panda has a way to go in it."""
    maze = as_maze(given)
    if maze.start in maze.goals:
        raise InputError(f"the start {maze.start} is also a goal, so there is nothing to play")
    if maze.distances[maze.start] < 0:
        raise NoPathError.from_start(maze.start)
    return maze


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_MODES)


def check_options(options: Mapping[str, Any] | None, known: Sequence[str]) -> Mapping[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not {options!r}")
    for name in options or ():
        one_of("reset option", name, known)
    return options or {}
