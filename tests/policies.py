"""A policy of every kind, each with the plain loop that it must agree with."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pytest

from panda_env.agents import Model, make_agent
from panda_env.agents.registry import AGENT_NAMES

# The random agent draws by the maze's seed in a rollout, and from its own seed in a user's loop.
BUILT_IN = [name for name in AGENT_NAMES if name != "random"]
OWN = ["function", "batched function", "agent", "predict", "batched predict", "own memory"]
MODELS = ["live model", "saved model"]
_FRAMES = 2


class Kind(NamedTuple):
    policy: Any
    begin: Callable  # from a freshly reset environment to a function that plays one episode
    observation: str = "sensors"


def follow_walls(observations):
    turns_left = (observations[..., 1] == 0) & (observations[..., 4] == 0)
    return np.where(turns_left, 1, 2 * observations[..., 0]).astype(int)


def turn_then_follow(observations, steps):
    """It needs to count from the episode's start: a full turn first, and half a turn later."""
    return np.where((steps < 4) | (steps // 2 == 5), 2, follow_walls(observations))


class Counter:
    def reset(self):
        self.steps = -1

    def act(self, observation):
        self.steps += 1
        return int(turn_then_follow(observation, self.steps))


class CountsInState:
    def predict(self, observations, state=None, episode_start=None, deterministic=False):
        state = np.where(episode_start, 0, 0 if state is None else state + 1)
        return turn_then_follow(observations, state), state


class CountsItself:
    steps = 0

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        self.steps = 0 if episode_start[0] else self.steps + 1
        return turn_then_follow(observation, self.steps), None


def _started(agent):
    agent.reset()
    return agent.act


def kind_of(name, folder):
    if name in BUILT_IN:
        observation = "crumbs" if name in ("tremaux", "neat-crumbs", "neat-memory") else "sensors"
        return Kind(name, lambda env: _started(make_agent(name, env)), observation)
    if name in MODELS:
        model = _model()
        model.save(path := folder / "model.zip")
        saved = Model(path, frame_stack=_FRAMES, normalize=model.get_vec_normalize_env())
        return Kind(model if name == "live model" else saved, lambda env: _by_hand(model))
    if name.endswith("function"):
        policy = Model(follow_walls, batched=True) if "batched" in name else follow_walls
        return Kind(policy, lambda env: follow_walls)
    policies = {
        "agent": Counter(),
        "predict": CountsInState(),
        "batched predict": Model(CountsInState(), batched=True),
        "own memory": CountsItself(),
    }
    return Kind(policies[name], lambda env: _started(Counter()))


@functools.cache
def _model():
    """An LSTM behind statistics and a stack, with weights so large that each of them counts."""
    contrib = pytest.importorskip("sb3_contrib")
    import torch
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    from panda_env.sb3 import make_vec_env

    envs = VecFrameStack(VecNormalize(make_vec_env(n_envs=2, maze_seeds=range(200, 300))), _FRAMES)
    sizes = {"lstm_hidden_size": 8, "net_arch": [8]}
    model = contrib.RecurrentPPO(
        "MlpLstmPolicy", envs, n_steps=32, batch_size=64, n_epochs=1, seed=1, policy_kwargs=sizes
    ).learn(64)
    with torch.no_grad():
        for weights in model.policy.parameters():
            weights.normal_(0, 1 if weights.ndim > 1 else 0.1)
    return model


def _by_hand(model):
    frames, state = [np.zeros(8, np.float32)] * _FRAMES, None

    def act(observation):
        nonlocal state
        frames[:] = *frames[1:], model.get_vec_normalize_env().normalize_obs(observation)
        action, state = model.predict(np.concatenate(frames), state, deterministic=True)
        return action

    return act


def plain_loop(kind, seed, **task):
    """The actions of one episode, and its last info."""
    env = gym.make("PandaMaze-v0", observation=kind.observation, **task)
    observation, info = env.reset(seed=seed)
    act, actions, is_over = kind.begin(env), [], False
    while not is_over:
        actions.append(int(act(observation)))
        observation, _, terminated, truncated, info = env.step(actions[-1])
        is_over = terminated or truncated
    return actions, info
