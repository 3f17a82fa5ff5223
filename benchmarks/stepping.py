"""Loops of random steps, and their rates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from timing import median_seconds

PANDA = "panda_env:PandaMaze-v0"
SEEDS = range(1, 1001)


class Job(NamedTuple):
    steps: int
    run: Callable[[], object]


def single(env: Any, steps: int, render: bool = False) -> Job:
    """Random actions, drawn beforehand as NumPy integers, with resets included."""
    actions = list(np.random.default_rng(0).integers(env.action_space.n, size=steps))
    env.reset(seed=0)

    def run() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if render:
                env.render()
            if terminated or truncated:
                env.reset()

    return Job(steps, run)


def batch(envs: Any, count: int, calls: int, choices: int = 3) -> Job:
    actions = list(np.random.default_rng(0).integers(choices, size=(calls, count)))
    envs.reset()

    def run() -> None:
        for action in actions:
            envs.step(action)

    return Job(calls * count, run)


def panda_mazes(count: int, calls: int, **arguments: Any) -> Job:
    return batch(gym.make_vec(PANDA, count, **arguments), count, calls)


def rates(*jobs: Job) -> list[float]:
    seconds = median_seconds([job.run for job in jobs], rounds=7)
    return [job.steps / taken for job, taken in zip(jobs, seconds, strict=True)]
