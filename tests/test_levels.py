import copy
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from support import FORMS, ROOM

from panda_env import LAYOUTS, InputError, Maze, NoPathError, generate, load_maze
from panda_env.mazes.generation.recipe import Recipe

MIX = [{"size": 3, "maze_seeds": [4, 5]}, ROOM, {"size": (2, 5), "generator": "prim"}]


def make(**arguments):
    return gym.make("PandaMaze-v0", **arguments)


def resets(env, count, key="maze_seed"):
    return [env.reset(seed=None if number else 0)[1][key] for number in range(count)]


@pytest.mark.parametrize("recipe", [{}, {"generator": "wilson", "braid": 0.5}])
def test_random_ends_keep_the_inner_walls_and_have_no_door(recipe):
    for seed in range(20):
        corners, random = (generate(5, seed, ends=ends, **recipe) for ends in ("corners", "random"))
        assert np.argwhere(corners.walls != random.walls).tolist() == [[4, 4, 1]]
        assert make(size=5, ends="random", **recipe).reset(seed=seed)[1]["min_actions"] == (
            random.min_actions
        )


def test_random_ends_are_uniform_over_pairs_of_cells_and_fixed_for_good():
    meta = Recipe((2, 3), ends="random").bank(range(30_000)).meta
    counts = Counter(zip(meta["start"], meta["south"] * 3 + meta["east"], strict=True))
    assert len(counts) == 30
    assert all(offset and 880 < count < 1120 for (_, offset), count in counts.items())
    mazes = [generate(seed=seed, ends="random") for seed in (1, 2**40)]
    assert [(maze.start, *maze.goals) for maze in mazes] == [((5, 6), (2, 7)), ((4, 8), (2, 0))]


@pytest.mark.parametrize(
    ("task", "key"),
    [({"maze_seeds": range(3)}, "maze_seed"), ({"mazes": MIX}, "maze_index")],
)
def test_weights_are_the_odds_and_may_change_without_carving(task, key, monkeypatch):
    envs = gym.make_vec("PandaMaze-v0", 4000, weights=[1e308, 0, 1e308], **task)
    assert np.bincount(envs.reset(seed=0)[1][key]) == pytest.approx([2000, 0, 2000], rel=0.06)
    monkeypatch.delattr(Recipe, "carve_into")
    envs.set_task(weights=np.array([0, 3, 1]))
    assert np.bincount(envs.reset()[1][key]) == pytest.approx([0, 3000, 1000], rel=0.08)


def test_weights_go_when_what_they_weighed_does():
    env = make(maze_seeds=[1, 2], weights=[0, 1])
    env.set_task(size=3)
    assert set(resets(env, 20)) == {2}
    env.set_task(maze_seeds=[7, 8, 9])
    assert set(resets(env, 20)) == {7, 8, 9}
    env.set_task(maze_seeds="endless")
    assert min(resets(env, 5)[1:]) >= 2**32


def test_in_turn_goes_round_and_a_seed_starts_it_again():
    env = make(maze_seeds=[5, 3, 8], order="in_turn")
    assert resets(env, 7) == resets(env, 7) == [5, 3, 8, 5, 3, 8, 5]
    assert env.reset(options={"maze_seed": 1})[1]["maze_seed"] == 1
    assert env.reset()[1]["maze_seed"] == 3
    env.set_task(mazes=MIX[:2])
    assert resets(env, 5, "maze_index") == [0, 1, 0, 1, 0]
    assert resets(env, 5) == [4, -1, 5, -1, 4]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_in_turn_deals_each_maze_to_one_slot(mode):
    envs = gym.make_vec("PandaMaze-v0", 4, maze_seeds="1-12", order="in_turn", autoreset_mode=mode)
    played = [[seed] for seed in envs.reset(seed=0)[1]["maze_seed"].tolist()]
    for actions in np.random.default_rng(0).integers(3, size=(200, 4)):
        info = envs.step(actions)[4]
        for slot in np.flatnonzero(info["steps"] == 0):
            played[slot].append(info["maze_seed"][slot])
    assert [seeds[:4] for seeds in played] == [[n, n + 4, n + 8, n] for n in (1, 2, 3, 4)]


def test_a_folder_stands_for_its_files_by_name_and_a_bad_one_is_named(tmp_path):
    for name, seed in (("b.json", 2), ("a.json", 1), (".hidden.json", 3)):
        generate(3, seed).save(tmp_path / name)
    env = make(mazes=tmp_path, order="in_turn")
    assert [env.reset() and env.maze for _ in range(3)] == [generate(3, s) for s in (1, 2, 1)]
    for text, error in (
        ("# ?\n###", InputError),
        ((FORMS / "sealed.txt").read_text(), NoPathError),
    ):
        (tmp_path / "c.txt").write_text(text)
        with pytest.raises(error, match=r"c\.txt"):
            make(mazes=[tmp_path])


def test_a_reset_may_name_an_entry_or_bring_a_maze_for_one_episode():
    env, large = make(mazes=MIX), generate(12, 1)
    assert env.reset(options={"maze_index": 2, "maze_seed": 6})[1]["maze_index"] == 2
    assert env.maze == generate((2, 5), 6, "prim")
    info = env.reset(options={"maze": large})[1]
    assert (info["maze_index"], info["maze_seed"], env.maze, env.max_steps) == (-1, -1, large, 576)
    assert env.reset()[1]["maze_index"] >= 0


def test_each_slot_may_bring_its_own_maze_while_the_others_play_on():
    envs, twin = (gym.make_vec("PandaMaze-v0", 3, size=4, maze_seeds=[1, 2]) for _ in range(2))
    envs.reset(seed=0), twin.reset(seed=0)
    mazes, mask = [generate(9, 1), None, FORMS / "digits.txt"], np.array([True, False, True])
    envs.step([0, 0, 0]), twin.step([0, 0, 0])
    envs.reset(options={"maze": mazes, "reset_mask": mask})
    assert envs.get_attr("maze") == (mazes[0], twin.get_attr("maze")[1], load_maze(mazes[2]))
    for action in (2, 0, 1, 0):
        assert (envs.step([action] * 3)[0][1] == twin.step([action] * 3)[0][1]).all()
    for given in (ROOM, np.array(ROOM), [ROOM] * 3, np.array([ROOM] * 3)):
        envs.reset(options={"maze": given})
        assert envs.get_attr("maze") == (Maze.from_grid(ROOM),) * 3


def test_the_named_layouts_are_a_mix():
    env = make(mazes="layouts", order="in_turn")
    assert [env.reset() and env.maze for _ in LAYOUTS] == list(map(load_maze, LAYOUTS))


BAD_LEVELS = [
    ({"mazes": []}, "empty"),
    ({"mazes": 3}, "list of mazes"),
    ({"mazes": [{"sise": 3}]}, r"mazes\[0\].*'sise'"),
    ({"mazes": [ROOM, [[0, 0]]]}, r"mazes\[1\]"),
    ({"mazes": [ROOM], "size": 4}, "size cannot apply"),
    ({"mazes": [ROOM], "maze": ROOM}, "maze cannot apply"),
    ({"weights": [1, -1]}, r"weights\[1\] is negative"),
    ({"weights": [np.nan, 1]}, r"weights\[0\] is not finite"),
    ({"weights": [1, np.inf]}, "not finite"),
    ({"weights": [0, 0]}, "all zero"),
    ({"weights": [1, 2, 3]}, "length 2"),
    ({"weights": "heavy"}, "numbers"),
    ({"weights": [1], "maze_seeds": "endless"}, "to weigh"),
    ({"weights": [1, 1], "order": "in_turn"}, "no use"),
    ({"order": "in_turn", "maze_seeds": "endless"}, "cannot be played in turn"),
    ({"order": "sorted"}, "random, in_turn"),
    ({"ends": "middle"}, "corners, random"),
    ({"size": 7}, "max_size"),
    ({"mazes": [generate(7)]}, "max_size"),
]


@pytest.mark.parametrize(("change", "cause"), BAD_LEVELS)
@pytest.mark.parametrize("count", [0, 3])
def test_a_bad_task_is_named_and_leaves_the_environment_as_it_was(change, cause, count):
    task = {"size": 4, "maze_seeds": [1, 2], "weights": [1, 3], "max_size": 6}
    env = gym.make_vec("PandaMaze-v0", count, **task) if count else make(**task)
    env.reset(seed=1)
    twin = copy.deepcopy(env)
    with pytest.raises(InputError, match=cause):
        env.set_task(**change)
    np.testing.assert_equal([env.reset() for _ in range(9)], [twin.reset() for _ in range(9)])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"maze_index": [0, 3]}, "from 0 to 2"),
        ({"maze_index": [0]}, "1 values for 2"),
        ({"maze_seed": 1}, "needs the maze_index"),
        ({"maze_seed": 1, "maze_index": 1}, "given maze"),
        ({"maze": [ROOM, generate(7)]}, "max_size"),
        ({"maze": [ROOM] * 3}, "3 values for 2"),
        ({"maze": ROOM, "maze_index": 0}, "takes no"),
    ],
)
def test_a_bad_reset_is_named_and_changes_no_slot(options, cause):
    envs = gym.make_vec("PandaMaze-v0", 2, mazes=MIX, observation="grid")
    envs.reset(seed=1)
    twin = copy.deepcopy(envs)
    with pytest.raises(InputError, match=cause):
        envs.reset(seed=9, options=options)
    np.testing.assert_equal(*([each.step([0, 0]), each.reset()] for each in (envs, twin)))
