"""Episodes in the native vector environment, for whatever needs no wrapper."""

from collections.abc import Sequence

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.batching import EnvReader
from panda_env.agents.envs.trajectory import Level, Trajectory, padded
from panda_env.engine.rules import LEFT, LOOPED, OUT, PLAYING, TIMED_OUT
from panda_env.engine.task import Task
from panda_env.vector import PandaMazeVectorEnv

_CHUNK_STEPS = 1024  # of actions, buffered for all slots together


class VectorBatch:
    """Each slot plays one episode, and then waits for the others.

    Attributes:
        observations: The latest of every slot, such as float32 `(num_envs, 8)`.
        running: int64 `(n,)`, the slots whose episodes have not ended.
    """

    def __init__(self, task: Task, count: int) -> None:
        # A slot whose episode is over autoresets, so give it mazes that need no generating.
        mazes = [
            source.maze or {**source.recipe.arguments(), "maze_seeds": [0]}
            for source in task.sources
        ]
        self._envs = PandaMazeVectorEnv(count, **task.changed({"mazes": mazes}).options())
        self.reader, self.action_space = EnvReader(self._envs), self._envs.single_action_space
        self._trials, self._chunk = task.trials, np.full((_CHUNK_STEPS, count), LEFT, np.uint8)

    def reset(self, levels: Sequence[Level], seeds: Sequence[int]) -> None:
        """Begin these levels in the first slots. The seeds are those of their resets."""
        count, filled = len(levels), padded(levels, self._envs.num_envs)
        options = {
            "maze_seed": [level.get("maze_seed") for level in filled],
            "maze_index": [level.get("maze_index", 0) for level in filled],
        }
        seed = [*seeds, *[0] * (len(filled) - count)]
        self.observations, info = self._envs.reset(seed=seed, options=options)
        self._levels, self.running, self._step = levels, np.arange(count), 0
        self._seeds = info["maze_seed"][:count].tolist()
        self._min_actions = info["min_actions"][:count].tolist()
        self._actions, shape = [bytearray() for _ in levels], (count, self._trials)
        self._outcomes, self._fitness = np.full(shape, PLAYING), np.zeros(shape)
        self._ends = np.zeros((count, 1 + self._trials), int)  # 0, and the step after each trial

    def step(self, actions: Array) -> None:
        """Play integer `(n,)` actions, one in each running slot."""
        slots, row = self.running, self._chunk[self._step % _CHUNK_STEPS]
        row[slots], self._step = actions, self._step + 1
        self.observations, _, terminated, truncated, info = self._envs.step(row)
        if "played_action" in info:
            row[slots] = info["played_action"][slots]
        is_over = terminated | truncated
        if len(ended := slots[info.get("trial_ended", is_over)[slots]]):
            outcomes = np.where(truncated[ended], TIMED_OUT, LOOPED)
            outcomes[info["is_success"][ended]], trial = OUT, 0
            if self._trials > 1:
                earlier, trial = self._envs.field("earlier_outcome"), info["trial"][ended]
                outcomes = np.where(is_over[ended], outcomes, earlier[ended])
            self._outcomes[ended, trial], self._ends[ended, trial + 1] = outcomes, self._step
            self._fitness[ended, trial] = info["fitness"][ended]
            self.running = slots[~is_over[slots]]
        if self._step % _CHUNK_STEPS == 0 or not len(self.running):
            self._flush_actions()

    def trajectories(self) -> list[Trajectory]:
        """Of episodes that are over: each one's trials in turn."""
        tables = (each.tolist() for each in (self._ends, self._outcomes, self._fitness))
        columns = self._levels, self._seeds, map(bytes, self._actions), self._min_actions, *tables
        return [
            Trajectory(level, seed, outcomes[t], played[ends[t] : ends[t + 1]], least, scores[t], t)
            for level, seed, played, least, ends, outcomes, scores in zip(*columns, strict=True)
            for t in range(self._trials)
        ]

    def _flush_actions(self) -> None:
        before = (self._step - 1) // _CHUNK_STEPS * _CHUNK_STEPS
        counts = np.where(self._outcomes[:, -1] == PLAYING, self._step, self._ends[:, -1]) - before
        for slot in np.flatnonzero(counts > 0).tolist():
            self._actions[slot] += self._chunk[: counts[slot], slot].tobytes()
