"""Fixed networks from flat weights."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from support import play_episode

from panda_env import InputError
from panda_env.agents import Evaluator, NeatAgent
from panda_env.agents.base import Function
from panda_env.agents.neat import forward


def count(*sizes):
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(sizes))


def in_numpy(row, sizes):
    def act(values):
        rest = row
        for layer, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
            matrix, bias, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
            values = matrix.reshape(outputs, inputs) @ (np.tanh(values) if layer else values) + bias
        return int(values.argmax())

    return Function(act)


@pytest.mark.parametrize("hidden", [(), (8,), (5, 19, 2, 1)])
@pytest.mark.parametrize(("observation", "inputs"), [("sensors", 8), ("crumbs", 11)])
def test_a_row_plays_as_in_numpy_and_as_its_saved_agent(hidden, observation, inputs, tmp_path):
    sizes, task = (inputs, *hidden, 3), {"size": 5, "observation": observation}
    weights = np.random.default_rng(0).normal(size=(400, count(*sizes))).astype(np.float32)
    games = Evaluator(range(1, 20), **task).play_weights(weights, hidden=hidden)
    env, liveliest = gym.make("PandaMaze-v0", **task), games.visited.sum(1).argsort()[-3:]
    assert games.visited[liveliest].max() > 5
    for index in (0, -1, *liveliest):
        NeatAgent.from_weights(weights[index], hidden).save(tmp_path / "one.json")
        agents = (
            NeatAgent.load(tmp_path / "one.json"),
            in_numpy(weights[index].astype(float), sizes),
        )
        for agent in agents:
            infos = [play_episode(env, agent, seed)[1] for seed in range(1, 20)]
            assert [info["steps"] for info in infos] == games.steps[index].tolist()
            assert [info["fitness"] for info in infos] == games.fitness[index].tolist()


def test_a_row_is_pytorchs_vector_of_parameters():
    torch = pytest.importorskip("torch")
    layers = torch.nn.Linear(8, 6), torch.nn.Tanh(), torch.nn.Linear(6, 3)
    model, seen = torch.nn.Sequential(*layers).double().requires_grad_(False), torch.rand(8)
    agent = NeatAgent.from_weights(torch.nn.utils.parameters_to_vector(model.parameters()), (6,))
    agent.act(seen.numpy())
    assert [agent.activations()[key] for key in range(3)] == pytest.approx(model(seen.double()))


def test_the_vector_tanh_is_close_to_the_scalar_one():
    given = np.concatenate([np.linspace(-25, 25, 4000), np.geomspace(1e-300, 1e300, 799), [0]])
    found = np.concatenate([forward._tanh.interpret(each) for each in given.reshape(-1, 16)])
    np.testing.assert_allclose(found, np.tanh(given), rtol=0, atol=2e-15)
    assert set(abs(found[abs(given) > 21])) == {1}


@pytest.mark.parametrize(
    ("weights", "hidden", "cause"),
    [
        (np.zeros((4, 98)), (8,), r"\(population, 99\), not \(4, 98\)"),
        (np.zeros(99), (8,), r"\(population, 99\), not \(99,\)"),
        (np.zeros((4, 99)), (), r"hidden=\(\).*\(population, 27\)"),
        ([[0] * 26 + [np.inf]], (), r"`weights` must be finite, not inf at \[0, 26\]"),
        ([[0] * 27, [0]], (), "`weights` must be an array of numbers"),
        (np.zeros((4, 99)), 8, r"`hidden` must list .* like \(8,\)"),
        (np.zeros((4, 3)), (0,), "each of `hidden` must be"),
    ],
)
def test_bad_weights_are_refused_by_name(weights, hidden, cause):
    with pytest.raises(InputError, match=cause):
        Evaluator().play_weights(weights, hidden)


def test_an_agent_names_the_lengths_that_it_takes():
    with pytest.raises(InputError, match=r"\(99,\) for the sensors or \(123,\) for the crumbs"):
        NeatAgent.from_weights(np.zeros(100), (8,))
    assert Evaluator().play_weights(np.zeros((0, 27))).steps.shape == (0, 20)
