"""The engine beside the real neat-python: the same seed must give the same genes and species."""

import random
import zlib

import neat
import numpy as np
import pytest
from support import genome_config, plain_genome, slow_but

from panda_env.agents.neat.genetics import cpython_compat
from panda_env.agents.neat.genetics.population import Population

GROWING = {"node_add_prob": 0.5, "conn_add_prob": 0.9}
STILL = {
    f"{gene}_{key}": 0 for gene in ("weight", "bias") for key in ("mutate_rate", "replace_rate")
}
GENOMES = {
    "classic": {},
    "growing": GROWING,
    "shrinking": {"conn_delete_prob": 1, "node_delete_prob": 0.6, "node_add_prob": 0.6},
    "many nodes": {**GROWING, "num_hidden": 14, "initial_connection": "partial_direct 0.2"},
    "one change": {**GROWING, "single_structural_mutation": True},
    "one rare change": {"single_structural_mutation": True, "structural_mutation_surer": False},
    "surer": {**GROWING, "initial_connection": "unconnected", "structural_mutation_surer": True},
    "near clones": {**STILL, "enabled_mutate_rate": 0, "conn_add_prob": 0.1},
    "functions": {
        **GROWING,
        "activation_default": "random",
        "activation_options": "tanh relu sin",
        "activation_mutate_rate": 0.2,
        "aggregation_default": "random",
        "aggregation_options": "max",
        "aggregation_mutate_rate": 0.2,
    },
    "every attribute": {
        "weight_init_type": "uniform",
        "weight_max_value": 0.7,
        "bias_init_type": "Uniform",
        "bias_min_value": -0.2,
        "response_mutate_rate": 0.3,
        "response_mutate_power": 0.2,
        "time_constant_init_stdev": 0.5,
        "time_constant_replace_rate": 0.2,
        "enabled_default": "random",
        "enabled_rate_to_true_add": 0.3,
        "enabled_rate_to_false_add": -0.01,
    },
    "initially disabled": {**GROWING, "enabled_default": "off"},
    **{
        f"{start}, {hidden} hidden": {"initial_connection": start, "num_hidden": hidden}
        for hidden in (0, 2)
        for start in (
            *("unconnected", "fs_neat", "fs_neat_nohidden", "fs_neat_hidden"),
            *("full", "full_nodirect", "full_direct"),
            *("partial 0.5", "partial_nodirect 0.3", "partial_direct 0.75"),
        )
    },
}
each_kind = pytest.mark.parametrize("feed_forward", [True, False])


def score(genome):
    """Coarse, so that there are ties, and kinder to larger genomes, so that they grow."""
    return zlib.crc32(repr(genome.links).encode()) % 7 / 3 + len(genome.nodes) // 2


def set_scores(genomes, config):
    for _, genome in genomes:
        genome.fitness = score(plain_genome(genome))


def assert_same_run(config, generations, seed=1):
    """Returns the number of extinctions."""
    ours, theirs = Population(config, seed), neat.Population(config, seed=seed)
    for _ in range(generations):
        genomes = [ours.genomes.plain(index) for index in range(config.pop_size)]
        assert genomes == [plain_genome(each) for each in theirs.population.values()]
        keys = ours.genomes.keys
        assert [
            (each.key, each.last_improved, keys[each.representative], keys[each.members].tolist())
            for each in ours.species
        ] == [
            (each.key, each.last_improved, each.representative.key, list(each.members))
            for each in theirs.species.species.values()
        ]
        assert cpython_compat.rng_state(ours.rng) == random.getstate()
        ours.tell([score(each) for each in genomes])
        theirs.run(set_scores, 1)
    return ours.extinctions


def roomy(config, threshold=3.5):
    """neat-python crashes on more species than it has room for, so let them be small."""
    config.pop_size, config.species_set_config.compatibility_threshold = 30, threshold
    config.reproduction_config.elitism = config.reproduction_config.min_species_size = 1
    return config


@each_kind
@pytest.mark.parametrize("name", slow_but(["classic", "functions"], GENOMES))
def test_a_run_is_that_of_neat_python(name, feed_forward):
    config = roomy(genome_config(feed_forward=feed_forward, **GENOMES[name]))
    assert_same_run(config, 4 if "hidden" in name else 25)


@pytest.mark.parametrize("average", slow_but(["max"], ["min", "max", "mean", "median", "median2"]))
@pytest.mark.parametrize(("elitism", "spared", "survival"), [(0, 0, 0.5), (2, 1, 0.1), (1, 3, 1.5)])
def test_species_stagnate_and_reproduce_as_in_neat_python(average, elitism, spared, survival):
    config = roomy(genome_config(), threshold=1.7)
    stagnation, reproduction = config.stagnation_config, config.reproduction_config
    stagnation.species_fitness_func, stagnation.max_stagnation, stagnation.species_elitism = (
        average,
        2,
        spared,
    )
    reproduction.elitism, reproduction.survival_threshold = elitism, survival
    assert_same_run(config, 15)


def test_a_complete_extinction_resets_the_population_as_in_neat_python():
    again, once = (roomy(genome_config(num_hidden=1, node_add_prob=0)) for _ in range(2))
    again.stagnation_config.max_stagnation = once.stagnation_config.max_stagnation = 1
    assert assert_same_run(again, 15) > 1
    once.reset_on_extinction = False
    with pytest.raises(ValueError, match="every species died out"):
        assert_same_run(once, 15)


@each_kind
def test_any_number_of_inputs_evolves_as_in_neat_python(feed_forward):
    config = roomy(genome_config(feed_forward=feed_forward, **GROWING))
    config.genome_config.num_inputs = 21
    config.genome_config.input_keys = list(range(-1, -22, -1))
    assert_same_run(config, 15)


def test_sets_have_the_order_of_pythons():
    rng = random.Random(0)
    for _ in range(500):
        one, other = (
            rng.sample(range(3, rng.choice([400, 10**9])), rng.randrange(size))
            for size in rng.choices([6, 30, 330], k=2)
        )
        tables = (cpython_compat.set_of(np.array(keys, np.int64)) for keys in (one, other))
        table = cpython_compat.union(*tables, False)
        assert table[table >= 0].tolist() == list(set(one) | set(other))
        nodes, inputs = dict.fromkeys([0, 1, 2, *one]), rng.choice([2, 8, 11, 30])
        sources = list(set(nodes) - {0, 1, 2} | set(range(-1, -inputs - 1, -1)))
        assert cpython_compat.possible_sources(np.array(list(nodes)), inputs, 3).tolist() == sources
