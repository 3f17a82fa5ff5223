"""Ids, specs, Gymnasium's own time limits, pickles, and the vector environment's other methods."""

import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TimeAwareObservation
from support import FORMS, ROOM, TASKS, random_steps

from panda_env import InputError, Maze
from panda_env.agents import make_agent

PANDA = "PandaMaze-v0"
MAKERS = [gym.make, lambda name, **task: gym.make_vec(name, 2, **task)]


@pytest.mark.parametrize("name", [*TASKS, "PandaMaze-Tabular-v0"])
@pytest.mark.parametrize(
    "make", [*MAKERS, lambda name, **task: gym.make_vec(name, 2, "sync", **task)]
)
def test_given_mazes_stand_in_for_an_ids_own(name, make):
    for task in ({"maze": ROOM}, {"mazes": [ROOM]}):
        assert np.all(make(name, **task).reset()[1]["min_actions"] == 4)
    with pytest.raises(InputError, match="generator cannot apply"):
        make(name, maze=ROOM, generator="wilson")


@pytest.mark.parametrize(
    "task",
    [
        {"maze_seeds": range(3, 10**12), "size": np.int64(4)},
        {"maze_seeds": range(9, 0, -3), "weights": np.array([1, 0, 2.0]), "size": (3, 4)},
        {"mazes": [Maze.from_grid(ROOM), np.array(ROOM)]},
        {"maze": FORMS / "digits.txt", "observation": ("view", "pose")},
        {"mazes": [FORMS / "hashes.txt", {"maze_seeds": {8, 1}, "braid": np.float32(0.5)}]},
    ],
)
def test_a_spec_rebuilds_the_task_also_through_json(task):
    env = gym.make("PandaMaze-Braided-v0", **task)
    specs = env.spec, pickle.loads(pickle.dumps(env.spec)), EnvSpec.from_json(env.spec.to_json())
    expected = env.reset(seed=2), random_steps(env)
    for twin in map(gym.make, specs):
        assert twin.env is twin.unwrapped  # so no `TimeLimit` that cuts
        np.testing.assert_equal((twin.reset(seed=2), random_steps(twin)), expected)


def test_a_plain_spec_equals_itself_through_json():
    spec = gym.make("PandaMaze-Braided-v0").spec
    assert spec == EnvSpec.from_json(spec.to_json())
    assert [type(value) for value in spec.kwargs.values()] == [str, float]


def test_a_vector_environment_warns_where_gymnasiums_time_limit_would_mislead():
    with pytest.warns(UserWarning, match="after 400 actions: pass max_steps=1000") as caught:
        gym.make_vec(PANDA, 2, max_episode_steps=1000)
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match="sparse reward is given: pass max_steps=50"):
        gym.make_vec(PANDA, 2, max_episode_steps=50, reward="sparse")
    with warnings.catch_warnings(action="error"):
        assert gym.make_vec(PANDA, 2, max_episode_steps=50).unwrapped.max_steps == 400


def test_a_single_environment_warns_once_a_time_limit_has_cut_off_the_sparse_reward():
    def play(lengths, **task):
        env = gym.make(PANDA, max_episode_steps=5, **task)
        for length in lengths:
            env.reset()
            for _ in range(length):
                env.step(1)
        env.reset()

    with pytest.warns(UserWarning, match="reset after 5 actions.*pass max_steps=5"):
        play([5, 5], reward="sparse")
    with warnings.catch_warnings(action="error"):
        play([5, 5])
        play([0, 0, 2, 3], reward="sparse")


def test_time_aware_observation_finds_the_limit():
    inner = gym.wrappers.RecordEpisodeStatistics(gym.make(PANDA, size=5))
    env = TimeAwareObservation(inner, normalize_time=True)
    env.reset(seed=1)
    assert env.step(0)[0][8] == pytest.approx(1 / 100)
    assert TimeAwareObservation(gym.make(PANDA, max_episode_steps=30)).max_timesteps == 30
    assert env.spec.max_episode_steps is None
    (grown := gym.make(PANDA, size=5)).unwrapped.set_task(size=6)
    assert TimeAwareObservation(grown).max_timesteps == 144


def test_a_rebuilt_environment_keeps_one_flag_and_follows_its_task():
    env = gym.make(gym.make(PANDA, size=2, max_visits=None).spec)
    env.unwrapped.set_task(size=3)
    env.reset()
    assert [env.step(1)[2:4] for _ in range(36)] == [(False, False)] * 35 + [(False, True)]


def through_read_only_buffers(thing):
    buffers = []
    data = pickle.dumps(thing, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    "task", [{}, {"mazes": [ROOM, {}], "observation": "map", "weights": [1, 2]}]
)
def test_what_was_unpickled_onto_read_only_buffers_plays_on(make, task):
    env = make(PANDA, **task)
    env.reset(seed=1)
    make_agent("oracle", env).act(None)
    twin, state = through_read_only_buffers((env, env.get_state()))
    expected = random_steps(env)
    env.set_state(state)
    np.testing.assert_equal([random_steps(twin), random_steps(env)], [expected] * 2)


@pytest.mark.parametrize("name", ["flood-fill", "neat-recurrent"])
def test_an_agent_unpickled_onto_read_only_buffers_acts(name):
    env = gym.make(PANDA)
    agent, (observation, _) = make_agent(name, env), env.reset(seed=1)
    agent.reset()
    assert through_read_only_buffers(agent).act(observation) == agent.act(observation)


@pytest.mark.parametrize("task", [{"maze_seeds": range(9), "order": "in_turn"}, {"maze": ROOM}])
def test_a_batch_returns_to_its_snapshot(task):
    envs = gym.make_vec(PANDA, 3, observation="crumbs", render_mode="ansi", **task)
    envs.reset(seed=1)
    random_steps(envs, 9)
    state = envs.get_state()
    expected = envs.best_actions(), envs.render(), random_steps(envs), envs.render()
    envs.set_task(maze_seeds="endless", order="random")
    for _ in range(2):
        envs.set_state(state)
        again = envs.best_actions(), envs.render(), random_steps(envs), envs.render()
        np.testing.assert_equal(again, expected)


def test_a_snapshot_of_something_else_is_refused():
    state = gym.make_vec(PANDA, 1).get_state()
    for env in (gym.make(PANDA), gym.make_vec(PANDA, 2), gym.make_vec(PANDA, observation="view")):
        with pytest.raises(InputError, match="snapshot"):
            env.set_state(state)


def test_call_and_set_attr_answer_as_sync_does():
    native, sync = (gym.make_vec(PANDA, 3, mode, size=4) for mode in (None, "sync"))
    for envs in (native, sync):
        envs.reset(seed=[4, 5, 6])
        envs.set_attr("team", ["a", "b", "c"])
        envs.set_attr("round", 2)
    assert native.np_random_seed == sync.np_random_seed == (4, 5, 6)
    for name in ("team", "round", "max_steps", "maze", "best_action", "np_random_seed"):
        assert native.call(name) == sync.call(name)
    for name, values, cause in (("size", 5, "set_task"), ("team", [1], "1 values")):
        with pytest.raises(InputError, match=cause):
            native.set_attr(name, values)


def test_one_slot_can_be_filmed_alone_however_late():
    task = {"render_mode": "rgb_array", "max_visits": None}
    envs, env = gym.make_vec(PANDA, 100, render_slots=[7], **task), gym.make(PANDA, **task)
    envs.reset(seed=0), env.reset(seed=7)
    for step, actions in enumerate(np.random.default_rng(0).integers(3, size=(300, 100))):
        envs.step(actions), env.step(actions[7])
        if step in (200, 299):
            frames = envs.render()
            assert len(frames) == 100
            np.testing.assert_equal(frames[::99], (env.render(),) * 2)
    assert not np.array_equal(envs.render_slot(8), env.render())


@pytest.mark.skipif(not hasattr(gym.wrappers.vector, "RecordVideo"), reason="an older Gymnasium")
@pytest.mark.parametrize("options", [{}, {"record_first_only": True}])
def test_gymnasiums_vector_recorder_films_chosen_slots(options, tmp_path):
    envs = gym.make_vec(PANDA, 4, size=3, render_mode="rgb_array", render_slots=[3])
    envs = gym.wrappers.vector.RecordVideo(envs, tmp_path / "videos", video_length=4, **options)
    envs.reset(seed=0)
    random_steps(envs, 6)
    envs.close()
    assert next((tmp_path / "videos").glob("*.mp4")).stat().st_size > 1000


@pytest.mark.parametrize("make", MAKERS)
def test_an_assigned_generator_decides_the_mazes_to_come(make):
    def mazes(seed):
        env = make(PANDA)
        env.reset()
        env.np_random = np.random.default_rng(seed)
        return np.ravel([env.reset()[1]["maze_seed"] for _ in range(3)]).tolist()

    assert mazes(1) == mazes(1) != mazes(2)
    assert len(set(mazes(1))) == len(mazes(1))


@pytest.mark.parametrize("make", MAKERS)
def test_a_spec_keeps_the_frame_that_an_earlier_task_set(make):
    env = make(PANDA, size=6, observation="grid")
    env.set_task(size=3)
    twin = (gym.make if make is gym.make else gym.make_vec)(env.spec)
    np.testing.assert_equal(twin.reset(seed=1), env.reset(seed=1))
