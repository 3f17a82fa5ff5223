"""The Gymnasium loop, with a built-in agent in place of yours."""

import gymnasium as gym

from panda_env.agents import make_agent

env = gym.make("PandaMaze-v0", render_mode="ansi")
agent = make_agent("wall-follower", env)

observation, info = env.reset(seed=1)
agent.reset()
terminated = truncated = False
while not (terminated or truncated):
    observation, reward, terminated, truncated, info = env.step(agent.act(observation))

print(env.render())
