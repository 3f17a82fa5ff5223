"""`train`: evolution, with its files kept up to date."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from panda_env._util.files import PathLike, writable_folder
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.training import run_folder
from panda_env.agents.neat.training.callbacks import Fitness, Hook
from panda_env.agents.neat.training.keeper import RunWriter
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.agents.neat.training.stopping import explanation
from panda_env.engine.task import TaskOptions
from panda_env.errors import InputError, option
from panda_env.mazes.seeds import Seeds

if TYPE_CHECKING:
    from panda_env.agents.neat.training.trainer import Evolution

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
        pace = last["validation_ratio"] and f" at {last['validation_ratio']:.3f} × the minimum"
        return (
            f"After {len(self.history):,} generation{'s' * (len(self.history) > 1)}, the champion "
            f"gets out of {last['validation_success']:.1%} of {self._scored_on}{pace or ''}. "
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
    on_generation: Hook | None = None,
    replays: bool = False,
    resume: bool = False,
    progress: Progress | None = None,
    **task: Unpack[TaskOptions],
) -> Run:
    """Evolve a panda from random networks. The same arguments give the same champion.

    Arguments override `config`, which overrides the preset.

    Args:
        out: A folder for the champion, the history, plots and a checkpoint.
        recurrent: Whether networks may have memory. By default they may not.
        preset: `best` (the default) or `classic`.
        generations: Run exactly this many. Without it, `best` stops once it meets its goal.
        seed: Of evolution; 1 by default.
        train_seeds: The training mazes, or `"endless"`. Test mazes are refused.
        config: A neat-python config, whole or in part: a file, or a dict of sections.
        choose_on_validation: `False` lets the validation mazes decide nothing: neither the
            champion, nor a restart, nor when to stop. They are still reported on.
        fitness: Your own function from a generation's `Games` to a number for each panda, which
            it breeds by. A run does not store it, so pass it again to resume.
        on_generation: Called with each `Generation` once it has played. Return `True` to stop.
        replays: Keep every panda's games on three mazes, for `timelapse` and `export_web`.
        resume: Continue the run in `out` with its own settings, up to `generations` in all.
        task: The environment's `size`, `generator`, `braid`, `ends`, `maze`, `mazes`, `weights`,
            `max_steps` and `max_visits`, and its `observation`: `sensors` or `crumbs`.
        progress: Called after each generation with its history row and the number planned.
    """
    from panda_env.agents.neat.training.trainer import Evolution  # neat-python is slow to import

    choices = recurrent, preset, generations, population, seed, train_seeds, config, replays
    options = Options(*choices, choose_on_validation, fitness, on_generation, task)
    folder, own = None if out is None else Path(out), options.experiment
    if folder is None and (resume or replays):
        raise InputError(
            f"{option('resume')} and {option('replays')} need a folder: pass {option('out')}"
        )
    with run_folder.claimed(folder, resume):
        if folder is None or not resume:
            return evolve(Evolution(Settings.new(options), own=own), folder, progress)
        with run_folder.reading_checkpoint(folder) as state:
            stored = Settings.from_data(state["settings"])
        settings = stored.resumed(options)
        with run_folder.reading_checkpoint(folder) as state:
            evolution = Evolution(settings, state, own)
        return evolve(evolution, folder, progress)


def evolve(evolution: "Evolution", folder: Path | None, progress: Progress | None = None) -> Run:
    keeper = None if folder is None else RunWriter(evolution, writable_folder(folder))
    planned = evolution.settings.method.generations
    while not evolution.is_finished:
        evolution.step()
        if keeper:
            keeper.add_generation()
        if progress:
            progress(dict(evolution.history[-1]), planned)
    if keeper:
        keeper.finish()
    assert evolution.champion is not None
    settings, reason = evolution.settings, evolution.stop_reason
    remarks = f"{settings.choice} {explanation(reason, settings)}"
    return Run(evolution.champion, evolution.history, reason, settings.scored_on, remarks)
