"""Time generations of TensorNEAT: POPULATION GENERATIONS MAX_NODES MAX_CONNECTIONS.

Its networks have PandaMaze's 8 inputs and 3 outputs, but its task is next to nothing: 4 forward
passes per genome, where ours plays 64 mazes. Its genomes grow nodes, and are padded to the limits.
"""

import json
import sys
import time

import jax
import numpy as np
from tensorneat.algorithm import NEAT
from tensorneat.genome import DefaultGenome
from tensorneat.pipeline import Pipeline
from tensorneat.problem import FuncFit

WARM_UP = 2
CASES = np.random.default_rng(0).random((4, 8 + 3), np.float32)


class Trivial(FuncFit):
    inputs, targets = CASES[:, :8], CASES[:, 8:]
    input_shape, output_shape = inputs.shape, targets.shape


if __name__ == "__main__":
    population, generations, nodes, connections = map(int, sys.argv[1:])
    genome = DefaultGenome(num_inputs=8, num_outputs=3, max_nodes=nodes, max_conns=connections)
    pipeline = Pipeline(NEAT(pop_size=population, species_size=6, genome=genome), Trivial())
    state = pipeline.setup()
    step, times = jax.jit(pipeline.step).lower(state).compile(), []
    for _ in range(WARM_UP + generations):
        state, _, fitness = jax.block_until_ready(step(state))
        times.append(time.perf_counter())
    assert np.isfinite(fitness).any()
    print(json.dumps({"seconds": (times[-1] - times[WARM_UP - 1]) / generations}))
