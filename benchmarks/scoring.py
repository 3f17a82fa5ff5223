"""`compare` of Stable-Baselines3 models on 1,000 mazes, in a batch and one maze at a time.

    python benchmarks/scoring.py

It needs the `sb3` extra.
"""

from functools import partial
from types import SimpleNamespace

import torch
from timing import describe_machine, heading, median_seconds, row, times

from panda_env.baselines import compare
from panda_env.baselines.ppo import ALGORITHMS, learn

TRAINING_STEPS = 50_000  # enough for episodes of a usual length


def main() -> None:
    describe_machine()
    torch.set_num_threads(1)
    heading("model", "actions", "one at a time", "batched", "ratio", "rows that differ")
    for name in ALGORITHMS:
        model, rows = learn(name, {}, TRAINING_STEPS), {}

        def score(key, policy, rows=rows):
            rows[key] = compare({"model": policy}, seeds="validation").episodes

        # Of an object that only has `predict`, it is not known that it takes batches.
        policies = {"single": SimpleNamespace(predict=model.predict), "batched": model}
        slow, fast = median_seconds([partial(score, *each) for each in policies.items()], rounds=1)
        actions = sum(episode.steps for episode in rows["batched"])
        differing = sum(one != other for one, other in zip(*rows.values(), strict=True))
        seconds = f"{slow:.1f} s", f"{fast:.2f} s"
        row(name, f"{actions:,}", *seconds, times(slow / fast), differing)


if __name__ == "__main__":
    main()
