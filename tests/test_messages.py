"""Errors say the right thing to the right reader."""

import ast
import contextvars
import json
import re
from typing import NotRequired, TypedDict

import pytest
from support import DATA, FORMS, ROOT

from panda_env import InputError, load_maze
from panda_env._util.formats import parse_json
from panda_env.agents import NeatAgent
from panda_env.baselines import study
from panda_env.errors import DamageError, command_flags, option


class Schema(TypedDict):
    seed: int
    note: NotRequired[str | None]
    pairs: list[tuple[int, float]]


def test_no_message_of_the_library_names_a_flag():
    folders = [ROOT / name for name in ("panda_env", "agents", "baselines")]
    sources = [path for each in folders for path in each.rglob("*.py") if "cli" not in path.parts]
    assert len(sources) > 80
    for path in sources:
        text = path.read_text(encoding="utf-8")
        if "import argparse" in text or path.name == "errors.py":  # a command, or `option`
            continue
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                assert not re.search(r"(?<![\w-])--[a-z]{2}| --$", node.value), path


def test_an_option_is_named_as_its_user_would_write_it():
    def names():
        return option("train_seeds"), option("floor", "start"), option("resume", True), option("x")

    assert names() == ("`train_seeds`", '`floor="start"`', "`resume=True`", "`x`")
    context = contextvars.copy_context()
    context.run(command_flags.set, {"--train-seeds", "--floor", "--resume"})
    assert context.run(names) == ("--train-seeds", "--floor start", "--resume", "`x`")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--max-steps 0", "--max-steps must be"),
        ("--braid 2", "--braid must be"),
        ("--population 1", "--population must be"),
        ("--train-seeds foo", "in --train-seeds"),
        ("--maze spiral --train-seeds 1-5", "so --train-seeds cannot apply"),
    ],
)
def test_a_bad_value_is_blamed_on_its_flag(arguments, cause, cli, tmp_path):
    assert cause in cli("train", "--out", tmp_path, *arguments.split())[2]


def test_a_bad_value_in_a_file_is_not_blamed_on_a_flag(cli, tmp_path):
    data = json.loads((DATA / "formats/run-1/checkpoint.json").read_text())
    data["settings"]["seed"] = -1
    (tmp_path / "checkpoint.json").write_text(json.dumps(data))
    assert ": seed must be" in cli("train", "--out", tmp_path, "--resume")[2]


def test_a_file_name_is_never_rewritten(cli, tmp_path):
    (path := tmp_path / "my `start` maze.txt").write_text((FORMS / "two_starts.txt").read_text())
    status, _, error = cli("solve", path)
    assert status == 2
    assert str(path) in error
    assert error.endswith("--start\n")


def test_json_that_fits_its_schema_passes():
    text = '{"version": 2, "seed": 1, "pairs": [[1, 2], [3, Infinity]], "more": 0}'
    assert parse_json(text, Schema, 2) == {"seed": 1, "pairs": [(1, 2), (3, float("inf"))]}
    with pytest.raises(InputError, match="upgrade PandaMaze"):
        parse_json('{"version": 3}', Schema, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "expected `object`, got `array`"),
        ('{"seed": true}', "at seed: expected `int`, got `bool`"),
        ('{"seed": 1, "note": 2}', "at note: expected `str"),
        ('{"seed": 1}', "missing required field `pairs`"),
        ('{"seed": 1, "pairs": [[1]]}', r"at pairs\[0\]: expected `array` of length 2"),
        ('{"seed": 1, "pairs": [[1, 1%s]]}' % ("0" * 400), "out of range|too large"),
        ('{"seed": ', "line 1 column 10"),
    ],
    ids=lambda value: value[:30],
)
def test_json_that_does_not_fit_says_where(text, cause):
    with pytest.raises(DamageError, match=cause):
        parse_json(text, Schema)


def damaged(data):
    """Copies in which one value, at any depth, is missing or of another kind."""
    yield from (None, "x", "\ud800", -1, 0.5, [], {}, [[]], 10**400)
    if isinstance(data, dict):
        for key, value in data.items():
            yield {name: each for name, each in data.items() if name != key}
            yield from (data | {key: other} for other in damaged(value))
    elif isinstance(data, list) and data:
        yield from ([other, *data[1:]] for other in damaged(data[0]))


def open_study(path):
    class AcceptedError(Exception):
        pass

    def stop(done, total):  # the first report comes before any run starts
        raise AcceptedError

    with pytest.raises(AcceptedError):
        study(path.parent, runs=1, resume=True, progress=stop)


@pytest.mark.parametrize(
    ("sample", "read"),
    [
        ("run-1/champion.json", NeatAgent.load),
        ("study-1.json", open_study),
        ("maze-1-thin.json", load_maze),
    ],
)
def test_any_damage_to_stored_json_gets_a_message(sample, read, tmp_path):
    whole, path, refused = (DATA / "formats" / sample).read_text(), tmp_path / "study.json", 0
    path.write_text(whole)
    read(path)
    for data in damaged(json.loads(whole)):
        path.write_text(json.dumps(data))
        try:
            read(path)
        except InputError:
            refused += 1
    assert refused > 50


def test_a_bug_in_a_loader_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr("panda_env.agents.neat.network._number", lambda *_: {}[0])
    with pytest.raises(KeyError):
        NeatAgent.load(DATA / "formats/run-1/champion.json")
