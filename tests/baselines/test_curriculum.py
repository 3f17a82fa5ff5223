"""Robust PLR and ACCEL as curricula of PPO."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from support import DATA, ROOM, slow, timeless_bytes
from variant_wrappers import Hinted

from panda_env import InputError, generate
from panda_env.agents import Model
from panda_env.baselines import compare, train_ppo
from panda_env.baselines.experiments.ppo_settings import PpoOptions, PpoSettings
from panda_env.engine.task import Task
from panda_env.mazes.maze import maze_from_dict
from panda_env.registration import TASKS

torch = pytest.importorskip("torch", "2.13")

from panda_env.baselines.experiments.curriculum import Curriculum, LevelBuffer  # noqa: E402
from panda_env.baselines.experiments.recurrent_ppo import PPO, Config  # noqa: E402

BLOCKS = TASKS["PandaMaze-Blocks-v0"] | {"size": 5, "max_steps": 10}
TINY = {"n_envs": 8, "n_steps": 8, "batch_size": 32, "hidden_size": 8, "encoder_size": 7}
TINY |= {"level_buffer_size": 12, "replay_prob": 0.5}
LEVELS = [generate(5, seed, "blocks") for seed in range(5)]


def test_the_buffer_keeps_the_lowest_returns_and_of_failures_the_least_promising():
    buffer = LevelBuffer(Config(level_buffer_size=3))
    episodes = [(0.9, 0.1), (0.0, 0.8), (0.5, 0.9), (0.0, 0.2), (0.6, 0.0)]
    for level, episode in zip(LEVELS, episodes, strict=True):
        buffer.update(level, *episode)
    assert [buffer.levels[at] for at in buffer.ranking()] == [LEVELS[3], LEVELS[1], LEVELS[2]]


def test_max_mc_is_a_levels_best_return_less_the_expected_one():
    buffer = LevelBuffer(Config(level_buffer_size=3, level_score="max_mc"))
    for level, expected in zip(LEVELS, (0.5, 0.1, 0.7, 0.9, 0.3), strict=True):
        buffer.update(level, 1.0, expected)
    assert [buffer.levels[at] for at in buffer.ranking()] == [LEVELS[1], LEVELS[4], LEVELS[0]]
    buffer.update(LEVELS[0], 0.0, 0.05)  # a failure in a level that it has solved before
    assert (len(buffer.levels), buffer.scores.max()) == (3, 0.95)


def test_levels_are_drawn_by_rank_and_by_staleness():
    buffer = LevelBuffer(Config(level_score="max_mc", temperature=0.5, staleness_coef=0.25))
    for level, score in zip(LEVELS, (0.2, 0.9, 0.5), strict=False):
        buffer.update(level, score, 0.0)
    by_rank = np.array([1 / 9, 1, 1 / 4]) / (1 / 9 + 1 + 1 / 4)
    assert buffer.probabilities() == pytest.approx(0.75 * by_rank + 0.25 / 3)
    first, _ = buffer.sample(np.random.default_rng(0), 2, replays=1)
    by_age = np.array([1 if level == first else 2 for level in LEVELS[:3]]) / 5
    assert buffer.probabilities() == pytest.approx(0.75 * by_rank + 0.25 * by_age)


def test_an_episode_is_scored_by_what_the_critic_expected_of_all_of_it():
    config = Config(n_envs=2, replay_prob=0.5, level_score="max_mc")
    teacher = Curriculum("plr", config, Task.of(BLOCKS), np.random.default_rng(0))
    steps = [(9, 9, False, False), (0.5, 0.25, True, False), (0.125, 0.75, True, True)]
    for step in steps:  # the first is an autoreset
        teacher.record(*(np.array([each, type(each)()]) for each in step))
    assert teacher.buffer.levels == teacher.levels[:1]
    assert teacher.buffer.scores[0] == 1 - (0.5 + (0.25 + 0.125)) / 2


@pytest.mark.parametrize("kind", ["plr", "accel"])
def test_replays_come_from_the_buffer_and_only_accel_mutates(kind):
    config = Config(n_envs=200, replay_prob=0.5, num_edits=1, edit_prob=0.8)
    task = Task.of({"generator": "blocks", "maze_seeds": [1, 2]})
    teacher = Curriculum(kind, config, task, np.random.default_rng(0))
    teacher.buffer.update(kept := generate(9, 7, "blocks"), 1.0, 0.0)
    levels = list(teacher.next_levels(np.ones(200, bool)).values())
    assert levels[:100] == [kept] * 100
    new = [level for level in levels[100:] if level.shape != kept.shape]
    assert set(new) == {generate(10, seed, "blocks") for seed in (1, 2)}
    assert len(new) == (100 if kind == "plr" else pytest.approx(20, abs=10))
    assert all(np.sum(each.blocked != kept.blocked) <= 1 for each in {*levels} - {*new})


def test_each_environment_plays_its_level_and_only_replays_are_trained_on():
    config, seen = Config(**TINY | {"n_epochs": 2, "replay_prob": 0.7}), []
    ppo = PPO(config, Task.of(BLOCKS), 1, curriculum="accel")
    for iteration in range(6):
        ppo.learn(iteration, 6)
        assert list(ppo.envs._envs.get_attr("maze")) == ppo.curriculum.levels
    for envs in ppo._minibatches():
        seen += np.arange(8)[envs].tolist()
    assert sorted(seen) == sorted([*range(6)] * 2)


@pytest.mark.parametrize(
    ("kind", "task"),
    [
        ("accel", BLOCKS),
        ("plr", {"mazes": [ROOM, {"size": 3}], "observation": "pose", "slip": 0.2, "max_steps": 9}),
        slow("accel", {"size": 3, "task_wrapper": Hinted, "trials": 2, "max_steps": 5}),
        slow("accel", {"maze": ROOM, "actions": "moves", "observation": "view"}),
        slow("plr", {"size": 4, "train_seeds": "1-3", "observation": "crumbs"}),
    ],
)
def test_a_run_on_any_task_resumes_to_the_same_result(kind, task, tmp_path):
    options = {"curriculum": kind, "steps": 9 * 64, "config": TINY, **task}
    train_ppo(tmp_path / "whole", **options)
    train_ppo(tmp_path / "parts", on_iteration=lambda it: it.row["iteration"] == 4, **options)
    run = train_ppo(tmp_path / "parts", resume=True, task_wrapper=task.get("task_wrapper"))
    assert run.metadata["panda_maze"]["curriculum"] == kind
    for name in ("champion.npz", "history.csv", "checkpoint.json", "levels.png"):
        assert timeless_bytes(tmp_path / "whole" / name) == timeless_bytes(
            tmp_path / "parts" / name
        )
    assert Image.open(tmp_path / "whole/levels.png").width == 6 * 260


def test_the_noted_levels_stay_few_and_reach_from_the_first_iteration_to_the_last():
    teacher = Curriculum("plr", Config(n_envs=2), Task.of(BLOCKS), np.random.default_rng(0))
    for iteration in range(1, 1002):
        teacher.note_hardest(iteration)
    assert list(teacher.hardest) == [1, *range(64, 1001, 64), 1001]


def test_a_run_in_which_no_episode_ended_has_no_levels_to_picture(tmp_path):
    train_ppo(tmp_path, curriculum="plr", steps=1, config=TINY, size=9, max_visits=None)
    assert [each.name for each in tmp_path.glob("l*.png")] == ["losses.png"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"curriculum": "paired"}, "choose from plr, accel"),
        ({"config": {"temperature": 0.1}}, 'temperature needs a curriculum.*"plr"'),
        ({"curriculum": "plr", "config": {"num_edits": 2}}, 'num_edits needs.*"accel"'),
        ({"curriculum": "plr", "config": {"replay_prob": 1}}, "some that try new levels"),
        ({"curriculum": "plr", "config": {"level_score": "l1"}}, "one of max_mc, return"),
        ({"curriculum": "plr", "config": {"n_envs": 1}}, "needs some that do"),
        ({"curriculum": "accel", "size": 300}, "lower level_buffer_size"),
        ({"observation": "image"}, "thin walls"),
        ({"maze": generate(13, 1_000_002, "blocks")}, "1,000,002 is a test maze"),
    ],
)
def test_bad_settings_are_refused_before_any_file_is_written(options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train_ppo(tmp_path / "run", steps=1, **options)
    assert not list(tmp_path.glob("run/*"))


def test_minigrids_reward_has_defaults_of_its_own():
    def config(**task):
        return PpoSettings.new(PpoOptions(config={"n_envs": 4}, task=task)).config

    assert config() == Config(n_envs=4)
    assert (config(**BLOCKS).ent_coef, config(**BLOCKS).n_envs) == (0.015, 4)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(DATA / "formats/run-3-ppo-accel", tmp_path / "run")


def test_a_stored_run_resumes_with_its_own_curriculum(stored):
    with pytest.raises(InputError, match="its curriculum is accel, not plr"):
        train_ppo(stored, resume=True, curriculum="plr")
    before = (stored / "history.csv").read_bytes()
    assert len(train_ppo(stored, resume=True, steps=4 * 64).history) == 4
    assert (stored / "history.csv").read_bytes().startswith(before)


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.clear(),
        lambda state: state["levels"].pop(),
        lambda state: state["records"].pop(),
        lambda state: state["buffer"].clear() or state["records"].clear(),
        lambda state: state["buffer"][0].update(rows=["#####"] * 5),
        lambda state: state.update(draws=0),
    ],
)
def test_a_damaged_curriculum_is_refused(stored, damage):
    checkpoint = json.loads((stored / "checkpoint.json").read_text())
    damage(checkpoint["curriculum"])
    (stored / "checkpoint.json").write_text(json.dumps(checkpoint))
    with pytest.raises(InputError, match="is damaged"):
        train_ppo(stored, resume=True, steps=4 * 64)


def test_sampled_actions_follow_the_networks_probabilities(stored, cli):
    agent = train_ppo(stored, resume=True).champion
    arrays = agent.arrays() | {"actions_bias": np.log([0.2, 0.5, 0.3])}
    arrays["actions_weight"] *= 0
    type(agent)(arrays, agent.metadata).save(path := stored / "fixed.npz")
    task = {"mazes": [">G\n.."] * 2000, "max_steps": 1}
    greedy, sampled = compare([path, Model(path, sample=True)], **task)
    assert (greedy["success_rate"], sampled["success_rate"]) == (0, pytest.approx(0.2, abs=0.03))
    printed = cli("compare", path, "--sample", "--generator", "blocks", "--size", 2, "--json")[1]
    again = compare(Model(path, sample=True), generator="blocks", size=2)
    assert json.loads(printed)[0]["mean_fitness"] == again[0]["mean_fitness"]


@pytest.mark.slow
def test_a_sweep_over_curricula_on_the_command_line(tmp_path, cli):
    flags = "--generator blocks --size 5 --observation image,direction --steps 1k --set n_envs=8"
    arguments = "--algorithm ppo --runs 1 --vary curriculum=none,accel"
    assert cli("study", "--out", tmp_path, *flags.split(), *arguments.split())[0] == 0
    pictured = [path.parts[-3] for path in tmp_path.glob("*/seed-1/levels.png")]
    assert pictured == ["curriculum-accel"]


@pytest.mark.slow
def test_accel_learns_and_makes_its_levels_harder(tmp_path):
    task = {"generator": "blocks", "size": 7, "max_steps": 60, "max_visits": None}
    config = {"n_envs": 128, "n_steps": 32, "batch_size": 1024, "hidden_size": 32}
    config |= {"level_buffer_size": 300, "validate_every": 1000}
    run = train_ppo(tmp_path, curriculum="accel", steps=600_000, config=config, **BLOCKS | task)
    assert run.history[0]["validation_success"] < 0.5 < 0.8 < run.history[-1]["validation_success"]
    kept = json.loads((tmp_path / "checkpoint.json").read_text())["curriculum"]["buffer"]
    usual = np.mean([generate(7, seed, "blocks").min_actions for seed in range(300)])
    assert np.mean([maze_from_dict(level).min_actions for level in kept]) > 1.3 * usual
