"""The commands that make and show runs. Each imports what it needs, so that all start quickly."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from panda_env.cli import options
from panda_env.cli.options import takes_task, task_value
from panda_env.cli.progress import progress_bar
from panda_env.engine.task import OPTIONS
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import Recipe

_RUN_HELP = "The folder of a run."
_TRAINING_HELP = {
    "observation": "sensors (the default), or crumbs for an agent that solves any kind of maze.",
    "maze": "Train in this text or picture maze, or this named layout.",
}
_INTEGERS = ("generations", "population")
_SWITCHES = ("recurrent", "replays", "choose_on_validation")


@takes_task(Recipe._fields)
def demo(
    out: options.Folder = Path("panda-demo"),
    *,
    task: dict[str, Any],
) -> None:
    """Evolve an agent, compare it with the baselines, and record a video."""
    from panda_env import baselines

    with progress_bar("Generation", "The same command continues the demo.") as bar:
        bar.say("Evolving an agent. The first run also compiles PandaMaze, which takes a moment.")
        baselines.demo(out, progress=bar.generation, say=bar.say, **task)


@takes_task(OPTIONS["train"], **_TRAINING_HELP)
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
    """Evolve an agent with NEAT."""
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


@takes_task(OPTIONS["train"], **_TRAINING_HELP)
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

    with progress_bar("Run", "The same command resumes each run from its checkpoint.") as bar:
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
    """Make a video of the populations of a run that was trained with --replays."""
    from panda_env import baselines

    video = baselines.timelapse(run, out=out, generations=generations, maze_seed=maze_seed, fps=fps)
    print(f"Wrote {video}")


@takes_task({*Recipe._fields, "maze"})
def export_web(
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    run: Annotated[Path | None, Argument(metavar="[DIR]", help=_RUN_HELP)] = None,
    *,
    task: dict[str, Any],
) -> None:
    """Write a web page for a run, or for the shipped champions. It works offline."""
    from panda_env import baselines

    print(f"Wrote {baselines.export_web(run, out=out, **task)}")


@takes_task(OPTIONS["train"], **_TRAINING_HELP)
def train_ppo(
    out: Annotated[Path, Option(metavar="FILE.npz", help="The weights to write.")],
    seed: Annotated[int, Option(metavar="N", help="The seed of training.")] = 1,
    steps: Annotated[
        int | None, Option(metavar="N", help="Environment steps in all; 180 million by default.")
    ] = None,
    train_seeds: Annotated[
        str | None, Option(metavar="SEEDS", help="endless (the default) or a list like 1-20,35.")
    ] = None,
    *,
    task: dict[str, Any],
) -> None:
    """Train a recurrent policy with PPO: on a mix, unless an option such as --size names mazes."""
    from panda_env import baselines

    with progress_bar("Step", f"{out} holds the weights as they were last saved.") as bar:

        def report(row: dict[str, Any], total: int) -> None:
            note = f"in training: success {row['success']:.1%} · efficiency {row['efficiency']:.3f}"
            bar.count(row["steps"], total, note)

        agent = baselines.train_ppo(
            out, seed=seed, steps=steps, train_seeds=train_seeds, progress=report, **task
        )
    played = agent.metadata["panda_maze"]["steps"]
    print(f"The run ended because its {played:,} steps were played.")
    print(f"Wrote {out}. To score it: panda-maze compare {out} --suite --seeds validation")


def parse_vary(typed: list[str]) -> dict[str, dict[str, Any]]:
    """Values are split at commas, or at semicolons if there are any, and named as typed."""
    vary: dict[str, dict[str, Any]] = {}
    for text in typed:
        key, _, values = text.partition("=")
        key = key.strip().lower().lstrip("-").replace("-", "_")
        names = [name.strip() for name in values.split(";" if ";" in values else ",")]
        if not (key and any(names)):
            raise InputError(f"--vary takes a setting and its values, like size=5,10, not {text!r}")
        for name in filter(None, names):
            if name in vary.setdefault(key, {}):
                raise InputError(f"two values of {key} are both called {name!r}")
            try:
                vary[key][name] = _value(key, name)
            except ValueError as error:
                if isinstance(error, InputError):
                    raise
                raise InputError(f"--vary {key} cannot take the value {name!r}") from None
    return vary


def _value(key: str, text: str) -> Any:
    if key in _SWITCHES:
        return bool(["false", "true"].index(text.lower()))
    if key in _INTEGERS:
        return int(text)
    return Path(text) if key == "config" else task_value(key, text)
