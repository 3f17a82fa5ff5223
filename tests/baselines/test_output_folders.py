"""`compare` and `demo` replace their own files, and nobody else's."""

import pytest

from panda_env import InputError
from panda_env._util.files import MANIFEST
from panda_env.agents import train
from panda_env.baselines import compare, demo, demonstration

SEEDS = {"seeds": [101, 102]}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def never_plays(observation):
    raise AssertionError("it was not refused before the work")


@pytest.mark.parametrize(
    ("name", "suite"),
    [
        *((name, False) for name in ("episodes.csv", "table.md", "scores.png", "profile.png")),
        *((name, True) for name in ("episodes.csv", "suite.png", "failures-prim-15.png")),
        ("failures.png", False),
    ],
)
def test_compare_refuses_somebodys_file_before_any_work(name, suite, tmp_path):
    (tmp_path / name).write_text("agent,mine\n")
    with pytest.raises(InputError, match=f"{name} was not written by PandaMaze"):
        compare(never_plays, out=tmp_path, suite=suite, **SEEDS)
    if not name.startswith("failures"):
        with pytest.raises(InputError, match=f"{name} was not written by PandaMaze"):
            compare("oracle", suite=suite, **SEEDS).save(tmp_path)
    assert contents(tmp_path) == {name: b"agent,mine\n"}


def test_compare_replaces_its_own_files_until_one_is_edited_or_added(tmp_path):
    compare("oracle", out=tmp_path, **SEEDS)
    compare("tremaux", out=tmp_path, **SEEDS)
    assert "tremaux" in (tmp_path / "table.md").read_text(encoding="utf-8")
    (tmp_path / "suite.png").write_text("mine")
    with pytest.raises(InputError, match=r"suite\.png was not written"):
        compare(never_plays, out=tmp_path, suite=True, **SEEDS)
    (tmp_path / "table.md").write_text("my notes")
    with pytest.raises(InputError, match=r"table\.md has been edited"):
        compare(never_plays, out=tmp_path, **SEEDS)


def test_a_released_comparison_is_known_by_its_header(tmp_path):
    header = "agent,maze_seed,success,ending,steps,min_actions,fitness,run\n"
    (tmp_path / "episodes.csv").write_text(header)
    for name in ("table.md", "scores.png", "profile.png", "failures.png"):
        (tmp_path / name).write_text("old")
    compare("oracle", **SEEDS).save(tmp_path)  # which leaves failures.png
    compare("oracle", out=tmp_path, **SEEDS)
    assert b"old" not in contents(tmp_path).values()


@pytest.mark.parametrize("name", ["champion.mp4", "page.html", "unseen.mp4"])
@pytest.mark.parametrize("has_run", [False, True])
def test_the_demo_refuses_somebodys_file_before_any_work(name, has_run, tmp_path):
    if has_run:
        train(tmp_path, generations=1, population=10, size=3, replays=True)
        (tmp_path / MANIFEST).unlink(missing_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name} was not written by PandaMaze"):
        demo(tmp_path, size=3)
    assert contents(tmp_path) == before


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*on the layout of")
def test_the_demo_runs_again_in_its_own_folder_and_in_a_released_one(tmp_path, monkeypatch):
    monkeypatch.setattr(demonstration, "_GENERATIONS", 2)
    demo(tmp_path, size=3)
    demo(tmp_path, size=3)
    (tmp_path / MANIFEST).unlink()
    (tmp_path / "page.html").write_text("of version 0.1")
    demo(tmp_path, size=3)
    assert (tmp_path / "page.html").stat().st_size > 1000


def test_a_released_comparison_vouches_only_for_the_files_that_it_writes(tmp_path):
    (tmp_path / "episodes.csv").write_text(
        "agent,maze_seed,success,ending,steps,min_actions,fitness\n"
    )
    (tmp_path / "suite.png").write_text("mine")
    with pytest.raises(InputError, match=r"suite\.png was not written by PandaMaze"):
        compare("oracle", suite=True, out=tmp_path, seeds="1")
    assert (tmp_path / "suite.png").read_text() == "mine"
