"""NEAT beyond the maze: CartPole, with a sub-environment for each episode of each genome.

Within seconds its winner averages more than 475 of 500 steps, on new episodes.
"""

import gymnasium as gym
import neat
import numpy as np

from panda_env.agents import Population

GENOMES, EPISODES = 150, 16
CONFIG = {"NEAT": {"pop_size": GENOMES}, "DefaultGenome": {"num_inputs": 4, "num_outputs": 1}}

population = Population(CONFIG, seed=1)
envs = gym.make_vec("CartPole-v1", GENOMES * EPISODES)
for generation in range(20):
    networks = population.ask()
    obs, _ = envs.reset(seed=generation)
    returns, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while playing.any():
        outputs = networks.activate(obs.reshape(GENOMES, EPISODES, 4))
        obs, reward, terminated, truncated, _ = envs.step((outputs.ravel() > 0).astype(int))
        returns += reward * playing
        playing &= ~(terminated | truncated)
    population.tell(returns.reshape(GENOMES, EPISODES).mean(axis=1))

# The winner is one of neat-python's genomes, and plays there too.
winner = neat.nn.FeedForwardNetwork.create(population.best, population.config)
env, steps = gym.make("CartPole-v1"), 0
for seed in range(1000, 1100):
    obs, is_over = env.reset(seed=seed)[0], False
    while not is_over:
        obs, _, terminated, truncated, _ = env.step(int(winner.activate(obs)[0] > 0))
        steps, is_over = steps + 1, terminated or truncated
print(f"The winner averages {steps / 100:.1f} steps in 100 new episodes.")
