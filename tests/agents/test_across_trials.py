"""The built-in agents and the fused kernel, with trials and slip."""

import gymnasium as gym
import neat
import numpy as np
import pytest
import strategies
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st
from support import genome_config

from panda_env import InputError, Maze, generate
from panda_env.agents import Evaluator, NeatAgent, make_agent
from panda_env.agents.envs.wrapped import Seeder
from panda_env.agents.learned.places import PlaceMemory
from panda_env.baselines import compare
from panda_env.engine import reference as plain
from panda_env.engine.reference import Episode
from panda_env.engine.task import Task

MEMORY = "PandaMaze-Memory-v0"
WILSON = {"generator": "wilson", "seeds": "1-60"}


def steps_of(table, agent, trials):
    return np.reshape([each.steps for each in table.episodes if each.agent == agent], (-1, trials))


@pytest.mark.parametrize("mazes", [{}, {"ends": "random"}, {"size": (3, 30)}], ids=str)
def test_the_explorer_and_tremaux_are_perfect_from_the_second_trial_on(mazes):
    agents = ["explorer", "tremaux"]
    one, four = (compare(agents, trials=trials, **WILSON, **mazes) for trials in (1, 4))
    for name in agents:
        assert steps_of(four, name, 4)[:, :1].tolist() == steps_of(one, name, 1).tolist()
        assert four[name]["trial_efficiency"][1:] == [1, 1, 1]


def test_the_explorer_keeps_its_route_in_a_maze_too_large_for_its_probabilities():
    table = compare("explorer", generator="wilson", size=50, seeds="1-3", trials=2)
    assert table[0]["trial_efficiency"][1] == 1


def test_flood_fill_keeps_its_map_until_it_has_the_best_route():
    efficiency = compare("flood-fill", trials=12, braid=0.5, size=7, **WILSON)[0][
        "trial_efficiency"
    ]
    assert efficiency[0] < efficiency[1] < efficiency[-1] == 1


def test_an_agent_without_a_memory_of_the_maze_repeats_its_first_trial():
    agents = ["turn-counter", "wall-follower", "neat"]
    table = compare(agents, trials=3, **WILSON)
    for name in agents:
        steps = steps_of(table, name, 3)
        assert (steps == steps_of(compare(name, **WILSON), name, 1)).all()


@pytest.mark.parametrize("name", ["flood-fill", "explorer"])
def test_the_mapping_agents_cope_with_slip(name):
    table = compare([name, "oracle"], slip=0.2, trials=2, braid=0.3, max_steps=2000, **WILSON)
    assert table[name]["success_rate"] == 1
    assert table[name]["mean_efficiency"] > 0.5 * table["oracle"]["mean_efficiency"]


@pytest.mark.parametrize("name", ["neat-memory", "ppo-memory"])
def test_a_shipped_learner_gains_from_its_first_trial_and_plays_a_single_one_alike(name):
    two, one = compare(name, trials=2, **WILSON), compare(name, **WILSON)
    first, second = two[0]["trial_efficiency"]
    assert first == pytest.approx(one[0]["mean_efficiency"])
    assert second > 1.8 * first > 0.6


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("name", ["ppo-memory", "explorer", "tremaux", "neat-recurrent"])
def test_predict_tells_a_new_trial_from_a_new_episode(name, mode):
    task = {"size": 5, "observation": "crumbs" if name == "tremaux" else "sensors"}
    envs = gym.make_vec(MEMORY, 3, autoreset_mode=mode, **task)
    agent, (observations, _), played = make_agent(name, envs), envs.reset(seed=1), {}
    for _ in range(250):
        observations, *_, info = envs.step(agent.predict(observations)[0])
        for own in (info, info.get("final_info", info)):
            for slot in np.flatnonzero(own["trial_ended"]):
                played[int(own["maze_seed"][slot]), own["trial"][slot]] = own["steps"][slot]
    seeds = sorted(seed for seed, trial in played if trial)
    table = compare(name, generator="wilson", size=5, trials=2, seeds=seeds)
    assert len(seeds) > 6
    assert [each.steps for each in table.episodes] == [played[s, t] for s in seeds for t in (0, 1)]


@given(strategies.given_mazes, st.integers(0, 99))
def test_a_place_memory_reads_what_was_last_seen_on_leaving_each_cell(maze, seed):
    episode = Episode(maze, max_steps=25, max_visits=None, trials=3, slip=0.2, seed=seed)
    memory, left, random = PlaceMemory(2, 9), {}, np.random.default_rng(seed)
    while not episode.ending:
        row, (*cell, heading), walk = plain.sensors(episode), episode.poses[-1], episode.poses
        around = [tuple(cell), *(plain._beyond(cell, heading + turn) for turn in range(4))]
        expected = [
            [*left[at][0], (left[at][1] - heading) % 4] if at in left else [0] * 9 + [-1]
            for at in around
        ]
        assert memory.recall(row[None], np.array([1])).tolist() == [expected]
        episode.step(int(random.choice([0, 0, 1, 2])))
        if walk is not episode.poses or list(walk[-1][:2]) != cell:
            left[tuple(cell)] = row, heading


def test_a_place_memory_forgets_in_a_huge_maze_and_never_reads_a_wrong_cell():
    memory, slot = PlaceMemory(1, 8), np.array([0])
    rows = np.zeros((100, 1, 8), np.float32)
    rows[1:, 0, 3] = 1  # straight on
    reads = [memory.recall(row, slot)[0, :, -1].tolist() for row in rows]
    assert reads[1:] == [[-1, -1, -1, 0, -1]] * 99


@pytest.fixture(scope="module", params=["sensors", "crumbs"])
def evolved(request):
    """A little, so that some of them reach the exit."""
    inputs = 9 if request.param == "sensors" else 12
    config = genome_config(feed_forward=False, node_add_prob=0.5, num_inputs=inputs)
    population = neat.Population(config, seed=3)
    population.run(Evaluator(range(6), 4, observation=request.param, trials=2), 8)
    return request.param, list(population.population.values())[:5], config


@settings(max_examples=20)
@given(
    entries=st.lists(strategies.recipes | strategies.given_mazes, min_size=1, max_size=3),
    limits=strategies.limits,
    trials=st.integers(2, 3),
    slip=st.sampled_from([0, 0.3]),
)
def test_the_evaluator_plays_the_reference(entries, limits, trials, slip, evolved):
    (observation, *genomes), rules = evolved, limits | {"trials": trials, "slip": slip}
    mix = [each if isinstance(each, Maze) else each | {"maze_seeds": [7]} for each in entries]
    games = Evaluator(mazes=mix, observation=observation, **rules).play(*genomes)
    seeder = Seeder(Task.of({"mazes": mix}))
    for row, genome in enumerate(genomes[0]):
        agent, expected = NeatAgent.from_genome(genome, genomes[1]), []
        for index, entry in enumerate(entries):
            maze = entry if isinstance(entry, Maze) else generate(seed=7, **entry)
            episode = Episode(
                maze, **rules, seed=seeder.episode_seed({"maze_index": index, "maze_seed": 7})
            )
            agent.reset()
            while not episode.ending:
                walk = episode.poses
                episode.step(agent.act(getattr(plain, observation)(episode)))
                if (own := episode.result)["trial_ended"]:
                    cells = len({pose[:2] for pose in walk})
                    expected.append((own["is_success"], own["steps"], own["fitness"], cells))
        columns = games.success, games.steps, games.fitness, games.visited
        assert list(zip(*(each[row].tolist() for each in columns), strict=True)) == expected


def test_an_agent_is_refused_for_actions_that_it_does_not_play():
    env = gym.make("PandaMaze-v0", actions="moves", observation="pose")
    with pytest.raises(
        InputError, match='neat cannot play `actions="moves"`: pass `actions="turns"`'
    ):
        make_agent("neat", env)
    env.reset(seed=1)
    agent = make_agent("random", env)
    assert {agent.act(0) for _ in range(50)} == {0, 1, 2, 3}
