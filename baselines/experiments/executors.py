"""Where the runs of a study are trained: in local processes, or in those of a Dask cluster.

Either way a run has a process of its own and comes back as bytes, so no disk is shared.

The standard library's pool does not serve. Its spawned workers import the caller's script again,
so one without a `__main__` guard breaks, and forking is unsafe beside threads. Its workers also
outlive a killed parent, cannot be stopped mid-run before Python 3.14, and cannot be started from
a Dask worker, which is a daemon.
"""

import base64
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle

from panda_env._util.threads import available_threads
from panda_env.agents.neat.training.callbacks import Experiment
from panda_env.errors import InputError

Files = dict[str, bytes]
Job = dict[str, Any]  # the settings of a run, its functions, and the name of its variant
Jobs = Mapping[Path, Job]  # by the folder that the run will get

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 60
_BAD_INPUT = 2  # the child's exit status after an `InputError` or an `OSError`
_CHILD = "from panda_env.baselines.experiments.executors import serve; serve()"


def packed(own: Experiment) -> dict[str, str]:
    """The part of a job that carries the caller's functions, by value if they are a script's."""
    try:
        return {"experiment": base64.b64encode(cloudpickle.dumps(own)).decode()}
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"`fitness` and `on_generation` must pickle to reach each run's process: {error}"
        ) from None


def run_locally(jobs: Jobs, workers: int | None) -> Iterator[tuple[Path, Files]]:
    count = max(1, min(workers or available_threads(), len(jobs)))
    threads, stop = max(1, available_threads() // count), threading.Event()
    with ThreadPoolExecutor(count) as pool:
        try:
            runs = {pool.submit(train_apart, job, threads, stop): run for run, job in jobs.items()}
            for future in as_completed(runs):
                yield runs.pop(future), future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "a scheduler needs Dask: install PandaMaze with the cluster extra"
        ) from None
    connect: Any = Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no workers") from None
        yield client


def run_on_cluster(jobs: Jobs, client: Any) -> Iterator[tuple[Path, Files]]:
    """Dask gives the runs of a worker that dies to another."""
    import distributed
    from distributed import KilledWorker

    runs = {client.submit(train_apart, job, 1, pure=False): run for run, job in jobs.items()}
    finishing: Any = distributed.as_completed
    for future in finishing(runs, loop=client.loop):
        try:
            files = future.result()
        except (InputError, KilledWorker) as error:
            raise InputError(
                f"{_name(jobs[runs[future]])} failed on the cluster: {error}"
            ) from error
        yield runs.pop(future), files


def train_apart(job: Job, threads: int, stop: threading.Event | None = None) -> Files:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as complaints:
        environment = {**os.environ, "NUMBA_NUM_THREADS": str(threads)}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)  # import what this process imports
        command = [sys.executable, "-P", "-c", _CHILD, folder]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=complaints, env=environment
        ) as child:
            assert child.stdin is not None
            child.stdin.write(json.dumps(job).encode() + b"\n")
            child.stdin.flush()
            while child.poll() is None and not (stop and stop.is_set()):
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.2)
        if child.returncode:
            complaints.seek(0)
            said = complaints.read().decode(errors="replace").strip()
            failed = f"{_name(job)} failed"
            if child.returncode == _BAD_INPUT:
                raise InputError(f"{failed}: {said.splitlines()[-1]}")
            if "Traceback" in said:
                raise RuntimeError(f"{failed}:\n{said}")
            raise InputError(f"{failed}: it was stopped")
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def _name(job: Job) -> str:
    variant = f" and {job['variant']}" if job.get("variant") else ""
    return f"the run with seed {job['seed']}{variant}"


def serve() -> None:
    """The child's side. Its input closes when its parent stops or dies, and then it ends too."""
    from panda_env.agents.neat.training.run import evolve
    from panda_env.agents.neat.training.settings import Settings
    from panda_env.agents.neat.training.trainer import Evolution

    def end_with_parent() -> None:
        os.read(lifeline, 1)
        shutil.rmtree(sys.argv[1], ignore_errors=True)  # a killed parent cannot
        os._exit(1)

    job = json.loads(sys.stdin.readline())
    settings, own = Settings.from_data(job), pickle.loads(base64.b64decode(job["experiment"]))
    # On Windows, loading SciPy hangs while a thread waits on standard input, so move the pipe.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        evolve(Evolution(settings, own=own), Path(sys.argv[1]))
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(_BAD_INPUT)
