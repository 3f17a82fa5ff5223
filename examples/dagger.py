"""DAgger: the panda plays, and the oracle says what it should have done at every step.

The learner counts the oracle's actions for each pattern of the crumbs. It ends up leaving more
than 95% of 1,000 mazes that it has never seen.
"""

import gymnasium as gym
import numpy as np

from panda_env.baselines import compare

ENVS, ROUNDS, STEPS = 1024, 5, 200

envs = gym.make_vec("PandaMaze-v0", ENVS, observation="crumbs", maze_seeds=range(1, 10_001))
votes = np.zeros((2**13, 3), int)


def states_of(observations: np.ndarray) -> np.ndarray:
    """A bit for each value above 0, and two that say along which diagonal the exit lies."""
    ahead, right = observations[..., 6:7], observations[..., 7:8]
    bits = np.concatenate([observations > 0, ahead > right, ahead > -right], axis=-1)
    return bits @ 2 ** np.arange(13)


def policy(observations: np.ndarray) -> np.ndarray:
    return votes[states_of(observations)].argmax(axis=-1)


observations, _ = envs.reset(seed=0)
for number in range(1, ROUNDS + 1):
    labels = np.zeros_like(votes)
    for _ in range(STEPS):
        best = envs.unwrapped.best_actions()
        np.add.at(labels, (states_of(observations), best), 1)
        # The first round is plain imitation. In the later ones, the panda meets its own mistakes.
        observations, *_ = envs.step(best if number == 1 else policy(observations))
    votes += labels
    if number in (1, ROUNDS):
        score = compare(policy, observation="crumbs", seeds="validation")[0]
        print(f"Round {number} gets out of {score['success_rate']:.1%} of 1,000 unseen mazes")
