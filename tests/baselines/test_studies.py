"""Studies: their results, and that no interrupt, kill or failure loses a run's work."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
from support import DATA, timeless_bytes

from panda_env.agents import train
from panda_env.agents.neat.config import PRESET_FOLDER
from panda_env.baselines import compare, study

OPTIONS = {"size": 4, "population": 20, "generations": 4}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def files(folder):
    return {
        path.relative_to(folder): timeless_bytes(path)
        for path in folder.rglob("*")
        if path.suffix in (".json", ".csv")
    }


def generations_in(run):
    with suppress(FileNotFoundError):
        return len(json.loads((run / "checkpoint.json").read_text())["history"])
    return 0


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def logging_to(path, fails_at=None, stops_at=None):
    """An `on_generation` without state, which appends each generation's number to a file."""

    def log(generation):
        number = generation.row["generation"]
        if number == fails_at:
            raise ZeroDivisionError("a bug")
        with path.open("a") as file:
            file.write(f"{number} ")
        return number == stops_at

    return log


def logged(path):
    return list(map(int, path.read_text().split()))


@pytest.fixture(scope="module")
def dask():
    """The address of a cluster whose worker is a daemon process, as `dask worker` starts it."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(params=["local", pytest.param("dask", marks=pytest.mark.slow)])
def scheduler(request):
    return None if request.param == "local" else request.getfixturevalue("dask")


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, study(folder, runs=3, **OPTIONS)


@pytest.mark.slow
def test_each_run_is_what_train_makes_and_the_spread_sums_them_up(local, tmp_path):
    folder, result = local
    train(tmp_path, seed=2, **OPTIONS)
    assert files(folder / "seed-2") == files(tmp_path)
    scores = [run["validation_efficiency"] for run in result.runs]
    spread = result.spread["validation_efficiency"]
    assert (spread["mean"], spread["lowest"], spread["highest"]) == (
        np.mean(scores),
        min(scores),
        max(scores),
    )
    assert (folder / "curves.png").stat().st_size > 5000


@pytest.mark.slow
def test_an_interrupted_study_keeps_its_finished_runs(local, tmp_path):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study(tmp_path, runs=3, workers=1, progress=interrupt, **OPTIONS)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["seed-1", "study.json"]
    counts = []
    study(tmp_path, runs=3, resume=True, progress=lambda done, total: counts.append(done))
    assert counts == [1, 2, 3]
    assert files(tmp_path) == files(local[0])


@pytest.mark.slow
@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_script_needs_no_main_guard_and_its_runs_end_with_it_and_resume(
    stop, scheduler, tmp_path
):
    options = OPTIONS | {"generations": 60, "replays": True}
    (tmp_path / "script.py").write_text(f"""
import os, pathlib, signal, time
from panda_env.baselines import study

def hang(generation):
    if generation.row["generation"] == 30:
        time.sleep(2.5)  # so that a checkpoint is due
    if generation.row["generation"] == 40:
        pathlib.Path({str(tmp_path)!r}, "pid").write_text(str(os.getpid()))
        time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    study("study", runs=1, scheduler={scheduler!r}, on_generation=hang, **{options})
except KeyboardInterrupt:
    pass
""")
    folder, pid = tmp_path / "study", tmp_path / "pid"
    arguments = {"cwd": tmp_path, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "script.py"], **arguments) as script:
        try:
            wait_until(lambda: pid.exists() and pid.read_text())
            run = psutil.Process(int(pid.read_text()))
            if stop == "SIGINT":  # a terminal sends it to the whole group
                os.killpg(script.pid, signal.SIGINT)
            else:
                wait_until(lambda: generations_in(folder / "unfinished-seed-1") >= 30)
                script.send_signal(getattr(signal, stop))
            assert b"Traceback" not in script.communicate(timeout=30)[1]
        finally:
            script.kill()
    wait_until(lambda: has_ended(run), 20)
    kept, log = generations_in(folder / "unfinished-seed-1"), tmp_path / "log"
    assert kept >= 30
    study(folder, runs=1, scheduler=scheduler, on_generation=logging_to(log), **options)
    assert logged(log) == list(range(kept + 1, 61))
    train(tmp_path / "whole", **options)
    for path in (tmp_path / "whole").iterdir():
        if path.name not in ("curves.png", ".panda-maze"):  # which follow the seconds
            assert timeless_bytes(path) == timeless_bytes(folder / "seed-1" / path.name)
    assert [*folder.glob("unfinished-*"), *folder.rglob(".status")] == []


def test_a_failed_run_keeps_its_traceback_is_not_scored_and_resumes(scheduler, tmp_path):
    folder, log = tmp_path / "study", tmp_path / "log"
    options = {"runs": 1, "scheduler": scheduler, **OPTIONS}
    with pytest.raises(RuntimeError, match=r"(?s)seed 1 failed.*Traceback.*a bug"):
        study(folder, on_generation=logging_to(log, fails_at=2), **options)
    with pytest.raises(ValueError, match="no finished run"):
        compare(folder)
    with pytest.raises(ValueError, match="its size is"):
        study(folder, **options | {"size": 5})
    study(folder, on_generation=logging_to(log), **options)
    assert logged(log) == [1, 2, 3, 4]
    train(tmp_path / "whole", **OPTIONS)
    assert files(folder / "seed-1") == files(tmp_path / "whole")


@pytest.mark.slow
def test_a_failed_run_stops_the_others_which_keep_their_checkpoints(tmp_path):
    def hang(generation):
        if generation.row["generation"] == 2:
            if generation.champion.metadata["panda_maze"]["seed"] == 2:
                time.sleep(600)
            while not (tmp_path / "unfinished-seed-2/champion.json").exists():
                time.sleep(0.05)
            os._exit(1)

    with pytest.raises(ValueError, match="seed 1 failed: its process was killed"):
        study(tmp_path, runs=2, workers=2, on_generation=hang, **OPTIONS)
    assert [generations_in(tmp_path / f"unfinished-seed-{seed}") for seed in (1, 2)] == [1, 1]
    assert len(study(tmp_path, runs=2, **OPTIONS).runs) == 2


@pytest.mark.slow
def test_a_run_that_on_generation_ended_is_finished_even_if_the_study_stops_then(
    tmp_path, monkeypatch
):
    def interrupt(write):
        raise KeyboardInterrupt

    folder, log = tmp_path / "study", tmp_path / "log"
    options = {"runs": 1, "on_generation": logging_to(log, stops_at=2), **OPTIONS}
    with monkeypatch.context() as patch:  # just before the folder is renamed
        patch.setattr(sys.modules[study.__module__], "retry_while_open", interrupt)
        with pytest.raises(KeyboardInterrupt):
            study(folder, **options)
    for _ in range(2):
        (run,) = study(folder, **options).runs
        assert (run["stop_reason"], logged(log)) == ("on_generation", [1, 2])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("where", "scheduler"),
    [("script", "local"), ("script", "dask"), ("module", "local")],
    indirect=["scheduler"],
)
def test_a_run_whose_fitness_has_state_never_goes_on_without_it(
    where, scheduler, tmp_path, monkeypatch
):
    name, broken = "my_novelty", tmp_path / "broken"
    source = f"""
import os
archive = []
def novelty(games):
    archive.append(games.visited.mean())
    if len(archive) == 3 and os.path.exists({str(broken)!r}):
        raise OSError("the disk is full")
    return abs(games.visited.mean(axis=1) - sum(archive))
"""

    def fresh():
        exec(source, names := {"__name__": "__main__"})
        return names["novelty"]

    if where == "module":
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
    fitness = __import__(name).novelty if where == "module" else fresh()
    options = {"runs": 2, "workers": 1, "scheduler": scheduler, "fitness": fitness, **OPTIONS}
    broken.touch()
    with pytest.raises(ValueError, match="failed: the disk is full"):
        study(tmp_path / "study", **options)
    broken.unlink()
    with pytest.warns(UserWarning, match="starts again from its beginning"):
        study(tmp_path / "study", **options)
    for seed in (1, 2):
        train(tmp_path / str(seed), seed=seed, fitness=fresh(), **OPTIONS)
        assert files(tmp_path / f"study/seed-{seed}") == files(tmp_path / str(seed))


def test_a_study_made_with_a_config_is_not_continued_without_it(tmp_path):
    def stop(done, total):
        raise KeyboardInterrupt

    options = {"runs": 1, "progress": stop, **OPTIONS}
    with pytest.raises(KeyboardInterrupt):
        study(tmp_path, config=PRESET_FOLDER / "best-nearest.cfg", **options)
    train(tmp_path / "seed-1", config=PRESET_FOLDER / "best-nearest.cfg", **OPTIONS)
    with pytest.raises(ValueError, match=r"efficiency_power is 12.0, not 4.0.*`resume=True`"):
        study(tmp_path, **options)


@pytest.mark.parametrize(
    ("name", "vary"),
    [
        *((name, None) for name in ("summary.md", "summary.csv", "curves.png", "study.json")),
        *((name, {"elitism": [1]}) for name in ("summary.md", "sweep.png", "sweep.json")),
        ("elitism-1/study.json", {"elitism": [1]}),
        ("unfinished-seed-1/notes.txt", None),
    ],
)
def test_someone_elses_file_is_refused_at_once_and_stays(name, vary, tmp_path):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text('{"version": 1, "mine": true}')
    with pytest.raises(ValueError, match=f"{path.name}|already holds a run"):
        study(tmp_path, runs=1, vary=vary, **OPTIONS)
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == [path]
    assert path.read_text() == '{"version": 1, "mine": true}'


def test_the_reports_of_an_earlier_release_are_ours_until_they_are_edited(tmp_path):
    folder = shutil.copytree(DATA / "formats/study-1-best", tmp_path / "study")
    (folder / "summary.md").write_text("notes")
    with pytest.raises(ValueError, match=r"summary\.md was not written by PandaMaze"):
        study(folder, runs=1, resume=True)
    for name in ("summary.csv", "curves.png"):  # it wrote all three, and no manifest
        (folder / name).write_text("old")
    for _ in range(2):
        result = study(folder, runs=1, resume=True)
        assert (folder / "summary.md").read_text(encoding="utf-8") == result.to_markdown()
    (folder / "summary.md").write_text("notes")
    with pytest.raises(ValueError, match=r"summary\.md has been edited"):
        study(folder, runs=1, resume=True)


@pytest.mark.slow
def test_other_settings_do_not_overwrite_a_study(local):
    with pytest.raises(ValueError, match="other settings"):
        study(local[0], runs=3, **{**OPTIONS, "size": 5})


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_files(local, tmp_path):
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(n_workers=0, processes=False, **LOOPBACK)
        )
        client, workers = stack.enter_context(distributed.Client(cluster)), {}
        for name in ("doomed", "spared"):
            flags = f"--name {name} --nthreads 1 --no-nanny --no-dashboard".split()
            flags += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
            command = [
                sys.executable,
                "-m",
                "distributed.cli.dask_worker",
                cluster.scheduler_address,
                *flags,
            ]
            workers[name] = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.DEVNULL)
            )
            stack.callback(workers[name].kill)
        client.wait_for_workers(2, timeout=120)
        running = stack.enter_context(ThreadPoolExecutor()).submit(
            study, tmp_path, runs=3, scheduler=cluster.scheduler_address, **OPTIONS
        )
        while not all(client.processing().values()):
            assert not running.done()
            time.sleep(0.05)
        workers["doomed"].kill()
        running.result(timeout=240)
    assert files(tmp_path) == files(local[0])


@pytest.mark.slow
def test_an_unreachable_scheduler_is_named(tmp_path):
    pytest.importorskip("distributed")
    with socket.socket() as ours:  # bound but not listening, so nobody else can be there
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ValueError, match=f"cannot reach a Dask scheduler at {address}"):
            study(tmp_path / "study", runs=1, scheduler=address)
    assert not (tmp_path / "study").exists()
