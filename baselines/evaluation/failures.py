"""A picture of where agents fail: the worst mazes of each, with its trails."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from panda_env._util.compiled import Array
from panda_env._util.files import atomic_path
from panda_env.baselines.evaluation.episodes import Episode, Player
from panda_env.baselines.evaluation.lineup import Lineup
from panda_env.baselines.evaluation.scores import measures
from panda_env.render import sprites, theme
from panda_env.render.scene import Scene, tiled

_MAZES, _MAX_AGENTS = 4, 24
_SIDE, _TITLE = 368, 44


def draw_failures(
    games: Sequence[tuple[Player, Sequence[Episode]]], lineup: Lineup, path: Path
) -> None:
    """A row for each player, who plays again those of its episodes that were furthest from best."""
    rows = [_row(player, episodes, lineup) for player, episodes in games[:_MAX_AGENTS]]
    with atomic_path(path) as scratch:
        Image.fromarray(tiled(rows, 1)).save(scratch)


def _row(player: Player, episodes: Sequence[Episode], lineup: Lineup) -> Array:
    values, panels = {key: runs[0] for key, runs in measures(episodes).items()}, []
    worst = np.lexsort((values["mean_fitness"], values["mean_efficiency"]))[:_MAZES]
    for index in worst[values["mean_efficiency"][worst] < 1]:
        level = lineup.levels[index]
        poses = list(player.poses(level))
        name = f"maze {level['maze_seed']}" if "maze_seed" in level else ""
        if lineup.entries:
            name = f"{lineup.entries[level['maze_index']]} {name}"
        scene = Scene(player.env.maze, title=name, side=_SIDE)
        panels.append(scene.frame(poses, len(poses) - 1, player.outcome))
    title = np.full((_TITLE, _SIDE * max(2, min(_MAZES, len(episodes))), 3), theme.PAPER, np.uint8)
    verdict = "at its worst" if panels else "always takes the fewest actions"
    sprites.write(title, f"{player.name} {verdict}", _TITLE / 2 + 6, 22, bold=True)
    return tiled([title, tiled(panels, len(panels))], 1) if panels else title
