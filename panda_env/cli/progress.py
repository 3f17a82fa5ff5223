"""Progress bars, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


class Bar:
    """Shows itself at the first report, so that a refused command prints only its error."""

    def __init__(self, unit: str) -> None:
        columns = (
            TextColumn(unit),
            MofNCompleteColumn(),
            BarColumn(None),
            TextColumn("{task.description}"),
        )
        self._progress = Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True))
        self._task = self._progress.add_task("")
        self.has_begun = False

    def count(self, done: int, total: int, note: str = "") -> None:
        self._progress.update(self._task, completed=done, total=total, description=note)
        self.has_begun = True
        self._progress.start()

    def generation(self, row: dict[str, Any], total: int) -> None:
        success, efficiency = row["validation_success"], row["validation_efficiency"]
        note = f"best so far: success {success:.1%} · efficiency {efficiency:.3f}"
        self.count(row["generation"], total, note)

    def say(self, text: str) -> None:
        self.close()
        print(text, flush=True)

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()


@contextmanager
def progress_bar(unit: str, if_interrupted: str) -> Iterator[Bar]:
    bar = Bar(unit)
    try:
        yield bar
    except KeyboardInterrupt:
        bar.close()
        Console(stderr=True).out(f"Stopped. {if_interrupted * bar.has_begun}", highlight=False)
        raise
    finally:
        bar.close()
