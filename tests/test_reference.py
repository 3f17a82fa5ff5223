"""The compiled environments and the evaluator, played against the plain rules."""

from dataclasses import astuple

import gymnasium as gym
import neat
import numpy as np
import pytest
import strategies
from expected import expected_observation, maze_of
from hypothesis import given, settings
from hypothesis import strategies as st
from support import VECTORS, genome_config

from panda_env import Maze, generate
from panda_env.agents import Evaluator, NeatAgent
from panda_env.engine.reference import Episode

PANDA = "PandaMaze-v0"


def assert_same_state(episode, observation, info, task, sight):
    np.testing.assert_equal(
        observation, expected_observation(episode, sight["observation"], task, sight)
    )
    assert (info["steps"], info["min_actions"]) == (len(episode.actions), episode.maze.min_actions)
    assert (info["fitness"], info["is_success"]) == (episode.fitness(), episode.ending == "out")


def choose(random, best):
    """Half the actions are the best, so that episodes end in all three ways."""
    return np.where(
        random.random(np.shape(best)) < 0.5, best, random.integers(3, size=np.shape(best))
    )


@pytest.mark.parametrize("vector", VECTORS["episodes"], ids=lambda vector: vector["name"])
def test_the_reference_reproduces_the_vectors(vector):
    episode = Episode(generate(vector["size"], vector["seed"]), max_steps=vector["max_steps"])
    seen, steps = [episode.sensors()], []
    for letter in vector["actions"]:
        steps.append(episode.step("FLR".index(letter)))
        seen.append(episode.sensors())
    assert seen == vector["observations"]
    assert [reward for reward, *_ in steps] == vector["rewards"]
    assert steps[-1][1:] == (vector["terminated"], vector["truncated"])
    assert episode.fitness() == vector["fitness"]


@settings(max_examples=200)
@given(strategies.levels_and_sights, strategies.rules, st.integers(0, 99))
def test_the_single_environment_plays_the_reference(shown, rules, seed):
    task, sight = shown
    env, random = gym.make(PANDA, **task, **rules, **sight), np.random.default_rng(seed)
    observation, info = env.reset(seed=seed)
    episode = Episode(maze_of(task, info), **rules)
    for _ in range(40):
        assert_same_state(episode, observation, info, task, sight)
        assert observation in env.observation_space
        assert (env.maze, (*env.position, env.heading)) == (episode.maze, episode.poses[-1])
        assert env.max_steps == episode.max_steps
        if episode.ending:
            observation, info = env.reset()
            episode = Episode(maze_of(task, info), **rules)
        else:
            action = int(choose(random, env.best_action()))
            observation, *outcome, info = env.step(action)
            assert tuple(outcome) == episode.step(action)


@given(strategies.levels_and_sights, strategies.rules, st.integers(0, 99))
def test_the_vector_environment_plays_the_reference(shown, rules, seed):
    task, sight = shown
    envs, random = gym.make_vec(PANDA, 70, **task, **rules, **sight), np.random.default_rng(seed)
    (observations, infos), episodes = envs.reset(seed=seed), dict.fromkeys([0, 63, 69])
    for _ in range(25):
        for slot in episodes:
            info = {key: values[slot] for key, values in infos.items()}
            episodes[slot] = episodes[slot] or Episode(maze_of(task, info), **rules)
            if isinstance(observations, dict):
                observation = {key: values[slot] for key, values in observations.items()}
            else:
                observation = observations[slot]
            assert_same_state(episodes[slot], observation, info, task, sight)
        actions = choose(random, envs.best_actions())
        observations, *outcomes, infos = envs.step(actions)
        for slot, episode in episodes.items():
            episodes[slot] = None if episode.ending else episode
            expected = (0, False, False) if episode.ending else episode.step(int(actions[slot]))
            assert tuple(values[slot] for values in outcomes) == expected


@pytest.fixture(scope="module")
def genomes():
    """Evolved a little, so that some of them reach the exit."""
    config = genome_config(feed_forward=False, node_add_prob=0.5)
    population = neat.Population(config, seed=3)
    population.run(Evaluator(range(6), size=4), 12)
    return list(population.population.values())[:8], config


@given(
    entries=st.lists(strategies.recipes | strategies.given_mazes, min_size=1, max_size=3),
    limits=strategies.limits,
)
def test_the_evaluator_plays_the_reference(entries, limits, genomes):
    mix = [each if isinstance(each, Maze) else each | {"maze_seeds": [7]} for each in entries]
    games = Evaluator(mazes=mix, **limits).play(*genomes)
    for row, genome in enumerate(genomes[0]):
        agent = NeatAgent.from_genome(genome, genomes[1])
        for column, entry in enumerate(entries):
            maze = entry if isinstance(entry, Maze) else generate(seed=7, **entry)
            episode = Episode(maze, **limits)
            agent.reset()
            while not episode.ending:
                episode.step(agent.act(episode.sensors()))
            assert [each[row, column].tolist() for each in astuple(games)[:5]] == [
                episode.ending == "out",
                len(episode.actions),
                maze.min_actions,
                episode.fitness(),
                list(episode.poses[-1][:2]),
            ]
