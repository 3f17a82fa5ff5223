"""`compare`: every agent on the same mazes."""

import heapq
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Unpack, overload

from panda_env._util.checks import true_or_false
from panda_env._util.files import PathLike, writable_folder
from panda_env.agents.registry import AGENT_NAMES, Policy, loaded
from panda_env.baselines.evaluation.episodes import Episode, Level, MazeSet, Played, Trajectory
from panda_env.baselines.evaluation.overlap import met_before, trained_seeds
from panda_env.baselines.evaluation.report import TASKS, Comparison, Suite, refuse_clashes
from panda_env.baselines.evaluation.rollout import Player, Policies, named, rollout
from panda_env.engine.task import Task, TaskOptions
from panda_env.errors import InputError, option
from panda_env.mazes.seeds import Seeds, as_seeds

MAX_TRAINING_MAZES = 1000  # that `gap` plays
TrainSeeds = Seeds | Mapping[str, Seeds] | None


@overload
def compare(
    agents: Policies | None = None,
    *,
    seeds: Seeds | None = None,
    train_seeds: TrainSeeds = None,
    out: PathLike | None = None,
    suite: Literal[True],
    **task: Unpack[TaskOptions],
) -> Suite: ...


@overload
def compare(
    agents: Policies | None = None,
    *,
    seeds: Seeds | None = None,
    train_seeds: TrainSeeds = None,
    out: PathLike | None = None,
    suite: bool = False,
    gap: bool = False,
    **task: Unpack[TaskOptions],
) -> Comparison: ...


def compare(
    agents: Policies | None = None,
    *,
    seeds: Seeds | None = None,
    train_seeds: TrainSeeds = None,
    out: PathLike | None = None,
    suite: bool = False,
    gap: bool = False,
    **task: Unpack[TaskOptions],
) -> Comparison:
    """Play each agent once on each maze, and score them with 95% intervals.

    Args:
        agents: A policy, a list of them, or a dict from names to them; by default all that are
            built in. A policy is what `make_agent` takes, an agent, an `obs -> action` function,
            or an object with Stable-Baselines3's `predict`. A list in place of a policy, or a
            study's folder, holds the training runs of one method, and makes one row.
        seeds: The mazes; by default `TEST_SEEDS`.
        train_seeds: The mazes that your policies learnt from, or a dict of those by agent. A scored
            maze that has the layout of one, or of one in a champion's metadata, raises a warning.
        out: A folder for every episode as CSV, the tables as Markdown, and plots.
        suite: Play the eight tasks of the suite, and return a `Suite`.
        gap: Also play each agent on its first 1,000 training mazes, and report the difference.
        task: The environment's arguments for the mazes, the limits and the observation. Each
            agent that names its own `observation` gets that. With `mazes`, an entry that has no
            `maze_seeds` of its own is played on `seeds`.
    """
    suite, gap = true_or_false(option("suite"), suite), true_or_false(option("gap"), gap)
    if suite:
        refuse_clashes(task, gap)
    checked = Task.of(task, "compare")
    tasks = {name: checked.changed(TASKS[name]) for name in TASKS} if suite else {"": checked}
    policies = named(AGENT_NAMES if agents is None else agents)
    own_seeds = _own_seeds(train_seeds, policies, checked)
    shared = None if train_seeds is None or own_seeds else as_seeds(train_seeds, "train_seeds")  # type: ignore[arg-type]
    if suite and seeds is not None:
        seeds = as_seeds(seeds, "seeds")  # which may be an iterator
    lineups = {name: MazeSet.of(each, seeds, shared) for name, each in tasks.items()}
    runs = {name: loaded_runs(name, policy) for name, policy in policies.items()}
    contests = {name: _Contest(runs, tasks[name], lineups[name], own_seeds) for name in tasks}
    training = contests[""].training_levels() if gap else {}
    if out is not None:
        writable_folder(out)
    notes = {name: list(contest.notes()) for name, contest in contests.items()}
    told = [f"in {name}, " * suite + note for name in notes for note in notes[name]]
    for note in told:
        warnings.warn(note, stacklevel=2)
    tables = {name: contest.play(notes[name], training) for name, contest in contests.items()}
    table = Suite(tables, checked, told) if suite else tables[""]
    if out is not None:
        table.save(out)
        for name, contest in contests.items():
            file = f"failures-{name}.png" if suite else "failures.png"
            contest.draw_failures(tables[name], Path(out) / file)
    return table


class _Contest:
    """The agents, ready to play one task."""

    def __init__(
        self,
        runs: Mapping[str, list[Policy]],
        task: Task,
        lineup: MazeSet,
        own_seeds: Mapping[str, Sequence[int]],
    ) -> None:
        self._task, self._lineup, self._own_seeds = task, lineup, own_seeds
        self._entrants = [Entrant.of(name, runs[name], task, lineup.levels[0]) for name in runs]

    def notes(self) -> Iterator[str]:
        players = (player for entrant in self._entrants for player in entrant.players)
        yield from met_before({player.name: player.agent for player in players}, self._lineup)
        for name, seeds in self._own_seeds.items():
            for note in met_before({}, self._lineup._replace(train_seeds=seeds)):
                yield f"for {name}, {note}"

    def training_levels(self) -> dict[str, list[Level]]:
        """For each agent whose training mazes are known, the first of them."""
        if self._task.is_mix or self._task.maze is not None:
            raise InputError(
                f"{option('gap')} needs generated mazes of one kind, and no {option('maze')} or {option('mazes')}"
            )
        levels: dict[str, list[Level]] = {}
        for name, players in self._entrants:
            runs = [player.agent for player in players]
            stored = trained_seeds(runs, self._task.recipe, MAX_TRAINING_MAZES)
            if seeds := self._own_seeds.get(name) or stored or self._lineup.train_seeds:
                first = dict.fromkeys(seeds[:MAX_TRAINING_MAZES])
                levels[name] = [{"maze_seed": seed} for seed in first]
        if not levels:
            raise InputError(
                f"{option('gap')} needs {option('train_seeds')}, or a champion that was trained on mazes of this kind"
            )
        return levels

    def play(self, notes: list[str], training: Mapping[str, list[Level]]) -> Comparison:
        entrants = {entrant.name: entrant for entrant in self._entrants}
        played = {name: entrant.play(self._lineup.levels) for name, entrant in entrants.items()}
        known = {name: entrants[name].play(levels) for name, levels in training.items()}
        return Comparison(played, self._lineup, notes, known)

    def draw_failures(self, table: Comparison, path: Path) -> None:
        """Of an agent with several runs, the first is shown."""
        from panda_env.baselines.evaluation.plots import draw_failures

        worst = [(players[0], table._played[name].worst) for name, players in self._entrants]
        draw_failures(worst, self._lineup, path)


def _own_seeds(
    given: TrainSeeds, policies: Mapping[str, Policy], task: Task
) -> dict[str, Sequence[int]]:
    if not isinstance(given, Mapping):
        return {}
    if all(source.maze for source in task.sources):
        task.refuse_unless_generated(train_seeds=given)
    for name in given:
        if name not in policies:
            raise InputError(
                f"{option('train_seeds')} names {name!r}; the agents are {', '.join(policies)}"
            )
    return {name: as_seeds(seeds, f"train_seeds[{name!r}]") for name, seeds in given.items()}


_CHAMPION = "champion.json"
_PICTURED = 4  # of an agent's worst episodes, in failures.png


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
