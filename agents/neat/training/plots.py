"""The plots of a run: its fitness, its species and its champion's network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Arc, FancyArrowPatch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from panda_env.agents.neat.agent import NeatAgent, diagram_of
from panda_env.render.plotting import BLUE, GREEN, GREY, SERIES, VERMILION, plot

_MAX_COLUMNS, _ROWS = 1200, 400  # of the picture of the species


def plot_history(history: Sequence[dict[str, Any]], path: Path) -> None:
    generations = [row["generation"] for row in history]
    panels = {
        f"Fitness, summed over {history[-1]['mazes']:,} training mazes": (
            ("best_fitness", "best genome", BLUE),
            ("mean_fitness", "mean", GREY),
        ),
        "The champion so far, on the validation mazes": (
            ("validation_success", "success rate", GREEN),
            ("validation_efficiency", "efficiency", VERMILION),
        ),
    }
    with plot(path, 10, 4) as figure:
        if (attempts := history[-1]["attempt"]) > 1:
            figure.suptitle(f"{attempts} attempts: a stagnant population is restarted")
        for axes, (title, lines) in zip(figure.subplots(1, 2), panels.items(), strict=True):
            for column, label, colour in lines:
                values, marker = [row[column] for row in history], "o" * (len(history) == 1)
                axes.plot(generations, values, color=colour, label=label, marker=marker, lw=1.2)
            axes.set(title=title, xlabel="generation")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2)
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def plot_species(sizes: Sequence[Sequence[tuple[int, int]]], path: Path) -> None:
    """Each generation's `(key, size)` pairs as stacked bands, the oldest species at the bottom."""
    colours, shown = to_rgba_array(SERIES[:-1]), min(len(sizes), _MAX_COLUMNS)
    image, heights = np.zeros((_ROWS, shown, 4)), (np.arange(_ROWS) + 0.5) / _ROWS
    for column in range(shown):
        if species := sorted(sizes[column * len(sizes) // shown]):  # unless it was not stored
            keys, counts = np.transpose(species)
            bands = np.searchsorted(counts.cumsum(), heights * counts.sum())
            image[:, column] = colours[(keys[bands] - 1) % len(colours)]
            image[1:, column][np.diff(bands) > 0] = 1  # a white seam, as colours repeat
    population = max(sum(size for _, size in species) for species in sizes) or 1
    with plot(path, 10, 4) as figure:
        axes, extent = figure.subplots(), (0.5, len(sizes) + 0.5, 0, population)
        axes.imshow(image, origin="lower", aspect="auto", extent=extent, interpolation="nearest")
        axes.set(title="Species: a band for each, the oldest at the bottom")
        axes.set(xlabel="generation", ylabel="genomes")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(False)


def plot_network(agent: NeatAgent, path: Path) -> None:
    layout, connections, names = diagram_of(agent)
    positions = {key: (1.5 * x, y) for key, (x, y) in layout.items()}
    strongest = max((abs(weight) for *_, weight in connections), default=1)
    with plot(path, 9, 6) as figure:
        axes = figure.subplots()
        axes.set(xlim=(-0.3, 1.8), ylim=(1.05, -0.1), aspect="equal")
        axes.set_axis_off()
        for source, target, weight in connections:
            strength = abs(weight) / strongest
            style = {
                "color": BLUE if weight > 0 else VERMILION,
                "linewidth": 0.4 + 2.6 * strength,
                "alpha": 0.75,
            }
            axes.add_patch(_arrow(positions[source], positions[target], style))
        xs, ys = zip(*positions.values(), strict=True)
        axes.scatter(
            xs, ys, min(330, (330 / len(names)) ** 2), "white", edgecolors="black", zorder=3
        )
        for key, name in names.items():
            shift, align = (-15, "right") if key < 0 else (15, "left")
            axes.annotate(
                name, positions[key], (shift, 0), textcoords="offset points", ha=align, va="center"
            )
        kind = "Recurrent" if agent.network.recurrent else "Feed-forward"
        hidden = len(positions) - len(names)
        axes.set_title(
            f"{kind} champion · hidden nodes: {hidden} · connections: {len(connections)}\n"
            "blue weights are positive, orange ones negative; thicker is larger"
        )


def _arrow(start: tuple[float, float], end: tuple[float, float], style: dict[str, Any]) -> Any:
    if start == end:
        return Arc((start[0], start[1] - 0.05), 0.07, 0.08, **style)
    bend = f"arc3,rad={0 if end[0] > start[0] else 0.3}"
    ends: Any = {"arrowstyle": "-|>", "mutation_scale": 11, "shrinkA": 9, "shrinkB": 10}
    return FancyArrowPatch(start, end, connectionstyle=bend, **ends, **style)
