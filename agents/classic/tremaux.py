"""The `tremaux` agent."""

from panda_env._util.compiled import Array, inline, lean_kernel
from panda_env.agents.classic.compiled_rule import CompiledRule
from panda_env.engine.rules import FORWARD, LEFT, RIGHT
from panda_env.engine.sensors import COMPASS, CRUMB, LAST, WALL

_CAME_BY_NEW_WAY, _TURNS_BACK = range(2)
_BACK = 3
_STRAIGHT_ON = 2  # a way ahead saves a turn, so the compass pulls this much harder there


class Tremaux(CompiledRule):
    """Trémaux's rule, which walks no way more than twice and so leaves any maze.

    It turns back in a dead end, and where a new way leads to a cell that has crumbs. Elsewhere it
    takes the way with the fewest crumbs, and the compass chooses among equals.
    """

    observation = "crumbs"

    def _decide(self, observations: Array, slots: Array, memory: Array, actions: Array) -> None:
        _walk(observations, slots, memory, actions)


@inline
def _way_on(seen: Array, came_by_new_way: int) -> int:
    if came_by_new_way and (seen[CRUMB + FORWARD] or seen[CRUMB + LEFT] or seen[CRUMB + RIGHT]):
        return _BACK
    ahead, rightward = seen[COMPASS], seen[COMPASS + 1]
    best, fewest, strongest = _BACK, 1.0, 0.0
    for way in (FORWARD, LEFT, RIGHT):
        pull = rightward if way == RIGHT else -rightward
        if way == FORWARD:
            pull = _STRAIGHT_ON * ahead if ahead > 0 else ahead
        crumbs = seen[CRUMB + way]
        if not seen[WALL + way] and (
            crumbs < fewest or (crumbs == fewest < 1 and pull > strongest)
        ):
            best, fewest, strongest = way, crumbs, pull
    return best


@lean_kernel
def _walk(observations: Array, slots: Array, memory: Array, actions: Array) -> None:
    for index, seen in enumerate(observations):
        own, action = memory[slots[index]], LEFT
        if own[_TURNS_BACK]:
            own[_TURNS_BACK] = False
        elif seen[LAST + LEFT] or seen[LAST + RIGHT]:
            action = LEFT if seen[WALL + FORWARD] else FORWARD
        else:
            way = _way_on(seen, own[_CAME_BY_NEW_WAY])
            own[_TURNS_BACK] = way == _BACK
            action = LEFT if way == _BACK else way
        own[_CAME_BY_NEW_WAY], actions[index] = seen[CRUMB + FORWARD] == 0, action
