"""What evolution favours: how games become scores, and which weights a genome may have."""

from typing import NamedTuple

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.neat.evaluator import Games
from panda_env.agents.neat.genetics.genome import Genomes
from panda_env.agents.neat.training.config import Method
from panda_env.engine.rules import COMPASS

_WARM_UP_DISCOUNT = 6
_THRESHOLD_STEP = 1.05
_FAILURE_WEIGHT = 0.1  # enough to lead the first generations toward the exit


class Validation(NamedTuple):
    success: float
    ratio: float | None  # actions ÷ minimum, over the successes
    efficiency: float  # minimum ÷ actions, and 0 for a failure

    def meets_goal(self, method: Method) -> bool:
        """A 0 for either of its two parts turns the goal off."""
        is_short = self.ratio is not None and self.ratio <= method.goal_ratio
        return is_short and self.success >= method.goal_success > 0


def validation_of(games: Games, weights: Array | None = None) -> Validation:
    """Of one network's games. `weights` add up to 1 over the mazes."""
    ratios = (games.steps / games.min_actions)[games.success]
    if not len(ratios):
        return Validation(0.0, None, 0.0)
    if weights is None:
        efficiency = float((1 / ratios).sum() / games.steps.size)
        return Validation(float(games.success.mean()), float(ratios.mean()), efficiency)
    own, whole = weights[games.success[0]], weights.sum()
    success, ratio = float(own.sum() / whole), float(np.average(ratios, weights=own))
    return Validation(success, ratio, float((own / ratios).sum() / whole))


def worth(result: Validation, method: Method) -> float:
    """The efficiency, less the method's cost for the mazes that the panda did not leave."""
    return result.efficiency - method.failure_cost * (1 - result.success)


def standing(result: Validation, merit: float, method: Method) -> list[float]:
    """What champions are compared by, the weightiest first."""
    if not method.choose_on_validation:
        return [merit]
    meets_goal = float(result.meets_goal(method))
    if method.efficiency_first:
        return [worth(result, method), meets_goal, merit]
    return [meets_goal, worth(result, method), merit]


def scores(games: Games, method: Method, age: int) -> tuple[Array, Array]:
    """Each genome's own merit, and the fitness that it breeds by, in a population of this age."""
    each = games.fitness
    if method.efficiency_power:
        efficiency = (games.min_actions / games.steps) ** method.efficiency_power
        each = np.where(games.success, efficiency, _FAILURE_WEIGHT * games.fitness)
    cost = method.failure_cost / (_WARM_UP_DISCOUNT if age < method.warm_up else 1)
    each = each + cost * games.success
    shared = each / (each.mean(axis=0) + method.maze_sharing) if method.maze_sharing else each
    return each.sum(axis=1), shared.sum(axis=1)


def constrain(genomes: Genomes, method: Method) -> None:
    """Round weights to the method's step, and hold those of the compass at 0 if it is hidden."""
    weights, step = genomes.links["weight"], method.weight_step
    if step:
        weights[:] = np.rint(weights / step) * step + 0.0  # which leaves no -0.0
    if method.hide_compass:
        sensors = -1 - genomes.links["source"]
        weights[(sensors == COMPASS) | (sensors == COMPASS + 1)] = 0.0


def steered_threshold(threshold: float, species: int, method: Method) -> float:
    """The distance that separates species, nudged toward the method's number of them."""
    if method.species_target in (0, species):
        return threshold
    return threshold * (_THRESHOLD_STEP if species > method.species_target else 1 / _THRESHOLD_STEP)
