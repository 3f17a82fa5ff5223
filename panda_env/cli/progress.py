"""Progress bars, on standard error."""

from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


class ProgressBar:
    """Shows itself at the first report, so that a refused command prints only its error."""

    def __init__(self, unit: str, if_interrupted: str) -> None:
        columns = (
            TextColumn(unit),
            MofNCompleteColumn(),
            BarColumn(None),
            TextColumn("{task.description}"),
        )
        self._progress = Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True))
        self._task = self._progress.add_task("")
        self._if_interrupted = if_interrupted
        self._has_begun = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._close()
        if isinstance(error, KeyboardInterrupt):
            advice = self._if_interrupted if self._has_begun else ""
            Console(stderr=True).out(f"Stopped. {advice}", highlight=False)

    def count(self, done: int, total: int, note: str = "") -> None:
        self._progress.update(self._task, completed=done, total=total, description=note)
        self._has_begun = True
        self._progress.start()

    def generation(self, row: dict[str, Any], total: int) -> None:
        success, efficiency = row["validation_success"], row["validation_efficiency"]
        note = f"best so far: success {success:.1%} · efficiency {efficiency:.3f}"
        note += f" · return {row['validation_return']:,.3f}" if "validation_return" in row else ""
        self.count(row["generation"], total, note)

    def iteration(self, row: dict[str, Any], total: int) -> None:
        note = f"in training: success {row['success']:.1%} · efficiency {row['efficiency']:.3f}"
        self.count(row["env_steps"], total, note)

    def say(self, text: str) -> None:
        self._close()
        print(text, flush=True)

    def _close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
