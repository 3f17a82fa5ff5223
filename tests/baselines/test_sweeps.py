import csv
import json
import shutil

import numpy as np
import pytest
from support import DATA, timeless_bytes

from panda_env import InputError
from panda_env.agents import train
from panda_env.baselines import compare, study
from panda_env.baselines.experiments.variants import axes_of, variants_of
from panda_env.cli.options import parse_vary

OPTIONS = {"size": 4, "generations": 3, "config": {"DefaultGenome": {"node_add_prob": 0.5}}}
VARY = {"population": [8, 12], "elitism": [1]}
FOLDERS = ["population-8_elitism-1", "population-12_elitism-1"]


def files(folder):
    found = (path for path in folder.rglob("*") if path.suffix in (".json", ".csv"))
    return {path.relative_to(folder): timeless_bytes(path) for path in found}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return folder, study(folder, runs=2, vary=VARY, **OPTIONS)


def test_each_run_is_what_train_makes_of_its_values(swept, tmp_path):
    config = OPTIONS["config"] | {"DefaultReproduction": {"elitism": 1}}
    train(tmp_path, seed=2, population=12, **OPTIONS | {"config": config})
    assert files(swept[0] / FOLDERS[1] / "seed-2") == files(tmp_path)


def test_a_sweep_ends_in_one_table_and_one_plot(swept):
    folder, result = swept
    outputs = [".panda-maze", "summary.csv", "summary.md", "sweep.json", "sweep.png", "curves.png"]
    assert sorted(path.name for path in folder.iterdir()) == sorted(FOLDERS + outputs)
    rows = list(csv.DictReader((folder / "summary.csv").read_text().splitlines()))
    assert [row["population"] + "/" + row["seed"] for row in rows] == ["8/1", "8/2", "12/1", "12/2"]
    mean = np.mean([float(row["validation_efficiency"]) for row in rows[2:]])
    spread = result.studies["population = 12, elitism = 1"].spread
    assert spread["validation_efficiency"]["mean"] == mean
    *_, header, _, _, last = str(result).splitlines()
    assert header.split()[:3] == ["population", "elitism", "generations"]
    assert (last.split()[:3], last.split()[-4]) == (["12", "1", "3"], f"{mean:.3f}")


def test_compare_makes_a_row_of_each_variant(swept):
    folder, result = swept
    rows = compare(result.folders, size=6, seeds="31-33")
    assert [row["agent"] for row in rows] == list(result.studies)
    with pytest.raises(ValueError, match="is a sweep"):
        compare(folder)


@pytest.mark.slow
def test_an_interrupted_sweep_continues_and_has_one_writer(swept, tmp_path):
    def interrupt(done, total):
        counts.append((done, total))
        for folder in (tmp_path, tmp_path / FOLDERS[0]):
            with pytest.raises(ValueError, match="still running"):
                study(folder, runs=2, resume=True)
        if len(counts) == 2:
            raise KeyboardInterrupt

    counts = []
    shutil.copytree(swept[0], tmp_path, dirs_exist_ok=True)
    for name in FOLDERS:
        shutil.rmtree(tmp_path / name / "seed-2")
    with pytest.raises(KeyboardInterrupt):
        study(tmp_path, runs=2, vary=dict(reversed(VARY.items())), progress=interrupt, **OPTIONS)
    (tmp_path / FOLDERS[1] / ".partial-00000000-1-abcd_123").mkdir()
    study(tmp_path, runs=2, resume=True, progress=lambda *count: counts.append(count))
    assert counts == [(2, 4), (3, 4), (3, 4), (4, 4)]
    assert files(tmp_path) == files(swept[0])
    assert {path.name for path in tmp_path.rglob(".*")} == {".panda-maze"}


@pytest.mark.slow
def test_a_cluster_gives_the_same_files(swept, tmp_path):
    distributed = pytest.importorskip("distributed")
    shutil.copytree(swept[0], tmp_path, dirs_exist_ok=True)
    for name in FOLDERS:
        shutil.rmtree(tmp_path / name / "seed-1")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, processes=False, **loopback) as cluster:
        study(tmp_path, runs=2, vary=VARY, scheduler=cluster.scheduler_address, **OPTIONS)
    assert files(tmp_path) == files(swept[0])


def test_the_command_continues_a_sweep_of_version_1(cli, tmp_path):
    folder = shutil.copytree(DATA / "formats/sweep-1", tmp_path / "sweep")
    before = files(folder)
    given = "--vary recurrent=false,true --vary elitism=1 --size 3 --population 4 --generations 2"
    outputs = [
        cli("study", "--out", folder, "--runs", 1, *each.split()) for each in (given, "--resume")
    ]
    assert outputs[0][:2] == outputs[1][:2]
    status, printed, _ = outputs[0]
    assert (status, [line.split()[:3] for line in printed.splitlines()[3:5]]) == (
        0,
        [["false", "1", "2"], ["true", "1", "2"]],
    )
    assert before.items() < files(folder).items()


@pytest.mark.parametrize(
    ("vary", "options", "cause"),
    [
        ({"elitsm": [1]}, {}, "unknown setting of NEAT to vary: 'elitsm'; is it elitism"),
        ({"workers": [1, 2]}, {}, "unknown setting"),
        ({"seed": [1, 2]}, {}, "`runs`"),
        ({"size": [4, 5]}, {"size": 4}, "both given and varied"),
        ({"pop_size": [8, 9]}, {"population": 8}, "pop_size = 9: an option sets pop_size too"),
        ({"elitism": [1, "many"]}, {}, "with elitism = many: .* whole number"),
        ({"train_seeds": ["1-5", "test"]}, {}, "test maze"),
        ({"preset": "classic"}, {}, "a list of values"),
        ({"size": []}, {}, "a list of values"),
        ({"size": [4, 4]}, {}, "both called '4'"),
        ({"fitness": [lambda games: 0]}, {}, "name the values of fitness"),
        ({"size": range(10**12)}, {}, "at most 200"),
        ({"size": [4, 5]}, {"runs": 6000}, "12,000 runs"),
        (["size"], {}, "maps settings"),
    ],
)
def test_a_faulty_sweep_is_refused_before_anything_is_written(vary, options, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        study(tmp_path / "new" / "sweep", vary=vary, **{"runs": 1, **options})
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("inside", "changes", "cause"),
    [
        ("", {"vary": None}, "holds a sweep over population, elitism"),
        ("", {"vary": {"population": [8]}}, "holds a sweep over"),
        ("", {"size": 5}, "other settings"),
        (FOLDERS[0], {}, "already holds a run"),
    ],
)
def test_a_sweep_is_never_overwritten(inside, changes, cause, swept):
    before = files(swept[0])
    with pytest.raises(ValueError, match=cause):
        study(swept[0] / inside, **{"runs": 2, "vary": VARY, **OPTIONS, **changes})
    assert files(swept[0]) == before


@pytest.mark.parametrize("damage", [{"version": 2}, {"vary": {}}, {"vary": {"size": [1]}}])
def test_a_damaged_plan_is_named(damage, tmp_path):
    plan = json.loads((DATA / "formats/sweep-1/sweep.json").read_text())
    (tmp_path / "sweep.json").write_text(json.dumps(plan | damage))
    with pytest.raises(ValueError, match=r"sweep\.json"):
        study(tmp_path, runs=1, resume=True)


def test_any_value_gets_a_name_and_a_folder_of_its_own(tmp_path):
    vary = {
        "size": [(3, 4)],
        "train_seeds": [range(1, 21)],
        "fitness": [np.sum],
        "braid": np.ones(1),
    }
    (variant,) = variants_of(axes_of(vary, {}))
    assert str(variant) == "size = 3x4, train_seeds = 1-20, fitness = sum, braid = 1.0"
    odd = variants_of(axes_of({"config": ["../a", "..:a", "..-a", "é" * 300, "é" * 301]}, {}))
    folders = {each.folder_in(tmp_path) for each in odd}
    assert (len(folders), {folder.parent for folder in folders}) == (5, {tmp_path})


def test_the_command_reads_values_as_their_flags_do():
    typed = [
        "Size = 5, 8x12,",
        "train-seeds=1-3,7;endless",
        "braid=.5",
        "braid=0",
        "max_visits=none",
    ]
    assert parse_vary(typed) == {
        "size": {"5": (5, 5), "8x12": (8, 12)},
        "train_seeds": {"1-3,7": "1-3,7", "endless": "endless"},
        "braid": {".5": 0.5, "0": 0.0},
        "max_visits": {"none": None},
    }
    for text in ("size", "population=many", "recurrent=2", "braid=half", "size=5,5"):
        with pytest.raises(ValueError, match=text.split("=")[0]):
            parse_vary([text])


def test_a_switch_that_is_not_typed_can_be_varied(cli, tmp_path, monkeypatch):
    asked = {}
    monkeypatch.setattr("panda_env.baselines.study", lambda out, **options: asked.update(options))
    assert cli("study", "--out", tmp_path, "--runs", 1, "--vary", "replays=true,false")[0] == 0
    assert axes_of(asked["vary"], asked) == {"replays": {"true": True, "false": False}}


def test_a_sweep_neither_forgets_a_variant_nor_takes_one_of_another_recipe(tmp_path):
    options = {"runs": 1, "preset": "classic", "size": 3, "generations": 1}
    study(tmp_path, vary={"elitism": [0, 1]}, population=8, **options)
    for values, cause in (([2], "give all those values too"), ([0, 1, 2], "other settings")):
        with pytest.raises(InputError, match=cause):
            study(tmp_path, vary={"elitism": values}, population=9, **options)
    with pytest.raises(InputError, match="no variant with elitism = 2: to add it"):
        study(tmp_path, runs=1, vary={"elitism": [0, 1, 2]}, resume=True)
    resumed = study(tmp_path, runs=1, vary={"elitism": [1]}, resume=True)
    assert list(resumed.studies) == ["elitism = 0", "elitism = 1"]
