"""MAP-Elites: for each cell of a maze, the network that stops there in the fewest actions.

It needs `ribs`. Within seconds the archive covers more than 90% of the cells.
"""

import numpy as np
from ribs.archives import GridArchive
from ribs.emitters import IsoLineEmitter
from ribs.schedulers import Scheduler

import panda_env
from panda_env.agents import Evaluator

SIZE, HIDDEN = 10, (8,)
PARAMETERS = (8 + 1) * 8 + (8 + 1) * 3  # each layer's matrix and bias

maze = panda_env.generate(SIZE, seed=1, generator="wilson", braid=0.5)
evaluator = Evaluator(maze=maze)
archive = GridArchive(solution_dim=PARAMETERS, dims=[SIZE] * 2, ranges=[(0, SIZE)] * 2, seed=1)
emitter = IsoLineEmitter(archive, x0=np.zeros(PARAMETERS), iso_sigma=0.3, batch_size=1000, seed=1)
scheduler = Scheduler(archive, [emitter])
for _ in range(60):
    games = evaluator.play_weights(scheduler.ask(), hidden=HIDDEN)
    scheduler.tell(-games.steps[:, 0], games.position[:, 0] + 0.5)

actions = np.full((SIZE, SIZE), np.nan)
actions.flat[archive.data("index")] = -archive.data("objective")
panda_env.draw(maze, values=actions).save("map_elites.png")
print(f"The archive covers {archive.stats.coverage:.0%} of the cells. Wrote map_elites.png.")
