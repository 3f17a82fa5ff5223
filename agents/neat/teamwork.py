"""One network playing in every slot of a vector environment."""

import numpy as np

from panda_env._util.compiled import Array, lean_kernel
from panda_env._util.packs import PACK
from panda_env.agents.base import Team
from panda_env.agents.neat.forward_pass import Brains, choose, think
from panda_env.agents.neat.network import ACTIONS


def network_team(brains: Brains, count: int) -> Team:
    lanes = -(-count // PACK) * PACK
    memory = brains.memory(lanes)

    def act(observations: Array, slots: Array) -> Array:
        actions = np.empty(len(slots), np.int64)
        _decide_all(brains, memory, lanes, observations, slots, actions)
        return actions

    return act


@lean_kernel
def _decide_all(
    brains: Brains, memory: Array, lanes: int, observations: Array, slots: Array, actions: Array
) -> None:
    live = 0
    for index, slot in enumerate(slots):
        for sensor in range(brains.inputs):
            memory[0, (ACTIONS + sensor) * lanes + slot] = observations[slot, sensor]
        live |= 1 << slot % PACK
        if index + 1 == len(slots) or slots[index + 1] // PACK != slot // PACK:
            think(brains, brains.networks[0], memory, lanes, slot // PACK * PACK, live)
            live = 0
    for index, slot in enumerate(slots):
        actions[index] = choose(memory[0], lanes, slot)
