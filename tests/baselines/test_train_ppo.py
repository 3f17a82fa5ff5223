"""Training by PPO."""

import functools
import itertools
import json
import os
import signal
import subprocess
import time
from contextlib import nullcontext

import gymnasium as gym
import numpy as np
import pytest
from support import (
    COMMAND,
    ROOM,
    ROOT,
    files_limited_to,
    heed_ctrl_c,
    run_python,
    slow,
    timeless,
    timeless_bytes,
)

from panda_env import InputError, baselines, generate
from panda_env.agents import LstmAgent, Model, make_agent
from panda_env.agents.inputs import Inputs
from panda_env.baselines import compare
from panda_env.baselines.experiments.ppo_settings import _CURRICULA
from panda_env.engine.task import Task

torch = pytest.importorskip("torch", "2.13")

from panda_env.baselines.experiments import ppo_trainer, recurrent_ppo, torch_cpu  # noqa: E402
from panda_env.baselines.experiments.recurrent_ppo import PPO, Config  # noqa: E402

PRECISIONS = sorted({False, torch_cpu.has_bfloat16()})
MEMORIES = ["lstm", "gru", "none"]
SMALL = {"n_envs": 128, "n_steps": 16, "batch_size": 1024}
TINY = {"n_envs": 24, "n_steps": 8, "batch_size": 64, "hidden_size": 8, "encoder_size": 7}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
train_ppo = functools.partial(baselines.train_ppo, config=SMALL)


def random_network(memory):
    torch.manual_seed(0)
    network = recurrent_ppo.Network(Inputs(Task()), Config(memory=memory)).requires_grad_(False)
    for weights in network.parameters():
        weights.normal_(0, 0.2)
    network.pin_reset_weights()
    return network


def interrupting_at(iteration):
    def stop(row, total):
        if row["iteration"] == iteration:
            raise KeyboardInterrupt

    return stop


def results(folder):
    names = "champion.npz", "history.csv", "checkpoint.json"
    return [timeless_bytes(folder / name) for name in names]


@pytest.mark.slow
@pytest.mark.parametrize("bfloat16", PRECISIONS)
def test_it_learns_to_solve_small_mazes(bfloat16, monkeypatch):
    monkeypatch.setattr(torch_cpu, "has_bfloat16", lambda: bfloat16)
    rows = []
    agent = train_ppo(size=4, steps=150_000, progress=lambda row, total: rows.append(row))
    assert rows[0]["success"] < 0.2 < 0.9 < rows[-1]["success"]
    assert (rows[0]["entropy"], rows[0]["steps"]) == (pytest.approx(np.log(3), 0.02), 2048)
    assert rows[-1]["entropy"] < 0.5
    assert all(0 <= row["approx_kl"] < 0.1 for row in rows)
    assert compare(agent, size=4, seeds="validation")[0]["mean_efficiency"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("memory", "task"),
    [
        ("gru", {}),
        ("none", {"observation": "crumbs", "reward": "shaped"}),
        ("lstm", {"observation": "view", "reward": "sparse"}),
        # Its first successes are luck, and the processor's rounding decides how soon they come.
        ("gru", {"observation": ["map", "sensors"], "reward": "goal", "steps": 400_000}),
        ("none", {"observation": "pose", "reward": "steps", "size": None, "maze": generate(3, 1)}),
    ],
)
def test_it_learns_with_any_memory_observation_and_reward(memory, task):
    run = train_ppo(config=SMALL | {"memory": memory}, **{"size": 4, "steps": 200_000} | task)
    assert run.history[-1]["validation_efficiency"] > 0.9


@pytest.mark.parametrize("memory", MEMORIES)
def test_the_agent_plays_what_the_network_in_training_would(memory):
    network, observations = random_network(memory), torch.rand(40, 5, 8) * 4 - 2
    logits = network(observations, torch.zeros(40, 5), network.zero_state(5))[0][:3]
    network.outputs.bias[:3] -= (means := logits.mean((1, 2)))  # so that every action is played
    expected = (logits - means[:, None, None]).argmax(0)
    agent, state = LstmAgent(network.arrays(), {"panda_maze": {"memory": memory}}), None
    assert len(expected.unique()) == 3
    for seen, actions in zip(observations.numpy(), expected.tolist(), strict=True):
        played, state = agent.predict(seen, state)
        assert played.tolist() == actions


@pytest.mark.parametrize("memory", MEMORIES[:2])
@pytest.mark.parametrize("bfloat16", PRECISIONS)
def test_nothing_of_an_episode_reaches_the_next(memory, bfloat16):
    network, observations, dones = random_network(memory), torch.rand(20, 5, 8), torch.zeros(20, 5)
    dones[9], zeros = 1, network.zero_state(5)
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        whole = network(observations, dones, zeros)[0]
        alone = network(observations.roll(10, 0), dones.roll(10, 0), zeros)[0][:, :10]
    np.testing.assert_allclose(whole[:, 10:], alone, atol=1e-5)


@pytest.mark.parametrize("reward", ["efficiency", "shaped", "sparse", "goal", "steps"])
def test_a_truncation_is_bootstrapped_unless_the_time_limit_is_part_of_the_score(
    reward, monkeypatch
):
    monkeypatch.setattr(torch_cpu, "has_bfloat16", lambda: False)
    task = Task.of({"reward": reward, "max_steps": 3})
    ppo = PPO(Config(n_envs=6, n_steps=4, gamma=0.5), task, seed=1)
    first_mazes = ppo.envs.episodes()["maze_seed"]
    with torch.no_grad():
        ppo.network.outputs.weight.normal_()
        batch, _ = ppo._collect_rollout()
        last_values = ppo.network(batch.obs, torch.zeros(4, 6), ppo.network.zero_state(6))[0][3, 3]
    envs = gym.make_vec("PandaMaze-v0", 6, **task.options())
    envs.reset(seed=first_mazes)
    rewards = [envs.step(actions.numpy())[1] for actions in batch.actions[:3]][-1]
    expected = rewards * (2 / 3 if reward == "steps" else 1)
    expected += 0.5 * last_values.numpy() * (reward in ("goal", "steps"))
    assert batch.dones[3].all()
    np.testing.assert_allclose(batch.returns[2], expected, atol=1e-5)


def test_actions_are_sampled_from_the_softmax():
    logits = np.log([[0.2], [0.3], [0.5]]).repeat(1000, 1) + 500
    actions = recurrent_ppo._sampled(logits, (np.arange(1000) + 0.5) / 1000)
    assert np.bincount(actions).tolist() == [200, 300, 500]


def test_advantages_are_the_discounted_errors_up_to_an_episodes_end():
    rewards, values = torch.tensor([[1.0], [2], [4]]), torch.tensor([[0.5], [0.25], [8], [16]])
    next_dones = torch.tensor([[False], [True], [False]])
    gamma, gae_lambda = Config.gamma, Config.gae_lambda
    expected = [0.5 + gamma * 0.25 + gamma * gae_lambda * 1.75, 1.75, gamma * 16 - 4]
    found = recurrent_ppo._gae(rewards, values, next_dones, Config())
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
    assert "65536/65536" in err
    assert "was trained on the layout of 1 of the 1 mazes" in cli("compare", out, *mazes)[2]


def test_its_training_seeds_are_known_to_compare():
    agent = train_ppo(steps=1, size=6, train_seeds="1-10")
    with pytest.warns(UserWarning, match="on the layout of 5 of the 15"):
        table = compare(agent, size=6, seeds="6-20", gap=True)
    assert table[0]["train"]["episodes"] == 10


@pytest.mark.parametrize(
    ("settings", "task"),
    [
        ({}, {}),
        ({"memory": "gru", "n_epochs": 2}, {"size": 3, "reward": "goal", "max_visits": None}),
        ({"memory": "none"}, {"mazes": [ROOM, {"size": 4}], "observation": ["crumbs", "map"]}),
        slow({}, {"maze": ROOM, "observation": "view"}),
        slow(
            {"n_envs": 1024, "batch_size": 4096}, {"size": 4}
        ),  # whose next mazes are carved ahead
        slow({"n_envs": 1, "n_steps": 1}, {"size": 4, "train_seeds": "1-9"}),
    ],
)
@pytest.mark.parametrize("bfloat16", PRECISIONS)
def test_a_run_in_parts_equals_one_left_alone(settings, task, bfloat16, tmp_path, monkeypatch):
    monkeypatch.setattr(torch_cpu, "has_bfloat16", lambda: bfloat16)
    monkeypatch.setattr("panda_env.agents.runs.validation.VALIDATION_SEEDS", range(700, 730))
    monkeypatch.setattr("panda_env.agents.runs.folder.RunWriter.finish", lambda self: self.save())
    config = TINY | {"validate_every": 4} | settings
    options = {"steps": 9 * config["n_envs"] * config["n_steps"], "config": config, **task}
    whole = train_ppo(tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train_ppo(parts := tmp_path / "parts", progress=interrupting_at(2), **options)
    baselines.train_ppo(parts, resume=True, on_iteration=lambda it: it.row["iteration"] == 3)
    train_ppo(parts, resume=True, on_iteration=lambda it: it.row["iteration"] == 7, **options)
    assert timeless(baselines.train_ppo(parts, resume=True).history) == timeless(whole.history)
    assert results(parts) == results(tmp_path / "whole")


@pytest.mark.slow
@posix
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_killed_run_resumes_to_the_same_weights(stop, tmp_path):
    options = [f"--set={key}={value}" for key, value in SMALL.items()]
    command = [*COMMAND, "train-ppo", "--out", cut := tmp_path / "cut", "--size=3", "--steps=400k"]

    def stored_iterations():
        path = cut / "checkpoint.json"
        return path.exists() and len(json.loads(path.read_text())["history"])

    pipes = {"stderr": subprocess.PIPE, "preexec_fn": heed_ctrl_c}
    with subprocess.Popen([*command, *options], **pipes) as run:
        while stored_iterations() < 2:
            assert run.poll() is None
            time.sleep(0.05)
        run.send_signal(getattr(signal, stop))
        said = run.communicate()[1].decode()
    assert ("--resume continues" in said, "Traceback" in said) == (stop == "SIGINT", False)
    assert stored_iterations() < 400_000 / 2048
    baselines.train_ppo(cut, resume=True)
    train_ppo(tmp_path / "whole", size=3, steps=400_000)
    assert results(cut) == results(tmp_path / "whole")


@pytest.fixture
def scores(monkeypatch):
    """The efficiencies that the validations to come will find."""
    waiting = []

    def validate(agent, task):
        return ppo_trainer.Validation(1.0, 1.0, waiting.pop(0)), 1

    monkeypatch.setattr(ppo_trainer, "validate", validate)
    return waiting


@pytest.mark.parametrize(("chooses", "kept"), [(None, 3), (False, 6)])
def test_the_champion_is_the_best_that_was_validated(chooses, kept, scores):
    scores += [0.2, 0.5, 0.3, 0.4]
    seen, config = [], TINY | {"validate_every": 2}
    options = {"choose_on_validation": chooses, "on_iteration": seen.append}
    run = train_ppo(size=5, steps=6 * 192, config=config, **options)
    expected = [0.2, 0.2, 0.5, 0.5] + ([0.5, 0.5] if chooses is None else [0.3, 0.4])
    assert [row["validation_efficiency"] for row in run.history] == expected
    assert [each.row for each in seen] == run.history
    np.testing.assert_equal(run.arrays(), seen[kept - 1].agent.arrays())
    ours = run.metadata["panda_maze"]
    assert (ours["steps"], len(ours["chosen_on"])) == (kept * 192, chooses is None)


@pytest.mark.parametrize("name", ["part.npz", "run"])
@pytest.mark.parametrize("by_ctrl_c", [True, False])
def test_a_stop_keeps_what_was_learnt(name, by_ctrl_c, scores, tmp_path):
    scores += [0.1, 0.9]
    options = {"progress": interrupting_at(3)} if by_ctrl_c else {}
    options |= {"on_iteration": lambda iteration: iteration.row["iteration"] == 3}
    with pytest.raises(KeyboardInterrupt) if by_ctrl_c else nullcontext():
        train_ppo(tmp_path / name, config=TINY | {"validate_every": 99}, **options)
    (path,) = tmp_path.rglob("*.npz")
    assert LstmAgent.load(path).metadata["panda_maze"]["steps"] == 3 * 192
    for history in tmp_path.rglob("history.csv"):
        assert history.read_text().splitlines()[-1].split(",")[-3] == "0.9"


@posix
@pytest.mark.parametrize("name", ["part.npz", "run"])
def test_a_full_disk_leaves_the_name_free(name, tmp_path):
    with files_limited_to(300), pytest.raises(OSError, match=name):
        train_ppo(tmp_path / name, size=3, steps=1, config=TINY)
    assert not any(tmp_path.iterdir())


def test_a_ctrl_c_before_anything_was_learnt_leaves_no_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(PPO, "learn", lambda *_: interrupting_at(0)({"iteration": 0}, 0))
    with pytest.raises(KeyboardInterrupt):
        train_ppo(tmp_path / "none.npz")
    assert not any(tmp_path.iterdir())


def test_two_runs_never_share_a_file(tmp_path):
    def overtake(iteration):
        (tmp_path / "same.npz").write_text("the other run's")

    with pytest.raises(InputError, match="exists already"):
        train_ppo(tmp_path / "same.npz", size=3, steps=1, on_iteration=overtake)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the other run's"]


@pytest.mark.parametrize("key", sorted(Config.__annotations__.keys() - {"validate_every"}))
def test_every_setting_bears_on_the_weights(key):
    kind = "accel" if key in _CURRICULA["accel"] else None

    def trained(**settings):
        config = Config(**TINY | {"learning_rate": 0.05} | settings)
        task = Task.of(
            {"size": 3, "max_steps": 3 if kind else None, "ends": "random" if kind else None}
        )
        ppo = PPO(config, task, 1, curriculum=kind)
        for iteration in range(2):
            ppo.learn(iteration + 3, 5)
        return ppo.network.arrays()["actions_weight"].tobytes()

    others = {
        "memory": "gru",
        "n_epochs": 2,
        "clip_range": 1e-4,
        "max_grad_norm": 1e-3,
        "warm_up": 50,
        "level_score": "max_mc",
        "level_buffer_size": 3,
    }
    usual = getattr(Config(**TINY), key)
    assert trained(**{key: others.get(key) or type(usual)(usual / 2)}) != trained()


def test_settings_are_read_as_people_type_them_and_are_documented(cli, tmp_path):
    typed = "Learning-Rate = 1e-3", "memory=GRU", "n_envs=1e1", "n_steps=4.0", "hidden_size=8"
    flags = itertools.chain(*(("--set", each) for each in typed))
    assert cli("train-ppo", "--out", tmp_path, "--size", 3, "--steps", 1, *flags)[0] == 0
    stored = json.loads((tmp_path / "checkpoint.json").read_text())["settings"]["config"]
    assert Config(**stored) == Config(0.001, memory="gru", n_envs=10, n_steps=4, hidden_size=8)
    page = (ROOT / "docs/ppo.md").read_text(encoding="utf-8")
    assert [key for key in stored if f"`{key}`" not in page] == []


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    """A run that observes more than the sensors."""
    task = {"size": (3, 4), "observation": ["view", "pose"], "view_size": 3, "see_through": False}
    train_ppo(folder := tmp_path_factory.mktemp("ppo"), steps=2000, config=TINY, **task)
    return folder, task


@pytest.mark.filterwarnings("ignore:.*on the layout of")
def test_weights_bring_their_observation_and_play_without_torch(viewer):
    code = f"""
import sys
from panda_env.baselines import compare
row = compare({str(viewer[0])!r}, size=(3, 4), seeds="validation")[0]
print(row["mean_fitness"], "torch" in sys.modules)
"""
    champion, task = viewer[0] / "champion.npz", viewer[1]
    rows = compare([champion, Model(champion, wrapper=lambda env: env)], seeds="validation", **task)
    assert {run_python(code)} == {f"{row['mean_fitness']} False" for row in rows}
    assert len(compare(champion, size=2, seeds="1-3").episodes) == 3
    with pytest.raises(InputError, match="up to 3 × 4, and cannot play one of 10 × 10"):
        compare(champion)
    for change in ({"see_through": True}, {"size": (4, 3)}, {"observation": "view"}):
        with pytest.raises(InputError, match=r"see_through=False, max_size=\(3, 4\)$"):
            make_agent(champion, gym.make("PandaMaze-v0", **task | change))
    with pytest.raises(InputError, match=r"shape \(8,\): make its environment with"):
        make_agent(champion).act(np.zeros(8))


def test_predict_finds_the_starts_of_episodes_in_an_observation_without_sensors(viewer):
    envs = gym.make_vec("PandaMaze-v0", 1, max_steps=4, **viewer[1])
    agent, single = (make_agent(viewer[0] / "champion.npz", env) for env in (envs, None))
    observations, state, dones, was_over = envs.reset(seed=1)[0], None, [False], False
    for _ in range(30):
        actions, state = agent.predict(observations, state, dones)
        single.reset() if was_over else None
        single.act({name: part[0] for name, part in observations.items()})
        if not (was_over := dones[0]):
            np.testing.assert_array_equal(state.policy._state, single._single._state)
        observations, _, terminated, truncated, _ = envs.step(actions)
        dones = terminated | truncated


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"config": {"gamma": 0.9}}, r"its gamma is 0\.995, not 0\.9"),
        ({"seed": 2}, "its seed is 1, not 2"),
        ({"reward": "goal"}, "its reward is efficiency, not goal"),
        ({"train_seeds": "1-5"}, "its train_seeds is endless, not 1-5"),
        ({"resume": False}, "already holds a run"),
    ],
)
def test_a_run_resumes_only_with_its_own_settings(options, cause, viewer):
    with pytest.raises(InputError, match=cause):
        baselines.train_ppo(viewer[0], **{"resume": True} | options)


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.pop("tensors"),
        lambda state: state["tensors"].pop("state.1"),
        lambda state: state["tensors"]["head.bias"].update(shape=[2, 4]),
        lambda state: state["tensors"]["head.bias"].update(float32="AAAA"),
        lambda state: state["champion"]["arrays"].pop("head_bias"),
        lambda state: state["random"].__setitem__(0, "-1"),
        lambda state: state["episodes"]["actions"].pop(),
        lambda state: state["episodes"]["actions"].__setitem__(0, "L" * 99),
        lambda state: state["episodes"]["maze_seed"].pop(),
        lambda state: state["settings"]["config"].pop("gamma"),
        lambda state: state.update(next_validation=1),
    ],
)
def test_a_damaged_checkpoint_is_named(damage, viewer, tmp_path):
    damage(state := json.loads((viewer[0] / "checkpoint.json").read_text()))
    (tmp_path / "checkpoint.json").write_text(json.dumps(state))
    with pytest.raises(InputError, match=r"checkpoint\.json"):
        baselines.train_ppo(tmp_path, resume=True)


def test_a_run_that_diverges_says_so(monkeypatch):
    def poison(iteration):
        iteration.network.head.bias.data[0] = np.nan

    with pytest.raises(InputError, match="diverged in iteration 2"):
        train_ppo(size=3, config=TINY, on_iteration=poison)


@pytest.mark.parametrize("memory", MEMORIES)
def test_the_layers_of_other_devices_train_as_the_kernels_do(memory, monkeypatch):
    monkeypatch.setattr(torch_cpu, "has_bfloat16", lambda: False)
    options = {"size": 3, "steps": 1, "config": TINY | {"memory": memory}}
    expected = train_ppo(**options).arrays()
    monkeypatch.setattr(torch_cpu, "_uses_kernels", lambda tensor: False)
    for name, found in train_ppo(**options).arrays().items():
        np.testing.assert_allclose(found, expected[name], atol=2e-5)


@pytest.mark.slow
def test_no_tensor_is_left_on_the_wrong_device(tmp_path):
    """PyTorch's lazy device runs on the CPU, yet refuses the CPU's tensors. It has no LSTM."""
    settings = TINY | {"memory": "none", "n_epochs": 2, "n_steps": 4}
    code = f"""
import torch._lazy.ts_backend as backend
from panda_env.baselines import train_ppo
backend.init()
train_ppo("run", size=3, steps=1, device="lazy", reward="goal", max_steps=3, config={settings})
print(len(train_ppo("run", resume=True, steps=97).history))
"""
    assert run_python(code, cwd=tmp_path) == "2"
    assert (
        len(baselines.train_ppo(tmp_path / "run", resume=True, device="cpu", steps=200).history)
        == 3
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"train_seeds": "test"}, "^maze 1,000,001 is a test maze"),
        ({"weights": [1, 2]}, "need `mazes` to weigh"),
        ({"mazes": [{}, {"maze_seeds": [1, 1_000_007]}]}, r"mazes\[1\]: maze 1,000,007 is a test"),
        ({"mazes": [{}, generate(10, 1_000_002, generator="wilson")]}, "1,000,002 is a test maze"),
        ({"maze": "spiral", "train_seeds": "1-5"}, "train_seeds cannot apply"),
        ({"observation": ["view", "pixels"]}, "every observation but the pixels"),
        (
            {"config": {"learningrate": 1}},
            "unknown setting of PPO: 'learningrate'; is it learning_rate",
        ),
        ({"config": {"lr": 1}}, "'lr'; choose from learning_rate, "),
        ({"config": {"gamma": 1.5}}, "gamma must be a number from 0 to 1, not 1.5"),
        ({"config": {"gamma": "nan"}}, "gamma must be"),
        ({"config": {"clip_range": 0}}, "clip_range must be a number above 0"),
        ({"config": {"n_envs": 2.5}}, "n_envs must be a whole number from 1"),
        ({"config": {"n_epochs": True}}, "n_epochs must be"),
        ({"config": {"memory": "rnn"}}, "memory must be one of"),
        ({"config": "mine.cfg"}, "maps settings to values"),
        ({"config": {}, "size": 100, "observation": "grid"}, "a rollout would take .* n_envs"),
        ({"device": "abacus", "out": "run"}, "PyTorch cannot use"),
        ({"on_iteration": 5}, "must be a function"),
        ({"out": "new.npz", "resume": True}, "`resume` needs a folder"),
        ({"size": 400}, "up to 100,000 cells"),
        ({"steps": 0}, "`steps` must be"),
        ({"seed": -1}, "seed must be"),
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
            "panda_env.baselines.experiments.ppo_settings.find_spec", lambda _: None
        )
    else:
        monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1"))
    with pytest.raises(InputError, match="with the ppo extra"):
        train_ppo(steps=1)


def test_endless_small_mazes_are_said_to_hold_the_test_mazes(tmp_path):
    train_ppo(path := tmp_path / "a.npz", size=3, steps=8000, choose_on_validation=False)
    with pytest.warns(UserWarning, match="on the layout of about 1,000 of the 1,000 mazes"):
        compare(path, size=3)
    assert compare(train_ppo(size=10, steps=1), seeds="1000001-1000020").warnings == []


def test_a_seed_with_the_walls_of_a_test_maze_is_refused():
    with pytest.raises(InputError, match="the walls of maze 1,000,001"):
        train_ppo(size=10, train_seeds=[4294967297000001], steps=1)
