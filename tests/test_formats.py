"""A sample of every version of every stored format must keep opening. Add samples; change none."""

import shutil

import pytest
from support import DATA, ROOM

from panda_env import Maze, generate, load_maze
from panda_env.agents import NeatAgent, train
from panda_env.baselines import export_web, study, timelapse

SAMPLES = DATA / "formats"


def test_a_champion_of_version_1_keeps_every_byte(tmp_path):
    NeatAgent.load(SAMPLES / "run-1/champion.json").save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (SAMPLES / "run-1/champion.json").read_bytes()


def test_a_run_of_version_1_resumes_and_is_shown(tmp_path):
    folder = shutil.copytree(SAMPLES / "run-1", tmp_path / "run")
    assert len(train(folder, resume=True, generations=5).history) == 5
    for name in ("history.csv", "replays.jsonl"):
        assert (folder / name).read_bytes().startswith((SAMPLES / "run-1" / name).read_bytes())
    assert timelapse(SAMPLES / "run-1", out=tmp_path / "film.gif").path.stat().st_size > 5000
    assert export_web(SAMPLES / "run-1", out=tmp_path / "page.html").stat().st_size > 50_000


def test_a_study_of_version_1_resumes(tmp_path):
    folder = tmp_path / "study"
    shutil.copytree(SAMPLES / "run-1", folder / "seed-1")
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
