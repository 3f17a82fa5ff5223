"""`compare`, `record` and `play` with trials, moves, slip and a task wrapper."""

import csv
import json

import gymnasium as gym
import numpy as np
import pytest
import variant_wrappers as wrappers
from PIL import Image, ImageSequence
from support import one_at_a_time, slow

from panda_env import InputError, generate
from panda_env.agents import Model, make_agent
from panda_env.agents.registry import AGENT_NAMES
from panda_env.baselines import compare, play, record
from panda_env.baselines.viewing import record as recording
from panda_env.render import theme
from panda_env.render.window import Window

SMALL = {"generator": "wilson", "size": 5, "seeds": "1-30"}
FILE = wrappers.__file__


@pytest.mark.parametrize(
    "task",
    [
        {"trials": 3, "max_steps": 30, "max_visits": 2},
        {"trials": 2, "slip": 0.3, "max_steps": 60},
        {"actions": "moves", "slip": 0.2},
    ],
    ids=str,
)
def test_batches_single_environments_and_a_wrapper_that_changes_nothing_agree(task):
    agents = ["random", "oracle"] + ["tremaux", "ppo-memory"] * ("actions" not in task)
    table = compare(agents, **SMALL, **task)
    assert table.episodes == one_at_a_time(agents, **SMALL, **task).episodes
    wrapped = compare(agents, task_wrapper=wrappers.unchanged, **SMALL, **task)
    assert [each[:7] for each in wrapped.episodes] == [each[:7] for each in table.episodes]
    for row in wrapped:  # the shaped reward adds up to the fitness
        assert row["mean_return"] == pytest.approx(task.get("trials", 1) * row["mean_fitness"])


def test_an_episode_with_slip_is_that_of_the_environment_reset_with_its_maze_seed():
    env = gym.make("PandaMaze-v0", slip=0.4)
    for episode in compare("oracle", slip=0.4, seeds="5-8").episodes:
        env.reset(seed=episode.maze_seed)
        while env.is_playing:
            env.step(env.best_action())
        assert env.elapsed_steps == episode.steps > episode.min_actions


def test_the_scores_are_means_over_all_trials_and_each_has_its_row(tmp_path):
    table = compare(["flood-fill", "oracle"], trials=2, max_steps=22, out=tmp_path, **SMALL)
    row, own = table["flood-fill"], table.episodes[:60]
    efficiency = np.reshape([e.success * e.min_actions / e.steps for e in own], (30, 2))
    assert 0 < row["success_rate"] == np.mean([each.success for each in own]) < 1
    assert row["trial_efficiency"] == pytest.approx(efficiency.mean(axis=0))
    assert row["mean_efficiency"] == pytest.approx(efficiency.mean())
    assert row["mean_ratio"] == pytest.approx((1 / efficiency[efficiency > 0]).mean())
    half_width = 2.04523 * efficiency.mean(axis=1).std(ddof=1) / 30**0.5  # over mazes, not trials
    assert np.diff(row["mean_efficiency_interval"]) == pytest.approx(2 * half_width, rel=1e-4)
    assert (row["episodes"], row["differences"]["oracle"]["success_p_value"]) == (30, None)
    rows = list(csv.DictReader((tmp_path / "episodes.csv").read_text().splitlines()))
    assert [(each["maze_seed"], each["trial"]) for each in rows[:3]] == [
        ("1", "0"),
        ("1", "1"),
        ("2", "0"),
    ]
    assert len(rows) == 120
    assert "episode_return" not in rows[0]
    assert "Efficiency in each trial" in str(table)
    assert "2 trials" in str(table)


def test_trials_go_with_mixes_runs_and_the_gap(tmp_path):
    runs = {"both": ["tremaux", "explorer"]}
    mix = compare(runs, mazes=[generate(4, 1), {"size": 3}], seeds="1-2", trials=2, out=tmp_path)
    rows = list(csv.DictReader((tmp_path / "episodes.csv").read_text().splitlines()))
    assert [each["run"] + each["maze_index"] for each in rows[:7]] == ["10"] * 2 + ["11"] * 4 + [
        "20"
    ]
    assert [run["trial_efficiency"][1] for run in mix[0]["runs"]] == [1, 1]
    gap = compare("tremaux", trials=2, gap=True, train_seeds="101-107", **SMALL)
    assert gap[0]["train"]["episodes"] == 7


def test_the_memory_suite(cli, tmp_path):
    arguments = "compare", "tremaux", "wall-follower", "--memory-suite", "--seeds", "1-4"
    status, output, _ = cli(*arguments, "--json", "--out", tmp_path)
    rows = {(row["agent"], row["task"]): row["trial_efficiency"] for row in json.loads(output)}
    assert status == 0
    tasks = ["wilson-6", "wilson-10", "wilson-15", "wilson-20", "braided-10"]
    assert [task for agent, task in rows if agent == "tremaux"] == tasks
    alone = compare("tremaux", generator="wilson", size=15, trials=2, seeds="1-4")
    assert rows["tremaux", "wilson-15"] == alone[0]["trial_efficiency"]
    assert Image.open(tmp_path / "memory.png").width > 800
    first = rows["tremaux", "wilson-6"][0]
    assert f"| {first:.3f}, 1.000 |" in (tmp_path / "table.md").read_text()


def test_by_default_the_agents_are_those_that_can_play_the_task():
    def agents(**task):
        return [row["agent"] for row in compare(size=3, seeds="1-2", **task)]

    assert agents(trials=2) == agents(task_wrapper=wrappers.Noisy) == list(AGENT_NAMES)
    assert agents(actions="moves") == agents(task_wrapper=wrappers.longer) == ["random", "oracle"]
    assert agents(task_wrapper=wrappers.Hinted) == ["random"]


def test_every_agent_meets_the_same_noise_and_its_own_wrapper_changes_no_return():
    agents = {"a": "neat", "b": "neat", "c": Model("neat", wrapper=wrappers.doubled)}
    table = compare(agents, task_wrapper=wrappers.Noisy, reward="steps", **SMALL)
    a, b, c = ([each[1:] for each in table.episodes if each.agent == name] for name in agents)
    assert a == b == c != [each[1:7] for each in compare("neat", **SMALL).episodes]
    assert all(own[-1] == (-own[3] if own[1] else -100) for own in a)
    assert table["a"]["differences"]["b"]["mean_return"] == 0
    assert "return" in str(table)


def test_an_agent_that_holds_its_environment_meets_that_noise_too():
    class Holder:
        def __init__(self, env):
            agent = make_agent("neat")
            self.reset, self.act = agent.reset, agent.act

    table = compare([Holder, "neat"], task_wrapper=wrappers.Noisy, **SMALL)
    assert [each[1:] for each in table.episodes[:30]] == [each[1:] for each in table.episodes[30:]]


def test_trials_that_a_wrapper_leaves_unplayed_are_failures():
    def short(env):
        return gym.wrappers.TimeLimit(env, 4)

    table = compare("oracle", trials=3, task_wrapper=short, seeds=[1])
    assert [(e.ending, e.steps) for e in table.episodes] == [("timed_out", n) for n in (4, 0, 0)]


def test_a_task_wrapper_may_go_on_after_the_maze_is_left():
    class Twice(gym.Wrapper):
        is_second = False

        def step(self, action):
            observation, reward, terminated, *rest = self.env.step(action)
            if terminated and not self.is_second:
                observation, terminated, self.is_second = self.env.reset()[0], False, True
            return observation, reward, terminated, *rest

    (row,) = compare("oracle", task_wrapper=Twice, reward="goal", **SMALL)
    assert (row["mean_return"], row["mean_efficiency"]) == (2, 1)


@pytest.mark.parametrize(
    ("agent", "task", "message"),
    [
        ("flood-fill", {"actions": "moves"}, 'flood-fill cannot play `actions="moves"`'),
        ("ppo-memory", {"actions": "moves"}, 'pass `actions="turns"`'),
        ("oracle", {"actions": "moves", "observation": "crumbs"}, "needs a panda that turns"),
        ("neat", {"task_wrapper": wrappers.longer}, r"takes the sensors as they are, and gets Box"),
        (
            "oracle",
            {"task_wrapper": wrappers.Hinted},
            r"plays 3 actions, and there are Discrete\(4\)",
        ),
        ("oracle", {"task_wrapper": 3}, "must be a function from an environment"),
        ("oracle", {"task_wrapper": lambda env: 3}, "must return the environment that it gets"),
        ("oracle", {"task_wrapper": lambda env: 1 / 0}, "<lambda> raised ZeroDivisionError"),
        ("oracle", {"task_wrapper": f"{FILE}:absent"}, "it has no 'absent'"),
        ("oracle", {"reward": "goal"}, "only under a `task_wrapper`"),
        ("oracle", {"suite": "memory", "trials": 3}, "two trials, so `trials` cannot apply"),
        ("oracle", {"suite": "memory", "size": 5}, "so `size` cannot apply"),
        ("oracle", {"suite": "other"}, 'must be True, False or "memory"'),
        ("oracle", {"trials": 100, "seeds": "1-30000"}, "at most 2,000,000 trials"),
    ],
)
def test_what_cannot_be_played_is_refused_before_any_work(agent, task, message, tmp_path):
    with pytest.raises(InputError, match=message):
        compare(agent, out=tmp_path / "report", **task)
    assert not (tmp_path / "report").exists()


def test_the_commands_take_the_variants(cli, tmp_path):
    task = "--size", 4, "--trials", 2, "--actions", "Moves", "--slip", 0.1
    wrapper = "--task-wrapper", f"{FILE}:doubled", "--reward", "goal"
    status, output, _ = cli("compare", "oracle", "--seeds", "1-3", "--json", *task, *wrapper)
    assert (status, json.loads(output)[0]["mean_return"]) == (0, 4)
    assert cli("record", "oracle", "--out", tmp_path / "last.png", *task, *wrapper)[0] == 0
    status, _, error = cli("compare", "neat", "--actions", "moves")
    assert (status, "pass --actions turns" in error) == (2, True)


@pytest.mark.parametrize("show", [(), slow("all")])
def test_a_video_shows_the_trials_in_turn(show, tmp_path, monkeypatch):
    captions, caption = [], recording.caption
    monkeypatch.setattr(
        recording, "caption", lambda *at: captions.append(caption(*at)) or captions[-1]
    )
    task = {"generator": "wilson", "size": 5, "trials": 2}
    first, second = compare("neat-memory", seeds=[2], **task).episodes
    record("neat-memory", maze_seed=2, out=tmp_path / "film.gif", show=show, **task)
    assert first.steps > second.steps == (least := first.min_actions)
    assert len(captions) == first.steps + second.steps + 2
    assert captions[first.steps : first.steps + 2] == [
        f"trial 1 · {first.steps} actions · minimum {least} · solved",
        f"trial 2 · 0 actions · minimum {least}",
    ]
    frames = ImageSequence.all_frames(Image.open(tmp_path / "film.gif"), lambda f: f.convert("RGB"))
    faint = [(np.asarray(each) == theme.EARLIER_TRAIL).all(axis=2).sum() for each in frames]
    assert faint[-1] > 200 > faint[first.steps]


def test_the_arrow_keys_move_and_the_end_of_a_trial_is_shown(monkeypatch):
    captions, caption = [], recording.caption
    monkeypatch.setattr(
        recording, "caption", lambda *at: captions.append(caption(*at)) or captions[-1]
    )
    keys = iter([["down"], ["9"], ["right"], *[[]] * 70, ["2"], []])

    def show(window, frame):
        if (pressed := next(keys, None)) is None:
            window.close()
        return pressed or []

    monkeypatch.setattr(Window, "show", show)
    play(maze=[[4, 1], [0, 5]], actions="moves", trials=2)
    assert list(dict.fromkeys(captions))[2:] == [
        "trial 1 · 2 actions · minimum 2 · solved",
        "trial 2 · 0 actions · minimum 2",
        "trial 2 · 1 action · minimum 2",
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_gets_the_values_that_it_was_trained_on(tmp_path):
    ppo = pytest.importorskip("stable_baselines3").PPO
    from panda_env.sb3 import make_vec_env

    for trials in (1, 2):
        model = ppo("MlpPolicy", make_vec_env(n_envs=2, trials=trials), n_steps=32, seed=0).learn(
            64
        )
        model.save(tmp_path / "model.zip")

        def policy(seen, model=model, width=7 + trials):
            return model.predict(seen[:width], deterministic=True)[0]

        table = compare({"a": tmp_path / "model.zip", "b": model, "c": policy}, trials=2, **SMALL)
        assert (
            table["a"]["mean_fitness"] == table["b"]["mean_fitness"] == table["c"]["mean_fitness"]
        )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_live_model_meets_the_task_wrapper_once(tmp_path):
    ppo = pytest.importorskip("stable_baselines3").PPO
    env = wrappers.Hinted(gym.make("PandaMaze-v0", size=5, reward="goal"))
    model = ppo("MultiInputPolicy", env, n_steps=64, seed=0).learn(64)
    model.save(tmp_path / "model.zip")
    live, saved = compare([model, tmp_path / "model.zip"], task_wrapper=wrappers.Hinted, **SMALL)
    assert live["mean_return"] == saved["mean_return"] < 0
    with pytest.raises(InputError, match="would take the place of the `task_wrapper`"):
        compare(model, task_wrapper=wrappers.doubled, **SMALL)
