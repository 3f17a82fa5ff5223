import gymnasium as gym
import pytest
from support import ROOT

from panda_env import LAYOUTS, generate, load_maze
from panda_env.baselines import compare


def test_every_stored_layout_has_its_name():
    assert {path.stem for path in (ROOT / "panda_env/mazes/layouts").iterdir()} == set(LAYOUTS)


@pytest.mark.parametrize(
    ("name", "actions"), list(zip(LAYOUTS, [31, 140, 20, 21, 14, 18], strict=True))
)
def test_a_layout_is_played_by_its_name_and_never_changes(name, actions):
    env = gym.make("PandaMaze-v0", maze=name)
    env.reset()
    assert env.unwrapped.maze == (maze := load_maze(name))
    assert (maze.distances >= 0).all()
    assert maze.min_actions == actions


def test_the_island_defeats_both_wall_followers():
    report = compare(["wall-follower", "wall-follower-right", "flood-fill"], maze="island")
    assert [row["success_rate"] for row in report.summary] == [0, 0, 1]


def test_a_file_wins_over_a_layout_and_a_typo_lists_the_names(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    generate(3, 1).save("mine.json")
    (tmp_path / "mine.json").rename("spiral")
    assert load_maze("spiral") == generate(3, 1)
    assert cli("solve", "comb")[1].endswith("Length 19 from (0, 0) to (10, 9).\n")
    status, _, error = cli("solve", "spirals")
    assert status == 2
    assert ", ".join(LAYOUTS) in error
