"""A model scores in `compare` what it scores in the pipeline that it was trained in."""

import json
import random
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest

pytest.importorskip("stable_baselines3")
pytest.importorskip("sb3_contrib")

import torch
from gymnasium.wrappers import (
    FrameStackObservation,
    MaxAndSkipObservation,
    NormalizeObservation,
    TimeAwareObservation,
    TimeLimit,
    TransformObservation,
)
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker, TimeFeatureWrapper
from stable_baselines3 import DQN, PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv
from stable_baselines3.common.vec_env import (
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
    VecTransposeImage,
)
from stable_baselines3.dqn.policies import DQNPolicy
from support import one_at_a_time, slow

from panda_env import InputError
from panda_env.agents import Model, make_agent
from panda_env.baselines import compare, record
from panda_env.sb3 import make_vec_env
from panda_env.wrappers import GridObservation

TASK = {"size": 3, "max_visits": 30}
SEEDS = range(100, 124)
pytestmark = pytest.mark.filterwarnings("ignore:.*on the layout of")


def stacked(env):
    return FrameStackObservation(env, 2)


def doubled(env):
    return TransformObservation(env, lambda values: 2 * values, env.observation_space)


def masked(env):
    def masks(env):
        return np.array([not env.maze.walls[(*env.position, env.heading)], True, False])

    return ActionMasker(env, lambda env: masks(env.unwrapped))


class SwapsTurns(gym.Wrapper):
    def step(self, action):
        return self.env.step((0, 2, 1)[action])


class SwapsWalls(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()[:, [1, 0, 2, 3, 4, 5, 6, 7]]

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations[:, [1, 0, 2, 3, 4, 5, 6, 7]], *rest


class OwnPolicy(DQNPolicy):
    pass


def shows_heading(env):
    """Its function closes over the environment."""
    return TransformObservation(env, lambda values: values * (1 + env.unwrapped.heading), None)


def repeated(env):
    if not hasattr(gym.wrappers, "RepeatAction"):
        pytest.skip("this Gymnasium has no RepeatAction")
    return gym.wrappers.RepeatAction(env, 2)


def trained(pipeline=lambda envs: envs, algorithm=PPO, **task):
    """Hardly trained, but with weights so large that any other value changes its actions."""
    envs = pipeline(make_vec_env(n_envs=2, **TASK, **task))
    policy = "MultiInputPolicy" if isinstance(task.get("observation"), list) else "MlpPolicy"
    options = {"n_steps": 32, "n_epochs": 1, "seed": 1}
    if algorithm is RecurrentPPO:
        policy, options["policy_kwargs"] = "MlpLstmPolicy", {"lstm_hidden_size": 8}
    model = algorithm(policy, envs, batch_size=64, **options).learn(64)
    with torch.no_grad():
        for weights in model.policy.parameters():
            weights.normal_(0, 1 if weights.ndim > 1 else 0.1)
    return model


def in_its_own_pipeline(model):
    envs, results = model.get_env(), []
    if normalisation := model.get_vec_normalize_env():
        normalisation.training = False
    for seed in SEEDS:
        envs.unwrapped.set_options({"maze_seed": seed})
        observations, state, done = envs.reset(), None, [False]
        while not done[0]:
            masks = {}
            if isinstance(model, MaskablePPO):
                masks["action_masks"] = np.array(envs.env_method("action_masks"))
            actions, state = model.predict(observations, state, deterministic=True, **masks)
            observations, _, done, infos = envs.step(actions)
        results.append((infos[0]["steps"], infos[0]["fitness"]))
    return results


def scored(policy, play=compare, **arguments):
    return [
        (row.steps, row.fitness) for row in play(policy, seeds=SEEDS, **TASK, **arguments).episodes
    ]


def frozen_statistics(model):
    for env in model.get_env().envs:
        env.set_wrapper_attr("update_running_mean", False)


@pytest.mark.parametrize(
    ("pipeline", "arguments"),
    [
        (lambda envs: VecFrameStack(VecNormalize(envs), 3), {}),
        slow(
            lambda envs: VecNormalize(VecFrameStack(envs, 3)), {"observation": ["crumbs", "view"]}
        ),
        (VecNormalize, {"algorithm": RecurrentPPO}),
        slow(lambda envs: VecFrameStack(envs, 2), {"observation": "pixels"}),
        (lambda envs: envs, {"observation": "view", "view_size": 3, "see_through": False}),
        (VecNormalize, {"wrapper_class": lambda env: stacked(GridObservation(env))}),
        (lambda envs: envs, {"wrapper_class": NormalizeObservation}),
        (lambda envs: envs, {"wrapper_class": masked, "algorithm": MaskablePPO}),
        (lambda envs: envs, {"wrapper_class": repeated}),
        (lambda envs: envs, {"wrapper_class": lambda env: MaxAndSkipObservation(env, 2)}),
        slow(lambda envs: envs, {"wrapper_class": lambda env: MaxAndSkipEnv(env, 2)}),
        (lambda envs: envs, {"wrapper_class": lambda env: TimeFeatureWrapper(env, 36)}),
        (lambda envs: envs, {"wrapper_class": lambda env: TimeLimit(env, 20)}),
        (lambda envs: envs, {"wrapper_class": SwapsTurns}),
        (lambda envs: envs, {"wrapper_class": shows_heading}),
        (lambda envs: VecFrameStack(SwapsWalls(VecNormalize(envs)), 2), {}),
    ],
)
def test_a_live_model_brings_its_pipeline(pipeline, arguments):
    model = trained(pipeline, **arguments)
    batched, single = scored(model), scored(model, one_at_a_time)
    if arguments.get("wrapper_class") is NormalizeObservation:
        frozen_statistics(model)
    assert batched == single == in_its_own_pipeline(model)
    assert len(set(batched)) > 1


@pytest.mark.parametrize(
    "pipeline",
    [
        lambda envs: VecFrameStack(VecNormalize(envs), 3),
        lambda envs: VecNormalize(VecFrameStack(envs, 3)),
    ],
)
def test_a_saved_model_is_refused_until_it_has_its_pipeline(pipeline, tmp_path, cli):
    model, path, statistics = trained(pipeline), tmp_path / "m.zip", tmp_path / "m.pkl"
    model.save(path)
    model.get_vec_normalize_env().save(statistics)
    command = ["compare", path, "--size", 3, "--max-visits", 30, "--seeds", "100-123", "--json"]
    for flag, value in (("--frame-stack", 3), ("--normalize", statistics)):
        status, _, error = cli(*command)
        assert (status, flag in error) == (2, True)
        command += [flag, value]
    own = in_its_own_pipeline(model)
    assert json.loads(cli(*command)[1])[0]["mean_fitness"] == pytest.approx(np.mean(own, 0)[1])
    whole = Model(path, frame_stack=3, normalize=statistics)
    assert scored(whole) == own
    assert record(whole, out=tmp_path / "last.png", **TASK).path.stat().st_size > 1000


@pytest.mark.parametrize(
    ("training", "playing", "advice", "remedy"),
    [
        ({"wrapper_class": doubled}, {}, "`wrapper`", {"wrapper": doubled}),
        ({"wrapper_class": stacked}, {}, "`wrapper`", {"wrapper": f"{__file__}:stacked"}),
        (
            {"wrapper_class": TimeAwareObservation},
            {},
            "`wrapper`",
            {"wrapper": TimeAwareObservation},
        ),
        ({"observation": "crumbs"}, {}, "`observation`", {"observation": "crumbs"}),
        ({"observation": "map"}, {"observation": "grid"}, '"map"', {"observation": "map"}),
    ],
)
def test_other_values_than_in_training_are_refused(training, playing, advice, remedy, tmp_path):
    model = trained(**training)
    model.save(path := tmp_path / "m.zip")
    with pytest.raises(InputError, match=advice):
        scored(path, **playing)
    assert scored(Model(path, **remedy)) == in_its_own_pipeline(model)


@pytest.mark.parametrize(
    ("training", "playing", "advice"),
    [
        (
            {"wrapper_class": lambda env: NormalizeObservation(TimeAwareObservation(env))},
            {"wrapper": TimeAwareObservation},
            "other values",
        ),
        ({"wrapper_class": NormalizeObservation}, {"wrapper": SwapsTurns}, "other values"),
        ({"observation": "map"}, {"wrapper": SwapsTurns, "observation": "grid"}, '"map"'),
    ],
)
def test_a_part_of_the_wrappers_is_not_taken_for_all(training, playing, advice, tmp_path):
    trained(**training).save(path := tmp_path / "m.zip")
    with pytest.raises(InputError, match=advice):
        scored(Model(path, **playing))


def test_wrappers_whose_settings_differ_by_slot_are_refused():
    probabilities = iter([0.01, 0.5])
    model = trained(wrapper_class=lambda env: gym.wrappers.StickyAction(env, next(probabilities)))
    with pytest.raises(InputError, match="have different wrappers"):
        scored(model)


def test_a_live_wrappers_generator_gives_each_maze_other_noise_and_is_left_alone():
    class Noisy(gym.ObservationWrapper):
        firsts: ClassVar = set()

        def __init__(self, env):
            super().__init__(env)
            self.generator = np.random.default_rng(0)

        def observation(self, values):
            noise = self.generator.normal(0, 0.1)
            if self.unwrapped.elapsed_steps == 0:
                self.firsts.add(noise)
            return values + np.float32(noise)

    model = trained(wrapper_class=Noisy)
    generator = model.get_env().envs[0].get_wrapper_attr("generator")
    before = generator.bit_generator.state
    Noisy.firsts.clear()
    assert scored(model) == scored(model, one_at_a_time)
    assert len(Noisy.firsts) >= len(SEEDS)
    assert generator.bit_generator.state == before


def test_normalised_rewards_need_no_statistics_and_raw_values_take_none(tmp_path):
    model = trained(lambda envs: VecNormalize(envs, norm_obs=False))
    model.save(path := tmp_path / "m.zip")
    assert scored(path) == scored(model)
    for normalize, cause in (
        (VecNormalize(make_vec_env()), "not trained on normalised"),
        (path, "not a file that VecNormalize saved"),
    ):
        with pytest.raises(InputError, match=cause):
            scored(Model(path, normalize=normalize))


def test_make_agent_checks_a_bare_environment_and_trusts_a_wrapped_one(tmp_path):
    model = trained(VecNormalize)
    model.save(path := tmp_path / "m.zip")
    with pytest.raises(InputError, match="under VecNormalize"):
        make_agent(path, gym.make("PandaMaze-v0"))
    observations = model.get_env().reset()
    actions, _ = make_agent(path, model.get_env()).predict(observations)
    assert actions.tolist() == model.predict(observations, deterministic=True)[0].tolist()


def test_statistics_that_were_not_saved_are_refused(tmp_path):
    model = trained(VecNormalize)
    model.save(path := tmp_path / "m.zip")
    stepped = VecNormalize(make_vec_env(**TASK))
    stepped.reset(), stepped.step(np.zeros(1, int))
    for env in (gym.make("PandaMaze-v0", **TASK), VecNormalize(make_vec_env(**TASK)), stepped):
        with pytest.raises(InputError, match="the file that VecNormalize saved"):
            scored(PPO.load(path, env=env))
    given = Model(PPO.load(path, env=make_vec_env(**TASK)), normalize=model.get_env())
    assert scored(given) == in_its_own_pipeline(model)
    trained(wrapper_class=NormalizeObservation).save(path)
    with pytest.raises(InputError, match=r"NormalizeObservation of .* is new"):
        scored(Model(path, wrapper=NormalizeObservation))


def test_a_plain_model_that_was_loaded_onto_an_environment_plays_as_before(tmp_path):
    model = trained()
    model.save(path := tmp_path / "m.zip")
    assert scored(PPO.load(path, env=gym.make("PandaMaze-v0"))) == in_its_own_pipeline(model)


def test_a_model_that_trained_with_masks_is_refused_without_them(tmp_path):
    model = trained(algorithm=MaskablePPO, wrapper_class=masked)
    model.save(path := tmp_path / "m.zip")
    with pytest.raises(InputError, match="plays with action masks"):
        scored(path)
    assert scored(Model(path, wrapper=masked)) == in_its_own_pipeline(model)


@pytest.mark.parametrize("wrapper", [SwapsTurns, gym.wrappers.NormalizeReward])
def test_only_harmless_wrappers_may_lie_in_other_processes(wrapper):
    forked = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    model = trained(wrapper_class=wrapper, observation="crumbs", **forked)
    own = in_its_own_pipeline(model)
    for _ in ("open", "closed"):
        if wrapper is SwapsTurns:
            with pytest.raises(InputError, match=r"has SwapsTurns in .* Model\(model, wrapper="):
                scored(model)
        assert scored(Model(model, wrapper=wrapper) if wrapper is SwapsTurns else model) == own
        model.get_env().close()


def test_closed_processes_that_nobody_asked_are_refused():
    forked = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    model = PPO("MlpPolicy", env_util.make_vec_env("PandaMaze-v0", 2, **forked))
    own = scored(model)
    model.get_env().close()
    with pytest.raises(InputError, match="is closed"):
        scored(model)
    assert scored(Model(model, wrapper=lambda env: env)) == own


@pytest.mark.parametrize(
    ("pipeline", "observation", "frames"),
    [
        (lambda envs: VecFrameStack(envs, 2, channels_order="first"), "view", 2),
        slow(lambda envs: VecFrameStack(VecTransposeImage(envs), 2), "pixels", 2),
        (lambda envs: VecNormalize(VecTransposeImage(envs)), "pixels", None),
    ],
)
def test_a_saved_model_finds_the_order_and_the_axes_of_its_stages(
    pipeline, observation, frames, tmp_path
):
    model = trained(pipeline, observation=observation)
    model.save(path := tmp_path / "m.zip")
    stages = {"frame_stack": frames, "normalize": model.get_vec_normalize_env()}
    own = in_its_own_pipeline(model)
    assert scored(Model(path, observation=observation, **stages)) == scored(model) == own


def test_a_dqn_loads_with_its_own_policy_class_and_without_its_buffer(tmp_path):
    model = DQN(OwnPolicy, make_vec_env(observation="pixels", **TASK), buffer_size=8, seed=1)
    model.buffer_size = 10**6  # the default, which is many gigabytes of pictures
    model.save(path := tmp_path / "m.zip")
    assert make_agent(path).model.replay_buffer.observations.nbytes < 10**6
    assert scored(path, observation="pixels") == in_its_own_pipeline(model)


def test_scoring_leaves_the_callers_random_state_alone(tmp_path):
    def draws(between):
        random.seed(5), np.random.seed(5), torch.manual_seed(5)
        between()
        return random.random(), np.random.random(), torch.rand(1).item()

    model = trained(wrapper_class=SwapsTurns)
    model.save(path := tmp_path / "m.zip")
    policies = [path, model, Model(path, sample=True), "random"]
    assert draws(lambda: scored(policies)) == draws(lambda: None)


def test_a_live_model_on_endless_small_mazes_is_said_to_have_met_the_test_mazes():
    with pytest.warns(UserWarning, match="trained on endless mazes, and so on the layout of about"):
        compare(trained(), **TASK, seeds=SEEDS)


@pytest.mark.parametrize("wrapper", [None, SwapsTurns])
def test_a_further_call_of_learn_forgets_no_mazes(wrapper):
    model = trained(wrapper_class=wrapper, max_steps=2).learn(640)
    notes = compare(model, **TASK, seeds=SEEDS).warnings
    assert notes == compare(model.learn(1), **TASK, seeds=SEEDS).warnings != []


@pytest.mark.parametrize("algorithm", [ARS, QRDQN, TRPO, MaskablePPO])
def test_each_algorithm_of_sb3_contrib_loads_and_plays(algorithm, tmp_path):
    options = {"zero_policy": False} if algorithm is ARS else {}
    model = algorithm("MlpPolicy", make_vec_env(**TASK), seed=1, **options)
    model.save(path := tmp_path / "m.zip")
    assert type(make_agent(path).model).__name__ in (algorithm.__name__, "PPO")
    assert scored(path) == scored(model, one_at_a_time)


@pytest.mark.parametrize("algorithm", [PPO, RecurrentPPO])
def test_sampling_is_seeded_by_the_maze(algorithm):
    model = trained(algorithm=algorithm)
    model.policy.action_net.weight.data *= 0.2  # less sure of itself
    sampled = Model(model, sample=True)
    assert scored(sampled) == scored(sampled, one_at_a_time) != scored(model)


def test_what_cannot_apply_is_refused(cli):
    with pytest.raises(InputError, match="no probabilities"):
        compare(Model(DQN("MlpPolicy", make_vec_env(), buffer_size=9), sample=True))
    with pytest.raises(InputError, match="must return the environment"):
        compare(Model("neat", wrapper=lambda env: None))
    assert "need a .zip" in cli("record", "neat", "--out", "a.png", "--sample")[2]
    assert "2 times for 1 .zip" in cli("play", "m.zip", *["--normalize", "a"] * 2)[2]
