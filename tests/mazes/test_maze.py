import copy
import pickle

import numpy as np
import pytest
from support import ROOM

from panda_env import Maze, MazeFormatError, generate, load_maze, solve


def test_a_maze_is_a_value():
    maze = generate(5, 1)
    assert {maze, generate(5, 1), pickle.loads(pickle.dumps(maze))} == {maze}
    assert maze != generate(5, 2)
    assert Maze.from_grid(ROOM) != Maze.from_grid(ROOM, start=(1, 2))
    assert copy.deepcopy(maze) is maze
    with pytest.raises(AttributeError):
        maze.start = (1, 1)
    for array in (maze.walls, maze.blocked, maze.distances):
        with pytest.raises(ValueError, match="read-only"):
            array[0, 0] = 0


def test_a_grid_is_read_square_by_square():
    maze = Maze.from_grid(ROOM)
    assert (maze.shape, maze.start, maze.goals) == ((5, 6), (1, 1), ((2, 4), (4, 1)))
    assert maze.to_grid().tolist() == (np.array(ROOM) == 1).tolist()
    assert maze.distances[1].tolist() == [-1, 3, 3, 2, 1, -1]
    assert maze.to_graph()[(1, 1)] == [(1, 2), (2, 1)]
    assert not maze.is_perfect


def test_a_bitmap_has_black_walls_and_two_openings():
    grid = generate(4, 1).to_grid()
    maze = Maze.from_grid(255 - 255 * grid, wall=0)
    assert maze == Maze.from_grid(grid) == Maze.from_grid(grid.astype(bool).tolist())
    assert (maze.start, maze.goals) == ((1, 0), ((7, 8),))


@pytest.mark.parametrize("name", ["maze.txt", "maze.PNG"])
@pytest.mark.parametrize("size", [2, (3, 9), 25])
def test_a_saved_maze_reads_back_with_the_same_route(name, size, tmp_path):
    maze = generate(size, 3, "kruskal")
    maze.save(tmp_path / name)
    cells = [
        (row // 2, col // 2)
        for row, col in solve(load_maze(tmp_path / name)).path
        if row % 2 and col % 2
    ]
    assert cells == solve(maze).path


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ([], "empty"),
        ([(0, 0)], "is in a wall"),
        ([(1, 1), (1, 2), (2, 2), (2, 3)], r"move 3, from \(2, 2\) to \(2, 3\)"),
        ([(1, 1), (1, 3)], "move 1.*neighbour"),
        ([(1, 1), (2, 2)], "diagonal"),
        ([(4, 1), (5, 1)], "outside"),
        ([(1, 1), (1.5, 1)], "whole numbers"),
    ],
)
def test_check_path_names_the_first_illegal_move(path, cause):
    with pytest.raises(ValueError, match=cause):
        Maze.from_grid(ROOM).check_path(path)


def test_check_path_sees_thin_walls_and_corners():
    with pytest.raises(ValueError, match="through a wall"):
        generate(10, 1).check_path([(0, 0), (1, 0)])
    with pytest.raises(ValueError, match="cuts a corner"):
        Maze.from_grid(ROOM).check_path([(1, 3), (2, 4)], diagonal=True)


@pytest.mark.parametrize(
    "grid", [[], [[]], [0, 1], [[0, 1], [0]], [[[0]]], np.zeros((2, 2, 2)), None, [[0, 7], [4, 5]]]
)
def test_what_is_no_grid_is_refused(grid):
    with pytest.raises(MazeFormatError):
        Maze.from_grid(grid)
