"""`demo`: the whole of PandaMaze in one call."""

from collections.abc import Callable
from pathlib import Path
from typing import Unpack

from panda_env._util.files import PathLike
from panda_env.agents.neat.training.run import Progress, train
from panda_env.agents.neat.training.run_folder import holds_a_run
from panda_env.baselines.evaluation.comparison import compare
from panda_env.baselines.evaluation.report import Comparison
from panda_env.baselines.evaluation.tables import main_table
from panda_env.baselines.viewing.recording import record
from panda_env.baselines.viewing.web.export import export_web
from panda_env.mazes.generation.recipe import Recipe, RecipeOptions

_GENERATIONS = 400
_SEED = 1
_RIVALS = ("neat-recurrent", "flood-fill", "wall-follower", "random", "oracle")
_FILMED_MAZE = 21


def demo(
    out: PathLike = "panda-demo",
    *,
    progress: Progress | None = None,
    say: Callable[[str], object] = print,
    **task: Unpack[RecipeOptions],
) -> Comparison:
    """Evolve a panda, compare it with the baselines, and write a video and a web page into `out`.

    A demo that is already there is continued, not replaced.
    """
    folder, mazes = Path(out), Recipe().changed(**task).arguments()
    if resume := holds_a_run(folder):
        say(f"Continuing with the run in {folder}.")
    run = train(
        folder,
        generations=_GENERATIONS,
        seed=_SEED,
        replays=True,
        resume=resume,
        progress=progress,
        **mazes,
    )
    say(f"{run}\n")
    table: Comparison = compare(
        {"your champion": run.champion} | {name: name for name in _RIVALS}, **mazes
    )
    say(f"{main_table(table).text()}\n")
    pair = {"your champion": run.champion, "wall follower": "wall-follower"}
    say(f"Video:    {record(pair, maze_seed=_FILMED_MAZE, out=folder / 'champion.mp4', **mazes)}")
    say(f"Web page: {export_web(folder, out=folder / 'page.html')}")
    say(f"The champion, its history and its plots are in {folder} too.")
    return table
