"""A history as TensorBoard events."""

import io
import time
from collections.abc import Iterable
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from panda_env.agents.runs.learner import History


class EventLog:
    """A scalar for each column. Its step is `env_steps`, and its relative time `cpu_seconds`."""

    def __init__(self, name: str, history: History) -> None:
        self.name, self._history = name, history
        self._began = time.time() - ((history and history[-1]["cpu_seconds"]) or 0)

    def so_far(self) -> bytes:
        header = Event(wall_time=self._began, file_version="brain.Event:2")
        counted = (row for row in self._history if row["env_steps"] is not None)
        return _records([header, *map(self._event, counted)])

    def latest(self) -> bytes:
        return _records([self._event(self._history[-1])])

    def _event(self, row: dict[str, Any]) -> Any:
        event = Event(wall_time=self._began + row["cpu_seconds"], step=row["env_steps"])
        for column, value in row.items():
            if value is not None:
                event.summary.value.add(tag=column, simple_value=value)
        return event


def _records(events: Iterable[Any]) -> bytes:
    writer = RecordWriter(file := io.BytesIO())
    for event in events:
        writer.write(event.SerializeToString())
    return file.getvalue()
