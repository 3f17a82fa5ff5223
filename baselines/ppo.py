"""Train Stable-Baselines3's two PPOs on each registered task, and score them on the test mazes.

    python -m panda_env.baselines.ppo --out ppo.json

It needs the `sb3` extra. The weights are not kept.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from panda_env._util.files import atomic_path
from panda_env.baselines.evaluation.compare import compare
from panda_env.baselines.results import SIZES, TASKS
from panda_env.mazes.seeds import FIRST_DRAWN_SEED, VALIDATION_SEEDS
from panda_env.sb3 import make_vec_env

ALGORITHMS = ("PPO", "recurrent PPO")
STEPS = 1_000_000
_EVALUATIONS = 10  # on the validation mazes, during training
_NUM_ENVS = 64
_SETTINGS: dict[str, Any] = {
    "n_steps": 32,
    "batch_size": 512,
    "n_epochs": 4,
    "learning_rate": 2e-3,
    "ent_coef": 0.01,
    "seed": 1,
    "device": "cpu",
}
_LSTM = {"lstm_hidden_size": 32, "shared_lstm": True, "enable_critic_lstm": False}


def learn(name: str, task: dict[str, Any], steps: int = STEPS) -> Any:
    """Train on endless mazes, and return the policy as it was when best on the validation mazes."""
    envs = VecNormalize(make_vec_env(n_envs=_NUM_ENVS, **task), norm_obs=False)
    model: Any = (
        PPO("MlpPolicy", envs, **_SETTINGS)
        if name == "PPO"
        else RecurrentPPO("MlpLstmPolicy", envs, policy_kwargs=_LSTM, **_SETTINGS)
    )
    envs.seed(FIRST_DRAWN_SEED)  # the model's own seed would start the slots on mazes 1 to 64
    best, weights = -1.0, {}
    for evaluation in range(1, _EVALUATIONS + 1):
        if (due := steps * evaluation // _EVALUATIONS - model.num_timesteps) > 0:
            model.learn(due, reset_num_timesteps=False)
            score = compare({name: model}, seeds=VALIDATION_SEEDS, **task)[0]["mean_efficiency"]
            if score > best:
                best = score
                weights = {key: value.clone() for key, value in model.policy.state_dict().items()}
    model.policy.load_state_dict(weights)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=STEPS, help="of each of the six trainings")
    given = parser.parse_args()
    torch.set_num_threads(1)  # these networks are too small to gain from more
    with atomic_path(given.out) as scratch:
        runs = []
        for name in ALGORITHMS:
            for task_id, task in TASKS.items():
                started = time.process_time()
                model = learn(name, task, given.steps)
                seconds = round(time.process_time() - started)
                scores = {
                    size: compare({name: model}, **{**task, "size": size})[0]
                    for size in ([10] if task else SIZES)
                }
                runs.append({"agent": name, "task": task_id, "seconds": seconds, "sizes": scores})
                print(
                    f"{name} on {task_id}: {scores[10]['success_rate']:.1%} in {seconds} s",
                    flush=True,
                )
        scratch.write_text(json.dumps({"steps": given.steps, "runs": runs}, indent=1) + "\n")


if __name__ == "__main__":
    main()
