"""A run ends when its settings say so, and tells why."""

import csv
import json

import pytest
from support import timeless

from panda_env.agents import train
from panda_env.baselines import study

SMALL = {"size": 3, "population": 20}
THRESHOLD = {"NEAT": {"no_fitness_termination": False, "fitness_threshold": 0}}


def goal(success, ratio, generations=6):
    keys = {"goal_success": success, "goal_ratio": ratio, "generations": generations}
    return {"PandaMaze": keys}


@pytest.mark.parametrize(
    ("options", "generations", "reason", "words"),
    [
        ({"config": goal(0.01, 9)}, 1, "goal", "met the goal of 1.0% at 9 ×"),
        ({"config": goal(0, 9)}, 6, "generations", "last generation"),
        ({"config": goal(0.01, 0)}, 6, "generations", "last generation"),
        ({"config": goal(0.01, 9), "generations": 3}, 3, "generations", "last generation"),
        ({"config": THRESHOLD | goal(0, 0)}, 1, "fitness_threshold", "fitness_threshold of 0"),
        ({"config": THRESHOLD, "generations": 3}, 3, "generations", "last generation"),
        ({"config": goal(0, 0), "on_generation": bool}, 1, "on_generation", "on_generation"),
    ],
)
def test_a_run_says_why_it_ended(options, generations, reason, words):
    run = train(**SMALL, **options)
    assert (len(run.history), run.stop_reason) == (generations, reason)
    assert words in str(run)


def test_a_checkpoint_that_counts_a_goal_of_0_as_met_resumes_to_its_end(tmp_path):
    options = {"config": goal(0, 9), **SMALL}
    train(tmp_path, on_generation=bool, **options)
    state = json.loads((path := tmp_path / "checkpoint.json").read_text())
    state["reached"], state["record"][-2 if state["record"][0] else 0] = True, 1.0
    path.write_text(json.dumps(state))
    assert timeless(train(tmp_path, resume=True).history) == timeless(train(**options).history)


@pytest.mark.slow
def test_a_sweep_says_why_each_run_ended(tmp_path):
    sweep = study(tmp_path, runs=1, vary={"goal_success": [0, 0.01]}, config=goal(1, 9), **SMALL)
    with (tmp_path / "summary.csv").open() as file:
        assert [row["stop_reason"] for row in csv.DictReader(file)] == ["generations", "goal"]
    for report in (sweep, sweep.studies["goal_success = 0.01"]):
        assert "| goal |" in report.to_markdown()


def test_0_turns_a_switch_off_too():
    switches = ("hide_compass", "choose_on_validation", "efficiency_first")
    by_0, by_false = (
        train(config={"PandaMaze": dict.fromkeys(switches, off)}, generations=2, **SMALL)
        for off in (0, False)
    )
    assert timeless(by_0.history) == timeless(by_false.history)
