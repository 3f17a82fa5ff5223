import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import ROOM

from panda_env.wrappers import GridObservation, PixelObservation

each_wrapper = pytest.mark.parametrize("wrapper", [GridObservation, PixelObservation])


@each_wrapper
@pytest.mark.parametrize("arguments", [{"size": (3, 7)}, {"maze": ROOM}])
@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_gymnasium_checker_passes(wrapper, arguments):
    env = wrapper(gym.make("PandaMaze-v0", **arguments))
    check_env(env, skip_render_check=True)
    assert env.reset(seed=0)[0] in env.observation_space


def test_the_grid_holds_walls_panda_and_exit_and_nothing_else():
    env = GridObservation(gym.make("PandaMaze-v0"))
    env.reset(seed=1)
    env.step(0)
    grid = env.step(2)[0]
    assert np.array_equal(np.moveaxis(grid[:4], 0, 2), env.unwrapped.maze.walls)
    assert np.argwhere(grid[4:]).tolist() == [[2, 0, 1], [4, 9, 9]]


def test_pixels_show_the_heading_and_no_solution():
    env = PixelObservation(gym.make("PandaMaze-v0"))
    views = [env.reset(seed=1)[0], *(env.step(1)[0] for _ in range(3))]
    assert views[0].shape == (84, 84, 3)
    assert len({view.tobytes() for view in views}) == 4
    assert np.count_nonzero(views[0].min(axis=2) != views[0].max(axis=2)) == 2 * 4 * 4


@each_wrapper
def test_a_curriculum_needs_room_for_its_largest_maze(wrapper):
    env = wrapper(gym.make("PandaMaze-v0", size=3), max_size=6)
    small, _ = env.reset()
    env.unwrapped.set_task(size=6)
    assert env.reset()[0].shape == small.shape
    env.unwrapped.set_task(size=7)
    with pytest.raises(ValueError, match="max_size"):
        env.reset()
