"""NEAT as ask and tell, for any problem."""

import copy
import pickle
import random
import sys

import neat
import numpy as np
import pytest
from support import plain_genome

from panda_env import InputError
from panda_env.agents import Population

CASES, TARGETS = [(0, 0), (0, 1), (1, 0), (1, 1)], np.array([0, 1, 1, 0])
XOR = {
    "NEAT": {"pop_size": 60},
    "DefaultGenome": {"num_inputs": 2, "num_outputs": 1, "activation_default": "sigmoid"},
}
# From Python 3.12 on, neat-python's `sum` compensates its rounding.
CLOSE = {"rtol": 1e-9, "atol": 1e-12} if sys.version_info >= (3, 12) else {"rtol": 0}


def xor_fitness(outputs):
    return (4 - ((np.asarray(outputs)[..., 0] - TARGETS) ** 2).sum(-1)).round(9)


def grown(inputs=5, outputs=4, size=12, **genome):
    keys = {"node_add_prob": 0.7, "conn_add_prob": 0.9, "activation_options": "tanh relu clamped"}
    shape = {"num_inputs": inputs, "num_outputs": outputs}
    population = Population({"NEAT": {"pop_size": size}, "DefaultGenome": shape | keys | genome})
    for generation in range(12):
        population.tell(np.diff([*population.genomes.spans["first_conn"], 0]) + generation)
    return population


def genomes_of(population):
    return [plain_genome(population.genome(index)) for index in range(len(population))]


@pytest.mark.parametrize("form", ["dict", "file", "neat.Config"])
def test_xor_is_bred_as_by_neat_python(form, tmp_path):
    (config := Population(XOR).config).save(path := tmp_path / "xor.cfg")
    ours = Population({"dict": XOR, "file": path, "neat.Config": config}[form], seed=7)
    theirs = neat.Population(copy.deepcopy(config), seed=7)

    def evaluate(genomes, config):
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = float(xor_fitness([network.activate(case) for case in CASES]))

    for _ in range(25):
        assert genomes_of(ours) == [plain_genome(each) for each in theirs.population.values()]
        ours.tell(xor_fitness(ours.ask().activate(np.broadcast_to(CASES, (60, 4, 2)))))
        best = theirs.run(evaluate, 1)
        assert (plain_genome(ours.best), ours.best.fitness) == (plain_genome(best), best.fitness)
    assert ours.generation == theirs.generation


def test_a_whole_file_gets_neat_pythons_defaults_and_not_the_presets(tmp_path):
    Population(XOR).config.save(path := tmp_path / "mine.cfg")
    lines = [line for line in path.read_text().splitlines() if not line.startswith("max_stag")]
    path.write_text("\n".join(lines).replace("[NEAT]", "[NEAT]\nseed = 5").replace("seed  ", "#"))
    population = Population(path)
    assert population.config.stagnation_config.max_stagnation == 15
    assert genomes_of(population) == genomes_of(Population(XOR, 5)) != genomes_of(Population(XOR))


@pytest.mark.parametrize("feed_forward", [True, False])
@pytest.mark.parametrize(("inputs", "outputs", "copies"), [(1, 1, 1), (5, 4, 17), (40, 9, 3)])
def test_networks_compute_what_neat_pythons_do(inputs, outputs, copies, feed_forward):
    population = grown(inputs, outputs, feed_forward=feed_forward)
    kind = neat.nn.FeedForwardNetwork if feed_forward else neat.nn.RecurrentNetwork
    networks, rng = population.ask(), np.random.default_rng(0)
    theirs = np.empty((len(networks), copies), object)
    is_new = np.ones(theirs.shape, bool)
    for _ in range(6):
        networks.reset(is_new)
        for index, lane in np.argwhere(is_new):
            theirs[index, lane] = kind.create(population.genome(index), population.config)
        given = rng.normal(size=(*theirs.shape, inputs))
        expected = [theirs[at].activate(given[at].tolist()) for at in np.ndindex(theirs.shape)]
        np.testing.assert_allclose(networks.activate(given).reshape(-1, outputs), expected, **CLOSE)
        is_new = rng.random(theirs.shape) < 0.3


@pytest.mark.parametrize("feed_forward", [True, False])
def test_threads_change_no_output(feed_forward, monkeypatch):
    population, given = (
        grown(feed_forward=feed_forward),
        np.random.default_rng(0).random((12, 3, 5)),
    )
    alone = population.ask().activate(given)
    monkeypatch.setattr("panda_env.agents.neat.batch._WORK_PER_THREAD", 1)
    monkeypatch.setattr("panda_env.agents.neat.batch.available_threads", lambda: 5)
    np.testing.assert_array_equal(population.ask().activate(given), alone)


def test_recurrent_state_lasts_until_a_reset():
    networks, given = grown(feed_forward=False).ask(), np.ones((12, 2, 5))
    first = networks.activate(given)
    assert (networks.activate(given) != first).any()
    with pytest.raises(InputError, match=r"has 2 states.*reset\(\)"):
        networks.activate(given[:, :1])
    networks.reset()
    np.testing.assert_array_equal(networks.activate(given[:, :1]), first[:, :1])


def test_a_pickle_goes_on_alike_and_pythons_random_is_left_alone():
    before, population = random.getstate(), grown()
    twin = pickle.loads(pickle.dumps(population))
    for each in (population, twin):
        each.tell(each.ask().activate(np.ones((12, 1, 5))).sum((1, 2)))
    assert genomes_of(twin) == genomes_of(population)
    assert random.getstate() == before


@pytest.mark.parametrize(
    ("fitness", "cause"),
    [
        (np.zeros(59), r"each of the 60 genomes, not the shape \(59,\)"),
        (np.zeros((60, 1)), r"not the shape \(60, 1\)"),
        (9.0, r"not the shape \(\)"),
        ([9] * 59 + [np.nan], r"finite, not nan at \[59\]"),
        ([np.inf] * 60, "finite, not inf"),
        ([None] * 60, "array of numbers"),
        ([1e308, -1e308] * 30, "within"),
    ],
)
def test_bad_fitness_is_refused_and_changes_nothing(fitness, cause):
    population, untouched = Population(XOR), Population(XOR)
    with pytest.raises(InputError, match=f"`fitness` .*{cause}"):
        population.tell(fitness)
    assert (population.best, population.generation) == (None, 0)
    for each in (population, untouched):
        each.tell(range(60))
    assert genomes_of(population) == genomes_of(untouched)


def test_bad_inputs_and_masks_are_refused():
    networks = Population(XOR).ask()
    for given in (np.zeros((60, 2)), np.zeros((59, 4, 2)), np.zeros((60, 4, 3))):
        with pytest.raises(InputError, match=r"\(60, n, 2\), not"):
            networks.activate(given)
    assert networks.activate(np.zeros((60, 0, 2))).shape == (60, 0, 1)
    networks.activate(np.zeros((60, 4, 2)))
    for mask in (np.ones((60, 3), bool), np.ones(60, bool), np.ones((60, 4))):
        with pytest.raises(InputError, match=r"`mask` must be bool of the shape \(60, 4\)"):
            networks.reset(mask)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda config: setattr(config, "genome_type", dict), "only DefaultGenome"),
        (lambda config: setattr(config, "pop_size", 1), "population must be"),
        (lambda config: setattr(config.genome_config, "num_outputs", 0), "num_outputs must be"),
        (lambda config: config.genome_config.activation_options.append("mine"), "custom"),
        (lambda config: config.genome_config.add_activation("sigmoid", lambda z: z), "custom"),
    ],
)
def test_a_config_that_the_kernels_cannot_follow_is_refused(change, cause):
    change(config := Population(XOR).config)
    with pytest.raises(InputError, match=cause):
        Population(config)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (None, "a file, a dict or"),
        ({"NEAT": {"popsize": 5}}, "is it pop_size"),
        ("no.cfg", "no.cfg"),
    ],
)
def test_a_bad_config_is_named(config, cause):
    with pytest.raises(InputError, match=cause):
        Population(config)
