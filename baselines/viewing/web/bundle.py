"""The page's ES modules joined into one script, since a `file://` page can import nothing."""

import re
from pathlib import Path

SOURCES = Path(__file__).parent / "page"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def bundle(entry: str) -> str:
    """`entry` after all that it imports. Modules share one scope, so their names must differ."""
    ordered: dict[str, str] = {}

    def add(name: str) -> None:
        source = (SOURCES / name).read_text(encoding="utf-8")
        for imported in _IMPORT.findall(source):
            if imported not in ordered:
                add(imported)
        ordered[name] = _EXPORT.sub("", _IMPORT.sub("", source))

    add(entry)
    return "\n".join(['"use strict";', *ordered.values()])
