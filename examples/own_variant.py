"""A variant of one's own, trained and compared: the exit opens only for a key in the north-east."""

import gymnasium as gym

from panda_env.agents import train
from panda_env.baselines import compare


class KeyAndDoor(gym.Wrapper):
    def reset(self, **arguments):
        self.has_key = False
        return self.env.reset(**arguments)

    def step(self, action):
        env = self.unwrapped
        finds_key = not self.has_key and env.position == (0, env.maze.shape[1] - 1)
        self.has_key |= finds_key
        if not self.has_key and env.position in env.maze.goals and (env.heading, action) == (1, 0):
            action = 1  # the locked door turns the panda away
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward + finds_key, terminated, truncated, info


if __name__ == "__main__":  # so that --task-wrapper can load this file
    task = {"task_wrapper": KeyAndDoor, "size": 5, "generator": "wilson"}
    run = train(generations=30, **task)
    table = compare([run, "tremaux", "wall-follower"], **task)
    print(table)
