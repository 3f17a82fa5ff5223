import copy
import pickle
import random
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from support import FORMS, ROOM, TASKS, play_episode

from panda_env import NoPathError, generate
from panda_env.agents import make_agent


def make(**arguments):
    return gym.make("PandaMaze-v0", **arguments)


def future(env):
    """What a fixed way of playing sees, across several episodes."""
    seen = []
    for action in np.random.default_rng(0).integers(3, size=120):
        observation, *rest = env.step(action)
        seen.append((observation.tolist(), *rest))
        if rest[1] or rest[2]:
            seen.append(env.reset()[1])
    return seen


@pytest.mark.parametrize("task", TASKS)
def test_gymnasium_checker_passes_without_warnings(task):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(task).unwrapped)


def test_reset_and_step_give_info_of_the_same_keys_and_types():
    env = make()
    _, first = env.reset(seed=1)
    assert first == {
        "maze_seed": 1,
        "min_actions": 93,
        "steps": 0,
        "fitness": 0.0,
        "is_success": False,
    }
    _, reward, terminated, truncated, later = env.step(0)
    assert [type(value) for value in later.values()] == [type(value) for value in first.values()]
    assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)
    assert (env.unwrapped.position, env.unwrapped.heading) == ((0, 1), 1)


def splitmix(state):
    while True:
        state = word = (state + 0x9E3779B97F4A7C15) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        yield word ^ word >> 31


def test_draws_are_pinned_to_splitmix():
    words = splitmix(0)
    env = make()
    assert env.reset(seed=0)[1]["maze_seed"] == 0
    assert [env.reset()[1]["maze_seed"] for _ in range(3)] == [
        2**32 + next(words) % (2**53 - 2**32) for _ in range(3)
    ]
    env = make(maze_seeds=[10, 20, 30, 40, 50])
    drawn = [env.reset(seed=7)[1]["maze_seed"]] + [env.reset()[1]["maze_seed"] for _ in range(5)]
    words = splitmix(7)
    assert drawn == [10 + 10 * (next(words) % 5) for _ in range(6)]


def test_the_option_names_the_maze_for_one_episode_only():
    env = make(maze_seeds=[5])
    assert env.reset(seed=3, options={"maze_seed": 77})[1]["maze_seed"] == 77
    assert env.unwrapped.maze == generate(seed=77)
    assert env.reset()[1]["maze_seed"] == 5


def test_a_seed_too_large_for_a_maze_still_seeds_the_draws():
    first, second = (make().reset(seed=2**60)[1]["maze_seed"] for _ in range(2))
    assert 2**32 <= first == second < 2**53


def test_a_huge_range_of_seeds_is_never_spelt_out():
    assert 0 <= make(maze_seeds=range(10**9)).reset(seed=0)[1]["maze_seed"] < 10**9


def test_the_global_random_states_are_left_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()
    env = make()
    env.reset(seed=1)
    future(env)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_plays_on_by_itself(clone):
    env = make(render_mode="rgb_array")
    env.reset(seed=4)
    env.step(0)
    frame, twin = env.render(), clone(env)
    assert np.array_equal(twin.render(), frame)
    assert future(twin) == future(env)


def test_a_snapshot_can_be_pickled_and_used_again():
    env, other = make().unwrapped, make(size=3).unwrapped
    env.reset(seed=4)
    env.step(2)
    state = pickle.loads(pickle.dumps(env.get_state()))
    expected = future(env)
    for target in (env, env, other):
        target.set_state(state)
        assert future(target) == expected


def test_set_task_waits_for_the_next_reset_and_the_time_limit_follows():
    env, twin = make(size=6, max_visits=None).unwrapped, make(size=6, max_visits=None)
    env.reset(seed=1), twin.reset(seed=1)
    env.set_task(size=(2, 3), generator="prim", maze_seeds=[9])
    for action in [0, 2, 0, 0, 1, 0]:
        assert env.step(action)[4] == twin.step(action)[4]
    env.reset()
    assert env.maze == generate((2, 3), 9, "prim")
    assert [env.step(1)[3] for _ in range(24)] == [False] * 23 + [True]


def test_a_given_maze_is_played_to_the_cheapest_goal():
    env = make(maze=ROOM)
    observation, info = env.reset(seed=1)
    assert (info["maze_seed"], info["min_actions"]) == (-1, 4)
    assert observation[6:].tolist() == [0.0, 0.5]
    letters, info = play_episode(env, make_agent("oracle", env))
    assert (letters, info["is_success"], env.unwrapped.position) == ("RFFF", True, (4, 1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *(({"size": size}, "size") for size in (1, 0, -3, 2.5, "10", True, (3,), (3, 1), 10**6)),
        *(
            ({"maze_seeds": seeds}, "maze_seeds")
            for seeds in ([], range(5, 1), [-1], [2**53], 7, [1.5])
        ),
        ({"reward": "dense"}, "shaped, sparse, efficiency"),
        ({"generator": "eller"}, "backtracker"),
        *(({"braid": braid}, "braid") for braid in (-0.1, 1.5, float("nan"), "half")),
        ({"max_steps": 0}, "max_steps"),
        *(({"max_visits": visits}, "max_visits") for visits in (0, 255)),
        ({"maze": ROOM, "size": 10}, "size cannot apply"),
        ({"maze": ROOM, "maze_seeds": [1]}, "maze_seeds cannot apply"),
    ],
)
def test_a_bad_argument_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        make(**arguments)


@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_a_bad_render_mode_lists_the_good_ones():
    with pytest.raises(ValueError, match="human, rgb_array, ansi"):
        make(render_mode="3d")


def test_a_maze_without_a_way_out_is_refused():
    with pytest.raises(NoPathError):
        make(maze=FORMS / "sealed.txt")


@pytest.mark.parametrize("action", [3, -1, 1.0, "0", None, [0], np.array([0, 1]), 2**70])
def test_a_bad_action_changes_nothing(action):
    env = make()
    env.reset(seed=1)
    with pytest.raises(ValueError, match="action must be"):
        env.step(action)
    assert env.step(np.array(0))[4]["steps"] == 1
    assert env.step(np.uint8(0))[4]["steps"] == 2


@pytest.mark.parametrize(
    "arguments",
    [{"seed": -1}, {"seed": 1.5}, {"options": {"level": 1}}, {"options": {"maze_seed": 2**53}}],
)
def test_a_bad_reset_is_refused(arguments):
    with pytest.raises(ValueError, match=r"seed|option"):
        make().reset(**arguments)


def test_stepping_outside_an_episode_asks_for_a_reset():
    env = make(max_steps=1)
    with pytest.raises(ResetNeeded, match="no episode"):
        env.step(0)
    env.reset()
    env.step(0)
    with pytest.raises(ResetNeeded, match="has ended"):
        env.step(0)
