"""What a study and a sweep found, as tables and plots."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.files import write_text
from panda_env.agents.neat.training.run_folder import HISTORY_COLUMNS
from panda_env.agents.neat.training.saved_run import FinishedRun
from panda_env.agents.neat.training.settings import Settings
from panda_env.baselines.evaluation.scores import mean_and_interval
from panda_env.baselines.evaluation.tables import Report, Table, csv_text, figure

_COLUMNS = {
    "validation_success": ("gets out", ".1%", 0, 1),
    "validation_ratio": ("actions ÷ minimum", ".3f", 1, np.inf),
    "validation_efficiency": ("efficiency", ".3f", 0, 1),
}
_LABELS = [label for label, *_ in _COLUMNS.values()]
_STYLES = {column: style for column, (_, style, *_) in _COLUMNS.items()}


class Study(Report):
    """What `study` found, on the validation mazes.

    Attributes:
        runs: For each run, its `seed`, the last row of its history and its `stop_reason`.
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

    def _means(self) -> list[str]:
        return [
            figure(each["mean"], _STYLES[key], each["interval"])
            for key, each in self.spread.items()
        ]

    def _stop_reasons(self) -> str:
        counts = Counter(run["stop_reason"] for run in self.runs).most_common()
        return ", ".join(reason + f" ({count})" * (len(counts) > 1) for reason, count in counts)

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
        means = ["mean, 95% interval", *self._means()]
        return [
            Table(self._title, ["seed", "generations", *_LABELS, "ended by"], runs),
            Table("Spread over the runs", ["", *_LABELS], [means, *ranks]),
        ]


class Findings(NamedTuple):
    """Those of one variant."""

    names: dict[str, str]
    folder: Path
    settings: Settings
    runs: Mapping[int, FinishedRun]  # by seed


class Sweep(Report):
    """What `study` found with `vary`. A variant's name is like `"size = 5, elitism = 1"`.

    Attributes:
        studies: Each variant's `Study`, by name.
        folders: Each variant's folder, by name. `compare` makes a row of each.
        runs: For each run, the names of its `values`, and what a `Study` has of it.
    """

    def __init__(self, found: Mapping[str, Findings]) -> None:
        self.studies = {name: _study_of(each) for name, each in found.items()}
        self.folders = {name: each.folder for name, each in found.items()}
        self.runs = [
            {"values": each.names, **run}
            for name, each in found.items()
            for run in self.studies[name].runs
        ]
        places = {each.settings.scored_on for each in found.values()}
        choices = {each.settings.choice for each in found.values()}
        count = len(self.runs) // len(found)
        self._heading = f"The champions on {' or '.join(sorted(places))}: " + (
            f"means of {count:,} seeds, with 95% intervals" if count > 1 else "one seed each"
        )
        self._choice = choices.pop().replace("It ", "Each ") if len(choices) == 1 else ""

    def _tables(self) -> list[Table]:
        values = [run["values"] for run in self.runs[:: len(self.runs) // len(self.studies)]]
        rows = [
            [
                *names.values(),
                f"{np.mean([run['generation'] for run in each.runs]):,.0f}",
                *each._means(),
                each._stop_reasons(),
            ]
            for names, each in zip(values, self.studies.values(), strict=True)
        ]
        title = f"{self._heading}. {self._choice}".rstrip()
        return [Table(title, [*values[0], "generations", *_LABELS, "ended by"], rows)]


def sum_up_study(found: Findings) -> Study:
    from panda_env.baselines.evaluation.plots import plot_curves

    result = _study_of(found)
    _write_tables(
        found.folder, result, list(result.runs[0]), [[*run.values()] for run in result.runs]
    )
    panels = {
        "Best panda's training fitness": "best_fitness",
        f"Champion's efficiency on {found.settings.scored_on}": "validation_efficiency",
    }
    curves = {title: _curves(found, column) for title, column in panels.items()}
    plot_curves(curves, f"{len(found.runs)} runs", found.folder / "curves.png")
    return result


def sum_up_sweep(folder: Path, found: Mapping[str, Findings]) -> Sweep:
    from panda_env.baselines.experiments.sweep_plot import plot_sweep

    result = Sweep(found)
    keys, columns = list(result.runs[0]["values"]), ["seed", *HISTORY_COLUMNS, "stop_reason"]
    header = [*(f"varied_{key}" if key in columns else key for key in keys), *columns]
    rows = [[*run["values"].values(), *(run[column] for column in columns)] for run in result.runs]
    _write_tables(folder, result, header, rows)
    labels = [", ".join(each.names.values()) for each in found.values()]
    curves = [_curves(each, "validation_efficiency") for each in found.values()]
    variants = list(zip(labels, result.studies.values(), curves, strict=True))
    plot_sweep(variants, ", ".join(keys), result._heading, folder / "sweep.png")
    return result


def _study_of(found: Findings) -> Study:
    result = Study(
        [
            {"seed": seed, **history[-1], "stop_reason": reason}
            for seed, (history, reason) in found.runs.items()
        ]
    )
    result._title = f"Each champion on {found.settings.scored_on}. {found.settings.choice}"
    return result


def _curves(found: Findings, column: str) -> list[list[float]]:
    return [[row[column] for row in run.history] for run in found.runs.values()]


def _write_tables(folder: Path, report: Report, header: list[str], rows: list[list[Any]]) -> None:
    write_text(folder / "summary.csv", csv_text(header, rows))
    write_text(folder / "summary.md", report.to_markdown())
