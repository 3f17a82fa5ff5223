import json
import re
import shutil

import gymnasium as gym
import neat
import pytest
from support import VECTORS, genome_config, play_episode

from panda_env import generate
from panda_env.agents import NeatAgent, make_agent, train
from panda_env.agents.neat.network import ACTIVATIONS, AGGREGATIONS
from panda_env.agents.neat.training.run_folder import read_replays
from panda_env.baselines import compare, export_web

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"
PLAY_ALL = """([file, seeds]) => seeds.map((seed) => {
    const network = new Network(file);
    let letters = "";
    playOut(carve(seed, 10, 10), (sensors) => {
        const action = network.act(sensors);
        letters += "FLR"[action];
        return action;
    });
    return letters;
})"""


@pytest.fixture(scope="module")
def browser():
    program = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if program is None:
        pytest.skip("there is no Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture
def open_page(browser, tmp_path):
    """Export and open a page, paused. At the end there must have been no error and no request."""
    context, trouble = browser.new_context(reduced_motion="reduce", has_touch=True), []
    context.on("console", lambda message: trouble.append(message.text))
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on(
        "request",
        lambda request: (
            request.url.startswith(("blob:", "data:"))
            or request.is_navigation_request()
            or trouble.append(request.url)
        ),
    )

    def opened(run=None, fragment="", **task):
        page = context.new_page()
        page.goto(export_web(run, out=tmp_path / "page.html", **task).as_uri() + fragment)
        expect(page.locator("#tab-play")).to_be_visible()
        return page

    yield opened
    context.close()
    assert trouble == []


def test_the_page_reproduces_the_vectors(open_page):
    page = open_page()
    for vector in VECTORS["mazes"]:
        script = """({seed, size}) => {
            const maze = carve(seed, ...size), game = new Game(maze, Infinity);
            while (!game.ending) game.step(followWall(game.sensors()));
            const walls = [...maze.walls].map((bits) => bits.toString(16)).join("");
            return [walls, maze.distances[0], maze.minActions, game.steps];
        }"""
        walls, *counts = page.evaluate(script, {**vector, "seed": float(vector["seed"])})
        assert walls == "".join(vector.get("walls", walls))
        assert counts == [
            vector[key] for key in ("start_distance", "min_actions", "left_hand_actions")
        ]
    for episode in VECTORS["episodes"]:
        script = """({seed, size, max_steps, actions}) => {
            const game = new Game(carve(seed, ...size), max_steps);
            const seen = [game.sensors()], rewards = [];
            for (const letter of actions) {
                const before = game.ending ? NaN : game.fitness;
                game.step("FLR".indexOf(letter));
                seen.push(game.sensors());
                rewards.push(game.fitness - before);
            }
            return [seen, rewards, game.fitness, game.ending];
        }"""
        ending = (
            "out" if episode["is_success"] else "looped" if episode["terminated"] else "out of time"
        )
        assert page.evaluate(script, episode) == [
            episode["observations"],
            episode["rewards"],
            episode["fitness"],
            ending,
        ]


def test_both_champions_play_as_in_python(open_page):
    page, env = open_page(), gym.make("PandaMaze-v0")
    files = page.evaluate("Object.values(PAGE.champions)")
    for name, file in zip(["neat-recurrent", "neat"], files, strict=True):
        expected = [play_episode(env, make_agent(name), seed)[0] for seed in range(50)]
        assert page.evaluate(PLAY_ALL, [file, list(range(50))]) == expected


def test_every_activation_and_aggregation_gives_the_values_of_python(open_page):
    page, sensors = open_page(), [1, 0, 1, 0, 0, 1, 0.25, -0.5]
    for kind, names in (("activation", ACTIVATIONS), ("aggregation", AGGREGATIONS)):
        for name in names:
            config = genome_config(
                feed_forward=False,
                num_hidden=2,
                **{f"{kind}_default": name, f"{kind}_options": name},
            )
            agent = NeatAgent.from_genome(neat.Population(config, seed=0).population[1], config)
            agent.act(sensors), agent.act(sensors)
            script = """([file, sensors]) => {
                const network = new Network(file);
                network.act(sensors), network.act(sensors);
                return network.values.slice(8, 11);
            }"""
            assert page.evaluate(script, [agent._data(), sensors]) == pytest.approx(
                agent._values[8:11, 0]
            )


@pytest.mark.parametrize("memory", [False, True])
def test_live_evolution_stops_at_2_and_its_winner_is_as_good_in_python(memory, open_page, tmp_path):
    page = open_page(fragment="#tab=evolve&seed=3&size=4x5")
    page.set_checked("#memory", memory)
    page.click("#start")
    expect(page.locator("#evolve-status")).to_contain_text("a perfect score of 2")
    expect(page.locator("#start")).to_have_text("Evolve")
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    with pytest.warns(UserWarning, match="trained on"):
        (episode,) = compare(path, seeds=[3], size=(4, 5)).episodes
    assert json.loads(path.read_text())["network_type"] == (
        "recurrent" if memory else "feedforward"
    )
    least = episode.min_actions
    expect(page.locator("#evolve figcaption")).to_have_text(
        f"{episode.steps} actions · minimum {least} · out"
    )
    assert episode.steps == least


def test_the_replay_steps_plays_pauses_and_follows_the_slider(open_page, small_run):
    page, caption = open_page(small_run), "#replay figcaption"
    expect(page.locator(caption)).to_have_text(
        f"action 0 · 0 of 20 out · minimum {generate(5, 1).min_actions}"
    )
    page.click("#replay .step")
    expect(page.locator(caption)).to_contain_text("action 1 ·")
    page.select_option("#replay-maze", "2")
    page.fill("#generation", "6")
    expect(page.locator("#generation-label")).to_contain_text("Generation 7 ")
    page.click("#replay .toggle")
    page.click("#replay .toggle")
    expect(page.locator("#replay .toggle")).to_have_text("Play")
    page.select_option("#replay .speed", "1536")
    page.click("#replay .toggle")
    expect(page.locator("#generation-label")).to_contain_text("Generation 8 ")
    longest = max(len(panda[1]) for panda in read_replays(small_run, 8).generations[7].games)
    expect(page.locator(caption)).to_contain_text(f"action {longest} ·")
    expect(page.locator("#replay .toggle")).to_have_text("Play")


def test_the_champion_races_the_wall_follower_on_the_maze_of_the_link(open_page):
    page = open_page(fragment="#seed=2&size=10")
    page.fill("#seed", "1")
    page.press("#seed", "Enter")
    expect(page).to_have_url(re.compile("#seed=1&size=10"))
    expect(page.locator("#champion-board figcaption")).to_have_text("0 actions · minimum 93")
    dark = page.inner_html("#champion svg")
    page.click("#champion .step")
    assert page.inner_html("#champion svg") != dark
    page.select_option("#champion .speed", "1536")
    page.click("#champion .toggle")
    expect(page.locator("#follower-board figcaption")).to_have_text(
        "149 actions · minimum 93 · out"
    )


@pytest.mark.parametrize("touch", [False, True])
def test_a_person_can_play_a_perfect_game_on_a_phone(touch, open_page):
    page, env = open_page(fragment="#tab=play&size=3"), gym.make("PandaMaze-v0", size=3)
    page.fill("#seed", "5")
    page.press("#seed", "Enter")
    page.wait_for_function("new Promise((done) => requestAnimationFrame(() => done(true)))")
    page.set_viewport_size({"width": 360, "height": 740})
    for letter in play_episode(env, make_agent("oracle", env), 5)[0]:
        name, key = {"F": ("forward", "Up"), "L": ("left", "Left"), "R": ("right", "Right")}[letter]
        page.tap(f"#go-{name}") if touch else page.keyboard.press(f"Arrow{key}")
    expect(page.locator("#verdict")).to_contain_text("Perfect")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_silly_seed_or_size_gets_a_message(open_page):
    page = open_page(fragment="#seed=1&size=99999999")
    expect(page.locator("#complaint")).to_contain_text("size must be")
    for fragment in (
        "seed=-1",
        "size=1",
        "seed=1e9",
        "size=3x",
        "seed=9007199254740992",
        "size=%",
        "seed=<b>",
    ):
        page.evaluate("(fragment) => { location.hash = fragment }", fragment)
        expect(page.locator("#complaint")).to_contain_text(f"{fragment[:4]} must be")
    page.evaluate("location.hash = 'seed=0'")
    expect(page.locator("#complaint")).to_be_empty()


def test_mazes_of_another_generator_are_embedded(open_page):
    page = open_page(fragment="#seed=7", generator="wilson", braid=0.5, size=8)
    expect(page.locator("#champion-board figcaption")).to_have_text(
        f"0 actions · minimum {generate(8, 7, 'wilson', 0.5).min_actions}"
    )
    page.evaluate("location.hash = 'seed=5000'")
    expect(page.locator("#complaint")).to_contain_text("mazes 1 to 100")
    page.select_option("#kind", "backtracker")
    expect(page.locator("#champion-board figcaption")).to_have_text(
        f"0 actions · minimum {generate(8, 5000).min_actions}"
    )


def test_markup_in_a_run_stays_text(open_page, small_run, tmp_path):
    folder = shutil.copytree(small_run, tmp_path / "<img src=x>&amp;{{script}}<!--<script>")
    checkpoint = folder / "checkpoint.json"
    checkpoint.write_text(
        checkpoint.read_text().replace('"preset":"classic"', '"preset":"</script><b>"')
    )
    page = open_page(folder)
    expect(page.locator("h1")).to_have_text(f"PandaMaze · {folder.name}")
    assert page.title() == f"PandaMaze · {folder.name}"


def test_a_classic_run_fits_in_a_third_of_a_megabyte(tmp_path):
    train(tmp_path, preset="classic", replays=True)
    assert export_web(tmp_path, out=tmp_path / "page.html").stat().st_size < 333_000
