"""A fitness function as one would write it without PandaMaze: neat-python in a plain loop."""

from typing import Any

import neat
import numpy as np

from panda_env import Maze, generate

STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))


class PlainMaze:
    """The rules in plain Python, on lists, with no Gymnasium in the way."""

    def __init__(self, maze: Maze) -> None:
        self.walls, self.distances = maze.walls.astype(float).tolist(), maze.distances.tolist()
        self.compass = (np.arange(-9, 10, dtype=np.float32) / np.float32(10)).tolist()

    def fitness(self, network: Any) -> float:
        row, col, heading, last = 0, 0, 1, [0.0, 0.0, 0.0]
        best = first = self.distances[0][0]
        visits: dict[tuple[int, int, int], int] = {}
        for step in range(1, 401):
            walls, (down, across) = self.walls[row][col], STEPS[heading]
            ahead = self.compass[9 + (9 - row) * down + (9 - col) * across]
            right = self.compass[9 + (9 - row) * across - (9 - col) * down]
            outputs = network.activate(
                [walls[heading], walls[heading - 1], walls[heading - 3], *last, ahead, right]
            )
            action = outputs.index(max(outputs))
            last = [float(action == 0), float(action == 1), float(action == 2)]
            if action:
                heading = (heading + (1 if action == 2 else 3)) % 4
            elif not walls[heading]:
                row, col = row + down, col + across
                if col == 10:
                    return 2 - step / 400
                best = min(best, self.distances[row][col])
            visits[row, col, heading] = count = visits.get((row, col, heading), 0) + 1
            if count > 4:
                break
        return float(0.99 * (1 - best / first))


class PlainEvaluator:
    def __init__(self, seeds: range) -> None:
        self.mazes = [PlainMaze(generate(seed=seed)) for seed in seeds]

    def __call__(self, genomes: Any, config: Any) -> None:
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = float(np.sum([maze.fitness(network) for maze in self.mazes]))
