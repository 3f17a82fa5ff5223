"""PPO from Stable-Baselines3 on the native vector environment. Needs the `sb3` extra."""

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from panda_env.baselines import compare
from panda_env.sb3 import make_vec_env

torch.set_num_threads(1)  # the network is too small to gain from more

envs = VecNormalize(make_vec_env("PandaMaze-v0", n_envs=64), norm_obs=False)  # rewards are tiny
model = PPO(
    "MlpPolicy",
    envs,
    n_steps=32,
    batch_size=512,
    n_epochs=4,
    learning_rate=lambda remaining: 2e-3 * remaining,
    ent_coef=0.01,
    seed=1,
)
model.learn(200_000)

score = compare(model, seeds="validation")[0]
print(f"PPO solves {score['success_rate']:.1%} of 1,000 unseen mazes", end=" ")
print(f"at {score['mean_ratio']:.3f} × the minimum")
