"""A whole generalisation study: PPO and NEAT, three seeds each, on few mazes and on many.

It writes a table, plots and a video into generalisation/. Needs the `sb3` extra.
"""

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from panda_env.agents import NeatAgent, train
from panda_env.baselines import compare, record
from panda_env.sb3 import make_vec_env

TASK = {"size": 6, "generator": "wilson"}  # depth-first mazes are too alike to overfit
MAZES = {"5 mazes": range(1, 6), "1,000 mazes": range(1, 1001)}
SEEDS, PPO_STEPS, GENERATIONS = (1, 2, 3), 100_000, 100

torch.set_num_threads(1)  # the network is too small to gain from more


def ppo(mazes: range, seed: int) -> PPO:
    envs = VecNormalize(make_vec_env(n_envs=64, maze_seeds=mazes, **TASK))
    settings = {"n_steps": 32, "batch_size": 512, "n_epochs": 4, "learning_rate": 2e-3}
    return PPO("MlpPolicy", envs, ent_coef=0.01, seed=seed, **settings).learn(PPO_STEPS)


def neat(mazes: range, seed: int) -> NeatAgent:
    # Choosing the champion on the validation mazes would show it 1,000 more.
    options = {"generations": GENERATIONS, "choose_on_validation": False}
    return train(seed=seed, train_seeds=mazes, **options, **TASK).champion


agents, trained_on = {}, {}
for method, learn in (("PPO", ppo), ("NEAT", neat)):
    for label, mazes in MAZES.items():
        agents[f"{method}, {label}"] = [learn(mazes, seed) for seed in SEEDS]  # a list is one row
        trained_on[f"{method}, {label}"] = mazes

# A live model brings its normalisation, and `gap` scores the training mazes beside the test mazes.
table = compare(agents, train_seeds=trained_on, gap=True, out="generalisation", **TASK)
print(table)

firsts = {name: runs[0] for name, runs in agents.items()}
record(firsts, maze_seed=1_000_001, out="generalisation/race.mp4", **TASK)
