"""Frames of one agent's episode, with layers that explain its actions."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from panda_env._util.checks import one_of
from panda_env._util.jit import Array
from panda_env.agents.classic.explorer import MAX_PROBABILITY_CELLS, Explorer
from panda_env.agents.neat.agent import NeatAgent, diagram_of
from panda_env.baselines.evaluation.rollout import Runner
from panda_env.engine.reference import move
from panda_env.engine.rules import PLAYING, SENSORS, STEP_LIMIT
from panda_env.engine.task import Task
from panda_env.env import PandaMazeEnv
from panda_env.errors import InputError, option
from panda_env.mazes.cells import EAST, Pose
from panda_env.mazes.maze import Maze
from panda_env.render.scene import NetworkPanel, Scene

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
