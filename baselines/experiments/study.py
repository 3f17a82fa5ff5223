"""`study`: the same training from many seeds, or several variants of it side by side.

A run trains in `unfinished-seed-N`, which is renamed to `seed-N` once it is complete. So whatever
reads `seed-N` sees only finished runs.
"""

import functools
import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict, overload

from panda_env._util.checks import whole_number
from panda_env._util.files import PathLike, locked, write_text
from panda_env._util.formats import parse_json, reading
from panda_env.agents.neat.training.stored_run import version_for
from panda_env.agents.runs.folder import (
    EVENTS,
    claim_reports,
    holds_a_run,
    read_outcome,
    retry_while_open,
    write_events,
)
from panda_env.agents.runs.learner import RunOptions, RunSettings
from panda_env.baselines.experiments.executors import (
    STATUS,
    Job,
    connect,
    discard_if_stateful,
    pickled,
    run_locally,
    run_on_cluster,
)
from panda_env.baselines.experiments.study_report import (
    STUDY_REPORTS,
    SWEEP_REPORTS,
    Study,
    Sweep,
    VariantResults,
    report_study,
    report_sweep,
)
from panda_env.baselines.experiments.variants import (
    AS_STORED,
    Axes,
    Variant,
    Vary,
    axes_of,
    check_count,
    settings_from_dict,
    variants_of,
)
from panda_env.engine.task import LEVEL_OPTIONS, VARIANTS
from panda_env.errors import DamageError, InputError, option
from panda_env.mazes.generation.recipe import Recipe
from panda_env.mazes.seeds import check_seed

FORMAT_VERSION = 3  # the newest, which adds PPO, steps, TensorBoard and variants
MAX_RUNS = 10_000
_STUDY = "study.json"
_UNFINISHED = "unfinished-"
_SWEEP = "sweep.json"
SWEEP_VERSION = 1


class _StoredStudy(TypedDict):
    format: Literal["panda-maze study"]
    settings: dict[str, Any]


class _StoredSweep(TypedDict):
    vary: dict[str, list[str]]


class _Plan(NamedTuple):
    """The runs of one variant."""

    variant: Variant
    folder: Path
    settings: RunSettings
    callbacks: bytes
    runs: dict[int, Path]  # the folders of the finished runs, by seed

    def write(self) -> None:
        if not _has_runs(self.folder):  # or else the stored study is this one, and stays as it is
            data = self.settings.to_dict()
            study = {"format": "panda-maze study", "version": _version_of(data), "settings": data}
            write_text(self.folder / _STUDY, json.dumps(study, indent=1) + "\n")

    def job(self, seed: int) -> Job:
        name = f"the run with seed {seed}" + f" and {self.variant}" * bool(self.variant.names)
        return Job(name, self.settings.to_dict() | {"seed": seed}, self.callbacks)

    def results(self) -> VariantResults:
        outcomes = {seed: read_outcome(run, type(self.settings)) for seed, run in self.runs.items()}
        for seed, run in self.runs.items() if self.settings.tensorboard else ():
            if not (run / EVENTS).exists():  # it ended before they were asked for
                write_events(run, outcomes[seed][0])
        return VariantResults(self.variant.names, self.folder, self.settings, outcomes)


@overload
def study(out: PathLike, *, runs: int, vary: None = None, **options: Any) -> Study: ...
@overload
def study(out: PathLike, *, runs: int, vary: Vary, **options: Any) -> Sweep: ...
def study(
    out: PathLike,
    *,
    runs: int,
    algorithm: str | None = None,
    vary: Vary | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    resume: bool = False,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Study | Sweep:
    """Train `runs` times, from `seed` (1) upward, into `out/seed-N`, and report the spread.

    The same call continues an interrupted study, each run from its checkpoint, or adds runs to it.

    Args:
        algorithm: `"neat"` (the default) or `"ppo"`. To train both, vary it.
        vary: Makes it a `Sweep`: a study for each combination of these values, as in
            `{"population": [50, 150], "elitism": [0, 2]}`. The keys are options of the learner or
            keys of its config. To name the values, give a dict of them in place of the list.
        scheduler: The address of a Dask cluster whose workers have this version of PandaMaze.
            Without it, `workers` local processes train at once; by default one a core.
        resume: Take the settings of the study or sweep in `out`, so that they need not be repeated.
        progress: Called with the number of finished runs and the number of all.
        options: Those of `train` or `train_ppo`. Each run has its own copy of the callbacks. With
            both learners, each takes its own, and `steps` may be like `{"neat": …, "ppo": …}`.
    """
    folder, runs = Path(out), whole_number("runs", runs, 1, MAX_RUNS)
    workers = None if workers is None else whole_number("workers", workers, 1)
    axes = axes_of(vary, options := options | {"algorithm": algorithm})
    named = {name for name, value in options.items() if value is not None} | axes.keys()
    if "algorithm" in axes and not resume and LEVEL_OPTIONS.isdisjoint(named):
        options["size"] = Recipe().size  # or each learner would train on a mix of its own
    with ExitStack() as stack:
        stack.enter_context(locked(folder))
        axes = _axes_in(folder, axes, resume)
        variants = variants_of(axes)
        if (total := runs * len(variants)) > MAX_RUNS:
            raise InputError(f"{total:,} runs pass the limit of {MAX_RUNS:,}")
        if axes:
            _refuse_runs_in(folder)
            for variant in variants:
                stack.enter_context(locked(variant.folder_in(folder)))
        plans = [_plan(variant, folder, options, runs, resume) for variant in variants]
        holds_results = (folder / _SWEEP).exists() or _has_runs(folder)
        names = SWEEP_REPORTS if axes else STUDY_REPORTS
        reports = claim_reports(folder, names, holds_results, earlier=names[:3])
        for plan in plans:
            plan.settings.require_libraries(trains_here=scheduler is None)
        client = None if scheduler is None else stack.enter_context(connect(scheduler))
        for plan in plans:
            plan.write()
        if axes:
            _write_axes(folder, axes)
        with reports.writing():  # records that any report which appears from now on is not ours
            pass
        jobs = _unfinished_runs(plans)
        finished = run_locally(jobs, workers) if client is None else run_on_cluster(jobs, client)
        report = progress or (lambda done, total: None)
        report(done := total - len(jobs), total)
        for run in stack.enter_context(closing(finished)):
            target = run.with_name(run.name.removeprefix(_UNFINISHED))
            retry_while_open(functools.partial(run.rename, target))
            (target / STATUS).unlink(missing_ok=True)
            report(done := done + 1, total)
        results = {str(plan.variant): plan.results() for plan in plans}
        with reports.writing():
            return report_sweep(folder, results) if axes else report_study(*results.values())


def _plan(variant: Variant, out: Path, given: Mapping[str, Any], runs: int, resume: bool) -> _Plan:
    folder = variant.folder_in(out) if variant.names else out
    try:
        stored = _stored_settings(folder, resume)
        kind = variant.learner(given, stored.algorithm if stored and resume else "neat")
        options = variant.options(kind, given)
        settings = _settings(kind, options, stored, folder, resume)
        variant.refuse_overridden(settings)
        callbacks = pickled(options.callbacks)
    except InputError as error:
        if variant.names:
            raise InputError(f"with {variant}: {error}") from None
        raise
    seeds = range(settings.seed, check_seed(settings.seed + runs - 1, "the last seed") + 1)
    return _Plan(variant, folder, settings, callbacks, {n: folder / f"seed-{n}" for n in seeds})


def _unfinished_runs(plans: list[_Plan]) -> dict[Path, Job]:
    """Seed by seed, so that a sweep that is stopped early has something of each variant."""
    runs = [(seed, run, plan) for plan in plans for seed, run in plan.runs.items()]
    jobs = {
        run.with_name(_UNFINISHED + run.name): plan.job(seed)
        for seed, run, plan in sorted(runs, key=lambda each: each[0])
        if not run.exists()
    }
    for folder, job in jobs.items():
        discard_if_stateful(folder, job)
    return jobs


def _stored_settings(folder: Path, resume: bool) -> RunSettings | None:
    """Those of the study in `folder`, if it has runs or is to be resumed."""
    if not (resume or (folder / _STUDY).exists()):
        return None
    with reading(folder / _STUDY, "study") as text:  # which refuses someone else's study.json
        stored = settings_from_dict(parse_json(text, _StoredStudy, FORMAT_VERSION)["settings"])
    return stored if resume or _has_runs(folder) else None


def _settings(
    kind: type[RunSettings],
    options: RunOptions,
    stored: RunSettings | None,
    folder: Path,
    resume: bool,
) -> RunSettings:
    """`options` must agree with the `stored` settings."""
    if stored is None:
        _refuse_runs_in(folder)
        return kind.new(options)
    asked = stored.resumed(options) if resume and type(stored) is kind else kind.new(options)
    if difference := stored.difference(asked):
        advice = "" if resume else f"continue it with {option('resume', True)}, or "
        raise InputError(
            f"{folder} holds a study with other settings ({difference}): "
            f"{advice}choose another folder"
        )
    return replace(asked, tensorboard=asked.tensorboard or stored.tensorboard)  # and its device


def _has_runs(folder: Path) -> bool:
    return any(folder.glob("seed-*")) or any(folder.glob(f"{_UNFINISHED}seed-*"))


def _refuse_runs_in(folder: Path) -> None:
    if holds_a_run(folder) or _has_runs(folder):
        raise InputError(f"{folder} already holds a run: choose another folder")


def _axes_in(folder: Path, axes: Axes, resume: bool) -> Axes:
    """`axes` in the order of the sweep that `folder` holds, if any; to resume, its own."""
    if not (folder / _SWEEP).exists():
        return axes
    with reading(folder / _SWEEP, "sweep") as text:
        names = parse_json(text, _StoredSweep, SWEEP_VERSION)["vary"]
        if not names or not all(names.values()):
            raise DamageError("it varies nothing")
        stored = {key: dict.fromkeys(each, AS_STORED) for key, each in names.items()}
        check_count(stored)
    if resume and not axes:
        return stored
    if axes.keys() != stored.keys():
        raise InputError(
            f"{folder} holds a sweep over {', '.join(stored)}: vary just that, "
            f"continue it with {option('resume', True)}, or choose another folder"
        )
    # Only the stored variants show that the other options are the same as before.
    for key in stored:
        if resume and (new := [name for name in axes[key] if name not in stored[key]]):
            raise InputError(
                f"{folder} has no variant with {key} = {new[0]}: to add it, give the sweep's "
                f"options and all its values, without {option('resume', True)}"
            )
        if not resume and stored[key].keys() - axes[key].keys():
            raise InputError(
                f"{folder} holds a sweep with {key} = {', '.join(stored[key])}: "
                "give all those values too, or choose another folder"
            )
    # The order of the keys names the folders.
    return {key: stored[key] | axes[key] if resume else axes[key] for key in stored}


def _write_axes(folder: Path, axes: Axes) -> None:
    names = {key: list(values) for key, values in axes.items()}
    plan = {"format": "panda-maze sweep", "version": SWEEP_VERSION, "vary": names}
    write_text(folder / _SWEEP, json.dumps(plan, indent=1) + "\n")


def _version_of(settings: dict[str, Any]) -> int:
    """The oldest that can hold them."""
    if "steps" in settings or "tensorboard" in settings or settings["task"].keys() & VARIANTS:
        return 3
    return 2 if "fitness" in settings else version_for(settings["task"])
