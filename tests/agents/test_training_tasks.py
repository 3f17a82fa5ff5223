"""Training with crumbs, on given mazes and on mixes."""

import json
import shutil
from collections import Counter

import gymnasium as gym
import neat
import numpy as np
import pytest
from support import ROOM, TheirNetwork, genome_config, play_episode, slow, timeless, timeless_bytes

from panda_env import TEST_SEEDS, InputError, Maze, generate
from panda_env.agents import Evaluator, NeatAgent, make_agent, train
from panda_env.agents.neat.training.settings import Options, Settings
from panda_env.agents.neat.training.stored_run import read_run
from panda_env.agents.splits import seen_by
from panda_env.baselines import compare, export_web, study, timelapse
from panda_env.mazes.seeds import as_seeds

FEW = {"population": 12, "generations": 4}
OWN = generate((4, 6), 3, "prim", ends="random")
MIX = [{"size": 4, "generator": "wilson", "ends": "random"}, OWN, {"size": 3, "maze_seeds": "1-5"}]


def files(folder):
    names = "champion.json", "history.csv", "checkpoint.json", "replays.jsonl"
    return {name: timeless_bytes(folder / name) for name in names}


def schedule(**task):
    return Settings.new(Options(task=task)).schedule


@pytest.mark.parametrize(
    "task",
    [
        slow({"observation": "crumbs"}),
        slow({"size": 4, "ends": "random", "max_visits": None, "max_steps": 30}),
        slow({"maze": ROOM}),
        {"mazes": MIX, "weights": [3, 1, 0.5], "observation": "crumbs"},
    ],
    ids=["crumbs", "limits", "maze", "mix"],
)
def test_a_run_stores_its_whole_task_and_resumes_exactly(task, tmp_path):
    train(tmp_path / "whole", replays=True, **FEW, **task)
    train(tmp_path / "parts", replays=True, population=12, generations=1, **task)
    train(tmp_path / "parts", resume=True, generations=2, **task)
    train(tmp_path / "parts", resume=True, generations=4)
    assert files(tmp_path / "parts") == files(tmp_path / "whole")
    assert json.loads(files(tmp_path / "whole")["checkpoint.json"])["version"] == 3
    stored = read_run(tmp_path / "whole")
    replays, number = stored.replays, stored.champion.metadata["panda_maze"]["generation"]
    rules = {key: task[key] for key in task.keys() & {"observation", "max_steps", "max_visits"}}
    best, games = replays.generations[number - 1]
    envs = [gym.make("PandaMaze-v0", maze=replays.maze(at), **rules) for at in replays.maze_seeds]
    assert games[best] == [play_episode(env, stored.champion, None)[0] for env in envs]


def test_files_that_hold_nothing_new_stay_at_version_1(small_run):
    held = files(small_run)
    assert json.loads(held["replays.jsonl"].splitlines()[0])["version"] == 1
    assert json.loads(held["champion.json"])["metadata"]["panda_maze"]["version"] == 1


def test_a_run_on_files_goes_on_without_them_and_is_shown(cli, tmp_path):
    (mazes := tmp_path / "mazes").mkdir()
    OWN.save(mazes / "a.json")
    Maze.from_grid(ROOM).save(mazes / "b.txt")
    run = tmp_path / "run"
    options = "--observation", "crumbs", "--population", 12, "--generations", 2, "--replays"
    status, printed, _ = cli("train", "--out", run, "--mazes", mazes, *options)
    assert status == 0
    assert "of the given mazes" in printed
    with pytest.warns(UserWarning, match="trained on the layout of 2 of the 3 mazes"):
        compare(run / "champion.json", mazes=[mazes, generate((4, 6), 4)])
    with pytest.raises(ValueError, match="it has other mazes"):
        train(run, resume=True, mazes=[OWN])
    shutil.rmtree(mazes)
    assert len(train(run, resume=True, generations=3).history) == 3
    assert timelapse(run, out=tmp_path / "film.gif", maze_seed=2, generations=[3]).path.exists()
    with pytest.warns(UserWarning, match="a timelapse shows those"):
        page = export_web(run, out=tmp_path / "page.html").read_text(encoding="utf-8")
    assert '"replays":null' in page


def test_a_mix_is_validated_entry_by_entry_with_its_weights():
    run = train(mazes=MIX[:2], weights=[3, 1], observation="crumbs", population=40, generations=9)
    with pytest.warns(UserWarning, match="on the layout"):
        rows = [
            compare(run.champion, seeds="validation", **MIX[0]),
            compare(run.champion, maze=OWN),
        ]
    for ours, theirs in (("success", "success_rate"), ("efficiency", "mean_efficiency")):
        expected = np.average([row[0][theirs] for row in rows], weights=[3, 1])
        assert 0 < run.history[-1][f"validation_{ours}"] == pytest.approx(expected)


def test_generations_draw_their_mazes_by_weight_and_the_champion_names_what_they_played():
    mixed, played = schedule(mazes=[*MIX, {"size": 7}], weights=[5, 1, 1, 0]), []
    for generation in range(20):
        played += mixed.bank(generation).meta[["rows", "cols", "seed"]].tolist()
    shapes = Counter((rows, cols) for rows, cols, _ in played)
    expected = {(4, 4): 1280 * 5 / 7, (4, 6): 1280 / 7, (3, 3): 1280 / 7}
    assert shapes == pytest.approx(expected, abs=3)
    champion = NeatAgent(make_agent("neat").network, {"panda_maze": {}})
    champion.metadata["panda_maze"]["trained_on"] = mixed.trained_on(20)
    seen = seen_by(champion).generated
    named = {(*recipe.size, seed) for _, recipe, seeds in seen for seed in seeds}
    generated = {each for each in played if each[2] >= 0}
    assert generated <= named
    assert len(generated) > 0.98 * len(named)


def test_more_given_mazes_than_a_generation_plays_all_get_their_turn():
    many = schedule(mazes=[generate((2, cols), 1) for cols in range(2, 202)])
    assert len({cols for turn in range(8) for cols in many.bank(turn).meta["cols"].tolist()}) == 200


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mazes": [OWN, {"maze_seeds": "test"}]}, r"mazes\[1\]: maze 1,000,001 is a test maze"),
        ({"mazes": [{"size": 5}], "train_seeds": [1_000_500]}, "1,000,500 is a test maze"),
        ({"mazes": [generate(10, 1_000_007, "wilson")]}, "1,000,007 is a test maze"),
        ({"maze": generate(seed=1_001_000)}, "1,001,000 is a test maze"),
        ({"maze": OWN, "train_seeds": "1-5"}, "train_seeds cannot apply"),
        ({"observation": "view"}, "choose from sensors, crumbs"),
        ({"observation": ["crumbs", "view"]}, "choose from sensors, crumbs"),
        ({"config": {"DefaultGenome": {"num_inputs": 11}}}, 'go with `observation="crumbs"`'),
        ({"config": {"DefaultGenome": {"num_inputs": 8}}, "observation": "crumbs"}, "needs 11"),
    ],
)
def test_a_task_that_cannot_be_trained_on_is_refused_at_once(options, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_study_trains_what_train_does_on_a_mix(tmp_path):
    options = {"mazes": MIX, "observation": "crumbs", **FEW}
    expected = [{"seed": 1, **train(**options).history[-1], "stop_reason": "generations"}]
    assert timeless(study(tmp_path, runs=1, **options).runs) == timeless(expected)
    assert timeless(study(tmp_path, runs=1, **options).runs) == timeless(expected)
    with pytest.raises(ValueError, match="other settings"):
        study(tmp_path, runs=1, **options, weights=[1, 2, 3])


def test_a_neat_python_script_evolves_on_crumbs(tmp_path):
    config = genome_config(num_inputs=11)
    evaluator = Evaluator(range(4), 5, observation="crumbs")
    winner = neat.Population(config, seed=3).run(evaluator, 4)
    NeatAgent.from_genome(winner, config).save(tmp_path / "winner.json")
    agent, env = (
        make_agent(tmp_path / "winner.json"),
        gym.make("PandaMaze-v0", size=5, observation="crumbs"),
    )
    assert agent.metadata == {"panda_maze": {"version": 2, "observation": "crumbs"}}
    games = [play_episode(env, agent, seed)[0] for seed in range(4)]
    assert games == [play_episode(env, TheirNetwork(winner, config), seed)[0] for seed in range(4)]
    assert evaluator.play([winner], config).steps.tolist() == [list(map(len, games))]
    with pytest.raises(ValueError, match='11 inputs go with `observation="crumbs"`'):
        Evaluator().play([winner], config)


@pytest.mark.parametrize("name", ["maze.json", "maze.txt", "maze.png"])
@pytest.mark.parametrize(("size", "generator"), [(10, "backtracker"), (15, "prim")])
def test_a_test_maze_is_refused_in_any_file_and_its_neighbour_is_not(
    name, size, generator, tmp_path
):
    generate(size, 1_000_003, generator).save(tmp_path / name)
    with pytest.raises(ValueError, match=f"{name}: maze 1,000,003 is a test maze"):
        train(mazes=["spiral", tmp_path / name], generations=1)
    generate(size, 999_999, generator).save(tmp_path / name)
    assert len(train(mazes=[tmp_path / name], generations=1, population=5).history) == 1


def test_a_seed_with_the_walls_of_a_test_maze_is_a_test_maze():
    twin = 4294967297000001
    assert generate(10, twin) == generate(10, 1_000_001)
    with pytest.raises(InputError, match="the walls of maze 1,000,001"):
        train(train_seeds=[twin], generations=1)
    with pytest.warns(UserWarning, match="^1 of the 1,000 mazes have the layout"):
        compare("oracle", train_seeds=[twin])


def test_endless_small_mazes_are_said_to_hold_the_test_mazes():
    champion = train(size=5, generations=20, population=20, choose_on_validation=False).champion
    (trained,) = champion.metadata["panda_maze"]["trained_on"]
    met = {generate(5, seed) for seed in as_seeds(trained["seeds"])}
    count = sum(generate(5, seed) in met for seed in TEST_SEEDS)
    with pytest.warns(UserWarning, match=f"trained on the layout of {count} of the 1,000 mazes"):
        compare(champion, size=5)
