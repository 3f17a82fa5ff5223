"""A size curriculum on the vector environment: the mazes grow with the success rate.

The agent is tabular Q-learning, over the six binary sensors and the signs of the compass.
"""

import gymnasium as gym
import numpy as np

NUM_ENVS, LAST_SIZE, TARGET_RATE = 1024, 10, 0.6

envs = gym.make_vec("panda_env:PandaMaze-v0", NUM_ENVS, size=3)
rng = np.random.default_rng(0)
q_table = np.zeros((256, 3))


def encode(observations: np.ndarray) -> np.ndarray:
    """float32 (num_envs, 8) to a state index for each, uint8 (num_envs,)."""
    return np.packbits(observations > 0, axis=1).ravel()


states = encode(envs.reset(seed=0)[0])
size, resetting = 3, np.zeros(NUM_ENVS, bool)
successes: list[bool] = []
for step in range(1, 20_001):
    explores = rng.random(NUM_ENVS) < 0.02
    actions = np.where(explores, rng.integers(3, size=NUM_ENVS), q_table[states].argmax(axis=1))
    observations, rewards, terminated, truncated, info = envs.step(actions)
    next_states = encode(observations)
    targets = rewards + 0.9 * q_table[next_states].max(axis=1) * ~terminated
    played = states[~resetting], actions[~resetting]  # an autoreset ignores its action
    np.add.at(q_table, played, 0.002 * (targets[~resetting] - q_table[played]))
    states, resetting = next_states, terminated | truncated

    successes += info["is_success"][resetting].tolist()
    if len(successes) >= 4 * NUM_ENVS:
        if (rate := np.mean(successes)) >= TARGET_RATE:
            print(f"step {step}: success rate {rate:.0%} at size {size}")
            if size == LAST_SIZE:
                break
            size += 1
            envs.unwrapped.set_task(size=size)
        successes.clear()
