"""Fitness evaluation in the environments themselves, where the fused kernel cannot play."""

from collections.abc import Iterable, Sequence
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
from panda_env.mazes.cells import Position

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
        owners, mazes = np.divmod(np.arange(genomes * len(levels)), len(levels))
        count = min(self._count, 1 << (len(mazes) - 1).bit_length())
        for part in (slice(first, first + count) for first in range(0, len(mazes), count)):
            own = networks._replace(spans=networks.spans[owners[part]])
            episodes = [(levels[at], seeds[at]) for at in mazes[part]]
            played += self._play(own, episodes, count)

        def table(values: Iterable[Any]) -> Array:
            flat = np.array(list(values))
            return flat.reshape(genomes, len(flat) // genomes, *flat.shape[1:])

        walks = self._walks(played) if self._has_walks else []
        outcome, returns = table(e.outcome for e in played), (e.episode_return for e in played)
        return Games(
            success=outcome == OUT,
            steps=table(len(each.actions) for each in played),
            min_actions=table(each.min_actions for each in played),
            fitness=table(each.fitness for each in played),
            position=table(walk[-1] for walk in walks),
            visited=table(len(set(walk)) for walk in walks),
            _outcome=outcome,
            episode_return=table(returns) if self._task.task_wrapper else None,
        )

    def _play(
        self, networks: Networks, episodes: list[tuple[Level, int]], count: int
    ) -> list[Trajectory]:
        """Network `i` plays the level and the seed `episodes[i]`, in a batch of `count` slots."""
        if count not in self._batches:
            kind = WrappedBatch if self._task.task_wrapper else VectorBatch
            self._batches[count] = kind(self._task, count)
        envs, batch = self._batches[count], NetworkBatch(networks, self._inputs.num_actions)
        envs.reset(*zip(*episodes, strict=True))
        rows = np.zeros((len(episodes), 1, self._inputs.width))
        with wrapper_errors():
            while len(slots := envs.running):
                if isinstance(shown := envs.observations, list):
                    rows[slots, 0] = self._inputs.rows([shown[slot] for slot in slots.tolist()])
                else:
                    rows[slots, 0] = self._inputs.rows(shown, slots)
                envs.step(batch.activate(rows)[slots, 0].argmax(axis=1))
        return envs.trajectories()

    def _walks(self, played: list[Trajectory]) -> list[list[Position]]:
        env, walks = PandaMazeEnv.of(self._task), []
        for each in played:
            env.reset(options=dict(each.level))
            poses = poses_after(env.maze, each.actions, self._task.has_moves)
            walks.append([pose[:2] for pose in poses])
        return walks
