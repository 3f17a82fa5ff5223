import os
import shutil
from pathlib import Path

import pytest
from support import run_python, slow

from panda_env._util import compiled

# As an editable install finds `agents/` where git checked the link to it out as a plain file.
FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, *_):
        if name == "panda_env.agents":
            return importlib.util.spec_from_file_location(name, "agents/__init__.py")
sys.meta_path.insert(0, Finder)
"""
KERNEL = "from panda_env._util.jit import kernel\n{}\n@kernel\ndef work():\n    return {}\n"


@pytest.fixture
def project(tmp_path):
    """The real cache, in a package of a few lines."""
    for folder in ("panda_env/_util", "panda_env/deep", "agents"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("compiled.py", "interrupts.py", "kernel_cache.py"):
        shutil.copy(Path(compiled.__file__).with_name(name), tmp_path / "panda_env/_util")
    files = {
        "panda_env/__init__.py": "",
        "panda_env/agents": "../agents",
        "panda_env/deep/__init__.py": "from .rule import ANSWER\n",
        "panda_env/deep/rule.py": "ANSWER = 1\n",
        "agents/__init__.py": "",
        "agents/rule.py": "ANSWER = 1\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def work(project, module="panda_env.agents.work", **variables):
    """What the kernel returns in a new process, and how often it came from the cache."""
    code = f"{FINDER}\nfrom {module} import work; print(work(), len(work.stats.cache_hits))"
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": "", **variables}
    return run_python(code, cwd=project, env=environment)


@pytest.mark.parametrize(
    ("imports", "value", "edited"),
    [
        ("from panda_env.deep import ANSWER", "ANSWER", "panda_env/deep/rule.py"),
        slow("import panda_env.deep.rule as rule", "rule.ANSWER", "panda_env/deep/rule.py"),
        slow("from .rule import ANSWER", "ANSWER", "agents/rule.py"),
    ],
)
def test_cached_code_is_reused_until_any_source_changes(imports, value, edited, project):
    (project / "agents/work.py").write_text(KERNEL.format(imports, value))
    assert [work(project), work(project)] == ["1 0", "1 1"]
    (project / edited).write_text("ANSWER = 2\n")
    assert work(project) == "2 0"
    assert len(list(project.glob("agents/__pycache__/*.nbc"))) == 1


@pytest.mark.slow
def test_a_kernel_outside_the_hashed_sources_is_not_cached(project):
    (project / "outside.py").write_text(KERNEL.format("", "1"))
    assert [work(project, "outside") for _ in range(2)] == ["1 0", "1 0"]


@pytest.mark.slow
def test_kernels_run_where_no_folder_can_be_written(project):
    (project / "agents/work.py").write_text(KERNEL.format("", "1"))
    (blocker := project / "agents/__pycache__").touch()  # a file in the way stops even root
    homeless = {"HOME": str(blocker), "XDG_CACHE_HOME": str(blocker)}
    assert [work(project, **homeless) for _ in range(2)] == ["1 0", "1 0"]


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbi", 40), ("nbc", 0), ("nbc", 400)])
def test_an_emptied_or_cut_file_of_the_cache_is_made_again(suffix, kept, project):
    (project / "agents/work.py").write_text(KERNEL.format("", "1"))
    assert work(project) == "1 0"
    (file,) = project.glob(f"agents/__pycache__/*.{suffix}")
    os.truncate(file, kept)
    assert [work(project), work(project)] == ["1 0", "1 1"]
