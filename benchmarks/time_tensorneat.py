"""Time generations of TensorNEAT: POPULATION GENERATIONS MAX_NODES MAX_CONNECTIONS [EPISODES].

With EPISODES, each genome plays so many of gymnax's CartPole, from the first generation on.
Otherwise its networks have PandaMaze's 8 inputs and 3 outputs, but its task is next to nothing: 4
forward passes per genome, where ours plays 64 mazes. Its genomes are padded to the limits.
"""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from tensorneat.algorithm import NEAT
from tensorneat.common import ACT, AGG
from tensorneat.genome import BiasNode, DefaultGenome
from tensorneat.pipeline import Pipeline
from tensorneat.problem import FuncFit
from tensorneat.problem.rl import GymNaxEnv

WARM_UP = 2
CASES = np.random.default_rng(0).random((4, 8 + 3), np.float32)


class Trivial(FuncFit):
    inputs, targets = CASES[:, :8], CASES[:, 8:]
    input_shape, output_shape = inputs.shape, targets.shape


class CartPole(GymNaxEnv):
    def env_step(self, randkey, env_state, action):
        """gymnax 1 tells termination from truncation, and TensorNEAT takes one flag."""
        obs, state, reward, *flags, info = super().env_step(randkey, env_state, action)
        return obs, state, reward, jnp.stack(flags).any(), info


if __name__ == "__main__":
    population, generations, nodes, connections, *episodes = map(int, sys.argv[1:])
    shape, problem, warm_up = {"num_inputs": 8, "num_outputs": 3}, Trivial(), WARM_UP
    if episodes:
        shape = {"num_inputs": 4, "num_outputs": 2, "output_transform": jnp.argmax}
        shape["node_gene"] = BiasNode(activation_options=ACT.tanh, aggregation_options=AGG.sum)
        problem, warm_up = CartPole("CartPole-v1", repeat_times=episodes[0]), 0
    genome = DefaultGenome(max_nodes=nodes, max_conns=connections, **shape)
    pipeline = Pipeline(NEAT(pop_size=population, species_size=6, genome=genome), problem)
    state = pipeline.setup()
    step, means = jax.jit(pipeline.step).lower(state).compile(), []
    times = [time.perf_counter()]
    for _ in range(warm_up + generations):
        state, _, fitness = jax.block_until_ready(step(state))
        times.append(time.perf_counter())
        means.append(float(np.mean(fitness)))
    assert np.isfinite(fitness).any()
    seconds = (times[-1] - times[warm_up]) / generations
    print(json.dumps({"seconds": seconds, "length": np.mean(means)}))
