"""`export_web`: one HTML file that needs no network."""

import base64
import html
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from PIL import Image

from panda_env._util.checks import one_of
from panda_env._util.files import PathLike, atomic_path
from panda_env.agents.neat.agent import FORMAT_VERSION, NeatAgent
from panda_env.agents.neat.network import ACTION_NAMES
from panda_env.agents.neat.training.run_folder import Replays
from panda_env.agents.neat.training.saved_run import StoredRun, read_run
from panda_env.agents.registry import CHAMPIONS
from panda_env.baselines.viewing.web.bundle import SOURCES, bundle
from panda_env.engine.sensors import SENSOR_NAMES
from panda_env.errors import InputError
from panda_env.mazes.cells import WALLS
from panda_env.mazes.generation.recipe import Recipe, RecipeOptions
from panda_env.render import sprites, theme
from panda_env.render.still import png_bytes

MAX_SIDE = 1000
_MAX_GENERATIONS = 500  # of a longer run, this many are kept, evenly spread
_EMBEDDED_MAZES = 100
_EMBEDDED_CELLS = 200_000
_HEAD_PIXELS = 72
_COLOURS = {
    "paper": theme.PAPER,
    "wall": theme.WALL,
    "path": theme.BEST_PATH,
    "trail": theme.TRAIL,
    "start": theme.START,
    "exit": theme.EXIT,
}


def export_web(
    run: PathLike | None = None,
    *,
    out: PathLike,
    **task: Unpack[RecipeOptions],
) -> Path:
    """Write a page on which to replay a run, try its champion, evolve live and play.

    Without `run` the page has the shipped champions, on the mazes that `task` describes.
    """
    one_of("page type", Path(out).suffix.lower(), [".html", ".htm"])
    stored = None if run is None else read_run(run)
    recipe = (stored.recipe if stored else Recipe()).changed(**task)
    if stored and recipe != stored.recipe:
        raise InputError("a run's page has the run's own size, generator, braid and ends")
    if max(recipe.size) > MAX_SIDE:
        raise InputError(f"a page holds mazes of up to {MAX_SIDE:,} cells a side")
    with atomic_path(out) as scratch:
        parts = {
            "title": html.escape(
                "PandaMaze" if run is None else f"PandaMaze · {Path(run).resolve().name}"
            ),
            "icon": _sprite(2, theme.TRAIL),
            "style": (SOURCES / "style.css").read_text(encoding="utf-8"),
            "data": json.dumps(_data(recipe, stored), separators=(",", ":")).replace(
                "<", "\\u003c"
            ),
            "worker": bundle("worker.js"),
            "script": bundle("main.js"),
        }
        template = (SOURCES / "index.html").read_text(encoding="utf-8")
        page = re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], template)
        scratch.write_text(page, encoding="utf-8", errors="replace", newline="\n")
    return Path(out)


def _data(recipe: Recipe, stored: StoredRun | None) -> dict[str, Any]:
    """What `PageData` in page/data.js describes."""
    champions = {"This run's champion": stored.champion} if stored else {}
    for label, name in (("Recurrent", "neat-recurrent"), ("Feed-forward", "neat")):
        champions[f"{label} champion of PandaMaze"] = NeatAgent.load(CHAMPIONS / f"{name}.json")
    replays = stored.replays if stored else None
    return {
        "task": recipe.arguments(),
        "embedded": _embedded(recipe, replays.maze_seeds if replays else []),
        "champions": {label: agent._data() for label, agent in champions.items()},
        "championVersion": FORMAT_VERSION,
        "replays": stored and replays and _packed(replays, stored.history),
        "names": SENSOR_NAMES + ACTION_NAMES,
        "colours": {name: "#" + bytes(colour).hex() for name, colour in _COLOURS.items()},
        "sprites": [
            _sprite(heading, pointer)
            for pointer in (theme.TRAIL, theme.WALL)
            for heading in range(4)
        ],
    }


def _embedded(recipe: Recipe, replay_seeds: Sequence[int]) -> dict[int, str] | None:
    """A hex digit a cell, for the mazes that the page cannot carve itself."""
    if recipe == Recipe(recipe.size):
        return None
    count = min(_EMBEDDED_MAZES, max(1, _EMBEDDED_CELLS // recipe.area))
    seeds = sorted({*replay_seeds, *range(1, count + 1)})
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)[recipe.bank(seeds).cells & WALLS]
    digits = digits.reshape(len(seeds), -1)
    return {seed: row.tobytes().decode() for seed, row in zip(seeds, digits, strict=True)}


def _packed(replays: Replays, history: list[dict[str, Any]]) -> str:
    """Each distinct game once, and the pandas as indices into those; then deflated."""
    chosen = (
        np.linspace(0, len(history) - 1, min(len(history), _MAX_GENERATIONS)).round().astype(int)
    )
    games: dict[str, int] = {}
    generations = [
        {
            "number": index + 1,
            "bestFitness": history[index]["best_fitness"],
            "meanFitness": history[index]["mean_fitness"],
            "best": replays.generations[index].best,
            "pandas": [
                [games.setdefault(game, len(games)) for game in panda]
                for panda in replays.generations[index].games
            ],
        }
        for index in chosen.tolist()
    ]
    data = {"mazeSeeds": replays.maze_seeds, "generations": generations, "games": list(games)}
    return base64.b64encode(
        zlib.compress(json.dumps(data, separators=(",", ":")).encode())
    ).decode()


def _sprite(heading: int, pointer: theme.Colour) -> str:
    picture = png_bytes(Image.fromarray(sprites.panda(_HEAD_PIXELS, heading, pointer)))
    return f"data:image/png;base64,{base64.b64encode(picture).decode()}"
