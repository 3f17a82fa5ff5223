"""The JAX environment, played against the plain rules. Each test compiles little."""

import re

import gymnasium as gym
import numpy as np
import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, run_python, slow

from panda_env import InputError, Maze, generate
from panda_env.engine import reference as plain
from panda_env.engine.reference import Episode, move
from panda_env.registration import TASKS

jax = pytest.importorskip("jax")

from panda_env.jax import make  # noqa: E402

FRAME = (6, 7)
KEY = jax.random.PRNGKey(0)
KEYS = np.asarray(jax.random.split(KEY, 4000))


def expected_observation(episode, task):
    each = {
        "sensors": lambda: plain.sensors(episode),
        "crumbs": lambda: plain.crumbs(episode),
        "view": lambda: plain.view(episode, task["view_size"], task["see_through"]),
        "pose": lambda: plain.pose(episode, FRAME),
        "image": lambda: plain.image(episode, task["view_size"]),
        "direction": lambda: plain.direction(episode),
    }
    names = task["observation"]
    return each[names]() if isinstance(names, str) else {name: each[name]() for name in names}


def assert_close(actual, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 0, 3e-7), actual, expected)


def best_action(episode):
    maze, pose = episode.maze, episode.poses[-1]
    moves = [move(maze, pose, action) for action in range(3)]
    return np.argmin([0 if is_out else maze.actions_to_go[after] for after, is_out in moves])


@pytest.mark.parametrize(
    "task",
    [
        {"reward": "shaped", "max_visits": 4, "observation": "sensors"},
        slow({"reward": "sparse", "max_visits": 1, "observation": ["pose", "sensors"]}),
        slow({"reward": "efficiency", "max_visits": None, "observation": "crumbs"}),
        {"reward": "minigrid", "max_visits": None, "observation": ["direction", "image"]}
        | {"view_size": 5},
        {"reward": "goal", "max_visits": 254, "observation": "view", "see_through": True}
        | {"view_size": 3},
        slow(
            {"reward": "steps", "max_visits": 2, "observation": ["crumbs", "view"]}
            | {"view_size": 7, "see_through": False}
        ),
    ],
    ids=lambda task: task["reward"],
)
def test_it_plays_the_reference(task):
    endings, entries = set(), strategies.recipes | strategies.given_mazes
    if "image" in task["observation"]:
        entries = strategies.block_recipes | strategies.block_mazes

    @settings(max_examples=15)
    @given(
        st.lists(entries, min_size=3, max_size=3),
        st.none() | st.integers(1, 40),
        st.integers(0, 99),
    )
    def play(entries, max_steps, seed):
        mix = [
            each if isinstance(each, Maze) else each | {"maze_seeds": [seed]} for each in entries
        ]
        mazes = [
            each if isinstance(each, Maze) else generate(seed=seed, **each) for each in entries
        ]
        env, params = make(mazes=mix, max_size=FRAME, max_steps=max_steps, **task)
        rules = task["reward"], max_steps, task["max_visits"]
        random, index = np.random.default_rng(seed), seed % 3
        (observation, state), episode = env.reset_to(index, params), Episode(mazes[index], *rules)
        for key in KEYS[seed:][:60]:
            assert_close(observation, expected_observation(episode, task))
            action = int(best_action(episode) if random.random() < 0.4 else random.integers(3))
            observation, state, *outcome, info = env.step(key, state, action, params)
            reward, terminated, truncated = episode.step(action)
            assert_close(outcome, [reward, terminated, truncated])
            expected = {
                "maze_index": index,
                "min_actions": episode.maze.min_actions,
                "steps": len(episode.actions),
                "fitness": episode.fitness(),
                "is_success": episode.ending == "out",
                "discount": not terminated,
                "terminated": terminated,
                "truncated": truncated,
                "final_observation": expected_observation(episode, task),
            }
            assert_close(info, expected)
            if episode.ending:
                endings.add(episode.ending)
                index = int(state.panda.maze)
                episode = Episode(mazes[index], *rules)

    play()
    assert endings == {"out", "timed_out"} | (
        {"looped"} if task["max_visits"] in (1, 2, 4) else set()
    )


@pytest.mark.parametrize(
    ("variants", "observation"),
    [
        ({"trials": 3, "slip": 0.3}, ["crumbs", "view"]),
        slow({"trials": 2}, "sensors"),
        slow({"actions": "moves", "trials": 2, "slip": 0.2}, ["pose", "view"]),
    ],
    ids=str,
)
def test_it_plays_the_variants_of_the_reference(variants, observation):
    """Its slips come from the key, so the reference is told what was played."""
    rules = {"reward": "efficiency", "max_steps": 20, "max_visits": 3}
    task, slips = {"observation": observation, "view_size": 3, "see_through": True}, []

    @settings(max_examples=12)
    @given(strategies.given_mazes, st.integers(0, 99))
    def play(maze, seed):
        env, params = make(maze=maze, max_size=FRAME, **task, **rules, **variants)
        (shown, state), random, episode = env.reset(KEY, params), np.random.default_rng(seed), None
        for key in KEYS[100 * (seed % 39) :][:90]:
            if episode is None or episode.ending:
                episode = Episode(maze, **rules, **variants | {"slip": 0})
            assert_close(shown, expected_observation(episode, task))
            action = int(random.integers(env.num_actions))
            shown, state, *outcome, info = env.step(key, state, action, params)
            assert_close(
                outcome, list(episode.step(played := int(info.get("played_action", action))))
            )
            expected = episode.result | {"min_actions": episode.min_actions}
            assert_close(
                {"played_action": played} | {k: info[k] for k in expected if k in info}, expected
            )
            assert_close(info["final_observation"], expected_observation(episode, task))
            slips.append((played != action) / (1 - 1 / env.num_actions))

    play()
    assert np.mean(slips) == pytest.approx(variants.get("slip", 0), abs=0.06)


def test_a_batch_under_scan_plays_as_single_steps_do_and_other_mazes_compile_nothing():
    env, params = make(size=4, maze_seeds=range(8), observation="crumbs")
    keys, actions = KEYS[:200].reshape(40, 5, 2), np.random.default_rng(0).integers(3, size=(40, 5))
    traced = []

    @jax.jit
    def rollout(params):
        def step(state, inputs):
            _, state, *_ = played = jax.vmap(env.step, (0, 0, 0, None))(
                inputs[0], state, inputs[1], params
            )
            return state, played

        traced.append(params)
        _, state = jax.vmap(env.reset, (0, None))(KEYS[-5:], params)
        return jax.lax.scan(step, state, (keys, actions))[1]

    rollout(params)
    _, other = make(
        "PandaMaze-Braided-v0", size=4, maze_seeds="11-18", weights=range(8), max_steps=9
    )
    batch, (_, state) = jax.device_get(rollout(other)), env.reset(KEYS[-1], other)
    assert len(traced) == 1
    assert batch[4][8, 4] or batch[3][:9, 4].any()
    for time in range(40):
        _, state, *_ = played = env.step(keys[time, 4], state, actions[time, 4], other)
        assert_close(played, jax.tree.map(lambda leaf, time=time: leaf[time, 4], batch))


MIX = [{"size": 3, "maze_seeds": [1, 2, 3]}, generate(2)]


@pytest.mark.parametrize(
    ("task", "odds"),
    [
        ({"size": 3, "maze_seeds": range(4)}, [1, 1, 1, 1]),
        ({"size": 3, "maze_seeds": range(4), "weights": [0, 1e308, 5e307, 0]}, [0, 4, 2, 0]),
        ({"mazes": MIX}, [1, 1, 1, 3]),
        ({"mazes": MIX, "weights": [6, 1]}, [2, 2, 2, 1]),
    ],
)
def test_mazes_are_drawn_by_their_odds(task, odds):
    env, params = make(**task)
    alike = jax.vmap(jax.random.key)(np.arange(0, 32_000, 8))  # harder to spread than split keys
    _, state = jax.vmap(env.reset, (0, None))(alike, params)
    shares = np.bincount(state.panda.maze, minlength=4) / len(alike)
    assert shares == pytest.approx(np.divide(odds, sum(odds)), rel=0.1)


@pytest.mark.parametrize("name", TASKS)
def test_an_id_has_the_mazes_and_spaces_of_gymnasium(name):
    seeds = {} if "maze_seeds" in TASKS[name] else {"maze_seeds": [2**53 - 1]}
    (env, params), theirs = make(name, **seeds), gym.make(name, **seeds)
    observation, _ = env.reset_to(0)
    assert_close(observation, theirs.reset()[0])
    walls = np.asarray(params.cells)[0, :, :, None] >> np.arange(4) & 1
    np.testing.assert_equal(walls, theirs.maze.walls)
    assert params.max_steps_in_episode == theirs.max_steps
    space = env.observation_space(params)
    shown = jax.tree.map(lambda part: (part.shape, part.dtype), (observation, space.sample(KEY)))
    assert shown[0] == shown[1]
    assert space.contains(observation)
    assert make(f"panda_env:{name}", maze=generate(3, 1, "blocks"))[1].cells.shape == (1, 3, 3)


def test_the_spaces_hold_their_samples():
    env, params = make(maze_seeds=[1], observation=["sensors", "pose"])
    space, actions = env.observation_space(params), env.action_space(params)
    sample = space.sample(KEY)
    assert space.contains(sample)
    assert not space.contains(sample | {"pose": 400})
    assert not space.contains(sample | {"sensors": np.full(8, -0.5)})
    assert set(jax.vmap(actions.sample)(KEYS).tolist()) == {0, 1, 2}


def test_a_bad_action_or_index_is_refused_unless_it_is_traced():
    env, params = make(maze_seeds=[1])
    start, state = env.reset_to(0)
    for action, cause in ((3, "from 0 to 2"), (0.5, "whole number"), (np.zeros(2, int), "vmap")):
        with pytest.raises(InputError, match=cause):
            env.step(KEY, state, action)
    with pytest.raises(InputError, match="whole number"):
        jax.jit(env.step)(KEY, state, 0.5)
    with pytest.raises(InputError, match="`index`"):
        env.reset_to(1)
    assert_close(jax.jit(env.reset_to)(5)[0], start)
    step, short = jax.jit(env.step), params.replace(max_steps_in_episode=1)
    for action in (-1, 3):
        *_, info = step(KEY, state, action, short)
        assert_close(info["final_observation"], start)
        assert (info["steps"], info["truncated"]) == (1, True)


@pytest.mark.parametrize(
    ("task", "advice"),
    [
        ({}, "pass `maze_seeds`, such as"),
        ({"mazes": [generate(3), {"size": 4}]}, r"pass `maze_seeds` in mazes\[1\]"),
        ({"maze_seeds": range(10**12)}, "pass at most 3,976,821 `maze_seeds`"),
        ({"maze_seeds": [1], "observation": ["view", "map"]}, "`observation` 'map'"),
        ({"maze_seeds": [1], "order": "in_turn"}, "`order`.*`reset_to`"),
        ({"maze_seeds": [1], "max_size": 9}, r"`max_size`.*need \(10, 10\)"),
        ({"env_id": "PandaMaze"}, "choose from PandaMaze-v0"),
    ],
)
def test_a_task_that_cannot_be_played_says_what_to_pass(task, advice):
    with pytest.raises(InputError, match=advice):
        make(**task)


@pytest.mark.slow
def test_the_manuals_way_to_use_two_cores_plays_the_same_episodes():
    page = (ROOT / "docs/jax.md").read_text(encoding="utf-8")
    example, advice = re.findall(r"```py(?:thon)?\n(.*?)```", page, re.DOTALL)[:2]
    devices, rest = advice.split("\n", 1)
    check = """
found = play_all(jax.random.split(jax.random.key(0), 256))
print(len(found[0].devices()), (found[0] == ended).all(), jax.numpy.allclose(found[1], fitness))
"""
    code = f"import jax\n{devices}\n{example}params = validation\n{rest}{check}"
    assert run_python(code).splitlines()[-1] == "2 True True"
