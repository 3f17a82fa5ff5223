"""The page's generators, rules and networks give exactly what Python's do."""

import json
from random import Random

import gymnasium as gym
import neat
import pytest
import strategies
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import VECTORS, genome_config, play_episode

from panda_env import Maze, generate
from panda_env.agents import NeatAgent, make_agent
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS
from panda_env.agents.registry import CHAMPIONS
from panda_env.engine.reference import Episode, crumbs
from panda_env.mazes.generation.generators import PERFECT_GENERATORS
from panda_env.mazes.maze import maze_to_json

ENDINGS = {"": "", "out": "solved", "looped": "looped", "timed_out": "timed out"}
PLAY = """(text, { reward, max_steps, max_visits }, actions) => {
    const maze = new Maze(unpackMaze(packMaze(readMazeFile(text))));
    const limits = { maxSteps: max_steps ?? undefined, maxVisits: max_visits ?? Infinity };
    const episode = new Episode(maze, limits);
    const look = () => [episode.crumbs(), episode.score(reward), episode.fitness, episode.ending];
    return [maze.minActions, look(), ...actions.map((action) => (episode.step(action), look()))];
}"""
one_page = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=120)

facing_east = strategies.given_mazes.map(
    lambda maze: maze if maze.heading == 1 else Maze.from_grid(maze.blocked, maze.start, maze.goals)
)


@pytest.fixture
def page(browser, plain_page):
    return browser.open(plain_page)


@pytest.mark.parametrize("generator", PERFECT_GENERATORS)
def test_the_page_carves_the_same_mazes(generator, page):
    cases = [
        ({"size": size, "generator": generator, "braid": braid, "ends": ends}, seed)
        for size in [(2, 2), (2, 9), (7, 3), (23, 30)]
        for braid in (0, 0.3, 1)
        for ends in ("corners", "random")
        for seed in (0, 7, 2**32 - 1, 2**32, 2**53 - 1)
    ]
    carved = page.run("(cases) => cases.map((each) => mazeFileText(carve(...each)))", cases)
    for (recipe, seed), text in zip(cases, carved, strict=True):
        assert json.loads(text) == json.loads(maze_to_json(generate(seed=seed, **recipe))), recipe


@one_page
@given(facing_east, strategies.rules, st.integers(0, 999).map(Random), st.floats(0, 1))
def test_the_page_plays_as_the_reference_does(page, maze, rules, random, skill):
    def look():
        return [
            crumbs(episode).tolist(),
            episode.score(),
            episode.fitness(),
            ENDINGS[episode.ending],
        ]

    episode = Episode(maze, **rules)
    expected = [maze.min_actions, look()]
    while not episode.ending:
        row, col, heading = episode.poses[-1]
        here, left, right = (maze.actions_to_go[row, col, (heading + way) % 4] for way in (0, 3, 1))
        best = 1 if left < here else 2 if right < here else 0
        episode.step(best if random.random() < skill else random.randrange(3))
        expected.append(look())
    assert page.run(PLAY, maze_to_json(maze), rules, episode.actions) == expected


def test_the_wall_follower_takes_the_stored_number_of_actions(page):
    script = """({ seed, size }) => {
        const maze = new Maze(carve({ ...PAGE.recipe, size }, seed));
        const episode = new Episode(maze, { maxSteps: Infinity });
        while (!episode.ending) episode.step(followWall(episode));
        return [episode.startDistance, maze.minActions, episode.steps];
    }"""
    for vector in VECTORS["mazes"]:
        keys = ("start_distance", "min_actions", "left_hand_actions")
        assert page.run(script, vector) == [vector[key] for key in keys]


@pytest.mark.parametrize("task", [{}, {"generator": "wilson", "braid": 0.5, "ends": "random"}])
def test_every_shipped_champion_plays_as_in_python(task, page):
    script = """(name, task, seeds) => seeds.map((seed) => {
        const [network, letters] = [new Network(PAGE.champions[name]), []];
        rollout(new Maze(carve({ ...PAGE.recipe, ...task }, seed)), (episode) => {
            letters.push(network.policy(episode));
            return letters.at(-1);
        });
        return letters.map((action) => "FLR"[action]).join("");
    })"""
    names = {path.stem for path in CHAMPIONS.glob("*.json")} - {"neat-memory"}  # which has trials
    assert set(page.run("() => Object.keys(PAGE.champions)")) == names
    for name in sorted(names):
        agent = make_agent(name)
        env = gym.make("PandaMaze-v0", observation=agent.observation, **task)
        expected = [play_episode(env, agent, seed)[0] for seed in range(30)]
        assert page.run(script, name, task, list(range(30))) == expected, name


def test_every_activation_and_aggregation_gives_the_values_of_neat_python(page, tmp_path):
    sensors = [1, 0, 1, 0, 0, 1, 0.25, -0.5]
    script = """(file, sensors) => {
        const network = new Network(file);
        network.act(sensors), network.act(sensors);
        return network.values.slice(8, 11);
    }"""
    for kind, names in (("activation", ACTIVATIONS), ("aggregation", AGGREGATIONS)):
        for name in names:
            keys = {f"{kind}_default": name, f"{kind}_options": name}
            config = genome_config(feed_forward=False, num_hidden=2, **keys)
            genome = neat.Population(config, seed=0).population[1]
            NeatAgent.from_genome(genome, config).save(tmp_path / "network.json")
            theirs = neat.nn.RecurrentNetwork.create(genome, config)
            theirs.activate(sensors)
            file = json.loads((tmp_path / "network.json").read_text())
            assert page.run(script, file, sensors) == pytest.approx(theirs.activate(sensors)), name
