"""The shipped agent for all kinds of maze keeps its figures."""

import pytest

from panda_env import LAYOUTS
from panda_env.agents import make_agent
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.agents.splits import seen_by
from panda_env.baselines import compare


@pytest.mark.slow
def test_it_scores_on_the_suite_as_promised():
    suite = compare("neat-crumbs", suite=True)
    for task, success, efficiency in (("wilson-10", 0.99, 0.42), ("braided-10", 0.97, 0.54)):
        assert suite["neat-crumbs", task]["success_rate"] >= success
        assert suite["neat-crumbs", task]["mean_efficiency"] >= efficiency
    assert min(row["success_rate"] for row in suite) >= 0.95
    assert suite.warnings == []


def test_it_solves_every_named_layout():
    assert compare("neat-crumbs", mazes=list(LAYOUTS))[0]["success_rate"] == 1


def test_it_was_trained_on_the_mazes_of_the_default_recipe():
    agent = make_agent("neat-crumbs")
    ours = agent.metadata["panda_maze"]
    settings = Settings.new(Options(seed=ours["seed"], task={"observation": "crumbs"}))
    assert ours["trained_on"] == settings.schedule.trained_on(ours["generation"])
    assert {use for use, _, _ in seen_by(agent).generated} == {"trained", "chosen"}
