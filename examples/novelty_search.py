"""Novelty search in a deceptive maze, inside `train`.

The goal lies just behind the bottom of a cup. Selecting genomes for ending near it leads them into
the cup. Selecting them for novel behaviour finds the way round sooner, without being told where the
goal is.
"""

import numpy as np

from panda_env import Maze
from panda_env.agents import train

ROWS = """
#################
#...............#
#..###########..#
#............#..#
#..#######...#..#
#........#...#..#
#S.......#...#G.#
#........#...#..#
#..#######...#..#
#............#..#
#..###########..#
#...............#
#################
"""
MAZE = Maze.from_grid([[".#  SG".index(square) for square in row] for row in ROWS.split()])
NEIGHBOURS, GENERATIONS = 10, 300


def nearness(episodes):
    """float (genomes,): minus the Euclidean distance from each final position to the goal."""
    return -np.linalg.norm(episodes.position[:, 0] - MAZE.goals[0], axis=1)


def novelty(episodes):
    """float (genomes,): the mean k-nearest distance, by final position and cells visited."""
    behaviour = np.column_stack([episodes.position[:, 0], episodes.visited[:, 0]])
    distances = np.linalg.norm(behaviour[:, None] - behaviour, axis=2)
    return np.sort(distances)[:, 1 : NEIGHBOURS + 1].mean(axis=1)


def is_solved(generation):
    """Stops the run. `generation.agent(i)` would be genome `i`, to record or to save."""
    return generation.games.success.any()


def generations_to_solve(fitness, seed):
    run = train(
        maze=MAZE,
        preset="classic",
        config={"DefaultStagnation": {"max_stagnation": GENERATIONS}},
        fitness=fitness,
        on_generation=is_solved,
        generations=GENERATIONS,
        seed=seed,
    )
    return len(run.history)


for fitness in (nearness, novelty):
    taken = [generations_to_solve(fitness, seed) for seed in range(1, 11)]
    print(f"{fitness.__name__}: solved after {np.mean(taken):.1f} generations: {taken}")
