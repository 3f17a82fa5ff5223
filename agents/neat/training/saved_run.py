"""A run read back from its folder, to be shown."""

from typing import Any, NamedTuple

from panda_env._util.files import PathLike
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.training.run_folder import (
    Replays,
    history_in,
    read_replays,
    reading_checkpoint,
)
from panda_env.errors import InputError
from panda_env.mazes.generation.recipe import Recipe


class StoredRun(NamedTuple):
    recipe: Recipe
    champion: NeatAgent
    champion_attempt: int
    history: list[dict[str, Any]]
    replays: Replays | None


def read_history(folder: PathLike) -> list[dict[str, Any]]:
    with reading_checkpoint(folder) as state:
        return history_in(state)


def read_run(folder: PathLike) -> StoredRun:
    with reading_checkpoint(folder) as state:
        if not state["history"]:
            raise InputError("no generation has ended yet")
        history = history_in(state)
        recipe = Recipe().changed(**state["settings"]["task"])
        champion, has_replays = (
            NeatAgent._from_data(state["champion"]),
            state["settings"]["replays"],
        )
        attempt = history[champion.metadata["panda_maze"]["generation"] - 1]["attempt"]
    return StoredRun(
        recipe,
        champion,
        attempt,
        history,
        read_replays(folder, len(history)) if has_replays else None,
    )
