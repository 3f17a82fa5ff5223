"""`study`: the same training from many seeds, or several variants of it side by side.

A run trains in `unfinished-seed-N`, which is renamed to `seed-N` once it is complete. So whatever
reads `seed-N` sees only finished runs.
"""

import functools
import hashlib
import itertools
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict, overload

from panda_env._util.checks import whole_number
from panda_env._util.files import PathLike, locked, write_text
from panda_env._util.formats import parse_json, reading
from panda_env.agents.neat.training.config import (
    Sections,
    all_keys,
    load_sections,
    overlaid,
    parse_sections,
    refuse_unknown,
    section_of,
)
from panda_env.agents.neat.training.run_folder import (
    claim_reports,
    holds_a_run,
    read_outcome,
    retry_while_open,
    version_of,
)
from panda_env.agents.neat.training.settings import Options, Settings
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
from panda_env.engine.task import OPTIONS
from panda_env.errors import DamageError, InputError, option
from panda_env.mazes.seeds import check_seed, format_seeds

Vary = Mapping[str, Iterable[Any] | Mapping[str, Any]]
Axes = dict[str, dict[str, Any]]  # by key, the values under their names

FORMAT_VERSION = 2  # the newest, as for a checkpoint
MAX_RUNS = 10_000
_STUDY = "study.json"
_UNFINISHED = "unfinished-"
_SWEEP = "sweep.json"
SWEEP_VERSION = 1
MAX_VARIANTS = 200
_OPTIONS = {*Options._fields, *OPTIONS["train"]} - {"task"}
_LONGEST_FOLDER = 80
_AS_STORED = object()  # the value of a sweep that is resumed from its folder


class _StoredStudy(TypedDict):
    format: Literal["panda-maze study"]
    settings: dict[str, Any]


class _StoredSweep(TypedDict):
    vary: dict[str, list[str]]


class Variant(NamedTuple):
    """A plain study is the one variant of no keys."""

    names: dict[str, str]  # of its values, by key
    values: dict[str, Any]

    def __str__(self) -> str:
        return ", ".join(f"{key} = {name}" for key, name in self.names.items())

    def folder_in(self, sweep: Path) -> Path:
        """Its name is part of the format. One that had to be changed gets a hash, to be unique."""
        whole = "_".join(f"{key}-{name}" for key, name in self.names.items())
        safe = re.sub(r"[^A-Za-z0-9_.-]+|\.$", "-", whole)[:_LONGEST_FOLDER]
        digest = hashlib.sha256(json.dumps(self.names).encode()).hexdigest()[:8]
        return sweep / (safe if safe == whole else f"{safe}-{digest}")

    def options(self, given: Mapping[str, Any]) -> Options:
        """The caller's, with these values as options, or as keys written over their config."""
        options = {**given, **{key: value for key, value in self.values.items() if key in _OPTIONS}}
        if any((keys := self._config()).values()):
            options["config"] = overlaid(load_sections(options.get("config")), keys)
        return Options.of(options)

    def refuse_overridden(self, settings: Settings) -> None:
        for section, keys in self._config().items():
            for key, value in keys.items():
                if settings.sections[section][key] != value:
                    raise InputError(f"an option sets {key} too, so varying it has no effect")

    def _config(self) -> Sections:
        sections: Sections = {}
        for key, value in self.values.items():
            if key not in _OPTIONS:
                sections.setdefault(section_of(key), {})[key] = value
        return parse_sections(sections)


class _Plan(NamedTuple):
    """The runs of one variant."""

    variant: Variant
    folder: Path
    settings: Settings
    callbacks: bytes
    runs: dict[int, Path]  # the folders of the finished runs, by seed

    def write(self) -> None:
        if not _has_runs(self.folder):  # or else the stored study is this one, and stays as it is
            data = self.settings.to_dict()
            study = {"format": "panda-maze study", "version": version_of(data), "settings": data}
            write_text(self.folder / _STUDY, json.dumps(study, indent=1) + "\n")

    def job(self, seed: int) -> Job:
        name = f"the run with seed {seed}" + f" and {self.variant}" * bool(self.variant.names)
        return Job(name, self.settings.to_dict() | {"seed": seed}, self.callbacks)

    def results(self) -> VariantResults:
        outcomes = {seed: read_outcome(run) for seed, run in self.runs.items()}
        return VariantResults(self.variant.names, self.folder, self.settings, outcomes)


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

    The same call continues an interrupted study, each run from its checkpoint, or adds runs to it.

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
        reports = claim_reports(folder, SWEEP_REPORTS if axes else STUDY_REPORTS, holds_results)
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
        options = variant.options(given)
        settings = _settings(folder, options, resume)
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


def _settings(folder: Path, options: Options, resume: bool) -> Settings:
    """Those of the study in `folder` if it has runs, and `options` must then agree with them."""
    stored = None
    if resume or (folder / _STUDY).exists():
        with reading(folder / _STUDY, "study") as text:  # which refuses someone else's study.json
            stored = Settings.from_dict(parse_json(text, _StoredStudy, FORMAT_VERSION)["settings"])
    if stored is None or not (resume or _has_runs(folder)):
        _refuse_runs_in(folder)
        return Settings.new(options)
    asked = stored.resumed(options) if resume else Settings.new(options)
    if difference := stored.difference(asked):
        advice = "" if resume else f"continue it with {option('resume', True)}, or "
        raise InputError(
            f"{folder} holds a study with other settings ({difference}): "
            f"{advice}choose another folder"
        )
    return stored


def _has_runs(folder: Path) -> bool:
    return any(folder.glob("seed-*")) or any(folder.glob(f"{_UNFINISHED}seed-*"))


def _refuse_runs_in(folder: Path) -> None:
    if holds_a_run(folder) or _has_runs(folder):
        raise InputError(f"{folder} already holds a run: choose another folder")


def axes_of(vary: Vary | None, given: Mapping[str, Any]) -> Axes:
    """`vary`, checked, and with a name for each value."""
    if not isinstance(vary, Mapping | None):
        raise InputError(
            f"{option('vary')} maps settings to values, as in {{'size': [5, 10]}}, not {vary!r}"
        )
    axes: Axes = {}
    for key, values in (vary or {}).items():
        refuse_unknown("setting to vary", str(key), [*sorted(_OPTIONS), *all_keys()])
        if key == "seed":
            raise InputError(
                "each variant is trained from several seeds: "
                f"pass {option('runs')} and {option('seed')}"
            )
        if given.get(key) is not None:
            raise InputError(f"{option(key)} is both given and varied: leave one out")
        axes[key] = _named(key, values)
    _check_count(axes)
    return axes


def variants_of(axes: Axes) -> list[Variant]:
    variants = []
    for chosen in itertools.product(*axes.values()):
        names = dict(zip(axes, chosen, strict=True))
        values = {key: axes[key][name] for key, name in names.items()}
        variants.append(Variant(names, {k: v for k, v in values.items() if v is not _AS_STORED}))
    return variants


def _axes_in(folder: Path, axes: Axes, resume: bool) -> Axes:
    """`axes` in the order of the sweep that `folder` holds, if any; to resume, its own."""
    if not (folder / _SWEEP).exists():
        return axes
    with reading(folder / _SWEEP, "sweep") as text:
        names = parse_json(text, _StoredSweep, SWEEP_VERSION)["vary"]
        if not names or not all(names.values()):
            raise DamageError("it varies nothing")
        stored = {key: dict.fromkeys(each, _AS_STORED) for key, each in names.items()}
        _check_count(stored)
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


def _check_count(axes: Axes) -> None:
    if math.prod(map(len, axes.values())) > MAX_VARIANTS:
        raise InputError(f"a sweep has at most {MAX_VARIANTS} combinations of values")


def _named(key: str, values: Any) -> dict[str, Any]:
    if isinstance(values, Mapping):
        pairs = [(str(name), value) for name, value in values.items()]
    elif isinstance(values, Iterable) and not isinstance(values, str | bytes | set | frozenset):
        pairs = [(_name(key, each), each) for each in itertools.islice(values, MAX_VARIANTS + 1)]
    else:
        pairs = []
    if not pairs:
        raise InputError(f"{option('vary')} needs a list of values for {key}, not {values!r}")
    seen = set()
    for name, _ in pairs:
        if name.casefold() in seen:  # as some file systems compare names
            raise InputError(f"two values of {key} are both called {name!r}")
        seen.add(name.casefold())
    return dict(pairs)


def _name(key: str, value: Any) -> str:
    if isinstance(value, range) and value.step == 1 and value:
        return format_seeds(value)
    if isinstance(value, list | tuple):
        return ("x" if key == "size" else " ").join(_name(key, each) for each in value)
    if (
        value is None
        or isinstance(value, str | int | float | os.PathLike)
        or hasattr(value, "item")
    ):
        return str(value)
    if not (name := getattr(value, "__name__", "")).isidentifier():
        raise InputError(f"name the values of {key}, as in {{'{key}': {{'one': …, 'other': …}}}}")
    return str(name)
