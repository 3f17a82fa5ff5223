"""`Population` on CartPole and XOR, and `play_weights`, each beside the usual way, on one core.

    python benchmarks/populations.py --tensorneat PYTHON

PYTHON is as for evolution.py, with gymnax too. It takes about twenty minutes, and needs Linux.
"""

import argparse
import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import neat
import numba
import numpy as np
from evolution import run_apart
from threadpoolctl import threadpool_limits
from timing import describe_machine, heading, median_seconds, row, times

from panda_env.agents import Evaluator, Population

GENERATIONS = 30  # of CartPole, from the first
CARTPOLES = (150, 1), (150, 5), (1000, 5)  # genomes, and episodes of each; the last is TensorNEAT's

XOR_INPUTS, XOR_OUTPUTS = [(0, 0), (0, 1), (1, 0), (1, 1)], np.array([0, 1, 1, 0])
XOR_SEEDS, XOR_LIMIT = range(1, 101), 1000
XOR_CHECKED = 10  # the first seeds, which neat-python runs too
# The probabilities of a new node and of a new connection, and the compatibility threshold.
XOR_RATES = {"the paper's rates": (0.03, 0.05, 3), "faster growth": (0.2, 0.5, 1.5)}

HIDDEN, MAZES, NETWORKS = 8, range(1, 65), 256

Generations = Iterator[float]  # the mean length of each one's episodes


def cartpole_config(genomes: int) -> dict[str, Any]:
    genome = {"num_inputs": 4, "num_outputs": 2, "activation_default": "tanh"}
    stagnation = {"max_stagnation": 20, "species_elitism": 2}  # or a solved task ends in extinction
    return {"NEAT": {"pop_size": genomes}, "DefaultGenome": genome, "DefaultStagnation": stagnation}


def our_cartpole(genomes: int, episodes: int) -> Generations:
    population = Population(cartpole_config(genomes))
    envs = gym.make_vec("CartPole-v1", genomes * episodes)
    for generation in itertools.count():
        networks, (obs, _) = population.ask(), envs.reset(seed=generation)
        returns, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
        while playing.any():
            outputs = networks.activate(obs.reshape(genomes, episodes, 4)).reshape(-1, 2)
            obs, _, terminated, truncated, _ = envs.step(outputs.argmax(1))
            returns += playing
            playing &= ~(terminated | truncated)
        population.tell(returns.reshape(genomes, episodes).mean(1))
        yield returns.mean()


def compiled_cartpole(genomes: int, episodes: int) -> Generations:
    """With the physics in a kernel, as TensorNEAT has them, and the same first states."""
    population = Population(cartpole_config(genomes))
    envs = gym.make_vec("CartPole-v1", genomes * episodes)
    for generation in itertools.count():
        networks, _ = population.ask(), envs.reset(seed=generation)
        states = envs.unwrapped.state.T.reshape(genomes, episodes, 4).astype(float, "C")
        lengths = np.zeros((genomes, episodes), int)
        for step in range(500):
            if not push(states, networks.activate(states.astype(np.float32)), lengths, step):
                break
        population.tell(lengths.mean(1))
        yield lengths.mean()


@numba.njit
def push(states: np.ndarray, outputs: np.ndarray, lengths: np.ndarray, step: int) -> int:
    """One Euler step of Barto, Sutton and Anderson's cart and pole. Returns how many were up."""
    count = 0
    for at in np.ndindex(lengths.shape):
        place, speed, angle, spin = states[at]
        if lengths[at] == step and abs(place) <= 2.4 and abs(angle) <= np.radians(12):
            force = 10 if outputs[at][1] > outputs[at][0] else -10
            drive = (force + 0.05 * spin**2 * np.sin(angle)) / 1.1
            inertia = 0.5 * (4 / 3 - 0.1 * np.cos(angle) ** 2 / 1.1)
            turning = (9.8 * np.sin(angle) - np.cos(angle) * drive) / inertia
            changes = speed, drive - 0.05 * turning * np.cos(angle) / 1.1, spin, turning
            for part, change in enumerate(changes):
                states[at][part] += 0.02 * change
            lengths[at] += 1
            count += 1
    return count


def their_cartpole(genomes: int, episodes: int) -> Generations:
    """From the same first states as ours, so that it breeds and plays the same genomes."""
    population = neat.Population(Population(cartpole_config(genomes)).config, seed=1)
    env, envs = gym.make("CartPole-v1"), gym.make_vec("CartPole-v1", genomes * episodes)
    lengths: list[int] = []

    def play(network: Any, state: np.ndarray) -> int:
        env.reset()
        env.unwrapped.state, obs = state, state.astype(np.float32)
        for steps in itertools.count(1):
            left, right = network.activate(obs.tolist())
            obs, _, terminated, truncated, _ = env.step(int(right > left))
            if terminated or truncated:
                return steps

    def evaluate(listed: Any, config: Any) -> None:
        envs.reset(seed=population.generation)
        states = envs.unwrapped.state.T.reshape(genomes, episodes, 4)
        lengths.clear()
        for (_, genome), own in zip(listed, states, strict=True):
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            lengths.extend(play(network, state) for state in own)
            genome.fitness = statistics.fmean(lengths[-episodes:])

    while True:
        population.run(evaluate, 1)
        yield statistics.fmean(lengths)


def cartpole(tensorneat: str | None) -> None:
    next(compiled_cartpole(10, 1))  # so that loading the kernels is not counted
    heading("CartPole", "learner", "ms a generation", "mean episode", "÷ ours", "÷ compiled")
    for genomes, episodes in CARTPOLES:
        loops = {"ours": our_cartpole, "compiled": compiled_cartpole, "neat-python": their_cartpole}
        runs = {name: loop(genomes, episodes) for name, loop in loops.items()}
        found = {name: {"seconds": 0.0, "length": 0.0} for name in runs}
        for _, name in itertools.product(range(GENERATIONS), runs):  # in turns
            started = time.perf_counter()
            found[name]["length"] += next(runs[name]) / GENERATIONS
            found[name]["seconds"] += (time.perf_counter() - started) / GENERATIONS
        for name, limits in (("its default", (50, 100)), ("at most 16 nodes", (16, 40))):
            if tensorneat:
                given = genomes, GENERATIONS, *limits, episodes
                found[f"TensorNEAT, {name}"] = run_apart(
                    tensorneat, "time_tensorneat.py", 1, *given
                )
        for name, each in found.items():
            ratios = (times(each["seconds"] / found[own]["seconds"]) for own in [*loops][:2])
            cells = f"{1e3 * each['seconds']:,.0f}", f"{each['length']:.0f}", *ratios
            row(f"{genomes:,} genomes × {episodes}", name, *cells)


def xor_config(add_node: float, add_connection: float, threshold: float) -> dict[str, Any]:
    """The paper's settings, where neat-python has them."""
    genome = {"num_inputs": 2, "num_outputs": 1, "activation_default": "sigmoid"}
    genome |= {"node_add_prob": add_node, "conn_add_prob": add_connection}
    genome |= {"node_delete_prob": 0, "conn_delete_prob": 0}
    return {
        "NEAT": {"pop_size": 150},
        "DefaultGenome": genome | {"compatibility_weight_coefficient": 0.4},
        "DefaultSpeciesSet": {"compatibility_threshold": threshold},
        "DefaultStagnation": {"max_stagnation": 15, "species_elitism": 2},
        "DefaultReproduction": {"elitism": 1, "min_species_size": 1},
    }


def xor_scores(outputs: np.ndarray) -> tuple[np.ndarray, bool]:
    """The paper's fitness, and whether a genome has all four cases right."""
    is_right = (outputs >= 0.5) == XOR_OUTPUTS
    return (4 - abs(outputs - XOR_OUTPUTS).sum(1)) ** 2, bool(is_right.all(1).any())


def our_xor(config: dict[str, Any], seed: int) -> int | None:
    population, inputs = Population(config, seed), np.tile(XOR_INPUTS, (150, 1, 1))
    for generation in range(1, XOR_LIMIT + 1):
        fitness, is_solved = xor_scores(population.ask().activate(inputs)[..., 0])
        if is_solved:
            return generation
        population.tell(fitness)
    return None


def their_xor(config: dict[str, Any], seed: int) -> int | None:
    population, solved = neat.Population(Population(config).config, seed=seed), []

    def evaluate(listed: Any, config: Any) -> None:
        networks = (neat.nn.FeedForwardNetwork.create(genome, config) for _, genome in listed)
        outputs = [[each.activate(case)[0] for case in XOR_INPUTS] for each in networks]
        fitness, is_solved = xor_scores(np.array(outputs))
        solved.append(is_solved)
        for (_, genome), own in zip(listed, fitness.tolist(), strict=True):
            genome.fitness = own

    while len(solved) < XOR_LIMIT and not any(solved):
        population.run(evaluate, 1)
    return len(solved) if solved[-1] else None


def xor() -> None:
    heading("XOR", "solved", "generations: mean", "median", "most", "neat-python ÷ ours")
    for name, rates in XOR_RATES.items():
        config, counts, seconds = xor_config(*rates), [], []
        for solve in (our_xor, their_xor):
            started = time.perf_counter()
            counts.append([solve(config, seed) for seed in XOR_SEEDS[:XOR_CHECKED]])
            seconds.append(time.perf_counter() - started)
        assert counts[0] == counts[1], "the two disagree"
        solved = [count for seed in XOR_SEEDS if (count := our_xor(config, seed))]
        cells = f"{statistics.fmean(solved):.0f}", f"{statistics.median(solved):.0f}", max(solved)
        row(name, len(solved), *cells, times(seconds[1] / seconds[0]))


def in_numpy(kind: Any) -> Callable[[np.ndarray], np.ndarray]:
    """Every network in every maze as one vector environment, until the last episode has ended."""
    envs = gym.make_vec("PandaMaze-v0", NETWORKS * len(MAZES), maze_seeds=MAZES, order="in_turn")

    def play(weights: np.ndarray) -> np.ndarray:
        edges = np.cumsum([8 * HIDDEN, HIDDEN, 3 * HIDDEN])
        first, first_bias, last, last_bias = np.split(weights.astype(kind), edges, 1)
        first = first.reshape(-1, HIDDEN, 8).transpose(0, 2, 1).copy()
        last = last.reshape(-1, 3, HIDDEN).transpose(0, 2, 1).copy()
        envs.unwrapped.set_state(start)
        obs, steps = first_obs, np.zeros(envs.num_envs, int)
        playing = np.ones(envs.num_envs, bool)
        while playing.any():
            hidden = np.tanh(obs.reshape(NETWORKS, -1, 8) @ first + first_bias[:, None])
            actions = (hidden @ last + last_bias[:, None]).argmax(2).ravel()
            obs, _, terminated, truncated, _ = envs.step(actions)
            steps += playing
            playing &= ~(terminated | truncated)
        return steps.reshape(NETWORKS, -1)

    first_obs, start = envs.reset(seed=0)[0], envs.unwrapped.get_state()  # faster than each reset
    return play


def weights() -> None:
    """The generations of a plain evolution strategy, from random networks to good ones."""
    evaluator, peers = Evaluator(MAZES), [in_numpy(np.float64), in_numpy(np.float32)]
    rng, mean = np.random.default_rng(1), np.zeros(9 * HIDDEN + 3 * (HIDDEN + 1))
    heading("generation", "mean episode", "ms", "NumPy in float64", "in float32")
    for generation in range(1, 101):
        rows = mean + rng.standard_normal((NETWORKS, len(mean)))
        games = evaluator.play_weights(rows, (HIDDEN,))
        mean = rows[games.fitness.sum(1).argsort()[-NETWORKS // 8 :]].mean(0)
        if generation in (1, 10, 100):
            assert (peers[0](rows) == games.steps).all(), "the two disagree"
            plays = lambda rows: evaluator.play_weights(rows, (HIDDEN,)), *peers
            ours, *others = median_seconds([lambda f=f, r=rows: f(r) for f in plays])
            ratios = (times(other / ours) for other in others)
            row(generation, f"{games.steps.mean():.0f}", f"{1e3 * ours:.1f}", *ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensorneat", metavar="PYTHON")
    given = parser.parse_args()
    describe_machine()
    os.environ["NUMBA_NUM_THREADS"] = "1"
    threadpool_limits(1)
    weights()
    cartpole(given.tensorneat)
    xor()


if __name__ == "__main__":
    main()
