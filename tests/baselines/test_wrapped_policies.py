"""Under any wrapper, the score is the maze's own account of the episode."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import MaxAndSkipObservation, StickyAction, TimeLimit, TransformObservation
from policies import follow_walls
from support import one_at_a_time

from panda_env.agents import Model
from panda_env.baselines import compare, record
from panda_env.render import scene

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
def test_out_on_the_last_step_of_a_time_limit_is_a_success(limit, ending):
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
    captions, caption = [], scene.caption
    monkeypatch.setattr(scene, "caption", lambda *at: captions.append(caption(*at)) or captions[-1])
    policy = Model("oracle", wrapper=wrap)
    row = compare(policy, seeds=[3], size=4).episodes[0]
    record(policy, maze_seed=3, size=4, out=tmp_path / "a.gif")
    ending = {"out": "out", "looped": "looped", "timed_out": "out of time"}[row.ending]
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
