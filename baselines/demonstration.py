"""`demo`: the whole of PandaMaze in one call."""

from collections.abc import Callable
from pathlib import Path
from typing import Unpack

from panda_env._util.files import PathLike
from panda_env.agents.neat.training.run import train
from panda_env.agents.runs.folder import claim_reports, holds_a_run
from panda_env.agents.runs.run import Progress
from panda_env.baselines.evaluation.compare import compare
from panda_env.baselines.evaluation.report import Comparison
from panda_env.baselines.precompile import helped_with
from panda_env.baselines.viewing.record import record
from panda_env.baselines.viewing.web.export import export_web, refuse_other_headings
from panda_env.engine.task import TaskOptions
from panda_env.mazes.generation.recipe import Recipe

_GENERATIONS = 400
_SEED = 1
_BASELINES = ("neat-recurrent", "flood-fill", "wall-follower", "random", "oracle")
_FILMED_MAZE = 21
_UNSEEN_LAYOUT = "island"
_FILES = ("champion.mp4", "page.html", "unseen.mp4")


@helped_with("breeding", "batches", "baselines", "drawing")
def demo(
    out: PathLike = "panda-demo",
    *,
    progress: Progress | None = None,
    say: Callable[[str], object] = print,
    **task: Unpack[TaskOptions],
) -> Comparison:
    """Evolve an agent, compare it with the baselines, and write a video and a web page into `out`.

    It ends with a video of `neat-crumbs` in a kind of maze that it was never trained on.
    A demo that is already there is continued. No other file is replaced.
    """
    refuse_other_headings(recipe := Recipe().changed(**task))
    folder, mazes = Path(out), recipe.arguments()
    reports = claim_reports(folder, _FILES, holds_a_run(folder))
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
        {"your champion": run.champion} | {name: name for name in _BASELINES}, **mazes
    )
    say(str(table).split("\n\n")[0] + "\n")  # the first of its tables
    pair = {"your champion": run.champion, "wall follower": "wall-follower"}
    with reports.writing():
        video = record(pair, maze_seed=_FILMED_MAZE, out=folder / "champion.mp4", **mazes)
        say(f"Video:    {video}")
        say(f"Web page: {export_web(folder, out=folder / 'page.html')}")
        say(f"The champion, its history and its plots are in {folder} too.\n")
        say(_show_transfer(folder / "unseen.mp4"))
    return table


def _show_transfer(out: Path) -> str:
    row = compare("neat-crumbs", maze=_UNSEEN_LAYOUT)[0]
    ending = "fails"
    if row["success_rate"]:
        ending = f"reaches the goal in {row['mean_ratio']:.1f} × the fewest actions"
    video = record(["neat-crumbs", "wall-follower"], maze=_UNSEEN_LAYOUT, out=out)
    return (
        "Your champion knows one kind of maze. The shipped neat-crumbs evolved with crumbs that "
        "mark its way, in generated mazes only. In a drawn one, with the goal on an island, it "
        f"{ending}.\nVideo:    {video}"
    )
