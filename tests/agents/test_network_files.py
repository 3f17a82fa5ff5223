import json

import gymnasium as gym
import neat
import pytest
from neat.export import export_network_json
from support import DATA, TheirNetwork, genome_config, play_episode

from panda_env.agents import Evaluator, NeatAgent, make_agent
from panda_env.agents.registry import CHAMPIONS

SAMPLE = DATA / "formats/run-1/champion.json"


@pytest.mark.parametrize("feed_forward", [True, False])
def test_what_neat_python_exports_is_what_we_save_and_play(feed_forward, tmp_path):
    config = genome_config(feed_forward=feed_forward, node_add_prob=0.6)
    winner = neat.Population(config, seed=3).run(Evaluator(), 15)
    theirs = TheirNetwork(winner, config)
    export_network_json(theirs.create(), str(tmp_path / "theirs.json"))
    NeatAgent.from_genome(winner, config).save(tmp_path / "ours.json")
    files = [json.loads((tmp_path / name).read_text()) for name in ("ours.json", "theirs.json")]
    assert files[0].pop("metadata") == {"panda_maze": {"version": 1}}
    assert files[0] == {key: value for key, value in files[1].items() if key != "metadata"}
    env = gym.make("PandaMaze-v0")
    assert play_episode(env, make_agent(tmp_path / "theirs.json"), 5) == play_episode(
        env, theirs, 5
    )


@pytest.mark.parametrize("path", [*sorted(CHAMPIONS.glob("*.json")), SAMPLE], ids=lambda p: p.stem)
def test_a_champion_saves_again_byte_for_byte(path, tmp_path):
    NeatAgent.load(path).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == path.read_bytes()


def test_metadata_that_we_do_not_know_is_kept_at_any_depth():
    data = json.loads(SAMPLE.read_text())
    ours = data["metadata"]["panda_maze"]
    data["metadata"]["note"] = ours["note"] = ours["trained_on"][0]["note"] = {"rate": [1, 1.0]}
    expected = json.dumps(data)
    assert json.dumps(NeatAgent.from_dict(data).to_dict()) == expected


def test_an_input_node_needs_only_its_id():
    data = json.loads(SAMPLE.read_text())
    data["nodes"] = [{"id": node["id"]} if node["id"] < 0 else node for node in data["nodes"]]
    assert NeatAgent.from_dict(data).network == NeatAgent.load(SAMPLE).network


def test_there_are_no_activations_before_the_first_action():
    with pytest.raises(ValueError, match=r"call act\(\) first"):
        make_agent("neat").activations()


def test_a_champion_prints_its_shape():
    assert repr(make_agent("neat")) == "NeatAgent(feed-forward, hidden=0, connections=9)"
    assert repr(make_agent("neat-recurrent")) == "NeatAgent(recurrent, hidden=1, connections=13)"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data.pop("nodes"), "missing required field `nodes`"),
        (lambda data: data["topology"].update(num_inputs=4), "needs 8 inputs and 3 outputs"),
        (
            lambda data: data["nodes"][0]["activation"].update(name="swish"),
            "custom activation 'swish'",
        ),
        (lambda data: data["connections"][0].update(weight=float("nan")), "finite"),
        (lambda data: data["connections"][0].update(to=12345), "12345"),
        (lambda data: data["metadata"]["panda_maze"].update(version=99), "upgrade PandaMaze"),
        (lambda data: data.update(connections=7), "damaged"),
        (lambda data: data["nodes"][0].pop("bias"), r"at nodes\[0\].*`bias`"),
        (lambda data: data["nodes"][0]["activation"].update(custom=True), "custom activation"),
        (lambda data: data["connections"][1].update(weight=True), r"connections\[1\]\.weight"),
        (lambda data: data.update(metadata=None), "at metadata: expected `object`"),
        (
            lambda data: data["metadata"]["panda_maze"]["trained_on"][0].update(seeds=1),
            r"at metadata\.panda_maze\.trained_on\[0\]\.seeds: expected `str`",
        ),
        (
            lambda data: data["metadata"]["panda_maze"].update(version=4, observation=["view"]),
            "upgrade PandaMaze",
        ),
    ],
)
def test_a_damaged_network_names_the_cause(damage, cause, tmp_path):
    damage(data := json.loads(SAMPLE.read_text()))
    (tmp_path / "bad.json").write_text(json.dumps(data))
    with pytest.raises(ValueError, match=f"bad.json.*{cause}"):
        NeatAgent.load(tmp_path / "bad.json")


@pytest.mark.parametrize("text", ["", "{", "[]", "null", "[" * 100_000], ids=range(5))
def test_what_is_no_network_is_called_damaged(text, tmp_path):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match="damaged"):
        NeatAgent.load(tmp_path / "bad.json")
