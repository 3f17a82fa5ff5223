import warnings

import gymnasium as gym
import numpy as np
import pytest

pytest.importorskip("stable_baselines3")
pytest.importorskip("sb3_contrib")

from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv, VecVideoRecorder
from support import one_at_a_time, run_python, slow

from panda_env.agents import make_agent
from panda_env.baselines import compare, ppo, record
from panda_env.sb3 import make_vec_env
from panda_env.wrappers import PixelObservation

PANDA = "panda_env:PandaMaze-v0"


def rollout(envs):
    envs.seed(3)
    seen = [envs.reset().tolist()]
    for actions in np.random.default_rng(0).integers(3, size=(60, envs.num_envs)):
        observations, rewards, done, infos = envs.step(actions)
        for info in infos:
            info["terminal_observation"] = list(info.get("terminal_observation", []))
            info["episode"] = info.get("episode", {}).get("l")
        seen.append(
            (observations.tolist(), rewards.astype(np.float32).tolist(), done.tolist(), list(infos))
        )
    envs.close()
    return seen


@pytest.mark.parametrize("wrap", [lambda env: env, PixelObservation])
def test_its_checker_passes_without_warnings(wrap):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(wrap(gym.make(PANDA)))


def test_ppo_trains_from_the_id_alone():
    model = PPO("MlpPolicy", PANDA, n_steps=128, seed=0).learn(256)
    assert model.num_timesteps == 256
    assert len(model.ep_success_buffer) > 5


def test_the_adapter_equals_its_own_vector_environment():
    theirs = env_util.make_vec_env(PANDA, 3, env_kwargs={"max_steps": 15})
    assert rollout(make_vec_env(PANDA, 3, max_steps=15)) == rollout(theirs)


@pytest.mark.parametrize("method", ["fork", slow("spawn")])
def test_subprocesses_work_after_the_parent_used_threads(method):
    large = gym.make_vec(PANDA, 2000)
    large.reset()
    large.step(np.zeros(2000, int))
    envs = env_util.make_vec_env(
        PANDA, 2, vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": method}
    )
    assert rollout(envs) == rollout(make_vec_env(PANDA, 2))


def test_the_adapter_sets_the_task_and_renders():
    envs = make_vec_env(n_envs=2, render_mode="rgb_array")
    envs.env_method("set_task", size=4)
    envs.reset()
    assert [maze.shape for maze in envs.get_attr("maze")] == [(4, 4)] * 2
    assert envs.render().ndim == 3


@pytest.mark.parametrize("name", ["oracle", "flood-fill", "wall-follower", "neat-recurrent"])
@pytest.mark.parametrize(
    "make", [lambda **task: make_vec_env(n_envs=3, **task), lambda **task: gym.make(PANDA, **task)]
)
@pytest.mark.filterwarnings("ignore:.*Monitor")
def test_our_agents_run_in_evaluate_policy(name, make):
    env = make(maze_seeds=[30])
    mean, deviation = evaluate_policy(make_agent(name, env), env, n_eval_episodes=6)
    assert (mean, deviation) == pytest.approx(
        (compare(name, seeds=[30])[0]["mean_fitness"], 0), abs=1e-5
    )


@pytest.mark.parametrize(
    ("algorithm", "policy"),
    [(PPO, "MlpPolicy"), (DQN, "MlpPolicy"), (RecurrentPPO, "MlpLstmPolicy")],
)
def test_a_saved_model_plays_as_the_one_in_memory(algorithm, policy, tmp_path):
    model = algorithm(policy, PANDA, seed=1)
    model.save(path := tmp_path / "model.zip")
    table = compare({"saved": path, "live": model}, seeds=range(8))
    assert [row[1:] for row in table.episodes[:8]] == [row[1:] for row in table.episodes[8:]]
    assert record(path, out=tmp_path / "last.png").path.stat().st_size > 1000


def test_a_model_of_another_task_is_refused(tmp_path):
    PPO("MlpPolicy", "CartPole-v1").save(tmp_path / "pole.zip")
    with pytest.raises(
        ValueError, match=r"plays Discrete\(2\), but the environment has Discrete\(3"
    ):
        make_agent(tmp_path / "pole.zip")


@pytest.mark.slow
@pytest.mark.parametrize("name", ppo.ALGORITHMS)
def test_the_baseline_script_trains_for_its_steps_and_its_models_play_in_batches(name):
    model, mazes = ppo.learn(name, {}, steps=6000), {"seeds": range(10), "size": 3}
    assert model.num_timesteps == 6144
    assert compare(model, **mazes).episodes == one_at_a_time(model, **mazes).episodes


@pytest.mark.parametrize("observation", ["crumbs", "pose", "pixels", ["map", "view"]])
def test_the_adapter_equals_its_own_on_other_observations(observation):
    task = {"observation": observation, "mazes": [{"size": 3}, {"size": 4}], "max_steps": 9}
    ours, theirs = (
        make(PANDA, 3, env_kwargs=task) for make in (make_vec_env, env_util.make_vec_env)
    )
    assert ours.observation_space == theirs.observation_space
    ours.seed(3), theirs.seed(3)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    for actions in np.random.default_rng(0).integers(3, size=(25, 3)):
        results = [envs.step(actions) for envs in (ours, theirs)]
        for *_, infos in results:
            [info.pop("episode", None) for info in infos]
        np.testing.assert_equal(*((seen, done, list(infos)) for seen, _, done, infos in results))


def test_the_adapter_takes_the_keywords_of_its_own_make_vec_env(tmp_path):
    keywords = {"env_kwargs": {"size": 3}, "monitor_kwargs": {"info_keywords": ("is_success",)}}
    for name, more in (("native", {}), ("wrapped", {"wrapper_class": PixelObservation})):
        envs = make_vec_env(n_envs=2, monitor_dir=tmp_path / name, **keywords, **more)
        assert len(envs.observation_space.shape) == (3 if more else 1)
        envs.set_attr("team", "red", indices=[0, 1])
        assert envs.get_attr("team") == ["red"] * 2
        rollout(envs)
        _, columns, *episodes = (tmp_path / name / "0.monitor.csv").read_text().splitlines()
        assert columns == "r,l,t,is_success"
        assert episodes
        assert all(episode.endswith((",True", ",False")) for episode in episodes)


def test_its_video_recorder_films_the_adapter(tmp_path):
    envs = make_vec_env(n_envs=2, size=3)
    envs = VecVideoRecorder(envs, tmp_path, lambda step: step == 0, video_length=3)
    envs.reset()
    for _ in range(5):
        envs.step(np.zeros(2, int))
    envs.close()
    assert next(tmp_path.glob("*.mp4")).stat().st_size > 1000


@pytest.mark.slow
def test_workers_that_import_no_script_know_the_id():
    code = """
from stable_baselines3.common.vec_env import SubprocVecEnv
from panda_env.sb3 import make_vec_env
envs = make_vec_env(n_envs=2, vec_env_cls=SubprocVecEnv, size=3)
print(envs.reset().shape)
envs.close()
"""
    assert run_python(code) == "(2, 8)"
