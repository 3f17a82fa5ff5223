"""The rows of a comparison: each is one policy, or several training runs of one method."""

import heapq
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from panda_env.agents.registry import AGENT_NAMES, Policy, loaded
from panda_env.baselines.evaluation.episodes import Episode, Level, Trajectory
from panda_env.baselines.evaluation.player import Player
from panda_env.baselines.evaluation.rollout import rollout
from panda_env.engine.task import Task
from panda_env.errors import InputError

_CHAMPION = "champion.json"
_PICTURED = 4  # of an agent's worst episodes, in failures.png


class Played(NamedTuple):
    episodes: list[Episode]  # the same mazes for one run after another
    runs: int
    worst: list[Trajectory]  # of the first run, the worst first


class Entrant(NamedTuple):
    name: str
    players: list[Player]

    @classmethod
    def of(cls, name: str, runs: Sequence[Policy], task: Task, level: Level) -> "Entrant":
        labels = [f"{name}, run {number + 1}" for number in range(len(runs))]
        labelled = zip(labels if len(runs) > 1 else [name], runs, strict=True)
        return cls(name, [Player(label, run, task, level) for label, run in labelled])

    def play(self, levels: Sequence[Level]) -> Played:
        episodes: list[Episode] = []

        def scored(player: Player) -> Iterator[Trajectory]:
            for trajectory in rollout(player, levels):
                episodes.append(trajectory.episode(self.name))
                yield trajectory

        worst = [heapq.nsmallest(_PICTURED, scored(each), _standing) for each in self.players]
        return Played(episodes, len(self.players), worst[0])


def _standing(trajectory: Trajectory) -> tuple[float, float]:
    return trajectory.efficiency, trajectory.fitness


def loaded_runs(name: str, policy: Policy) -> list[Policy]:
    if not (runs := runs_of(policy)):
        raise InputError(f"{name} has no runs: give at least one policy")
    return list(map(loaded, runs))


def runs_of(policy: Policy) -> list[Policy]:
    """The policies in a list, or in the folder of a study, of a run, or of saved files."""
    if type(policy) in (list, tuple):  # a named tuple may be an agent
        return [run for each in policy for run in runs_of(each)]
    is_path = isinstance(policy, str | os.PathLike) and os.fspath(policy) not in AGENT_NAMES
    if not (is_path and os.fspath(policy) and os.path.isdir(policy)):  # noqa: PTH112
        return [policy]
    folder = Path(policy)
    if (folder / "sweep.json").exists():
        raise InputError(f"{folder} is a sweep: name the folders in it, and each makes a row")
    files = [*folder.glob(f"seed-*/{_CHAMPION}"), *folder.glob(_CHAMPION)]
    if not (files or (folder / "study.json").exists()):
        saved = ([*folder.glob(f"[!.]*.{suffix}")] for suffix in ("zip", "npz", "json"))
        files = next(filter(None, saved), [])
    if not files:
        raise InputError(f"the folder {folder} holds no finished run, and no .zip, .json or .npz")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))
