"""Each episode's draws follow from its maze, so that they repeat and no two mazes share them."""

import gc
import pickle
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any, TypeVar

import numpy as np
from gymnasium import Space

from panda_env._util.global_random import global_states, globals_kept, seed_globals
from panda_env.agents.splits import layout_digest
from panda_env.baselines.evaluation.episodes import Level
from panda_env.engine.task import Task
from panda_env.env import PandaMazeEnv
from panda_env.mazes.maze import cell_bytes

_WATCHED_STEPS = 2000
_WITH_SEED = (np.random.RandomState, random.Random, Space)
Result = TypeVar("Result")


class Seeder:
    """Gives each episode a seed, and seeds what wrappers draw from besides `np_random`."""

    def __init__(self, task: Task) -> None:
        self._given = dict(_seeds_of_given_mazes(task))
        self._shared: dict[int, Any] = {}
        self._steps_to_watch, self._uses_globals = _WATCHED_STEPS, False

    def episode_seed(self, level: Level) -> int:
        index = level.get("maze_index", 0)
        return self._given[index] if index in self._given else level["maze_seed"]

    def seed_generators(self, outer: Any, source: random.Random) -> None:
        """Wrappers are made for each maze, so their own generators would give each the same noise.

        Whatever they share with the first set of wrappers belongs to the user, and is left alone.
        """
        reached = list(self._reachable(outer))
        if not self._shared:
            self._shared = {id(each): each for each in reached}
            return
        for each in (outer.unwrapped.action_space, *reached):
            if isinstance(each, np.random.Generator):
                each.bit_generator.state = type(each.bit_generator)(source.getrandbits(32)).state
            elif isinstance(each, _WITH_SEED):
                each.seed(source.getrandbits(32))
            elif "torch" in sys.modules and type(each) is sys.modules["torch"].Generator:
                each.manual_seed(source.getrandbits(32))

    def reset(self, source: random.Random, work: Callable[[], Result]) -> Result:
        with globals_kept():
            seed_globals(source)
            return work()

    def step(self, source: random.Random, work: Callable[..., Result], *arguments: Any) -> Result:
        """Seeding takes longer than a step, so it ends once the wrappers are seen not to draw."""
        if not (self._uses_globals or self._steps_to_watch):
            return work(*arguments)
        with globals_kept():
            seed_globals(source)
            if self._uses_globals:
                return work(*arguments)
            before, result = pickle.dumps(global_states()), work(*arguments)
            self._uses_globals = pickle.dumps(global_states()) != before
            self._steps_to_watch -= 1
            return result

    def _reachable(self, outer: Any) -> Iterator[Any]:
        """Attributes, closures and what those hold, short of modules, classes and the maze."""
        seen, waiting = set(), [outer]
        while waiting:
            thing = waiting.pop()
            if id(thing) in seen or id(thing) in self._shared or _is_boundary(thing):
                continue
            seen.add(id(thing))
            yield thing
            if not isinstance(thing, (np.random.Generator, *_WITH_SEED)):
                waiting += gc.get_referents(thing)


def _seeds_of_given_mazes(task: Task) -> Iterator[tuple[int, int]]:
    """By index. The layout fixes a seed, and a layout that is listed again gets the next."""
    uses = Counter[str]()
    for index, source in enumerate(task.sources):
        if source.maze is not None:
            digest = layout_digest(cell_bytes(source.maze))
            yield index, int(digest[:12], 16) + uses[digest]
            uses[digest] += 1


def _is_boundary(thing: Any) -> bool:
    if type(thing) is dict and isinstance(name := thing.get("__name__"), str):
        return getattr(sys.modules.get(name), "__dict__", None) is thing
    return isinstance(thing, type | ModuleType | FrameType | PandaMazeEnv)
