"""Under any wrapper, the score is the innermost environment's record of the episode."""

import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import MaxAndSkipObservation, StickyAction, TimeLimit, TransformObservation
from policies import follow_walls
from support import one_at_a_time

from panda_env import InputError, generate
from panda_env.agents import Model
from panda_env.baselines import compare, record
from panda_env.baselines.viewing import record as recording

SEEDS = range(100, 140)


class EndsAfter(gym.Wrapper):
    def __init__(self, env, steps, info):
        super().__init__(env)
        self.steps, self.info = steps, info

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        if info["steps"] == self.steps:
            return observation, reward, True, False, info | self.info
        return observation, reward, terminated, truncated, info


class TurnsAndWalks(gym.Wrapper):
    """A turn comes with a step forward."""

    def step(self, action):
        result = self.env.step(action)
        return self.env.step(0) if action and not any(result[2:4]) else result


def test_sticky_actions_give_the_rows_of_a_plain_loop_each_time():
    def wrap(env):
        return StickyAction(env, 0.25)

    expected = []
    for seed in SEEDS:
        env = wrap(gym.make("PandaMaze-v0", size=4))
        (observation, info), flags = env.reset(seed=seed), [False]
        while not any(flags):
            observation, _, *flags, info = env.step(follow_walls(observation))
        expected.append((info["steps"], info["fitness"]))
    policy = Model(follow_walls, batched=True, wrapper=wrap)
    for score in (compare, compare, one_at_a_time):
        rows = score(policy, seeds=SEEDS, size=4).episodes
        assert [(row.steps, row.fitness) for row in rows] == expected


@pytest.mark.parametrize(("limit", "ending"), [(93, "out"), (92, "timed_out")])
def test_the_exit_on_the_last_step_of_a_time_limit_is_a_success(limit, ending):
    policy = Model("oracle", wrapper=lambda env: TimeLimit(env, limit))
    for seeds in ([1], [1, 2]):
        row = compare(policy, seeds=seeds).episodes[0]
        assert (row.steps, row.ending, row.success) == (limit, ending, ending == "out")


@pytest.mark.parametrize("claims", [{}, {"is_success": True, "fitness": 2.0, "steps": 1}])
def test_an_episode_that_a_wrapper_ends_is_a_failure_of_its_own_kind(claims):
    policy = Model("oracle", wrapper=lambda env: EndsAfter(env, 66, claims))
    table = compare({"a": policy}, seeds=[1, 2], max_visits=None)
    assert [(row.steps, row.ending) for row in table.episodes] == [
        (66, "ended_by_wrapper"),
        (65, "out"),
    ]
    assert table.episodes[0].fitness < 1
    row = table["a"]
    assert (row["mean_efficiency"], row["ended_by_wrapper"], row["looped"]) == (0.5, 1, 0)
    assert "ended by a wrapper" in table.to_markdown()


@pytest.mark.parametrize("wrap", [TurnsAndWalks, lambda env: MaxAndSkipObservation(env, 2)])
def test_a_caption_counts_the_actions_that_compare_counts(wrap, tmp_path, monkeypatch):
    captions, caption = [], recording.caption
    monkeypatch.setattr(
        recording, "caption", lambda *at: captions.append(caption(*at)) or captions[-1]
    )
    policy = Model("oracle", wrapper=wrap)
    row = compare(policy, seeds=[3], size=4).episodes[0]
    record(policy, maze_seed=3, size=4, out=tmp_path / "a.gif")
    ending = {"out": "solved", "looped": "looped", "timed_out": "timed out"}[row.ending]
    assert captions[-1] == f"{row.steps} actions · minimum {row.min_actions} · {ending}"
    assert not row.success or row.steps >= row.min_actions


@pytest.mark.parametrize("noise", [1e-6, -1e-6])
@pytest.mark.parametrize(
    "name",
    ["flood-fill", "explorer", "tremaux", "turn-counter", "wall-follower", "wall-follower-right"],
)
def test_a_little_noise_on_the_sensors_leaves_the_classic_agents_as_they_were(name, noise):
    def noisy(env):
        shift = np.float32(noise)
        return TransformObservation(env, lambda values: values + shift, env.observation_space)

    task = {"seeds": SEEDS[:10], "size": 6, "generator": "wilson", "braid": 0.3}
    rows = compare({"a": Model(name, wrapper=noisy)}, **task).episodes
    assert rows == compare({"a": name}, **task).episodes
    assert any(row.success for row in rows)


def test_a_wrapper_can_neither_choose_the_maze_nor_hold_the_clock():
    class Meddles(gym.Wrapper):
        def reset(self, seed=None, options=None):
            self.unwrapped.set_task(size=2)
            return self.env.reset(seed=5)

    class Swallows(gym.Wrapper):
        def step(self, action):
            return np.zeros(8, np.float32), 0.0, False, False, {}

    rows = compare(Model("oracle", wrapper=Meddles), seeds=[1, 2]).episodes
    assert [(row.maze_seed, row.steps) for row in rows] == [(1, 93), (2, 65)]
    (row,) = compare(Model("oracle", wrapper=Swallows), seeds=[1]).episodes
    assert (row.steps, row.ending) == (0, "timed_out")


class Slips(gym.ActionWrapper):
    """Now and then it plays a left turn. `draws` makes its source of noise for an environment."""

    def __init__(self, env, draws, firsts):
        super().__init__(env)
        self.draw, self.firsts = draws(env), firsts

    def action(self, action):
        draw = self.draw()
        if self.unwrapped.elapsed_steps == 0:
            self.firsts.append(draw)
        return 1 if draw < 0.1 else action


def in_a_closure(env):
    generator = np.random.default_rng(0)
    return lambda: generator.random()


NOISES = {
    "np_random": lambda env: lambda: env.np_random.random(),
    "generator": lambda env: np.random.default_rng(0).random,
    "unseeded generator": lambda env: np.random.default_rng().random,
    "closure": in_a_closure,
    "random state": lambda env: np.random.RandomState(0).rand,
    "python": lambda env: random.Random(0).random,
    "space": lambda env: gym.spaces.Box(0, 1, (), float, seed=0).sample,
    "global numpy": lambda env: np.random.rand,
    "global python": lambda env: random.random,
}


@pytest.mark.parametrize("is_given", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_each_maze_gets_noise_of_its_own_and_the_same_each_time(noise, is_given):
    def scored(score, seeds=SEEDS[:12]):
        firsts, task = [], {"seeds": seeds, "size": 5}
        if is_given:
            task = {"mazes": [generate(size=5, seed=seed) for seed in seeds]}
        policy = Model(
            follow_walls, batched=True, wrapper=lambda e: Slips(e, NOISES[noise], firsts)
        )
        steps = [row.steps for row in score(policy, **task).episodes]
        return steps, [float(draw) for draw in firsts]

    before = random.getstate(), np.random.get_state()
    steps, firsts = scored(compare)
    assert len(set(firsts)) == 12
    assert (steps, firsts) == scored(compare) == scored(one_at_a_time)
    assert scored(compare, SEEDS[5:6]) == (steps[5:6], firsts[5:6])
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)


def test_a_generator_that_outlives_the_wrappers_is_not_seeded():
    generator, firsts = np.random.default_rng(0), []
    policy = Model("oracle", wrapper=lambda env: Slips(env, lambda _: generator.random, firsts))
    compare(policy, seeds=[1, 2], max_steps=1)
    assert firsts == np.random.default_rng(0).random(2).tolist()


@pytest.mark.parametrize("policy", ["random", Model(lambda _: [1 / 3] * 3, sample=True)])
def test_a_policy_draws_otherwise_in_each_given_maze(policy):
    corridors = [[[4, *[0] * length, 5]] for length in range(30, 60)]
    rows = compare(policy, mazes=corridors, max_visits=2).episodes
    assert len({row.steps for row in rows}) > 3
    assert compare(policy, maze=corridors[7], max_visits=2).episodes[0] == rows[7]
    again = compare(policy, mazes=[corridors[7]] * 30, max_visits=2).episodes
    assert len({row.steps for row in again}) > 3


def test_a_wrapper_that_resets_until_it_likes_the_maze_is_refused():
    class Picks(gym.Wrapper):
        def reset(self, **arguments):
            while (first := self.env.reset())[1]["min_actions"] > 70:
                pass
            return first

    with pytest.raises(InputError, match=r"on maze 1: .*cannot choose the mazes.*wrapper="):
        compare(Model("oracle", wrapper=Picks), seeds=[2, 1])


def test_a_wrapper_needs_to_take_no_options_and_may_read_the_maze_index():
    class Logs(gym.Wrapper):
        def reset(self, seed=None):
            observation, info = self.env.reset(seed=seed)
            assert info["maze_index"] == -1
            return observation, info

    assert compare(Model("oracle", wrapper=Logs), seeds=[1]).episodes[0].steps == 93


def test_a_wrapper_sees_the_reward_that_the_model_names():
    rewards = set()

    def wrap(env):
        return gym.wrappers.TransformReward(env, lambda reward: rewards.add(reward) or reward)

    compare(Model("oracle", wrapper=wrap, reward="steps"), seeds=[1])
    assert rewards == {-1}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*on the layout of")
@pytest.mark.parametrize(("shift", "success_rate"), [(0, 1), (1e-6, 0.288), (-1e-6, 1)])
def test_neat_sure_rests_on_exact_ties(shift, success_rate):
    """docs/results.md gives these figures."""
    offset = np.float32([0] * 6 + [shift] * 2)

    def shifted(env):
        return TransformObservation(env, lambda values: values + offset, env.observation_space)

    table = compare(Model("neat-sure", wrapper=shifted), seeds="validation")
    assert table[0]["success_rate"] == success_rate
