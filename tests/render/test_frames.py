import io
import os

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from support import FORMS, ROOM, play_episode, run_python

from panda_env import draw, generate, load_maze, solve
from panda_env.agents import make_agent
from panda_env.render import theme


def count(picture, colour):
    return int((np.asarray(picture) == colour).all(axis=2).sum())


@pytest.mark.parametrize(
    "arguments", [*({"size": size} for size in (2, 10, (3, 40), 100, 700)), {"maze": ROOM}]
)
def test_every_part_shows_in_a_frame_of_one_size(arguments):
    env = gym.make("PandaMaze-v0", render_mode="rgb_array", **arguments)
    env.reset(seed=1)
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((640, 608, 3), np.uint8)
    assert all(
        count(frame, colour) for colour in (theme.WALL, theme.BEST_PATH, theme.EXIT, theme.WHITE)
    )


def test_the_solution_can_be_hidden():
    env = gym.make("PandaMaze-v0", render_mode="rgb_array", show_solution=False)
    env.reset(seed=1)
    assert count(env.render(), theme.BEST_PATH) == 0


def test_a_frame_does_not_depend_on_the_frames_before():
    often, once = (gym.make("PandaMaze-v0", render_mode="rgb_array") for _ in range(2))
    for actions in ([0, 0, 2, 0], [0, 1]):
        often.reset(seed=1), once.reset(seed=1)
        for action in actions:
            often.step(action), once.step(action), often.render()
    assert np.array_equal(often.render(), once.render())


def test_text_shows_the_panda_its_trail_and_the_caption():
    env = gym.make("PandaMaze-v0", maze=ROOM, render_mode="ansi")
    env.reset()
    env.step(0), env.step(0), env.step(2)
    assert env.render().splitlines() == [
        "████████████",
        "██S • vv  ██",
        "██·   ██G ██",
        "██·       ██",
        "██G ████████",
        "3 actions · minimum 4",
    ]


@pytest.mark.filterwarnings("ignore:.*Overwriting")
def test_gymnasium_records_a_video(tmp_path):
    env = gym.wrappers.RecordVideo(
        gym.make("PandaMaze-v0", size=3, render_mode="rgb_array"), str(tmp_path)
    )
    play_episode(env, make_agent("oracle", env), seed=1)
    env.close()
    assert (tmp_path / "rl-video-episode-0.mp4").stat().st_size > 2000


def test_without_a_display_the_window_says_so():
    code = """
import gymnasium
try:
    gymnasium.make("panda_env:PandaMaze-v0", render_mode="human").reset()
except ValueError as error:
    print(error)
"""
    if os.uname().sysname != "Linux":
        pytest.skip("only Linux can be without a display")
    hidden = ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR")
    assert run_python(
        code, env={name: value for name, value in os.environ.items() if name not in hidden}
    ).startswith("there is no display")


def test_draw_takes_any_path_even_a_wrong_one():
    assert count(draw(ROOM), theme.TRAIL) == 0
    assert count(draw(ROOM, [(1, 1), (3, 4), (-50, 10**9)]), theme.TRAIL) > 1000
    assert count(draw([[1, 0], [0, 0]]), theme.WALL) > 1000


def test_a_route_is_drawn_over_its_own_picture():
    maze = load_maze(FORMS / "margin.png")
    route = solve(maze)
    picture = draw(maze, route.path)
    assert picture.size == Image.open(FORMS / "margin.png").size
    assert all(picture.getpixel((col, row)) == theme.TRAIL for row, col in route.path[30:-30])


def test_mazes_and_routes_display_themselves():
    maze = generate(5, 1)
    shown = [Image.open(io.BytesIO(thing._repr_png_())) for thing in (maze, solve(maze))]
    assert [count(picture, theme.TRAIL) > 0 for picture in shown] == [False, True]
