"""`dataset`: an agent's episodes as a local Minari dataset, for offline learning."""

import json
import re
import shutil
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Unpack

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from panda_env.agents.registry import Policy, name_of
from panda_env.agents.splits import find_test_seed
from panda_env.baselines.evaluation.episodes import Level, MazeSet, Trajectory, maze_name
from panda_env.baselines.evaluation.rollout import Player, rollout
from panda_env.engine.task import Task, TaskOptions
from panda_env.errors import InputError, option
from panda_env.mazes.seeds import Seeds

_ID = re.compile(r"([-\w]{2,}(/[-\w]+)*/)?[-\w]+-v\d+", re.ASCII)
_STEPS_AT_ONCE = 5000


def dataset(
    agent: Policy,
    *,
    id: str,
    seeds: Seeds | None = None,
    progress: Callable[[int, int], object] | None = None,
    **task: Unpack[TaskOptions],
) -> Path:
    """Store one episode a maze where `minari.load_dataset(id)` finds it, and return that folder.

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
    minari, checked = _minari(), Task.of(task, "dataset")
    if seeds is None and not all(source.maze_count for source in checked.sources):
        raise InputError(f"{option('seeds')} must name the mazes to play, like 1-1000")
    lineup = MazeSet.of(checked, seeds, None)
    if (folder := Path(minari.storage.get_dataset_path(id))).exists():
        raise InputError(f"the dataset {id} exists already, in {folder}: choose another id")
    if any(find_test_seed(source) is not None for source in lineup.sources):
        warnings.warn("this dataset holds test mazes: score nothing on them after it", stacklevel=2)
    player = Player(name_of(agent), agent, checked, lineup.levels[0])
    own = {} if task.get("observation") else player.task.observation_options
    env = _recoverable(checked.changed(own))
    try:
        stored = _create(minari, id, env, player.name, lineup.title)
        for batch, done in _batches(minari, player, env, lineup.levels):
            stored.update_dataset_from_buffer(batch)
            if progress:
                progress(done, len(lineup.levels))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder


def _minari() -> Any:
    try:
        import h5py  # noqa: F401
        import minari
    except ImportError:
        raise InputError(
            "a dataset needs Minari: install PandaMaze with the minari extra"
        ) from None
    return minari


def _recoverable(task: Task) -> gymnasium.Env[Any, Any]:
    """The environment as Minari will make it again, with its mazes in its spec, not in files."""
    spec = gymnasium.make("PandaMaze-v0", **task.options()).spec
    assert spec is not None
    return gymnasium.make(EnvSpec(**json.loads(spec.to_json()) | {"additional_wrappers": ()}))


def _create(minari: Any, name: str, env: gymnasium.Env[Any, Any], agent: str, mazes: str) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"`\w+` is set to None")  # an author, an address...
        return minari.create_dataset_from_buffers(
            name,
            [],
            env,
            algorithm_name=agent,
            description=f"{mazes}, played by {agent}",
            jpeg_encoding=False,  # which would change the pixels
        )


def _batches(
    minari: Any, player: Player, env: gymnasium.Env[Any, Any], levels: list[Level]
) -> Iterator[tuple[list[Any], int]]:
    batch, steps = [], 0
    for done, trajectory in enumerate(rollout(player, levels), start=1):
        if not trajectory.actions:
            raise InputError(
                f"a wrapper of {player.name} ended {maze_name(trajectory.level)} before any action"
            )
        batch.append(minari.data_collector.EpisodeBuffer(**_transitions(env, trajectory)))
        steps += len(trajectory.actions)
        if steps >= _STEPS_AT_ONCE or done == len(levels):
            yield batch, done
            batch, steps = [], 0


def _transitions(env: gymnasium.Env[Any, Any], trajectory: Trajectory) -> dict[str, Any]:
    """What the dataset's own environment, which has no wrappers, returns for these actions."""
    level, actions = trajectory.level, list(trajectory.actions)
    start: Any = {"seed": level.get("maze_seed", 0), "options": dict(level) or None}
    first, info = env.reset(**start)
    observations, rewards, terminated, truncated, infos = zip(*map(env.step, actions), strict=True)
    return {
        **start,
        "observations": _stacked([first, *observations]),
        "actions": np.array(actions),
        "rewards": np.array(rewards),
        "terminations": np.array(terminated),
        # An episode that a wrapper ended is cut short here.
        "truncations": np.array([*truncated[:-1], not terminated[-1]]),
        "infos": _stacked([info, *infos]),
    }


def _stacked(values: list[Any]) -> Any:
    if isinstance(values[0], dict):
        return {key: np.array([value[key] for value in values]) for key in values[0]}
    return np.array(values)
