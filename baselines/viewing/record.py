"""`record`: episodes as a video or a picture, side by side."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from panda_env._util.files import PathLike, refuse_overwriting
from panda_env._util.jit import Array
from panda_env.agents.learned.model import Model
from panda_env.agents.registry import Policy
from panda_env.baselines.evaluation.episodes import Level, Trajectory
from panda_env.baselines.evaluation.rollout import Policies, Rollout, Runner, named
from panda_env.baselines.viewing.layers import Explainer, Show, check_layers
from panda_env.engine.rules import PLAYING
from panda_env.engine.task import Task, TaskOptions
from panda_env.errors import InputError
from panda_env.mazes.seeds import check_seed
from panda_env.render.maze import SIDE
from panda_env.render.scene import tiled
from panda_env.render.video import FPS, Video, write_video

MAX_AGENTS = 16
MAX_FRAMES = 200_000
_SIDES = {1: SIDE, 2: 480, 3: 400, 4: 400}  # of a panel, by the number of columns


def record(
    agents: Policies,
    *,
    out: PathLike,
    maze_seed: int | None = None,
    show_solution: bool = True,
    show: Show = (),
    fps: int = FPS,
    progress: Callable[[int, int], object] | None = None,
    **task: Unpack[TaskOptions],
) -> Video:
    """Write one episode of each agent to an `.mp4` or a `.gif`, or its last frame to a `.png`.

    `agents` is as for `compare`; several play side by side under their names. `maze_seed` is 1
    unless a `maze` is given. `task` takes the environment's arguments, as in `compare`.
    `show` names layers that explain the play: `fog`, `crumbs`, `odds`, `network`, or `all`.
    `progress` is called with the number of frames drawn and the number of all.
    """
    policies = named(agents)
    if len(policies) > MAX_AGENTS:
        raise InputError(f"at most {MAX_AGENTS} agents fit side by side, not {len(policies)}")
    for policy in policies.values():
        refuse_overwriting(out, _files_of(policy))
    refuse_overwriting(out, [task.get("maze")])
    checked, level = one_maze(maze_seed, task)
    runners = [Runner(name, policy, checked, level) for name, policy in policies.items()]
    titled = len(runners) > 1 or isinstance(agents, Mapping)
    layers = check_layers(show, runners, maze := runners[0].maze(level))
    columns = len(runners) if len(runners) <= 3 else math.ceil(math.sqrt(len(runners)))
    columns = min(columns, 2) if "network" in layers else columns
    scene_options = {"show_solution": show_solution, "side": _SIDES[columns], "fit": True}
    scenes = [
        Explainer(runner, maze, layers, title=runner.name if titled else None, **scene_options)
        for runner in runners
    ]
    is_still = Path(out).suffix.lower() == ".png"
    return write_video(_frames(runners, level, scenes, columns, is_still, progress), out, fps)


def one_maze(maze_seed: int | None, options: Mapping[str, Any]) -> tuple[Task, Level]:
    """The task and the maze of a single episode."""
    task = Task.of(options, "record")
    if maze_seed is None and task.maze is not None:
        return task, {}
    return task, {"maze_seed": 1 if maze_seed is None else check_seed(maze_seed)}


def _files_of(policy: Policy) -> list[object]:
    """All that may name a file which the policy is loaded from, `file.py:name` included."""
    is_model = isinstance(policy, Model)
    parts = [policy.policy, policy.wrapper, policy.normalize] if is_model else [policy]
    paths = [os.fspath(part) for part in parts if isinstance(part, str | os.PathLike)]
    return [*paths, *(path.rpartition(":")[0] for path in paths if ":" in path)]


def _frames(
    runners: Sequence[Runner],
    level: Level,
    scenes: Sequence[Explainer],
    columns: int,
    is_still: bool,
    progress: Callable[[int, int], object] | None,
) -> Iterator[Array]:
    trajectories = [
        _play(runner, level, math.inf if is_still else MAX_FRAMES) for runner in runners
    ]
    last = max(len(each.actions) for each in trajectories)
    panels: dict[int, Array] = {}
    for shown in range(last if is_still else 0, last + 1):
        for number, (_, _, outcome, actions, *_) in enumerate(trajectories):
            if shown <= len(actions) or is_still:
                ending = outcome if shown >= len(actions) else PLAYING
                panels[number] = scenes[number].frame(actions[:shown], ending)
        yield tiled(list(panels.values()), columns)
        if progress and not is_still:
            progress(shown + 1, last + 1)


def _play(runner: Runner, level: Level, max_frames: float) -> Trajectory:
    episode, steps = Rollout(runner, [level]), 0
    while not episode.is_over and steps < max_frames:
        episode.step()
        steps += 1
    (trajectory,) = episode.trajectories()
    if not episode.is_over or len(trajectory.actions) >= max_frames:
        raise InputError(f"the video would have over {MAX_FRAMES:,} frames: record a .png instead")
    return trajectory
