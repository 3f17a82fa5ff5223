"""Novelty search in a deceptive maze, inside `train`.

The goal lies just behind the bottom of a cup. Breeding pandas for ending near it leads them into
the cup. Breeding them for behaving as no others do finds the way round sooner, without being told
where the goal is.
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


def nearness(games):
    """Minus the straight line from where each panda ended to the goal."""
    return -np.linalg.norm(games.position[:, 0] - MAZE.goals[0], axis=1)


def novelty(games):
    """How far each panda is from those most like it, in where it ended and how much it saw."""
    behaviour = np.column_stack([games.position[:, 0], games.visited[:, 0]])
    distances = np.linalg.norm(behaviour[:, None] - behaviour, axis=2)
    return np.sort(distances)[:, 1 : NEIGHBOURS + 1].mean(axis=1)


def is_out(generation):
    """Stops the run. `generation.agent(i)` would be panda `i`, to film or to save."""
    return generation.games.success.any()


def generations_to_get_out(fitness, seed):
    run = train(
        maze=MAZE,
        preset="classic",
        config={"DefaultStagnation": {"max_stagnation": GENERATIONS}},
        fitness=fitness,
        on_generation=is_out,
        generations=GENERATIONS,
        seed=seed,
    )
    return len(run.history)


for fitness in (nearness, novelty):
    taken = [generations_to_get_out(fitness, seed) for seed in range(1, 11)]
    print(f"{fitness.__name__}: a panda gets out after {np.mean(taken):.1f} generations: {taken}")
