"""A run read back from its folder, to be shown."""

from typing import Any, NamedTuple

from panda_env._util.files import PathLike
from panda_env._util.stored_json import shaped
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.training.run_folder import (
    Replays,
    champion_in,
    history_in,
    reading_checkpoint,
    remaining_replays,
)
from panda_env.agents.neat.training.settings import Settings
from panda_env.agents.neat.training.stopping import stop_reason
from panda_env.engine.task import Task
from panda_env.errors import InputError


class StoredRun(NamedTuple):
    task: Task
    champion: NeatAgent
    champion_attempt: int
    history: list[dict[str, Any]]
    replays: Replays | None


class FinishedRun(NamedTuple):
    history: list[dict[str, Any]]
    stop_reason: str


def read_finished(folder: PathLike) -> FinishedRun:
    with reading_checkpoint(folder) as state:
        history, settings = _begun_history(state), Settings.from_data(state["settings"])
        reached = shaped(state, {"reached": bool})["reached"]
    return FinishedRun(history, stop_reason(settings, history, reached))


def read_run(folder: PathLike) -> StoredRun:
    with reading_checkpoint(folder) as state:
        history, champion = _begun_history(state), champion_in(state)
        settings = shaped(state["settings"], {"task": dict, "replays": bool}, "settings")
        task = Task.from_dict(settings["task"], "train")
    attempt = history[champion.metadata["panda_maze"]["generation"] - 1]["attempt"]
    replays = remaining_replays(folder, len(history)) if settings["replays"] else None
    return StoredRun(task, champion, attempt, history, replays)


def _begun_history(state: dict[str, Any]) -> list[dict[str, Any]]:
    if not state["history"]:
        raise InputError("no generation has ended yet")
    return history_in(state)
