"""The `tremaux` agent."""

from panda_env._util.compiled import Array, inline, lean_kernel
from panda_env.agents.base import BatchPolicy, BuiltInAgent
from panda_env.agents.batching import EnvReader
from panda_env.agents.classic.compiled_rule import CompiledRule
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import COMPASS, COMPASS_TOLERANCE, CRUMB, LAST, WALL, is_on

_CAME_BY_NEW_WAY, _TURNS_BACK = range(2)
_BACK = 3
_STRAIGHT_ON = 2  # a way ahead saves a turn, so the compass pulls this much harder there


class Tremaux(BuiltInAgent):
    """Trémaux's rule, which walks no way more than twice and so leaves any maze.

    It turns back in a dead end, and where a new way leads to a cell that has crumbs. Elsewhere it
    takes the way with the fewest crumbs, and the compass chooses among equals.
    """

    observation = "crumbs"

    def _policy(self, envs: EnvReader, count: int) -> BatchPolicy:
        return CompiledRule(self._rule, count)

    def _rule(self, observations: Array, slots: Array, memory: Array, actions: Array) -> None:
        _walk(observations, slots, memory, actions)


@inline
def _walks(seen: Array, way: int) -> int:
    """How often a way was walked, up to twice. Each walk leaves a crumb of 0.5."""
    return int(seen[CRUMB + way] > 0.25) + int(seen[CRUMB + way] > 0.75)


@inline
def _way_on(seen: Array, came_by_new_way: int) -> int:
    if came_by_new_way and _walks(seen, FORWARD) + _walks(seen, LEFT) + _walks(seen, RIGHT):
        return _BACK
    ahead, rightward = seen[COMPASS], seen[COMPASS + 1]
    best, fewest, strongest = _BACK, 2, 0.0
    for way in (FORWARD, LEFT, RIGHT):
        pull = rightward if way == RIGHT else -rightward
        if way == FORWARD:
            pull = _STRAIGHT_ON * ahead if ahead > 0 else ahead
        walks, is_stronger = _walks(seen, way), pull > strongest + COMPASS_TOLERANCE
        if not is_on(seen, WALL + way) and (
            walks < fewest or (walks == fewest < 2 and is_stronger)
        ):
            best, fewest, strongest = way, walks, pull
    return best


@lean_kernel
def _walk(observations: Array, slots: Array, memory: Array, actions: Array) -> None:
    for index, slot in enumerate(slots):
        seen, own, action = observations[slot], memory[slot], LEFT
        if own[_TURNS_BACK]:
            own[_TURNS_BACK] = False
        elif is_on(seen, LAST + LEFT) or is_on(seen, LAST + RIGHT):
            action = LEFT if is_on(seen, WALL + FORWARD) else FORWARD
        else:
            way = _way_on(seen, own[_CAME_BY_NEW_WAY])
            own[_TURNS_BACK] = way == _BACK
            action = LEFT if way == _BACK else way
        own[_CAME_BY_NEW_WAY], actions[index] = _walks(seen, FORWARD) == 0, action
