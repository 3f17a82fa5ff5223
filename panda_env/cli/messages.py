"""The library's errors and warnings in the words of the command line."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_ARGUMENT = r'`(?P<name>\w+)(?:=(?:True|"(?P<value>[\w-]+)"))?`'
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")(?!\w)"""  # as repr writes it


def with_flags(message: str, flags: Collection[str], typed: Sequence[str]) -> str:
    """Turn `train_seeds` into --train-seeds, and `floor="start"` into --floor start.

    What the user `typed`, their files' names and whatever stands in quotes stay as they are.
    """

    def translated(match: re.Match[str]) -> str:
        flag = f"--{match['name']}".replace("_", "-")
        if match["name"] is None or flag not in flags:
            return match[0]
        return flag if match["value"] is None else f"{flag} {match['value']}"

    own = sorted({text for text in _own_texts(typed) if "`" in text}, key=len, reverse=True)
    return re.sub("|".join([*map(re.escape, own), _QUOTED, _ARGUMENT]), translated, message)


def _own_texts(typed: Sequence[str]) -> Iterator[str]:
    for argument in typed:
        text = argument.partition("=")[2] if argument.startswith("--") else argument
        yield from (text, *Path(text).parts)
        with suppress(OSError, ValueError):
            yield from os.listdir(text)  # noqa: PTH208
