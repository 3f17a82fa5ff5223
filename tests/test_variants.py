"""Trials, moves and slip: both environments against the plain rules, and against each other."""

import gymnasium as gym
import numpy as np
import pytest
import strategies
from expected import expected_observation, maze_of
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOM

from panda_env import InputError, Maze, draw, generate
from panda_env.engine import reference as plain
from panda_env.engine.reference import Episode
from panda_env.engine.task import Task
from panda_env.render import theme
from panda_env.render.maze import best_path

PANDA, MEMORY = "PandaMaze-v0", "PandaMaze-Memory-v0"
MOVES = {"actions": "moves", "observation": "pose"}


def choose(random, best, count):
    shape = np.shape(best)
    return np.where(random.random(shape) < 0.6, best, random.integers(count, size=shape))


def same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)
    return ours


def play_out(env, seed=1, policy=None):
    """The result of every step of one episode, by the oracle unless there is a policy."""
    steps = [(env.reset(seed=seed)[0], 0, False, False, {})]
    while not any(steps[-1][2:4]):
        steps.append(env.step(policy() if policy else env.best_action()))
    return steps[1:]


@settings(max_examples=150)
@given(strategies.levels(), strategies.rules, strategies.variants_and_sights(), st.integers(0, 99))
def test_the_single_environment_plays_the_reference(task, rules, options, seed):
    (variants, sight), random = options, np.random.default_rng(seed)
    env = gym.make(PANDA, **task, **rules, **variants, **sight)
    observation, info = env.reset(seed=seed)
    episode = Episode(maze_of(task, info), **rules, **variants, seed=seed)
    for _ in range(50):
        expected = expected_observation(episode, sight["observation"], task, sight)
        np.testing.assert_equal(observation, expected)
        assert observation in env.observation_space
        assert (*env.position, env.heading) == episode.poses[-1]
        assert (env.trial, info["min_actions"]) == (len(episode.walks) - 1, episode.min_actions)
        if episode.ending:
            break
        action = int(choose(random, env.best_action(), env.action_space.n))
        observation, *outcome, info = env.step(action)
        assert tuple(outcome) == episode.step(action)
        shown = {"steps", "fitness", "is_success"}
        shown |= {"trial", "trial_ended"} if variants["trials"] > 1 else set()
        shown |= {"played_action"} if variants["slip"] else set()
        assert info.keys() - {"maze_seed", "maze_index", "min_actions"} == shown
        assert {key: info[key] for key in shown}.items() <= episode.result.items()


@pytest.mark.filterwarnings("ignore:.*max_episode_steps")
@pytest.mark.parametrize("mode", AutoresetMode)
@settings(max_examples=25)
@given(
    st.sampled_from([1, 3, 67]),
    strategies.levels(),
    st.tuples(strategies.rules, strategies.variants_and_sights(), st.none() | st.integers(1, 30)),
    st.integers(0, 2**60),
)
def test_native_equals_sync_step_for_step(mode, count, task, options, seed):
    (rules, (variants, sight), limit), random = options, np.random.default_rng(seed)
    arguments = task | rules | variants | sight | {"max_episode_steps": limit}
    native = gym.make_vec(PANDA, count, autoreset_mode=mode, **arguments)
    sync = gym.make_vec(PANDA, count, "sync", {"autoreset_mode": mode}, **arguments)
    assert (native.observation_space, native.action_space) == (
        sync.observation_space,
        sync.action_space,
    )
    same(native.reset(seed=seed), sync.reset(seed=seed))
    for _ in range(40):
        best = same(native.call("best_action"), sync.call("best_action"))
        actions = choose(random, best, native.single_action_space.n)
        _, _, terminated, truncated, _ = same(native.step(actions), sync.step(actions))
        mask = (terminated | truncated) & (mode is AutoresetMode.DISABLED)
        if (mask := mask | (random.random(count) < 0.02)).any():
            same(*(envs.reset(options={"reset_mask": mask}) for envs in (native, sync)))
    assert native.get_attr("trial") == sync.get_attr("trial")


@pytest.mark.parametrize("maze_seeds", [None, range(50)])
def test_a_large_batch_plays_as_its_slots_do_alone(maze_seeds):
    """Which steps on several threads, and prefetches."""
    task = {"size": 3, "trials": 3, "slip": 0.2, "maze_seeds": maze_seeds}
    envs, slots = gym.make_vec(PANDA, 4200, **task), [0, 2111, 4199]
    actions = np.random.default_rng(0).integers(3, size=(150, 4200))
    envs.reset(seed=7)
    results = [envs.step(row) for row in actions]
    for slot in slots:
        alone = gym.make_vec(PANDA, 1, "sync", **task)
        alone.reset(seed=7 + slot)
        for row, (*ours, _) in zip(actions, results, strict=True):
            same([each[slot] for each in ours], [each[0] for each in alone.step(row[[slot]])[:4]])


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
@pytest.mark.parametrize("task", [{"trials": 3, "slip": 0.2}, {"trials": 2, **MOVES}], ids=str)
def test_frames_equal_those_of_single_environments(mode, task):
    both = [gym.make_vec(PANDA, 2, how, render_mode=mode, size=3, **task) for how in (None, "sync")]
    same(*(envs.reset(seed=3) for envs in both))
    for _ in range(30):
        actions = both[0].best_actions()
        same(*(envs.step(actions) for envs in both))
        same(*(envs.render() for envs in both))


def test_a_frame_shows_the_trial_and_the_earlier_trail():
    def colours():
        return set(map(tuple, env.render().reshape(-1, 3).tolist()))

    env = gym.make(MEMORY, size=4, render_mode="rgb_array")
    env.reset(seed=1)
    env.step(env.best_action())
    assert theme.EARLIER_TRAIL not in colours()
    while not env.trial:
        env.step(env.best_action())
    assert theme.EARLIER_TRAIL in colours()
    env.reset(seed=1)
    assert theme.EARLIER_TRAIL not in colours()
    text = gym.make(MEMORY, size=4, render_mode="ansi")
    least = play_out(text)[-1][4]["min_actions"]
    assert text.render().endswith(f"trial 2 · {least} actions · minimum {least} · solved\n")


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize(
    "task",
    [{}, {"observation": "crumbs", "slip": 0.3}, {"trials": 1, "slip": 1, **MOVES}],
    ids=str,
)
def test_gymnasium_accepts_it(task):
    env = gym.make(MEMORY, **task)
    check_env(env.unwrapped)
    again = gym.make(type(env.spec).from_json(env.spec.to_json()))
    assert again.task_record == env.task_record


def test_the_memory_task():
    env = gym.make(MEMORY)
    steps, least = play_out(env), generate(seed=1, generator="wilson").min_actions
    assert len(steps) == 2 * least
    assert sum(reward for _, reward, *_ in steps) == pytest.approx(4)
    first, (observation, _, *flags, info) = env.reset(seed=1)[0], steps[least - 1]
    assert observation.tolist() == [*first[:8], 1]
    assert first[8] == 0
    assert flags == [False, False]
    assert (info["trial"], info["trial_ended"], info["is_success"]) == (0, True, True)
    assert (env.max_steps, env._max_episode_steps) == (400, 800)


def test_slips_are_as_frequent_and_as_even_as_promised():
    for task, count in (({}, 3), (MOVES, 4)):
        envs = gym.make_vec(PANDA, 2000, slip=0.3, **task)
        envs.reset(seed=0)
        played = np.array([envs.step(np.ones(2000, int))[4]["played_action"] for _ in range(20)])
        expected = np.full(count, 0.3 / count) + 0.7 * (np.arange(count) == 1)
        np.testing.assert_allclose(np.bincount(played.ravel()) / played.size, expected, atol=0.007)
        for one, next_one in ((played[1:], played[:-1]), (played[:, 1:], played[:, :-1])):
            assert abs(np.corrcoef(one.ravel(), next_one.ravel())[0, 1]) < 0.02


def test_the_seed_of_a_reset_fixes_the_slips_and_they_change_no_maze():
    def played(**reset):
        env.reset(**reset)
        return [env.step(1)[4]["played_action"] for _ in range(30)]

    env, steady = gym.make(PANDA, slip=0.5), gym.make(PANDA)
    first, second = played(seed=4), played(options={"maze_seed": 4})
    assert first != second != played(options={"maze_seed": 4})
    assert (played(seed=4), played()) == (first, second)
    steady.reset(seed=4), steady.reset()
    assert env.maze == steady.maze
    snapshot, ahead = env.get_state(), [env.step(2)[4]["played_action"] for _ in range(30)]
    env.set_state(snapshot)
    assert [env.step(2)[4]["played_action"] for _ in range(30)] == ahead


@pytest.mark.parametrize(
    ("given", "limit"),
    [({"slip": 0.1}, None), ({"slip": 0}, 4), ({"slip": 0.1, "max_visits": 4}, 4)],
)
def test_slip_turns_the_loop_rule_off_unless_it_is_given(given, limit):
    task = Task.of(given)
    assert task.max_visits == limit
    assert Task.of(task.options()) == Task.from_dict(task.to_dict()) == task


@given(strategies.given_mazes)
def test_with_moves_the_oracle_walks_the_best_path_in_the_fewest_moves(maze):
    env = gym.make(PANDA, maze=maze, reward="efficiency", **MOVES)
    steps, path = play_out(env), best_path(maze, moves=True)
    assert sum(reward for _, reward, *_ in steps) == pytest.approx(2)
    assert len(steps) == maze.distances[maze.start] + plain.has_door(maze)
    assert [divmod(each[0], maze.shape[1]) for each in steps][: len(path) - 1] == path[1:]


@pytest.mark.parametrize("actions", ["turns", "moves"])
def test_the_table_holds_the_probabilities_of_the_steps(actions):
    task = {"maze": ROOM, "observation": "pose", "reward": "steps", "slip": 0.4, "actions": actions}
    env, envs = gym.make(PANDA, **task), gym.make_vec(PANDA, 4000, **task)
    assert len(env.P) == env.observation_space.n == 30 * (4 if actions == "turns" else 1)
    assert all(
        sum(p for p, *_ in own) == pytest.approx(1) for s in env.P.values() for own in s.values()
    )
    for action in range(env.action_space.n):
        start, expected = envs.reset(seed=action)[0][0], np.zeros(len(env.P))
        for probability, state, *_ in env.P[start][action]:
            expected[state] += probability
        reached = np.bincount(envs.step(np.full(4000, action))[0], minlength=len(env.P))
        np.testing.assert_allclose(reached / 4000, expected, atol=0.025)
    with pytest.raises(InputError, match="one trial"):
        _ = gym.make("PandaMaze-Tabular-v0", trials=2).P


def test_draw_takes_the_tables_of_moves():
    maze = Maze.from_grid(ROOM)
    q = np.random.default_rng(0).random((30, 4))
    assert draw(maze, policy=q) == draw(maze, policy=q.argmax(1)) != draw(maze, policy=q.argmin(1))
    assert draw(maze, values=q) == draw(maze, values=q.reshape(5, 6, 4))
    with pytest.raises(InputError, match=r"A Q table of moves has the shape \(30, 4\)"):
        draw(maze, policy=q.reshape(5, 6, 4))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        *(
            ({"trials": bad}, "trials must be a whole number from 1 to 100")
            for bad in (0, 101, 1.5)
        ),
        *(
            ({"slip": bad}, "slip must be a probability from 0 to 1")
            for bad in (-0.1, 2, np.nan, "0.1", True)
        ),
        ({"actions": "move"}, "choose from turns, moves"),
        ({"actions": "moves"}, "'sensors' needs a panda that turns.*`observation=\"pose\"`"),
        ({"actions": "moves", "observation": ["view", "map"]}, "'map' needs a panda that turns"),
    ],
    ids=str,
)
def test_a_bad_variant_is_refused(task, message):
    for make in (gym.make, gym.make_vec):
        with pytest.raises(InputError, match=message):
            make(PANDA, **task)


def test_moves_have_four_actions_and_no_more():
    env, envs = gym.make(PANDA, **MOVES), gym.make_vec(PANDA, 2, **MOVES)
    env.reset(), envs.reset(), env.step(3), envs.step([3, 3])
    with pytest.raises(
        InputError, match=r"0 \(north\), 1 \(east\), 2 \(south\) or 3 \(west\), not 4"
    ):
        env.step(4)
    with pytest.raises(InputError, match="slot 1 must be a whole number from 0 to 3"):
        envs.step([0, 4])
    with pytest.raises(InputError, match="other actions"):
        gym.make(PANDA, observation="view").set_state(
            gym.make(PANDA, observation="view", actions="moves").get_state()
        )
