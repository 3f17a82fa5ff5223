"""An LSTM's weights as an agent, and their file."""

import json
import pickle
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from support import DATA, one_at_a_time, play_episode, run_python

from panda_env import InputError
from panda_env.agents import LstmAgent, make_agent
from panda_env.agents.registry import PPO_WEIGHTS
from panda_env.baselines import compare

SAMPLE = DATA / "formats/weights-1.npz"
WILSON = {"generator": "wilson", "seeds": "1-40"}


def changed(folder, **changes):
    with np.load(SAMPLE) as archive:
        arrays = dict(archive) | changes
    np.savez(folder / "mine.npz", **{k: v for k, v in arrays.items() if v is not None})
    return folder / "mine.npz"


def metadata(**ours):
    return json.dumps({"panda_maze": {"version": 1, "observation": "sensors"} | ours})


def test_the_shipped_weights_are_small_plain_data_and_need_no_torch():
    assert PPO_WEIGHTS.stat().st_size < 1_000_000
    with np.load(PPO_WEIGHTS, allow_pickle=False) as archive:
        assert {array.dtype.kind for array in archive.values()} == {"f", "U"}
    code = """
import sys
from panda_env.baselines import compare
print(compare("ppo-recurrent", seeds="1-5")[0]["success_rate"], "torch" in sys.modules)
"""
    assert run_python(code) == "1.0 False"


def test_a_batch_plays_as_a_single_agent_does():
    together = compare("ppo-recurrent", **WILSON)
    assert together.episodes == one_at_a_time("ppo-recurrent", **WILSON).episodes


def test_reset_forgets_and_a_copy_plays_the_same():
    env = gym.make("PandaMaze-Wilson-v0")
    agent = make_agent("ppo-recurrent", env)
    first = play_episode(env, agent, 3)[0]
    play_episode(env, agent, 4)
    assert play_episode(env, agent, 3)[0] == first
    assert play_episode(env, pickle.loads(pickle.dumps(agent)), 3)[0] == first


def test_predict_keeps_a_memory_for_each_slot():
    agent, envs = make_agent("ppo-recurrent"), gym.make_vec("PandaMaze-Wilson-v0", 3)
    observations, state, played = envs.reset(seed=1)[0], None, []
    for _ in range(19):  # no episode is shorter
        actions, state = agent.predict(observations, state)
        observations = envs.step(actions)[0]
        played.append(actions)
    for slot, actions in enumerate(np.transpose(played)):
        alone = play_episode(gym.make("PandaMaze-Wilson-v0"), agent, 1 + slot)[0]
        assert alone.startswith("".join("FLR"[action] for action in actions))


def test_a_folder_of_weights_makes_one_row(tmp_path):
    agent = make_agent("ppo-recurrent")
    agent.save(tmp_path / "a.npz")
    agent.save(tmp_path / "b.npz")
    (tmp_path / "scores.json").write_text("{}")
    row = compare({"mine": tmp_path}, **WILSON)["mine"]
    assert len(row["runs"]) == 2
    assert row["mean_efficiency"] == pytest.approx(compare(agent, **WILSON)[0]["mean_efficiency"])


def test_arrays_of_ones_own_make_an_agent_whose_file_opens(tmp_path):
    arrays = {name: array.tolist() for name, array in np.load(SAMPLE).items() if name != "metadata"}
    LstmAgent(arrays, {"note": "mine"}).save(tmp_path / "own.npz")
    ours = {"version": 1, "observation": "sensors"}
    assert LstmAgent.load(tmp_path / "own.npz").metadata == {"note": "mine", "panda_maze": ours}


def test_loading_and_saving_keeps_every_array_and_the_metadata(tmp_path):
    LstmAgent.load(PPO_WEIGHTS).save(tmp_path / "again.npz")
    with np.load(PPO_WEIGHTS) as before, np.load(tmp_path / "again.npz") as after:
        assert {name: before[name].tobytes() for name in before} == {
            name: after[name].tobytes() for name in after
        }


def test_another_observation_is_refused():
    with pytest.raises(InputError, match='observation="sensors"'):
        make_agent("ppo-recurrent", gym.make("PandaMaze-v0", observation="crumbs"))
    with pytest.raises(InputError, match="takes the 8 sensors"):
        make_agent("ppo-recurrent").act(np.zeros(11))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"gates_bias": None}, "the array 'gates_bias' is missing"),
        ({"metadata": None}, "the array 'metadata' is missing"),
        ({"extra": np.zeros(1)}, "unknown array 'extra'"),
        (
            {"encoder_weight": np.zeros((5, 9))},
            r"'encoder_weight' has the shape \(5, 9\).*\(5, 8\)",
        ),
        ({"gates_weight": np.zeros((9, 16))}, r"'gates_weight' has the shape \(9, 16\)"),
        ({"gates_bias": np.zeros(15)}, r"'gates_bias' \(15,\)"),
        ({"head_bias": np.zeros((1, 6))}, r"'head_bias' \(1, 6\)"),
        ({"head_bias": np.zeros(5)}, r"'head_bias' \(5,\)"),
        ({"actions_bias": np.zeros(4)}, r"'actions_bias' \(4,\).*\(3,\)"),
        ({"actions_bias": [0, np.nan, 0]}, r"actions_bias\[1\] must be a finite .* not nan"),
        ({"actions_bias": np.float16([0, 0, -np.inf])}, r"actions_bias\[2\] must be a finite"),
        ({"actions_bias": [1e300, 0, 0]}, r"actions_bias\[0\] must be a finite"),
        ({"actions_bias": np.nan}, "actions_bias"),
        ({"actions_bias": ["a", "b", "c"]}, "'actions_bias' must hold numbers"),
        ({"actions_bias": np.array([{}, 0, 0], object)}, "'actions_bias' cannot be read"),
        ({"metadata": "{"}, "'metadata' must be one JSON string"),
        ({"metadata": "[]"}, "at metadata: expected `object`"),
        ({"metadata": "{}"}, "missing required field `panda_maze`"),
        ({"metadata": '{"panda_maze": {}}'}, "missing required field `version`"),
        ({"metadata": metadata(observation=None)}, r"at metadata\.panda_maze\.observation"),
        ({"metadata": metadata(observation="")}, "unknown observation ''"),
        ({"metadata": metadata(version=3)}, "upgrade PandaMaze"),
        ({"metadata": metadata(observation="view")}, "lacks the see_through"),
        ({"metadata": metadata(observation="pixels")}, "every observation but the pixels"),
        ({"metadata": metadata(observation="pose", max_size=[4, 4])}, "the 64 pose"),
        ({"metadata": metadata(memory="rnn")}, "unknown memory 'rnn'"),
        ({"metadata": metadata(memory="none")}, "unknown array 'gates_"),
        ({"metadata": metadata(memory="gru")}, "'gates_weight' has the shape"),
        ({"metadata": metadata(observation="crumbs")}, "'encoder_weight' .* 11 crumbs"),
        ({"metadata": metadata(trained_on=[{}])}, "trained_on"),
    ],
)
def test_bad_weights_are_refused_by_name(changes, cause, tmp_path):
    with pytest.raises(InputError, match=f"mine.npz.*{cause}"):
        make_agent(changed(tmp_path, **changes))


@pytest.mark.parametrize("content", [b"", b"weights", SAMPLE.read_bytes()[:900]])
def test_a_file_that_is_no_archive_ends_the_command_with_its_name(content, cli, tmp_path):
    (tmp_path / "cut.NPZ").write_bytes(content)
    status, _, err = cli("compare", tmp_path / "cut.NPZ")
    assert status == 2
    assert "cut.NPZ is damaged: it is no .npz archive" in err


def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("panda_env.agents.learned.lstm._MAX_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "big.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("gates_weight.npy", bytes(2**20 + 1))
    with pytest.raises(InputError, match="limit of 1 MiB"):
        LstmAgent.load(tmp_path / "big.npz")
