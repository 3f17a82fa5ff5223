import shutil

import gymnasium as gym
import numpy as np
import pytest
from support import FORMS

from panda_env import InputError
from panda_env.baselines import compare, dataset

minari = pytest.importorskip("minari")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    return tmp_path / "store"


def assert_replays_exactly(name):
    stored = minari.load_dataset(name)
    env, starts = (
        stored.recover_environment(),
        stored.storage.get_episode_metadata(range(len(stored))),
    )
    for episode, start in zip(stored, starts, strict=True):
        first, _ = env.reset(seed=start["seed"], options=start.get("options"))
        seen, *outcomes, infos = zip(*map(env.step, episode.actions), strict=True)
        expected = [first, *seen]
        if isinstance(first, dict):
            expected = {key: np.array([each[key] for each in expected]) for key in first}
        np.testing.assert_equal(episode.observations, expected)
        np.testing.assert_equal(
            [episode.rewards, episode.terminations, episode.truncations], outcomes
        )
        assert episode.infos["fitness"][-1] == infos[-1]["fitness"]
    return stored


def test_the_command_stores_the_episodes_that_compare_scores(cli):
    flags = ["--seeds", "3-8", "--size", "5", "--ends", "random", "--reward", "steps"]
    status, out, _ = cli("dataset", "random", "--id", "panda/random-v0", *flags)
    assert (status, "load_dataset('panda/random-v0')" in out) == (0, True)
    scored = compare("random", seeds="3-8", size=5, ends="random").episodes
    stored = assert_replays_exactly("panda/random-v0")
    assert [len(episode) for episode in stored] == [episode.steps for episode in scored]
    assert stored[0].rewards[0] == -1


@pytest.mark.parametrize("observation", ["pixels", "pose", ["view", "crumbs"]])
def test_any_observation_is_stored_whatever_the_agent_sees(observation):
    dataset("wall-follower", id="walls-v1", seeds=[1, 2**40], size=3, observation=observation)
    assert assert_replays_exactly("walls-v1").total_episodes == 2


def test_given_mazes_travel_with_the_dataset(tmp_path):
    file = shutil.copy(FORMS / "digits.txt", tmp_path)
    dataset("oracle", id="one-v0", maze=file)
    dataset("oracle", id="mix-v0", mazes=[file, {"size": 3}], seeds=range(2))
    (tmp_path / "digits.txt").unlink()
    assert [len(assert_replays_exactly(name)) for name in ("one-v0", "mix-v0")] == [1, 3]


@pytest.mark.parametrize("name", ["oracle", "a b-v0", "../up-v0", "/root-v0", "x/y-v0", "-v1", 3])
def test_an_id_that_minari_cannot_take_is_refused_before_any_work(name, store):
    with pytest.raises(InputError, match="cannot take the id"):
        dataset("oracle", id=name, seeds=[1])
    assert not store.exists()


def test_a_dataset_is_never_overwritten_or_left_in_part(store):
    dataset("oracle", id="kept-v0", seeds=[1])
    with pytest.raises(InputError, match="exists already"):
        dataset("random", id="kept-v0", seeds=[1])
    with pytest.raises(InputError, match="bad action"):
        dataset(lambda observation: 7, id="broken-v0", seeds=[1])
    assert (
        list(minari.list_local_datasets()) == ["kept-v0"] == [path.name for path in store.iterdir()]
    )


def test_the_reset_option_of_minaris_own_collector_is_accepted():
    assert (
        gym.make("PandaMaze-v0").reset(seed=4, options={"minari_autoseed": False})[1]["maze_seed"]
        == 4
    )
