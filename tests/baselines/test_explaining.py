import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from panda_env import InputError, Maze
from panda_env.agents import make_agent
from panda_env.baselines import compare, record
from panda_env.render import theme
from panda_env.render.maze import SIDE, Board
from panda_env.render.scene import Scene

CORRIDOR = Maze.from_grid([[4, 0, 0, 0, 0, 5]])


def colour_at(frame, position):
    y, x = Board(CORRIDOR, SIDE, fit=False).centres(position)[0].astype(int)
    return tuple(frame[y, x].tolist())


def test_fog_lifts_where_the_panda_has_been_and_returns_for_a_new_episode():
    scene, poses = Scene(CORRIDOR, False, fog=True), [(0, 0, 1), (0, 1, 1), (0, 2, 1)]
    frame = scene.frame([poses], "")
    clear = [colour_at(frame, (0.35, col)) == theme.PAPER for col in (1, 2.7, 3, 4)]
    assert clear == [True, True, False, False]
    assert colour_at(scene.frame([poses[:1]], ""), (0.35, 1)) != theme.PAPER


def test_crumbs_are_a_dot_for_each_of_two_walks():
    poses = [(0, col, 1) for col in (0, 1, 2, 1, 2, 3, 4)]
    frame = Scene(CORRIDOR, False, crumbs=True).frame([poses], "")
    dots = [[colour_at(frame, (row, col)) for row in (-0.24, 0.24)] for col in (1.5, 2.5)]
    assert dots == [[theme.START, theme.START], [theme.START, theme.PAPER]]


def test_the_odds_are_the_share_of_mazes_that_lead_on_there():
    """Of the Wilson mazes that look alike from the start, by their first step toward the exit."""
    env, firsts, odds = gym.make("PandaMaze-Wilson-v0", size=(2, 4)), [], None
    explorer = make_agent("explorer", env)
    for seed in range(3000):
        observation, _ = env.reset(seed=seed)
        if not observation[[0, 2]].any():
            explorer.reset(), explorer.act(observation)
            odds = explorer.frontier_probabilities()
            firsts.append(env.maze.distances[0, 1] < env.maze.distances[1, 0])
    assert odds == pytest.approx({(0, 1): np.mean(firsts), (1, 0): 1 - np.mean(firsts)}, abs=0.03)


def test_a_networks_activity_holds_its_inputs_and_its_choice():
    agent, sensors = make_agent("neat-recurrent"), [1, 0, 1, 1, 0, 0, 0.5, -0.25]
    action, values = agent.act(sensors), agent.activations()
    assert [values[-1 - index] for index in range(8)] == sensors
    assert np.argmax([values[key] for key in range(3)]) == action


def test_the_command_draws_each_layer_and_the_network_beside_the_maze(cli, tmp_path):
    pictures = []
    for layers in ([], ["fog"], ["crumbs"], ["odds"], ["Network,fog"], ["all"]):
        flags = [flag for layer in layers for flag in ("--show", layer)]
        status, *_ = cli("record", "neat", "--max-steps", 30, "--out", tmp_path / "a.png", *flags)
        assert status == 0
        pictures.append(np.array(Image.open(tmp_path / "a.png")))
    assert len({picture.tobytes() for picture in pictures}) == 6
    assert [picture.shape[1] - SIDE for picture in pictures] == [0, 0, 0, 0, 400, 400]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"show": "mist"}, "fog, crumbs, odds"),
        ({"show": ["network"]}, "no network"),
        ({"show": "odds", "size": 50}, "2,048 cells"),
    ],
)
def test_a_layer_that_cannot_be_shown_says_why(options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        record("oracle", out=tmp_path / "a.gif", **options)
    assert not list(tmp_path.iterdir())


def test_compare_pictures_the_worst_mazes_of_agents_that_have_any(tmp_path):
    for name, has_trails in (("oracle", False), ("wall-follower", True)):
        compare(name, seeds=range(100, 109), size=5, out=tmp_path)
        picture = np.array(Image.open(tmp_path / "failures.png"))
        assert (picture == theme.TRAIL).all(axis=2).any() == has_trails
