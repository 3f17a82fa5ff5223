"""Task wrappers that the tests train and compare under."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers


class Noisy(gym.ObservationWrapper):
    """It has a generator of its own, and draws from the global one too."""

    def __init__(self, env):
        super().__init__(env)
        self.rng = np.random.default_rng()

    def observation(self, observation):
        noise = self.rng.normal(0, 0.1, observation.shape) + np.random.normal(0, 0.1)
        return (observation + noise).astype(np.float32)


class Hinted(gym.Wrapper):
    """Shows the oracle's action, adds an action that waits, and charges 10 for any other."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Dict(hint=spaces.Discrete(4), seen=env.observation_space)
        self.action_space = spaces.Discrete(env.action_space.n + 1)

    def reset(self, **arguments):
        self.seen, info = self.env.reset(**arguments)
        self.steps = 0
        return self.observation(), info

    def step(self, action):
        reward, self.steps = 10.0 * (action == self.hint) - 10, self.steps + 1
        flags, info = (False, False), {}
        if action < self.env.action_space.n:
            self.seen, _, *flags, info = self.env.step(action)
        return self.observation(), reward, flags[0], flags[1] or self.steps >= 30, info

    def observation(self):
        self.hint = self.unwrapped.best_action()
        return {"hint": self.hint, "seen": self.seen}


def unchanged(env):
    return gym.Wrapper(env)


def doubled(env):
    return wrappers.TransformReward(env, lambda reward: 2 * reward)


def longer(env):
    space = spaces.Box(-1, 1, (env.observation_space.shape[0] + 1,), np.float32)
    return wrappers.TransformObservation(env, lambda seen: np.float32([1, *seen]), space)
