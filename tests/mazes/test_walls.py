import json

import numpy as np
import pytest
from support import FORMS, ROOM

from panda_env import Maze, MazeFormatError, generate, load_maze, solve

WITH_DOOR = generate((4, 7), 2, "wilson", 0.3)
WITHOUT_DOOR = Maze.from_walls(WITH_DOOR.walls, (2, 0), (1, 3))
MAZES = [
    WITH_DOOR,
    WITHOUT_DOOR,
    Maze.from_walls(WITH_DOOR.walls, start=(2, 3)),
    Maze.from_walls(WITHOUT_DOOR.walls),
    load_maze(FORMS / "micromouse.txt"),
]


@pytest.mark.parametrize("maze", MAZES)
def test_walls_and_ends_give_the_maze_again(maze):
    assert Maze.from_walls(maze.walls, maze.start, maze.goals) == maze
    assert Maze.from_walls(maze.walls.astype(int).tolist(), maze.start, maze.goals) == maze


def test_the_door_is_kept_only_while_its_cell_is_the_goal():
    assert Maze.from_walls(WITH_DOOR.walls) == WITH_DOOR
    assert WITHOUT_DOOR.walls[-1, -1, 1]
    assert MAZES[3].min_actions < WITH_DOOR.min_actions


def test_actions_to_go_counts_turns_and_the_move_through_the_door():
    assert WITH_DOOR.actions_to_go[-1, -1].tolist() == [2, 1, 2, 3]
    assert WITH_DOOR.actions_to_go[0, 0, 1] == WITH_DOOR.min_actions
    assert Maze.from_grid(ROOM).actions_to_go[[0, 1], [0, 4]].tolist() == [[-1] * 4, [3, 2, 1, 2]]


@pytest.mark.parametrize(
    ("side", "cause"),
    [
        ((1, 2, 1), r"\(1, 2\) and \(1, 3\) disagree"),
        ((2, 5, 0), r"\(1, 5\) and \(2, 5\) disagree"),
        ((2, 0, 3), r"open on the west side of the cell \(2, 0\)"),
    ],
)
def test_faulty_walls_name_their_cells(side, cause):
    walls = WITH_DOOR.walls.copy()
    walls[side] ^= True
    with pytest.raises(MazeFormatError, match=cause):
        Maze.from_walls(walls)


@pytest.mark.parametrize(
    "walls", [None, ROOM, np.ones((0, 3, 4)), np.full((2, 2, 4), 0.5), [[[1] * 4], []], "walls"]
)
def test_what_is_no_array_of_walls_is_refused(walls):
    with pytest.raises(MazeFormatError):
        Maze.from_walls(walls)


@pytest.mark.parametrize("maze", [*MAZES, Maze.from_grid(ROOM)])
def test_json_keeps_any_maze_exactly(maze, tmp_path):
    maze.save(tmp_path / "m.json")
    assert load_maze(tmp_path / "m.json") == maze
    assert load_maze(tmp_path / "m.json", start=(1, 2)).start == (1, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "upgrade PandaMaze"),
        ({"start": [1]}, "at start: expected `array` of length 2"),
        ({"start": [9, 9]}, "outside"),
        ({"goals": []}, "no goal"),
        ({"rows": ["ff", "f"]}, "row 1"),
        ({"rows": ["fzf"]}, "row 0"),
        ({"rows": []}, "no maze"),
        ({"rows": ["df"]}, "disagree"),
    ],
)
def test_a_damaged_json_maze_names_the_cause(change, cause, tmp_path):
    WITH_DOOR.save(path := tmp_path / "m.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(MazeFormatError, match=cause):
        load_maze(path)


@pytest.mark.parametrize("name", ["m.txt", "m.png"])
@pytest.mark.parametrize("maze", MAZES)
def test_squares_keep_ends_that_are_no_openings(maze, name, tmp_path):
    maze.save(tmp_path / name)
    path = solve(load_maze(tmp_path / name)).path
    cells = [(row // 2, col // 2) for row, col in path if row % 2 and col % 2]
    assert (cells[0], len(cells)) == (maze.start, len(solve(maze).path))
    Maze.from_grid(ROOM).save(tmp_path / name)
    assert load_maze(tmp_path / name) == Maze.from_grid(ROOM)


@pytest.mark.parametrize("maze", MAZES[1:])
def test_marked_ends_survive_an_enlarged_picture(maze, tmp_path):
    maze.save(tmp_path / "m.png", scale=6)
    assert load_maze(tmp_path / "m.png", cells=True) == maze
