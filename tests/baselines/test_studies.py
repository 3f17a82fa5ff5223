import os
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

from panda_env.agents import train
from panda_env.baselines import study
from panda_env.baselines.experiments.executors import train_apart

OPTIONS = {"size": 4, "population": 20, "generations": 4}


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.suffix in (".json", ".csv")
    }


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
    assert sorted(path.name for path in tmp_path.iterdir()) == ["seed-1", "study.json"]
    counts = []
    study(tmp_path, runs=3, resume=True, progress=lambda done, total: counts.append(done))
    assert counts == [1, 2, 3]
    assert files(tmp_path) == files(local[0])


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_script_needs_no_main_guard_and_its_runs_end_with_it(stop, tmp_path):
    (tmp_path / "script.py").write_text(
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from panda_env.baselines import study\n"
        "study('study', runs=2, workers=1, size=4, population=20, generations=100_000)\n"
    )
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with psutil.Popen([sys.executable, "script.py"], cwd=tmp_path, env=environment) as script:
        while not any(tmp_path.glob("*/checkpoint.json")):
            assert script.poll() is None
            time.sleep(0.05)
        (run,) = script.children()
        script.send_signal(stop)
        script.wait(20)
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while run.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_bug_in_a_run_is_not_blamed_on_the_input():
    with pytest.raises(RuntimeError, match=r"(?s)seed 1 failed.*Traceback"):
        train_apart({"seed": 1}, threads=1)


@pytest.mark.slow
def test_other_settings_do_not_overwrite_a_study(local):
    with pytest.raises(ValueError, match="other settings"):
        study(local[0], runs=3, **{**OPTIONS, "size": 5})


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_files(local, tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp", **loopback)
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
