"""Keeping the number of species in hand, which neat-python does not do."""

from typing import Any

import neat

_THRESHOLD_STEP = 1.05


def steer_threshold(population: Any, target: int) -> None:
    """Nudge the distance that separates species toward `target` of them. 0 leaves it alone."""
    count = len(population.species.species)
    if target and count != target:
        factor = _THRESHOLD_STEP if count > target else 1 / _THRESHOLD_STEP
        population.config.species_set_config.compatibility_threshold *= factor


def make_crash_proof(population: Any) -> None:
    """Change what happens only where neat-python would raise for having too many species."""
    config, reproduction = population.config, population.reproduction
    least = max(1, config.reproduction_config.elitism, config.reproduction_config.min_species_size)
    reproduction.stagnation = _Stagnation(config.stagnation_config, population.reporters)
    reproduction.stagnation.room = config.pop_size // least
    reproduction.__class__ = _Reproduction


class _Stagnation(neat.DefaultStagnation):  # type: ignore[misc]
    room: int

    def update(self, species_set: Any, generation: int) -> list[tuple[int, Any, bool]]:
        """Also drop the weakest species, while the population has no room for all their elites."""
        weakest_first = super().update(species_set, generation)
        kept = [key for key, _, stagnant in weakest_first if not stagnant][-self.room :]
        return [(key, species, key not in kept) for key, species, _ in weakest_first]


class _Reproduction(neat.DefaultReproduction):  # type: ignore[misc]
    def _adjust_spawn_exact(self, amounts: list[int], size: int, least: int) -> list[int]:
        """neat-python gives up after taking one child from each species; this goes round again."""
        largest_first = sorted(range(len(amounts)), key=amounts.__getitem__, reverse=True)
        while sum(amounts) > size:
            for index in largest_first:
                amounts[index] -= sum(amounts) > size and amounts[index] > least
        return list(super()._adjust_spawn_exact(amounts, size, least))
