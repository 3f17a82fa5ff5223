"""Many mazes at once give the rows of one at a time."""

import numpy as np
import pytest
from policies import follow_walls
from support import ROOM, one_at_a_time, slow

from panda_env import InputError
from panda_env.agents import Model, NeatAgent
from panda_env.agents.registry import AGENT_NAMES, CHAMPIONS
from panda_env.baselines import compare
from panda_env.baselines.evaluation import rollout

MIX = [ROOM, {"size": (4, 9), "generator": "wilson", "braid": 0.5, "ends": "random"}, {"size": 7}]


@pytest.mark.parametrize(
    "task", [slow({"generator": "prim", "max_steps": 90, "max_visits": 2}), {"mazes": MIX}], ids=len
)
def test_every_built_in_agent_scores_alike(task, monkeypatch):
    monkeypatch.setattr(rollout, "_MAX_SLOTS", 70)  # several batches, the last one short
    rows = compare(seeds=range(100, 235), **task).episodes
    assert rows == one_at_a_time(AGENT_NAMES, seeds=range(100, 235), **task).episodes
    assert {row.ending for row in rows} >= {"out", "looped"}


def test_a_batched_function_gets_the_mazes_that_are_still_played():
    sizes = []
    policy = Model(lambda rows: sizes.append(len(rows)) or follow_walls(rows), batched=True)
    rows = compare({"a": policy}, seeds=range(30)).episodes
    assert rows == compare({"a": "wall-follower"}, seeds=range(30)).episodes
    assert (sizes[0], sum(sizes)) == (30, sum(row.steps for row in rows))
    assert rows[:1] == compare({"a": policy}, seeds=[0]).episodes


def test_a_batched_predict_keeps_its_state():
    class Counts:
        def predict(self, observations, state=None, episode_start=None, deterministic=False):
            state = np.where(episode_start, 0, 0 if state is None else state + 1)
            return np.where(state < 4, 1, follow_walls(observations["sensors"])), state

    policy = Model(Counts(), batched=True, observation=["sensors", "pose"])
    rows = compare(policy, seeds=range(9), size=4).episodes
    assert rows == one_at_a_time(policy, seeds=range(9), size=4).episodes
    assert any(row.success for row in rows)


def test_a_subclass_that_acts_otherwise_is_asked_itself():
    class Spinner(NeatAgent):
        def act(self, observation):
            return 1

    assert compare(Spinner.load(CHAMPIONS / "neat.json"), seeds=[101, 102])[0]["looped"] == 2


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda rows: 1 / 0, "raised ZeroDivisionError on a batch of 3 mazes at step 1"),
        (lambda rows: 1, r"for each of 3 observations, not int64 of the shape \(\)"),
        (lambda rows: rows[:, 0], "not float32"),
        (lambda rows: [0, 3, 0], "bad action on maze 8 at step 1"),
    ],
)
def test_a_faulty_batch_is_explained(policy, cause):
    with pytest.raises(InputError, match=cause):
        compare(Model(policy, batched=True), seeds=[7, 8, 9])


def test_sampling_follows_the_probabilities_and_the_mazes_seed():
    actions = []

    def probabilities(observations):
        actions.extend(np.atleast_2d(observations)[:, 3:6])
        return np.broadcast_to([0.7, 0.3, 0], (*observations.shape[:-1], 3))

    task = {"seeds": range(100), "max_steps": 40, "max_visits": None}
    rows = compare(Model(probabilities, sample=True, batched=True), **task).episodes
    assert np.sum(actions, 0) / np.sum(actions) == pytest.approx([0.7, 0.3, 0], abs=0.02)
    assert rows == compare(Model(probabilities, sample=True), **task).episodes
    assert rows[5:6] == compare(Model(probabilities, sample=True), **task | {"seeds": [5]}).episodes
    for wrong, cause in ((1, "3 probabilities"), ([2, -1, 0], "add up to 1")):
        with pytest.raises(InputError, match=cause):
            compare(Model(lambda observation, wrong=wrong: wrong, sample=True), seeds=[1])
