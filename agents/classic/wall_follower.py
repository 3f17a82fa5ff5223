"""The `wall-follower` agents, which keep one hand on the wall."""

from panda_env._util.compiled import Array, lean_kernel
from panda_env.agents.base import BatchPolicy, BuiltInAgent
from panda_env.agents.batching import EnvReader
from panda_env.agents.classic.compiled_rule import CompiledRule
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import LAST, WALL, is_on


class WallFollower(BuiltInAgent):
    def __init__(self, hand: int) -> None:
        self._hand = hand

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return CompiledRule(self._rule, count)

    def _rule(self, observations: Array, slots: Array, memory: Array, actions: Array) -> None:
        _follow(observations, slots, self._hand, actions)


@lean_kernel
def _follow(observations: Array, slots: Array, hand: int, actions: Array) -> None:
    for index, slot in enumerate(slots):
        sensors = observations[slot]
        if not is_on(sensors, WALL + hand) and not is_on(sensors, LAST + hand):
            actions[index] = hand
        else:
            actions[index] = LEFT + RIGHT - hand if is_on(sensors, WALL + FORWARD) else FORWARD
