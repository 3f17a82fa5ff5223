import gymnasium as gym
import numpy as np
import pytest
from support import VECTORS

from panda_env import generate

each_episode = pytest.mark.parametrize("episode", VECTORS["episodes"], ids=lambda e: e["name"])


def play(episode, **arguments):
    env = gym.make(
        "PandaMaze-v0", size=episode["size"], max_steps=episode["max_steps"], **arguments
    )
    first, _ = env.reset(seed=episode["seed"])
    return first, [env.step("FLR".index(letter)) for letter in episode["actions"]]


@pytest.mark.parametrize("vector", VECTORS["mazes"], ids=lambda v: f"{v['seed']}-{v['size']}")
def test_maze_matches_its_vector(vector):
    maze = generate(vector["size"], vector["seed"])
    assert maze.min_actions == vector["min_actions"]
    assert maze.distances[0, 0] == vector["start_distance"]
    if "walls" in vector:
        digits = maze.walls @ [1, 2, 4, 8]
        assert ["".join(f"{cell:x}" for cell in row) for row in digits] == vector["walls"]


@each_episode
def test_episode_matches_its_vector(episode):
    first, steps = play(episode)
    observations, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    assert np.array([first, *observations]).tolist() == episode["observations"]
    assert list(rewards) == episode["rewards"]
    assert not any(terminated[:-1] + truncated[:-1])
    assert (terminated[-1], truncated[-1]) == (episode["terminated"], episode["truncated"])
    assert infos[-1]["fitness"] == episode["fitness"]
    assert infos[-1]["is_success"] is episode["is_success"]


@each_episode
def test_sparse_reward_pays_the_fitness_on_the_last_step(episode):
    rewards = [step[1] for step in play(episode, reward="sparse")[1]]
    assert rewards == [0.0] * (len(rewards) - 1) + [episode["fitness"]]


@each_episode
def test_efficiency_reward_adds_up_to_its_score(episode):
    _, steps = play(episode, reward="efficiency")
    info = steps[-1][4]
    score = 1 + info["min_actions"] / len(steps) if episode["is_success"] else episode["fitness"]
    assert sum(step[1] for step in steps) == pytest.approx(score, abs=1e-9)
    assert info["fitness"] == episode["fitness"]


@pytest.mark.parametrize(("max_visits", "steps"), [(1, 5), (4, 17), (254, 1017), (None, 2000)])
def test_spinning_ends_by_the_loop_rule_or_else_the_time_limit(max_visits, steps):
    env = gym.make("PandaMaze-v0", max_visits=max_visits, max_steps=2000)
    env.reset(seed=1)
    ends = [env.step(1)[2:4] for _ in range(steps)]
    assert ends == [(False, False)] * (steps - 1) + [(max_visits is not None, max_visits is None)]
