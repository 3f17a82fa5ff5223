"""The results of a study and of a sweep, as tables and plots."""

import itertools
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.files import write_text
from panda_env.agents.neat.training.run_folder import HISTORY_COLUMNS
from panda_env.agents.neat.training.settings import History, Settings
from panda_env.baselines.evaluation.scores import mean_and_interval
from panda_env.baselines.evaluation.tables import Report, Table, csv_text, figure

STUDY_REPORTS = ("summary.csv", "summary.md", "curves.png")
SWEEP_REPORTS = ("summary.csv", "summary.md", "sweep.png")

_COLUMNS = {  # the label, the format, and the lowest and highest possible value
    "validation_success": ("success rate", ".1%", 0, 1),
    "validation_ratio": ("actions ÷ minimum", ".3f", 1, np.inf),
    "validation_efficiency": ("efficiency", ".3f", 0, 1),
}
_LABELS = [label for label, *_ in _COLUMNS.values()]
_STYLES = {column: style for column, (_, style, *_) in _COLUMNS.items()}
_PLOTTED = ("validation_success", "validation_efficiency")
_LONGEST_LABEL = 40
_DASHES = ("-", "--", ":", "-.")


class VariantResults(NamedTuple):
    names: dict[str, str]  # of its values, by key
    folder: Path
    settings: Settings
    runs: Mapping[int, tuple[History, str]]  # by seed, with the stop reason

    def curves(self, column: str) -> list[list[float]]:
        return [[row[column] for row in history] for history, _ in self.runs.values()]


class Study(Report):
    """What `study` found, on the validation mazes.

    Attributes:
        runs: For each run, its `seed`, the last row of its history and its `stop_reason`.
        spread: For each score, its `mean`, 95% `interval`, `median`, `lowest` and `highest`.
    """

    def __init__(self, results: VariantResults) -> None:
        settings = results.settings
        self._title = f"Each champion on {settings.scored_on}. {settings.selection_note}"
        self.runs: list[dict[str, Any]] = [
            {"seed": seed, **history[-1], "stop_reason": reason}
            for seed, (history, reason) in results.runs.items()
        ]
        self.spread: dict[str, dict[str, Any]] = {}
        for column, (_, _, low, high) in _COLUMNS.items():
            values = np.array([run[column] for run in self.runs if run[column] is not None], float)
            mean, interval = mean_and_interval(values, low, high)
            ranks = np.percentile(values, [50, 0, 100]).tolist() if len(values) else [None] * 3
            named = dict(zip(("median", "lowest", "highest"), ranks, strict=True))
            self.spread[column] = {"mean": mean, "interval": interval, **named}

    def _tables(self) -> list[Table]:
        runs = [
            [
                str(run["seed"]),
                f"{run['generation']:,}",
                *(figure(run[key], style) for key, style in _STYLES.items()),
                run["stop_reason"],
            ]
            for run in self.runs
        ]
        ranks = [
            [rank, *(figure(each[rank], _STYLES[key]) for key, each in self.spread.items())]
            for rank in ("median", "lowest", "highest")
        ]
        means = ["mean, 95% interval", *_means(self)]
        return [
            Table(self._title, ["seed", "generations", *_LABELS, "stop reason"], runs),
            Table("Spread over the runs", ["", *_LABELS], [means, *ranks]),
        ]


class Sweep(Report):
    """What `study` found with `vary`. A variant's name is like `"size = 5, elitism = 1"`.

    Attributes:
        studies: Each variant's `Study`, by name.
        folders: Each variant's folder, by name. `compare` makes a row of each.
        runs: For each run, the names of its `values`, and what a `Study` has of it.
    """

    def __init__(self, results: Mapping[str, VariantResults]) -> None:
        self.studies = {name: Study(each) for name, each in results.items()}
        self.folders = {name: each.folder for name, each in results.items()}
        self.runs = [
            {"values": each.names, **run}
            for name, each in results.items()
            for run in self.studies[name].runs
        ]
        self._values = [each.names for each in results.values()]
        notes = {each.settings.selection_note for each in results.values()}
        note = notes.pop().replace("It ", "Each ") if len(notes) == 1 else ""
        self._title = f"{_heading(results)}. {note}".rstrip()

    def _tables(self) -> list[Table]:
        rows = [
            [
                *names.values(),
                f"{np.mean([run['generation'] for run in study.runs]):,.0f}",
                *_means(study),
                _stop_reasons(study),
            ]
            for names, study in zip(self._values, self.studies.values(), strict=True)
        ]
        return [
            Table(self._title, [*self._values[0], "generations", *_LABELS, "stop reason"], rows)
        ]


def report_study(results: VariantResults) -> Study:
    """Write the `STUDY_REPORTS`."""
    from panda_env.baselines.evaluation.plots import plot_curves

    study, folder = Study(results), results.folder
    _write_tables(folder, study, list(study.runs[0]), [[*run.values()] for run in study.runs])
    panels = {
        "Best genome's training fitness": "best_fitness",
        f"Champion's efficiency on {results.settings.scored_on}": "validation_efficiency",
    }
    curves = {title: results.curves(column) for title, column in panels.items()}
    plot_curves(curves, f"{len(results.runs)} runs", folder / "curves.png")
    return study


def report_sweep(folder: Path, results: Mapping[str, VariantResults]) -> Sweep:
    """Write the `SWEEP_REPORTS`."""
    sweep = Sweep(results)
    keys, columns = list(sweep.runs[0]["values"]), ["seed", *HISTORY_COLUMNS, "stop_reason"]
    header = [*(f"varied_{key}" if key in columns else key for key in keys), *columns]
    rows = [[*run["values"].values(), *(run[column] for column in columns)] for run in sweep.runs]
    _write_tables(folder, sweep, header, rows)
    _plot_sweep(sweep, results, folder / "sweep.png")
    return sweep


def _write_tables(folder: Path, report: Report, header: list[str], rows: list[list[Any]]) -> None:
    write_text(folder / "summary.csv", csv_text(header, rows))
    write_text(folder / "summary.md", report.to_markdown())


def _plot_sweep(sweep: Sweep, results: Mapping[str, VariantResults], path: Path) -> None:
    """A row of scores for each variant, and beside the rows their learning curves."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from panda_env.render.plotting import SERIES, plot

    styles = itertools.cycle(itertools.product(_DASHES, SERIES))
    with plot(path, 12, max(3.8, 1.4 + 0.3 * len(results))) as canvas:
        *panels, learning = canvas.subplots(1, 3, width_ratios=[2, 2, 3])
        for row, (name, study) in enumerate(sweep.studies.items()):
            dashes, colour = next(styles)
            for axes, column in zip(panels, _PLOTTED, strict=True):
                spread, values = study.spread[column], [run[column] for run in study.runs]
                interval = spread["interval"] or [spread["mean"]] * 2
                axes.plot(interval, [row] * 2, dashes, color=colour)
                axes.plot(values, [row] * len(values), "|", color=colour, markersize=9)
                axes.plot(spread["mean"], row, "o", color=colour)
            runs = results[name].curves("validation_efficiency")
            length = max(map(len, runs))  # a run that stopped early keeps its last value
            mean = np.mean([np.pad(run, (0, length - len(run)), "edge") for run in runs], axis=0)
            learning.plot(np.arange(1, length + 1), mean, dashes, color=colour)
            learning.plot(length, mean[-1], "o", color=colour, markersize=4)
        labels = [_short(", ".join(each.names.values())) for each in results.values()]
        for axes, column in zip(panels, _PLOTTED, strict=True):
            axes.set(title=_COLUMNS[column][0], ylim=(len(labels) - 0.5, -0.5))
            axes.set_yticks(range(len(labels)), labels if axes is panels[0] else [""] * len(labels))
            axes.xaxis.set_major_locator(MaxNLocator(5))
        keys = ", ".join(sweep.runs[0]["values"])
        panels[0].set(ylabel=_short(keys), xlabel="a dot is the mean, a tick one seed")
        panels[0].xaxis.set_major_formatter(PercentFormatter(1))
        learning.set(title="mean efficiency so far", xlabel="generation")
        learning.xaxis.set_major_locator(MaxNLocator(integer=True))
        canvas.suptitle(_heading(results))


def _heading(results: Mapping[str, VariantResults]) -> str:
    mazes = " or ".join(sorted({each.settings.scored_on for each in results.values()}))
    count = len(next(iter(results.values())).runs)
    seeds = (
        f"means of {count:,} seeds, with 95% intervals" if count > 1 else "one run of each variant"
    )
    return f"The champions on {mazes}: {seeds}"


def _means(study: Study) -> list[str]:
    spread = study.spread.items()
    return [figure(each["mean"], _STYLES[key], each["interval"]) for key, each in spread]


def _stop_reasons(study: Study) -> str:
    counts = Counter(run["stop_reason"] for run in study.runs).most_common()
    return ", ".join(reason + f" ({count})" * (len(counts) > 1) for reason, count in counts)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else "…" + label[1 - _LONGEST_LABEL :]
