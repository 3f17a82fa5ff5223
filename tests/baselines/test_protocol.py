"""The suite, several runs in one row, and the gap between training mazes and others."""

import csv
import json
import shutil

import numpy as np
import pytest
from scipy import stats
from support import ROOM

from panda_env import InputError
from panda_env.agents.registry import CHAMPIONS
from panda_env.baselines import compare
from panda_env.baselines.evaluation.report import TASKS
from panda_env.baselines.evaluation.scores import over_runs_and_mazes

SEEDS = range(100, 130)
RUNS = ["neat", "neat-sure", "neat-recurrent"]


def efficiencies(episodes):
    return np.array([row.success * row.min_actions / row.steps for row in episodes])


def read_csv(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_the_suite_is_its_eight_tasks_and_a_seed_counts_once(tmp_path):
    agents = ["tremaux", "wall-follower"]
    suite = compare(agents, suite=True, seeds=iter(SEEDS), out=tmp_path)
    alone = {name: compare(agents, seeds=SEEDS, **task) for name, task in TASKS.items()}
    assert suite.summary == [
        {**alone[name][agent], "task": name} for agent in agents for name in TASKS
    ]
    assert suite["tremaux", "prim-15"]["mean_fitness"] == alone["prim-15"][0]["mean_fitness"]
    ours, theirs = np.mean([efficiencies(each.episodes) for each in alone.values()], 0).reshape(
        2, -1
    )
    score = suite["tremaux"]
    assert score["suite_score"] == pytest.approx(ours.mean())
    assert score["suite_score_interval"] == pytest.approx(
        stats.ttest_1samp(ours, 0).confidence_interval()
    )
    assert score["differences"]["wall-follower"]["suite_score_interval"] == pytest.approx(
        stats.ttest_rel(ours, theirs).confidence_interval()
    )
    assert f"{ours.mean():.3f} [" in repr(suite)
    assert [row["task"] for row in read_csv(tmp_path / "episodes.csv")[::60]] == list(TASKS)
    assert (tmp_path / "suite.png").stat().st_size > 5000


def test_the_suite_on_the_command_line(cli):
    status, out, _ = cli("compare", "oracle", "--suite", "--seeds", "7", "--json")
    assert status == 0
    assert [(row["task"], row["mean_ratio"]) for row in json.loads(out)] == [(t, 1) for t in TASKS]
    limited = cli("compare", "oracle", "--suite", "--seeds", 7, "--max-steps", 9)
    assert "under other limits" in limited[1]
    for clash in ("--size 5", "--generator prim", "--braid 0", "--ends random", "--gap"):
        status, _, error = cli("compare", "--suite", *clash.split())
        assert status == 2
        assert f"--suite plays eight fixed tasks, so {clash.split()[0]} cannot apply" in error
    with pytest.raises(InputError, match="`mazes` cannot apply"):
        compare(suite=True, mazes=[ROOM])


def test_runs_make_one_row(tmp_path):
    table = compare({"NEAT": RUNS, "wall": "wall-follower"}, seeds=SEEDS, out=tmp_path)
    each = compare(RUNS, seeds=SEEDS)
    row, values = table["NEAT"], efficiencies(each.episodes).reshape(3, -1)
    assert [run["mean_efficiency"] for run in row["runs"]] == pytest.approx(values.mean(1))
    assert (row["episodes"], row["mean_efficiency"]) == (90, pytest.approx(values.mean()))
    for axis in (0, 1):  # wider than either variance alone gives
        reach = 1.96 * stats.sem(values.mean(axis))
        assert row["mean_efficiency_interval"][0] < values.mean() - reach
    lead = row["differences"]["wall"]
    assert lead["mean_fitness"] == pytest.approx(row["mean_fitness"] - table[1]["mean_fitness"])
    assert lead["success_p_value"] is None
    assert [line["run"] for line in read_csv(tmp_path / "episodes.csv")[::30]] == list("1231")
    twice, once = compare([["oracle"] * 2, "oracle"], seeds=SEEDS)
    for key in ("success_rate_interval", "mean_fitness_interval"):
        assert twice[key] == pytest.approx(once[key])


@pytest.mark.parametrize("spread_of_runs", [0.03, 0.3, 3])
def test_the_interval_over_runs_and_mazes_covers_the_truth(spread_of_runs):
    random, hits = np.random.default_rng(0), 0
    for _ in range(1000):
        parts = (random.normal(size=shape) for shape in ((5, 1), (1, 50), (5, 50)))
        values = spread_of_runs * next(parts) + next(parts) + next(parts)
        low, high = over_runs_and_mazes(values, -np.inf, np.inf)[1]
        hits += low < 0 < high
    assert 930 < hits < 985


def test_a_studys_folder_is_one_row(tmp_path, cli):
    for seed, name in zip((2, 9, 10), RUNS, strict=True):
        (tmp_path / f"seed-{seed}").mkdir()
        shutil.copy(CHAMPIONS / f"{name}.json", tmp_path / f"seed-{seed}" / "champion.json")
    (row,) = json.loads(cli("compare", tmp_path, "--seeds", "100-129", "--json")[1])
    assert row == compare({str(tmp_path): RUNS}, seeds=SEEDS)[0]
    (tmp_path / "empty").mkdir()
    for runs, cause in ((tmp_path / "empty", "no finished run"), ([], "no runs")):
        with pytest.raises(InputError, match=cause):
            compare({"mine": runs})


def test_training_mazes_stand_beside_the_others(tmp_path):
    agents = {"a": "wall-follower", "b": "oracle"}
    table = compare(agents, seeds=SEEDS, train_seeds={"a": "1-9"}, gap=True, out=tmp_path)
    there = compare({"a": "wall-follower"}, seeds="1-9")
    assert {**table["a"]["train"], "differences": {}} == there[0]
    assert "gap" not in table["b"]
    welch = stats.ttest_ind(
        *map(efficiencies, (there.episodes, table.episodes[:30])), equal_var=False
    )
    assert table["a"]["gap"]["mean_efficiency_interval"] == pytest.approx(
        welch.confidence_interval()
    )
    assert "training mazes" in repr(table)
    assert [line["mazes"] for line in read_csv(tmp_path / "episodes.csv")].count("train") == 9
    with pytest.warns(UserWarning, match="^for b, 1 of the 30 mazes"):
        compare(agents, seeds=SEEDS, train_seeds={"b": [100]})


def test_a_champion_knows_its_training_mazes(small_run):
    with pytest.warns(UserWarning, match="layout"):  # small mazes repeat
        table = compare(small_run, seeds=[1, 100], size=5, gap=True)
    assert table[0]["train"]["episodes"] == 20


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "`gap` needs `train_seeds`"),
        ({"maze": ROOM}, "generated mazes"),
        ({"train_seeds": {"orakel": [1]}}, "names 'orakel'; the agents are oracle"),
    ],
)
def test_a_gap_without_training_mazes_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        compare("oracle", gap=True, **arguments)
