"""After any sequence of `set_task` calls, an environment is a new one of the present task."""

import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from strategies import levels, recipes, seed_sets
from support import ROOM, ROOT, random_steps

from panda_env import InputError, generate

RECIPE, GIVEN = {"size", "generator", "braid", "ends"}, {"maze", "mazes"}
TWO = [{"size": 2}, {"size": 3}]
parts = recipes.flatmap(lambda recipe: st.sampled_from([{key: recipe[key]} for key in recipe]))
changes = st.one_of(
    levels(),
    parts,
    st.fixed_dictionaries({"maze_seeds": seed_sets | st.just("endless")}),
    st.fixed_dictionaries({"order": st.sampled_from(["random", "in_turn"])}),
    st.fixed_dictionaries({"weights": st.lists(st.integers(0, 3), min_size=1, max_size=4)}),
)


def make(count, **task):
    return (
        gym.make_vec("PandaMaze-v0", count, **task) if count else gym.make("PandaMaze-v0", **task)
    )


def changed(task, change):
    """What is in force after a change, as docs/levels.md has it."""
    replaced = {"weights"} if change.get("order") == "in_turn" else set()
    if change.keys() & GIVEN:
        replaced = {*GIVEN, "maze_seeds", "weights"}
    elif "maze_seeds" in change:
        replaced = {"mazes", "weights", *["maze"] * (change["maze_seeds"] == "endless")}
    return {key: value for key, value in task.items() if key not in replaced} | change


def arguments(task):
    """The recipe waits while mazes are given, and its ends while it is of blocks."""
    waiting = (
        RECIPE if task.keys() & GIVEN else {"ends"} if task.get("generator") == "blocks" else ()
    )
    return {key: task[key] for key in task if key not in waiting}


@pytest.mark.parametrize("count", [0, 3])
@given(first=levels(), later=st.lists(changes, min_size=1, max_size=5))
@example(first={"mazes": TWO, "weights": [9, 1]}, later=[{"mazes": TWO * 2}])
@example(first={"mazes": TWO * 2, "weights": [0, 0, 0, 1]}, later=[{"mazes": TWO}])
@example(first={"mazes": TWO, "weights": [0, 1]}, later=[{"maze": ROOM}])
def test_any_sequence_of_changes_gives_the_task_made_anew(count, first, later):
    env, task = make(count, max_steps=5, **first), first
    env.reset(seed=0)
    for change in later:
        random_steps(env, 3)  # so that episodes are under way
        try:
            env.set_task(**change)
            task = changed(task, change)
        except InputError:
            with pytest.raises(InputError):
                make(count, **arguments(changed(task, change)) | change)
        random_steps(env, 8)
        from_spec = gym.make_vec(env.spec) if count else gym.make(env.spec)
        expected = env.reset(seed=7), random_steps(env, 25)
        for twin in (make(count, max_steps=5, **arguments(task)), from_spec):
            np.testing.assert_equal((twin.reset(seed=7), random_steps(twin, 25)), expected)


@pytest.mark.slow
def test_no_sequence_of_changes_reads_past_an_array(tmp_path):
    """Numba's cache does not know of bounds checks, so this compiles into a folder of its own."""
    test = f"{__file__}::{test_any_sequence_of_changes_gives_the_task_made_anew.__name__}"
    environ = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    done = subprocess.run(command, env=environ, cwd=ROOT, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout


def test_new_mazes_drop_the_weights_of_the_old():
    envs = make(4000, mazes=TWO, weights=[9, 1])
    envs.set_task(mazes=TWO * 2)
    assert np.bincount(envs.reset(seed=0)[1]["maze_index"]) == pytest.approx([1000] * 4, rel=0.1)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_no_episode_is_credited_to_an_entry_of_another_list(mode):
    old, new = ([generate(3, seed) for seed in seeds] for seeds in (range(3), range(10, 13)))
    envs = make(20, mazes=old, max_steps=6, autoreset_mode=mode)
    envs.reset(seed=0)
    random_steps(envs, 2)
    envs.set_task(mazes=new)
    credited = []
    for actions in np.random.default_rng(0).integers(3, size=(20, 20)):
        mazes = envs.get_attr("maze")
        _, _, terminated, truncated, info = envs.step(actions)
        for slot in np.flatnonzero(terminated | truncated):
            credited.append(index := info.get("final_info", info)["maze_index"][slot])
            assert index == -1 if len(credited) <= 20 else new[index] == mazes[slot]
    assert len(credited) >= 40


def test_an_episode_under_way_keeps_its_index_until_the_list_changes():
    env = make(0, mazes=TWO, max_visits=None)
    env.reset(options={"maze_index": 1})
    env.set_task(weights=[1, 0])
    assert env.step(1)[4]["maze_index"] == 1
    env.set_task(mazes=TWO[::-1])
    assert env.step(1)[4]["maze_index"] == -1
