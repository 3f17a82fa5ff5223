"""Replacing a file loses nothing of it, and reports replace only themselves."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from support import DATA, run_python

from panda_env import InputError, generate, load_maze
from panda_env._util.files import MANIFEST, Reports, write_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and symbolic links")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def report(folder, text, is_ours=False):
    with Reports(folder, names := ["a.md", "b.csv"], names * is_ours).writing():
        write_text(folder / "a.md", text)


@posix
@pytest.mark.parametrize("name", ["maze.json", "maze.png"])
def test_replacing_keeps_a_symbolic_link_and_the_mode(name, tmp_path):
    (real := tmp_path / "elsewhere").touch(0o600)
    (link := tmp_path / name).symlink_to(real)
    generate(3).save(link)
    assert link.is_symlink()
    assert mode_of(real) == 0o600
    assert load_maze(link).shape in [(3, 3), (7, 7)]
    assert sorted(tmp_path.iterdir()) == [real, link]


@posix
def test_a_new_file_has_the_usual_mode(tmp_path):
    (usual := tmp_path / "usual").touch()
    write_text(tmp_path / "ours", "")
    assert mode_of(tmp_path / "ours") == mode_of(usual)


@posix
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (Path.mkdir, "a folder"),
        (lambda path: os.mkfifo(path), "not a regular file"),
        (lambda path: path.symlink_to(path), "not a regular file"),
    ],
)
def test_only_a_regular_file_is_replaced(make, cause, tmp_path):
    make(path := tmp_path / "out.txt")
    with pytest.raises(InputError, match=cause):
        write_text(path, "")
    assert not path.is_file()


def test_a_read_only_file_stays(tmp_path, monkeypatch):
    (path := tmp_path / "out.txt").write_text("theirs")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anything
    with pytest.raises(InputError, match="read-only"):
        write_text(path, "")
    assert path.read_text() == "theirs"


def test_a_file_that_a_reader_holds_on_windows_is_replaced_once_it_is_free(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 3, Path.replace

    def held(path, target):
        if refusals:
            raise refusals.pop()
        replace(path, target)

    monkeypatch.setattr(Path, "replace", held)
    write_text(tmp_path / "champion.json", "new")
    assert (tmp_path / "champion.json").read_text() == "new"


def test_reports_replace_their_own_files(tmp_path):
    report(tmp_path, "first")
    report(tmp_path, "second")
    (tmp_path / "a.md").unlink()
    report(tmp_path, "third")
    assert (tmp_path / "a.md").read_text() == "third"


@pytest.mark.parametrize(
    ("name", "has_run", "cause"),
    [
        ("a.md", False, "not written by"),
        ("b.csv", True, "not written by"),
        ("a.md", True, "edited"),
    ],
)
def test_reports_leave_any_other_file(name, has_run, cause, tmp_path):
    if has_run:
        report(tmp_path, "ours")
    (tmp_path / name).write_text("theirs")
    with pytest.raises(InputError, match=f"{name} .*{cause}"):
        report(tmp_path, "ours", is_ours=has_run)
    assert (tmp_path / name).read_text() == "theirs"


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    reports = Reports(tmp_path, ["a.md"])
    (tmp_path / "a.md").write_text("theirs")
    with pytest.raises(InputError, match="not written by"), reports.writing():
        pass


def test_a_folder_without_a_manifest_can_be_vouched_for(tmp_path):
    (tmp_path / "a.md").write_text("old")
    report(tmp_path, "new", is_ours=True)
    report(tmp_path, "newer")
    assert (tmp_path / "a.md").read_text() == "newer"


def test_a_kill_while_reports_are_written_blocks_nothing(tmp_path):
    code = "import os; from panda_env._util.files import Reports, write_text\n"
    code += "with Reports('.', ['a.md']).writing(): write_text('a.md', 'ours'); os._exit(0)"
    run_python(code, cwd=tmp_path)
    report(tmp_path, "again")
    assert (tmp_path / "a.md").read_text() == "again"


def test_a_manifest_of_version_1_opens(tmp_path):
    shutil.copy(DATA / "formats/manifest-1.json", tmp_path / MANIFEST)
    (tmp_path / "a.md").write_bytes(b"first")
    report(tmp_path, "second")
    assert (tmp_path / "a.md").read_text() == "second"


def test_old_files_can_be_vouched_for_beside_another_commands_manifest(tmp_path):
    (tmp_path / "a.md").write_text("old")
    with Reports(tmp_path, ["other.md"]).writing():
        write_text(tmp_path / "other.md", "")
    report(tmp_path, "new", is_ours=True)
    assert (tmp_path / "a.md").read_text() == "new"
