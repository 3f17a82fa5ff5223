"""Gymnasium's own video wrapper. It needs moviepy; `panda-maze record` does not."""

import gymnasium as gym

from panda_env.agents import make_agent

env = gym.wrappers.RecordVideo(gym.make("PandaMaze-v0", render_mode="rgb_array"), "videos")
agent = make_agent("neat-recurrent", env)

observation, info = env.reset(seed=7)
agent.reset()
terminated = truncated = False
while not (terminated or truncated):
    observation, reward, terminated, truncated, info = env.step(agent.act(observation))
env.close()

print(f"Recorded {info['steps']} actions into videos/")
