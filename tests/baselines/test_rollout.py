"""However a policy is given and called, it plays the episodes of a plain loop."""

from unittest import mock

import gymnasium as gym
import numpy as np
import pygame
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from policies import BUILT_IN, MODELS, OWN, follow_walls, kind_of, plain_loop
from strategies import limits, recipes
from support import ROOM, one_at_a_time

from panda_env.agents import Model, make_agent
from panda_env.baselines import compare, dataset, play, record
from panda_env.baselines.evaluation import rollout
from panda_env.baselines.viewing.record import Explainer
from panda_env.engine.rules import PLAYING
from panda_env.engine.task import Task

tasks = st.builds(lambda recipe, limit: recipe | limit, recipes, limits)
maze_seeds = st.lists(st.integers(100, 199), min_size=6, max_size=6, unique=True)
pytestmark = pytest.mark.filterwarnings("ignore:.*on the layout of")


@pytest.fixture(scope="module", params=[*BUILT_IN, *OWN, *MODELS])
def kind(request, tmp_path_factory):
    return kind_of(request.param, tmp_path_factory.mktemp("policy"))


def agent_of(kind, env):
    return make_agent(
        kind.policy if isinstance(kind.policy, str | Model) else Model(kind.policy), env
    )


def by_act(agent, env, seeds):
    for seed in seeds:
        (observation, _), actions, is_over = env.reset(seed=seed), [], False
        agent.reset()
        while not is_over:
            actions.append(int(agent.act(observation)))
            observation, _, terminated, truncated, _ = env.step(actions[-1])
            is_over = terminated or truncated
        yield actions


def by_predict(agent, env, seeds, passes_state, start):
    """`start` says how the agent is told of a new episode."""
    state = None
    for seed in seeds:
        (observation, _), actions, is_over = env.reset(seed=seed), [], False
        if start == "reset()":
            agent.reset()
        if start == "no state":
            state = None
        while not is_over:
            flags = np.array([not actions]) if start == "flag" else None
            action, new = agent.predict(observation, state, flags)
            state = new if passes_state else None
            actions.append(int(action))
            observation, _, terminated, truncated, _ = env.step(action)
            is_over = terminated or truncated
        yield actions


def by_vector(agent, envs, seeds, passes_state, passes_flags):
    (observations, info), state, done = envs.reset(seed=0), None, np.ones(envs.num_envs, bool)
    mode, mazes = envs.metadata["autoreset_mode"].value, info["maze_seed"].copy()
    running, played = [[] for _ in done], {}
    is_idle = ~done
    while len(played) < len(seeds):
        actions, new = agent.predict(observations, state, done if passes_flags else None)
        state = new if passes_state else None
        observations, _, terminated, truncated, info = envs.step(actions)
        done = terminated | truncated
        for slot in np.flatnonzero(~is_idle):
            running[slot].append(int(actions[slot]))
            if done[slot]:
                assert played.setdefault(mazes[slot], running[slot]) == running[slot]
                running[slot] = []
        if mode == "Disabled" and done.any():
            observations, new = envs.reset(options={"reset_mask": done})
            info["maze_seed"] = np.where(done, new["maze_seed"], mazes)
        is_idle, mazes = done & (mode == "NextStep"), info["maze_seed"].copy()
    return [played[seed] for seed in seeds]


@settings(max_examples=3)
@given(task=tasks, seeds=maze_seeds)
def test_compare_scores_the_episodes_of_a_plain_loop(kind, task, seeds):
    infos = [plain_loop(kind, seed, **task)[1] for seed in seeds]
    expected = [(info["steps"], info["is_success"], info["fitness"]) for info in infos]
    with mock.patch.object(rollout, "_MAX_SLOTS", 4):
        for score in (compare, one_at_a_time):
            rows = score({"a": kind.policy}, seeds=seeds, **task).episodes
            assert [(row.steps, row.success, row.fitness) for row in rows] == expected


@settings(max_examples=2)
@given(task=tasks, seeds=maze_seeds)
def test_each_way_to_call_an_agent_plays_the_episodes_of_a_plain_loop(kind, task, seeds):
    seeds = seeds[:4]
    expected = [plain_loop(kind, seed, **task)[0] for seed in seeds]
    # A learner that has never seen a last action cannot tell a start without being told.
    assume(min(map(len, expected[:2])) > 1)
    task = task | {"observation": kind.observation}
    env = gym.make("PandaMaze-v0", **task)
    assert list(by_act(agent_of(kind, env), env, seeds)) == expected
    ways = [(state, start) for state in (True, False) for start in ("flag", "reset()", "nothing")]
    for way in (*ways, (True, "no state")):
        assert list(by_predict(agent_of(kind, env), env, seeds, *way)) == expected, way
    task |= {"maze_seeds": seeds, "order": "in_turn"}
    for mode in ("NextStep", "SameStep", "Disabled"):
        envs = gym.make_vec("PandaMaze-v0", 2, autoreset_mode=mode, **task)
        for way in ((True, True), (True, False), (False, True), (False, False)):
            assert by_vector(agent_of(kind, envs), envs, seeds, *way) == expected, (mode, way)


def test_a_mapping_agent_tells_a_start_also_after_an_episode_of_one_step():
    env = gym.make("PandaMaze-v0", mazes=[[[4, 5]], ROOM], order="in_turn")
    lengths = map(len, by_predict(make_agent("flood-fill", env), env, [0, None], True, "nothing"))
    assert list(lengths) == [1, compare("flood-fill", maze=ROOM).episodes[0].steps]


def test_record_and_play_show_the_episode_of_a_plain_loop(kind, tmp_path, monkeypatch):
    task, shown, frame = {"size": 3, "generator": "wilson", "max_steps": 14}, [], Explainer.frame

    def noting(scene, trials):
        (trial,) = trials
        if trial.outcome == PLAYING:
            return np.zeros((8, 8, 3), np.uint8)
        shown.append(list(trial.actions))
        if pygame.display.get_init():
            pygame.event.post(pygame.event.Event(pygame.QUIT))
        return frame(scene, trials)

    monkeypatch.setattr(Explainer, "frame", noting)
    monkeypatch.setattr("panda_env.baselines.viewing.play.FPS", 1000)
    record({"a": kind.policy}, maze_seed=101, out=tmp_path / "last.png", **task)
    play(kind.policy, maze_seed=101, **task)
    assert shown == [plain_loop(kind, 101, **task)[0]] * 2


@pytest.mark.slow  # each dataset starts a process
def test_a_dataset_holds_the_episodes_of_a_plain_loop(kind, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    task, seeds = {"size": 4, "generator": "wilson", "max_steps": 30}, [101, 102, 103]
    dataset(kind.policy, id="panda/kind-v0", seeds=seeds, **task)
    expected = [plain_loop(kind, seed, **task)[0] for seed in seeds]
    assert [
        episode.actions.tolist() for episode in minari.load_dataset("panda/kind-v0")
    ] == expected


def test_a_policy_is_called_once_for_each_scored_step(tmp_path):
    policy = mock.Mock(side_effect=follow_walls, spec=follow_walls)
    rows = compare({"a": policy}, seeds=range(100, 105), size=4, out=tmp_path).episodes
    assert (tmp_path / "failures.png").exists()
    assert policy.call_count == sum(row.steps for row in rows)
    policy.reset_mock()
    record({"a": policy}, maze_seed=100, size=4, out=tmp_path / "a.gif")
    assert policy.call_count == rows[0].steps


def test_a_batch_records_every_action_across_its_chunks(monkeypatch):
    monkeypatch.setattr("panda_env.agents.envs.vector._CHUNK_STEPS", 7)
    levels = [{"maze_seed": seed} for seed in range(100, 120)]
    runner = rollout.Runner("a", "wall-follower", Task.of({"size": 6}), levels[0])
    together = list(rollout.rollout(runner, levels))
    assert together == [next(rollout.rollout(runner, [level])) for level in levels]
    assert max(len(trajectory.actions) for trajectory in together) > 14
