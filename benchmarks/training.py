"""PPO on one thread: its share of the matrix rate, and its time to a score beside `RecurrentPPO`.

    python benchmarks/training.py

It needs the `ppo` and `sb3` extras, threadpoolctl, and about ten minutes.
"""

import multiprocessing
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize
from threadpoolctl import threadpool_limits
from timing import describe_machine, heading, median_seconds, row

from panda_env._util.matmul import product
from panda_env.agents import LstmAgent
from panda_env.baselines import compare
from panda_env.baselines.experiments import torch_cpu
from panda_env.baselines.experiments.recurrent_ppo import PPO, Config
from panda_env.engine.task import Task
from panda_env.mazes.seeds import FIRST_DRAWN_SEED
from panda_env.sb3 import make_vec_env

TASK = {"generator": "wilson"}
OUR_TASK, BATCH_SIZE = Task.of({"reward": "efficiency", **TASK}), Config().rollout_steps
GOAL, SEEDS = 0.40, (1, 2, 3, 4)
# Both anneal their learning rate and entropy coefficient over the last 70% of these steps.
OUR_STEPS, PEER_STEPS = 2_000_000, 5_000_000
CHECKS = 20  # on the validation mazes, within those steps
# The best of 17 settings on the validation mazes, tried for 100 to 300 CPU seconds each.
PEER = {
    "n_steps": 64,
    "batch_size": 4096,
    "n_epochs": 2,
    "gamma": 0.99,
    "gae_lambda": 0.92,
    "vf_coef": 2,
}
PEER_ENVS, PEER_LSTM, PEER_LR, PEER_ENTROPY = 256, 64, 8e-3, 0.03

Learner = Iterator[tuple[int, Callable[[], Any]]]  # the steps so far, and what makes the policy


def matrix_rate() -> None:
    """A step is one forward pass to act, and one forward and one backward pass to learn."""
    weights = PPO(Config(), OUR_TASK, 1).network.parameters()
    flops = 8 * sum(each.numel() for each in weights if each.ndim == 2)
    left, right = torch.randn(1024, 192), torch.randn(192, 512)
    heading("PPO", "steps a CPU second", "GFLOP/s", "fastest product", "its GFLOP/s", "share")
    for is_half in sorted({False, torch_cpu.has_bfloat16()}):
        a, b = (left.bfloat16(), right.bfloat16()) if is_half else (left, right)
        products = {"PyTorch": lambda a=a, b=b: a @ b}
        if not is_half:
            products["NumPy"] = lambda: left.numpy() @ right.numpy()
            products["ours"] = lambda: product(left.numpy(), right.numpy())
        repeated = [
            lambda each=each: [each() for _ in range(100)][-1] for each in products.values()
        ]
        trainer = PPO(Config(), OUR_TASK, 1)
        with mock.patch.object(torch_cpu, "has_bfloat16", lambda is_half=is_half: is_half):
            ours, *others = median_seconds([lambda t=trainer: t.learn(9, 99), *repeated], rounds=9)
        rate, peak = BATCH_SIZE * flops / ours / 1e9, 100 * 2 * 1024 * 192 * 512 / min(others) / 1e9
        fastest = list(products)[np.argmin(others)]
        name, steps = "bfloat16" if is_half else "float32", f"{BATCH_SIZE / ours:,.0f}"
        row(name, steps, f"{rate:.0f}", fastest, f"{peak:.0f}", f"{rate / peak:.0%}")


def ours(seed: int) -> Learner:
    """As `train_ppo(steps=OUR_STEPS, generator="wilson")`, without its validation."""
    trainer, rollouts = PPO(Config(), OUR_TASK, seed), -(-OUR_STEPS // BATCH_SIZE)
    for rollout in range(rollouts):
        trainer.learn(rollout, rollouts)
        yield (rollout + 1) * BATCH_SIZE, lambda: LstmAgent(trainer.network.arrays())


class Encoder(BaseFeaturesExtractor):
    def __init__(self, space: Any) -> None:
        super().__init__(space, 64)
        self.layer = torch.nn.Linear(space.shape[0], 64)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layer(observations).relu()


def peer(seed: int) -> Learner:
    """On our own vector environment and reward, with a network of the same form."""
    envs = make_vec_env(n_envs=PEER_ENVS, reward="efficiency", **TASK)
    envs = VecNormalize(envs, norm_obs=False, gamma=PEER["gamma"])
    network = {
        "features_extractor_class": Encoder,
        "activation_fn": torch.nn.ReLU,
        "net_arch": [64],
    }
    network |= {"lstm_hidden_size": PEER_LSTM, "shared_lstm": True, "enable_critic_lstm": False}
    model = RecurrentPPO(
        "MlpLstmPolicy", envs, policy_kwargs=network, seed=seed, device="cpu", **PEER
    )
    envs.seed(FIRST_DRAWN_SEED + seed * PEER_ENVS)
    for check in range(1, CHECKS + 1):
        while model.num_timesteps < PEER_STEPS * check // CHECKS:
            left = min(1, (1 - model.num_timesteps / PEER_STEPS) / 0.7)
            model.lr_schedule, model.ent_coef = lambda _, x=left: x * PEER_LR, left * PEER_ENTROPY
            model.learn(1, reset_num_timesteps=False)
        yield model.num_timesteps, lambda: model


def curve(learner: Learner) -> list[tuple[float, int, float]]:
    """CPU seconds without the checks, steps and greedy efficiency, until the goal is reached."""
    points, seconds, started = [], 0.0, time.process_time()
    for steps, policy in learner:
        seconds += time.process_time() - started
        scores = compare({"policy": policy()}, seeds="validation", **TASK)[0]
        points.append((seconds, steps, scores["mean_efficiency"]))
        if scores["mean_efficiency"] >= GOAL:
            break
        started = time.process_time()
    return points


def both_curves(seed: int) -> dict[str, list[tuple[float, int, float]]]:
    torch.set_num_threads(1)
    threadpool_limits(1)
    next(ours(0))  # so that loading the kernels is not counted
    return {"PandaMaze": curve(ours(seed)), "`RecurrentPPO`": curve(peer(seed))}


def time_to_goal() -> None:
    heading(
        "learner", "seed", "CPU seconds", "million steps", "efficiency", "at ¼, ½ and ¾ of that"
    )
    taken = defaultdict(list)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        for seed, curves in zip(SEEDS, pool.imap(both_curves, SEEDS), strict=True):
            for name, points in curves.items():
                seconds, steps, score = points[-1]
                earlier = ", ".join(f"{points[len(points) * n // 4][2]:.2f}" for n in (1, 2, 3))
                shown = f"{seconds:.1f}" if score >= GOAL else f"not in {seconds:.1f}"
                row(name, seed, shown, f"{steps / 1e6:.2f}", f"{score:.3f}", earlier)
                taken[name].append(seconds)
    own, other = map(statistics.median, taken.values())
    print(f"\nThe median time is {own / other:.3f} × the peer's; less if it fell short of {GOAL}.")


if __name__ == "__main__":
    describe_machine()
    torch.set_num_threads(1)
    threadpool_limits(1)
    matrix_rate()
    time_to_goal()
