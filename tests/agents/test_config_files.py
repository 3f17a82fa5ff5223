"""Configs as people type them give the clean one's run, or a message that says where and what."""

import json
import shutil

import pytest
from support import timeless

from panda_env.agents import train
from panda_env.agents.neat.config import all_keys, section_of
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.errors import InputError

SMALL = {"size": 3, "population": 12}
GENOME = "[DefaultGenome]\n"
TWO = f"{GENOME}activation_options = relu tanh\n"


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "my.cfg").write_text(text)
        return tmp_path / "my.cfg"

    return write


@pytest.mark.parametrize(
    ("text", "generations"),
    [
        ("fitness_threshold = 0", 1),
        ("fitness_threshold = 1e6", 4),
        ("fitness_threshold = 0\nno_fitness_termination = True", 4),
    ],
)
def test_a_fitness_threshold_needs_no_other_key(text, generations, config):
    path = config(f"[PandaMaze]\ngenerations = 4\n[NEAT]\n{text}")
    assert len(train(config=path, preset="classic", **SMALL).history) == generations


def test_a_run_that_was_stored_with_its_threshold_off_goes_on_with_its_config(
    config, small_run, tmp_path
):
    folder = shutil.copytree(small_run, tmp_path / "run")
    path = config("[NEAT]\nfitness_threshold = 40")
    assert len(train(folder, resume=True, config=path, generations=9).history) == 9


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (f"{GENOME}activation_options = relu  tanh", TWO),
        (f"{GENOME}activation_options = relu,\ttanh", TWO),
        (f"{GENOME}activation_options = relu\n  tanh", TWO),
        (f"{TWO}activation_default = none", TWO),
        (f"{TWO}activation_default = Random", TWO),
        (f"{GENOME}activation_default = none\naggregation_default = None", GENOME),
        (
            "[ defaultgenome ]\nactivation_options: relu tanh\n  num_hidden = 1",
            f"{TWO}num_hidden=1",
        ),
        (f"{GENOME}initial_connection = partial  .5", f"{GENOME}initial_connection = partial 0.5"),
    ],
)
def test_another_spelling_gives_the_same_run(typed, clean, config):
    if clean == GENOME:  # drawing one of one option still takes a random number
        clean += "activation_default = random\naggregation_default = random"
    one, other = (train(config=config(text), generations=3, **SMALL) for text in (typed, clean))
    assert timeless(one.history) == timeless(other.history)
    assert one.champion.network == other.champion.network


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "[NEAT]\npop_size = 1e3",
            r"my.cfg: in \[NEAT\], pop_size must be a whole number in plain",
        ),
        ("[DefaultStagnation]\nmax_stagnation = 2.5", r"max_stagnation must be a whole.*'2.5'"),
        (f"{GENOME}conn_add_prob = 0,5", r"\[DefaultGenome\], conn_add_prob must be a number"),
        (f"{GENOME}feed_forward = no", "feed_forward must be True or False"),
        ("[DefaultReproduction]\nsurvival_threshold = nan", "survival_threshold must be a finite"),
        ("[NEAT]\nfitness_threshold = nan", "fitness_threshold must be a number"),
        (
            "[NEAT]\nelitism = 1",
            r"my.cfg: elitism belongs in \[DefaultReproduction\], not in \[NEAT",
        ),
        ("[PandaMaze]\npop_size = 9", r"pop_size belongs in \[NEAT\]"),
        ("[NEAT]\ngenerations = 9", r"generations belongs in \[PandaMaze\]"),
        ("[NEAT]\nfitness_criterion = max.", "fitness_criterion 'max.'; choose from max, min"),
        (f"{GENOME}conn_add_prob = 50", "conn_add_prob must be from 0 to 1, not '50'"),
        (f"{GENOME}bias_init_stdev = -1", "bias_init_stdev must be at least 0"),
        ("[PandaMaze]\ngoal_success = 99", "goal_success must be from 0 to 1"),
        ("[PandaMaze]\ngoal_ratio = 0.5", "goal_ratio must be 0 or at least 1"),
        ("[NEAT]\npopsize = 9", "is it pop_size"),
        ("[NEAT]\npop_size = 9\n[neat]\nseed = 2", r"\[NEAT\] twice"),
        (f"{TWO}activation_default = sin", r"one of activation_options \(relu, tanh\), not 'sin'"),
        (f"{GENOME}weight_min_value = 2", "weight_min_value = 2.0 is above weight_max_value = 1.0"),
    ],
)
def test_a_fault_is_named_with_its_place(text, cause, config):
    with pytest.raises(InputError, match=cause):
        train(config=config(text))


@pytest.mark.parametrize("threshold", [0.01, 1, 3])
def test_species_may_have_no_elite_and_no_least_size(threshold, config):
    text = "[DefaultReproduction]\nelitism = 0\nmin_species_size = 0\n"
    path = config(f"{text}[DefaultSpeciesSet]\ncompatibility_threshold = {threshold}")
    trainer = Settings.new(Options.of({"config": path, "preset": "classic", **SMALL})).trainer({})
    for _ in range(40):
        trainer.step()
        assert sum(len(each.members) for each in trainer.population.species) == 12


@pytest.mark.parametrize("value", ["-1", "nan", "1e308", "9" * 30])
def test_no_value_of_any_key_ends_in_a_traceback(value, config):
    refused, like_weights = set(), ("bias_", "response_", "time_constant_")
    for key in (key for key in all_keys() if not key.startswith(like_weights)):
        path = config(f"[{section_of(key)}]\n{key} = {value}")
        try:
            train(config=path, generations=2, train_seeds="1-3", size=2, population=6)
        except InputError:
            refused.add(key)
    assert {"num_inputs", "num_hidden", "feed_forward"} <= refused


@pytest.mark.parametrize("value", ["max.", "", "-2"])
def test_a_bad_value_of_any_key_is_refused_even_if_it_is_unused(value, config):
    overriding = {"seed": 1, "generations": 1, "train_seeds": "1", "recurrent": False, **SMALL}
    signed = ("_init_mean", "_min_value", "_max_value", "fitness_threshold")
    for key in all_keys():
        if value != "-2" or not key.endswith(signed):
            path = config(f"[{section_of(key)}]\n{key} = {value}")
            with pytest.raises(InputError, match=r"my\.cfg"):
                train(config=path, choose_on_validation=False, **overriding)


def test_a_checkpoint_with_values_that_are_now_refused_still_resumes(small_run, tmp_path):
    folder = shutil.copytree(small_run, tmp_path / "run")
    state = json.loads((path := folder / "checkpoint.json").read_text())
    stored = state["settings"]["config"]
    stored["NEAT"]["fitness_criterion"] = "max."
    stored["DefaultGenome"] |= {"conn_add_prob": "50", "bias_replace_rate": "-1"}
    stored["PandaMaze"] |= {"goal_success": "99", "goal_ratio": "0.5"}
    path.write_text(json.dumps(state))
    for generations in (9, 10):
        assert len(train(folder, resume=True, generations=generations).history) == generations


def test_equal_values_in_another_spelling_resume(small_run, tmp_path, config):
    folder = shutil.copytree(small_run, tmp_path / "run")
    text = "[PandaMaze]\nhide_compass = 0\ntrain_seeds = train\n[NEAT]\nreset_on_extinction = yes\n"
    text += f"{GENOME}bias_mutate_power = 0.50\nfeed_forward = true\nenabled_default = on"
    assert len(train(folder, resume=True, config=config(text), generations=9).history) == 9
    with pytest.raises(InputError, match=r"its bias_mutate_power is 0\.5, not 0\.51"):
        train(folder, resume=True, config=config(text.replace("0.50", "0.51")))
