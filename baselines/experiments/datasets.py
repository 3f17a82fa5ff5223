"""`dataset`: an agent's episodes as a local Minari dataset, for offline learning."""

import dataclasses
import errno
import itertools
import os
import pickle
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Unpack

import gymnasium
import numpy as np

from panda_env._util.files import locked, naming, remove_empty, scratch_folder
from panda_env.agents.batching import stacked
from panda_env.agents.envs.trajectory import Level, Trajectory, maze_name
from panda_env.agents.registry import Policy, name_of
from panda_env.agents.splits import find_test_seed
from panda_env.baselines.evaluation.episodes import MazeSet
from panda_env.baselines.evaluation.rollout import Runner, rollout
from panda_env.engine.task import Task, TaskOptions
from panda_env.errors import InputError, option
from panda_env.mazes.seeds import Seeds

_ID = re.compile(r"([-\w]{2,}(/[-\w]+)*/)?[-\w]+-v\d+", re.ASCII)
_CHUNK_STEPS = 5000
_WRITER = Path(__file__).with_name("dataset_writer.py")


def dataset(
    agent: Policy,
    *,
    id: str,
    seeds: Seeds | None = None,
    progress: Callable[[int, int], object] | None = None,
    **task: Unpack[TaskOptions],
) -> Path:
    """Store one episode per maze where `minari.load_dataset(id)` finds it, and return that folder.

    It needs the `minari` extra. A dataset is stored whole or not at all, and never overwritten.

    Args:
        agent: As for `compare`.
        id: Like `panda/oracle-v0`.
        seeds: The mazes, unless they are given by `maze` or `mazes`.
        progress: Called with the number of episodes played and the number of all.
        task: The environment's arguments. The `observation` that is stored is by default the
            agent's own, but may be any other.
    """
    if not isinstance(id, str) or not _ID.fullmatch(id):
        raise InputError(
            f"Minari cannot take the id {id!r}: it has letters, digits, - and _, and ends in a "
            "version, like panda/oracle-v0"
        )
    if "data" in id.split("/"):  # Minari takes a folder that holds `data` for a dataset
        raise InputError(f"Minari cannot take the id {id!r}: no namespace may be named data")
    minari, checked = _minari(), Task.of(task, "dataset")
    if seeds is None and not all(source.maze_count for source in checked.sources):
        raise InputError(f"{option('seeds')} must name the mazes to play, like 1-1000")
    maze_set = MazeSet.of(checked, seeds)
    folder = Path(minari.storage.get_dataset_path(id))
    with _building(id, folder) as scratch:
        if any(find_test_seed(source) is not None for source in maze_set.sources):
            warning = "this dataset holds test mazes: score nothing on them after it"
            warnings.warn(warning, stacklevel=2)
        runner = Runner(name_of(agent), agent, checked, maze_set.levels[0])
        if not task.get("observation"):
            checked = checked.changed(runner.task.observation_options)
        # The spec holds given mazes themselves, so `recover_environment` needs none of their files.
        spec = dataclasses.replace(gymnasium.spec("PandaMaze-v0"), kwargs=checked.to_dict())
        env = gymnasium.make(spec)
        storage = minari.dataset.minari_storage.MinariStorage.new(
            scratch / "data", env.observation_space, env.action_space, spec, jpeg_encoding=False
        )
        storage.update_metadata(
            {
                "dataset_id": id,
                "algorithm_name": runner.name,
                "description": f"{maze_set.title}, played by {runner.name}",
                "minari_version": minari.__version__,
            }
        )
        _write(storage, _chunks(runner, env, maze_set.levels, progress), scratch)
        if namespace := id.rpartition("/")[0]:
            with suppress(ValueError):  # it exists
                minari.namespace.create_namespace(namespace)
    return folder


def _minari() -> Any:
    try:
        import h5py  # noqa: F401
        import minari.namespace
    except ImportError:
        raise InputError(
            "a dataset needs Minari: install PandaMaze with the minari extra"
        ) from None
    return minari


@contextmanager
def _building(id: str, folder: Path) -> Iterator[Path]:
    """Lock the id, and yield a folder that becomes `folder` if the block succeeds."""

    def refuse_existing() -> None:
        if os.path.lexists(folder):
            raise InputError(f"the dataset {id} exists already, in {folder}: choose another id")

    hidden = folder.with_name(f".{folder.name}.lock")  # Minari lists no hidden folder
    refuse_existing()
    with ExitStack() as stack:
        stack.callback(remove_empty, [hidden])  # also one that a killed command left
        try:
            stack.enter_context(locked(hidden))
        except InputError as error:
            if not isinstance(error.__context__, TimeoutError):
                raise
            raise InputError(
                f"another command is writing the dataset {id}: choose another id"
            ) from None
        refuse_existing()
        with scratch_folder(hidden, folder) as scratch, naming(folder, scratch):
            (whole := scratch / folder.name).mkdir()
            yield whole
            refuse_existing()  # Minari's own functions take no lock
            whole.rename(folder)


def _write(storage: Any, chunks: Iterable[list[Any]], scratch: Path) -> None:
    """Add the episodes through `dataset_writer.py`, and raise its failure as an `OSError`."""
    command = [sys.executable, "-P", "-Wignore", str(_WRITER), str(scratch)]
    environ = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stderr=pipe, env=environ) as writer:
        assert writer.stdin is not None
        try:
            for message in itertools.chain([storage], chunks, [None]):
                try:
                    pickle.dump(message, writer.stdin)
                    writer.stdin.flush()
                except OSError:  # the writer has ended, and says why below
                    break
        except BaseException:
            writer.kill()
            raise
        finally:
            stderr = writer.communicate()[1].decode(errors="replace").strip()
    if found := writer.returncode and re.search(r"errno[ =]+(\d+)", stderr, re.IGNORECASE):
        raise OSError(int(found[1]), os.strerror(int(found[1])), str(scratch))
    if writer.returncode:
        cause = stderr or f"the writing process ended with status {writer.returncode}"
        raise OSError(errno.EIO, cause, str(scratch))


def _chunks(
    runner: Runner,
    env: gymnasium.Env[Any, Any],
    levels: list[Level],
    progress: Callable[[int, int], object] | None,
) -> Iterator[list[Any]]:
    """Lists of Minari's `EpisodeBuffer`, with about `_CHUNK_STEPS` steps in each."""
    from minari.data_collector import EpisodeBuffer

    chunk, steps = [], 0
    for done, trajectory in enumerate(rollout(runner, levels), start=1):
        if not trajectory.actions:
            raise InputError(
                f"a wrapper of {runner.name} ended {maze_name(trajectory.level)} before any action"
            )
        chunk.append(EpisodeBuffer(**_transitions(env, trajectory)))
        steps += len(trajectory.actions)
        if steps >= _CHUNK_STEPS or done == len(levels):
            yield chunk
            chunk, steps = [], 0
            if progress:
                progress(done, len(levels))


def _transitions(env: gymnasium.Env[Any, Any], trajectory: Trajectory) -> dict[str, Any]:
    """What the dataset's own environment, which has no wrappers, returns for these actions."""
    level, actions = trajectory.level, list(trajectory.actions)
    start: Any = {"seed": level.get("maze_seed", 0), "options": dict(level) or None}
    first, info = env.reset(**start)
    observations, rewards, terminated, truncated, infos = zip(*map(env.step, actions), strict=True)
    return {
        **start,
        "observations": stacked([first, *observations]),
        "actions": np.array(actions),
        "rewards": np.array(rewards),
        "terminations": np.array(terminated),
        # An episode that a wrapper ended is cut short here.
        "truncations": np.array([*truncated[:-1], not terminated[-1]]),
        "infos": stacked([info, *infos]),
    }
