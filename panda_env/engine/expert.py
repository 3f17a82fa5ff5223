"""The oracle's action for every slot. A maze's best actions are worked out when first asked for."""

import numpy as np

from panda_env._util.compiled import Array, Unchecked, kernel
from panda_env.engine.observations import World
from panda_env.engine.rules import FORWARD, LANES, LEFT, RIGHT
from panda_env.mazes.distances import action_costs, best_turn

ACTION_OF_TURN = np.array([FORWARD, RIGHT, FORWARD, LEFT])


@kernel
def _advise(cells: Array, cols: int, advice: Array) -> None:
    """Give each cell a byte with two bits a heading: the best action from there."""
    costs = action_costs(cells, cols)
    for cell in range(len(cells)):
        byte = 0
        for heading in range(4):
            byte |= ACTION_OF_TURN[best_turn(cells, cols, costs, cell, heading)] << 2 * heading
        advice[cell] = byte


@kernel
def _best_actions(world: World, advice: Array, actions: Array) -> None:
    """`advice` has a byte for each cell of the bank."""
    for slot in range(len(actions)):
        games, lane = world.blocks[slot // LANES], slot % LANES
        fact = world.bank.facts[games.maze[lane]]
        if not fact.advised:
            low, high = fact.offset, fact.offset + fact.rows * fact.cols
            _advise(world.bank.cells[low:high], int(fact.cols), advice[low:high])
            fact.advised = True
        actions[slot] = advice[fact.offset + games.cell[lane]] >> 2 * games.heading[lane] & 3


BEST_ACTIONS = Unchecked(_best_actions)
