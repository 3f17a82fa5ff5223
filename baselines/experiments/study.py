"""`study`: the same training from many seeds, or several variants of it side by side."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, overload

from panda_env._util.checks import whole_number
from panda_env._util.files import PathLike, locked, scratch_folder, write_text
from panda_env._util.formats import check_version, reading
from panda_env._util.stored_json import parse_json, shaped
from panda_env.agents.neat.training.run_folder import holds_a_run, version_of
from panda_env.agents.neat.training.saved_run import read_finished
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.baselines.experiments.executors import cluster, packed, run_locally, run_on_cluster
from panda_env.baselines.experiments.study_report import (
    Findings,
    Study,
    Sweep,
    sum_up_study,
    sum_up_sweep,
)
from panda_env.baselines.experiments.sweep import (
    Variant,
    Vary,
    axes_in,
    axes_of,
    variants_of,
    write_axes,
)
from panda_env.errors import InputError
from panda_env.mazes.seeds import check_seed

FORMAT_VERSION = 2  # the newest, as for a checkpoint
MAX_RUNS = 10_000
_PLAN = "study.json"


class _Plan(NamedTuple):
    """The runs of one variant."""

    variant: Variant
    folder: Path
    settings: Settings
    job: dict[str, Any]
    runs: dict[int, Path]  # by seed

    def write(self) -> None:
        if any(self.folder.glob("seed-*")):
            return  # the stored plan is this one, and stays as it is
        data = self.settings.data()
        plan = {"format": "panda-maze study", "version": version_of(data), "settings": data}
        write_text(self.folder / _PLAN, json.dumps(plan, indent=1) + "\n")

    def findings(self) -> Findings:
        runs = {seed: read_finished(run) for seed, run in self.runs.items()}
        return Findings(self.variant.names, self.folder, self.settings, runs)


@overload
def study(out: PathLike, *, runs: int, vary: None = None, **options: Any) -> Study: ...
@overload
def study(out: PathLike, *, runs: int, vary: Vary, **options: Any) -> Sweep: ...
def study(
    out: PathLike,
    *,
    runs: int,
    vary: Vary | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    resume: bool = False,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Study | Sweep:
    """Train `runs` times, from `seed` (1) upward, into `out/seed-N`, and report the spread.

    Finished runs are kept, so the same call continues an interrupted study or adds runs to it.

    Args:
        vary: Makes it a `Sweep`: a study for each combination of these values, as in
            `{"population": [50, 150], "elitism": [0, 2]}`. The keys are options of `train` or keys
            of a config. To name the values, give a dict of them in place of the list.
        scheduler: The address of a Dask cluster whose workers have this version of PandaMaze.
            Without it, `workers` local processes train at once; by default one a core.
        resume: Take the settings of the study or sweep in `out`, so that they need not be repeated.
        progress: Called with the number of finished runs and the number of all.
        options: Those of `train`. Each run has its own copy of `fitness` and `on_generation`.
    """
    folder, runs = Path(out), whole_number("runs", runs, 1, MAX_RUNS)
    workers = None if workers is None else whole_number("workers", workers, 1)
    axes = axes_of(vary, options)
    with ExitStack() as stack:
        stack.enter_context(locked(folder))
        axes = axes_in(folder, axes, resume)
        variants = variants_of(axes)
        if (total := runs * len(variants)) > MAX_RUNS:
            raise InputError(f"{total:,} runs pass the limit of {MAX_RUNS:,}")
        if axes:
            _refuse_runs_in(folder)
            for variant in variants:
                stack.enter_context(locked(variant.folder_in(folder)))
        plans = [_plan(variant, folder, options, runs, resume) for variant in variants]
        client = None if scheduler is None else stack.enter_context(cluster(scheduler))
        for plan in plans:
            plan.write()
        if axes:
            write_axes(folder, axes)
        jobs = _missing_runs(plans)
        results: Any = (
            run_locally(jobs, workers) if client is None else run_on_cluster(jobs, client)
        )
        report = progress or (lambda done, total: None)
        report(done := total - len(jobs), total)
        for run, files in stack.enter_context(closing(results)):
            with scratch_folder(run.parent) as scratch:
                (whole := scratch / run.name).mkdir()
                for name, content in files.items():
                    (whole / Path(name).name).write_bytes(content)
                whole.rename(run)
            report(done := done + 1, total)
        found = {str(plan.variant): plan.findings() for plan in plans}
        return sum_up_sweep(folder, found) if axes else sum_up_study(*found.values())


def _plan(variant: Variant, out: Path, given: Mapping[str, Any], runs: int, resume: bool) -> _Plan:
    folder = variant.folder_in(out) if variant.names else out
    with variant.blamed():
        options = variant.options(given)
        settings = _settings(folder, options, resume)
        variant.refuse_overridden(settings)
        job = settings.data() | packed(options.experiment) | {"variant": str(variant)}
    seeds = range(settings.seed, check_seed(settings.seed + runs - 1, "the last seed") + 1)
    return _Plan(variant, folder, settings, job, {seed: folder / f"seed-{seed}" for seed in seeds})


def _missing_runs(plans: list[_Plan]) -> dict[Path, dict[str, Any]]:
    """Seed by seed, so that a sweep that is stopped early has something of each variant."""
    runs = [(seed, run, plan.job) for plan in plans for seed, run in plan.runs.items()]
    runs.sort(key=lambda each: each[0])
    return {run: job | {"seed": seed} for seed, run, job in runs if not run.exists()}


def _settings(folder: Path, options: Options, resume: bool) -> Settings:
    if not resume and not (any(folder.glob("seed-*")) and (folder / _PLAN).exists()):
        _refuse_runs_in(folder)
        return Settings.new(options)
    with reading(folder / _PLAN, "study") as text:
        plan = parse_json(text, {"version": object})
        check_version(plan["version"], FORMAT_VERSION)
        stored = Settings.from_data(shaped(plan, {"settings": dict})["settings"])
    if not (stored.agree_with(stored.resumed(options)) if resume else stored.follow_from(options)):
        raise InputError(f"{folder} holds a study with other settings: choose another folder")
    return stored


def _refuse_runs_in(folder: Path) -> None:
    if holds_a_run(folder) or any(folder.glob("seed-*")):
        raise InputError(f"{folder} already holds a run: choose another folder")
