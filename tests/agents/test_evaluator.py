import pickle
from dataclasses import astuple

import gymnasium as gym
import neat
import numpy as np
import pytest
from support import TheirNetwork, genome_config, plain_genome, play_episode

from panda_env.agents import Evaluator, NeatAgent, make_agent
from panda_env.agents.neat.evaluator import NetworkEvaluator
from panda_env.agents.neat.forward import Networks
from panda_env.agents.neat.genetics.genome import Genomes, parameters_of
from panda_env.agents.neat.genetics.phenotype import create_phenotypes
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS, Network
from panda_env.mazes.generation.recipe import Recipe

each_kind = pytest.mark.parametrize("feed_forward", [True, False])
GROWING = {"node_add_prob": 0.5, "conn_add_prob": 0.9, "response_init_stdev": 0.3}


def evolved(config, generations):
    population = neat.Population(config, seed=1)
    population.run(Evaluator(range(3), size=5), generations)
    return list(population.population.values())


def assert_plays_as_neat_python(genomes, config, seeds=range(4)):
    env, episodes = gym.make("PandaMaze-v0", size=5), Evaluator(seeds, size=5).play(genomes, config)
    networks = [Network.from_genome(genome, config) for genome in genomes]
    evaluator = NetworkEvaluator(Recipe((5, 5)).bank(seeds))
    actions, compared = evaluator.replay(Networks.of(networks)), 0
    for row, genome in enumerate(genomes):
        theirs = TheirNetwork(genome, config)
        ours = NeatAgent.from_dict(NeatAgent(networks[row].pruned()).to_dict())
        for column, seed in enumerate(seeds):
            try:
                letters, info = play_episode(env, theirs, seed)
            except OverflowError:  # its powers raise where ours reach infinity
                continue
            if not theirs.was_close:
                compared += 1
                ending = (
                    info["is_success"],
                    info["steps"],
                    info["min_actions"],
                    info["fitness"],
                    list(env.unwrapped.position),
                )
                assert (
                    tuple(array[row, column].tolist() for array in astuple(episodes)[:5]) == ending
                )
                assert actions[row][column] == letters == play_episode(env, ours, seed)[0]
    assert compared > len(genomes) * len(seeds) / 2


def test_every_built_in_function_is_known():
    settings = genome_config().genome_config
    assert set(settings.activation_defs.functions) == set(ACTIVATIONS)
    assert set(settings.aggregation_function_defs.functions) == set(AGGREGATIONS)


@each_kind
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(("activation", name) for name in ACTIVATIONS),
        *(("aggregation", name) for name in AGGREGATIONS),
    ],
)
def test_each_function_gives_the_values_of_neat_python(kind, name, feed_forward):
    config = genome_config(
        feed_forward=feed_forward,
        num_hidden=1,
        **{f"{kind}_default": name, f"{kind}_options": name},
    )
    for genome in list(neat.Population(config, seed=0).population.values())[:5]:
        ours, theirs = NeatAgent.from_genome(genome, config), TheirNetwork(genome, config).create()
        for sensors in np.random.default_rng(0).uniform(-1, 1, (3, 8)).astype(np.float32):
            ours.act(sensors)
            assert [ours.activations()[key] for key in range(3)] == pytest.approx(
                theirs.activate(sensors.tolist()), rel=1e-11
            )


@each_kind
def test_evolved_genomes_of_mixed_functions_play_as_neat_python(feed_forward):
    mixed = {
        "activation_options": " ".join(ACTIVATIONS),
        "aggregation_options": " ".join(AGGREGATIONS),
        "activation_mutate_rate": 0.1,
        "aggregation_mutate_rate": 0.05,
    }
    config = genome_config(feed_forward=feed_forward, **GROWING, **mixed)
    assert_plays_as_neat_python(evolved(config, 20), config)


@each_kind
def test_more_mazes_than_lanes_play_as_neat_python(feed_forward):
    config = genome_config(feed_forward=feed_forward, **GROWING)
    assert_plays_as_neat_python(evolved(config, 10)[:4], config, range(150))


@each_kind
@pytest.mark.parametrize("quirk", ["orphan", "unconnected output", "self-loop", "all disabled"])
def test_awkward_genomes_play_as_neat_python(quirk, feed_forward):
    config = genome_config(feed_forward=feed_forward)
    genomes, settings = evolved(config, 3)[:15], config.genome_config
    for genome in genomes:
        genome.nodes[999] = genome.create_node(settings, 999)
        added = {"orphan": [(999, 0)], "self-loop": [(-1, 999), (999, 999), (999, 1), (2, 2)]}
        for ends in added.get(quirk, []):
            genome.add_connection(settings, *ends, 0.7, True)
        for (_, target), connection in genome.connections.items():
            connection.enabled &= not (
                quirk == "all disabled" or (quirk == "unconnected output" and target == 1)
            )
    assert_plays_as_neat_python(genomes, config)


def test_the_fitness_is_the_sum_over_the_mazes_on_any_number_of_threads():
    config = genome_config()
    genomes = evolved(config, 5)
    Evaluator(threads=3)(list(enumerate(genomes)), config)
    alone = Evaluator(threads=1).play(genomes, config)
    assert [genome.fitness for genome in genomes] == alone.fitness.sum(axis=1).tolist()


def test_no_genomes_give_no_rows():
    assert Evaluator(range(3), size=4).play([], genome_config()).steps.shape == (0, 3)


@each_kind
@pytest.mark.parametrize("inputs", [8, 11])
def test_phenotypes_play_as_the_pruned_networks_of_their_genomes(inputs, feed_forward):
    mixed = {"aggregation_options": "sum max", "aggregation_mutate_rate": 0.1}
    config = genome_config(feed_forward=feed_forward, node_delete_prob=0.2, **GROWING, **mixed)
    settings = config.genome_config
    settings.num_inputs, settings.input_keys = inputs, list(range(-1, -inputs - 1, -1))
    genomes = list(neat.Population(config, seed=3).population.values())
    for number, genome in enumerate(genomes):
        for _ in range(number):
            genome.mutate(settings)
        for connection in genome.connections.values():
            connection.weight = float(round(connection.weight))  # many are 0
            connection.enabled &= number % 5 > 0 or connection.key[1] != number % 3
    networks = [Network.from_genome(genome, config, inputs).pruned() for genome in genomes]
    compiled = create_phenotypes(Genomes.of(map(plain_genome, genomes)), parameters_of(settings))
    actions = NetworkEvaluator(Recipe((5, 5)).bank(range(3))).replay(compiled)
    env = gym.make("PandaMaze-v0", size=5, observation="sensors" if inputs == 8 else "crumbs")
    sizes = (compiled.spans["stop"] - compiled.spans["first"]).tolist()
    assert sizes == [len(network.nodes) for network in networks]
    for network, episodes in zip(networks, actions, strict=True):
        agent = NeatAgent(network)
        assert episodes == [play_episode(env, agent, seed)[0] for seed in range(3)]


@pytest.mark.parametrize(("networks", "mazes"), [(1, 1000), (3, 70), (40, 17)])
def test_episodes_are_the_same_however_they_are_split_among_threads(networks, mazes):
    config = genome_config(feed_forward=False)
    compiled = Networks.of(
        Network.from_genome(each, config) for each in evolved(config, 5)[:networks]
    )
    recipe = Recipe((4, 4))
    together = NetworkEvaluator(recipe.bank(range(mazes)), threads=3).play(compiled)
    for maze in range(0, mazes, 7):
        alone = NetworkEvaluator(recipe.bank([maze]), threads=1).play(compiled)
        for whole, part in zip(astuple(together)[:-1], astuple(alone)[:-1], strict=True):
            assert whole[:, maze].tolist() == part[:, 0].tolist()


def test_an_agent_unpickled_onto_read_only_buffers_plays_as_before():
    env, agent, buffers = gym.make("PandaMaze-v0"), make_agent("neat-recurrent"), []
    stream = pickle.dumps(agent, protocol=5, buffer_callback=buffers.append)
    twin = pickle.loads(stream, buffers=[bytes(buffer.raw()) for buffer in buffers])
    assert buffers
    assert play_episode(env, twin, 1) == play_episode(env, agent, 1)


@pytest.mark.parametrize("name", ["mine", "relu"])
def test_a_custom_activation_is_refused_by_name(name):
    config = genome_config()
    config.genome_config.add_activation(name, lambda z: z)
    config.genome_config.activation_default = name
    with pytest.raises(ValueError, match=f"custom activation '{name}'"):
        evolved(config, 1)
