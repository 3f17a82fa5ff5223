"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

MazeSeed = Annotated[int | None, Option(metavar="N", help="The maze to play; 1 by default.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Folder = Annotated[Path, Option(metavar="DIR", help="The folder to write into.")]
Fps = Annotated[int, Option(metavar="N", help="Frames a second.")]
Agents = Annotated[
    list[str] | None,
    Argument(
        help="ppo-recurrent, neat-crumbs, neat-recurrent, neat-sure, neat, explorer, flood-fill, "
        "tremaux, turn-counter, wall-follower, wall-follower-right, random, oracle, "
        "a network .json or .npz, a Stable-Baselines3 .zip, module:name or file.py:name."
    ),
]

Recurrent = Annotated[bool | None, Option("--recurrent", help="Let networks have memory.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="best (the default) or classic.")]
Generations = Annotated[int | None, Option(metavar="N", help="Run exactly this many, in all.")]
Population = Annotated[int | None, Option(metavar="N", help="Pandas in a generation.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of evolution; 1 by default.")]
TrainSeeds = Annotated[
    str | None, Option(metavar="SEEDS", help="train, endless or a list like 1-20,35.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="A neat-python config, whole or in part.")
]
ChooseOnValidation = Annotated[
    bool | None, Option(help="Whether the validation mazes decide the champion, as best has it.")
]
Replays = Annotated[bool, Option("--replays", help="Keep games for timelapse and export-web.")]
Resume = Annotated[bool, Option("--resume", help="Continue what is in DIR, with its own settings.")]
