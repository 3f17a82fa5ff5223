"""NEAT evaluation and a whole run, beside neat-python's networks in a plain Python loop.

python benchmarks/evolution.py
"""

import cProfile
import pstats
import tempfile
import time
from typing import Any

import neat
import numpy as np
from timing import against, describe_machine, heading, median_seconds, row

from panda_env import TRAIN_SEEDS, Maze, generate
from panda_env.agents import Evaluator, train
from panda_env.agents.neat.training.config_file import neat_config
from panda_env.agents.neat.training.settings import Options, Settings

STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))


class PlainMaze:
    """The rules in plain Python, on lists, with no Gymnasium in the way."""

    def __init__(self, maze: Maze) -> None:
        self.walls, self.distances = maze.walls.astype(float).tolist(), maze.distances.tolist()
        self.compass = (np.arange(-9, 10, dtype=np.float32) / np.float32(10)).tolist()

    def fitness(self, network: Any) -> float:
        row, col, heading, last = 0, 0, 1, [0.0, 0.0, 0.0]
        best = first = self.distances[0][0]
        visits: dict[tuple[int, int, int], int] = {}
        for step in range(1, 401):
            walls, (down, across) = self.walls[row][col], STEPS[heading]
            ahead = self.compass[9 + (9 - row) * down + (9 - col) * across]
            right = self.compass[9 + (9 - row) * across - (9 - col) * down]
            outputs = network.activate(
                [walls[heading], walls[heading - 1], walls[heading - 3], *last, ahead, right]
            )
            action = outputs.index(max(outputs))
            last = [float(action == 0), float(action == 1), float(action == 2)]
            if action:
                heading = (heading + (1 if action == 2 else 3)) % 4
            elif not walls[heading]:
                row, col = row + down, col + across
                if col == 10:
                    return 2 - step / 400
                best = min(best, self.distances[row][col])
            visits[row, col, heading] = count = visits.get((row, col, heading), 0) + 1
            if count > 4:
                break
        return float(0.99 * (1 - best / first))


class PlainEvaluator:
    def __init__(self, seeds: range) -> None:
        self.mazes = [PlainMaze(generate(seed=seed)) for seed in seeds]

    def __call__(self, genomes: Any, config: Any) -> None:
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = float(np.sum([maze.fitness(network) for maze in self.mazes]))


def classic(population: int | None = None) -> Any:
    return neat_config(Settings.new(Options(preset="classic", population=population)).sections)


def evaluation() -> None:
    population = neat.Population(config := classic(150), seed=1)
    population.run(Evaluator(), 30)
    genomes, seeds, scores = list(population.population.items()), range(1, 201), []
    evaluators = Evaluator(seeds), PlainEvaluator(seeds)
    for evaluator in evaluators:
        evaluator(genomes, config)
        scores.append([genome.fitness for _, genome in genomes])
    assert np.allclose(*scores), "the two evaluators disagree"
    # Ours is timed ten times over, as one call is too short beside a noisy machine's hiccups.
    ours, theirs = median_seconds(
        [
            lambda: [evaluators[0](genomes, config) for _ in range(10)],
            lambda: evaluators[1](genomes, config),
        ],
        rounds=3,
    )
    row(
        "150 genomes × 200 mazes",
        f"{ours / 10:.3f}",
        f"{theirs:.1f}",
        *against(10 * theirs / ours, 200),
    )


def whole_run() -> None:
    def with_files() -> None:
        with tempfile.TemporaryDirectory() as folder:
            train(folder, preset="classic")

    (ours,), started = median_seconds([with_files], rounds=3), time.perf_counter()
    neat.Population(classic(), seed=1).run(PlainEvaluator(TRAIN_SEEDS), 150)
    theirs = time.perf_counter() - started
    row(
        "a classic run, ours with its files",
        f"{ours:.2f}",
        f"{theirs:.1f}",
        *against(theirs / ours, 10),
    )


def profile() -> None:
    parts = {
        "reproduce": "breeding",
        "speciate": "sorting into species",
        "from_genome": "building networks",
        "play": "playing, validation included",
    }
    with cProfile.Profile() as profiler:
        train(preset="classic")
    stats = pstats.Stats(profiler).get_stats_profile()
    heading("part of a classic run", "share under cProfile")
    for function, label in parts.items():
        row(label, f"{stats.func_profiles[function].cumtime / stats.total_tt:.0%}")


if __name__ == "__main__":
    describe_machine()
    heading("work", "seconds", "plain Python", "ratio", "target")
    evaluation()
    whole_run()
    profile()
