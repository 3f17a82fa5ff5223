"""`compare`: every agent on the same mazes."""

import heapq
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from panda_env._util.checks import true_or_false
from panda_env._util.files import PathLike, writable_folder
from panda_env.agents.base import MisfitError
from panda_env.agents.envs.trajectory import Level, Trajectory, first_level
from panda_env.agents.registry import AGENT_NAMES, BLOCK_AGENT_NAMES, Policy, loaded
from panda_env.agents.runs.folder import CHAMPIONS, CHECKPOINT
from panda_env.agents.splits import learner_overlaps, train_seeds_overlaps, trained_seeds
from panda_env.baselines.evaluation.episodes import MazeSet, Result, result_of
from panda_env.baselines.evaluation.report import (
    COMPARISON_FILES,
    AgentResults,
    Comparison,
    TaskResults,
    output_files,
)
from panda_env.baselines.evaluation.rollout import (
    Policies,
    Runner,
    named,
    rollout,
    with_pose_for_moves,
)
from panda_env.baselines.evaluation.scores import episode_scores
from panda_env.baselines.evaluation.suites import MemorySuite, Suite
from panda_env.engine.task import LEVEL_OPTIONS, Task, TaskOptions
from panda_env.errors import InputError, option
from panda_env.mazes.seeds import Seeds, as_seeds

MAX_TRAINING_MAZES = 1000  # that `gap` plays
_PICTURED = 4  # of an agent's worst episodes, in failures.png

TrainSeeds = Seeds | Mapping[str, Seeds] | None


@overload
def compare(
    agents: Policies | None = None,
    *,
    seeds: Seeds | None = None,
    train_seeds: TrainSeeds = None,
    out: PathLike | None = None,
    suite: Literal[True, "memory"],
    **task: Unpack[TaskOptions],
) -> Suite: ...


@overload
def compare(
    agents: Policies | None = None,
    *,
    seeds: Seeds | None = None,
    train_seeds: TrainSeeds = None,
    out: PathLike | None = None,
    suite: bool | str = False,
    gap: bool = False,
    **task: Unpack[TaskOptions],
) -> Comparison: ...


def compare(
    agents: Policies | None = None,
    *,
    seeds: Seeds | None = None,
    train_seeds: TrainSeeds = None,
    out: PathLike | None = None,
    suite: bool | str = False,
    gap: bool = False,
    **task: Unpack[TaskOptions],
) -> Comparison:
    """Play each agent once on each maze, and score them with 95% intervals.

    Args:
        agents: A policy, a list of them, or a dict from names to them; by default all that are
            built in and can play the task. A policy is what `make_agent` takes, an agent, an
            `obs -> action` function, or an object with Stable-Baselines3's `predict`. A list in
            place of a policy, or a study's folder, holds the training runs of one method, and
            makes one row.
        seeds: The mazes; by default `TEST_SEEDS`.
        train_seeds: The mazes that your policies learnt from, or a dict of those by agent. A scored
            maze that has the layout of one, or of one in a champion's metadata, raises a warning.
        out: A folder for every episode as CSV, the tables as Markdown, and plots. It is refused
            if one of their names is taken by a file that PandaMaze did not write.
        suite: Play the eight tasks of the suite, and return a `Suite`. `"memory"` plays the five
            of the memory suite, with two trials, and returns a `MemorySuite`.
        gap: Also play each agent on its first 1,000 training mazes, and report the difference.
        task: The environment's arguments for the mazes, the limits, the variants and the
            observation, and a `task_wrapper`. Each agent that names its own `observation` gets
            that. With `mazes`, an entry that has no `maze_seeds` of its own is played on `seeds`.
    """
    kind, gap = _suite_type(suite), true_or_false(option("gap"), gap)
    checked = Task.of(with_pose_for_moves(_suite_options(kind, task, gap)), "compare")
    tasks = {
        name: checked.changed(own)
        for name, own in (kind.task_options if kind else {"": {}}).items()
    }
    pictures = {name: f"failures-{name}.png" if kind else "failures.png" for name in tasks}
    files = [*(kind.files if kind else COMPARISON_FILES), *pictures.values()]
    reports = None if out is None else output_files(out, files)
    policies = named(_built_in_for(checked) if agents is None else agents)
    trained = _checked_train_seeds(train_seeds, policies, checked)
    if kind and seeds is not None:
        seeds = as_seeds(seeds, "seeds")  # which may be an iterator
    maze_sets = {name: MazeSet.of(each, seeds) for name, each in tasks.items()}
    runs = {name: _loaded_runs(name, policy) for name, policy in policies.items()}
    evaluations = {
        name: _Evaluation(runs, tasks[name], maze_sets[name], trained, gap) for name in tasks
    }
    if out is not None:
        writable_folder(out)
    overlaps = [
        f"in {name}, " * bool(kind) + warning
        for name in tasks
        for warning in evaluations[name].warnings
    ]
    for warning in overlaps:
        warnings.warn(warning, stacklevel=2)
    results = {name: evaluation.run() for name, evaluation in evaluations.items()}
    table = kind(results, checked, overlaps) if kind else Comparison(results[""])
    if reports is not None:
        with reports.writing() as folder:
            table.save(folder)
            for name, evaluation in evaluations.items():
                evaluation.draw_failures(results[name], folder / pictures[name])
    return table


def runs_of(policy: Policy) -> list[Policy]:
    """The policies in a list, or in the folder of a study, of a run, or of saved files."""
    if type(policy) in (list, tuple):  # a named tuple may be an agent
        return [run for each in policy for run in runs_of(each)]
    built_in = AGENT_NAMES + BLOCK_AGENT_NAMES
    is_path = isinstance(policy, str | os.PathLike) and os.fspath(policy) not in built_in
    if not (is_path and os.fspath(policy) and os.path.isdir(policy)):  # noqa: PTH112
        return [policy]
    folder = Path(policy)
    if (folder / "sweep.json").exists():
        raise InputError(f"{folder} is a sweep: name the folders in it, and each makes a row")
    files = [
        file for name in CHAMPIONS for at in ("seed-*/", "") for file in folder.glob(at + name)
    ]
    if not (files or (folder / "study.json").exists()):
        saved = ([*folder.glob(f"[!.]*.{suffix}")] for suffix in ("zip", "npz", "json"))
        files = [file for file in next(filter(None, saved), []) if file.name != CHECKPOINT]
    if not files:
        raise InputError(f"the folder {folder} holds no finished run, and no .zip, .json or .npz")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


class _Evaluation:
    """Every agent in one task. Making it checks all that can be checked before `run`."""

    def __init__(
        self,
        runs: Mapping[str, list[Policy]],
        task: Task,
        maze_set: MazeSet,
        train_seeds: Mapping[str | None, Sequence[int]],
        gap: bool,
    ) -> None:
        self._task, self._maze_set, self._train_seeds = task, maze_set, train_seeds
        self._runners: dict[str, list[Runner]] = {name: [] for name in runs}
        for name, policies in runs.items():
            for number, policy in enumerate(policies, start=1):
                label = f"{name}, run {number}" if len(policies) > 1 else name
                self._runners[name].append(Runner(label, policy, task, maze_set.levels[0]))
        self._training_levels = self._find_training_levels() if gap else {}
        self.warnings = list(self._overlap_warnings())

    def run(self) -> TaskResults:
        scored = {name: self._evaluate(name, self._maze_set.levels) for name in self._runners}
        train = {name: self._evaluate(name, own) for name, own in self._training_levels.items()}
        return TaskResults(self._maze_set, scored, train, self.warnings)

    def draw_failures(self, results: TaskResults, path: Path) -> None:
        """Of an agent with several runs, the first is shown."""
        from panda_env.baselines.evaluation.plots import draw_failures

        worst = [(self._runners[name][0], own.worst) for name, own in results.agents.items()]
        draw_failures(worst, self._maze_set, path)

    def _evaluate(self, name: str, levels: Sequence[Level]) -> AgentResults:
        """Roll out each run of an agent, and score the episodes. Few trajectories are kept."""
        runners, episodes = self._runners[name], list[Result]()
        trials = self._task.trials

        def recorded(runner: Runner) -> Iterator[Trajectory]:
            for trajectory in rollout(runner, levels):
                episodes.append(result_of(name, trajectory, trials))
                yield trajectory

        rank = attrgetter("efficiency", "fitness")
        worst = [heapq.nsmallest(_PICTURED, recorded(runner), rank) for runner in runners]
        scores = episode_scores(episodes, len(runners), trials)
        return AgentResults(episodes, scores, len(runners), worst[0])

    def _overlap_warnings(self) -> Iterator[str]:
        sources, by_agent = self._maze_set.sources, dict(self._train_seeds)
        if shared := by_agent.pop(None, None):
            yield from train_seeds_overlaps(shared, sources)
        agents = {each.name: each.agent for runners in self._runners.values() for each in runners}
        for name, agent in agents.items():
            yield from learner_overlaps(name, agent, sources)
        for owner, seeds in by_agent.items():
            yield from (f"for {owner}, {each}" for each in train_seeds_overlaps(seeds, sources))

    def _find_training_levels(self) -> dict[str, list[Level]]:
        """For each agent whose training mazes are known, the first of them."""
        if self._task.is_mix or self._task.maze is not None:
            raise InputError(
                f"{option('gap')} needs generated mazes of one kind, "
                f"and no {option('maze')} or {option('mazes')}"
            )
        levels: dict[str, list[Level]] = {}
        for name, runners in self._runners.items():
            runs = [runner.agent for runner in runners]
            stored = trained_seeds(runs, self._task.recipe, MAX_TRAINING_MAZES)
            if seeds := self._train_seeds.get(name) or stored or self._train_seeds.get(None):
                first = dict.fromkeys(seeds[:MAX_TRAINING_MAZES])
                levels[name] = [{"maze_seed": seed} for seed in first]
        if not levels:
            raise InputError(
                f"{option('gap')} needs {option('train_seeds')}, "
                "or a champion that was trained on mazes of this kind"
            )
        return levels


def _suite_type(suite: object) -> type[Suite] | None:
    if not isinstance(suite, str):
        return Suite if true_or_false(option("suite"), suite) else None
    if suite != "memory":
        raise InputError(f'`suite` must be True, False or "memory", not {suite!r}')
    return MemorySuite


def _suite_options(
    kind: type[Suite] | None, options: Mapping[str, Any], gap: bool
) -> Mapping[str, Any]:
    """The options that its tasks share. Those that it fixes are refused."""
    if kind is None:
        return options
    given = [name for name in options if name in LEVEL_OPTIONS and options[name] is not None]
    is_memory = kind is MemorySuite
    given += ["trials"] * (is_memory and options.get("trials", 2) != 2) + ["gap"] * gap
    if clashing := " and ".join(map(option, given)):
        fixed = f"{option('suite')} plays eight fixed tasks"
        if is_memory:
            fixed = "the memory suite plays five fixed tasks with two trials"
        raise InputError(f"{fixed}, so {clashing} cannot apply")
    return {**options, "trials": 2} if is_memory else options


def _built_in_for(task: Task) -> list[str]:
    """The names of the agents that can play it."""
    fitting = AGENT_NAMES + BLOCK_AGENT_NAMES * (not any(each.is_thin for each in task.sources))
    if not (task.has_moves or task.task_wrapper):
        return list(fitting)
    names, level = [], first_level(task)
    for name in fitting:
        with suppress(MisfitError):
            names.append(Runner(name, name, task, level).name)
    if not names:
        raise InputError("no built-in agent can play this task: name the agents to compare")
    return names


def _checked_train_seeds(
    given: TrainSeeds, policies: Mapping[str, Policy], task: Task
) -> dict[str | None, Sequence[int]]:
    """By agent, or under `None` if they are those of all."""
    if given is None:
        return {}
    if all(source.maze for source in task.sources):
        task.refuse_unless_generated(train_seeds=given)
    if not (isinstance(given, Mapping) and given):
        return {None: as_seeds(given, "train_seeds")}  # type: ignore[arg-type]
    for name in given:
        if name not in policies:
            raise InputError(
                f"{option('train_seeds')} names {name!r}; the agents are {', '.join(policies)}"
            )
    return {name: as_seeds(seeds, f"train_seeds[{name!r}]") for name, seeds in given.items()}


def _loaded_runs(name: str, policy: Policy) -> list[Policy]:
    if not (runs := runs_of(policy)):
        raise InputError(f"{name} has no runs: give at least one policy")
    return list(map(loaded, runs))
