"""The task record, and the forms that follow from its fields."""

import json

import numpy as np
import pytest
import strategies
from hypothesis import given
from support import FORMS

from panda_env import InputError, TaskOptions
from panda_env.engine.task import FIELDS, OPTIONS, Task


def comparable(task):
    sources = [
        (each.maze or each.recipe, each.maze_count, list((each.seeds or ())[:9]))
        for each in task.sources
    ]
    return sources, [getattr(task, name) for name in FIELDS if name not in ("maze_seeds", "mazes")]


def test_the_keywords_are_the_fields():
    assert list(TaskOptions.__annotations__) == list(FIELDS)


@given(strategies.levels(), strategies.rules, strategies.sights)
def test_both_dict_forms_make_the_task_again(levels, rules, sight):
    task = Task.of(levels | rules | sight)
    data = json.loads(json.dumps(task.to_dict()))
    for twin in (Task.of(task.options()), Task.of(data), Task.from_dict(data)):
        np.testing.assert_equal(comparable(twin), comparable(task))
        assert twin.to_dict() == data


def test_a_stored_task_never_reads_a_file():
    for data in ({"maze": str(FORMS / "digits.txt")}, {"mazes": [str(FORMS)]}):
        with pytest.raises(InputError, match=r"at task\.maze"):
            Task.from_dict(data)


@pytest.mark.parametrize(
    ("command", "use"),
    [
        *(("compare", "compare"), ("dataset", "dataset"), ("record", "record"), ("play", "record")),
        *(("train", "train"), ("study", "train_ppo"), ("train-ppo", "train_ppo")),
    ],
)
def test_a_command_has_a_flag_for_each_option_that_it_takes(command, use, cli):
    flags = set(cli(command, "--help")[1].split())
    for name, field in FIELDS.items():
        has_flag = name in OPTIONS[use] and field.metadata["help"] is not None
        assert (f"--{name.replace('_', '-')}" in flags) == has_flag, name
