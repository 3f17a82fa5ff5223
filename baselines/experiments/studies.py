"""`study`: the same training from many seeds, and its spread."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from panda_env._util.checks import whole_number
from panda_env._util.file_reading import check_version, reading
from panda_env._util.files import PathLike, writable_folder, write_text
from panda_env._util.stored_json import parse_json, shaped
from panda_env.agents.neat.training.run_folder import holds_a_run, version_of
from panda_env.agents.neat.training.saved_run import read_history
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.baselines.evaluation.scores import mean_and_interval
from panda_env.baselines.evaluation.tables import Report, Table, csv_text, figure
from panda_env.baselines.experiments.workers import (
    Files,
    cluster,
    packed,
    run_locally,
    run_on_cluster,
)
from panda_env.errors import InputError
from panda_env.mazes.seeds import check_seed

FORMAT_VERSION = 2  # the newest, as for a checkpoint
MAX_RUNS = 10_000
_PLAN = "study.json"
_COLUMNS = {
    "validation_success": ("gets out", ".1%", 0, 1),
    "validation_ratio": ("actions ÷ minimum", ".3f", 1, np.inf),
    "validation_efficiency": ("efficiency", ".3f", 0, 1),
}


class Study(Report):
    """What `study` found, on the validation mazes.

    Attributes:
        runs: For each run, its `seed` and the last row of its history.
        spread: For each score, its `mean`, 95% `interval`, `median`, `lowest` and `highest`.
    """

    def __init__(self, runs: list[dict[str, Any]]) -> None:
        self.runs, self._title = runs, "Each champion on the validation mazes"
        self.spread: dict[str, dict[str, Any]] = {}
        for column, (_, _, low, high) in _COLUMNS.items():
            values = np.array([run[column] for run in runs if run[column] is not None], float)
            mean, interval = mean_and_interval(values, low, high)
            ranks = np.percentile(values, [50, 0, 100]).tolist() if len(values) else [None] * 3
            named = dict(zip(("median", "lowest", "highest"), ranks, strict=True))
            self.spread[column] = {"mean": mean, "interval": interval, **named}

    def _tables(self) -> list[Table]:
        labels = [label for label, *_ in _COLUMNS.values()]
        styles = {column: style for column, (_, style, *_) in _COLUMNS.items()}
        runs = [
            [
                str(run["seed"]),
                f"{run['generation']:,}",
                *(figure(run[key], styles[key]) for key in styles),
            ]
            for run in self.runs
        ]
        means = [
            figure(each["mean"], styles[key], each["interval"]) for key, each in self.spread.items()
        ]
        ranks = [
            [rank, *(figure(each[rank], styles[key]) for key, each in self.spread.items())]
            for rank in ("median", "lowest", "highest")
        ]
        return [
            Table(self._title, ["seed", "generations", *labels], runs),
            Table("Spread over the runs", ["", *labels], [["mean, 95% interval", *means], *ranks]),
        ]


def study(
    out: PathLike,
    *,
    runs: int,
    scheduler: str | None = None,
    workers: int | None = None,
    resume: bool = False,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Study:
    """Train `runs` times, from `seed` (1) upward, into `out/seed-N`, and report the spread.

    Finished runs are kept, so the same call continues an interrupted study or adds runs to it.

    Args:
        scheduler: The address of a Dask cluster whose workers have this version of PandaMaze.
            Without it, `workers` local processes train at once; by default one a core.
        resume: Take the settings of the study in `out`, so that they need not be repeated.
        progress: Called with the number of finished runs and the number of all.
        options: Those of `train`. Each run has its own copy of `fitness` and `on_generation`.
    """
    folder, runs = Path(out), whole_number("runs", runs, 1, MAX_RUNS)
    workers = None if workers is None else whole_number("workers", workers, 1)
    given = Options.of(**options)
    settings, own = _settings(folder, given, resume), packed(given.experiment)
    seeds = range(settings.seed, check_seed(settings.seed + runs - 1, "the last seed") + 1)
    folders = {seed: folder / f"seed-{seed}" for seed in seeds}
    jobs = {
        seed: settings.data() | own | {"seed": seed} for seed in seeds if not folders[seed].exists()
    }
    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(cluster(scheduler))
        plan = {
            "format": "panda-maze study",
            "version": version_of(settings.data()),
            "settings": settings.data(),
        }
        write_text(writable_folder(folder) / _PLAN, json.dumps(plan, indent=1) + "\n")
        results: Any = (
            run_locally(jobs, workers) if client is None else run_on_cluster(jobs, client)
        )
        for done in _keep(stack.enter_context(closing(results)), folders, runs - len(jobs)):
            if progress:
                progress(done, runs)
    return _sum_up(folder, folders, settings)


def _settings(folder: Path, options: Options, resume: bool) -> Settings:
    has_runs = any(folder.glob("seed-*"))
    if not resume and not (has_runs and (folder / _PLAN).exists()):
        if has_runs or holds_a_run(folder):
            raise InputError(f"{folder} already holds a run: choose another folder")
        return Settings.new(options)
    with reading(folder / _PLAN, "study") as text:
        plan = parse_json(text, {"version": object})
        check_version(plan["version"], FORMAT_VERSION)
        stored = Settings.from_data(shaped(plan, {"settings": dict})["settings"])
    if not (stored.agree_with(stored.resumed(options)) if resume else stored.follow_from(options)):
        raise InputError(f"{folder} holds a study with other settings: choose another folder")
    return stored


def _keep(
    results: Iterator[tuple[int, Files]], folders: dict[int, Path], done: int
) -> Iterator[int]:
    """Give each run its folder, whole or not at all, and count them."""
    yield done
    for count, (seed, files) in enumerate(results, start=done + 1):
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folders[seed].parent) as scratch:
            staged = writable_folder(Path(scratch) / "run")
            for name, content in files.items():
                (staged / Path(name).name).write_bytes(content)
            staged.rename(folders[seed])
        yield count


def _sum_up(folder: Path, folders: dict[int, Path], settings: Settings) -> Study:
    from panda_env.baselines.evaluation.charts import plot_curves

    histories = {seed: read_history(run) for seed, run in folders.items()}
    result = Study([{"seed": seed, **history[-1]} for seed, history in histories.items()])
    result._title = f"Each champion on {settings.scored_on}. {settings.choice}"
    write_text(
        folder / "summary.csv",
        csv_text(list(result.runs[0]), (run.values() for run in result.runs)),
    )
    write_text(folder / "summary.md", result.to_markdown())
    panels = {
        "Best panda's training fitness": "best_fitness",
        f"Champion's efficiency on {settings.scored_on}": "validation_efficiency",
    }
    curves = {
        title: [[row[column] for row in history] for history in histories.values()]
        for title, column in panels.items()
    }
    plot_curves(curves, f"{len(histories)} runs", folder / "curves.png")
    return result
