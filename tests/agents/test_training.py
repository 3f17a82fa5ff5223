import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import time

import gymnasium as gym
import pytest
from support import COMMAND, play_episode

from panda_env import generate
from panda_env.agents import NeatAgent, train
from panda_env.agents.neat.training.run_folder import read_replays
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.baselines import compare

SMALL = {"size": 5, "population": 20}
RESULTS = ("champion.json", "history.csv", "checkpoint.json", "replays.jsonl")


def results(folder):
    return {name: (folder / name).read_bytes() for name in RESULTS if (folder / name).exists()}


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored


def config_file(folder, text):
    (folder / "my.cfg").write_text(text)
    return folder / "my.cfg"


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("preset", ["classic", "best"])
def test_a_run_in_parts_equals_one_in_one_go(preset, recurrent, tmp_path):
    busy = "[PandaMaze]\nrestart_after = 4\n[DefaultGenome]\nnode_add_prob = 0.4\n"
    busy += "[DefaultStagnation]\nmax_stagnation = 2"
    options = {
        **SMALL,
        "preset": preset,
        "recurrent": recurrent,
        "replays": True,
        "config": config_file(tmp_path, busy),
    }
    assert train(tmp_path / "whole", generations=25, **options).history[-1]["attempt"] > 1
    train(tmp_path / "parts", generations=7, **options)
    train(tmp_path / "parts", generations=25, resume=True)
    assert results(tmp_path / "parts") == results(tmp_path / "whole")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("stop", "threads"), [("SIGKILL", "1"), ("SIGINT", "3")])
def test_a_killed_run_resumes_to_the_same_bytes_on_any_number_of_threads(stop, threads, tmp_path):
    train(tmp_path / "whole", generations=150, replays=True, seed=0, **SMALL)
    options = shlex.split("--size 5 --population 20 --replays --seed 0 --generations 9999")
    history = tmp_path / "cut" / "history.csv"
    command, environment = (
        [*COMMAND, "train", "--out", history.parent, *options],
        {**os.environ, "NUMBA_NUM_THREADS": threads},
    )
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c
    ) as child:
        while not history.exists() or history.read_text().count("\n") < 6:
            assert child.poll() is None
            time.sleep(0.005)
        child.send_signal(getattr(signal, stop))
        assert b"Traceback" not in child.communicate()[1]
    train(history.parent, generations=150, resume=True)
    assert results(history.parent) == results(tmp_path / "whole")


def test_training_neither_reads_nor_moves_the_callers_random_state():
    random.seed(1)
    before = random.getstate()
    quiet = train(generations=5, **SMALL)
    assert random.getstate() == before
    noisy = train(generations=5, progress=lambda row, total: random.random(), **SMALL)
    assert quiet.history == noisy.history != train(generations=5, seed=2, **SMALL).history


def test_replays_change_nothing_and_hold_the_champions_games(small_run):
    plain, champion = (
        train(preset="classic", generations=8, **SMALL),
        NeatAgent.load(small_run / "champion.json"),
    )
    assert plain.champion._data() == champion._data()
    replays = read_replays(small_run, 8)
    best, games = replays.generations[champion.metadata["panda_maze"]["generation"] - 1]
    env = gym.make("PandaMaze-v0", size=5)
    assert (replays.maze_seeds, len(games)) == ([1, 2, 3], 20)
    assert games[best] == [play_episode(env, champion, seed)[0] for seed in (1, 2, 3)]


def test_the_files_of_a_run_say_what_it_did(small_run):
    assert {path.name for path in small_run.iterdir()} == {*RESULTS, "fitness.png", "network.png"}
    header, *rows = (
        line.split(",") for line in (small_run / "history.csv").read_text().splitlines()
    )
    assert [row[0] for row in rows] == list("12345678")
    with pytest.warns(UserWarning, match="trained on"):
        training, validation = (
            compare(small_run / "champion.json", seeds=seeds, size=5)[0]
            for seeds in ("train", "validation")
        )
    assert 20 * training["mean_fitness"] == pytest.approx(max(float(row[1]) for row in rows))
    assert validation["success_rate"] == float(rows[-1][header.index("validation_success")])


@pytest.mark.parametrize("seed", [1, 999_999])
def test_endless_mazes_never_repeat_a_named_one(seed):
    assert generate(seed=3) == generate(seed=3 + 2 * 2**32)  # how Python's seeding can collide
    seeds = Settings.new(Options(seed=seed)).training_seeds()
    assert seeds[0] // 2**32 == seeds[-1] // 2**32 < seeds[0] % 2**32 - 1


def test_the_default_recipe_meets_its_goal_and_stops():
    last = train().history[-1]
    assert last["validation_success"] >= 0.84
    assert last["validation_ratio"] <= 1.026
    assert last["generation"] < 3000


def test_options_override_the_config_which_overrides_the_preset(tmp_path):
    text = "\ufeff[neat]\nPOP_SIZE = 30  # few\nseed = 7\n"
    text += "[DefaultGenome]\nfeed_forward = False\n[PandaMaze]\ngenerations = 2"
    for name, options, expected in (
        ("a", {}, (30, 7, 2, True)),
        ("b", {"population": 9, "seed": 0, "generations": 1, "recurrent": False}, (9, 0, 1, False)),
    ):
        run = train(tmp_path / name, config=config_file(tmp_path, text), **options)
        state = json.loads((tmp_path / name / "checkpoint.json").read_text())
        assert (
            len(state["population"]["genomes"]),
            state["settings"]["seed"],
            len(run.history),
            run.champion._network.recurrent,
        ) == expected


def test_a_fitness_threshold_stops_a_run_unless_generations_are_named(tmp_path):
    config = config_file(tmp_path, "[NEAT]\nno_fitness_termination = False\nfitness_threshold = 0")
    assert [
        len(train(config=config, generations=count, **SMALL).history) for count in (None, 3)
    ] == [1, 3]


@pytest.mark.parametrize("key", ["activation_default", "activation_options"])
def test_one_key_is_enough_to_change_the_activation(key, tmp_path):
    run = train(
        config=config_file(tmp_path, f"[DefaultGenome]\n{key} = tanh"), generations=1, **SMALL
    )
    assert {node.activation for node in run.champion._network.nodes} == {"tanh"}


def test_an_extinction_counts_as_a_new_attempt(tmp_path):
    config = config_file(tmp_path, "[DefaultStagnation]\nmax_stagnation = 0")
    history = train(config=config, preset="classic", generations=3, **SMALL).history
    assert [row["attempt"] for row in history] == [1, 2, 3]


def test_more_species_than_the_population_can_hold_do_not_crash(tmp_path):
    config = config_file(tmp_path, "[DefaultSpeciesSet]\ncompatibility_threshold = 0.01")
    assert train(config=config, generations=6, **SMALL).history[0]["species"] == 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[DefaultGenome]\nconn_ad_prob = 1", "is it conn_add_prob"),
        ("[DefaultGenom]\nconn_add_prob = 1", "is it DefaultGenome"),
        ("[DefaultGenome]\nactivation_options = relu mine", "custom activation 'mine'"),
        ("[DefaultGenome]\nnum_inputs = 2", "needs 8 inputs"),
        ("[NEAT]\npop_size = many", "many"),
        ("[PandaMaze]\nweight_step = -1", "weight_step"),
        ("[DefaultStagnation]\nspecies_fitness_func = avg", "species_fitness_func 'avg'"),
        ("[DefaultGenome]\nweight_init_type = flat", "weight_init_type 'flat'"),
        ("pop_size = 3", "no section"),
    ],
)
def test_a_faulty_config_is_refused_before_anything_is_written(text, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path / "run", config=config_file(tmp_path, text))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"train_seeds": "test"}, "test maze"),
        ({"train_seeds": range(10**9)}, "test maze"),
        ({"train_seeds": [1, 1_001_000]}, "test maze"),
        ({"preset": "fast"}, "best, classic"),
        ({"generations": 0}, "generations"),
        ({"population": 2}, "population"),
        ({"seed": -1}, "seed"),
        ({"size": 2000}, "too many"),
        ({"resume": True}, "not a run"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(options, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "already holds a run"),
        ({"resume": True, "seed": 5}, "its seed is 1, not 5"),
        ({"resume": True, "population": 30}, "pop_size is 20"),
    ],
)
def test_a_run_is_never_overwritten(options, cause, small_run):
    before = results(small_run)
    with pytest.raises(ValueError, match=cause):
        train(small_run, **options)
    assert results(small_run) == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.pop("random"),
        lambda state: state.update(version=2),
        lambda state: state["random"][1].pop(),
        lambda state: state["population"]["genomes"].pop(),
        lambda state: state["population"]["genomes"][0]["nodes"].clear(),
        lambda state: state["settings"]["config"].pop("PandaMaze"),
        lambda state: state["history"][0].pop(),
    ],
)
def test_a_damaged_checkpoint_is_named_and_left_alone(damage, small_run, tmp_path):
    folder = shutil.copytree(small_run, tmp_path / "run")
    damage(state := json.loads((folder / "checkpoint.json").read_text()))
    (folder / "checkpoint.json").write_text(json.dumps(state))
    before = results(folder)
    with pytest.raises(ValueError, match=r"checkpoint\.json"):
        train(folder, resume=True, generations=9)
    assert results(folder) == before
