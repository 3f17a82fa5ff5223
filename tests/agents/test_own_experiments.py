"""A fitness function, a config and a callback of one's own, inside `train`."""

import pickle
import threading

import gymnasium as gym
import numpy as np
import pytest
from support import play_episode, slow, timeless, timeless_bytes

from panda_env import generate
from panda_env.agents import train
from panda_env.baselines import compare, study
from panda_env.engine.reference import Episode

SMALL = {"size": 5, "population": 20, "train_seeds": "1-6"}


def roaming(games):
    return games.visited.sum(axis=1)


def test_episodes_tell_the_cells_visited_and_the_ending():
    seen, task = [], {"size": 5, "ends": "random", "max_steps": 25}
    train(generations=6, on_generation=seen.append, **SMALL | task)
    env, endings = gym.make("PandaMaze-v0", **task), set()
    for generation in seen[::5]:
        games = pickle.loads(pickle.dumps(generation.games))
        success, steps = games.success, games.steps
        assert (success == (games.ending == "out")).all()
        for genome, maze in np.ndindex(steps.shape):
            episode = Episode(generate(5, maze + 1, ends="random"), max_steps=25)
            for letter in play_episode(env, generation.agent(genome), maze + 1)[0]:
                episode.step("FLR".index(letter))
            assert games.visited[genome, maze] == len({pose[:2] for pose in episode.poses})
            assert games.ending[genome, maze] == episode.ending
            endings.add(episode.ending)
    assert endings == {"out", "looped", "timed_out"}


def test_selection_uses_the_fitness_function_and_its_best_is_the_champion():
    seen = []

    def staying(games):
        return -roaming(games)

    options = {"choose_on_validation": False, "generations": 12, **SMALL}
    run = train(fitness=roaming, on_generation=seen.append, **options)
    train(fitness=staying, on_generation=seen.append, **options)
    assert seen[11].games.visited.mean() > 2 * seen[23].games.visited.mean()
    assert seen[3].fitness.tolist() == roaming(seen[3].games).tolist()
    bests = [each.fitness.max() for each in seen[:12]]
    assert run.champion.metadata["panda_maze"]["generation"] == np.argmax(bests) + 1
    with pytest.warns(UserWarning, match="trained on the layout of 6"):
        compare(run.champion, size=5, seeds="1-9")


def test_on_generation_sees_the_population_changes_nothing_and_can_stop_the_run(tmp_path):
    seen = []

    def watch(generation):
        seen.append(generation)
        return generation.row["generation"] == 3

    stopped = train(tmp_path, generations=5, on_generation=watch, **SMALL)
    assert [each.row for each in seen] == stopped.history
    assert (len(seen), (tmp_path / "fitness.png").exists()) == (3, True)
    assert len(set(seen[-1].species)) == seen[-1].row["species"]
    assert seen[-1].genome(-1).fitness == seen[-1].fitness[19]
    resumed, whole = train(tmp_path, resume=True), train(generations=5, **SMALL)
    assert timeless(resumed.history) == timeless(whole.history)


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (lambda games: 1 / 0, ZeroDivisionError, "division"),
        (lambda games: games.steps, ValueError, r"each of the 20 genomes, not the shape \(20, 6\)"),
        slow(lambda games: None, ValueError, "not None"),
        slow(lambda games: [[1], [1, 2]], ValueError, r"not \[\[1\]"),
        (lambda games: [1.0] * 19 + [np.nan], ValueError, "not nan at .19."),
        slow(lambda games: games.fitness.fill(0), ValueError, "read-only"),
    ],
)
def test_a_faulty_function_stops_a_run_that_then_resumes(fault, error, cause, tmp_path):
    faults = [roaming, roaming, fault]

    def mine(games):
        return (faults.pop(0) if faults else roaming)(games)

    with pytest.raises(error, match=cause):
        train(tmp_path, fitness=mine, generations=4, replays=True, **SMALL)
    resumed, whole = (
        train(tmp_path, resume=True, fitness=mine),
        train(fitness=roaming, generations=4, **SMALL),
    )
    assert (timeless(resumed.history), resumed.champion.to_dict()) == (
        timeless(whole.history),
        whole.champion.to_dict(),
    )


def test_a_run_resumes_only_with_the_function_it_was_trained_with(small_run, tmp_path):
    train(tmp_path, fitness=roaming, generations=1, **SMALL)
    with pytest.raises(ValueError, match="trained with the fitness function roaming"):
        train(tmp_path, resume=True)
    with pytest.raises(ValueError, match="its fitness is roaming, not <lambda>"):
        train(tmp_path, resume=True, fitness=lambda games: 0)
    with pytest.raises(ValueError, match="its fitness is None, not roaming"):
        train(small_run, resume=True, fitness=roaming)


@pytest.mark.slow
def test_a_study_carries_functions_to_its_processes(tmp_path):
    options = {
        "fitness": lambda games: games.visited.max(axis=1),
        "on_generation": lambda generation: generation.row["generation"] == 3,
        "config": {"NEAT": {"pop_size": 9}},
        "size": 4,
    }
    expected = {"seed": 1, **train(**options).history[2], "stop_reason": "on_generation"}
    assert timeless(study(tmp_path, runs=1, **options).runs) == timeless([expected])
    lock = threading.Lock()
    with pytest.raises(ValueError, match="must pickle"):
        study(tmp_path / "other", runs=1, fitness=lambda games: lock)


def test_a_config_as_a_dict_is_the_same_as_its_file(tmp_path):
    text = "[NEAT]\npop_size = 9\n[DefaultGenome]\nactivation_options = relu tanh\n"
    text += "feed_forward = False"
    (tmp_path / "my.cfg").write_text(text)
    genome = {"activation_options": ["relu", "tanh"], "feed_forward": False}
    for name, config in (
        ("a", tmp_path / "my.cfg"),
        ("b", {"neat": {"POP_SIZE": 9}, "DefaultGenome": genome}),
    ):
        train(tmp_path / name, config=config, size=4, generations=2)
    assert len({timeless_bytes(tmp_path / name / "checkpoint.json") for name in "ab"}) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"config": {"pop_size": 9}}, "holds sections"),
        ({"config": {"DefaultGenom": {}}}, "is it DefaultGenome"),
        ({"config": {"DefaultGenome": {"conn_ad_prob": 1}}}, "is it conn_add_prob"),
        ({"config": {"NEAT": {"pop size": 1}}}, "unknown key"),
        ({"fitness": "novelty"}, "`fitness` must be a function"),
        ({"choose_on_validation": "no"}, "True or False"),
    ],
)
def test_a_faulty_part_is_refused_before_anything_is_written(options, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_without_choosing_on_validation_those_mazes_decide_nothing(cli, tmp_path, monkeypatch):
    options = "--size", 5, "--population", 20, "--generations", 3
    assert "chosen on those mazes" in cli("train", "--out", tmp_path / "a", *options)[1]
    printed = cli("train", "--out", tmp_path / "b", *options, "--no-choose-on-validation")[1]
    assert "chosen on its training mazes alone." in printed
    champions = []
    for seeds in (range(700, 703), range(800, 900)):
        monkeypatch.setattr("panda_env.agents.runs.validation.VALIDATION_SEEDS", seeds)
        config = {"PandaMaze": {"generations": 100}}
        run = train(choose_on_validation=False, config=config, **SMALL)
        champions.append((run.champion.to_dict(), [row["mean_fitness"] for row in run.history]))
    assert champions[0] == champions[1]
    assert run.champion.metadata["panda_maze"]["chosen_on"] == []
