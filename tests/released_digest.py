"""A digest of seeded play, using only what the first release has.

`tests/data/released.json` is what this script printed there.
"""

import hashlib
import json

import gymnasium as gym
import numpy as np

import panda_env
from panda_env.agents import make_agent
from panda_env.wrappers import GridObservation, PixelObservation

ROOM = [[1, 1, 1, 1, 1], [1, 4, 0, 0, 1], [0, 0, 1, 5, 1], [1, 5, 0, 0, 1]]
TASKS = {
    "default": {},
    "pool": {"maze_seeds": range(5, 50, 3), "reward": "sparse", "size": (4, 7)},
    "list": {"maze_seeds": [9, 2, 2**40], "reward": "efficiency", "size": 3, "max_visits": None},
    "given": {"maze": ROOM, "max_steps": 9},
    **{
        name: {"generator": name, "braid": braid, "size": (5, 4)}
        for name, braid in (("binary-tree", 0), ("kruskal", 1), ("prim", 0.3), ("wilson", 0.5))
    },
}
AGENTS = ("oracle", "flood-fill", "turn-counter", "wall-follower", "neat", "neat-recurrent")


def play(task, steps):
    random = np.random.default_rng(0)
    for wrap in (lambda env: env, GridObservation, PixelObservation):
        env = wrap(gym.make("PandaMaze-v0", **task))
        yield env.reset(seed=3)
        for action in random.choice(3, steps, p=[0.6, 0.2, 0.2]):
            yield (result := env.step(action))
            if result[2] or result[3]:
                yield env.reset()
    envs = gym.make_vec("PandaMaze-v0", 66, **task)
    yield envs.reset(seed=7)
    yield from map(envs.step, random.integers(3, size=(steps // 4, 66)))
    for name in AGENTS:
        env = gym.make("PandaMaze-v0", **task)
        agent, result = make_agent(name, env), (env.reset(seed=11)[0], 0, False, False)
        agent.reset()
        while not (result[2] or result[3]):
            yield (result := env.step(agent.act(result[0])))
    maze = env.unwrapped.maze
    yield np.asarray(panda_env.solve(maze, diagonal=True)), {}


def digest(name, steps=120):
    total = hashlib.sha256()
    for *values, info in play(TASKS[name], steps):
        for value in (*values, *info.values()):
            total.update(np.ascontiguousarray(value).tobytes())
    return total.hexdigest()[:16]


if __name__ == "__main__":
    print(json.dumps({name: digest(name) for name in TASKS}, indent=1))
