"""`train`: a run of NEAT."""

from collections.abc import Mapping
from typing import Any, Unpack

from panda_env._util.files import PathLike
from panda_env.agents.neat.training.callbacks import Fitness, OnGeneration
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.agents.runs.run import Progress, Run, refuse_without_folder, run_learner
from panda_env.engine.task import TaskOptions
from panda_env.mazes.seeds import Seeds


def train(
    out: PathLike | None = None,
    *,
    recurrent: bool | None = None,
    preset: str | None = None,
    generations: int | None = None,
    steps: int | None = None,
    population: int | None = None,
    seed: int | None = None,
    train_seeds: Seeds | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    choose_on_validation: bool | None = None,
    fitness: Fitness | None = None,
    on_generation: OnGeneration | None = None,
    replays: bool = False,
    tensorboard: bool = False,
    resume: bool = False,
    progress: Progress | None = None,
    **task: Unpack[TaskOptions],
) -> Run:
    """Evolve an agent with NEAT, from random networks. The same arguments give the same champion.

    Arguments override `config`, which overrides the preset.

    Args:
        out: A folder for the champion, the history, plots and a checkpoint.
        recurrent: Whether networks may have memory. By default they may not.
        preset: `best` (the default) or `classic`.
        generations: Run exactly this many. Without it, `best` stops once it meets its goal.
        steps: A budget of environment steps, in place of the goal. The run ends with the
            generation that reaches it, or sooner if you set `generations` too.
        population: The number of genomes in a generation.
        seed: Of evolution; 1 by default.
        train_seeds: The training mazes, or `"endless"`. Test mazes are refused.
        config: A neat-python config, whole or in part: a file, or a dict of sections.
        choose_on_validation: `False` lets the validation mazes decide nothing: neither the
            champion, nor a restart, nor when to stop. They are still reported on.
        fitness: Your own function from a generation's `Games` to the fitness of each genome,
            of shape `(genomes,)`. A run does not store it, so pass it again to resume.
        on_generation: Called with each `Generation` once it is evaluated. Return `True` to stop.
        replays: Keep every genome's episodes in three mazes, for `timelapse` and `export_web`.
        tensorboard: Also write the history as TensorBoard events.
        resume: Continue the run in `out` with its own settings. Only its budget may change.
        task: The environment's `size`, `generator`, `braid`, `ends`, `maze`, `mazes`, `weights`,
            `max_steps` and `max_visits`, its `observation` `sensors` or `crumbs`, and its variants.
            With moves or a `task_wrapper`, any observation but the pixels, on a slower path.
        progress: Called after each generation with its history row and the number planned, which
            is an estimate under a budget of `steps`.
    """
    options = Options(
        recurrent=recurrent,
        preset=preset,
        generations=generations,
        steps=steps,
        population=population,
        seed=seed,
        train_seeds=train_seeds,
        config=config,
        choose_on_validation=choose_on_validation,
        fitness=fitness,
        on_generation=on_generation,
        replays=replays,
        tensorboard=tensorboard,
        task=task,
    )
    if out is None:
        refuse_without_folder(replays=replays)
    return run_learner(Settings, options, out, resume, progress)
