"""A picture of where agents fail: the worst mazes of each, with its trails."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from panda_env._util.compiled import Array
from panda_env._util.files import atomic_path
from panda_env.baselines.evaluation.episodes import Trajectory
from panda_env.baselines.evaluation.lineup import Lineup
from panda_env.baselines.evaluation.player import Player
from panda_env.engine.reference import poses_after
from panda_env.render import sprites, theme
from panda_env.render.scene import Scene, tiled

_MAX_AGENTS = 24
_SIDE, _TITLE = 368, 44


def draw_failures(
    worst: Sequence[tuple[Player, Sequence[Trajectory]]], lineup: Lineup, path: Path
) -> None:
    """A row for each player, with those of its episodes that were furthest from the best."""
    rows = [_row(player, trajectories, lineup) for player, trajectories in worst[:_MAX_AGENTS]]
    with atomic_path(path) as scratch:
        Image.fromarray(tiled(rows, 1)).save(scratch)


def _row(player: Player, trajectories: Sequence[Trajectory], lineup: Lineup) -> Array:
    panels = []
    for level, _, outcome, actions, *_ in (each for each in trajectories if each.efficiency < 1):
        name = f"maze {level['maze_seed']}" if "maze_seed" in level else ""
        if lineup.entries:
            name = f"{lineup.entries[level['maze_index']]} {name}"
        scene = Scene(maze := player.maze(level), title=name, side=_SIDE)
        panels.append(scene.frame(poses_after(maze, actions), len(actions), outcome))
    title = np.full((_TITLE, _SIDE * max(2, len(trajectories)), 3), theme.PAPER, np.uint8)
    verdict = "at its worst" if panels else "always takes the fewest actions"
    sprites.write(title, f"{player.name} {verdict}", _TITLE / 2 + 6, 22, bold=True)
    return tiled([title, tiled(panels, len(panels))], 1) if panels else title
