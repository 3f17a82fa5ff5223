import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import VECTORS, play_episode

from panda_env import Maze
from panda_env.agents import make_agent
from panda_env.agents.registry import AGENT_NAMES
from panda_env.baselines import compare


def test_the_wall_follower_takes_the_actions_of_the_vectors():
    for vector in VECTORS["mazes"]:
        env = gym.make("PandaMaze-v0", size=vector["size"], max_steps=10**6)
        assert (
            play_episode(env, make_agent("wall-follower"), vector["seed"])[1]["steps"]
            == vector["left_hand_actions"]
        )


def test_the_right_hand_follower_mirrors_the_left():
    left, right = make_agent("wall-follower"), make_agent("wall-follower-right")
    for sensors in np.random.default_rng(0).integers(2, size=(100, 8)):
        assert right.act(sensors[[0, 2, 1, 3, 5, 4, 6, 7]]) == [0, 2, 1][left.act(sensors)]


@given(st.integers(0, 2**32))
def test_in_rooms_with_loops_and_goals_the_oracle_is_optimal_and_flood_fill_succeeds(seed):
    random = np.random.default_rng(seed)
    grid, ends = random.random((9, 12)) < 0.25, random.integers((9, 12), size=(3, 2))
    grid[tuple(ends.T)] = False
    maze = Maze.from_grid(grid, ends[0], ends[1:])
    assume(maze.distances[maze.start] > 0)
    table = compare(["oracle", "flood-fill"], maze=maze)
    assert table["oracle"]["mean_ratio"] == table["flood-fill"]["success_rate"] == 1


def test_the_oracle_recovers_from_the_mistakes_of_others():
    env = gym.make("PandaMaze-v0")
    observation, _ = env.reset(seed=1)
    for action in [0, 1, 1, 0]:  # back to the start, facing west
        observation, *_, info = env.step(action)
    oracle = make_agent("oracle", env)
    while not info["is_success"]:
        observation, *_, info = env.step(oracle.act(observation))
    assert info["steps"] == 4 + 2 + 93


def test_flood_fill_sees_only_the_shape_and_the_ends():
    env = gym.make("PandaMaze-Wilson-v0")

    class Outline:
        shape, start, heading, goals = (10, 10), (0, 0), 1, ((9, 9),)

    Outline.unwrapped = Outline.maze = Outline
    assert play_episode(env, make_agent("flood-fill", Outline), 3) == play_episode(
        env, make_agent("flood-fill", env), 3
    )


@pytest.mark.parametrize("name", ["turn-counter", "tremaux", "flood-fill", "explorer"])
def test_a_pickled_agent_holds_no_kernel_that_would_be_compiled_anew(name):
    observation = "crumbs" if name == "tremaux" else "sensors"
    env = gym.make("PandaMaze-Wilson-v0", observation=observation)
    played = play_episode(env, agent := make_agent(name, env), 3)
    assert b"numba" not in (pickled := pickle.dumps(agent))
    assert play_episode(env, pickle.loads(pickled), 3) == played


def test_the_random_agent_follows_its_seed():
    agents = [make_agent("random", seed=seed) for seed in (0, 0, 1)]
    first, again, other = ([agent.act(None) for _ in range(50)] for agent in agents)
    assert first == again != other
    assert set(first) == {0, 1, 2}


def test_an_unknown_agent_lists_the_known_ones():
    with pytest.raises(ValueError, match=", ".join(AGENT_NAMES)):
        make_agent("dijkstra")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "has no 'make'"),
        ("1 / 0", "ZeroDivisionError"),
        ("def make(env): pass", r"reset\(\) and act\(obs\)"),
    ],
)
def test_a_faulty_agent_file_names_the_cause(source, cause, tmp_path):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(ValueError, match=cause):
        make_agent(f"{tmp_path}/mine.py:make")
