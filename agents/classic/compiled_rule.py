"""The policy of the agents whose rule is one kernel and whose memory is a few numbers."""

from collections.abc import Callable, Sequence

import numpy as np

from panda_env._util.compiled import Array, OwnsItsArrays

_NUMBERS = 2


class CompiledRule(OwnsItsArrays):
    """`rule(observations, slots, memory, actions)` fills in `actions[i]` for `slots[i]`.

    `memory` is int64 `(slots, 2)`, and a row of it is 0 when its episode begins.
    """

    def __init__(self, rule: Callable[[Array, Array, Array, Array], None], count: int) -> None:
        self._rule, self._memory = rule, np.zeros((count, _NUMBERS), np.int64)

    def reset(self, slots: Array, seeds: Sequence[int] | None) -> None:
        self._memory[slots] = 0

    def act(self, observations: Array, slots: Array) -> Array:
        actions = np.empty(len(slots), np.int64)
        self._rule(observations, slots, self._memory, actions)
        return actions
