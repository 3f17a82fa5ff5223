"""The commands in which agents play. Each imports what it needs, so that all start quickly."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from panda_env.cli import options
from panda_env.cli.task_options import takes_task
from panda_env.engine.task import EPISODE_OPTIONS, SCORING_OPTIONS
from panda_env.render.video import FPS


@takes_task(SCORING_OPTIONS)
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
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write episodes, tables and plots.")
    ] = None,
    as_json: options.AsJson = False,
    *,
    task: dict[str, Any],
) -> None:
    """Score agents, by default all that are built in, on the same mazes."""
    from panda_env import baselines

    with redirect_stdout(sys.stderr):  # a user's agent may print
        table = baselines.compare(
            agents or None, seeds=seeds, train_seeds=train_seeds, out=out, **task
        )
    print(json.dumps(table.summary, indent=1) if as_json else table)


@takes_task(EPISODE_OPTIONS)
def record(
    agents: options.Agents,
    out: Annotated[
        Path, Option(metavar="FILE", help="An .mp4 or a .gif, or a .png of the last frame.")
    ],
    maze_seed: options.MazeSeed = None,
    fps: options.Fps = FPS,
    solution: Annotated[bool, Option(help="Draw the best path.")] = True,
    *,
    task: dict[str, Any],
) -> None:
    """Film agents in one maze, side by side."""
    from panda_env import baselines

    video = baselines.record(
        agents, out=out, maze_seed=maze_seed, fps=fps, show_solution=solution, **task
    )
    print(f"Wrote {video}")


@takes_task(EPISODE_OPTIONS)
def play(
    agent: Annotated[str | None, Argument(help="As for compare. Without one, you steer.")] = None,
    maze_seed: options.MazeSeed = None,
    *,
    task: dict[str, Any],
) -> None:
    """Watch an agent in a window, or steer with the arrow keys."""
    from panda_env import baselines

    baselines.play(agent, maze_seed=maze_seed, **task)
