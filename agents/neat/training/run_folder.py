"""The files of a run: claiming its folder, writing it during training, and reading it back.

The checkpoint decides what a run holds: resuming drops the rows that were written after it.
"""

import itertools
import json
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NotRequired, TypedDict

from panda_env._util.files import PathLike, Reports, locked, naming, write_text
from panda_env._util.formats import blamed_on, convert, parse_json, reading
from panda_env.agents.neat.agent import NeatAgent
from panda_env.agents.neat.training.settings import History, Settings
from panda_env.engine.task import Task
from panda_env.errors import DamageError, InputError, option
from panda_env.mazes.maze import Maze
from panda_env.mazes.seeds import check_seed

if TYPE_CHECKING:
    from panda_env.agents.neat.training.trainer import Trainer

CHECKPOINT, CHAMPION = "checkpoint.json", "champion.json"
HISTORY, REPLAYS = "history.csv", "replays.jsonl"
PLOTS = ("fitness.png", "network.png")
# The newest. A file that holds nothing new is still written as version 1.
CHECKPOINT_VERSION = 2
REPLAYS_VERSION = 2
HISTORY_COLUMNS = (
    *("generation", "best_fitness", "mean_fitness", "solved", "mazes", "species", "attempt"),
    *("validation_success", "validation_ratio", "validation_efficiency"),
)

_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_OVERHEAD = 0.05  # of the time, at most: a large population is saved less often
_WAIT_SECONDS = 60.0  # for a program that holds a file open when its last write is due
_PLACE_IN_LINE = re.compile(r"( at)?: line \d+ column \d+ \(char \d+\)$")  # as json counts
_ACTIONS = re.compile("[FLR]+")


class Checkpoint(TypedDict):
    """checkpoint.json. The trainer checks the parts that only resuming needs."""

    settings: dict[str, Any]
    history: list[tuple[int, float, float, int, int, int, int, float, float | None, float]]
    champion: dict[str, Any] | None
    reached: bool
    result: NotRequired[Any]
    record: NotRequired[Any]
    attempt: NotRequired[Any]
    random: NotRequired[Any]
    population: NotRequired[Any]


class _ShownSettings(TypedDict):
    task: dict[str, Any]
    replays: bool


class _ReplaysFormat(TypedDict):
    format: Literal["panda-maze replays"]


class _ReplaysHeader(TypedDict):
    task: dict[str, Any]
    maze_seeds: list[int]


class _ReplaysLine(TypedDict):
    best: int
    games: list[list[str]]


class GenerationReplays(NamedTuple):
    best: int  # the index of the generation's best genome
    games: list[list[str]]  # each episode's actions, by genome and then by maze


class Replays(NamedTuple):
    task: Task
    maze_seeds: list[int]  # given mazes are numbered from 1
    generations: list[GenerationReplays]

    def maze(self, seed: int) -> Maze:
        task = self.task
        given = task.sources[self.maze_seeds.index(seed)].maze if task.is_mix else None
        return given or task.recipe.maze(seed)


class StoredRun(NamedTuple):
    """What a timelapse or a web page shows of a run."""

    task: Task
    champion: NeatAgent
    champion_attempt: int
    history: History
    replays: Replays | None


class RunWriter:
    """Keeps a run's folder up to date. Call `start`, `add_generation` after each, and `finish`.

    Windows refuses to write a file that another program has open. Such a write is put off.
    """

    def __init__(self, trainer: "Trainer", folder: Path) -> None:
        self.trainer, self.folder = trainer, folder
        self._plots = claim_reports(folder, PLOTS, holds_a_run(folder))
        self._rewrites: dict[str, list[str]] = {}  # by file, the lines that are to replace it
        self._appends: dict[str, list[str]] = {}  # by file, the lines that it still lacks
        self._refused: dict[str, PermissionError] = {}  # the files whose last write failed
        self._next_save = 0.0

    def start(self) -> None:
        trainer = self.trainer
        self.save()  # first, so that whatever fails later leaves a run that resumes
        with self._plots.writing():  # records that any plot which appears from now on is not ours
            pass
        if trainer.settings.replays and (lines := self._replays_so_far()):
            self._rewrites[REPLAYS] = lines
        rows = [HISTORY_COLUMNS, *(row.values() for row in trainer.history)]
        self._rewrites[HISTORY] = [_csv_line(row) for row in rows]
        self._appends = {name: [] for name in self._rewrites}
        self._rewrite()

    def add_generation(self) -> None:
        if REPLAYS in self._appends:
            self._append(REPLAYS, _json_line(self.trainer.last_replays))
        is_first = len(self.trainer.history) == 1  # from then on there is a champion to use
        if is_first or time.monotonic() > self._next_save:
            self.save()
        self._append(HISTORY, _csv_line(self.trainer.history[-1].values()))

    def finish(self) -> None:
        from panda_env.agents.neat.training.plots import plot_history, plot_network

        def write_everything() -> None:
            self.save()
            for error in self._refused.values():
                raise error
            assert self.trainer.champion is not None
            with self._plots.writing() as folder:
                plot_history(self.trainer.history, folder / PLOTS[0])
                plot_network(self.trainer.champion.network, folder / PLOTS[1])

        retry_while_open(write_everything)

    def save(self) -> None:
        """Write the checkpoint, the champion, and whatever was put off."""
        trainer, started = self.trainer, time.monotonic()
        settings = trainer.settings.to_dict()
        header = {"format": "panda-maze checkpoint", "version": version_of(settings)}
        self._rewrite()
        for name in self._appends:
            self._append(name)
        with self._put_off_if_open(CHECKPOINT) as path:
            write_text(path, _json_line({**header, "settings": settings, **trainer.state()}))
        if trainer.champion is not None:
            with self._put_off_if_open(CHAMPION) as path:
                trainer.champion.save(path)
        taken = time.monotonic() - started
        self._next_save = started + max(_CHECKPOINT_SECONDS, taken / _CHECKPOINT_OVERHEAD)

    def _rewrite(self) -> None:
        for name, lines in list(self._rewrites.items()):
            with self._put_off_if_open(name) as path:
                write_text(path, "".join(lines))
                del self._rewrites[name]

    def _append(self, name: str, *lines: str) -> None:
        (pending := self._appends[name]).extend(lines)
        if pending and name not in self._rewrites:
            with self._put_off_if_open(name) as path, naming(path), path.open("ab") as file:
                file.write("".join(pending).encode())  # buffered, so a short write is an error
                pending.clear()

    @contextmanager
    def _put_off_if_open(self, name: str) -> Iterator[Path]:
        try:
            yield self.folder / name
        except PermissionError as error:
            if name not in self._refused:
                message = "may be open in another program; the run goes on, and writes it later"
                warnings.warn(f"{self.folder / name} {message}", stacklevel=1)
            self._refused[name] = error
        else:
            self._refused.pop(name, None)

    def _replays_so_far(self) -> list[str]:
        """The stored header and a line for each generation so far, or none if any is lost.

        A line's position is its generation, so no line can be added after a gap.
        """
        trainer, path = self.trainer, self.folder / REPLAYS
        if not (count := len(trainer.history)):
            task = trainer.replay_task.to_dict()
            header = {"format": "panda-maze replays", "version": version_for(task), "task": task}
            return [_json_line({**header, "maze_seeds": trainer.replay_seeds})]
        try:
            if (found := len(read_replays(self.folder, count).generations)) < count:
                raise InputError(_shortfall(path, found, count))
        except InputError as error:
            warnings.warn(f"{error}; the run goes on, and adds no replays", stacklevel=1)
            return []
        with path.open(encoding="utf-8-sig") as file:
            return [line.rstrip("\n") + "\n" for line in itertools.islice(file, 1 + count)]


def holds_a_run(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists()


@contextmanager
def claim_folder(folder: Path, resume: bool) -> Iterator[None]:
    """Be the only writer of a run's folder. A new run must not overwrite any results in it."""
    with locked(folder):
        if not resume and holds_a_run(folder):
            raise InputError(
                f"{folder} already holds a run: continue it with {option('resume', True)}, "
                "or choose another folder"
            )
        for path in () if resume else (folder / name for name in (CHAMPION, HISTORY, REPLAYS)):
            if path.exists() and not (path.name == REPLAYS and _is_only_a_header(path)):
                raise InputError(
                    f"{folder} already holds a {path.name}, and no {CHECKPOINT} to continue from: "
                    "choose another folder"
                )
        yield


def claim_reports(folder: Path, names: tuple[str, ...], holds_results: bool) -> Reports:
    """Raise if a report would replace someone's file.

    Earlier releases wrote no manifest. Their reports are known by being all there, beside results.
    """
    return Reports(folder, names, holds_results and all((folder / n).exists() for n in names))


def retry_while_open(write: Callable[[], object]) -> None:
    """For a write that has no later chance: wait for the program that has its file open."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            write()
            return
        time.sleep(0.5)
    write()


def version_for(task: dict[str, Any]) -> int:
    """Of a file that holds this task. Version 1 knows a size, a generator and a braid."""
    return 1 if task.keys() <= {"size", "generator", "braid"} else 2


def version_of(settings: dict[str, Any]) -> int:
    """Of a file that holds these settings."""
    return 2 if "fitness" in settings else version_for(settings["task"])


@contextmanager
def reading_checkpoint(folder: PathLike) -> Iterator[Checkpoint]:
    """Yield the checkpoint's data. An `InputError` in the block is blamed on the file."""
    path = Path(folder) / CHECKPOINT
    if not path.is_file():
        raise InputError(f"{folder} is not a run: it has no {CHECKPOINT}")
    with reading(path, "checkpoint") as text:
        yield parse_json(text, Checkpoint, CHECKPOINT_VERSION)


def history_in(checkpoint: Checkpoint) -> History:
    return [dict(zip(HISTORY_COLUMNS, row, strict=True)) for row in checkpoint["history"]]


def champion_in(checkpoint: Checkpoint) -> NeatAgent:
    champion = NeatAgent.from_dict(checkpoint["champion"])
    generation = champion.metadata["panda_maze"].get("generation")
    if type(generation) is not int or not 1 <= generation <= len(checkpoint["history"]):
        raise DamageError(f"its history has no generation {generation!r}, the champion's")
    return champion


def read_outcome(folder: PathLike) -> tuple[History, str]:
    """The history and the stop reason of a finished run."""
    with reading_checkpoint(folder) as checkpoint:
        history, settings = _nonempty(checkpoint), Settings.from_dict(checkpoint["settings"])
    return history, settings.stop_reason(history, checkpoint["reached"])


def read_run(folder: PathLike) -> StoredRun:
    """Of replays that were cut or removed, it has the generations that are left, and warns."""
    with reading_checkpoint(folder) as checkpoint:
        history, champion = _nonempty(checkpoint), champion_in(checkpoint)
        settings = convert(checkpoint["settings"], _ShownSettings, "settings")
        task = Task.from_dict(settings["task"], "train")
    attempt = history[champion.metadata["panda_maze"]["generation"] - 1]["attempt"]
    replays, found, path = None, 0, Path(folder) / REPLAYS
    if settings["replays"]:
        if path.exists() and _first_lines(path)[1]:
            replays = read_replays(folder, len(history))
            found = len(replays.generations)
        if found < len(history):
            warnings.warn(_shortfall(path, found, len(history)), stacklevel=1)
    return StoredRun(task, champion, attempt, history, replays if found else None)


def read_replays(folder: PathLike, generations: int) -> Replays:
    """At most this many generations: fewer, if the file was cut."""
    path = Path(folder) / REPLAYS
    with blamed_on(path, "file of replays"), path.open(encoding="utf-8-sig") as file:
        header = parse_json(file.readline(), _ReplaysHeader, REPLAYS_VERSION)
        seeds = [check_seed(seed) for seed in header["maze_seeds"]]
        task = Task.from_dict(header["task"], "train")
        if task.is_mix and len(task.sources) != len(seeds):
            raise DamageError("it does not hold a maze for each of its maze_seeds")
        interned: dict[str, str] = {}  # most episodes repeat, and are kept once
        kept = []
        for number, line in enumerate(itertools.islice(file, generations), start=2):
            try:
                kept.append(_parse_generation(line, len(seeds), interned))
            except DamageError as error:
                if line.endswith("\n"):
                    cause = _PLACE_IN_LINE.sub("", str(error))
                    raise DamageError(f"line {number}: {cause}") from None
        return Replays(task, seeds, kept)


def _parse_generation(line: str, mazes: int, interned: dict[str, str]) -> GenerationReplays:
    data = parse_json(line, _ReplaysLine)
    episodes = [[interned.setdefault(each, each) for each in genome] for genome in data["games"]]
    if not 0 <= data["best"] < len(episodes):
        raise DamageError(f"a generation has no genome {data['best']!r}")
    if not mazes or any(
        len(genome) != mazes or not all(map(_ACTIONS.fullmatch, genome)) for genome in episodes
    ):
        raise DamageError(f"each genome needs {mazes} episodes of the letters F, L and R")
    return GenerationReplays(data["best"], episodes)


def _nonempty(checkpoint: Checkpoint) -> History:
    if not checkpoint["history"]:
        raise InputError("no generation has ended yet")
    return history_in(checkpoint)


def _first_lines(replays: Path) -> tuple[bytes, bytes]:
    """The header, and the first byte after it."""
    with blamed_on(replays, "file of replays"), replays.open("rb") as file:
        return file.readline(), file.read(1)


def _is_only_a_header(replays: Path) -> bool:
    """As the first release left it when a run failed before its first checkpoint."""
    header, more = _first_lines(replays)
    try:
        return not more and bool(parse_json(header.decode(errors="replace"), _ReplaysFormat))
    except DamageError:
        return not header


def _shortfall(replays: Path, found: int, generations: int) -> str:
    if not replays.exists():
        return f"{replays} is missing"
    return f"{replays} ends after {found:,} of {generations:,} generations"


def _json_line(data: Any) -> str:
    return json.dumps(data, separators=(",", ":")) + "\n"


def _csv_line(values: Iterable[Any]) -> str:
    return ",".join("" if value is None else str(value) for value in values) + "\n"
