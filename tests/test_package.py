import os
import shutil
from pathlib import Path

import pytest
from support import run_python

import panda_env
from panda_env.seeds import as_seeds, format_seeds


def test_importing_and_resetting_loads_nothing_heavy():
    code = """
import sys, gymnasium
gymnasium.make("panda_env:PandaMaze-v0").reset()
print([name for name in ("pygame", "matplotlib", "neat", "typer", "torch") if name in sys.modules])
"""
    assert run_python(code) == "[]"


def test_frames_need_no_pygame():
    code = """
import sys, gymnasium
sys.modules["pygame"] = None
env = gymnasium.make("panda_env:PandaMaze-v0", render_mode="rgb_array")
env.reset()
print(env.render().shape)
"""
    assert run_python(code) == "(640, 608, 3)"


@pytest.fixture
def tiny_package(tmp_path):
    """The real `compiled.py`, with a kernel that takes its rule from another file."""
    package = tmp_path / "panda_env"
    package.mkdir()
    shutil.copy(Path(panda_env.__file__).with_name("compiled.py"), package)
    (package / "__init__.py").touch()
    (package / "rule.py").write_text("ANSWER = 1\n")
    (package / "work.py").write_text(
        "from panda_env.compiled import kernel\nfrom panda_env.rule import ANSWER\n"
        "@kernel\ndef work():\n    return ANSWER\n"
    )
    return package


def work(package, **variables):
    code = "from panda_env.work import work; print(work(), len(work.stats.cache_hits))"
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": "", **variables}
    return run_python(code, cwd=package.parent, env=environment)


def test_cached_code_is_reused_until_an_imported_file_changes(tiny_package):
    assert [work(tiny_package), work(tiny_package)] == ["1 0", "1 1"]
    (tiny_package / "rule.py").write_text("ANSWER = 2\n")
    assert work(tiny_package) == "2 0"


def test_kernels_run_where_no_folder_can_be_written(tiny_package):
    (blocker := tiny_package / "__pycache__").touch()  # a file in the way stops even root
    homeless = {"HOME": str(blocker), "XDG_CACHE_HOME": str(blocker)}
    assert [work(tiny_package, **homeless) for _ in range(2)] == ["1 0", "1 0"]


@pytest.mark.parametrize(
    ("text", "seeds"),
    [
        ("train", range(1, 21)),
        (" Test ", range(1_000_001, 1_001_001)),
        ("1-3,35", [1, 2, 3, 35]),
        ("0", [0]),
        ("9, 4 - 5,", [9, 4, 5]),
    ],
)
def test_seed_lists_are_read_and_written_back(text, seeds):
    assert list(as_seeds(text)) == list(seeds) == list(as_seeds(format_seeds(seeds)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "empty"), ("20-1", "backward"), ("1-x", "cannot read"), ("-5", "cannot read")],
)
def test_a_bad_seed_list_says_why(text, cause):
    with pytest.raises(ValueError, match=cause):
        as_seeds(text)
