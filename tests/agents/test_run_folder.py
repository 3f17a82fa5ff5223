"""A run's folder under second writers, kills, full disks and lost files."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import files_limited_to, run_python, slow, timeless, timeless_bytes

from panda_env import generate
from panda_env._util.files import _remove_leftovers, atomic_path
from panda_env.agents import train
from panda_env.agents.neat.training.stored_run import read_run
from panda_env.baselines import export_web, record, study

SMALL = {"preset": "classic", "size": 5, "population": 20, "replays": True}  # as `small_run`
RESULTS = ("champion.json", "history.csv", "checkpoint.json", "replays.jsonl")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, forks and resource limits")


def results(folder, names=RESULTS):
    return {name: timeless_bytes(folder / name) for name in names}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def run(small_run, tmp_path):
    return shutil.copytree(small_run, tmp_path / "run")


def test_a_second_writer_is_refused_and_changes_nothing(small_run, tmp_path):
    def intrude(row, total):
        for call in (
            lambda: train(tmp_path, resume=True),
            lambda: train(tmp_path, seed=2),
            lambda: study(tmp_path, runs=1),
        ):
            with pytest.raises(ValueError, match="still running"):
                call()

    train(tmp_path, generations=8, progress=intrude, **SMALL)
    assert results(tmp_path) == results(small_run)
    assert names_in(tmp_path) == names_in(small_run)


@posix
def test_a_killed_writer_blocks_nobody_though_its_forked_child_lives(run, small_run):
    code = f"""
import os, sys
from pathlib import Path
from panda_env._util.files import atomic_path
from panda_env._util.files import locked
with locked(Path({str(run)!r})), atomic_path({str(run / "checkpoint.json")!r}):
    if not os.fork():
        print(flush=True)
    sys.stdin.read()
    os._exit(0)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(ValueError, match="still running"):
            train(run, resume=True)
        writer.kill()
        assert writer.wait() == -signal.SIGKILL
        (run / ".partial-00000000-1-abcd_123").mkdir()  # of another machine
        assert len(list(run.glob(".partial-*"))) == 2
        assert len(train(run, resume=True, generations=9).history) == 9
    assert names_in(run) == names_in(small_run)


def test_any_write_clears_away_what_a_killed_one_left_and_nothing_else(tmp_path):
    run_python(
        "import os; from panda_env._util.files import atomic_path\n"
        f"with atomic_path({str(tmp_path / 'film.mp4')!r}): os._exit(0)"
    )
    assert len(names_in(tmp_path)) == 1
    others = [".partial-00000000-999999999-0123abcd.mp4", ".partial-notes.txt"]
    for name in others:
        (tmp_path / name).touch()
    with atomic_path(tmp_path / "film.mp4") as scratch:
        _remove_leftovers(tmp_path)
        assert scratch.exists()
    assert names_in(tmp_path) == [*others, "film.mp4"]


@posix
def test_a_short_write_stops_the_run_which_then_resumes_to_the_same_bytes(tmp_path):
    options = {**SMALL, "population": 6, "generations": 80}
    train(tmp_path / "whole", **options)
    size = (tmp_path / "whole/replays.jsonl").stat().st_size
    with files_limited_to(size - 5), pytest.raises(OSError, match=r"replays\.jsonl"):
        train(tmp_path / "cut", **options)
    train(tmp_path / "cut", resume=True)
    assert results(tmp_path / "cut") == results(tmp_path / "whole")


@posix
def test_a_run_that_fails_before_its_first_checkpoint_begins_anew(small_run, tmp_path):
    with files_limited_to(5000), pytest.raises(OSError, match=r"checkpoint\.json"):
        train(tmp_path, generations=8, **SMALL)
    assert names_in(tmp_path) == []
    header = (small_run / "replays.jsonl").read_text().splitlines(keepends=True)[0]
    (tmp_path / "replays.jsonl").write_text(header)  # which the first release left there
    train(tmp_path, generations=8, **SMALL)
    assert results(tmp_path) == results(small_run)


@pytest.mark.parametrize("name", ["champion.json", "history.csv", "replays.jsonl"])
def test_results_without_a_checkpoint_are_kept_and_not_called_a_run(name, small_run, tmp_path):
    shutil.copy(small_run / name, tmp_path)
    with pytest.raises(ValueError, match=f"holds a {name}, and no checkpoint"):
        train(tmp_path, **SMALL)
    assert results(tmp_path, names_in(tmp_path)) == results(small_run, [name])


@pytest.mark.parametrize(
    "name", [*RESULTS, "fitness.png", "network.png", "species.png", "curves.png"]
)
def test_someone_elses_file_is_refused_at_once_and_stays(name, tmp_path):
    (tmp_path / name).write_text('{"mine": true}\n')
    with pytest.raises(ValueError, match=f"{name}|already holds a run"):
        train(tmp_path, progress=pytest.fail, **SMALL)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": true}\n']


def test_plots_are_replaced_only_if_this_or_an_earlier_release_drew_them(run):
    for name in (".panda-maze", "species.png", "curves.png"):  # which version 0.1 did not write
        (run / name).unlink()
    train(run, resume=True, generations=9)
    (run / "fitness.png").write_text("mine")
    with pytest.raises(ValueError, match=r"fitness\.png has been edited"):
        train(run, resume=True, generations=10, progress=pytest.fail)
    assert (run / "fitness.png").read_text() == "mine"


@pytest.fixture
def held_open(monkeypatch):
    """The names of files that can be neither replaced nor appended to, as on Windows."""
    names, replace, open_ = set(), Path.replace, Path.open

    def check(path):
        if Path(path).name in names:
            raise PermissionError(errno.EACCES, "used by another process", str(path))

    def checked_open(path, mode="r", *arguments, **keywords):
        if "a" in mode:
            check(path)
        return open_(path, mode, *arguments, **keywords)

    monkeypatch.setattr(Path, "replace", lambda path, to: check(to) or replace(path, to))
    monkeypatch.setattr(Path, "open", checked_open)
    monkeypatch.setattr("panda_env._util.files._RETRY_SECONDS", ())
    monkeypatch.setattr("panda_env.agents.runs.folder._CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("panda_env.agents.runs.folder._CHECKPOINT_OVERHEAD", 1)
    return names


@pytest.mark.parametrize("from_start", [False, True])
def test_a_run_goes_on_while_its_files_are_open_and_catches_up(
    from_start, held_open, small_run, tmp_path
):
    def reader(row, total):
        if row["generation"] == 3:
            held_open.update(RESULTS)
        elif row["generation"] == 6:
            held_open.clear()
        elif row["generation"] == 7:
            assert len(read_run(tmp_path).replays.generations) == 7
            assert (tmp_path / "history.csv").read_text().count("\n") == 8

    train(tmp_path, generations=2, **SMALL)
    held_open.update(RESULTS * from_start)
    with pytest.warns(UserWarning, match="open in another program") as warned:
        train(tmp_path, resume=True, generations=8, progress=reader)
    assert len(warned) == len(RESULTS)
    assert results(tmp_path) == results(small_run)


@pytest.mark.parametrize("name", ["champion.json", slow("history.csv"), slow("checkpoint.json")])
def test_the_last_write_waits_for_a_reader_but_not_for_ever(
    name, held_open, small_run, tmp_path, monkeypatch
):
    options = {"generations": 8, "progress": lambda row, total: held_open.add(name), **SMALL}
    monkeypatch.setattr("time.sleep", lambda seconds: held_open.clear())
    with pytest.warns(UserWarning, match=name):
        train(tmp_path / "a", **options)
    assert results(tmp_path / "a") == results(small_run)
    monkeypatch.setattr("panda_env.agents.runs.folder._WAIT_SECONDS", 0)
    with pytest.warns(UserWarning, match=name), pytest.raises(PermissionError, match=name):
        train(tmp_path / "b", **options)
    held_open.clear()
    train(tmp_path / "b", resume=True)
    assert results(tmp_path / "b") == results(small_run)


@posix
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("maze.txt", lambda path: generate().save(path)),
        ("maze.png", lambda path: generate().save(path)),
        ("film.gif", lambda path: record("oracle", out=path, size=3)),
        ("film.mp4", lambda path: record("oracle", out=path, size=3)),
        ("page.html", lambda path: export_web(out=path)),
    ],
)
def test_a_failed_write_names_its_file_and_leaves_nothing(name, write, tmp_path):
    with files_limited_to(50), pytest.raises(OSError, match=name) as caught:
        write(tmp_path / name)
    assert caught.value.filename == str(tmp_path / name)
    assert names_in(tmp_path) == []


def test_another_error_during_a_write_is_not_blamed_on_the_file(tmp_path):
    with pytest.raises(BrokenPipeError) as caught, atomic_path(tmp_path / "film.mp4"):
        raise OSError(errno.EPIPE, "an agent's own")
    assert caught.value.filename is None


@pytest.mark.parametrize(
    ("cut", "left", "cause"),
    [
        (None, 0, "is missing"),
        slow(lambda lines: [], 0, "ends after 0 of 8"),
        slow(lambda lines: [lines[0][:20]], 0, "ends after 0 of 8"),
        slow(lambda lines: lines[:4], 3, "ends after 3 of 8"),
        (lambda lines: [*lines[:8], lines[8][:-9]], 7, "ends after 7 of 8"),
    ],
)
def test_lost_replays_cost_nothing_else(cut, left, cause, run, small_run, tmp_path):
    lines = (path := run / "replays.jsonl").read_text().splitlines(keepends=True)
    path.unlink() if cut is None else path.write_text("".join(cut(lines)))
    with pytest.warns(UserWarning, match=rf"replays\.jsonl {cause}"):
        export_web(run, out=tmp_path / "page.html")
    with pytest.warns(UserWarning, match=r"replays\.jsonl.*adds no replays"):
        history = train(run, resume=True, generations=12).history
    assert timeless(history) == timeless(
        train(generations=12, **SMALL | {"replays": False}).history
    )
    with pytest.warns(UserWarning, match=r"replays\.jsonl"):
        replays = read_run(run).replays
    assert (replays.generations if left else replays) == (
        read_run(small_run).replays.generations[:left] or None
    )


def test_damaged_replays_are_named_by_their_line_and_left_alone(run):
    lines = (path := run / "replays.jsonl").read_text().splitlines(keepends=True)
    path.write_text(damaged := "".join([*lines[:4], lines[4][:30], *lines[5:]]))
    with pytest.raises(ValueError, match=r"replays\.jsonl is damaged: line 5: (?!.*line 1)"):
        read_run(run)
    with pytest.warns(UserWarning, match="line 5"):
        assert len(train(run, resume=True, generations=9).history) == 9
    assert path.read_text() == damaged


def test_recording_reports_each_frame(cli, tmp_path):
    counts = []
    record("oracle", out=tmp_path / "a.gif", size=3, progress=lambda *count: counts.append(count))
    assert len(counts) > 4
    assert counts == [(done, len(counts)) for done in range(1, len(counts) + 1)]
    _, _, shown = cli("record", "oracle", "--size", 3, "--out", tmp_path / "b.gif")
    assert f"Frame {len(counts)}/{len(counts)}" in shown


@pytest.mark.parametrize("command", ["train", "study"])
def test_a_command_without_a_folder_trains_nothing(command, cli):
    """typer before 0.17.5 let a missing option through as None."""
    status, _, complaint = cli(command)
    assert (status, "Missing option '--out'" in complaint) == (2, True)
