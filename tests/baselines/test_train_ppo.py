"""Training by recurrent PPO."""

import numpy as np
import pytest

from panda_env import InputError, generate
from panda_env.agents import LstmAgent
from panda_env.baselines import compare, train_ppo

torch = pytest.importorskip("torch", "2.13")

from panda_env.baselines.experiments import recurrent_ppo, torch_cpu  # noqa: E402

PRECISIONS = sorted({False, torch_cpu.has_bfloat16()})
ZERO_STATE = torch.zeros(1, 5, 128), torch.zeros(1, 5, 128)


@pytest.fixture(autouse=True)
def small_rollouts(monkeypatch):
    monkeypatch.setattr(recurrent_ppo, "NUM_ENVS", 128)
    monkeypatch.setattr(recurrent_ppo, "_NUM_STEPS", 16)
    monkeypatch.setattr(recurrent_ppo, "BATCH_SIZE", 2048)


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = recurrent_ppo.Network(8).requires_grad_(False)
    for weights in network.parameters():
        weights.normal_(0, 0.2)
    network.pin_reset_weights()
    return network


@pytest.mark.slow
@pytest.mark.parametrize("bfloat16", PRECISIONS)
def test_it_learns_to_solve_small_mazes(bfloat16, monkeypatch):
    monkeypatch.setattr(torch_cpu, "has_bfloat16", lambda: bfloat16)
    rows = []
    agent = train_ppo(size=4, steps=150_000, progress=lambda row, total: rows.append(row))
    assert rows[0]["success"] < 0.2 < 0.9 < rows[-1]["success"]
    assert compare(agent, size=4, seeds="validation")[0]["mean_efficiency"] > 0.9


def test_the_agent_plays_what_the_network_in_training_would(network):
    observations = torch.rand(40, 5, 8) * 4 - 2
    expected = network(observations, torch.zeros(40, 5), ZERO_STATE)[0][:3].argmax(0)
    agent, state = LstmAgent(network.arrays()), None
    assert len(expected.unique()) == 3
    for seen, actions in zip(observations.numpy(), expected.tolist(), strict=True):
        played, state = agent.predict(seen, state)
        assert played.tolist() == actions


@pytest.mark.parametrize("bfloat16", PRECISIONS)
def test_nothing_of_an_episode_reaches_the_next(network, bfloat16):
    observations, dones = torch.rand(20, 5, 8), torch.zeros(20, 5)
    dones[9] = 1
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        whole = network(observations, dones, ZERO_STATE)[0]
        alone = network(observations.roll(10, 0), dones.roll(10, 0), ZERO_STATE)[0][:, :10]
    np.testing.assert_allclose(whole[:, 10:], alone, atol=1e-5)


def test_actions_are_sampled_from_the_softmax():
    logits = np.log([[0.2], [0.3], [0.5]]).repeat(1000, 1) + 500
    actions = recurrent_ppo._sampled(logits, (np.arange(1000) + 0.5) / 1000)
    assert np.bincount(actions).tolist() == [200, 300, 500]


def test_advantages_are_the_discounted_errors_up_to_an_episodes_end():
    rewards, values = torch.tensor([[1.0], [2], [4]]), torch.tensor([[0.5], [0.25], [8], [16]])
    next_dones = torch.tensor([[False], [True], [False]])
    gamma, gae_lambda = recurrent_ppo._GAMMA, recurrent_ppo._GAE_LAMBDA
    expected = [0.5 + gamma * 0.25 + gamma * gae_lambda * 1.75, 1.75, gamma * 16 - 4]
    found = recurrent_ppo._gae(rewards, values, next_dones)
    assert found.ravel().tolist() == pytest.approx(expected)


def test_a_seed_gives_the_same_file_and_leaves_torchs_draws_alone(tmp_path):
    before = torch.get_rng_state()
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train_ppo(tmp_path / f"{name}.npz", seed=seed, steps=4000)
    first, again, other = (np.load(tmp_path / f"{name}.npz")["gates_weight"] for name in "abc")
    assert (first == again).all()
    assert (first != other).any()
    assert torch.equal(before, torch.get_rng_state())


def test_the_command_trains_on_crumbs_in_the_users_mazes(cli, tmp_path):
    generate(4, 7).save(tmp_path / "mine.json")
    mazes, out = ("--mazes", tmp_path / "mine.json"), tmp_path / "new/mine.npz"
    status, _, err = cli("train-ppo", "--out", out, "--steps", 1, "--observation", "crumbs", *mazes)
    assert (status, LstmAgent.load(out).observation) == (0, "crumbs")
    assert "2048/2048" in err
    assert "was trained on the layout of 1 of the 1 mazes" in cli("compare", out, *mazes)[2]


def test_its_training_seeds_are_known_to_compare():
    agent = train_ppo(steps=1, size=6, train_seeds="1-10")
    with pytest.warns(UserWarning, match="trained on the layout of 5 of the 15"):
        table = compare(agent, size=6, seeds="6-20", gap=True)
    assert table[0]["train"]["episodes"] == 10


def test_a_stopped_run_leaves_its_weights(tmp_path, monkeypatch):
    def stop(row, total):
        if row["steps"] == 3 * 2048:
            raise KeyboardInterrupt

    monkeypatch.setattr("panda_env.baselines.experiments.train_ppo._SAVE_EVERY", 2)
    with pytest.raises(KeyboardInterrupt):
        train_ppo(tmp_path / "part.npz", progress=stop)
    assert LstmAgent.load(tmp_path / "part.npz").metadata["panda_maze"]["steps"] == 2 * 2048


def test_two_runs_never_share_a_file(tmp_path, monkeypatch):
    class Overtaken(recurrent_ppo.Trainer):
        def __init__(self, *given, **task):
            super().__init__(*given, **task)
            (tmp_path / "same.npz").write_text("the other run's")

    monkeypatch.setattr(recurrent_ppo, "Trainer", Overtaken)
    with pytest.raises(FileExistsError):
        train_ppo(tmp_path / "same.npz", steps=1)
    assert (tmp_path / "same.npz").read_text() == "the other run's"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"train_seeds": "test"}, "^maze 1,000,001 is a test maze"),
        ({"weights": [1, 2]}, "need `mazes` to weigh"),
        ({"mazes": [{}, {"maze_seeds": [1, 1_000_007]}]}, r"mazes\[1\]: maze 1,000,007 is a test"),
        ({"mazes": [{}, generate(10, 1_000_002, generator="wilson")]}, "1,000,002 is a test maze"),
        ({"maze": "spiral", "train_seeds": "1-5"}, "train_seeds cannot apply"),
        ({"observation": "view"}, "choose from sensors, crumbs"),
        ({"size": 400}, "up to 100,000 cells"),
        ({"steps": 0}, "`steps` must be"),
        ({"seed": -1}, "`seed` must be"),
        ({"out": "weights.json"}, "ends in .npz"),
        ({"out": "taken.npz"}, "never overwritten"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.npz").write_text("mine")
    with pytest.raises(InputError, match=cause):
        train_ppo(**arguments)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("is_missing", [True, False])
def test_it_says_what_to_install(is_missing, monkeypatch):
    if is_missing:
        monkeypatch.setattr(
            "panda_env.baselines.experiments.train_ppo.find_spec", lambda name: None
        )
    else:
        monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1"))
    with pytest.raises(InputError, match="with the ppo extra"):
        train_ppo(steps=1)


def test_endless_small_mazes_are_said_to_hold_the_test_mazes(tmp_path):
    train_ppo(path := tmp_path / "a.npz", size=3, steps=8000)
    with pytest.warns(UserWarning, match="on the layout of about 1,000 of the 1,000 mazes"):
        compare(path, size=3)
    assert compare(train_ppo(size=10, steps=1), seeds="1000001-1000020").warnings == []


def test_a_seed_with_the_walls_of_a_test_maze_is_refused():
    with pytest.raises(InputError, match="the walls of maze 1,000,001"):
        train_ppo(size=10, train_seeds=[4294967297000001], steps=1)
