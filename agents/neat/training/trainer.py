"""One run of evolution, a generation at a time. It touches no file."""

import random
from typing import Any

import numpy as np

from panda_env._util.jit import Array, Record
from panda_env._util.stored_json import shaped
from panda_env._util.threads import available_threads, run_in_parallel
from panda_env.agents.neat.agent import NeatAgent, to_data
from panda_env.agents.neat.evaluator import Arena, Games
from panda_env.agents.neat.forward import Networks
from panda_env.agents.neat.genetics.cpython_compat import state_of, twister_from
from panda_env.agents.neat.genetics.genome import PlainGenome
from panda_env.agents.neat.genetics.phenotype import networks_of
from panda_env.agents.neat.genetics.population import Population
from panda_env.agents.neat.network import Network
from panda_env.agents.neat.training.callbacks import Experiment, Generation, own_scores
from panda_env.agents.neat.training.checkpoint import (
    population_data,
    restore_population,
    restore_twister,
)
from panda_env.agents.neat.training.config import neat_config
from panda_env.agents.neat.training.run_folder import (
    HISTORY_COLUMNS,
    champion_in,
    history_in,
    version_for,
)
from panda_env.agents.neat.training.selection import (
    Validation,
    constrain,
    scores,
    standing,
    steered_threshold,
    validation_of,
    worth,
)
from panda_env.agents.neat.training.settings import Settings
from panda_env.agents.neat.training.stopping import has_met_goal, stop_reason
from panda_env.engine.sampler import shared_bank
from panda_env.engine.task import LEVEL_OPTIONS

_PLAIN = Experiment()
_PROGRESS = 0.002  # a smaller gain in validation efficiency does not put off a restart
_STATE = {
    "result": [float, (float, None), float],
    "record": [float],
    "attempt": {"number": int, "best": float, "improved": int},
    "reached": bool,
    "random": object,
    "population": object,
}


class Evolution:
    """Call `step` until `is_finished`. Between steps, `population` is the next one to play."""

    def __init__(
        self, settings: Settings, state: dict[str, Any] | None = None, own: Experiment = _PLAIN
    ) -> None:
        self.settings, self._method, self._own = settings, settings.method, own
        self._config = neat_config(settings.sections)
        self.games: dict[str, Any] = {}  # of the last generation, if replays are kept
        self.history: list[dict[str, Any]] = []
        self.champion: NeatAgent | None = None
        self._result = Validation(0.0, None, 0.0)  # the champion's
        self._record: list[float] = []  # what made it the champion
        self._attempt = {"number": 1, "best": 0.0, "improved": 0}
        self._reached = self._is_stopped = False
        self._candidate: tuple[int | None, Validation] = None, self._result  # by its genome's key
        if state is None:
            self._found(twister_from(random.Random(settings.seed).getstate()))
        else:
            self._restore(state)
        self._course, rules = settings.course, settings.task.rules
        self._arena = Arena(self._course.bank(len(self.history)), rules)
        bank, self._validation_weights = self._course.validation()
        # One thread is left for breeding, which goes on meanwhile.
        self._validation = Arena(bank, rules, threads=max(1, available_threads() - 1))
        levels, self.replay_seeds = self._course.replayed()
        self.replay_task = settings.task.without(*LEVEL_OPTIONS, "observation").changed(levels)
        sources = self.replay_task.sources_with(self.replay_seeds)
        self._replays = Arena(shared_bank(sources, [each.maze_count for each in sources]), rules)

    @property
    def is_finished(self) -> bool:
        has_goal = self._reached and self.settings.stops_early
        return has_goal or self._is_stopped or len(self.history) >= self._method.generations

    @property
    def stop_reason(self) -> str:
        return stop_reason(self.settings, self.history, self._reached)

    def step(self) -> None:
        """Play and breed one generation, and add its row to the history."""
        population = self.population
        constrain(population.genomes, self._method)
        brains = networks_of(population.genomes, population.parameters)
        games = self._arena.play(brains)
        merits, fitness = self.scores(games)
        # Of equals the youngest is tried, so that validation sees more than the same old elite.
        best = len(merits) - 1 - int(merits[::-1].argmax())
        genome, age = population.genomes.plain(best), population.generation
        counts = len(population.species), self._attempt["number"]
        played = population.genomes, population.species_keys()
        if self.settings.replays:
            self.games = {"best": best, "games": self._replays.replay(brains)}
        is_tried = len(self.history) % max(1, self._method.validate_every) == 0
        candidate = genome if is_tried else None
        parts = lambda: self._validate(candidate, brains.only(best)), lambda: self._breed(fitness)
        run_in_parallel(lambda part: parts[part](), 2)
        if is_tried:
            self._consider(genome, float(merits[best]), age)
        self._add_row(games, best, counts)
        patience = self._method.restart_after
        if patience and population.generation - self._attempt["improved"] >= patience:
            self._attempt = {"number": self._attempt["number"] + 1, "best": 0.0, "improved": 0}
            self._found(population.twister)
        if (hook := self._own.on_generation) is not None:
            assert self.champion is not None
            shown = dict(self.history[-1]), games, fitness, played[1], self.champion
            self._is_stopped = bool(
                hook(Generation(*shown, _genomes=played[0], _config=self._config))
            )

    def scores(self, games: Games) -> tuple[Array, Array]:
        """Each genome's own merit, and the fitness that it breeds by."""
        if self._own.fitness is None:
            return scores(games, self._method, self.population.generation)
        own = own_scores(self._own.fitness, games)
        return own, own

    def state(self) -> dict[str, Any]:
        return {
            "history": [list(row.values()) for row in self.history],
            "champion": self.champion and to_data(self.champion),
            "result": self._result,
            "record": self._record,
            "attempt": self._attempt,
            "reached": self._reached,
            "random": state_of(self.population.twister),
            "population": population_data(self.population),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.history = history_in(shaped(state, _STATE))
        self.champion = champion_in(state) if self.history else None
        self._result = Validation(*state["result"])
        # A checkpoint may count a goal as met that is off, so both are judged again.
        is_possible = self.settings.has_threshold or has_met_goal(self.settings, self.history)
        self._reached = state["reached"] and is_possible
        if self.history and state["record"]:
            self._record = standing(self._result, state["record"][-1], self._method)
        self._attempt = {key: state["attempt"][key] for key in self._attempt}
        twister = restore_twister(state["random"])
        self.population = restore_population(state["population"], self._config, twister)

    def _found(self, twister: Record) -> None:
        self.population = Population(self._config, twister)
        self.population.initialize()
        self._candidate = None, self._result  # its keys begin anew

    def _breed(self, fitness: Array) -> None:
        population = self.population
        self._attempt["number"] += not population.advance(fitness)
        population.threshold = steered_threshold(
            population.threshold, len(population.species), self._method
        )

    def _validate(self, genome: PlainGenome | None, brains: Networks) -> None:
        """Try a generation's best network, and carve the next generation's mazes."""
        if genome is not None and genome.key != self._candidate[0]:
            games = self._validation.play(brains)
            self._candidate = genome.key, validation_of(games, self._validation_weights)
        if self._course.rotates:
            self._course.deal(self._arena.bank, len(self.history) + 1)

    def _consider(self, genome: PlainGenome, merit: float, age: int) -> None:
        """Make the candidate the champion, if it beats the one before."""
        method, result, config = self._method, self._candidate[1], self._config
        level = worth(result, method) + method.failure_cost  # which is never negative
        if level > self._attempt["best"] + _PROGRESS:
            self._attempt |= {"best": level, "improved": age}
        if (record := standing(result, merit, method)) > self._record:
            self._record, self._result = record, result
            self._reached |= result.meets_goal(method)
            inputs = config.genome_config.num_inputs
            network = Network.from_genome(genome.for_neat_python(config), config, inputs)
            self.champion = NeatAgent(network.pruned(), {"panda_maze": self._provenance()})

    def _add_row(self, games: Games, best: int, counts: tuple[int, float]) -> None:
        totals, config = games.fitness.sum(axis=1), self._config
        if not config.no_fitness_termination:
            reached = getattr(np, config.fitness_criterion)(totals) >= config.fitness_threshold
            self._reached |= bool(reached)
        training = float(totals[best]), float(totals.mean()), int(games.success[best].sum())
        row = len(self.history) + 1, *training, self._course.count, *counts, *self._result
        self.history.append(dict(zip(HISTORY_COLUMNS, row, strict=True)))

    def _provenance(self) -> dict[str, Any]:
        settings, generation = self.settings, len(self.history) + 1
        uses_validation = self._method.choose_on_validation or self._method.restart_after
        trained = self._course.trained_on(generation)
        is_plain = all("task" in each and version_for(each["task"]) == 1 for each in trained)
        return ({} if is_plain else {"version": 2}) | {
            "preset": settings.preset,
            "seed": settings.seed,
            "generation": generation,
            "trained_on": trained,
            "chosen_on": self._course.validated_on() if uses_validation else [],
        }
