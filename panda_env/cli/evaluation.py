"""The commands in which agents play. Each imports what it needs, so that all start quickly."""

import itertools
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from panda_env.cli import options
from panda_env.cli.options import takes_task
from panda_env.cli.progress import progress_bar
from panda_env.engine.task import OPTIONS
from panda_env.errors import InputError
from panda_env.render.video import FPS

_Show = Annotated[
    list[str] | None, Option(metavar="LAYERS", help="Explain: fog, crumbs, odds, network, or all.")
]
_Normalize = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="What a .zip's VecNormalize saved: one for all, or one for each."),
]
_FrameStack = Annotated[int | None, Option(metavar="N", help="The frames that a .zip stacks.")]
_Wrapper = Annotated[
    str | None, Option(metavar="FILE.py:NAME", help="What wraps the environment of a .zip.")
]
_Sample = Annotated[bool, Option("--sample", help="Draw a .zip's actions by their probabilities.")]


@takes_task(OPTIONS["compare"])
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
    suite: Annotated[bool, Option("--suite", help="Play the eight tasks of the suite.")] = False,
    gap: Annotated[bool, Option("--gap", help="Also play each agent's training mazes.")] = False,
    normalize: _Normalize = None,
    frame_stack: _FrameStack = None,
    wrapper: _Wrapper = None,
    sample: _Sample = False,
    *,
    task: dict[str, Any],
) -> None:
    """Score agents, by default all that are built in, on the same mazes."""
    from panda_env import baselines
    from panda_env.baselines.evaluation.compare import runs_of
    from panda_env.baselines.evaluation.rollout import named

    rows = {name: runs_of(each) for name, each in named(agents).items()} if agents else {}
    every_run = [run for runs in rows.values() for run in runs]
    models = iter(_as_models(every_run, normalize, frame_stack, wrapper, sample))
    policies = {name: [next(models) for _ in runs] for name, runs in rows.items()} or None
    with redirect_stdout(sys.stderr):  # a user's agent may print
        table = baselines.compare(
            policies, seeds=seeds, train_seeds=train_seeds, out=out, suite=suite, gap=gap, **task
        )
    print(json.dumps(table.summary, indent=1) if as_json else table)


@takes_task(OPTIONS["record"])
def record(
    agents: options.Agents,
    out: Annotated[
        Path, Option(metavar="FILE", help="An .mp4 or a .gif, or a .png of the last frame.")
    ],
    maze_seed: options.MazeSeed = None,
    fps: options.Fps = FPS,
    solution: Annotated[bool, Option(help="Draw the best path.")] = True,
    show: _Show = None,
    normalize: _Normalize = None,
    frame_stack: _FrameStack = None,
    wrapper: _Wrapper = None,
    sample: _Sample = False,
    *,
    task: dict[str, Any],
) -> None:
    """Record agents in one maze, side by side."""
    from panda_env import baselines

    policies = _as_models(agents or [], normalize, frame_stack, wrapper, sample)
    with progress_bar("Frame", "") as bar:
        video = baselines.record(
            policies,
            out=out,
            maze_seed=maze_seed,
            fps=fps,
            show_solution=solution,
            show=",".join(show or ()),
            progress=bar.count,
            **task,
        )
    print(f"Wrote {video}")


@takes_task(OPTIONS["record"])
def play(
    agent: Annotated[str | None, Argument(help="As for compare. Without one, you steer.")] = None,
    maze_seed: options.MazeSeed = None,
    show: _Show = None,
    normalize: _Normalize = None,
    frame_stack: _FrameStack = None,
    wrapper: _Wrapper = None,
    sample: _Sample = False,
    *,
    task: dict[str, Any],
) -> None:
    """Watch an agent in a window, or steer with the arrow keys."""
    from panda_env import baselines

    (policy,) = _as_models([agent], normalize, frame_stack, wrapper, sample)
    baselines.play(policy, maze_seed=maze_seed, show=",".join(show or ()), **task)


def _as_models(
    agents: list[Any],
    normalize: list[Path] | None,
    frame_stack: int | None,
    wrapper: str | None,
    sample: bool,
) -> list[Any]:
    """The agents, with these flags applied to each saved model among them."""
    from panda_env.agents import Model

    if not (normalize or sample or wrapper is not None or frame_stack is not None):
        return agents
    saved = [place for place, agent in enumerate(agents) if str(agent).lower().endswith(".zip")]
    if not saved:
        raise InputError("--normalize, --frame-stack, --wrapper and --sample need a .zip model")
    files: list[Path | None] = [*normalize] if normalize else [None]
    if len(files) not in (1, len(saved)):
        raise InputError(
            f"--normalize is given {len(files)} times for {len(saved)} .zip: "
            "give it once for all, or once for each in their order"
        )
    policies = list(agents)
    for place, file in zip(saved, itertools.cycle(files)):
        policies[place] = Model(
            agents[place], normalize=file, frame_stack=frame_stack, wrapper=wrapper, sample=sample
        )
    return policies


@takes_task(OPTIONS["dataset"])
def dataset(
    agent: Annotated[str, Argument(help="As for compare.")],
    name: Annotated[str, Option("--id", metavar="NAME", help="Like panda/oracle-v0.")],
    seeds: Annotated[
        str | None, Option("--seeds", metavar="SEEDS", help="The mazes, like 1-1000.")
    ] = None,
    *,
    task: dict[str, Any],
) -> None:
    """Store an agent's episodes as a local Minari dataset."""
    from panda_env import baselines

    with progress_bar("Episode", "Nothing was stored.") as bar:
        folder = baselines.dataset(agent, id=name, seeds=seeds, progress=bar.count, **task)
    print(f"Wrote {folder}. In Python, minari.load_dataset({name!r}) opens it.")
