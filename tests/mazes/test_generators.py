import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from panda_env import generate, solve
from panda_env.mazes.generation.generators import PERFECT_GENERATORS
from panda_env.mazes.generation.recipe import ENDS, Recipe
from panda_env.mazes.generation.trees import FAR

sizes = st.tuples(st.integers(2, 14), st.integers(2, 14))
seeds = st.integers(0, 2**53 - 1)
STEPS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def digits(maze):
    return " ".join("".join(f"{cell:x}" for cell in row) for row in maze.walls @ [1, 2, 4, 8])


def dead_ends(maze):
    return int((maze.walls.sum(axis=2) == 3).sum())


@given(sizes, seeds, st.sampled_from(PERFECT_GENERATORS))
def test_every_generator_gives_a_spanning_tree(size, seed, generator):
    maze = generate(size, seed, generator)
    graph = nx.Graph(maze.to_graph())
    assert nx.is_tree(graph)
    assert len(graph) == size[0] * size[1]
    assert maze.is_perfect


@given(sizes, seeds, st.sampled_from(PERFECT_GENERATORS), st.sampled_from([0.0, 0.5, 1.0]))
def test_min_actions_and_distances_agree_with_networkx(size, seed, generator, braid):
    maze, poses = generate(size, seed, generator, braid), nx.DiGraph()
    neighbours = maze.to_graph()
    for (row, col), around in neighbours.items():
        for heading, (down, across) in enumerate(STEPS):
            poses.add_edges_from(
                ((row, col, heading), (row, col, (heading + turn) % 4)) for turn in (1, 3)
            )
            if (row + down, col + across) in around:
                poses.add_edge((row, col, heading), (row + down, col + across, heading))
    assert maze.min_actions == 1 + nx.shortest_path_length(poses, (0, 0, 1), (*maze.goals[0], 1))
    lengths = nx.shortest_path_length(nx.Graph(neighbours), maze.goals[0])
    assert {cell: maze.distances[cell] for cell in neighbours} == lengths


@given(st.tuples(st.integers(2, 40), st.integers(2, 40)), seeds)
def test_the_backtracker_draws_as_python_does(size, seed):
    draws, walls, stack, seen = random.Random(seed), np.ones((*size, 4), bool), [(0, 0)], {(0, 0)}
    while stack:
        around = [(stack[-1][0] + down, stack[-1][1] + across) for down, across in STEPS]
        ways = [
            way
            for way, (row, col) in enumerate(around)
            if 0 <= row < size[0] and 0 <= col < size[1] and (row, col) not in seen
        ]
        if not ways:
            stack.pop()
            continue
        way = draws.choice(ways)
        walls[(*stack[-1], way)] = walls[(*around[way], way ^ 2)] = False
        stack.append(around[way])
        seen.add(around[way])
    walls[-1, -1, 1] = False
    assert np.array_equal(generate(size, seed).walls, walls)


@pytest.mark.parametrize("generator", PERFECT_GENERATORS)
def test_carving_many_at_once_gives_the_same_mazes(generator):
    recipe, many = Recipe((13, 12), generator), [*range(100), *range(2**40, 2**40 + 50)]
    assert recipe.bank(many).cells.reshape(len(many), -1).tolist() == [
        recipe.bank([seed]).cells.tolist() for seed in many
    ]


@pytest.mark.parametrize("size", [(10, 10), (2, 2), (7, 15), (3, 30), (41, 2), (11, 10), (2, 31)])
def test_walks_in_simd_lanes_carve_what_single_walks_do(size):
    seeds = [*range(300), *range(2**52, 2**52 + 300)]
    bank = Recipe(size).bank(seeds)
    for place, seed in enumerate(seeds):
        maze = generate(size, seed)
        assert (bank.generated(place), bank.meta["min_actions"][place]) == (maze, maze.min_actions)


@given(sizes, seeds, st.sampled_from(["backtracker", "wilson"]), st.sampled_from(ENDS))
def test_the_route_of_a_tree_is_the_one_that_a_search_finds(size, seed, generator, ends):
    bank = Recipe(size, generator, 0.0, ends).bank([seed])
    carved = bank.generated(0)
    assert bank.meta["min_actions"][0] == generate(size, seed, generator, ends=ends).min_actions
    on_route = bank.distances.reshape(size) != FAR
    assert sorted(map(tuple, np.argwhere(on_route))) == sorted(solve(carved).path)
    assert (bank.distances.reshape(size) == carved.distances)[on_route].all()


def test_wilson_is_uniform_over_the_192_trees_of_a_3_by_3_grid():
    counts = Counter(map(bytes, Recipe((3, 3), "wilson").bank(range(40_000)).cells.reshape(-1, 9)))
    assert len(counts) == 192
    assert chisquare(list(counts.values())).pvalue > 0.01


@pytest.mark.parametrize("generator", PERFECT_GENERATORS)
def test_braiding_opens_its_fraction_of_dead_ends(generator):
    perfect, half, whole = (generate(60, 1, generator, braid) for braid in (0, 0.5, 1))
    assert dead_ends(half) / dead_ends(perfect) == pytest.approx(0.5, abs=0.06)
    assert dead_ends(whole) == 0
    assert not half.is_perfect
    assert not (half.walls & ~perfect.walls).any()


def test_a_large_maze_needs_no_recursion():
    assert generate(2000, 1).min_actions > 4000


@pytest.mark.parametrize(
    ("generator", "braid", "seed", "walls"),
    [
        ("binary-tree", 0, 0, "911553 aa813a aeeeae c557c5"),
        ("binary-tree", 0, 1, "955553 81113e aaaa87 eeeec5"),
        ("binary-tree", 0, 2**53 - 1, "955157 813c53 aac13e ec7ec5"),
        ("kruskal", 0, 0, "d55553 d117d2 d2857a d6c554"),
        ("kruskal", 0, 1, "d13bbb bac2aa 807c06 eed545"),
        ("kruskal", 0, 2**53 - 1, "955557 857d17 abd107 c456c5"),
        ("prim", 0, 0, "bbbd3b 840786 a94107 eed6c5"),
        ("prim", 0, 1, "bd1113 c52aee 916817 ec7ec5"),
        ("prim", 0, 2**53 - 1, "d3d397 bad403 82b92e ec46c5"),
        ("wilson", 0, 0, "97b97b ab8412 82e96a ec547c"),
        ("wilson", 0, 1, "d117d3 d2c13a 969286 c7eec5"),
        ("wilson", 0, 2**53 - 1, "97bd53 abab92 802c2e eec545"),
        ("wilson", 0.5, 1, "911393 c2c02a 969286 c7eec5"),
        ("wilson", 0.5, 2, "951117 c52eab 938382 c46ec4"),
        ("backtracker", 1, 1, "951553 854552 855392 c55444"),
    ],
)
def test_a_seed_gives_the_same_maze_for_good(generator, braid, seed, walls):
    assert digits(generate((4, 6), seed, generator, braid)) == walls
