"""The mazes on which a learner is validated, and its scores there."""

from typing import Any, NamedTuple

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.splits import seeds_entry
from panda_env.engine.levels import Source
from panda_env.engine.task import Task
from panda_env.mazes.seeds import VALIDATION_SEEDS


class Validation(NamedTuple):
    """One policy's scores on the validation mazes."""

    success: float = 0.0
    ratio: float | None = None  # actions ÷ minimum, over the successes
    efficiency: float = 0.0  # minimum ÷ actions, and 0 for a failure

    @property
    def columns(self) -> dict[str, Any]:
        return {f"validation_{name}": value for name, value in self._asdict().items()}


class ValidationSet(NamedTuple):
    """Of each entry that has a weight: its validation seeds, or itself if it is a given maze."""

    sources: list[Source]
    probabilities: Array  # float64 (sources,)

    @classmethod
    def of(cls, task: Task) -> "ValidationSet":
        weighed = task.is_mix and task.weights is not None
        weights: Any = task.weights if weighed else np.ones(len(task.sources))
        probabilities = weights[weights > 0] / weights.max()
        sources = [
            source if source.maze else source._replace(seeds=VALIDATION_SEEDS)
            for source, weight in zip(task.sources, weights, strict=True)
            if weight
        ]
        return cls(sources, probabilities / probabilities.sum())

    @property
    def counts(self) -> list[int]:
        return [source.maze_count for source in self.sources]

    @property
    def is_given(self) -> bool:
        """Whether all mazes were given, so that there are no others to validate on."""
        return all(source.maze for source in self.sources)

    def entries(self) -> list[dict[str, Any]]:
        """For the `chosen_on` of a champion's metadata."""
        return [seeds_entry(each.recipe, each.seeds) for each in self.sources if each.seeds]

    def scores(self, success: Array, steps: Array, min_actions: Array) -> Validation:
        """From an episode in each maze, all `(mazes,)`. Entries count by their weights."""
        if not len(ratios := (steps / min_actions)[success]):
            return Validation()
        if len(counts := self.counts) == 1:
            efficiency = float((1 / ratios).sum() / len(steps))
            return Validation(float(success.mean()), float(ratios.mean()), efficiency)
        weights = np.repeat(self.probabilities / counts, counts)
        solved, total = weights[success], weights.sum()
        rate, ratio = float(solved.sum() / total), float(np.average(ratios, weights=solved))
        return Validation(rate, ratio, float((solved / ratios).sum() / total))
