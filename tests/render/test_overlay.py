import numpy as np
import pytest
from matplotlib.figure import Figure

from panda_env import draw, generate
from panda_env.errors import InputError
from panda_env.render import theme

MAZE = generate((4, 5), 1)


def colour_at(row, col, **tables):
    """Through the axes, whose coordinates are cells."""
    ax = Figure().subplots()
    picture = draw(MAZE, ax=ax, **tables)
    left, right, bottom, top = ax.images[0].get_extent()
    shares = (col - left) / (right - left), (row - top) / (bottom - top)
    return picture.getpixel(tuple(np.multiply(shares, picture.size).astype(int)))


def test_every_shape_of_a_table_gives_the_same_picture():
    q = np.random.default_rng(1).random((4, 5, 4, 3))
    pictures = [
        draw(MAZE, values=values, policy=policy)
        for values, policy in [
            (q, q),
            (q.reshape(-1, 3), q.reshape(-1, 3).tolist()),
            (q.max(axis=3), q.argmax(axis=3)),
            (q.max(axis=3).ravel(), q.argmax(axis=3).ravel()),
        ]
    ]
    assert all(picture == pictures[0] for picture in pictures)


def test_a_value_tints_the_quarter_that_its_pose_faces():
    values = np.zeros((4, 5, 4))
    values[2, 1, 1], values[1, 3] = 1, np.nan
    assert colour_at(2, 1.35, values=values) == (92, 140, 214)
    assert colour_at(1.65, 1, values=values) == (255, 246, 200)
    assert colour_at(1, 3, values=values) == theme.PAPER


def test_an_arrow_shows_its_heading_and_whether_it_meets_a_wall():
    for heading, (down, across) in enumerate([(-1, 0), (0, 1), (1, 0), (0, -1)]):
        policy = np.full((4, 5), -1)
        policy[2, 2] = heading
        barb = 2 + 0.1 * down + 0.09 * across, 2 + 0.1 * across + 0.09 * down
        expected = theme.TRAIL if MAZE.walls[2, 2, heading] else theme.INK
        assert colour_at(*barb, policy=policy) == expected
        assert colour_at(4 - barb[0], 4 - barb[1], policy=policy) == theme.PAPER


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"values": np.zeros((5, 4))}, r"shape \(5, 4\), but this maze takes \(4, 5\)"),
        ({"values": {"a": 1}}, "numbers"),
        ({"policy": np.full(80, 3)}, "holds 3 at .*an action from 0 to 2"),
        ({"policy": np.full((4, 5), 0.5)}, "a heading"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(tables, cause):
    with pytest.raises(InputError, match=cause):
        draw(MAZE, **tables)
