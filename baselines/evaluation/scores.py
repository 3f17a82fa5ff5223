"""From episodes to scores with 95% intervals, alone and in pairs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # its parts load on first use

from panda_env._util.compiled import Array
from panda_env.baselines.evaluation.episodes import Episode

CONFIDENCE = 0.95
_WORST_MAZES = 5
_BOUNDS = {
    "success_rate": (0.0, 1.0),
    "mean_ratio": (1.0, math.inf),
    "mean_efficiency": (0.0, 1.0),
    "mean_fitness": (0.0, 2.0),
}


def measures(episodes: Sequence[Episode]) -> dict[str, Array]:
    """Each episode's part in each score. A failure has no ratio, which is NaN here."""
    _, _, success, _, steps, least, fitness = map(np.array, zip(*episodes, strict=True))
    return {
        "success_rate": success.astype(float),
        "mean_ratio": np.where(success, steps / least, np.nan),
        "mean_efficiency": np.where(success, least / steps, 0.0),
        "mean_fitness": fitness,
    }


def summarise(episodes: Sequence[Episode]) -> dict[str, Any]:
    values = measures(episodes)
    summary: dict[str, Any] = {"agent": episodes[0].agent, "episodes": len(episodes)}
    for name, bounds in _BOUNDS.items():
        summary[name], summary[f"{name}_interval"] = mean_and_interval(values[name], *bounds)
    successes = scipy.stats.binomtest(int(values["success_rate"].sum()), len(episodes))
    summary["success_rate_interval"] = list(
        map(float, successes.proportion_ci(CONFIDENCE, "wilson"))
    )
    for ending in ("looped", "timed_out"):
        summary[ending] = sum(episode.ending == ending for episode in episodes)
    worst = np.lexsort((values["mean_fitness"], values["mean_efficiency"]))[:_WORST_MAZES]
    flawed = [episodes[index] for index in worst if values["mean_efficiency"][index] < 1]
    summary["worst_seeds"] = [episode.maze_seed for episode in flawed if episode.maze_seed >= 0]
    return summary


def paired(ours: dict[str, Array], theirs: dict[str, Array]) -> dict[str, Any]:
    """Ours minus theirs, maze by maze. The ratio counts the mazes that both got out of."""
    result: dict[str, Any] = {}
    for name, (low, high) in _BOUNDS.items():
        differences = ours[name] - theirs[name]
        result[name], result[f"{name}_interval"] = mean_and_interval(
            differences, low - high, high - low
        )
    gains = ours["success_rate"] - theirs["success_rate"]
    wins, decided = int((gains > 0).sum()), int(np.count_nonzero(gains))
    # McNemar's exact test, which also holds where few mazes tell the two apart.
    result["success_p_value"] = (
        float(scipy.stats.binomtest(wins, decided).pvalue) if decided else 1.0
    )
    return result


def mean_and_interval(
    values: Array, low: float = -math.inf, high: float = math.inf
) -> tuple[float | None, list[float] | None]:
    """The mean of the values that are not NaN, and Student's interval cut to what is possible."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return (float(known[0]) if len(known) else None), None
    mean = float(known.mean())
    reach = float(scipy.stats.t.ppf((1 + CONFIDENCE) / 2, len(known) - 1) * scipy.stats.sem(known))
    return mean, [max(low, mean - reach), min(high, mean + reach)]
