"""A sweep in one picture: a row a variant, and beside the rows their learning curves."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from panda_env.render.plotting import SERIES, plot

_SCORES = {"validation_success": "gets out", "validation_efficiency": "efficiency"}
_LONGEST_LABEL = 40
_DASHES = ("-", "--", ":", "-.")


def plot_sweep(
    variants: Sequence[tuple[str, Any, Sequence[Sequence[float]]]],
    keys: str,
    title: str,
    path: Path,
) -> None:
    """Each variant is its label, its `Study` and its runs' efficiency by generation."""
    looks = itertools.cycle(itertools.product(_DASHES, SERIES))
    with plot(path, 12, max(3.8, 1.4 + 0.3 * len(variants))) as figure:
        *panels, learning = figure.subplots(1, 3, width_ratios=[2, 2, 3])
        for place, (_, study, runs) in enumerate(variants):
            dashes, colour = next(looks)
            for axes, column in zip(panels, _SCORES, strict=True):
                spread, values = study.spread[column], [run[column] for run in study.runs]
                reach = spread["interval"] or [spread["mean"]] * 2
                axes.plot(reach, [place] * 2, dashes, color=colour)
                axes.plot(values, [place] * len(values), "|", color=colour, markersize=9)
                axes.plot(spread["mean"], place, "o", color=colour)
            length = max(map(len, runs))  # a run that stopped early keeps its last value
            mean = np.mean([np.pad(run, (0, length - len(run)), "edge") for run in runs], axis=0)
            learning.plot(np.arange(1, length + 1), mean, dashes, color=colour)
            learning.plot(length, mean[-1], "o", color=colour, markersize=4)
        labels = [_short(label) for label, *_ in variants]
        for axes, name in zip(panels, _SCORES.values(), strict=True):
            axes.set(title=name, ylim=(len(variants) - 0.5, -0.5))
            axes.set_yticks(range(len(labels)), labels if axes is panels[0] else [""] * len(labels))
            axes.xaxis.set_major_locator(MaxNLocator(5))
        panels[0].set(ylabel=_short(keys), xlabel="a dot is the mean, a tick one seed")
        panels[0].xaxis.set_major_formatter(PercentFormatter(1))
        learning.set(title="mean efficiency so far", xlabel="generation")
        learning.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.suptitle(title)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else "…" + label[1 - _LONGEST_LABEL :]
