import re
import runpy

import pytest
from support import ROOT

from panda_env.agents import NeatAgent

EXAMPLES = ROOT / "examples"


@pytest.fixture
def output_of(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(name):
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def first_percentage(text):
    return float(re.search(r"([\d.]+)% [\[o]", text)[1])


def test_the_plain_loop_gets_out(output_of):
    assert "149 actions · minimum 93 · out" in output_of("plain_loop.py")


def test_the_own_agent_is_compared(output_of):
    table = output_of("own_agent.py")
    assert "Each agent minus Compass" in table
    assert first_percentage(table) > 50


def test_the_own_neat_script_learns(output_of):
    assert first_percentage(output_of("own_neat_script.py")) > 60
    assert NeatAgent.load("winner.json").act([0.0] * 8) in range(3)


def test_the_curriculum_reaches_its_last_size(output_of):
    assert re.findall(r"at size (\d+)", output_of("curriculum.py")) == [
        str(size) for size in range(3, 11)
    ]


def test_ppo_really_learns(output_of):
    pytest.importorskip("stable_baselines3")
    assert first_percentage(output_of("ppo.py")) > 60


def test_a_video_is_recorded(output_of, tmp_path):
    assert "Filmed" in output_of("record_video.py")
    assert (tmp_path / "videos/rl-video-episode-0.mp4").stat().st_size > 10_000


def test_the_notebook_runs_and_shows_its_pictures(tmp_path):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    notebook = nbformat.read(EXAMPLES / "maze_notebook.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"]
    assert ["image/png" in data for data in shown] == [True, False, True, True, False, False]
    assert shown[1]["text/plain"] == "12"
    assert "data:image/gif" in shown[4]["text/html"]
    assert "<table>" in shown[5]["text/html"]
