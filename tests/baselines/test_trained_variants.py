"""Both learners with trials, moves, slip and a task wrapper."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
import variant_wrappers as wrappers
from support import slow, timeless

from panda_env import InputError, generate
from panda_env.agents import make_agent, train
from panda_env.baselines import compare, export_web, record, study, train_ppo

pytestmark = pytest.mark.filterwarnings("ignore:.*on the layout of")

MAZES = [generate(4, seed, generator="wilson") for seed in (1, 2, 3)]
PPO = {"n_envs": 16, "n_steps": 16, "batch_size": 64, "hidden_size": 16, "encoder_size": 15}
TASKS = {
    "trials": {"trials": 2, "observation": "crumbs"},
    "slip": {"slip": 0.2, "trials": 2},
    "moves": {"actions": "moves", "observation": "pose", "slip": 0.1},
    "noise": {"task_wrapper": wrappers.Noisy, "trials": 2, "reward": "steps"},
    "hints": {"task_wrapper": wrappers.Hinted, "reward": "goal"},
}


def learn(algorithm, out, length, **options):
    """For this many generations or iterations."""
    if algorithm == "neat":
        return train(out, generations=length, population=20, **options)
    pytest.importorskip("torch", "2.13")
    config = PPO | {"validate_every": 1} | ({"memory": "places"} if algorithm == "places" else {})

    def stop(iteration):
        return iteration.row["iteration"] == length

    return train_ppo(out, steps=256 * 20, config=config, on_iteration=stop, **options)


@pytest.mark.parametrize(
    ("algorithm", "name"),
    [
        ("neat", "hints"),
        ("places", "slip"),
        *(slow("neat", name) for name in TASKS if name != "hints"),
        *(slow("ppo", name) for name in ("moves", "hints")),
        *(slow("places", name) for name in ("trials", "noise")),
    ],
)
def test_a_run_resumes_exactly_and_its_champion_scores_as_it_was_validated(
    algorithm, name, tmp_path
):
    task = TASKS[name] | {"mazes": MAZES}
    whole = learn(algorithm, tmp_path / "whole", 6, **task)
    learn(algorithm, tmp_path / "parts", 3, **task)
    again = {key: task[key] for key in task if key == "task_wrapper"}
    resumed = learn(algorithm, tmp_path / "parts", 6, resume=True, **again)
    assert timeless(resumed.history) == timeless(whole.history)
    table, last = compare({"run": whole, "file": tmp_path / "parts"}, **task), whole.history[-1]
    assert table["file"]["mean_fitness"] == table["run"]["mean_fitness"]
    assert table["file"]["mean_efficiency"] == pytest.approx(last["validation_efficiency"])
    assert table["file"].get("mean_return") == pytest.approx(last.get("validation_return"))
    assert ("validation_return" in last) == ("task_wrapper" in task)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["neat", "ppo"])
def test_a_learner_maximises_the_return_of_the_wrapper(algorithm, tmp_path):
    task = {"task_wrapper": wrappers.Hinted, "mazes": MAZES, "max_visits": None}
    if algorithm == "neat":
        run = train(tmp_path, generations=16, population=60, **task)
    else:
        pytest.importorskip("torch", "2.13")
        run = train_ppo(tmp_path, steps=256 * 60, config=PPO | {"learning_rate": 0.01}, **task)
    assert run.history[0]["validation_return"] < -10 < run.history[-1]["validation_return"]
    assert "with a mean return of" in str(run)
    env = wrappers.Hinted(gym.make("PandaMaze-v0", maze=MAZES[0]))
    agent, observation = make_agent(tmp_path, env), env.reset()[0]
    assert agent.act(observation) == agent.predict(observation)[0] == observation["hint"]
    with pytest.raises(InputError, match="it needs the `task_wrapper` Hinted"):
        compare(tmp_path, seeds=[1])
    with pytest.raises(InputError, match=r"trained under the wrapper Hinted.*pass that again"):
        learn(algorithm, tmp_path, 99, resume=True)
    with pytest.raises(InputError, match="its task_wrapper is Hinted, not doubled"):
        learn(algorithm, tmp_path, 99, resume=True, task_wrapper=wrappers.doubled)


def test_the_slower_path_plays_what_the_fused_kernel_does():
    def first_games(**wrapper):
        seen, task = [], {"trials": 2, "slip": 0.2, "size": 4, "max_steps": 30}
        config = {"PandaMaze": {"train_seeds": "endless", "mazes_per_generation": 3}}
        train(
            preset="classic",
            generations=1,
            config=config,
            on_generation=seen.append,
            **task,
            **wrapper,
        )
        return seen[0]

    ours, fused = first_games(task_wrapper=wrappers.unchanged), first_games()
    for name in ("success", "steps", "min_actions", "fitness", "position", "visited", "ending"):
        np.testing.assert_equal(getattr(ours.games, name), getattr(fused.games, name))
    assert fused.games.episode_return is None
    np.testing.assert_allclose(ours.fitness, fused.fitness)
    assert ours.agent(0).network == fused.agent(0).network


@pytest.mark.slow
def test_a_network_of_moves_plays_only_those_and_is_drawn(tmp_path):
    task = {"actions": "moves", "maze": MAZES[0]}
    run = train(tmp_path / "run", generations=40, observation="pose", **task)
    assert compare(tmp_path / "run", **task)[0]["mean_efficiency"] == 1
    assert record(run, out=tmp_path / "why.png", show="all", **task).path.exists()
    with pytest.raises(InputError, match='pass `actions="moves"`'):
        compare(run, maze=MAZES[0])
    with pytest.raises(
        InputError, match="its task has actions, and the timelapse and the page show no"
    ):
        export_web(tmp_path / "run", out=tmp_path / "page.html")


def test_the_agent_of_a_place_memory_acts_as_the_network_in_training():
    torch = pytest.importorskip("torch", "2.13")
    from panda_env.agents import LstmAgent
    from panda_env.baselines.experiments.recurrent_ppo import PPO as Algorithm
    from panda_env.baselines.experiments.recurrent_ppo import Config
    from panda_env.engine.task import Task

    ppo = Algorithm(Config(**PPO, memory="places"), Task.of({"size": 4, "trials": 3}), seed=1)
    before = ppo.network.writer.weight.clone()
    ours = ppo.inputs.to_dict() | {"memory": "places"}
    with torch.no_grad():
        ppo.network.encoder.weight[:, 9:] *= 20  # so that the notes decide
        ppo.network.outputs.bias.zero_()
    agent, states, chosen = LstmAgent(ppo.network.arrays(), {"panda_maze": ours}), None, set()
    state, random = ppo.network.zero_state(16), np.random.default_rng(0)
    for _ in range(150):
        rows, dones = ppo.envs.rows.copy(), ppo.envs.dones
        with torch.no_grad():
            logits, state = ppo._forward(rows, dones, state)
        actions, states = agent.predict(rows[:, :9], states)
        assert (actions == logits[:3].argmax(0))[~dones].all()
        chosen |= set(actions.tolist())
        ppo.envs.step(random.choice([0, 0, 1, 2], 16))
    assert len(chosen) > 1
    ppo.learn(0, 10)
    assert not torch.equal(ppo.network.writer.weight, before)


@pytest.mark.slow
def test_a_study_carries_a_wrapper_from_a_file_to_both_learners(cli, tmp_path, monkeypatch):
    pytest.importorskip("torch", "2.13")
    monkeypatch.chdir(tmp_path)
    shutil.copy(wrappers.__file__, "mine.py")
    MAZES[0].save("maze.json")
    task = "--maze", "maze.json", "--task-wrapper", "mine.py:Hinted"
    options = "--vary", "algorithm=neat,ppo", "--steps", 2000, "--set", "n_envs=16"
    status, output, error = cli("study", "--out", "both", "--runs", 1, *task, *options)
    assert status == 0, error
    assert "return" in output
    assert cli("compare", "both/algorithm-neat", "both/algorithm-ppo", *task)[0] == 0
    with pytest.raises(InputError, match="pass that again as `task_wrapper`"):
        study("both", runs=2, resume=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 2, "replays": True}, "`replays` cannot go with `trials`"),
        ({"actions": "moves"}, "needs a panda that turns"),
        ({"actions": "moves", "observation": "pixels"}, "every observation but the pixels"),
        ({"actions": "moves", "observation": "grid", "size": 40}, "choose a smaller observation"),
        (
            {
                "task_wrapper": lambda env: gym.wrappers.TransformAction(
                    env, int, gym.spaces.Box(0, 2)
                )
            },
            "Discrete action space",
        ),
        (
            {
                "task_wrapper": lambda env: gym.wrappers.TransformObservation(
                    env, str, gym.spaces.Text(9)
                )
            },
            "FlattenObservation",
        ),
    ],
)
def test_what_cannot_be_trained_is_refused_before_any_work(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("algorithm", ["neat", "ppo"])
def test_a_wrapper_that_fails_in_training_is_named(algorithm):
    def broken(env):
        return gym.wrappers.TransformReward(env, lambda reward: np.nan)

    with pytest.raises(
        InputError, match=r"`task_wrapper` raised ValueError in step\(\): its reward is nan"
    ):
        learn(algorithm, None, 1, task_wrapper=broken, mazes=MAZES)


def test_a_place_memory_needs_the_sensors():
    with pytest.raises(InputError, match='"places" tells the place from the sensors'):
        learn("places", None, 1, observation="view")
