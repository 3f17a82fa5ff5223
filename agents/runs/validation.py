"""The mazes on which a learner is validated, and its scores there."""

from typing import Any, NamedTuple

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.envs.trajectory import Level, levels_of
from panda_env.agents.splits import seeds_entry
from panda_env.engine.levels import Source
from panda_env.engine.task import Task
from panda_env.mazes.seeds import VALIDATION_SEEDS

RETURN_COLUMN = "validation_return"


class Validation(NamedTuple):
    """One policy's scores on the validation mazes."""

    success: float = 0.0
    ratio: float | None = None  # actions ÷ minimum, over the successes
    efficiency: float = 0.0  # minimum ÷ actions, and 0 for a failure
    mean_return: float | None = None  # under a task wrapper
    own_score: float | None = None  # of a recipe that weighs the trials

    @property
    def columns(self) -> dict[str, Any]:
        names = "validation_success", "validation_ratio", "validation_efficiency"
        own = dict(zip(names, self, strict=False))
        return own if self.mean_return is None else own | {RETURN_COLUMN: self.mean_return}

    @property
    def score(self) -> float:
        """What a learner is to maximise."""
        scores = self.mean_return, self.own_score, self.efficiency
        return next(score for score in scores if score is not None)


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

    def played_as(self, task: Task) -> tuple[Task, list[Level]]:
        """The task with these mazes as its entries, and a level for each."""
        mazes = [source.entry() for source in self.sources]
        return task.changed({"mazes": mazes}), levels_of(self.sources, is_mix=True)

    def entries(self) -> list[dict[str, Any]]:
        """For the `chosen_on` of a champion's metadata."""
        return [seeds_entry(each.recipe, each.seeds) for each in self.sources if each.seeds]

    def weights(self, trials: int = 1) -> Array:
        """Of each maze's trials in turn. Entries count by their own weights."""
        counts = np.multiply(self.counts, trials)
        return np.repeat(self.probabilities / counts, counts)

    def scores(
        self, success: Array, steps: Array, min_actions: Array, returns: Array | None = None
    ) -> Validation:
        """From each maze's trials in turn, all `(trials,)`."""
        weights = self.weights(len(steps) // sum(self.counts))
        mean_return = None if returns is None else float(np.average(returns, weights=weights))
        if not len(ratios := (steps / min_actions)[success]):
            return Validation(mean_return=mean_return)
        if len(self.sources) == 1:
            efficiency = float((1 / ratios).sum() / len(steps))
            return Validation(float(success.mean()), float(ratios.mean()), efficiency, mean_return)
        solved, total = weights[success], weights.sum()
        rate, ratio = float(solved.sum() / total), float(np.average(ratios, weights=solved))
        return Validation(rate, ratio, float((solved / ratios).sum() / total), mean_return)
