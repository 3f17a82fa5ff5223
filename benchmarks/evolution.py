"""A generation of NEAT beside TensorNEAT, and fitness evaluation beside plain Python.

    python benchmarks/evolution.py --tensorneat PYTHON

PYTHON is that of a venv with jax, sympy, networkx and TensorNEAT, which installs from its
repository, EMI-Group/tensorneat. Each runs in a process of its own, held to the cores named,
which needs Linux.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any

import neat
import numpy as np
from plain_evaluator import PlainEvaluator
from timing import describe_machine, heading, median_seconds, row

from panda_env import TRAIN_SEEDS
from panda_env._util.threads import available_threads
from panda_env.agents import Evaluator, train
from panda_env.agents.neat.config import PRESET_FOLDER

HERE = Path(__file__).resolve().parent
GENERATIONS = {150: 100, 1000: 40}  # by population


def run_apart(python: str, script: str, cores: int, *arguments: int) -> Any:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    done = subprocess.run(
        [python, HERE / script, *map(str, arguments)],
        env={**os.environ, "NUMBA_NUM_THREADS": str(cores)},
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


def generation(population: int, tensorneat: str | None, rounds: int) -> None:
    """Ours includes the episodes and the validation."""
    count, cores = GENERATIONS[population], {"PandaMaze": 1, "PandaMaze, two cores": 2}
    runs: dict[str, list[Any]] = {name: [] for name in cores}
    for _ in range(rounds):  # in turns, so that a busy moment hits all alike
        for name in cores:
            if cores[name] <= len(os.sched_getaffinity(0)):
                timer = sys.executable, "time_generations.py"
                runs[name].append(run_apart(*timer, cores[name], population, count))
    assert len({run["fitness"] for each in runs.values() for run in each}) == 1, "the runs differ"
    for name, limits in (("its default", (50, 100)), ("at most 16 nodes", (16, 40))):
        timer = str(tensorneat), "time_tensorneat.py"
        runs[f"TensorNEAT, {name}"] = (
            [run_apart(*timer, 1, population, count, *limits)] if tensorneat else []
        )
    seconds = {
        name: statistics.median(run["seconds"] for run in each) if each else None
        for name, each in runs.items()
    }
    ours = seconds["PandaMaze"]
    heading(f"{population:,} genomes, one core", "ms per generation", "÷ PandaMaze's on one core")
    for name, taken in seconds.items():
        row(
            name,
            *((f"{1e3 * taken:.2f}", f"{taken / ours:.2f}") if taken else ("not measured", "")),
        )


def scaling() -> None:
    heading("population", "µs per genome and generation", "peak kB per genome")
    for population in (150, 1000, 1500, 10_000):
        timer = sys.executable, "time_generations.py"
        seconds = run_apart(*timer, 1, population, 30)["seconds"]
        tracemalloc.start()
        train(population=population, generations=10)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(
            f"{population:,}", f"{1e6 * seconds / population:.1f}", f"{peak / population / 1e3:.1f}"
        )


def classic(population: int | None = None) -> Any:
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet
    config = neat.Config(*kinds, neat.DefaultStagnation, PRESET_FOLDER / "classic.cfg")
    config.pop_size = population or config.pop_size
    return config


def evaluation() -> None:
    population = neat.Population(config := classic(150), seed=1)
    population.run(Evaluator(), 30)
    genomes, seeds, scores = list(population.population.items()), range(1, 201), []
    evaluators = Evaluator(seeds, threads=1), PlainEvaluator(seeds)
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
        f"{10 * theirs / ours:.0f} ×",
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
        f"{theirs / ours:.0f} ×",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensorneat", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    describe_machine()
    for population in GENERATIONS:
        generation(population, given.tensorneat, given.rounds)
    scaling()
    os.environ["NUMBA_NUM_THREADS"] = "1"  # as plain Python has
    available_threads.cache_clear()
    heading("work, one thread", "seconds", "plain Python", "ratio")
    evaluation()
    whole_run()


if __name__ == "__main__":
    main()
