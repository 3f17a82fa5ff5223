"""Where a run's networks play: in the fused kernel if it knows the task, or in environments."""

import numpy as np

from panda_env._util.threads import available_threads
from panda_env.agents.envs.wrapped import Seeder
from panda_env.agents.neat.env_evaluator import EnvEvaluator
from panda_env.agents.neat.evaluator import Games, NetworkEvaluator, slip_seeds
from panda_env.agents.neat.forward import Networks
from panda_env.agents.neat.training.settings import Settings
from panda_env.engine.sampler import shared_bank
from panda_env.mazes.seeds import FIRST_DRAWN_SEED, SEED_LIMIT


class CompiledEvaluation:
    """`generation` counts those before. Call `prepare` for each after the first."""

    def __init__(self, settings: Settings, generation: int) -> None:
        self._settings, rules, validation = settings, settings.task.rules, settings.validation
        self._training = NetworkEvaluator(settings.schedule.bank(generation), rules)
        bank = shared_bank(validation.sources, validation.counts)
        self._seeds = slip_seeds(validation.played_as(settings.task)[0], validation.sources)
        # One thread is left for reproduction, which goes on meanwhile.
        self._validation = NetworkEvaluator(bank, rules, threads=max(1, available_threads() - 1))

    def prepare(self, generation: int) -> None:
        if self._settings.schedule.rotates:
            self._settings.schedule.refill(self._training.bank, generation)

    def train(self, networks: Networks, generation: int) -> Games:
        seeds = _episode_seeds(self._settings, generation) if self._settings.task.slip else []
        return self._training.play(networks, seeds)

    def validate(self, network: Networks) -> Games:
        return self._validation.play(network, self._seeds)


class EnvEvaluation:
    """The same, on the slower path. `has_walks` is as for `EnvEvaluator`."""

    def __init__(self, settings: Settings, has_walks: bool) -> None:
        self._settings = settings
        task, self._levels = settings.validation.played_as(settings.task)
        self._seeds = list(map(Seeder(task).episode_seed, self._levels))
        self._training = EnvEvaluator(task, settings.inputs, has_walks)
        self._validation = EnvEvaluator(task, settings.inputs)

    def prepare(self, generation: int) -> None:
        pass

    def train(self, networks: Networks, generation: int) -> Games:
        seeds = _episode_seeds(self._settings, generation)
        return self._training.play(networks, self._settings.schedule.levels(generation), seeds)

    def validate(self, network: Networks) -> Games:
        return self._validation.play(network, self._levels, self._seeds)


def _episode_seeds(settings: Settings, generation: int) -> list[int]:
    """New in each generation, so that no network can learn the draws of a maze by heart."""
    rng = np.random.default_rng([settings.seed, generation])
    return list(map(int, rng.integers(FIRST_DRAWN_SEED, SEED_LIMIT, settings.schedule.count)))
