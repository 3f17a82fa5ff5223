"""Where episodes are scored: `episode_scores`, then means and differences with 95% intervals.

The fitness comes from the environment. Success, ratio and efficiency follow here from the steps.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # its parts load on first use

from panda_env._util.jit import Array
from panda_env.baselines.evaluation.episodes import Result

CONFIDENCE = 0.95
_WORST_MAZES = 5
_BOUNDS = {
    "success_rate": (0.0, 1.0),
    "mean_ratio": (1.0, math.inf),
    "mean_efficiency": (0.0, 1.0),
    "mean_fitness": (0.0, 2.0),
    "mean_return": (-math.inf, math.inf),  # under a task wrapper
}
_BY_TRIAL = {
    "success_rate": "trial_success_rate",
    "mean_ratio": "trial_ratio",
    "mean_efficiency": "trial_efficiency",
}

# Quadrature for the mean over a distribution, at these quantiles of the standard normal.
_Z = np.linspace(-4.5, 4.5, 91)
_WEIGHTS = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()

# By name, float64 (training runs, mazes). A maze's trials are not independent, so they are
# averaged, and kept apart only under the names in `_BY_TRIAL`, with a third axis.
Scores = dict[str, Array]
Estimate = tuple[float | None, list[float] | None]  # a mean and its interval


def episode_scores(episodes: Sequence[Result], runs: int = 1, trials: int = 1) -> Scores:
    """The scores of each episode. A failure's ratio is NaN.

    `episodes` holds the same mazes for one training run after another.
    """
    _, _, success, _, steps, min_actions, fitness, *more = map(
        np.array, zip(*episodes, strict=True)
    )
    parts = {
        "success_rate": success.astype(float),
        "mean_ratio": np.where(success, steps / min_actions, np.nan),
        "mean_efficiency": np.where(success, min_actions / np.maximum(steps, 1), 0.0),
        "mean_fitness": fitness,
    }
    if more and more[-1][0] is not None:
        parts["mean_return"] = more[-1]
    parts = {name: part.reshape(runs, -1, trials) for name, part in parts.items()}
    by_trial = {own: parts[name] for name, own in _BY_TRIAL.items() if trials > 1}
    return {name: _means(part, 2) for name, part in parts.items()} | by_trial


def summarise(episodes: Sequence[Result], values: Scores) -> dict[str, Any]:
    """An agent's row of `Comparison.summary`, from its episodes and their `episode_scores`."""
    runs, mazes = values["success_rate"].shape
    summary: dict[str, Any] = {"agent": episodes[0].agent, "episodes": runs * mazes}
    if (trials := len(episodes) // (runs * mazes)) > 1:
        values = values | {"mean_ratio": _pooled(values["trial_ratio"])}
    for name, bounds in _bounds_of(values).items():
        summary[name], summary[f"{name}_interval"] = over_runs_and_mazes(values[name], *bounds)
    for name in ("trial_success_rate", "trial_efficiency") if trials > 1 else ():
        estimates = [over_runs_and_mazes(values[name][..., at], 0, 1) for at in range(trials)]
        summary[name], summary[f"{name}_interval"] = map(list, zip(*estimates, strict=True))
    ends = _wilson(summary["success_rate"], mazes)
    if runs > 1:  # Wilson's interval over the mazes holds even if all runs agree
        ends += summary["success_rate_interval"]
    summary["success_rate_interval"] = [min(ends), max(ends)]
    for ending in ("looped", "timed_out", "ended_by_wrapper"):
        summary[ending] = sum(episode.ending == ending for episode in episodes)
    fitness, efficiency = (values[key].mean(axis=0) for key in ("mean_fitness", "mean_efficiency"))
    tenths = np.sort(values["mean_efficiency"])[:, : math.ceil(mazes / 10)].mean(axis=1)
    summary["worst_tenth_efficiency"] = float(tenths.mean())
    worst = np.lexsort((fitness, efficiency))[:_WORST_MAZES]
    suboptimal = [episodes[index * trials] for index in worst if efficiency[index] < 1]
    summary["worst_seeds"] = [episode.maze_seed for episode in suboptimal if episode.maze_seed >= 0]
    if runs > 1:
        summary["runs"] = [
            {name: mean_and_interval(values[name][run])[0] for name in _bounds_of(values)}
            | {"worst_tenth_efficiency": float(tenths[run])}
            for run in range(runs)
        ]
        for run, own in enumerate(summary["runs"]) if trials > 1 else ():
            own["mean_ratio"] = mean_and_interval(values["trial_ratio"][run].ravel())[0]
            own["trial_efficiency"] = values["trial_efficiency"][run].mean(axis=0).tolist()
    return summary


def paired(ours: Scores, theirs: Scores) -> dict[str, Any]:
    """Ours minus theirs, maze by maze. The ratio counts the mazes that both solved."""
    result: dict[str, Any] = {}
    for name, (low, high) in _bounds_of(ours).items():
        result[name], result[f"{name}_interval"] = difference(ours[name], theirs[name], high - low)
    gains = ours["success_rate"].mean(axis=0) - theirs["success_rate"].mean(axis=0)
    wins, losses = int(gains[gains > 0].sum()), int(-gains[gains < 0].sum())
    ends = [
        _melded_lower_bound(wins, losses, len(gains)),
        -_melded_lower_bound(losses, wins, len(gains)),
    ]
    result["success_p_value"] = None
    if len(ours["success_rate"]) == len(theirs["success_rate"]) == 1 and "trial_ratio" not in ours:
        # McNemar's exact test, which also holds where few mazes are discordant.
        tail = scipy.special.bdtr(min(wins, losses), wins + losses, 0.5)
        result["success_p_value"] = min(1.0, 2 * float(tail))
    else:  # the interval over the mazes holds even if all runs agree
        ends += result["success_rate_interval"] or ()
    if result["success_rate_interval"] is not None:
        result["success_rate_interval"] = [min(ends), max(ends)]
    return result


def gap(train: Scores, test: Scores) -> dict[str, Any]:
    """The generalisation gap: the same runs on their training mazes, minus on others."""
    result: dict[str, Any] = {}
    for name, (low, high) in _bounds_of(test).items():
        by_run = _means(train[name], 1) - _means(test[name], 1)
        samples = [_means(train[name], 0), _means(test[name], 0), *_if_several(by_run)]
        found = _estimate(by_run, samples, low - high, high - low)
        result[name], result[f"{name}_interval"] = found
    # Welch's interval has no width where every episode ends alike. Newcombe's always has.
    one, other = float(train["success_rate"].mean()), float(test["success_rate"].mean())
    low, high = _wilson(one, train["success_rate"].shape[1])
    other_low, other_high = _wilson(other, test["success_rate"].shape[1])
    ends = [
        one - other - math.hypot(one - low, other_high - other),
        one - other + math.hypot(high - one, other - other_low),
        *(result["success_rate_interval"] or ()),
    ]
    result["success_rate_interval"] = [min(ends), max(ends)]
    return result


def over_runs_and_mazes(values: Array, low: float, high: float) -> Estimate:
    """The mean of float64 `(runs, mazes)`, with the variance of both in its interval."""
    by_run = _means(values, 1)
    return _estimate(by_run, [_means(values, 0), *_if_several(by_run)], low, high)


def difference(ours: Array, theirs: Array, most: float) -> Estimate:
    """Of two float64 `(runs, mazes)`: paired by maze, with each side's runs independent."""
    by_maze = _means(ours, 0) - _means(theirs, 0)
    samples = [by_maze, *_if_several(_means(ours, 1)), *_if_several(_means(theirs, 1))]
    return _estimate(by_maze, samples, -most, most)


def mean_and_interval(values: Array, low: float = -math.inf, high: float = math.inf) -> Estimate:
    """The mean of the values that are not NaN, and Student's interval cut to what is possible."""
    return _estimate(values, [values], low, high)


def _bounds_of(values: Scores) -> dict[str, tuple[float, float]]:
    return {name: bounds for name, bounds in _BOUNDS.items() if name in values}


def _pooled(by_trial: Array) -> Array:
    """For each maze, a value whose mean and spread are those of the mean over all known trials.

    Mazes differ in how many of their trials have a ratio, so this is the delta method's residual.
    """
    counts, sums = (~np.isnan(by_trial)).sum(axis=2), np.nansum(by_trial, axis=2)
    if not counts.any():
        return _means(by_trial, 2)
    mean = sums.sum() / counts.sum()
    return mean + (sums - mean * counts) / counts.mean()  # type: ignore[no-any-return]


def _wilson(rate: float, mazes: int) -> list[float]:
    successes = scipy.stats.binomtest(round(rate * mazes), mazes)
    return list(map(float, successes.proportion_ci(CONFIDENCE, "wilson")))


@functools.lru_cache(maxsize=1024)
def _melded_lower_bound(wins: int, losses: int, mazes: int) -> float:
    """The lower end of Fay and Lumbard's melded interval for a difference of paired rates.

    It is a quantile of `share * (2 * won - 1)`: the share of discordant mazes, and the part of
    those that the first agent wins, each by its Clopper-Pearson distribution. So it is above 0
    exactly when McNemar's exact test finds a lead.
    """
    tail, discordant = (1 - CONFIDENCE) / 2, wins + losses
    leads = wins > 0 and scipy.special.betainc(wins, losses + 1, 0.5) < tail
    a, b = (discordant, mazes - discordant + 1) if leads else (discordant + 1, mazes - discordant)
    if not wins:
        return -float(scipy.special.betaincinv(a, b, 1 - tail)) if b else -1.0
    shares = scipy.special.betaincinv(a, b, scipy.special.ndtr(_Z)) if b else 1.0

    def excess(lead: float) -> float:
        below = scipy.special.betainc(wins, losses + 1, np.clip((1 + lead / shares) / 2, 0, 1))
        return float(np.sum(below * _WEIGHTS)) - tail

    return float(scipy.optimize.brentq(excess, *((0, 1) if leads else (-1, 0)), xtol=1e-7))


def _estimate(values: Array, samples: Sequence[Array], low: float, high: float) -> Estimate:
    """The mean of `values`, which is as uncertain as the means of all `samples` together.

    The degrees of freedom are Welch's and Satterthwaite's, so one sample gives Student's interval.
    """
    if not len(values := values[~np.isnan(values)]):
        return None, None
    mean, known = float(values.mean()), [sample[~np.isnan(sample)] for sample in samples]
    sizes = np.array([len(sample) for sample in known])
    if sizes.max() < 2 or sizes.min() < 1 or (sizes[1:] < 2).any():
        return mean, None
    variances = np.array([sample.var(ddof=1) if len(sample) > 1 else 0 for sample in known]) / sizes
    half_width = 0.0
    if total := variances.sum():
        dof = 1 / ((variances / total) ** 2 / np.maximum(sizes - 1, 1)).sum()
        half_width = float(scipy.special.stdtrit(dof, (1 + CONFIDENCE) / 2) * math.sqrt(total))
    return mean, [max(low, mean - half_width), min(high, mean + half_width)]


def _if_several(by_run: Array) -> list[Array]:
    return [by_run] if len(by_run) > 1 else []


def _means(values: Array, axis: int) -> Array:
    """`np.nanmean`, without its warning where all are NaN."""
    with np.errstate(invalid="ignore"):
        means: Array = np.nansum(values, axis) / (~np.isnan(values)).sum(axis)
    return means
