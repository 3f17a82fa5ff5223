"""The commands in which agents play. Each imports what it needs, so that all start quickly."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from panda_env._util.files import refuse_overwriting
from panda_env.cli import options
from panda_env.mazes.io.loading import THRESHOLD, load_maze
from panda_env.mazes.maze import Maze
from panda_env.render.video import FPS


def compare(
    agents: options.Agents = None,
    seeds: Annotated[
        str | None,
        Option(
            "--seeds",
            metavar="SEEDS",
            help="test (the default), validation, train, or like 1-20,35.",
        ),
    ] = None,
    train_seeds: Annotated[
        str | None, Option(metavar="SEEDS", help="Warn if a scored maze is among these.")
    ] = None,
    size: options.Size = None,
    generator: options.Generator = None,
    braid: options.Braid = None,
    maze: options.MazeFile = None,
    start: options.Start = None,
    goal: options.Goal = None,
    wall: options.Wall = None,
    threshold: options.Threshold = THRESHOLD,
    floor: options.Floor = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write episodes, tables and plots.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Score agents, by default all that are built in, on the same mazes."""
    from panda_env import baselines

    given = _load(maze, options.reading(maze, start, goal, wall, threshold, floor))
    mazes = options.mazes(size, generator, braid)
    with redirect_stdout(sys.stderr):  # a user's agent may print
        table = baselines.compare(
            agents or None, seeds=seeds, train_seeds=train_seeds, maze=given, out=out, **mazes
        )
    print(json.dumps(table.summary, indent=1) if as_json else table)


def record(
    agents: options.Agents,
    out: Annotated[
        Path, Option(metavar="FILE", help="An .mp4 or a .gif, or a .png of the last frame.")
    ],
    maze_seed: options.MazeSeed = None,
    size: options.Size = None,
    generator: options.Generator = None,
    braid: options.Braid = None,
    maze: options.MazeFile = None,
    start: options.Start = None,
    goal: options.Goal = None,
    wall: options.Wall = None,
    threshold: options.Threshold = THRESHOLD,
    floor: options.Floor = None,
    fps: options.Fps = FPS,
    solution: Annotated[bool, Option(help="Draw the best path.")] = True,
) -> None:
    """Film agents in one maze, side by side."""
    from panda_env import baselines

    given = _load(maze, options.reading(maze, start, goal, wall, threshold, floor))
    mazes = options.mazes(size, generator, braid)
    refuse_overwriting(out, [maze])
    video = baselines.record(
        agents, out=out, maze_seed=maze_seed, maze=given, fps=fps, show_solution=solution, **mazes
    )
    print(f"Wrote {video}")


def play(
    agent: Annotated[str | None, Argument(help="As for compare. Without one, you steer.")] = None,
    maze_seed: options.MazeSeed = None,
    size: options.Size = None,
    generator: options.Generator = None,
    braid: options.Braid = None,
    maze: options.MazeFile = None,
    start: options.Start = None,
    goal: options.Goal = None,
    wall: options.Wall = None,
    threshold: options.Threshold = THRESHOLD,
    floor: options.Floor = None,
) -> None:
    """Watch an agent in a window, or steer with the arrow keys."""
    from panda_env import baselines

    given = _load(maze, options.reading(maze, start, goal, wall, threshold, floor))
    baselines.play(agent, maze_seed=maze_seed, maze=given, **options.mazes(size, generator, braid))


def _load(file: Path | None, reading: dict[str, Any]) -> Maze | None:
    return None if file is None else load_maze(file, **reading)
