"""The commands that make and show runs. Each imports what it needs, so that all start quickly."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from panda_env.cli import options
from panda_env.cli.progress import progress_bar
from panda_env.cli.task_options import takes_task
from panda_env.cli.vary import parse_vary
from panda_env.engine.task import RECIPE_OPTIONS, TRAINING_OPTIONS

_RUN_HELP = "The folder of a run."
_TRAINING_HELP = {
    "observation": "sensors (the default), or crumbs for a panda that leaves any kind of maze.",
    "maze": "Train in this text or picture maze, or this named layout.",
}


@takes_task(RECIPE_OPTIONS)
def demo(
    out: options.Folder = Path("panda-demo"),
    *,
    task: dict[str, Any],
) -> None:
    """Evolve pandas, compare the champion with the baselines, and film it."""
    from panda_env import baselines

    with progress_bar("Generation", "The same command continues the demo.") as bar:
        bar.say("Evolving pandas. The first run also compiles PandaMaze, which takes a moment.")
        baselines.demo(out, progress=bar.generation, say=bar.say, **task)


@takes_task(TRAINING_OPTIONS, **_TRAINING_HELP)
def train(
    out: options.Folder,
    recurrent: options.Recurrent = None,
    preset: options.Preset = None,
    generations: options.Generations = None,
    population: options.Population = None,
    seed: options.Seed = None,
    train_seeds: options.TrainSeeds = None,
    config: options.Config = None,
    choose_on_validation: options.ChooseOnValidation = None,
    replays: options.Replays = False,
    resume: options.Resume = False,
    *,
    task: dict[str, Any],
) -> None:
    """Evolve a panda with NEAT."""
    from panda_env import agents

    with progress_bar("Generation", f"--resume continues the run in {out}.") as bar:
        run = agents.train(
            out,
            recurrent=recurrent,
            preset=preset,
            generations=generations,
            population=population,
            seed=seed,
            train_seeds=train_seeds,
            config=config,
            choose_on_validation=choose_on_validation,
            replays=replays,
            resume=resume,
            progress=bar.generation,
            **task,
        )
    print(f"Wrote {out / 'champion.json'}, with history.csv, fitness.png and network.png.\n{run}")


@takes_task(TRAINING_OPTIONS, **_TRAINING_HELP)
def study(
    out: options.Folder,
    runs: Annotated[int, Option(metavar="N", help="How many seeds to train, from --seed upward.")],
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUES", help="Sweep an option or a config key: elitism=0,2. Repeatable."
        ),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Local runs at once; one a core by default.")
    ] = None,
    recurrent: options.Recurrent = None,
    preset: options.Preset = None,
    generations: options.Generations = None,
    population: options.Population = None,
    seed: options.Seed = None,
    train_seeds: options.TrainSeeds = None,
    config: options.Config = None,
    choose_on_validation: options.ChooseOnValidation = None,
    replays: options.Replays = False,
    resume: options.Resume = False,
    *,
    task: dict[str, Any],
) -> None:
    """Train from many seeds, and report the spread. With --vary, compare settings."""
    from panda_env import baselines

    with progress_bar("Run", "Finished runs are kept; the same command continues.") as bar:
        result = baselines.study(
            out,
            runs=runs,
            vary=parse_vary(vary or []),
            scheduler=scheduler,
            workers=workers,
            recurrent=recurrent,
            preset=preset,
            generations=generations,
            population=population,
            seed=seed,
            train_seeds=train_seeds,
            config=config,
            choose_on_validation=choose_on_validation,
            replays=replays,
            resume=resume,
            progress=bar.count,
            **task,
        )
    plot = "sweep.png" if isinstance(result, baselines.Sweep) else "curves.png"
    print(f"{result}\n\nWrote the runs, summary.csv, summary.md and {plot} into {out}.")


def timelapse(
    run: Annotated[Path, Argument(metavar="DIR", help=_RUN_HELP)],
    out: Annotated[Path, Option(metavar="FILE", help="An .mp4 or a .gif.")],
    generations: Annotated[
        str | None, Option(metavar="LIST", help="Like 1,10,50-52; eight by default.")
    ] = None,
    maze_seed: Annotated[
        int | None, Option(metavar="N", help="One of the run's three replay mazes.")
    ] = None,
    fps: options.Fps = 25,
) -> None:
    """Film the populations of a run that was trained with --replays."""
    from panda_env import baselines

    video = baselines.timelapse(run, out=out, generations=generations, maze_seed=maze_seed, fps=fps)
    print(f"Wrote {video}")


@takes_task({*RECIPE_OPTIONS, "maze"})
def export_web(
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    run: Annotated[Path | None, Argument(metavar="[DIR]", help=_RUN_HELP)] = None,
    *,
    task: dict[str, Any],
) -> None:
    """Write a web page for a run, or for the shipped champions. It works offline."""
    from panda_env import baselines

    print(f"Wrote {baselines.export_web(run, out=out, **task)}")
