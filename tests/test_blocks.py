"""`PandaMaze-Blocks-v0`: its levels, their headings, and its play beside Minigrid's own."""

import pickle
import textwrap
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Goal, Wall
from minigrid.minigrid_env import MiniGridEnv
from scipy.stats import chisquare

from panda_env import InputError, Maze, MazeFormatError, NoPathError, generate, load_maze, solve
from panda_env.agents import make_agent
from panda_env.baselines import compare, demo, export_web
from panda_env.mazes.generation.recipe import Recipe

BLOCKS = "PandaMaze-Blocks-v0"
THEIR_ACTIONS = (2, 0, 1)  # forward, left, right
sizes = st.tuples(st.integers(2, 15), st.integers(2, 15))


class TheirLevel(MiniGridEnv):
    def __init__(self, maze, view_size=5):
        self.maze, (rows, cols) = maze, maze.shape
        super().__init__(
            MissionSpace(lambda: ""),
            width=cols + 2,
            height=rows + 2,
            max_steps=250,
            see_through_walls=True,
            agent_view_size=view_size,
        )

    def _gen_grid(self, width, height):
        self.grid = Grid(width, height)
        self.grid.wall_rect(0, 0, width, height)
        for row, col in np.argwhere(self.maze.blocked):
            self.grid.set(col + 1, row + 1, Wall())
        ((row, col),) = self.maze.goals
        self.grid.set(col + 1, row + 1, Goal())
        self.agent_pos = self.maze.start[1] + 1, self.maze.start[0] + 1
        self.agent_dir = (self.maze.heading - 1) % 4


def assert_shows(ours, theirs):
    np.testing.assert_array_equal(ours["image"], theirs["image"], strict=True)
    assert ours["direction"] == theirs["direction"]


@pytest.mark.parametrize(("view_size", "seeds"), [(5, range(40)), (3, range(8)), (7, range(8))])
def test_it_plays_step_for_step_as_minigrid_does(view_size, seeds):
    env, endings = gym.make(BLOCKS, view_size=view_size), Counter()
    batch = gym.make_vec(BLOCKS, 2, view_size=view_size)
    for seed in seeds:
        random, theirs = (
            np.random.default_rng(seed),
            TheirLevel(generate(13, seed, "blocks"), view_size),
        )
        assert_shows(env.reset(seed=seed)[0], theirs.reset()[0])
        batch.reset(options={"maze_seed": seed})
        while env.is_playing:
            action = env.best_action() if random.random() < seed % 4 / 8 else random.integers(3)
            shown, *outcome, _ = env.step(action)
            expected, *their_outcome, _ = theirs.step(THEIR_ACTIONS[action])
            assert_shows(shown, expected)
            assert outcome == their_outcome
            shown, *outcomes, _ = batch.step([action, action])
            assert_shows({name: part[1] for name, part in shown.items()}, expected)
            assert [each[1] for each in outcomes] == their_outcome
        endings[tuple(outcome[1:])] += 1
    assert endings.keys() == {(True, False), (False, True)}
    assert all(theirs.observation_space[key] == env.observation_space[key] for key in shown)


def test_only_minigrid_also_truncates_a_success_on_the_last_step():
    maze = Maze.from_grid(">G\n..")
    env, theirs = gym.make(BLOCKS, maze=maze, max_steps=1), TheirLevel(maze)
    env.reset(), theirs.reset()
    theirs.max_steps = 1
    reward, *flags = theirs.step(2)[1:4]
    assert (env.step(0)[1:4], flags) == ((reward, True, False), [True, True])


def spelt(maze):
    """As JaxUED writes a level."""
    squares = np.where(maze.blocked, "#", ".")
    squares[maze.start], squares[maze.goals[0]] = "^>v<"[maze.heading], "G"
    return "\n".join(map("".join, squares))


@given(sizes, st.integers(0, 10**6))
def test_a_level_of_jaxued_or_minigrid_loads_as_it_is(tmp_path_factory, size, seed):
    maze, file = generate(size, seed, "blocks"), tmp_path_factory.getbasetemp() / "level.txt"
    (theirs := TheirLevel(maze)).reset()
    ends = np.add(maze.start, 1), np.add(maze.goals, 1)
    walled = Maze.from_grid(np.pad(maze.blocked, 1, constant_values=1), *ends, heading=maze.heading)
    for text, expected in ((spelt(maze), maze), (theirs.pprint_grid(), walled)):
        file.write_text(f"My level:\r\n\r\n{text}\r\n", newline="")
        assert Maze.from_grid(f"\n{text}\n") == load_maze(file) == expected
        assert load_maze(textwrap.indent(f"\n{text}\n  ", "    ")) == expected
        for task in ({"maze": text}, {"mazes": [text]}):
            (env := gym.make(BLOCKS, **task)).reset()
            assert env.maze == expected
        assert (
            gym.make_vec(BLOCKS, 2).reset(options={"maze": [text, text]})[1]["min_actions"][1]
            == maze.min_actions
        )


@given(sizes, st.integers(0, 10**6), st.sampled_from([".txt", ".json"]))
def test_a_saved_level_keeps_its_heading(tmp_path_factory, size, seed, suffix):
    maze = generate(size, seed, "blocks")
    maze.save(file := tmp_path_factory.getbasetemp() / f"saved{suffix}")
    assert load_maze(file) == pickle.loads(pickle.dumps(maze)) == maze


def test_the_heading_counts_in_the_minimum_and_in_equality(tmp_path):
    facing = [Maze.from_grid([[4, 0, 5]], heading=heading) for heading in range(4)]
    assert [maze.min_actions for maze in facing] == [3, 2, 3, 4]
    assert facing == [Maze.from_grid([f"{mark}.G"]) for mark in "^>v<"]
    assert len(set(facing)) == 4
    assert facing[1] == Maze.from_grid("S.G") == Maze.from_grid("<.G", heading=1)
    thin = Maze.from_walls(generate(3, 1).walls, heading=3)
    thin.save(tmp_path / "thin.json"), thin.save(tmp_path / "thin.txt")
    assert load_maze(tmp_path / "thin.json") == thin
    assert load_maze(tmp_path / "thin.txt") == thin.to_blocks()


def test_the_levels_are_drawn_as_specified():
    bank = Recipe((13, 13), "blocks").bank(range(20_000))
    meta, solid = bank.meta, (bank.cells.reshape(-1, 169) & 16 != 0)
    counts = solid.sum(axis=1)
    assert chisquare(np.bincount(meta["facing"])).pvalue > 0.01
    assert (meta["min_actions"] > 0).all()
    # n draws with replacement leave a square free with this probability; dense levels fail more.
    expected = np.mean(169 * (1 - (168 / 169) ** np.arange(61)))
    assert expected - 1.5 < counts.mean() < expected
    assert (counts.min(), np.mean(counts == 0)) == (0, pytest.approx(1 / 61, rel=0.2))
    assert 50 < counts.max() <= 60
    sparse = meta[counts < 15]  # of which hardly any is drawn again
    goals = sparse["start"] + 13 * sparse["south"] + sparse["east"]
    for squares in (sparse["start"], goals, np.nonzero(solid[counts < 15])[1]):
        assert chisquare(np.bincount(squares, minlength=169)).pvalue > 0.001


@given(sizes, st.integers(0, 2**53 - 1))
def test_a_carved_level_is_the_one_that_its_squares_give(size, seed):
    maze, bank = generate(size, seed, "blocks"), Recipe(size, "blocks").bank([seed])
    again = Maze.from_grid(maze.blocked, maze.start, maze.goals, heading=maze.heading)
    assert maze == again == bank.generated(0)
    assert bank.meta["min_actions"][0] == again.min_actions
    assert bank.distances.tolist() == again.distances.ravel().tolist()


@pytest.mark.parametrize(
    ("seed", "level"),
    [
        (0, "..#...... ..G...... <........ ........."),
        (1, "...#..##. .......G. ..#...... .....>.#."),
        (2**53 - 1, "^......#. ..G...... .##....#. ##....#.#"),
    ],
)
def test_a_seed_gives_the_same_level_for_good(seed, level):
    assert spelt(generate((4, 9), seed, "blocks")).split() == level.split()


@given(strategies.given_mazes, st.integers(0, 99), st.sampled_from([1, 5, 40]))
def test_a_mutated_maze_is_a_neighbour_with_a_way_out(maze, seed, edits):
    mutant = maze.mutated(seed, edits)
    assert mutant == maze.mutated(seed, edits)
    assert (mutant.shape, mutant.start, mutant.heading) == (maze.shape, maze.start, maze.heading)
    assert mutant.distances[mutant.start] > 0
    if maze.to_blocks() is maze:
        again = Maze.from_grid(mutant.blocked, mutant.start, mutant.goals, heading=maze.heading)
        toggled = np.sum(mutant.blocked != maze.blocked)
    else:
        again = Maze.from_walls(mutant.walls, mutant.start, mutant.goals, maze.heading)
        toggled = np.sum(mutant.walls != maze.walls) // 2
    assert mutant == again
    np.testing.assert_equal(mutant.distances, again.distances)
    assert toggled + len({*mutant.goals} - {*maze.goals}) <= edits


def test_mutations_differ_and_a_twentieth_of_the_edits_move_the_goal():
    maze = generate(13, 5, "blocks")
    mutants = [maze.mutated(seed, 1) for seed in range(600)]
    assert maze not in mutants
    assert np.mean([each.goals != maze.goals for each in mutants]) == pytest.approx(0.05, abs=0.025)
    assert len({maze.mutated(seed) for seed in range(100)}) == 100


def test_a_corridor_is_mutated_although_nearly_every_edit_would_shut_it():
    corridor = Maze.from_grid(">" + "." * 300 + "G")
    assert all(solve(corridor.mutated(seed, 200)).length for seed in range(5))
    assert Maze.from_grid(">G").mutated(1) == Maze.from_grid(">G")  # no edit is possible
    with pytest.raises(NoPathError):
        Maze.from_grid(">" + "#" * 300 + "G").mutated(1, 1)


@given(strategies.given_mazes)
def test_the_block_form_has_the_same_route_in_squares(maze):
    blocks = maze.to_blocks()
    has_door = not maze.walls[-1, -1, 1]
    length = solve(maze).length
    assert solve(blocks).length == (length if blocks is maze else 2 * length + has_door)
    assert gym.make(BLOCKS, maze=blocks).reset()[0]["direction"] == (maze.heading - 1) % 4


def test_ppo_accel_is_compared_in_block_mazes_alone_and_predicts_as_it_scores():
    task = {"generator": "blocks", "size": 13, "max_steps": 250, "max_visits": None}
    table = compare(seeds="1-8", view_size=7, **task)
    assert table[-1]["agent"] == "ppo-accel"
    assert "ppo-accel" not in [row["agent"] for row in compare(seeds=[1], max_steps=1)]
    env, steps = gym.make(BLOCKS), []
    agent = make_agent("ppo-accel", env)
    for seed in range(1, 9):
        shown, info = env.reset(seed=seed)
        while env.is_playing:
            shown, *_, info = env.step(agent.predict(shown)[0])
        steps.append(info["steps"])
    assert steps == [each.steps for each in table.episodes[-8:]]


def test_the_agents_that_map_know_the_heading():
    task = {"generator": "blocks", "size": 7, "seeds": "1-60", "max_visits": None, "trials": 2}
    table = compare(["oracle", "flood-fill", "explorer"], **task)
    assert [row["success_rate"] for row in table] == [1, 1, 1]
    assert table["oracle"]["mean_efficiency"] == 1


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_the_image_of_thin_walls_is_refused_with_the_way_to_their_block_form(make):
    env = make(BLOCKS)
    for refused in (
        lambda: make("PandaMaze-v0", observation="image"),
        lambda: make(BLOCKS, mazes=[">G\n..", "spiral"]),
        lambda: env.unwrapped.set_task(generator="wilson"),
        lambda: env.reset(options={"maze": generate(3)}),
        lambda: compare("ppo-accel"),
    ):
        with pytest.raises(InputError, match=r"thin walls.*to_blocks\(\)"):
            refused()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (lambda: gym.make(BLOCKS, braid=0.5), "no dead ends"),
        (lambda: generate(generator="blocks", ends="corners"), "its own start and goal"),
        (lambda: gym.make(BLOCKS, see_through=False), "always shows"),
        (lambda: gym.make(BLOCKS, actions="moves"), "needs a panda that turns"),
        (lambda: Maze.from_grid("S.G", heading=4), "heading"),
        (lambda: generate().mutated(1, 0), "edits"),
        (lambda: generate().mutated(-1), "seed"),
        (lambda: export_web(out="page.html", generator="blocks"), "facing east"),
        (lambda: demo(generator="blocks"), "facing east"),
        (lambda: export_web(out="page.html", maze="v.\n.G"), "facing east"),
    ],
)
def test_bad_input_is_named(bad, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        bad()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("title", ["Save", "v2", "level 3"])
def test_a_v_in_a_title_is_no_start(title):
    assert Maze.from_grid(f"{title}\nvG#..\n.....") == Maze.from_grid("vG#..\n.....")


def test_empty_levels_with_one_goal_and_other_starts_are_no_overlap():
    task = {"generator": "blocks", "size": 13, "max_steps": 1}
    assert not compare("oracle", train_seeds="validation", **task).warnings
    with pytest.warns(UserWarning, match="2 of the 3 mazes"):
        compare("oracle", train_seeds="1-9", seeds="8-10", **task)


def test_minigrids_other_objects_are_refused():
    with pytest.raises(MazeFormatError, match=r"'VR' at line 2, column 5.*lava"):
        Maze.from_grid("WGWGWGWGWG\nWG>>VRGGWG\nWGWGWGWGWG")
