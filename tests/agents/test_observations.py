"""Each agent gets what it needs to see, or a message that says what to pass."""

import gymnasium as gym
import numpy as np
import pygame
import pytest
from support import slow

from panda_env import InputError
from panda_env.agents import make_agent
from panda_env.baselines import compare, play, record
from panda_env.engine.observations import OBSERVATIONS
from panda_env.render.window import Window

SHOWN = [*OBSERVATIONS, ["crumbs", "view"]]


class Watcher:
    def __init__(self, observation):
        self.observation, self.seen = observation, []

    def reset(self):
        pass

    def act(self, observation):
        self.seen.append(observation)
        return 1


@pytest.mark.parametrize("observation", SHOWN, ids=str)
@pytest.mark.parametrize("is_named_by_agent", [True, slow(False)])
def test_compare_record_and_play_show_any_observation(
    observation, is_named_by_agent, tmp_path, monkeypatch
):
    task = {"size": 3, "view_size": 3, "max_steps": 2}
    if observation == "image":
        task = {"maze": ">..\n..G", "view_size": 3, "max_steps": 2}
    space = gym.make("PandaMaze-v0", observation=observation, **task).observation_space
    watcher = Watcher(observation)
    policy = watcher if is_named_by_agent else watcher.act
    task["observation"] = "pose" if is_named_by_agent else observation
    show = Window.show

    def show_until_the_end(window, frame):
        if len(watcher.seen) == 6:
            pygame.event.post(pygame.event.Event(pygame.QUIT))
        return show(window, frame)

    monkeypatch.setattr(Window, "show", show_until_the_end)
    compare(policy, seeds=None if "maze" in task else [1], **task)
    record(policy, out=tmp_path / "last.png", **task)
    play(policy, **task)
    assert len(watcher.seen) == 6
    assert all(space.contains(seen) for seen in watcher.seen)


def test_make_agent_refuses_a_further_value_that_is_not_the_trials():
    timed = gym.wrappers.TimeAwareObservation(gym.make("PandaMaze-v0", observation="crumbs"))
    with pytest.raises(InputError, match="mark of a later trial"):
        make_agent("tremaux", timed)


@pytest.mark.parametrize("make", [gym.make, lambda name, **task: gym.make_vec(name, 2, **task)])
@pytest.mark.parametrize(
    ("name", "shown", "needed"), [("tremaux", "sensors", "crumbs"), ("explorer", "view", "sensors")]
)
def test_make_agent_refuses_an_environment_that_shows_something_else(make, name, shown, needed):
    with pytest.raises(InputError, match=f'observation="{needed}"'):
        make_agent(name, make("PandaMaze-v0", observation=shown))


@pytest.mark.parametrize("name", ["neat", "explorer", "flood-fill", "wall-follower", "tremaux"])
def test_the_whole_result_of_reset_is_no_observation(name):
    env = gym.make("PandaMaze-v0", observation="crumbs" if name == "tremaux" else "sensors")
    agent, pair = make_agent(name, env), env.reset()
    agent.reset()
    for method in (agent.act, agent.predict):
        with pytest.raises(InputError, match=r"obs, info = env.reset\(\)"):
            method(pair)


@pytest.mark.parametrize(("name", "questions"), [("oracle", []), ("flood-fill", ["maze"])])
def test_a_vector_environment_is_asked_once_a_step_at_most(name, questions, monkeypatch):
    envs = gym.make_vec("PandaMaze-v0", 16)
    agent, asked, call = make_agent(name, envs), [], envs.call
    monkeypatch.setattr(envs, "call", lambda name: asked.append(name) or call(name))
    (observations, _), state = envs.reset(seed=1), None
    for _ in range(5):
        actions, state = agent.predict(observations, state, np.ones(16, bool))
        observations, _ = envs.reset()
    assert asked == questions * 5
    assert actions.shape == (16,)


def test_a_state_that_is_handed_back_is_the_callers_own():
    env = gym.make("PandaMaze-v0")
    agent, (observation, _) = make_agent("neat-recurrent", env), env.reset(seed=1)
    first = agent.predict(observation, agent.predict(observation)[1])[1]
    assert agent.predict(observation)[1] is not first
    with pytest.raises(InputError, match="returned for 2 observations"):
        agent.predict(np.stack([observation] * 2), first)
