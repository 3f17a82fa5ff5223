"""A size curriculum on the vector environment: the mazes grow whenever the learner is good enough.

The learner is a table of action values, over the six on/off sensors and the signs of the compass.
"""

import gymnasium as gym
import numpy as np

ENVS, LAST_SIZE, GOOD_ENOUGH = 1024, 10, 0.6

envs = gym.make_vec("panda_env:PandaMaze-v0", ENVS, size=3)
random = np.random.default_rng(0)
values = np.zeros((256, 3))


def states_of(observations: np.ndarray) -> np.ndarray:
    return np.packbits(observations > 0, axis=1).ravel()


states = states_of(envs.reset(seed=0)[0])
size, restarting = 3, np.zeros(ENVS, bool)
results: list[bool] = []
for step in range(1, 20_001):
    explores = random.random(ENVS) < 0.02
    actions = np.where(explores, random.integers(3, size=ENVS), values[states].argmax(axis=1))
    observations, rewards, terminated, truncated, info = envs.step(actions)
    following = states_of(observations)
    targets = rewards + 0.9 * values[following].max(axis=1) * ~terminated
    played = states[~restarting], actions[~restarting]  # a slot that restarts ignores its action
    np.add.at(values, played, 0.002 * (targets[~restarting] - values[played]))
    states, restarting = following, terminated | truncated

    results += info["is_success"][restarting].tolist()
    if len(results) >= 4 * ENVS:
        if (rate := np.mean(results)) >= GOOD_ENOUGH:
            print(f"step {step}: gets out of {rate:.0%} at size {size}")
            if size == LAST_SIZE:
                break
            size += 1
            envs.unwrapped.set_task(size=size)
        results.clear()
