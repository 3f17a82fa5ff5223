"""Fitness evaluation in the environments themselves, where the fused kernel cannot play."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.envs.trajectory import Level, Trajectory
from panda_env.agents.envs.vector import VectorBatch
from panda_env.agents.envs.wrapped import WrappedBatch, wrapper_errors
from panda_env.agents.inputs import Inputs
from panda_env.agents.neat.batch import NetworkBatch
from panda_env.agents.neat.evaluator import Games
from panda_env.agents.neat.forward import Networks
from panda_env.engine.reference import poses_after
from panda_env.engine.rules import OUT
from panda_env.engine.task import Task
from panda_env.env import PandaMazeEnv

_MAX_SLOTS = 256
_MAX_CELLS = 2**24  # of all slots


def is_compiled(task: Task) -> bool:
    """Whether the fused kernel plays this task."""
    return not (task.has_moves or task.task_wrapper)


class EnvEvaluator:
    """With `has_walks`, its games have their `position` and `visited`, which doubles the work."""

    def __init__(self, task: Task, inputs: Inputs, has_walks: bool = False) -> None:
        self._task, self._inputs, self._has_walks = task, inputs, has_walks
        self._count = max(1, min(_MAX_SLOTS, _MAX_CELLS // max(task.area, inputs.width)))
        self._batches: dict[int, VectorBatch | WrappedBatch] = {}  # by their number of slots

    def play(self, networks: Networks, levels: Sequence[Level], seeds: Sequence[int]) -> Games:
        """Each network's episode in each level. All get the same seed there."""
        genomes, played = len(networks.spans), list[Trajectory]()
        pairs = list(itertools.product(range(genomes), range(len(levels))))
        count = min(self._count, 1 << (len(pairs) - 1).bit_length())
        for first in range(0, len(pairs), count):
            owners, mazes = np.transpose(pairs[first : first + count])
            own = networks._replace(spans=networks.spans[owners])
            played += self._play(
                own, [levels[at] for at in mazes], [seeds[at] for at in mazes], count
            )

        def table(values: list[Any]) -> Array:
            return np.array(values).reshape(genomes, len(played) // genomes, *np.shape(values[0]))

        outcome = table([each.outcome for each in played])
        numbers = zip(*((len(e.actions), e.min_actions, e.fitness) for e in played), strict=True)
        walks = zip(*self._walks(played), strict=True) if self._has_walks else ()
        columns = [table(list(each)) for each in (*numbers, *walks)] + [np.empty(0)] * 2
        returns = table([each.episode_return for each in played])
        steps, min_actions, fitness, position, visited = columns[:5]
        own_columns = steps, min_actions, fitness, position, visited, outcome
        return Games(outcome == OUT, *own_columns, returns if self._task.task_wrapper else None)

    def _play(
        self, networks: Networks, levels: list[Level], seeds: list[int], count: int
    ) -> list[Trajectory]:
        """Network `i` in level `i`."""
        if count not in self._batches:
            kind = WrappedBatch if self._task.task_wrapper else VectorBatch
            self._batches[count] = kind(self._task, count)
        envs, batch = self._batches[count], NetworkBatch(networks, self._inputs.num_actions)
        envs.reset(levels, seeds)
        rows = np.zeros((len(levels), 1, self._inputs.width))
        with wrapper_errors():
            while len(slots := envs.running):
                if isinstance(shown := envs.observations, list):
                    rows[slots, 0] = self._inputs.rows([shown[slot] for slot in slots.tolist()])
                else:
                    rows[slots, 0] = self._inputs.rows(shown, slots)
                envs.step(batch.activate(rows)[slots, 0].argmax(axis=1))
        return envs.trajectories()

    def _walks(self, played: list[Trajectory]) -> list[tuple[object, int]]:
        """The last position of each, and the number of cells that it visited."""
        env, walks = PandaMazeEnv.of(self._task), []
        for each in played:
            env.reset(options=dict(each.level))
            poses = poses_after(env.maze, each.actions, self._task.has_moves)
            walks.append((poses[-1][:2], len({pose[:2] for pose in poses})))
        return list(walks)
