"""The NEAT training loop: evaluate a generation, select a champion, reproduce. It has no I/O."""

import random
from typing import Any, NamedTuple, TypedDict

import numpy as np

from panda_env._util.formats import convert
from panda_env._util.jit import Array, Record
from panda_env._util.threads import available_threads, run_in_parallel
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.evaluator import Games, NetworkEvaluator
from panda_env.agents.neat.forward import Networks
from panda_env.agents.neat.genetics.cpython_compat import rng_from_state, rng_state
from panda_env.agents.neat.genetics.genome import Genomes, PlainGenome
from panda_env.agents.neat.genetics.phenotype import create_phenotypes
from panda_env.agents.neat.genetics.population import Population
from panda_env.agents.neat.network import Network
from panda_env.agents.neat.training.callbacks import Callbacks, Generation, call_fitness
from panda_env.agents.neat.training.checkpoint import population_data, restore_population
from panda_env.agents.neat.training.config import Config, neat_config
from panda_env.agents.neat.training.run_folder import (
    HISTORY_COLUMNS,
    Checkpoint,
    champion_in,
    history_in,
    version_for,
)
from panda_env.agents.neat.training.settings import History, Settings
from panda_env.engine.rules import COMPASS
from panda_env.engine.sampler import shared_bank
from panda_env.engine.task import LEVEL_OPTIONS

_MIN_IMPROVEMENT = 0.002  # a smaller gain in validation efficiency does not put off a restart
_WARM_UP_DISCOUNT = 6
_THRESHOLD_STEP = 1.05
_FAILURE_WEIGHT = 0.1  # enough to lead the first generations toward the exit


class Validation(NamedTuple):
    """One network's scores on the validation mazes."""

    success: float
    ratio: float | None  # actions ÷ minimum, over the successes
    efficiency: float  # minimum ÷ actions, and 0 for a failure

    @classmethod
    def of(cls, games: Games, weights: Array | None) -> "Validation":
        """`games` are `(1, mazes)`, and `weights` float64 `(mazes,)`."""
        ratios = (games.steps / games.min_actions)[games.success]
        if not len(ratios):
            return cls(0.0, None, 0.0)
        if weights is None:
            efficiency = float((1 / ratios).sum() / games.steps.size)
            return cls(float(games.success.mean()), float(ratios.mean()), efficiency)
        solved, total = weights[games.success[0]], weights.sum()
        success, ratio = float(solved.sum() / total), float(np.average(ratios, weights=solved))
        return cls(success, ratio, float((solved / ratios).sum() / total))

    def score(self, config: Config) -> float:
        """The efficiency, less the cost of the failures."""
        return self.efficiency - config.failure_cost * (1 - self.success)

    def rank(self, raw_fitness: float, config: Config) -> list[float]:
        """The sort key by which champions are compared."""
        if not config.choose_on_validation:
            return [raw_fitness]
        meets_goal = float(config.meets_goal(self.success, self.ratio))
        if config.efficiency_first:
            return [self.score(config), meets_goal, raw_fitness]
        return [meets_goal, self.score(config), raw_fitness]


class _Attempt(TypedDict):
    """One population, from its initialisation to its restart."""

    number: int
    best: float  # validation score
    improved: int  # the population's generation in which it reached that


class _State(TypedDict):
    """What a checkpoint holds of the trainer, besides its history and champion."""

    result: Validation  # the champion's
    record: list[float]  # the champion's rank
    attempt: _Attempt
    reached: bool  # the goal or the fitness threshold
    random: Any
    population: Any


class Trainer:
    """Call `step` until `is_finished`. Between steps, `population` is the next one to evaluate."""

    def __init__(
        self,
        settings: Settings,
        callbacks: Callbacks | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.settings, self._config = settings, settings.config
        self._callbacks = callbacks or Callbacks()
        self._neat_config = neat_config(settings.sections)
        self.history: History = []
        self.champion: NeatAgent | None = None
        self.is_stopped = False  # by `on_generation`
        self.last_replays: dict[str, Any] = {}  # a line of replays.jsonl, if those are kept
        self._validation = Validation(0.0, None, 0.0)  # the champion's
        self._rank: list[float] = []  # the champion's
        self._attempt = _Attempt(number=1, best=0.0, improved=0)
        self._reached = False
        # The genome that was last validated, by its key, so that an elite is not played again.
        self._candidate: tuple[int | None, Validation] = None, self._validation
        if checkpoint is None:
            self._initialize(rng_from_state(random.Random(settings.seed).getstate()))
        else:
            self._restore(checkpoint)
        self._schedule, rules = settings.schedule, settings.task.rules
        self._training_arena = NetworkEvaluator(self._schedule.bank(len(self.history)), rules)
        bank, self._validation_weights = self._schedule.validation()
        # One thread is left for reproduction, which goes on meanwhile.
        self._validation_arena = NetworkEvaluator(
            bank, rules, threads=max(1, available_threads() - 1)
        )
        levels, self.replay_seeds = self._schedule.replayed()
        self.replay_task = settings.task.without(*LEVEL_OPTIONS, "observation").changed(levels)
        sources = self.replay_task.sources_with(self.replay_seeds)
        bank = shared_bank(sources, [each.maze_count for each in sources])
        self._replay_arena = NetworkEvaluator(bank, rules)

    @property
    def is_finished(self) -> bool:
        has_goal = self._reached and self.settings.stops_early
        return has_goal or self.is_stopped or len(self.history) >= self._config.generations

    @property
    def stop_reason(self) -> str:
        return self.settings.stop_reason(self.history, self._reached)

    def step(self) -> None:
        """Evaluate and reproduce one generation, and add its row to the history."""
        population, config = self.population, self._config
        genomes, species, age = population.genomes, population.species_keys(), population.generation
        constrain_weights(genomes, config)
        networks = create_phenotypes(genomes, population.parameters)
        games = self._training_arena.play(networks)
        if self._callbacks.fitness is None:
            raw_fitness, fitness = score_episodes(games, config, age)
        else:
            raw_fitness = fitness = call_fitness(self._callbacks.fitness, games)
        # Of equals the youngest is taken, so that validation sees more than the same old elite.
        best = len(raw_fitness) - 1 - int(raw_fitness[::-1].argmax())
        counts = len(population.species), self._attempt["number"]
        if self.settings.replays:
            self.last_replays = {"best": best, "games": self._replay_arena.replay(networks)}
        is_validated = len(self.history) % max(1, config.validate_every) == 0
        candidate = genomes.plain(best) if is_validated else None
        parts = (
            lambda: self._validate(candidate, networks.only(best)),
            lambda: self._reproduce(fitness),
        )
        run_in_parallel(lambda part: parts[part](), 2)
        if candidate is not None:
            self._update_champion(candidate, float(raw_fitness[best]), age)
        self._add_row(games, best, counts)
        if 0 < config.restart_after <= population.generation - self._attempt["improved"]:
            self._attempt = _Attempt(number=self._attempt["number"] + 1, best=0.0, improved=0)
            self._initialize(population.rng)
        if (on_generation := self._callbacks.on_generation) is not None:
            assert self.champion is not None
            shown = dict(self.history[-1]), games, fitness, species, self.champion
            generation = Generation(*shown, _genomes=genomes, _config=self._neat_config)
            self.is_stopped = bool(on_generation(generation))

    def state(self) -> dict[str, Any]:
        """For a checkpoint."""
        return {
            "history": [list(row.values()) for row in self.history],
            "champion": self.champion and self.champion.to_dict(),
            "result": self._validation,
            "record": self._rank,
            "attempt": self._attempt,
            "reached": self._reached,
            "random": rng_state(self.population.rng),
            "population": population_data(self.population),
        }

    def _restore(self, checkpoint: Checkpoint) -> None:
        state, self.history = convert(checkpoint, _State), history_in(checkpoint)
        self.champion = champion_in(checkpoint) if self.history else None
        self._validation, self._attempt = state["result"], state["attempt"]
        # An old checkpoint may count a goal as met that is off, so both are judged again.
        is_possible = self._config.has_threshold or self.settings.has_met_goal(self.history)
        self._reached = state["reached"] and is_possible
        if self.history and state["record"]:
            self._rank = self._validation.rank(state["record"][-1], self._config)
        stored = state["population"], state["random"]
        self.population = restore_population(*stored, self._neat_config)

    def _initialize(self, twister: Record) -> None:
        self.population = Population(self._neat_config, twister)
        self.population.initialize()
        self._candidate = None, self._validation  # genome keys begin anew

    def _reproduce(self, fitness: Array) -> None:
        """Make the offspring, and nudge the compatibility threshold toward `species_target`."""
        population, target = self.population, self._config.species_target
        self._attempt["number"] += not population.next_generation(fitness)
        if target not in (0, species := len(population.species)):
            population.compatibility_threshold *= (
                _THRESHOLD_STEP if species > target else 1 / _THRESHOLD_STEP
            )

    def _validate(self, genome: PlainGenome | None, network: Networks) -> None:
        """Play a generation's best network, and generate the next generation's mazes."""
        if genome is not None and genome.key != self._candidate[0]:
            games = self._validation_arena.play(network)
            self._candidate = genome.key, Validation.of(games, self._validation_weights)
        if self._schedule.rotates:
            self._schedule.refill(self._training_arena.bank, len(self.history) + 1)

    def _update_champion(self, genome: PlainGenome, raw_fitness: float, age: int) -> None:
        """Make the candidate the champion, if it beats the one before."""
        config, validation, neat = self._config, self._candidate[1], self._neat_config
        score = validation.score(config) + config.failure_cost  # which is never negative
        if score > self._attempt["best"] + _MIN_IMPROVEMENT:
            self._attempt["best"], self._attempt["improved"] = score, age
        if (rank := validation.rank(raw_fitness, config)) > self._rank:
            self._rank, self._validation = rank, validation
            self._reached |= config.meets_goal(validation.success, validation.ratio)
            inputs = neat.genome_config.num_inputs
            network = Network.from_genome(genome.for_neat_python(neat), neat, inputs)
            self.champion = NeatAgent(network.pruned(), {"panda_maze": self._provenance()})

    def _add_row(self, games: Games, best: int, counts: tuple[int, int]) -> None:
        totals, neat = games.fitness.sum(axis=1), self._neat_config
        if self._config.has_threshold:
            reached = getattr(np, neat.fitness_criterion)(totals) >= neat.fitness_threshold
            self._reached |= bool(reached)
        training = float(totals[best]), float(totals.mean()), int(games.success[best].sum())
        row = len(self.history) + 1, *training, self._schedule.count, *counts, *self._validation
        self.history.append(dict(zip(HISTORY_COLUMNS, row, strict=True)))

    def _provenance(self) -> dict[str, Any]:
        settings, generation = self.settings, len(self.history) + 1
        uses_validation = self._config.choose_on_validation or self._config.restart_after
        trained = self._schedule.trained_on(generation)
        is_plain = all("task" in each and version_for(each["task"]) == 1 for each in trained)
        return ({} if is_plain else {"version": 2}) | {
            "preset": settings.preset,
            "seed": settings.seed,
            "generation": generation,
            "trained_on": trained,
            "chosen_on": self._schedule.validated_on() if uses_validation else [],
        }


def score_episodes(games: Games, config: Config, age: int) -> tuple[Array, Array]:
    """The raw fitness, and that after `maze_sharing`, which selection uses: float64 `(genomes,)`.

    `age` counts the generations since the population was initialised.
    """
    scores = games.fitness
    if config.efficiency_power:
        efficiency = (games.min_actions / games.steps) ** config.efficiency_power
        scores = np.where(games.success, efficiency, _FAILURE_WEIGHT * games.fitness)
    cost = config.failure_cost / (_WARM_UP_DISCOUNT if age < config.warm_up else 1)
    scores = scores + cost * games.success
    shared = scores / (scores.mean(axis=0) + config.maze_sharing) if config.maze_sharing else scores
    return scores.sum(axis=1), shared.sum(axis=1)


def constrain_weights(genomes: Genomes, config: Config) -> None:
    """Round weights to `weight_step`, and hold those of the compass at 0 if it is hidden."""
    weights, step = genomes.connections["weight"], config.weight_step
    if step:
        weights[:] = np.rint(weights / step) * step + 0.0  # which leaves no -0.0
    if config.hide_compass:
        sensors = -1 - genomes.connections["source"]
        weights[(sensors == COMPASS) | (sensors == COMPASS + 1)] = 0.0
