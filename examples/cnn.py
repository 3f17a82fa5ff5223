"""PPO with a small CNN on the `view` observation. Needs the `sb3` extra.

Its success rate is more than 80% on 1,000 unseen Wilson mazes of 5 × 5.
"""

import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from panda_env.baselines import compare
from panda_env.sb3 import make_vec_env

TASK = {"size": 5, "generator": "wilson", "observation": "view"}

torch.set_num_threads(1)  # the network is too small to gain from more


class SmallCnn(BaseFeaturesExtractor):
    """Stable-Baselines3's own CNN wants at least 36 pixels a side, and the view has 5 cells."""

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space, features_dim=16 * 3 * 3)
        self.layers = nn.Sequential(nn.Conv2d(6, 16, 3), nn.ReLU(), nn.Flatten())

    def forward(self, views: torch.Tensor) -> torch.Tensor:
        """float32 (batch, 6, 5, 5) to (batch, features_dim)."""
        return self.layers(views - 0.5)


model = PPO(
    "CnnPolicy",
    make_vec_env(n_envs=128, **TASK),
    policy_kwargs={"features_extractor_class": SmallCnn, "net_arch": [64]},
    n_steps=16,
    batch_size=512,
    n_epochs=3,
    gamma=0.95,
    learning_rate=lambda remaining: 4e-3 * remaining,
    ent_coef=0.01,
    seed=1,
)
model.learn(200_000)

score = compare(model, seeds="validation", **TASK)[0]
print(f"The CNN solves {score['success_rate']:.1%} of 1,000 unseen mazes")
