"""Keeps a run's folder up to date while it evolves."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from panda_env._util.files import write_text
from panda_env.agents.neat.agent import network_of
from panda_env.agents.neat.training import run_folder
from panda_env.agents.neat.training.run_folder import (
    CHAMPION,
    HISTORY,
    REPLAYS,
    append_line,
    json_line,
)

if TYPE_CHECKING:
    from panda_env.agents.neat.training.trainer import Evolution

_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.05  # of the time, at most: a large population is saved less often


class RunWriter:
    """Writes a run's files as it goes."""

    def __init__(self, evolution: "Evolution", folder: Path) -> None:
        self._evolution, self._folder = evolution, folder
        settings, history = evolution.settings, evolution.history
        self._save()  # first, so that whatever fails later leaves a run that resumes
        self._adds_replays = settings.replays and run_folder.start_replays(
            folder, evolution.replay_task, evolution.replay_seeds, len(history)
        )
        rows = [run_folder.HISTORY_COLUMNS, *(row.values() for row in history)]
        write_text(folder / HISTORY, "".join(map(_csv_line, rows)))

    def add_generation(self) -> None:
        if self._adds_replays:
            append_line(self._folder / REPLAYS, json_line(self._evolution.games))
        is_first = len(self._evolution.history) == 1  # from then on there is a champion to use
        if is_first or time.monotonic() > self._next_save:
            self._save()
        append_line(self._folder / HISTORY, _csv_line(self._evolution.history[-1].values()))

    def finish(self) -> None:
        from panda_env.agents.neat.training.plots import plot_history, plot_network

        self._save()
        assert self._evolution.champion is not None
        plot_history(self._evolution.history, self._folder / "fitness.png")
        plot_network(network_of(self._evolution.champion), self._folder / "network.png")

    def _save(self) -> None:
        evolution, started = self._evolution, time.monotonic()
        run_folder.write_checkpoint(self._folder, evolution.settings.data(), evolution.state())
        if evolution.champion is not None:
            evolution.champion.save(self._folder / CHAMPION)
        taken = time.monotonic() - started
        self._next_save = started + max(_CHECKPOINT_SECONDS, taken / _CHECKPOINT_SHARE)


def _csv_line(values: Any) -> str:
    return ",".join("" if value is None else str(value) for value in values) + "\n"
