"""The plots of a comparison."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import NullLocator, PercentFormatter
from PIL import Image

from panda_env._util.files import atomic_path
from panda_env._util.jit import Array
from panda_env.agents.envs.trajectory import Trajectory
from panda_env.baselines.evaluation.episodes import MazeSet
from panda_env.baselines.evaluation.rollout import Runner
from panda_env.engine.reference import poses_after
from panda_env.render import brush, theme
from panda_env.render.plotting import BLUE, SERIES, plot, shortened
from panda_env.render.scene import Scene, caption, tiled

_MAX_AGENTS = 24  # in the picture of failures
_SIDE, _TITLE = 368, 44  # pixels of its panels and headings


def plot_scores(
    summary: Sequence[dict[str, Any]], scores: Mapping[str, tuple[str, str]], title: str, path: Path
) -> None:
    with plot(path, 12, 1.4 + 0.36 * len(summary)) as figure:
        panels = figure.subplots(1, len(scores), sharey=True)
        for axes, (key, (label, style)) in zip(panels, scores.items(), strict=True):
            axes.set_title(label)
            axes.margins(x=0.2)
            for place, row in enumerate(summary):
                if (value := row[key]) is not None:
                    axes.plot(row[f"{key}_interval"] or [value] * 2, [place] * 2, color=BLUE)
                    axes.plot(value, place, "o", color=BLUE, markersize=4)
                    above = {"xytext": (0, 5), "textcoords": "offset points", "ha": "center"}
                    axes.annotate(format(value, style), (value, place), fontsize=8, **above)
        panels[0].xaxis.set_major_formatter(PercentFormatter(1))
        panels[0].set_yticks(range(len(summary)), [shortened(row["agent"]) for row in summary])
        panels[0].set_ylim(len(summary) - 0.5, -0.8)
        figure.suptitle(f"{title}, with 95% intervals")


def plot_suite(
    scores: Mapping[str, dict[str, Any]], summary: Sequence[dict[str, Any]], title: str, path: Path
) -> None:
    """The agents from the best down: their suite scores, and their efficiency in each task."""
    ranked = sorted(scores.values(), key=lambda score: -score["suite_score"])
    tasks = list(dict.fromkeys(row["task"] for row in summary))
    found = {(row["agent"], row["task"]): row["mean_efficiency"] for row in summary}
    cells = np.array([[found[score["agent"], task] for task in tasks] for score in ranked])
    with plot(path, 12, 1.5 + 0.36 * len(ranked)) as figure:
        bars, grid = figure.subplots(1, 2, sharey=True, width_ratios=(2, 3))
        for place, score in enumerate(ranked):
            value = score["suite_score"]
            ends = score["suite_score_interval"] or [value] * 2
            bars.barh(place, value, 0.6, color=BLUE)
            bars.plot(ends, [place] * 2, "|-", color="black", linewidth=1)
            bars.text(ends[1] + 0.02, place, f"{value:.3f}", va="center", fontsize=9)
        bars.set(title="suite score, with a 95% interval", xlim=(0, 1.15))
        bars.set_yticks(range(len(ranked)), [shortened(score["agent"]) for score in ranked])
        bars.grid(False, axis="y")
        grid.imshow(cells, cmap="Blues", vmin=0, vmax=1.1, aspect="auto")
        for (row, col), value in np.ndenumerate(cells):
            ink = "white" if value > 0.7 else "black"
            grid.text(col, row, f"{value:.2f}", ha="center", va="center", color=ink, fontsize=9)
        grid.set_xticks(range(len(tasks)), [task.replace("-", "\n") for task in tasks], fontsize=9)
        grid.set(title="efficiency in each task", frame_on=False)
        grid.tick_params(length=0)
        grid.grid(False)
        figure.suptitle(title)


def plot_trials(
    summary: Sequence[dict[str, Any]], tasks: Mapping[str, dict[str, Any]], title: str, path: Path
) -> None:
    """A panel for each trial: efficiency against size, and the braided task apart on the right."""
    rows = {(row["agent"], row["task"]): row for row in summary}
    agents = list(dict.fromkeys(agent for agent, _ in rows))
    sizes = {name: own["size"] for name, own in tasks.items() if not own.get("braid")}
    apart = {name: max(sizes.values()) + 4 for name in tasks if name not in sizes}
    with plot(path, 11, max(4.6, 0.9 + 0.22 * len(agents))) as figure:
        for trial, axes in enumerate(figure.subplots(1, 2, sharey=True)):
            for number, agent in enumerate(agents):
                style = {"color": SERIES[number % len(SERIES)], "marker": "os^Dv"[number % 5]}
                for places, line in ((sizes, ("-", "--", ":")[number % 3]), (apart, "none")):
                    values = [rows[agent, name]["trial_efficiency"][trial] for name in places]
                    axes.plot(list(places.values()), values, linestyle=line, markersize=5, **style)
            labels = [*map(str, sizes.values()), *(name.replace("-", "\n") for name in apart)]
            axes.set_xticks([*sizes.values(), *apart.values()], labels)
            axes.set(
                title=f"trial {trial + 1}", xlabel="size of the Wilson mazes", ylim=(-0.03, 1.03)
            )
        figure.axes[0].set_ylabel("efficiency")
        figure.legend(axes.lines[::2], map(shortened, agents), loc="outside right center")
        figure.suptitle(title)


def plot_profile(values: Mapping[str, Mapping[str, Array]], title: str, path: Path) -> None:
    """A performance profile: the success rate within each multiple of the minimum."""
    ratios = {
        name: np.sort(each.get("trial_ratio", each["mean_ratio"]), None)  # NaN last
        for name, each in values.items()
    }
    widest = 1.05 * max(np.nanmax(each, initial=2) for each in ratios.values())
    multiples = np.geomspace(1, widest, 400)
    with plot(path, 9, 4.5) as figure:
        axes = figure.subplots()
        for number, each in enumerate(ratios.values()):
            rates = np.searchsorted(each, multiples, side="right") / len(each)
            style = ("-", "--", ":")[number % 3]
            axes.plot(multiples, rates, style, color=SERIES[number % len(SERIES)], linewidth=2)
        axes.set(title=title, xscale="log", xlabel="actions ÷ minimum", ylim=(-0.02, 1.02))
        axes.set_ylabel("success rate within that many actions")
        ticks = [tick for tick in (1, 1.25, 1.5, 2, 3, 5, 10, 20, 50, 100) if tick <= widest]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(axes.lines, map(shortened, ratios), loc="outside right center")


def draw_failures(
    worst: Sequence[tuple[Runner, Sequence[Trajectory]]], maze_set: MazeSet, path: Path
) -> None:
    """A row for each runner, with its least efficient episodes."""
    rows = [_row(runner, trajectories, maze_set) for runner, trajectories in worst[:_MAX_AGENTS]]
    with atomic_path(path) as scratch:
        Image.fromarray(tiled(rows, 1)).save(scratch)


def _row(runner: Runner, trajectories: Sequence[Trajectory], maze_set: MazeSet) -> Array:
    panels = []
    moves, failures = runner.task.has_moves, [each for each in trajectories if each.efficiency < 1]
    for level, _, outcome, actions, min_actions, _, trial, _ in failures:
        name = f"maze {level['maze_seed']}" if "maze_seed" in level else ""
        if maze_set.entries:
            name = f"{maze_set.entries[level['maze_index']]} {name}"
        scene = Scene(maze := runner.maze(level), title=name, side=_SIDE, moves=moves)
        text = caption(min_actions, len(actions), outcome, trial, maze_set.trials)
        panels.append(scene.frame([poses_after(maze, actions, moves)], text))
    title = np.full((_TITLE, _SIDE * max(2, len(trajectories)), 3), theme.PAPER, np.uint8)
    verdict = "at its worst" if panels else "always takes the fewest actions"
    brush.write(title, f"{runner.name} {verdict}", _TITLE / 2 + 6, 22, bold=True)
    return tiled([title, tiled(panels, len(panels))], 1) if panels else title
