"""One run of evolution, a generation at a time. It touches no file."""

import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import neat
import numpy as np

from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.games import play, replay
from panda_env.agents.neat.network import Network
from panda_env.agents.neat.training.breeding import speed_up
from panda_env.agents.neat.training.checkpoint import population_data, restore_population
from panda_env.agents.neat.training.config_file import neat_config
from panda_env.agents.neat.training.run_folder import HISTORY_COLUMNS, history_in
from panda_env.agents.neat.training.selection import Validation, constrain, scores, validate
from panda_env.agents.neat.training.settings import Settings
from panda_env.agents.neat.training.species import make_crash_proof, steer_threshold
from panda_env.errors import InputError
from panda_env.mazes.generation.bank import Bank
from panda_env.mazes.seeds import VALIDATION_SEEDS, format_seeds

_REPLAY_MAZES = 3
_PROGRESS = 0.002  # a smaller gain in validation efficiency does not put off a restart
_RANDOM_LOCK = threading.Lock()


class Evolution:
    def __init__(self, settings: Settings, state: dict[str, Any] | None = None) -> None:
        self.settings, self._method = settings, settings.method
        self._seeds, self._mazes = settings.training_seeds(), settings.mazes_per_generation()
        self._rotates = self._mazes < len(self._seeds)
        self._bank = settings.recipe.bank(self._seeds[: self._mazes])
        self._validation = settings.recipe.bank(VALIDATION_SEEDS)
        self.replay_seeds = list(range(1, 4) if self._rotates else self._seeds[:_REPLAY_MAZES])
        self._replay_bank = settings.recipe.bank(self.replay_seeds)
        self.games: dict[str, Any] = {}  # of the last generation, if replays are kept
        self.history: list[dict[str, Any]] = []
        self.champion: NeatAgent | None = None
        self._result = Validation(0.0, None, 0.0)  # the champion's
        self._record: list[float] = []  # what made it the champion
        self._attempt = {"number": 1, "best": 0.0, "improved": 0}
        self._reached = False
        self._candidate: tuple[Network | None, Validation] = None, self._result
        if state is None:
            self._random = random.Random(settings.seed).getstate()
            with self._own_random():
                self._population = self._new_population()
        else:
            self._restore(state)

    @property
    def is_finished(self) -> bool:
        has_goal = self._reached and self.settings.stops_early
        return has_goal or len(self.history) >= self._method.generations

    def step(self) -> None:
        """Play and breed one generation, and add its row to the history."""
        with self._own_random():
            try:
                self._population.run(self._evaluate, 1)
            except neat.CompleteExtinctionException:
                raise InputError(
                    "every species died out: start a new run with reset_on_extinction = True"
                ) from None
            steer_threshold(self._population, self._method.species_target)
            parents = self._population.reproduction.ancestors
            if parents and not any(parents.values()):
                self._attempt["number"] += 1  # all species died out, and neat-python began afresh
            parents.clear()  # it would grow for ever
            patience = self._method.restart_after
            if patience and self._population.generation - self._attempt["improved"] >= patience:
                self._attempt = {"number": self._attempt["number"] + 1, "best": 0.0, "improved": 0}
                self._population = self._new_population()

    def state(self) -> dict[str, Any]:
        return {
            "history": [[row[column] for column in HISTORY_COLUMNS] for row in self.history],
            "champion": self.champion and self.champion._data(),
            "result": self._result,
            "record": self._record,
            "attempt": self._attempt,
            "reached": self._reached,
            "random": self._random,
            "population": population_data(self._population),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.history = history_in(state)
        self.champion = NeatAgent._from_data(state["champion"]) if self.history else None
        self._result, self._record = Validation(*state["result"]), list(map(float, state["record"]))
        self._attempt = {key: state["attempt"][key] + 0 for key in self._attempt}
        self._reached = bool(state["reached"])
        version, words, spare = state["random"]
        self._random = version, tuple(words), spare
        random.Random().setstate(self._random)  # fail now if it is damaged
        self._population = restore_population(state["population"], self._config())
        make_crash_proof(self._population)

    def _config(self) -> Any:
        config = neat_config(self.settings.sections)
        speed_up(config)
        # neat-python would stop in the middle of a generation, where no run can resume.
        self._has_threshold, config.no_fitness_termination = not config.no_fitness_termination, True
        return config

    def _new_population(self) -> Any:
        population = neat.Population(self._config())
        make_crash_proof(population)
        population.reproduction.ancestors.clear()
        return population

    @contextmanager
    def _own_random(self) -> Iterator[None]:
        """neat-python draws from the global `random`, so that is lent this run's state."""
        with _RANDOM_LOCK:
            callers = random.getstate()
            random.setstate(self._random)
            try:
                yield
                self._random = random.getstate()
            finally:
                random.setstate(callers)

    def _evaluate(self, pairs: Sequence[tuple[int, Any]], config: Any) -> None:
        genomes, method = [genome for _, genome in pairs], self._method
        constrain(genomes, method)
        networks = [Network.from_genome(genome, config).pruned() for genome in genomes]
        games = play(networks, self._next_mazes())
        merits, selection = scores(games, method)
        for genome, fitness in zip(genomes, selection.tolist(), strict=True):
            genome.fitness = fitness
        # Of equals the youngest is tried, so that validation sees more than the same old elite.
        best, totals = len(merits) - 1 - int(merits[::-1].argmax()), games.fitness.sum(axis=1)
        self._consider(networks[best], float(merits[best]))
        if self._has_threshold:
            reached = getattr(np, config.fitness_criterion)(totals) >= config.fitness_threshold
            self._reached |= bool(reached)
        if self.settings.replays:
            self.games = {"best": best, "games": replay(networks, self._replay_bank)}
        training = (
            float(totals[best]),
            float(totals.mean()),
            int(games.success[best].sum()),
            self._mazes,
        )
        counts = len(self._population.species.species), self._attempt["number"]
        row = len(self.history) + 1, *training, *counts, *self._result
        self.history.append(dict(zip(HISTORY_COLUMNS, row, strict=True)))

    def _next_mazes(self) -> Bank:
        if self._rotates:
            first, count = len(self.history) * self._mazes, len(self._seeds)
            seeds = [self._seeds[index % count] for index in range(first, first + self._mazes)]
            self.settings.recipe.carve_into(self._bank, np.arange(self._mazes), seeds)
        return self._bank

    def _consider(self, network: Network, merit: float) -> None:
        """Make a generation's best network the champion, if it beats the one before."""
        method = self._method
        if network != self._candidate[0]:
            self._candidate = network, validate(network, self._validation)
        result = self._candidate[1]
        if result.efficiency > self._attempt["best"] + _PROGRESS:
            self._attempt |= {"best": result.efficiency, "improved": self._population.generation}
        meets_goal = result.meets(method.goal_success, method.goal_ratio)
        record = (
            [float(meets_goal), result.efficiency, merit]
            if method.choose_on_validation
            else [merit]
        )
        if record > self._record:
            self._record, self._result = record, result
            self._reached |= meets_goal
            self.champion = NeatAgent(network, {"panda_maze": self._provenance()})

    def _provenance(self) -> dict[str, Any]:
        settings, generation = self.settings, len(self.history) + 1
        trained = self._seeds[: generation * self._mazes]
        uses_validation = self._method.choose_on_validation or self._method.restart_after
        task = settings.recipe.arguments()
        return {
            "preset": settings.preset,
            "seed": settings.seed,
            "generation": generation,
            "trained_on": [{"task": task, "seeds": format_seeds(trained)}],
            "chosen_on": [{"task": task, "seeds": format_seeds(VALIDATION_SEEDS)}]
            * bool(uses_validation),
        }
