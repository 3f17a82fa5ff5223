"""What evolution favours: how games become scores, and which weights a genome may have."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from panda_env._util.compiled import Array
from panda_env.agents.neat.games import Games, play
from panda_env.agents.neat.network import INPUTS, Network
from panda_env.agents.neat.training.settings import Method
from panda_env.engine.sensors import COMPASS
from panda_env.mazes.generation.bank import Bank

_COMPASS = INPUTS[COMPASS : COMPASS + 2]
_FAILURE_WEIGHT = 0.1  # enough to lead the first generations toward the exit


class Validation(NamedTuple):
    success: float
    ratio: float | None  # actions ÷ minimum, over the successes
    efficiency: float  # minimum ÷ actions, and 0 for a failure

    def meets(self, success: float, ratio: float) -> bool:
        return self.ratio is not None and self.success >= success and self.ratio <= ratio


def validate(network: Network, bank: Bank) -> Validation:
    games = play([network], bank)
    ratios = (games.steps / games.min_actions)[games.success]
    ratio = float(ratios.mean()) if len(ratios) else None
    return Validation(
        float(games.success.mean()), ratio, float((1 / ratios).sum() / games.steps.size)
    )


def scores(games: Games, method: Method) -> tuple[Array, Array]:
    """Each genome's own merit, and the fitness that it breeds by."""
    each = games.fitness
    if method.efficiency_power:
        efficiency = (games.min_actions / games.steps) ** method.efficiency_power
        each = np.where(games.success, efficiency, _FAILURE_WEIGHT * games.fitness)
    shared = each / (each.mean(axis=0) + method.maze_sharing) if method.maze_sharing else each
    return each.sum(axis=1), shared.sum(axis=1)


def constrain(genomes: Sequence[Any], method: Method) -> None:
    """Round weights to the method's step, and hold those of the compass at 0 if it is hidden."""
    step = method.weight_step
    if not step and not method.hide_compass:
        return
    for genome in genomes:
        for (source, _), link in genome.connections.items():
            if method.hide_compass and source in _COMPASS:
                link.weight = 0.0
            elif step:
                link.weight = round(link.weight / step) * step
