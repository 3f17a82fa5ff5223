"""The page's ES modules joined into one script, since a `file://` page can import nothing."""

import re
from pathlib import Path

SOURCES = Path(__file__).parent / "page"
_IMPORT = re.compile(r'^import \{[^}]*\} from "([\w./-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def bundle(entry: str) -> str:
    """`entry` after all that it imports. Modules share one scope, so their names must differ."""
    ordered: dict[Path, str] = {}

    def add(path: Path) -> None:
        source = path.read_text(encoding="utf-8")
        for name in _IMPORT.findall(source):
            if (imported := (path.parent / name).resolve()) not in ordered:
                add(imported)
        ordered[path] = _EXPORT.sub("", _IMPORT.sub("", source))

    add(SOURCES / entry)
    return "\n".join(['"use strict";', *ordered.values()])
