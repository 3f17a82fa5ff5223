"""The command that trains by PPO."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from panda_env.cli.progress import progress_bar
from panda_env.cli.task_options import takes_task
from panda_env.engine.task import TRAINING_OPTIONS

_HELP = {
    "observation": "sensors (the default) or crumbs.",
    "maze": "Train in this text or picture maze, or this named layout.",
}


@takes_task(TRAINING_OPTIONS, **_HELP)
def train_ppo(
    out: Annotated[Path, Option(metavar="FILE.npz", help="The weights to write.")],
    seed: Annotated[int, Option(metavar="N", help="The seed of training.")] = 1,
    steps: Annotated[
        int | None, Option(metavar="N", help="Of all pandas together; 180 million by default.")
    ] = None,
    train_seeds: Annotated[
        str | None, Option(metavar="SEEDS", help="endless (the default) or a list like 1-20,35.")
    ] = None,
    *,
    task: dict[str, Any],
) -> None:
    """Train a panda with memory by PPO: on a mix, unless an option such as --size names mazes."""
    from panda_env import baselines

    with progress_bar("Step", f"{out} holds the weights as they were last saved.") as bar:

        def report(row: dict[str, Any], total: int) -> None:
            note = f"in training: {row['success']:.1%} out · efficiency {row['efficiency']:.3f}"
            bar.count(row["steps"], total, note)

        agent = baselines.train_ppo(
            out, seed=seed, steps=steps, train_seeds=train_seeds, progress=report, **task
        )
    played = agent.metadata["panda_maze"]["steps"]
    print(f"The run ended because its {played:,} steps were played.")
    print(f"Wrote {out}. To score it: panda-maze compare {out} --suite --seeds validation")
