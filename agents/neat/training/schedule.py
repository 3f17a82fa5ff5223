"""Which mazes each generation plays."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from panda_env._util.jit import Array
from panda_env.agents.envs.trajectory import Level, levels_of
from panda_env.agents.neat.evaluator import check_workload
from panda_env.agents.runs.validation import ValidationSet
from panda_env.agents.splits import given_entries, refuse_test_mazes, seeds_entry
from panda_env.engine.sampler import shared_bank
from panda_env.engine.task import Task
from panda_env.mazes.generation.carving import Bank

_REPLAY_MAZES = 3
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples cover the unit interval most evenly


class MazeSchedule:
    """The mazes of each generation: `per_generation` of them, or all if that is 0.

    A generation plays every maze if they fit and have no weights. Otherwise the entries get mazes
    in proportion to their weights, and each entry's mazes come in turn. Generated entries without
    seeds of their own take `seeds`.
    """

    def __init__(
        self, task: Task, seeds: Sequence[int], per_generation: int, validation: ValidationSet
    ) -> None:
        sources = task.sources_with(seeds)
        refuse_test_mazes(sources, task.is_mix)
        weights = np.ones(len(sources)) if task.weights is None else task.weights
        self._sources = [each for each, weight in zip(sources, weights, strict=True) if weight]
        self._probabilities = validation.probabilities
        total = sum(source.maze_count for source in self._sources)
        has_weights = task.weights is not None
        wanted = per_generation or total
        self.count = wanted if has_weights else min(wanted, total)
        self.rotates = has_weights or self.count < total
        self._area = max(source.area for source in self._sources)
        check_workload(max(self.count, sum(validation.counts)), self._area, task.trials)

    def bank(self, generations_before: int) -> Bank:
        if not self.rotates:
            return shared_bank(self._sources, [source.maze_count for source in self._sources])
        bank = Bank.allocate(np.full(self.count, self._area))
        self.refill(bank, generations_before)
        return bank

    def refill(self, bank: Bank, generations_before: int) -> None:
        """Put a generation's mazes in place of those of the one before."""
        for entry, indices, seeds in self._turn(generations_before):
            if (source := self._sources[entry]).maze is None:
                source.recipe.carve_into(bank, indices, seeds)
                continue
            for index in indices.tolist():
                bank.put(index, source.maze)

    def levels(self, generations_before: int) -> list[Level]:
        """A generation's mazes, as levels of a task whose entries are those with a weight."""
        if not self.rotates:
            return levels_of(self._sources, is_mix=True)
        return [
            {"maze_index": entry} | ({"maze_seed": seeds[at]} if seeds else {})
            for entry, indices, seeds in self._turn(generations_before)
            for at in range(len(indices))
        ]

    def _turn(self, generations_before: int) -> Iterator[tuple[int, Array, list[int]]]:
        """For each entry in a generation: its mazes' places there, and any seeds of them."""
        points = (np.arange(self.count) + generations_before * _GOLDEN % 1) / self.count
        entries = np.searchsorted(np.cumsum(self._probabilities)[:-1], points, "right")
        for entry in np.unique(entries).tolist():
            indices, seeds = np.flatnonzero(entries == entry), self._sources[entry].seeds
            first = int(generations_before * self._rate(entry))
            turn = range(first, first + len(indices))
            yield entry, indices, [seeds[index % len(seeds)] for index in turn] if seeds else []

    def replayed(self) -> tuple[dict[str, Any], list[int]]:
        """The first entry's first mazes, or else the first given ones, numbered from 1."""
        first = self._sources[0]
        if first.maze is None:
            seeds = range(1, 4) if self.rotates else first.seeds or ()
            return first.recipe.arguments(), list(seeds[:_REPLAY_MAZES])
        given = [source.maze for source in self._sources if source.maze][:_REPLAY_MAZES]
        return {"mazes": given}, list(range(1, len(given) + 1))

    def trained_on(self, generations: int) -> list[dict[str, Any]]:
        """For a champion's metadata."""
        turns = (
            (source, math.ceil(generations * self._rate(entry)) if self.rotates else None)
            for entry, source in enumerate(self._sources)
            if source.seeds
        )
        generated = [seeds_entry(each.recipe, (each.seeds or ())[:stop]) for each, stop in turns]
        return generated + self._given

    @cached_property
    def _given(self) -> list[dict[str, Any]]:
        return given_entries([source.maze for source in self._sources if source.maze])

    def _rate(self, entry: int) -> float:
        """An entry's mazes a generation, on average."""
        return self.count * float(self._probabilities[entry])
