"""Dyna-Q in the maze of Sutton and Barto's Example 8.1. It draws its curves into dyna_q.png.

In their book, play is near its best after about 25, 5 and 3 episodes with 0, 5 and 50
planning steps.
"""

import random

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

from panda_env import Maze, draw

GAMMA, ALPHA, EPSILON, RUNS, EPISODES = 0.95, 0.1, 0.1, 30, 50
IN_THE_BOOK = {0: 25, 5: 5, 50: 3}

walls = np.zeros((6, 9), int)
walls[1:4, 2] = walls[4, 5] = walls[0:3, 7] = 1
maze = Maze.from_grid(walls, start=(2, 0), goal=(0, 8))
task = {"actions": "moves", "reward": "goal", "max_steps": 10**6}
env = gym.make("PandaMaze-Tabular-v0", maze=maze, **task)


def dyna_q(planning_steps, seed):
    """The steps of each episode, and the Q table."""
    rng, planner = random.Random(seed), random.Random(f"planner {seed}")
    q, model, lengths = [[0.0] * 4 for _ in range(env.observation_space.n)], {}, []

    def update(state, action, reward, next_state):
        q[state][action] += ALPHA * (reward + GAMMA * max(q[next_state]) - q[state][action])

    for _ in range(EPISODES):
        (state, info), terminated = env.reset(), False
        while not terminated:
            best = [action for action, value in enumerate(q[state]) if value == max(q[state])]
            action = rng.randrange(4) if rng.random() < EPSILON else rng.choice(best)
            next_state, reward, terminated, _, info = env.step(action)
            update(state, action, reward, next_state)
            model.setdefault(state, {})[action] = reward, next_state
            for seen in planner.choices(list(model), k=planning_steps):
                tried = planner.choice(list(model[seen]))
                update(seen, tried, *model[seen][tried])
            state = next_state
        lengths.append(info["steps"])
    return lengths, q


figure, (curves, picture) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
for planning_steps, in_the_book in IN_THE_BOOK.items():
    lengths, tables = zip(*(dyna_q(planning_steps, seed) for seed in range(RUNS)), strict=True)
    mean = np.mean(lengths, axis=0)
    learnt = 1 + np.argmax(mean < 2 * env.reset()[1]["min_actions"])
    label = f"{planning_steps} planning steps: episode {learnt} (the book: about {in_the_book})"
    (line,) = curves.plot(
        range(2, EPISODES + 1), mean[1:], label=label
    )  # the first is a random walk
    curves.axvline(in_the_book, color=line.get_color(), linestyle=":")
    print(label)
curves.legend(title="First within twice the best 14 moves")
curves.set(xlabel="episode", ylabel=f"steps, the mean of {RUNS} runs", ylim=(0, None))
draw(maze, values=tables[0], policy=tables[0], ax=picture)
picture.set_title("One run with 50 planning steps")
figure.savefig("dyna_q.png", dpi=90)
