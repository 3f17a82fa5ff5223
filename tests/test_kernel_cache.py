"""The cache serves a kernel only the machine code that compiling it now would give."""

import os
import shutil
from pathlib import Path

import numba
import pytest
from support import run_python, slow

from panda_env import errors
from panda_env._util import jit, kernel_cache

KERNEL = "from panda_env._util.jit import *\n{}\n@kernel\ndef work():\n    return {}\n"
CALLEE = "from panda_env._util.jit import inline\n@inline\ndef answer():\n    return {}\n"
PAIR = "from collections import namedtuple\nPair = namedtuple('Pair', '{}')\n"


@pytest.fixture
def project(tmp_path):
    """The real cache, in a package of a few lines."""
    package, ignored = tmp_path / "panda_env", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(jit.__file__).parent, package / "_util", ignore=ignored)
    shutil.copy(errors.__file__, package)
    (package / "__init__.py").touch()
    (package / "rule.py").write_text("ANSWER = 1\n")
    (package / "work.py").write_text(KERNEL.format("from .rule import ANSWER", "ANSWER"))
    return package


def work(project, before="", **variables):
    """What the kernel returns in a new process, and how often it came from the cache."""
    hits = "len(work.dispatcher.stats.cache_hits)"
    code = f"{before}\nfrom panda_env.work import work; print(work(), {hits})"
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": "", **variables}
    return run_python(code, cwd=project.parent, env=environment)


def cached(project):
    return list(project.glob("__pycache__/*.nbc"))


@pytest.mark.parametrize(
    ("imports", "value", "rule", "versions"),
    [
        ("from .rule import answer", "answer()", CALLEE, "12"),
        slow("from .rule import ANSWER", "ANSWER", "ANSWER = {}", "12"),
        slow("import panda_env.rule", "panda_env.rule.ANSWER", "ANSWER = {}", "12"),
        slow("from .rule import A", "A[0]", "import numpy\nA = numpy.array([{}])", "12"),
        slow("from .rule import Pair", "Pair(1, 2).a", PAIR, ["a b", "b a"]),
    ],
)
def test_code_is_reused_until_what_it_reads_changes(imports, value, rule, versions, project):
    (project / "work.py").write_text(KERNEL.format(imports, value))
    (project / "rule.py").write_text(rule.format(versions[0]))
    assert work(project) == "1 0"
    (project / "rule.py").write_text(f"# another edit\nOTHER = 3\n{rule.format(versions[0])}")
    assert work(project) == "1 1"
    (project / "rule.py").write_text(rule.format(versions[1]))
    assert work(project) == "2 0"
    assert len(cached(project)) == 1


def test_the_order_of_an_arguments_fields_is_part_of_the_key():
    def signature(fields):
        exec(PAIR.format(fields), scope := {"__name__": "rule"})
        return (numba.typeof(scope["Pair"](1, 2)),)

    digests = [kernel_cache.digest(signature(fields)) for fields in ("a b", "a b", "b a")]
    assert digests[0] == digests[1] != digests[2]


def test_an_edit_made_after_the_import_is_not_served_once_it_is_reverted(project):
    edit = "import panda_env._util.jit; open('panda_env/rule.py', 'w').write('ANSWER = 2')"
    assert work(project, edit) == "2 0"
    (project / "rule.py").write_text("ANSWER = 1\n")
    assert work(project) == "1 0"


@pytest.mark.slow
def test_each_processor_and_version_of_numba_has_files_of_its_own(project):
    older = "import numba; numba.__version__ = '0.1'"
    others = [{"NUMBA_CPU_NAME": "generic"}, {"before": older}, {}]
    assert [work(project, **other) for other in others] == ["1 0"] * 3
    assert [work(project, **other) for other in others] == ["1 1"] * 3
    assert len(cached(project)) == 3


@pytest.mark.slow
def test_kernels_run_where_no_folder_can_be_written(project):
    (blocker := project / "__pycache__").touch()  # a file in the way stops even root
    homeless = {"HOME": str(blocker), "XDG_CACHE_HOME": str(blocker)}
    assert [work(project, **homeless) for _ in range(2)] == ["1 0", "1 0"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:400], lambda data: data[:400] + bytes(999) + data[1399:]],
)
def test_a_damaged_file_is_made_again(damage, project):
    assert work(project) == "1 0"
    (file,) = cached(project)
    file.write_bytes(damage(file.read_bytes()))
    assert [work(project), work(project)] == ["1 0", "1 1"]


@pytest.mark.slow
def test_a_thread_may_compile_after_the_main_one_has_ended(project):
    code = "import threading as t; from panda_env.work import work"
    late = "t.Thread(target=lambda: (t.main_thread().join(), print(work()))).start()"
    environment = os.environ | {"NUMBA_CACHE_DIR": ""}
    assert run_python(f"{code}; {late}", cwd=project.parent, env=environment) == "1"


@pytest.mark.slow
def test_a_folder_that_was_filled_ahead_is_read_by_those_who_cannot_write_there(project, tmp_path):
    assert work(project) == "1 0"
    read_only = "import os; os.access = lambda path, mode: '__pycache__' not in str(path)"
    assert work(project, read_only, XDG_CACHE_HOME=str(tmp_path / "home")) == "1 1"
    (project / "rule.py").write_text("ANSWER = 2\n")
    assert work(project, read_only, XDG_CACHE_HOME=str(tmp_path / "home")) == "2 0"
    assert len(list(tmp_path.glob("home/*/*.nbc"))) == len(cached(project)) == 1
