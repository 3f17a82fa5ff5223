import pytest
from support import run_python

from panda_env.mazes.seeds import as_seeds, format_seeds


def test_importing_and_resetting_loads_nothing_heavy():
    code = """
import sys, gymnasium
gymnasium.make("panda_env:PandaMaze-v0").reset()
print(sorted(sys.modules.keys() & {"pygame", "matplotlib", "neat", "typer", "torch", "jax"}))
"""
    assert run_python(code) == "[]"


def test_the_jax_environment_says_what_to_install():
    code = """
import sys
sys.modules["jax"] = None
try:
    import panda_env.jax
except ImportError as error:
    print(error)
"""
    assert "pip install 'panda-maze[jax]'" in run_python(code)


def test_frames_need_no_pygame():
    code = """
import sys, gymnasium
sys.modules["pygame"] = None
env = gymnasium.make("panda_env:PandaMaze-v0", render_mode="rgb_array")
env.reset()
print(env.render().shape)
"""
    assert run_python(code) == "(640, 608, 3)"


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
