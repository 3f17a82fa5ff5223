"""The tables of training seeds on the results page."""

import shutil
from functools import partial
from importlib import resources

import pytest

from panda_env import Maze
from panda_env.agents import make_agent
from panda_env.baselines import blocks_results, compare, memory_results, results

TINY = {"preset": "classic", "population": 5}


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(results, "compare", partial(compare, seeds="101-110"))


def test_a_run_is_kept_until_its_recipe_changes(quick, tmp_path, monkeypatch):
    monkeypatch.setitem(results._EVOLVED, "tiny", TINY)
    figures = results.measured(tmp_path, "tiny", 1)
    (champion,) = tmp_path.glob("tiny-*/agent-1.json")
    again = compare({"it": champion}, suite=True, seeds="101-110")
    assert figures["suite score"] == again["it"]["suite_score"]
    assert figures["million steps"] > 150 * 5 * 20 * 5 / 1e6  # no episode has under five steps
    monkeypatch.setitem(results._EVOLVED, "tiny", TINY | {"population": 6})
    assert results.measured(tmp_path, "tiny", 1)["million steps"] != figures["million steps"]
    monkeypatch.setitem(results._EVOLVED, "tiny", TINY)
    monkeypatch.delattr(results, "train")
    assert results.measured(tmp_path, "tiny", 1) == figures


@pytest.mark.parametrize(
    ("file", "retrained"),
    [
        ("agents/neat/presets/best.cfg", {"neat"}),
        ("agents/neat/network.py", {"neat"}),
        ("mine.cfg", {"neat"}),
        ("baselines/experiments/recurrent_ppo.py", {results.PPO}),
        ("baselines/experiments/fused_lstm.py", {results.PPO}),
        ("baselines/experiments/train_ppo.py", {results.PPO}),
        ("engine/rules.py", {"neat", results.PPO}),
        ("baselines/evaluation/scores.py", {"neat", results.PPO}),
        ("render/theme.py", set()),
    ],
)
def test_an_edit_retrains_the_learners_that_it_bears_on(file, retrained, tmp_path, monkeypatch):
    monkeypatch.setattr(results.metadata, "version", str)  # torch may be absent
    ignored = shutil.ignore_patterns("__pycache__", "web", "*.npz")
    copy = shutil.copytree(resources.files("panda_env"), tmp_path / "panda_env", ignore=ignored)
    (copy / "mine.cfg").touch()
    monkeypatch.setattr(resources, "files", lambda package: tmp_path.joinpath(*package.split(".")))
    monkeypatch.setattr(results, "PRESET_FOLDER", copy / "agents/neat/presets")
    monkeypatch.setattr(results, "_code_digest", results._code_digest.__wrapped__)
    recipes = {"neat": {"config": copy / "mine.cfg"}, results.PPO: {}}
    before = {name: results._cache_folder(tmp_path, name, recipes[name]) for name in recipes}
    (copy / file).write_bytes((copy / file).read_bytes() + b"edited = 1\n")
    after = {name: results._cache_folder(tmp_path, name, recipes[name]) for name in recipes}
    assert {name for name in recipes if before[name] != after[name]} == retrained


@pytest.mark.slow
def test_a_study_follows_its_recipe_and_leaves_other_files(quick, tmp_path, monkeypatch):
    (tmp_path / "unaided.cfg").write_text("mine")
    monkeypatch.setattr(results, "_FIVE_SEEDS", [1])
    for generations in (2, 3, 2):
        recipe = {"config": results._NO_VALIDATION, "population": 10, "generations": generations}
        assert results._studied(tmp_path, "tiny", recipe)[0]["generations"] == generations
    assert len(list(tmp_path.glob("tiny-*"))) == 2
    assert (tmp_path / "unaided.cfg").read_text() == "mine"


def test_the_tables_give_the_median_and_the_range(tmp_path, monkeypatch):
    def measured(folder, name, seed):
        return dict.fromkeys(results._STYLES, 1) | {"suite score": seed**2 / 100}

    monkeypatch.setattr(results, "measured", measured)
    ppo, crumbs, *_ = results.learner_tables(tmp_path)["learners"].rows
    assert ppo[:4] == ["ppo-recurrent", "3", "0.040 (0.010–0.090)", "1.000"]
    assert crumbs[:3] == ["neat-crumbs", "5", "0.090 (0.010–0.250)"]


def test_wiping_the_memory_leaves_the_first_trial_and_undoes_the_second():
    agent = make_agent("ppo-memory")
    kept, wiped = compare([agent, memory_results.Wiped(agent)], seeds="1-40", **memory_results.TASK)
    assert wiped["trial_efficiency"][0] == kept["trial_efficiency"][0]
    assert wiped["trial_efficiency"][1] < 0.6 < 0.95 < kept["trial_efficiency"][1]


def test_a_run_of_the_memory_task_is_kept(tmp_path, monkeypatch):
    options = {"observation": "crumbs", "trials": 2, "generations": 2, "population": 8}
    monkeypatch.setattr(
        memory_results, "RECIPES", {"tiny": memory_results.Recipe(False, 1, options)}
    )
    monkeypatch.setattr(memory_results, "compare", partial(compare, seeds="101-110"))
    first, again = (memory_results.seeds_table(lambda *_: tmp_path).rows for _ in range(2))
    scores = compare(tmp_path / "seed-1", seeds="101-110", **memory_results.TASK)[0]
    assert first == again
    assert first[0][2:4] == [f"{each:.3f}" for each in scores["trial_efficiency"]]


@pytest.mark.slow
def test_the_three_methods_are_trained_and_set_beside_the_published_ones(tmp_path, monkeypatch):
    pytest.importorskip("torch", "2.13")
    mazes = [Maze.from_grid(">G")] * 6 + [
        Maze.from_grid(">" + "." * 449 + "#.\n" + "." * 451 + "G")
    ]
    monkeypatch.setattr(blocks_results, "held_out_mazes", lambda: mazes)
    for name, value in {"SEEDS": 1, "EPISODES": 2, "VALIDATION_SEEDS": [1]}.items():
        monkeypatch.setattr(blocks_results, name, value)
    config = {"n_envs": 8, "n_steps": 8, "hidden_size": 8}
    recipe = blocks_results.RECIPE | {"size": 3, "steps": 64, "config": config, "workers": 1}
    tables = blocks_results.tables(tmp_path, recipe)
    *_, too_far, mean, _ = tables["blocks"].rows
    assert too_far[:3] == ("Maze3", "0.00 (0.00–0.00)", "0.84")
    assert mean[1:] == tuple(
        cell for theirs in ("0.88", "0.67", "0.57") for cell in ("0.86 (0.86–0.86)", theirs)
    )
    assert [row[0] for row in tables["blocks seeds"].rows] == ["ACCEL", "PLR", "DR"]
    curricula = (
        make_agent(run).metadata["panda_maze"].get("curriculum")
        for run in sorted(tmp_path.glob("*/seed-1"))
    )
    assert list(curricula) == ["accel", None, "plr"]
