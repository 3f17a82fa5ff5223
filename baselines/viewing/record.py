"""`record`: episodes side by side as a video or a picture, with layers that explain the actions."""

import copy
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from panda_env._util.checks import one_of
from panda_env._util.files import PathLike, refuse_overwriting
from panda_env._util.jit import Array
from panda_env.agents.classic.explorer import MAX_PROBABILITY_CELLS, Explorer
from panda_env.agents.learned.model import Model
from panda_env.agents.neat.agent import NeatAgent, diagram_of
from panda_env.agents.registry import Policy
from panda_env.baselines.evaluation.episodes import Level, Trajectory
from panda_env.baselines.evaluation.rollout import Policies, Rollout, Runner, named
from panda_env.engine.reference import move
from panda_env.engine.rules import PLAYING, SENSORS, STEP_LIMIT
from panda_env.engine.task import Task, TaskOptions
from panda_env.env import PandaMazeEnv
from panda_env.errors import InputError, option
from panda_env.mazes.cells import EAST, Pose
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import check_seed
from panda_env.render.maze import SIDE
from panda_env.render.scene import NetworkPanel, Scene, tiled
from panda_env.render.video import FPS, Video, write_video

LAYERS = ("fog", "crumbs", "odds", "network")
Show = Iterable[str] | str


def check_layers(show: Show, runners: Sequence[Runner], maze: Maze) -> set[str]:
    """The layers that `show` names. `all` is those that these runners and their maze can have."""
    listed = show.lower().replace(",", " ").split() if isinstance(show, str) else show
    names = {one_of("layer to show", name, [*LAYERS, "all"]) for name in listed}
    unavailable = {}
    if not any(isinstance(runner.agent, NeatAgent) for runner in runners):
        unavailable["network"] = (
            f"no agent here is a NEAT network, so {option('show')} has no network to draw"
        )
    if np.prod(maze.shape) > MAX_PROBABILITY_CELLS:
        unavailable["odds"] = (
            f"the odds layer needs a maze of up to {MAX_PROBABILITY_CELLS:,} cells"
        )
    for name in sorted(names & unavailable.keys()):
        raise InputError(unavailable[name])
    return set(LAYERS) - unavailable.keys() if "all" in names else names


class Explainer:
    """Draws an episode. The layers replay it with agents of their own, not with the runner's."""

    def __init__(self, runner: Runner, maze: Maze, layers: set[str], **scene_options: Any) -> None:
        self._scene = Scene(maze, fog="fog" in layers, crumbs="crumbs" in layers, **scene_options)
        self._network = self._explorer = self._panel = None
        self._action: int | None = None
        self._poses: list[Pose] = [(*maze.start, EAST)]
        if "network" in layers and isinstance(runner.agent, NeatAgent):
            self._network = copy.deepcopy(runner.agent)
            self._network.reset()
            self._panel = NetworkPanel(*diagram_of(runner.agent.network), self._scene.height)
        if "odds" in layers or self._network:
            free = {"observation": "crumbs", "max_visits": None, "max_steps": STEP_LIMIT}
            self._env = PandaMazeEnv.of(Task.of({"maze": maze, **free}))
            self._observation = self._env.reset()[0]
        if "odds" in layers:
            self._explorer = Explorer(self._env)
            self._explorer.reset()
        self._forward()

    def frame(self, actions: bytes, outcome: int) -> Array:
        """uint8 `(height, width, 3)`, after `actions`, which extend those of the last frame."""
        poses = self._poses
        for action in actions[len(poses) - 1 :]:
            poses.append(move(self._scene.maze, poses[-1], action)[0])
            if self._network or self._explorer:
                self._observation = self._env.step(action)[0]
                self._forward()
        odds = self._explorer.frontier_probabilities() if self._explorer else {}
        canvas = self._scene.frame(poses, len(actions), outcome, odds)
        if self._network is None or self._panel is None:
            return canvas
        next_action = self._action if outcome == PLAYING else None
        return np.hstack([canvas, self._panel.frame(self._network.activations(), next_action)])

    def _forward(self) -> None:
        if self._explorer:
            self._explorer.act(self._observation[:SENSORS])
        if self._network:
            self._action = self._network.act(self._observation[: self._network.network.inputs])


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
