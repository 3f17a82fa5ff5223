"""What the observations and rewards hold in cases worked out on paper, and the tabular task."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from strategies import ANY_MAZE_SHOWS
from support import ROOM

from panda_env import InputError, generate
from panda_env.engine.observations import OBSERVATIONS

CORRIDOR = [[4, 0, 0, 0], [1, 1, 1, 0], [5, 0, 0, 0]]


def after(letters, **task):
    env = gym.make("PandaMaze-v0", **task)
    observation, _ = env.reset(seed=1)
    for letter in letters:
        observation, *_ = env.step("FLR".index(letter))
    return observation


@pytest.mark.parametrize(
    "task",
    [
        *({"observation": name} for name in [*ANY_MAZE_SHOWS, ANY_MAZE_SHOWS]),
        {"id": "PandaMaze-Blocks-v0"},
        {"generator": "blocks", "observation": list(OBSERVATIONS)},
        {"reward": "goal", "ends": "random"},
        {"reward": "steps", "mazes": [ROOM, {"size": 3}], "weights": [1, 2], "observation": "map"},
        {"maze_seeds": [4, 5], "order": "in_turn"},
        {"id": "PandaMaze-Tabular-v0"},
    ],
    ids=str,
)
def test_gymnasium_checker_passes_without_warnings(task):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(**{"id": "PandaMaze-v0", **task}).unwrapped, skip_render_check=True)


@pytest.mark.parametrize(
    ("letters", "crumbs"),
    [("F", [0, 0, 0]), ("FL", [0, 0.5, 0]), ("FLL", [0.5, 0, 0]), ("FLLFRRFR", [0, 0, 1])],
)
def test_crumbs_count_walks_through_a_side_either_way(letters, crumbs):
    assert after(letters, maze=CORRIDOR, observation="crumbs")[8:].tolist() == crumbs


def test_the_view_looks_up_and_walls_hide_what_is_behind_them():
    task = {"maze": CORRIDOR, "observation": "view"}
    clear, hidden = after("F", **task), after("F", see_through=False, **task)
    assert clear[:4, 2, 2].tolist() == [0, 1, 0, 1]
    assert clear[:4, 0, 2].tolist() == [1, 0, 0, 1]  # two cells ahead, the way turns right
    assert np.argwhere(clear[4:]).tolist() == [[0, 3, 4], [1, 2, 2], [1, 3, 2]]
    assert np.argwhere(hidden[0] != 0.5).tolist() == [[0, 2], [1, 2], [2, 2], [3, 2]]
    assert np.array_equal(hidden[:, :4, 2], clear[:, :4, 2])


def test_the_map_shows_a_sensed_side_from_both_its_cells():
    seen = after("", maze=CORRIDOR, observation="map")
    known = [[0, 0, 0], [0, 1, 0], [1, 0, 0], [2, 0, 0], [3, 0, 1]]
    assert np.argwhere(seen[:4] != 0.5).tolist() == known
    assert np.argwhere(seen[4:]).tolist() == [[1, 0, 0], [4, 2, 0]]


def test_looping_costs_as_much_as_running_out_of_time():
    env = gym.make("PandaMaze-v0", reward="steps")
    env.reset(seed=1)
    assert [env.step(1)[1] for _ in range(17)] == [-1.0] * 16 + [-384.0]


@pytest.mark.parametrize("task", [{}, {"maze": ROOM, "reward": "goal", "max_size": 7}])
def test_the_transition_table_is_what_the_environment_does(task):
    env = gym.make("PandaMaze-Tabular-v0", **task)
    assert list(env.P) == list(range(env.observation_space.n))
    (state, _), random, outs = env.reset(), np.random.default_rng(0), 0
    for _ in range(2000):
        action = env.best_action() if random.random() < 0.5 else random.integers(3)
        following, reward, terminated, truncated, _ = env.step(action)
        assert env.P[state][action] == [(1.0, following, reward, terminated)]
        state, outs = env.reset()[0] if terminated or truncated else following, outs + terminated
    assert outs > 5


def test_value_iteration_on_the_table_gives_the_actions_to_go():
    table, costs = gym.make("PandaMaze-Tabular-v0").P, np.zeros(144)
    for _ in range(100):
        moves = ([each[0] for each in table[state].values()] for state in table)
        costs = np.array([min(1 + costs[to] * (not out) for _, to, _, out in m) for m in moves])
    assert np.array_equal(costs.reshape(6, 6, 4), generate(6, 1).actions_to_go)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ({"maze_seeds": [1, 2]}, "one maze"),
        ({"observation": "sensors"}, "pose"),
        ({"max_visits": 4}, "max_visits=None"),
        ({"reward": "shaped"}, "goal"),
    ],
)
def test_another_task_says_why_it_has_no_table(task, cause):
    env = gym.make("PandaMaze-Tabular-v0", **task)
    assert not hasattr(env, "P")
    with pytest.raises(InputError, match=cause):
        _ = env.P


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ({"observation": "lidar"}, "'lidar'; choose from sensors, crumbs"),
        ({"observation": ["view", 3]}, "unknown observation 3"),
        ({"observation": []}, "empty"),
        ({"view_size": 4}, "must be odd"),
        ({"view_size": 1001}, "view_size"),
        ({"see_through": "no"}, "True or False"),
        ({"observation": "grid", "max_size": 9}, r"\(10, 10\) does not fit"),
        ({"observation": "pixels", "size": 1500}, "limit of 4,096"),
        ({"observation": "grid", "size": 300, "num_envs": 4096}, "smaller observations"),
    ],
)
def test_a_bad_observation_is_named(task, cause):
    with pytest.raises(InputError, match=cause):
        gym.make_vec("PandaMaze-v0", **task)
