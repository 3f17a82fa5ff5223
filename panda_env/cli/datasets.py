"""The command that stores episodes for offline learning."""

from typing import Annotated, Any

from typer import Argument, Option

from panda_env.cli.progress import progress_bar
from panda_env.cli.task_options import takes_task
from panda_env.engine.task import DATASET_OPTIONS


@takes_task(DATASET_OPTIONS)
def dataset(
    agent: Annotated[str, Argument(help="As for compare.")],
    name: Annotated[str, Option("--id", metavar="NAME", help="Like panda/oracle-v0.")],
    seeds: Annotated[
        str | None, Option("--seeds", metavar="SEEDS", help="The mazes, like 1-1000.")
    ] = None,
    *,
    task: dict[str, Any],
) -> None:
    """Store an agent's episodes as a local Minari dataset."""
    from panda_env import baselines

    with progress_bar("Episode", "Nothing was stored.") as bar:
        folder = baselines.dataset(agent, id=name, seeds=seeds, progress=bar.count, **task)
    print(f"Wrote {folder}. In Python, minari.load_dataset({name!r}) opens it.")
