import json
import os
import shutil
import signal
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pytest
from support import COMMAND, DATA, FORMS, heed_ctrl_c, run_python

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


@pytest.mark.parametrize(
    "name", ["oracle", "a b-v0", "../up-v0", "/root-v0", "x/y-v0", "-v1", "data/a-v0", 3]
)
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


def test_a_second_writer_of_an_id_is_refused_and_the_first_is_listed_only_when_whole(store):
    def meanwhile(done, total):
        with pytest.raises(InputError, match="another command is writing"):
            dataset("random", id="ab/cd/same-v0", seeds=[1])
        dataset("random", id="ab/cd/other-v0", seeds=[1])
        assert list(minari.list_local_datasets()) == ["ab/cd/other-v0"]

    dataset("oracle", id="ab/cd/same-v0", seeds=[1, 2], progress=meanwhile)
    assert minari.list_local_datasets()["ab/cd/same-v0"]["total_steps"] == 93 + 65
    assert minari.namespace.list_local_namespaces() == ["ab", "ab/cd"]
    assert not list(store.rglob(".*"))


def test_a_dataset_that_minari_itself_makes_meanwhile_stays(store):
    def meanwhile(done, total):
        (store / "same-v0").mkdir()
        (store / "same-v0/theirs").touch()

    with pytest.raises(InputError, match="exists already"):
        dataset("oracle", id="same-v0", seeds=[1], progress=meanwhile)
    assert [path.name for path in store.rglob("*")] == ["same-v0", "theirs"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("whole_group", [False, True])
def test_a_stopped_command_stores_nothing_and_frees_the_id(name, whole_group, store):
    command = [*COMMAND, "dataset", "oracle", "--id", "panda/big-v0", "--seeds", "1-50000"]
    options = {"start_new_session": True, "preexec_fn": heed_ctrl_c}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            wait_until(lambda: any(file.stat().st_size for file in store.rglob("*.hdf5")))
        finally:
            (os.killpg if whole_group else os.kill)(process.pid, getattr(signal, name))
    assert minari.list_local_datasets() == {}
    if (name, whole_group) != ("SIGKILL", True):  # else the next command for the id cleans up
        wait_until(lambda: not any(files for *_, files in os.walk(store) if files != [".lock"]))
    dataset("oracle", id="panda/big-v0", seeds=[1])
    assert minari.list_local_datasets()["panda/big-v0"]["total_episodes"] == 1
    assert not list(store.rglob(".*"))


@pytest.mark.slow
@pytest.mark.parametrize("limit", [100, 5000, 300_000])
def test_a_failed_write_is_a_message_and_stores_nothing(limit, store):
    pytest.importorskip("resource")
    printed = run_python(f"""
import resource
from panda_env.baselines import dataset
dataset("oracle", id="warm-v0", seeds=[1, 2])
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
try:
    dataset("oracle", id="panda/big-v0", seeds=range(500))
except OSError as error:
    print(error.filename, error.strerror)
""")
    assert printed == f"{store / 'panda/big-v0'} File too large"
    assert [path.name for path in store.iterdir()] == ["warm-v0"]


def test_the_spec_holds_the_task_with_the_agents_observation():
    dataset("tremaux", id="spec-v0", seeds=[1], size=3, max_visits=None)
    kwargs = json.loads(minari.list_local_datasets()["spec-v0"]["env_spec"])["kwargs"]
    assert kwargs.items() >= {"size": [3, 3], "max_visits": None, "observation": "crumbs"}.items()


@pytest.mark.parametrize("name", ["panda/generated-v0", "panda/mix-v0"])
def test_a_dataset_of_the_released_version_replays(name, store):
    pytest.importorskip("minari", "0.6", "Minari opens no dataset of a newer Minari")
    shutil.copytree(DATA / "datasets-0.1", store)
    assert len(assert_replays_exactly(name)) >= 1


def test_the_reset_option_of_minaris_own_collector_is_accepted():
    assert (
        gym.make("PandaMaze-v0").reset(seed=4, options={"minari_autoseed": False})[1]["maze_seed"]
        == 4
    )
