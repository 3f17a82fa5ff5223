"""The recipe's fitness: from a generation's episodes to a number for each genome."""

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.neat.config import Config
from panda_env.agents.neat.evaluator import Games

_WARM_UP_DISCOUNT = 6
_FAILURE_WEIGHT = 0.1  # enough to lead the first generations toward the exit
_FAILED_EFFICIENCY = 0.08  # what a failure counts as in a later trial
_RATIO_COST = 0.011 / 0.07  # of its actions ÷ minimum, beside its efficiency
_BEYOND_GOAL = 0.1  # the weight of the first trial's score above its goal


def score_episodes(games: Games, config: Config, age: int, trials: int) -> tuple[Array, Array]:
    """The raw fitness, and that after `maze_sharing`, which selection uses: float64 `(genomes,)`.

    `age` counts the generations since the population was initialised.
    """
    if games.episode_return is not None:
        return (totals := games.episode_return[:, ::trials].sum(axis=1)), totals
    cost = config.failure_cost / (_WARM_UP_DISCOUNT if age < config.warm_up else 1)
    scores = _scores(games, config, cost)
    if age < config.first_trial_only:
        scores = scores[:, ::trials]
    elif weighs_trials(config, trials):
        mazes = scores.shape[1] // trials
        return (totals := mazes * weighted_trials(games, config, np.ones(mazes), cost)), totals
    shared = scores / (scores.mean(axis=0) + config.maze_sharing) if config.maze_sharing else scores
    return scores.sum(axis=1), shared.sum(axis=1)


def weighs_trials(config: Config, trials: int) -> bool:
    return trials > 1 and config.later_trials_weight > 0


def weighted_trials(games: Games, config: Config, weights: Array, cost: float) -> Array:
    """float64 `(genomes,)`: a mean over the mazes, which have these `weights`.

    A later trial is also charged for its actions ÷ minimum. Leaving out one of many detours hardly
    changes the efficiency, and that is the first step toward leaving out all.
    """
    trials = games.steps.shape[1] // len(weights)
    first: Array = np.average(_scores(games, config, cost)[:, ::trials], 1, weights)
    if config.first_trial_goal:
        first -= (1 - _BEYOND_GOAL) * np.maximum(0, first - cost - config.first_trial_goal)
    efficiency = np.where(games.success, games.min_actions / games.steps, _FAILED_EFFICIENCY)
    scores = efficiency - _RATIO_COST / efficiency
    later = scores.reshape(len(first), -1, trials)[..., 1:].mean(axis=2)
    return first + config.later_trials_weight * np.average(later, 1, weights)


def _scores(games: Games, config: Config, cost: float) -> Array:
    scores = games.fitness
    if config.efficiency_power:
        efficiency = (games.min_actions / games.steps) ** config.efficiency_power
        scores = np.where(games.success, efficiency, _FAILURE_WEIGHT * games.fitness)
    total: Array = scores + cost * games.success
    return total
