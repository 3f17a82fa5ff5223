"""The commands that make and solve mazes."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

import panda_env
from panda_env._util.checks import one_of
from panda_env._util.files import atomic_path, refuse_overwriting
from panda_env.cli import options
from panda_env.cli.options import takes_reading, takes_task
from panda_env.mazes.generation.recipe import Recipe
from panda_env.mazes.maze import has_thin_walls
from panda_env.render.maze import route_text

_LARGEST_PRINTED = 65  # squares a side
_PICTURE_TYPES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".pdf")


@takes_task(Recipe._fields)
def generate(
    out: Annotated[Path, Option(metavar="FILE", help="A .txt, a .png or an exact .json.")],
    seed: Annotated[int, Option(metavar="N", help="The maze's seed.")] = 1,
    scale: Annotated[int, Option(metavar="N", help="Pixels a square in a .png.")] = 1,
    *,
    task: dict[str, Any],
) -> None:
    """Write a maze as text or as a picture."""
    panda_env.generate(seed=seed, **task).save(out, scale)
    print(f"Wrote {out}")


@takes_reading
def solve(
    file: Annotated[Path, Argument(help="A text maze or a picture.")],
    diagonal: Annotated[bool, Option("--diagonal", help="Allow diagonal moves, at √2.")] = False,
    out: Annotated[Path | None, Option(metavar="PICTURE", help="Draw the route here.")] = None,
    as_json: options.AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Find the shortest path through a maze file."""
    with ExitStack() as stack:
        if out is not None:
            refuse_overwriting(out, [file])
            one_of("picture type", out.suffix.lower(), _PICTURE_TYPES)
            scratch = stack.enter_context(atomic_path(out))
        maze = panda_env.load_maze(file, **reading)
        route = panda_env.solve(maze, diagonal)
        if out is not None:
            panda_env.draw(maze, np.asarray(route)).save(scratch)
    ends = {"start": maze.start, "goal": tuple(np.asarray(route)[-1].tolist())}
    if as_json:
        print(json.dumps({"length": route.length, **ends, "path": route.path}))
        return
    is_small = max(maze.shape) * (1 + has_thin_walls(maze)) <= _LARGEST_PRINTED
    if out is None and is_small:
        print(route_text(maze, route.path))
    print(f"Length {round(route.length, 3):,} from {ends['start']} to {ends['goal']}.")
    if out is not None or not is_small:
        print("Add --out FILE.png to see the route." if out is None else f"Wrote {out}")
