"""Replacing one entry of `mazes` while episodes are under way."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
import strategies
from expected import maze_of
from hypothesis import given
from hypothesis import strategies as st
from support import random_steps

from panda_env import InputError, MazeFormatError, NoPathError, generate
from panda_env.engine import reference as plain
from panda_env.engine.reference import Episode

PANDA = "PandaMaze-v0"
LEVELS = [generate(5, seed, "blocks") for seed in range(4)]
entries = st.lists(strategies.generated | strategies.given_mazes, min_size=1, max_size=4)
changes = st.lists(st.tuples(st.integers(0, 3), strategies.given_mazes), min_size=2, max_size=8)


@given(entries, changes, st.sampled_from([1, 3, 70, 1024]))
def test_episodes_go_on_in_the_old_entry_and_new_ones_play_the_new(mazes, changes, count):
    envs = gym.make_vec(PANDA, count, mazes=mazes, observation="crumbs", max_steps=7)
    mazes, random = list(mazes), np.random.default_rng(0)
    (shown, infos), episodes, indexes = envs.reset(seed=0), dict.fromkeys({0, count - 1}), {}
    for step in range(3 * len(changes) + 8):
        for slot in episodes:
            info = {key: values[slot] for key, values in infos.items()}
            if episodes[slot] is None:
                episodes[slot] = Episode(maze_of({"mazes": mazes}, info), max_steps=7)
                indexes[slot] = info["maze_index"]
            assert info["maze_index"] == indexes[slot]
            assert info["min_actions"] == episodes[slot].min_actions
            np.testing.assert_equal(shown[slot], plain.crumbs(episodes[slot]))
        if step % 3 == 0 and step < 3 * len(changes):
            index, maze = changes[step // 3]
            envs.set_maze(index := index % len(mazes), maze)
            mazes[index] = maze
            indexes = {slot: -1 if own == index else own for slot, own in indexes.items()}
        best = envs.best_actions()
        for slot, episode in episodes.items():
            assert envs._slots.maze(slot) == episode.maze
            if not episode.ending:
                pose, is_out = plain.move(episode.maze, episode.poses[-1], best[slot])
                to_go = episode.maze.actions_to_go
                assert (0 if is_out else to_go[pose]) == to_go[episode.poses[-1]] - 1
        actions = np.where(random.random(count) < 0.5, best, random.integers(3, size=count))
        shown, *outcomes, infos = envs.step(actions)
        for slot, episode in episodes.items():
            episodes[slot] = None if episode.ending else episode
            expected = (0, False, False) if episode.ending else episode.step(int(actions[slot]))
            assert tuple(values[slot] for values in outcomes) == expected


def test_a_single_environment_and_its_spec_follow():
    env = gym.make(PANDA, mazes=LEVELS[:2], weights=[0, 1])
    env.set_maze(0, LEVELS[2])  # also before the first reset
    assert env.reset(seed=0)[1]["maze_index"] == 1
    env.set_maze(1, LEVELS[3])
    assert (env.step(1)[4]["maze_index"], env.maze) == (-1, LEVELS[1])
    assert (env.reset()[1]["maze_index"], env.maze) == (1, LEVELS[3])
    assert env.spec.kwargs["mazes"] == LEVELS[2:]
    env.set_task(weights=[1, 0])
    for each in (env, gym.make(env.spec)):
        each.reset()
        assert each.maze == LEVELS[2]


@pytest.mark.parametrize("is_used", [False, True])
def test_copies_and_snapshots_keep_their_own_lists(is_used):
    envs = gym.make_vec(PANDA, 8, mazes=LEVELS[:2], max_steps=5)
    envs.reset(seed=0)
    if is_used:
        envs.set_maze(1, LEVELS[1])
    state, twins = envs.get_state(), [copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))]
    expected = random_steps(envs)
    for index in (0, 1):
        envs.set_state(state)
        envs.set_maze(index, generate(9, 1, "blocks"))
        envs.set_maze(1 - index, LEVELS[3])
    envs.set_state(state)
    for each in (envs, *twins):
        np.testing.assert_equal(random_steps(each), expected)
        assert each.task_record.options()["mazes"] == LEVELS[:2]


def test_ever_larger_mazes_seldom_move_the_bank_and_equal_ones_never():
    envs, banks = gym.make_vec(PANDA, 2, mazes=LEVELS * 100), []
    for index in range(1200):
        envs.set_maze(index % 400, generate(8, index % 7, "blocks"))
        banks.append(envs._slots.state.bank.cells)
    assert len(set(map(id, banks))) <= 4
    assert banks[400] is banks[-1]


@pytest.mark.parametrize(
    ("index", "maze", "error", "cause"),
    [
        (0, ">.<\n..G", MazeFormatError, "more than one start: at line 1, column 1 and"),
        (0, ">#.\n#.G", NoPathError, r"\(0, 0\)"),
        (0, generate(3), InputError, "thin walls"),
        (0, generate(6, 1, "blocks"), InputError, "max_size"),
        (4, LEVELS[0], InputError, "index"),
        (-1, LEVELS[0], InputError, "index"),
    ],
)
def test_a_bad_level_is_refused_and_the_list_stays(index, maze, error, cause):
    task = {"mazes": LEVELS, "observation": ["image", "pose"], "max_steps": 5}
    envs, untouched = (gym.make_vec(PANDA, 8, **task) for _ in range(2))
    envs.reset(seed=0), untouched.reset(seed=0)
    with pytest.raises(error, match=cause):
        envs.set_maze(index, maze)
    assert envs.spec.kwargs["mazes"] == LEVELS
    np.testing.assert_equal(random_steps(envs), random_steps(untouched))


def test_a_task_without_a_list_has_no_entry_to_set():
    with pytest.raises(InputError, match="set_maze names an entry of `mazes`"):
        gym.make(PANDA).set_maze(0, LEVELS[0])
