"""One network as a batched policy."""

from collections.abc import Sequence

import numpy as np

from panda_env._util.compiled import Array, OwnsItsArrays, lean_kernel
from panda_env._util.packs import PACK
from panda_env.agents.neat.forward_pass import Brains, choose, think
from panda_env.agents.neat.network import ACTIONS


class NetworkPolicy(OwnsItsArrays):
    """Each slot has a lane of the memory."""

    def __init__(self, brains: Brains, count: int) -> None:
        self._brains, self._lanes = brains, -(-count // PACK) * PACK
        self._memory = brains.memory(self._lanes)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._memory.reshape(2, -1, self._lanes)[:, :, slots] = 0.0

    def act(self, observations: Array, slots: Array) -> Array:
        actions = np.empty(len(slots), np.int64)
        _decide(*self._brains, self._memory, self._lanes, observations, slots, actions)
        return actions

    def values(self, slot: int) -> Array:
        """Of the outputs, the inputs and the other neurons, after the slot's last action."""
        return self._memory[0, slot :: self._lanes]


@lean_kernel
def _decide(
    networks: Array,
    neurons: Array,
    sources: Array,
    weights: Array,
    inputs: int,
    memory: Array,
    lanes: int,
    observations: Array,
    slots: Array,
    actions: Array,
) -> None:
    """`Brains` come in parts, which Numba takes in sooner."""
    brains, live = Brains(networks, neurons, sources, weights, inputs), 0
    for index, slot in enumerate(slots):
        for sensor in range(inputs):
            memory[0, (ACTIONS + sensor) * lanes + slot] = observations[slot, sensor]
        live |= 1 << slot % PACK
        if index + 1 == len(slots) or slots[index + 1] // PACK != slot // PACK:
            think(brains, networks[0], memory, lanes, slot // PACK * PACK, live)
            live = 0
    for index, slot in enumerate(slots):
        actions[index] = choose(memory[0], lanes, slot)
