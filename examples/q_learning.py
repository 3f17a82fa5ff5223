"""Textbook Q-learning beside value iteration, on one 6 × 6 maze. It draws both into q_learning.png.

After 600 episodes the greedy panda leaves in the fewest actions possible.
"""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

from panda_env import draw

DISCOUNT, RATE, EXPLORATION, EPISODES = 1.0, 0.5, 0.1, 600

env = gym.make("PandaMaze-Tabular-v0")
shape = env.observation_space.n, env.action_space.n

# Value iteration knows the transition table, and sweeps it until nothing changes.
exact, before = np.zeros(shape), None
while not np.array_equal(exact, before):
    before = exact.copy()
    for state, action in np.ndindex(shape):
        exact[state, action] = sum(
            chance * (reward + DISCOUNT * before[following].max() * (not terminated))
            for chance, following, reward, terminated in env.unwrapped.P[state][action]
        )

# Q-learning knows only what it has played.
learnt, random = np.zeros(shape), np.random.default_rng(0)
for _ in range(EPISODES):
    state, info = env.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        action = random.integers(3) if random.random() < EXPLORATION else learnt[state].argmax()
        following, reward, terminated, truncated, info = env.step(action)
        target = reward + DISCOUNT * learnt[following].max() * (not terminated)
        learnt[state, action] += RATE * (target - learnt[state, action])
        state = following

figure, panels = plt.subplots(1, 2, figsize=(11, 6.4), layout="constrained")
for name, table, ax in zip(("Value iteration", "Q-learning"), (exact, learnt), panels, strict=True):
    state, info = env.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        state, reward, terminated, truncated, info = env.step(table[state].argmax())
    print(f"{name} takes {info['steps']} actions; the minimum is {info['min_actions']}")
    draw(env.unwrapped.maze, values=table, policy=table, ax=ax)
    ax.set_title(name)
figure.savefig("q_learning.png", dpi=90)
