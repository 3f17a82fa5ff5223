"""Your own neat-python script, with PandaMaze's compiled evaluator as its fitness function."""

from importlib.resources import files

import neat

from panda_env import TRAIN_SEEDS, VALIDATION_SEEDS
from panda_env.agents import Evaluator, NeatAgent

config = neat.Config(
    neat.DefaultGenome,
    neat.DefaultReproduction,
    neat.DefaultSpeciesSet,
    neat.DefaultStagnation,
    str(files("panda_env.agents.neat") / "presets" / "classic.cfg"),  # or a file of yours
)
winner = neat.Population(config, seed=1).run(Evaluator(maze_seeds=TRAIN_SEEDS), 100)
NeatAgent.from_genome(winner, config).save("winner.json")

episodes = Evaluator(maze_seeds=VALIDATION_SEEDS).play([winner], config)
print(f"winner.json solves {episodes.success.mean():.1%} of the validation mazes")
