import json
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time

import gymnasium as gym
import neat
import pytest
from support import (
    COMMAND,
    ROOT,
    heed_ctrl_c,
    play_episode,
    run_python,
    slow,
    timeless,
    timeless_bytes,
)

from panda_env import generate
from panda_env.agents import NeatAgent, make_agent, train
from panda_env.agents.neat.training import checkpoint
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.agents.neat.training.stored_run import read_replays, read_run
from panda_env.baselines import compare

SMALL = {"size": 5, "population": 20}
RESULTS = ("champion.json", "history.csv", "checkpoint.json", "replays.jsonl")


def results(folder):
    return {name: timeless_bytes(folder / name) for name in RESULTS if (folder / name).exists()}


def config_file(folder, text):
    (folder / "my.cfg").write_text(text)
    return folder / "my.cfg"


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("preset", [slow("classic"), "best"])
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


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("stop", "threads"), [("SIGKILL", "1"), ("SIGINT", "3")])
def test_a_killed_run_resumes_to_the_same_bytes_on_any_number_of_threads(stop, threads, tmp_path):
    train(tmp_path / "whole", generations=300, replays=True, seed=0, **SMALL)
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
    train(history.parent, generations=300, resume=True)
    assert results(history.parent) == results(tmp_path / "whole")


def test_training_neither_reads_nor_moves_the_callers_random_state():
    random.seed(1)
    before = random.getstate()
    quiet = train(generations=5, **SMALL)
    assert random.getstate() == before
    noisy = train(generations=5, progress=lambda row, total: random.random(), **SMALL)
    other = train(generations=5, seed=2, **SMALL)
    assert timeless(quiet.history) == timeless(noisy.history) != timeless(other.history)


def test_a_thread_that_draws_from_random_does_not_disturb_a_run():
    quiet, stop = train(generations=5, **SMALL), threading.Event()

    def draw():
        while not stop.wait(1e-5):
            random.random()

    (thread := threading.Thread(target=draw)).start()
    try:
        assert timeless(train(generations=5, **SMALL).history) == timeless(quiet.history)
    finally:
        stop.set()
        thread.join()


def test_replays_change_nothing_and_hold_the_champions_episodes(small_run):
    plain, champion = (
        train(preset="classic", generations=8, **SMALL),
        NeatAgent.load(small_run / "champion.json"),
    )
    assert plain.champion.to_dict() == champion.to_dict()
    replays = read_replays(small_run, 8)
    best, games = replays.generations[champion.metadata["panda_maze"]["generation"] - 1]
    env = gym.make("PandaMaze-v0", size=5)
    assert (replays.maze_seeds, len(games)) == ([1, 2, 3], 20)
    assert games[best] == [play_episode(env, champion, seed)[0] for seed in (1, 2, 3)]


def test_the_files_of_a_run_say_what_it_did(small_run):
    reports = "fitness.png", "network.png", "species.png", "curves.png", ".panda-maze"
    assert {path.name for path in small_run.iterdir()} == {*RESULTS, *reports}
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


def twins_of(seed):
    """The smaller seeds with the same maze. Python seeds `s + (s - 1) * 2**32` like `s`."""
    maze = generate(seed=seed)
    return [half for half in {seed % 2**32, (seed >> 32) + 1} if generate(seed=half) == maze]


@pytest.mark.parametrize("seed", [0, 1, 999_999, 2**53 - 1])
def test_endless_mazes_never_repeat_a_named_one(seed):
    seeds = Settings.new(Options(seed=seed)).training_seeds()
    uppers = range(seeds[0] >> 32, (seeds[-1] >> 32) + 1)
    repeats = [(upper << 32) + upper + 1 for upper in uppers]
    assert all(map(twins_of, repeats))  # the danger is real, and lies just here
    assert not any(repeat in seeds for repeat in repeats)
    assert not any(twins_of(each) for each in (*seeds[:20], *seeds[-20:]))
    other = Settings.new(Options(seed=seed ^ 1)).training_seeds()
    assert other[-1] < seeds[0] or seeds[-1] < other[0]


@pytest.mark.slow
def test_the_default_recipe_only_gains_in_efficiency_and_stops_at_its_goal():
    history = train().history
    efficiencies = [row["validation_efficiency"] for row in history]
    assert efficiencies == sorted(efficiencies)
    assert history[-1]["validation_success"] >= 0.999
    assert history[-1]["validation_ratio"] <= 1.06
    assert len(history) < 3000


@pytest.mark.slow
@pytest.mark.parametrize("first", [True, False])
def test_a_goal_outranks_efficiency_only_when_asked(first, tmp_path):
    text = "[PandaMaze]\nefficiency_power = 12\ngoal_success = 0.84\ngoal_ratio = 1.026\n"
    config = config_file(tmp_path, f"{text}efficiency_first = {first}")
    efficiencies = [
        row["validation_efficiency"] for row in train(config=config, generations=150).history
    ]
    assert (efficiencies == sorted(efficiencies)) == first


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="its sum() rounds in another way")
@pytest.mark.parametrize("name", ["neat", "neat-sure"])
def test_the_documented_command_remakes_a_shipped_champion(name, cli, tmp_path, monkeypatch):
    page = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    options = re.search(rf"\| `{name}` \| `panda-maze train --out \S+ (.*)`", page)[1]
    monkeypatch.chdir(ROOT)
    assert cli("train", "--out", tmp_path, *options.split())[0] == 0
    assert NeatAgent.load(tmp_path / "champion.json").to_dict() == make_agent(name).to_dict()


def test_resuming_takes_the_generations_of_a_config_unless_they_are_named(small_run, tmp_path):
    folder = shutil.copytree(small_run, tmp_path / "run")
    config = config_file(tmp_path, "[PandaMaze]\ngenerations = 12")
    assert len(train(folder, resume=True, config=config, generations=10).history) == 10
    assert len(train(folder, resume=True, config=config).history) == 12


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
            run.champion.network.recurrent,
        ) == expected


@pytest.mark.parametrize("key", ["activation_default", "activation_options"])
def test_one_key_is_enough_to_change_the_activation(key, tmp_path):
    run = train(
        config=config_file(tmp_path, f"[DefaultGenome]\n{key} = tanh"), generations=1, **SMALL
    )
    assert {node.activation for node in run.champion.network.nodes} == {"tanh"}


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
        ("[NEAT]\nreset_on_extinction = maybe", "reset_on_extinction must be True or False"),
        ("[NEAT]\nfitness_criterion = 5%", "fitness_criterion '5%'"),
        ("[DefaultGenome]\ninitial_connection = dense", "initial_connection 'dense'"),
        ("[DefaultGenome]\ninitial_connection = partial", "needs a fraction"),
        ("[DefaultGenome]\ninitial_connection = partial 2", "between 0.0 and 1.0"),
        ("[DefaultGenome]\nnum_hidden = -1", "num_hidden"),
        ("[DefaultGenome]\nnum_hidden = 1000000", "over the limit"),
        ("[DefaultGenome]\nweight_init_mean = nan", "weight_init_mean must be a finite"),
        ("[DefaultReproduction]\nelite = 1", "elite"),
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
        lambda state: state.update(version=4),
        lambda state: state["random"][1].pop(),
        lambda state: state["population"]["genomes"].pop(),
        lambda state: state["population"]["genomes"][0]["nodes"].clear(),
        lambda state: state["settings"]["config"].pop("PandaMaze"),
        lambda state: state["history"][0].pop(),
        lambda state: state["history"][-1].__setitem__(-2, None),
        lambda state: state["species"].pop(),
        lambda state: state["settings"]["config"]["NEAT"].pop("pop_size"),
        lambda state: state["settings"]["task"].update(colour=1),
        lambda state: state["champion"]["metadata"]["panda_maze"].update(generation=99),
        lambda state: state["champion"]["metadata"]["panda_maze"].update(trained_on=[1]),
        lambda state: state["population"].update(next_node=0),
        lambda state: state["population"].update(last_innovation=2**70),
        lambda state: state["population"]["species"][0].update(representative=-1),
        lambda state: state["population"]["genomes"][0]["nodes"].reverse(),
        lambda state: state["population"]["genomes"][0]["links"].append([99_999, 0, 1, 1.0, True]),
        lambda state: (links := state["population"]["genomes"][0]["links"]).append(links[0]),
    ],
)
def test_a_damaged_checkpoint_is_named_and_left_alone(damage, small_run, tmp_path):
    folder = shutil.copytree(small_run, tmp_path / "run")
    damage(state := json.loads((folder / "checkpoint.json").read_text()))
    (folder / "checkpoint.json").write_text(json.dumps(state))
    before = [(folder / name).read_bytes() for name in RESULTS]
    with pytest.raises(ValueError, match=r"checkpoint\.json"):
        train(folder, resume=True, generations=9)
    assert [(folder / name).read_bytes() for name in RESULTS] == before


@pytest.mark.parametrize("error", [KeyError, TypeError, ValueError, AssertionError])
def test_a_bug_is_not_blamed_on_the_users_file(error, small_run, tmp_path, monkeypatch):
    def bug(*arguments):
        raise error("a bug")

    folder = shutil.copytree(small_run, tmp_path / "run")
    for owner, name in ((checkpoint, "Population"), (neat, "Config")):
        monkeypatch.setattr(owner, name, bug)
        with pytest.raises(error) as caught:
            train(folder, resume=True)
        assert caught.type is error


@pytest.mark.parametrize(
    ("number", "line"),
    [
        (0, "[]"),
        (0, '{"version": 1, "task": {"size": "big"}, "maze_seeds": [1]}'),
        (1, '{"best": 0, "games": [[1, 2, 3]]}'),
        (1, '{"best": 1, "games": [["F", "L", "R"]]}'),
        (7, '{"best": 0, "gam'),
    ],
)
def test_damaged_replays_are_named(number, line, small_run, tmp_path):
    path = shutil.copytree(small_run, tmp_path / "run") / "replays.jsonl"
    lines = path.read_text().splitlines()
    lines[number] = line
    path.write_text("\n".join(lines))
    with pytest.raises(ValueError, match=r"replays\.jsonl"):
        read_run(path.parent)


@pytest.mark.slow
def test_training_without_the_compiler_gives_the_same_run(monkeypatch):
    options = {"size": 3, "population": 5, "generations": 3, "train_seeds": "1-9"}
    code = "from panda_env.agents import train\nfrom panda_env.agents.runs import validation\n"
    code += "validation.VALIDATION_SEEDS = range(5)\n"  # a thousand would take long
    code += f"import json; print(json.dumps(train(**{options}).history))"
    monkeypatch.setattr("panda_env.agents.runs.validation.VALIDATION_SEEDS", range(5))
    plain = run_python(code, env={**os.environ, "NUMBA_DISABLE_JIT": "1"})
    assert timeless(json.loads(plain)) == timeless(train(**options).history)
