"""`record`: episodes as a video or a picture, side by side."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from panda_env._util.compiled import Array
from panda_env._util.files import PathLike, refuse_overwriting
from panda_env.baselines.evaluation.episodes import Level, Player, Policies, named
from panda_env.baselines.viewing.explaining import Explainer, Show, check_layers
from panda_env.engine.rules import PLAYING
from panda_env.engine.task import EPISODE_OPTIONS, Task, TaskOptions
from panda_env.errors import InputError
from panda_env.mazes.cells import Pose
from panda_env.render.scene import SIDE, tiled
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
    refuse_overwriting(out, [task.get("maze")])
    checked, level = one_maze(maze_seed, task)
    players = [Player(name, policy, checked, level) for name, policy in policies.items()]
    titled = len(players) > 1 or isinstance(agents, Mapping)
    layers = check_layers(show, players)
    columns = len(players) if len(players) <= 3 else math.ceil(math.sqrt(len(players)))
    columns = min(columns, 2) if "network" in layers else columns
    scenery = {"show_solution": show_solution, "side": _SIDES[columns], "fit": True}
    scenes = [
        Explainer(player, layers, title=player.name if titled else None, **scenery)
        for player in players
    ]
    is_still = Path(out).suffix.lower() == ".png"
    return write_video(_frames(players, level, scenes, columns, is_still, progress), out, fps)


def one_maze(maze_seed: int | None, options: Mapping[str, Any]) -> tuple[Task, Level]:
    """The task and the maze of a single episode."""
    task = Task.of(options, EPISODE_OPTIONS)
    if maze_seed is None and task.levels.maze is not None:
        return task, {}
    return task, {"maze_seed": 1 if maze_seed is None else maze_seed}


def _frames(
    players: Sequence[Player],
    level: Level,
    scenes: Sequence[Explainer],
    columns: int,
    is_still: bool,
    progress: Callable[[int, int], object] | None,
) -> Iterator[Array]:
    limit = None if is_still else MAX_FRAMES + 1
    games = [list(itertools.islice(player.poses(level), limit)) for player in players]
    length = max(map(len, games))
    if length == limit:
        raise InputError(f"the video would have over {MAX_FRAMES:,} frames: record a .png instead")
    trails: list[list[Pose]] = [[] for _ in players]
    panels: dict[int, Array] = {}
    for shown in range(length if is_still else 1, length + 1):
        for number, (game, trail) in enumerate(zip(games, trails, strict=True)):
            if fresh := game[len(trail) : shown]:
                trail += fresh
                outcome = players[number].outcome if len(trail) == len(game) else PLAYING
                panels[number] = scenes[number].frame(trail, outcome)
        yield tiled(list(panels.values()), columns)
        if progress and not is_still:
            progress(shown, length)
