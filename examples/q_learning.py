"""Textbook Q-learning beside value iteration, on one 6 × 6 maze. It draws both into q_learning.png.

After 600 episodes the greedy policy reaches the exit in the fewest actions possible.
"""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

from panda_env import draw

GAMMA, ALPHA, EPSILON, EPISODES = 1.0, 0.5, 0.1, 600

env = gym.make("PandaMaze-Tabular-v0")
shape = env.observation_space.n, env.action_space.n

# Value iteration uses the transition table, and sweeps it until nothing changes.
q_optimal, before = np.zeros(shape), None
while not np.array_equal(q_optimal, before):
    before = q_optimal.copy()
    for state, action in np.ndindex(shape):
        q_optimal[state, action] = sum(
            probability * (reward + GAMMA * before[next_state].max() * (not terminated))
            for probability, next_state, reward, terminated in env.unwrapped.P[state][action]
        )

# Q-learning uses only sampled transitions.
q_learnt, rng = np.zeros(shape), np.random.default_rng(0)
for _ in range(EPISODES):
    state, info = env.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        action = rng.integers(3) if rng.random() < EPSILON else q_learnt[state].argmax()
        next_state, reward, terminated, truncated, info = env.step(action)
        target = reward + GAMMA * q_learnt[next_state].max() * (not terminated)
        q_learnt[state, action] += ALPHA * (target - q_learnt[state, action])
        state = next_state

figure, panels = plt.subplots(1, 2, figsize=(11, 6.4), layout="constrained")
tables = {"Value iteration": q_optimal, "Q-learning": q_learnt}
for (name, table), ax in zip(tables.items(), panels, strict=True):
    state, info = env.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        state, reward, terminated, truncated, info = env.step(table[state].argmax())
    print(f"{name} takes {info['steps']} actions; the minimum is {info['min_actions']}")
    draw(env.unwrapped.maze, values=table, policy=table, ax=ax)
    ax.set_title(name)
figure.savefig("q_learning.png", dpi=90)
