"""Steps per second beside other environments, and how time and memory scale.

python -m pip install -r benchmarks/requirements.txt
python benchmarks/environment.py
"""

import tracemalloc
from typing import Any

import envpool
import gymnasium as gym
import numpy as np
import psutil
from minigrid.wrappers import ImgObsWrapper
from popgym.envs.labyrinth_escape import LabyrinthEscapeEasy
from stepping import PANDA, SEEDS, Job, batch, panda_mazes, rates, single
from timing import describe_machine, heading, median_seconds, row, times

from panda_env.wrappers import GridObservation

ROOMS = "MiniGrid-FourRooms-v0"


def cartpoles(count: int, calls: int) -> Job:
    return batch(gym.make_vec("CartPole-v1", count), count, calls, choices=2)


def race(work: str, ours: Job, peer: str, theirs: Job) -> None:
    our_rate, their_rate = rates(ours, theirs)
    row(work, f"{our_rate:,.0f}", peer, f"{their_rate:,.0f}", times(our_rate / their_rate))


def races() -> None:
    heading("work", "steps/s", "peer", "its steps/s", "ratio")
    one = single(gym.make(PANDA), 100_000)
    race("one env", one, "CartPole-v1", single(gym.make("CartPole-v1"), 30_000))
    race("one env", one, "POPGym Labyrinth", single(LabyrinthEscapeEasy(), 3000))
    race("one env", one, "Minigrid FourRooms", single(gym.make(ROOMS), 1500))
    pooled, peer = panda_mazes(4096, 1000, maze_seeds=SEEDS), cartpoles(4096, 500)
    race("4,096 envs, 1,000 mazes", pooled, "CartPole vector", peer)
    few = panda_mazes(64, 10_000, maze_seeds=SEEDS)
    race("64 envs, 1,000 mazes", few, "CartPole vector", cartpoles(64, 4000))
    race("4,096 envs, new mazes", panda_mazes(4096, 500), "CartPole vector", peer)
    race(
        "4,096 envs, new Wilson mazes", panda_mazes(4096, 250, generator="wilson"), "the same", peer
    )
    braided = panda_mazes(4096, 50, generator="wilson", braid=0.5)
    race("4,096 envs, new braided mazes", braided, "the same", peer)
    frames = single(gym.make(PANDA, render_mode="rgb_array"), 500, render=True)
    rooms = single(gym.make(ROOMS, render_mode="rgb_array"), 100, render=True)
    race("step and frame", frames, "Minigrid FourRooms", rooms)


def observations() -> None:
    def pooled(calls: int, **arguments: Any) -> Job:
        envs = gym.make_vec(PANDA, 4096, maze_seeds=SEEDS, **arguments)
        envs._shared = None  # or `sensors` would have two cores, and `crumbs` and `pose` one
        return batch(envs, 4096, calls)

    def in_sync(name: str, wrapper: Any, calls: int, **arguments: Any) -> Job:
        return batch(gym.make_vec(name, 4096, "sync", wrappers=[wrapper], **arguments), 4096, calls)

    heading("4,096 envs, 1,000 mazes", "steps/s", "peer", "its steps/s", "ratio")
    sensors = pooled(1000)
    race("`crumbs`", pooled(1000, observation="crumbs"), "`sensors`", sensors)
    race("`pose`", pooled(1000, observation="pose"), "`sensors`", sensors)
    race("a render mode, not drawing", pooled(1000, render_mode="rgb_array"), "none", sensors)
    view = pooled(100, observation="view", view_size=7)
    race("`view`, 7 × 7", view, "Minigrid's, in Sync", in_sync(ROOMS, ImgObsWrapper, 1))
    theirs = envpool.make(ROOMS, env_type="gymnasium", num_envs=4096)
    race("`view`, 7 × 7", view, "envpool's Minigrid", batch(theirs, 4096, 10))
    hidden = pooled(30, observation="view", view_size=7, see_through=False)
    race("the same, walls hiding cells", hidden, "envpool's Minigrid", batch(theirs, 4096, 10))
    wrapped = in_sync(PANDA, GridObservation, 3, maze_seeds=SEEDS)
    for name in ("grid", "map"):
        race(f"`{name}`", pooled(100, observation=name), "`GridObservation` in Sync", wrapped)


def extras() -> None:
    envs = gym.make_vec(PANDA, 4096, maze_seeds=range(10_000))
    steps, weights = batch(envs, 4096, 200), np.random.default_rng(0).random(10_000)
    calls = {
        "`best_actions()`": envs.best_actions,
        "`set_task(weights=)`": lambda: envs.set_task(weights=weights),
    }
    heading("4,096 envs, 10,000 mazes", "µs", "in steps of the batch")
    for name, call in calls.items():
        ours, peer = median_seconds([lambda: [call() for _ in range(200)], steps.run])  # noqa: B023
        row(name, f"{ours / 200 * 1e6:.0f}", f"{ours / peer:.2f}")


def scaling() -> None:
    heading("envs", "mazes", "ns a step", "bytes an env")
    for name, seeds in (("1,000", SEEDS), ("range(10**9)", range(10**9))):
        for count in (4096, 40_960):
            tracemalloc.start()
            envs = gym.make_vec(PANDA, count, maze_seeds=seeds)
            envs.reset()
            size, _ = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            (rate,) = rates(batch(envs, count, 2_048_000 // count))
            row(f"{count:,}", name, f"{1e9 / rate:.1f}", f"{size / count:,.0f}")


def endurance() -> None:
    heading("work", "MiB after 1 million steps", "after 10 million")
    for work, job in (
        ("one env", single(gym.make(PANDA), 1_000_000)),
        ("4,096 envs, new mazes", panda_mazes(4096, 245)),
    ):
        sizes = []
        for _ in range(10):
            job.run()
            sizes.append(f"{psutil.Process().memory_info().rss / 2**20:.1f}")
        row(work, sizes[0], sizes[-1])


if __name__ == "__main__":
    describe_machine()
    races()
    observations()
    extras()
    scaling()
    endurance()
