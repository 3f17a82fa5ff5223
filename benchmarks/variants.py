"""Steps per second with trials and slip, each beside the same task without it.

python benchmarks/variants.py
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
from stepping import PANDA, SEEDS, Job, panda_mazes, rates, single
from timing import describe_machine, heading, row, times

from panda_env.agents import Population
from panda_env.agents.neat.evaluator import NetworkEvaluator
from panda_env.engine.sampler import shared_bank
from panda_env.engine.task import Task

# Slip turns the loop rule off, and with it most resets, which would flatter it.
VARIANTS = {
    "`trials=2`": {"trials": 2},
    "`slip=0.1`": {"slip": 0.1, "max_visits": 4},
    "both": {"trials": 2, "slip": 0.1, "max_visits": 4},
}


def fused_kernel(**variant: Any) -> Job:
    """150 random networks in 256 mazes. With trials they have an input more."""
    task = Task.of({"observation": "crumbs", "maze_seeds": range(256), **variant})
    genome = {"num_inputs": 11 + (task.trials > 1)}
    networks = Population({"NEAT": {"pop_size": 150}, "DefaultGenome": genome}).ask().compiled
    evaluator = NetworkEvaluator(shared_bank(task.sources, [256]), task.rules)
    steps = int(evaluator.play(networks).steps.sum())
    return Job(10 * steps, lambda: [evaluator.play(networks) for _ in range(10)])


WORK: dict[str, Callable[..., Job]] = {
    "one env": lambda **variant: single(gym.make(PANDA, **variant), 50_000),
    "64 envs, 1,000 mazes": lambda **variant: panda_mazes(64, 10_000, maze_seeds=SEEDS, **variant),
    "4,096 envs, 1,000 mazes": lambda **variant: panda_mazes(
        4096, 1000, maze_seeds=SEEDS, **variant
    ),
    "the same, on crumbs": lambda **variant: panda_mazes(
        4096, 1000, maze_seeds=SEEDS, observation="crumbs", **variant
    ),
    "4,096 envs, new mazes": lambda **variant: panda_mazes(4096, 300, **variant),
    "NEAT's fused kernel": fused_kernel,
}

if __name__ == "__main__":
    describe_machine()
    heading("work", "steps/s without a variant", *VARIANTS)
    for name, job in WORK.items():
        plain, *others = rates(job(), *(job(**variant) for variant in VARIANTS.values()))
        row(name, f"{plain:,.0f}", *(times(rate / plain) for rate in others))
