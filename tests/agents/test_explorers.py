"""`explorer` and `tremaux`, which have to solve any maze."""

import hashlib
import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import play_episode

from panda_env import LAYOUTS, Maze, generate
from panda_env.agents import make_agent
from panda_env.agents.classic.explorer import CUT_OFF, walk_from_goals
from panda_env.baselines import compare
from panda_env.baselines.evaluation.report import TASKS
from panda_env.mazes.maze import cell_bytes

SEES = {"explorer": "sensors", "tremaux": "crumbs"}
DIGESTS = {"explorer": "507f4841c061538f", "tremaux": "5e936f231624c9fe"}


@pytest.mark.parametrize("name", SEES)
def test_their_actions_are_frozen(name):
    digest, large = hashlib.sha256(), {"size": (30, 70), "generator": "kruskal", "braid": 0.1}
    for task in [*TASKS.values(), large]:
        env = gym.make("PandaMaze-v0", observation=SEES[name], **task)
        for seed in range(1, 13):
            digest.update(play_episode(env, make_agent(name, env), seed)[0].encode())
    assert digest.hexdigest()[:16] == DIGESTS[name]


@given(st.integers(0, 2**32))
def test_they_solve_rooms_with_loops_and_several_goals(seed):
    random = np.random.default_rng(seed)
    grid, ends = random.random((9, 12)) < 0.3, random.integers((9, 12), size=(3, 2))
    grid[tuple(ends.T)] = False
    maze = Maze.from_grid(grid, ends[0], ends[1:])
    assume(maze.distances[maze.start] > 0)
    assert compare("explorer", maze=maze)[0]["success_rate"] == 1
    # Walking each passage twice can take longer than the usual limit, but it never loops.
    assert compare("tremaux", maze=maze, max_steps=2000)[0]["success_rate"] == 1


def test_they_solve_every_layout_and_large_grids():
    # In these, switching between branches comes up against the loop rule.
    large = [generate(60, seed, "wilson").to_grid() for seed in (4, 23)]
    table = compare(list(SEES), mazes=[*LAYOUTS, *large])
    assert [row["success_rate"] for row in table] == [1, 1]


def test_the_explorer_sees_only_the_shape_and_the_ends():
    env = gym.make("PandaMaze-Wilson-v0")

    class Outline:
        shape, start, heading, goals = (10, 10), (0, 0), 1, ((9, 9),)

    Outline.unwrapped = Outline.maze = Outline
    blind, usual = (play_episode(env, make_agent("explorer", each), 3) for each in (Outline, env))
    assert blind == usual


def test_the_explorer_recovers_from_the_actions_of_others():
    env = gym.make("PandaMaze-Wilson-v0", max_visits=None, max_steps=5000)
    explorer, random = make_agent("explorer", env), np.random.default_rng(0)

    class Nudged:
        reset = explorer.reset

        def act(self, observation):
            action = explorer.act(observation)
            return int(random.integers(3)) if random.random() < 0.2 else action

    assert all(play_episode(env, Nudged(), seed)[1]["is_success"] for seed in range(20))


def test_an_explorer_pickles_in_the_middle_of_an_episode():
    env = gym.make("PandaMaze-Wilson-v0")
    explorer, (observation, _) = make_agent("explorer", env), env.reset(seed=5)
    explorer.reset()
    for _ in range(30):
        twin = pickle.loads(pickle.dumps(explorer))
        action = explorer.act(observation)
        assert twin.act(observation) == action
        observation = env.step(action)[0]


@pytest.mark.parametrize("size", [(3, 5), (5, 3)])
def test_the_probabilities_are_those_of_wilsons_mazes(size):
    """With only the start reached, how often does the path to the goal leave it eastward?"""
    cols, mazes = size[1], [generate(size, seed, "wilson") for seed in range(3000)]
    frequency = np.mean(
        [maze.distances[0, 1] < maze.distances[0, 0] and not maze.walls[0, 0, 1] for maze in mazes]
    )
    rim = np.bitwise_and.reduce([cell_bytes(maze).ravel() for maze in mazes])
    distances = np.array([CUT_OFF, *[1] * 13, 0], np.int32)
    walk = walk_from_goals(rim, distances, cols)
    assert walk[1] + walk[cols] == pytest.approx(1)
    assert walk[1] == pytest.approx(frequency, abs=0.025)
    assert abs(walk[1] - 0.5) > 0.03


def test_tremaux_walks_no_passage_more_than_twice():
    env = gym.make("PandaMaze-v0", generator="wilson", braid=0.8, observation="crumbs")
    agent = make_agent("tremaux", env)

    class Watched:
        reset = agent.reset

        def act(self, observation):
            action = agent.act(observation)
            assert action or observation[8] < 1
            return action

    assert all(play_episode(env, Watched(), seed)[1]["is_success"] for seed in range(50))
