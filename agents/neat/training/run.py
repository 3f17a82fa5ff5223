"""`train`: a run of NEAT, with its files kept up to date."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from panda_env._util.files import PathLike
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.training.callbacks import Fitness, OnGeneration
from panda_env.agents.neat.training.config import NEAT
from panda_env.agents.neat.training.run_folder import RunWriter, claim_folder, reading_checkpoint
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.engine.task import TaskOptions
from panda_env.errors import InputError, option
from panda_env.mazes.seeds import Seeds

if TYPE_CHECKING:
    from panda_env.agents.neat.training.trainer import Trainer

Progress = Callable[[dict[str, Any], int], object]


@dataclass(frozen=True, repr=False)
class Run:
    """What `train` returns.

    Attributes:
        history: A dict a generation, with the columns of the CSV file.
        stop_reason: `"generations"`, `"goal"`, `"fitness_threshold"` or `"on_generation"`.
    """

    champion: NeatAgent
    history: list[dict[str, Any]]
    stop_reason: str
    _scored_on: str
    _remarks: str

    def __repr__(self) -> str:
        last = self.history[-1]
        ratio = last["validation_ratio"] and f" at {last['validation_ratio']:.3f} × the minimum"
        return (
            f"After {len(self.history):,} generation{'s' * (len(self.history) > 1)}, the champion "
            f"solves {last['validation_success']:.1%} of {self._scored_on}{ratio or ''}. "
            + self._remarks
        )


def train(
    out: PathLike | None = None,
    *,
    recurrent: bool | None = None,
    preset: str | None = None,
    generations: int | None = None,
    population: int | None = None,
    seed: int | None = None,
    train_seeds: Seeds | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    choose_on_validation: bool | None = None,
    fitness: Fitness | None = None,
    on_generation: OnGeneration | None = None,
    replays: bool = False,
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
        resume: Continue the run in `out` with its own settings, up to `generations` in all.
        task: The environment's `size`, `generator`, `braid`, `ends`, `maze`, `mazes`, `weights`,
            `max_steps` and `max_visits`, and its `observation`: `sensors` or `crumbs`.
        progress: Called after each generation with its history row and the number planned.
    """
    from panda_env.agents.neat.training.trainer import Trainer  # neat-python is slow to import

    options = Options(
        recurrent=recurrent,
        preset=preset,
        generations=generations,
        population=population,
        seed=seed,
        train_seeds=train_seeds,
        config=config,
        choose_on_validation=choose_on_validation,
        fitness=fitness,
        on_generation=on_generation,
        replays=replays,
        task=task,
    )
    callbacks = options.callbacks
    if out is None:
        if resume or replays:
            raise InputError(
                f"{option('resume')} and {option('replays')} need a folder: pass {option('out')}"
            )
        return run_trainer(Trainer(Settings.new(options), callbacks), None, progress)
    with claim_folder(folder := Path(out), resume):
        if resume:
            with reading_checkpoint(folder) as checkpoint:
                stored = Settings.from_dict(checkpoint["settings"])
            settings = stored.resumed(options)  # outside the block, as the file is not to blame
            with reading_checkpoint(folder) as checkpoint:
                trainer = Trainer(settings, callbacks, checkpoint)
        else:
            trainer = Trainer(Settings.new(options), callbacks)
        return run_trainer(trainer, RunWriter(trainer, folder), progress)


def run_trainer(
    trainer: "Trainer", writer: RunWriter | None, progress: Progress | None = None
) -> Run:
    settings = trainer.settings
    if writer:
        writer.start()
    while not trainer.is_finished:
        trainer.step()
        if writer:
            writer.add_generation()
        if progress:
            progress(dict(trainer.history[-1]), settings.config.generations)
    if writer:
        writer.finish()
    assert trainer.champion is not None
    reason = trainer.stop_reason
    remarks = f"{settings.selection_note} The run ended because {_explained(reason, settings)}."
    return Run(trainer.champion, trainer.history, reason, settings.scored_on, remarks)


def _explained(stop_reason: str, settings: Settings) -> str:
    config, neat = settings.config, settings.config.neat[NEAT]
    return {
        "generations": "it reached its last generation",
        "goal": f"a champion met the goal of {config.goal_success:.1%} at {config.goal_ratio:g} ×",
        "fitness_threshold": (
            f"the {neat['fitness_criterion']} of the summed fitness reached the config's "
            f"fitness_threshold of {neat['fitness_threshold']:g}"
        ),
        "on_generation": "on_generation returned True",
    }[stop_reason]
