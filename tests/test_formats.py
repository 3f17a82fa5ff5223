"""A sample of every version of every stored format must keep opening. Add samples; change none."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from support import DATA, ROOM
from variant_wrappers import Hinted

from panda_env import Maze, generate, load_maze
from panda_env.agents import LstmAgent, NeatAgent, make_agent, train
from panda_env.baselines import compare, export_web, study, timelapse, train_ppo

SAMPLES = DATA / "formats"


def as_before_version_3(path):
    """A history without its steps and seconds, or any other file."""
    if path.name != "history.csv":
        return path.read_bytes()
    return b"".join(line.rsplit(b",", 2)[0] + b"\n" for line in path.read_bytes().splitlines())


def test_a_champion_of_version_1_keeps_every_byte(tmp_path):
    NeatAgent.load(SAMPLES / "run-1/champion.json").save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (SAMPLES / "run-1/champion.json").read_bytes()


def test_weights_of_version_1_play_as_they_did_and_are_saved_whole(tmp_path):
    agent = LstmAgent.load(SAMPLES / "weights-1.npz")
    sights = np.sin(np.arange(240) ** 2).reshape(30, 8)
    assert "".join("FLR"[agent.act(seen)] for seen in sights) == "LRRRLRRFLLLRRLLLLRLRRLLRLLLLRL"
    agent.save(tmp_path / "again.npz")
    with np.load(tmp_path / "again.npz") as again, np.load(SAMPLES / "weights-1.npz") as sample:
        np.testing.assert_equal(dict(again), dict(sample))


def test_a_run_of_version_1_resumes_and_is_shown(tmp_path):
    folder = shutil.copytree(SAMPLES / "run-1", tmp_path / "run")
    assert len(train(folder, resume=True, generations=5).history) == 5
    for name in ("history.csv", "replays.jsonl"):
        assert as_before_version_3(folder / name).startswith(
            (SAMPLES / "run-1" / name).read_bytes()
        )
    assert timelapse(SAMPLES / "run-1", out=tmp_path / "film.gif").path.stat().st_size > 5000
    assert export_web(SAMPLES / "run-1", out=tmp_path / "page.html").stat().st_size > 50_000


@pytest.mark.parametrize(
    ("name", "digest"),
    [  # of what the version that wrote the samples made of them
        ("run-1", "3bfd89d191103fe0"),
        ("run-1-recurrent", "c2f2b9b09601dee9"),
        ("study-1-best/seed-1", "1dcb2b9e9c4fd83a"),
    ],
)
def test_a_run_of_version_1_resumes_draw_for_draw(name, digest, tmp_path):
    folder = shutil.copytree(SAMPLES / name, tmp_path / "run")
    train(folder, resume=True, generations=40)
    files = (folder / name for name in ("champion.json", "history.csv", "replays.jsonl"))
    made = b"".join(as_before_version_3(path) for path in files if path.exists())
    made += json.dumps(json.loads((folder / "checkpoint.json").read_text())["random"]).encode()
    assert hashlib.sha256(made).hexdigest()[:16] == digest


def test_a_study_of_version_2_and_its_run_open_and_resume(tmp_path):
    folder = shutil.copytree(SAMPLES / "study-2", tmp_path / "study")
    run, sample = folder / "seed-1", SAMPLES / "study-2/seed-1"

    def roaming(games):
        return games.visited.sum(axis=1)

    assert study(folder, runs=1, resume=True, fitness=roaming).runs[0]["generation"] == 2
    NeatAgent.load(run / "champion.json").save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (sample / "champion.json").read_bytes()
    assert len(train(run, resume=True, generations=4, fitness=roaming).history) == 4
    for name in ("history.csv", "replays.jsonl"):
        assert as_before_version_3(run / name).startswith((sample / name).read_bytes())
    assert timelapse(sample, out=tmp_path / "film.gif").path.stat().st_size > 5000


@pytest.mark.parametrize("algorithm", ["neat", "ppo"])
def test_a_study_of_version_3_and_its_runs_open_and_resume(algorithm, tmp_path):
    learn = train_ppo if algorithm == "ppo" and pytest.importorskip("torch", "2.13") else train
    sample = SAMPLES / f"study-3-{algorithm}"
    folder = shutil.copytree(sample, tmp_path / "study")
    (stored,) = study(folder, runs=1, resume=True).runs
    run = learn(folder / "seed-1", resume=True, steps=stored["env_steps"] + 1)
    assert len(run.history) == 4
    history = "seed-1/history.csv"
    assert (folder / history).read_bytes().startswith((sample / history).read_bytes())


def test_weights_of_version_2_play_as_they_did_and_are_saved_whole(tmp_path):
    agent = LstmAgent.load(path := SAMPLES / "weights-2.npz")
    sights = np.sin(np.arange(180) ** 2).reshape(30, 6, 1, 1)
    played = [agent.act({"view": seen, "pose": number}) for number, seen in enumerate(sights)]
    assert "".join("FLR"[action] for action in played) == "FFFRFFRFFRFRRRFRFFFRFFFRFRRFFF"
    agent.save(tmp_path / "again.npz")
    with np.load(tmp_path / "again.npz") as again, np.load(path) as sample:
        np.testing.assert_equal(dict(again), dict(sample))


@pytest.mark.filterwarnings("ignore:.*on the layout of")
@pytest.mark.parametrize(
    ("name", "task", "fitness"),
    [
        ("champion-3.json", {"task_wrapper": Hinted, "trials": 2}, 0.045375),
        ("weights-2-places.npz", {"trials": 2, "slip": 0.2}, 0.026812),
    ],
)
def test_an_agent_of_a_variant_plays_as_it_did_and_is_saved_whole(name, task, fitness, tmp_path):
    make_agent(SAMPLES / name).save(tmp_path / name)
    assert make_agent(tmp_path / name).metadata == make_agent(SAMPLES / name).metadata
    table = compare(
        [SAMPLES / name, tmp_path / name], size=3, seeds="901-910", max_steps=20, **task
    )
    assert [round(row["mean_fitness"], 6) for row in table] == [fitness] * 2


@pytest.mark.parametrize(("name", "wrapper"), [("slip", None), ("wrapper", Hinted)])
def test_a_run_of_a_variant_resumes(name, wrapper, tmp_path):
    pytest.importorskip("torch", "2.13")
    folder = shutil.copytree(sample := SAMPLES / f"run-3-ppo-{name}", tmp_path / "run")
    assert len(train_ppo(folder, resume=True, steps=96, task_wrapper=wrapper).history) == 3
    assert (folder / "history.csv").read_bytes().startswith((sample / "history.csv").read_bytes())


def test_a_study_of_version_1_whose_preset_has_changed_since_continues_with_resume(tmp_path):
    folder = shutil.copytree(SAMPLES / "study-1-best", tmp_path / "study")
    options = {"runs": 1, "size": 5, "population": 8, "generations": 4}
    with pytest.raises(ValueError, match=r"other settings.*continue it with `resume=True`"):
        study(folder, **options)
    assert study(folder, resume=True, **options).runs[0]["generation"] == 4
    with pytest.raises(ValueError, match="its pop_size is 8, not 9"):
        study(folder, resume=True, **options | {"population": 9})


@pytest.mark.parametrize("name", ["seed-1", "unfinished-seed-1"])
def test_a_study_of_version_1_resumes(name, tmp_path):
    folder = tmp_path / "study"
    shutil.copytree(SAMPLES / "run-1", folder / name)
    if name != "seed-1":
        shutil.copy(SAMPLES / "status-1.json", folder / name / ".status")
    shutil.copy(SAMPLES / "study-1.json", folder / "study.json")
    assert [
        (run["seed"], run["generation"]) for run in study(folder, runs=1, resume=True).runs
    ] == [(1, 3)]


@pytest.mark.parametrize("name", ["maze.txt", "maze.png"])
def test_a_saved_maze_opens(name):
    assert load_maze(SAMPLES / name).to_grid().tolist() == generate(4, 1).to_grid().tolist()


def test_an_exact_maze_of_version_1_opens():
    assert load_maze(SAMPLES / "maze-1-thin.json") == generate(4, 1)
    assert load_maze(SAMPLES / "maze-1-squares.json") == Maze.from_grid(ROOM)


def test_an_exact_maze_of_version_2_opens_with_its_heading():
    assert load_maze(SAMPLES / "maze-2.json") == Maze.from_grid(ROOM, heading=3)
