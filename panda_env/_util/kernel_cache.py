"""Numba's disk cache, made to notice every edit.

Numba watches only a kernel's own file, though the machine code also holds whatever the kernel
calls or reads. So the cache's files are named after a hash of all the sources of PandaMaze.
"""

import hashlib
import importlib.util
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import IndexDataCacheFile

_PACKAGES = ("panda_env", "panda_env.agents", "panda_env.baselines")  # each may lie anywhere
_NOT_SOURCES = {"__pycache__", "node_modules"}


def _sources() -> set[str]:
    found = set()
    for spec in map(importlib.util.find_spec, _PACKAGES):
        for root in (spec and spec.submodule_search_locations) or ():
            for folder, folders, names in os.walk(os.path.realpath(root)):
                folders[:] = set(folders) - _NOT_SOURCES
                found |= {f"{folder}{os.sep}{name}" for name in names if name.endswith(".py")}
    return set(filter(os.path.isfile, found))  # an editor's lock may be a link to nothing


def _hash(files: set[str]) -> str:
    digest = hashlib.sha256()
    for file in map(Path, sorted(files)):
        digest.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:16]


_SOURCES = _sources()
_STAMP = _hash(_SOURCES)


class _StampedFiles(IndexDataCacheFile):  # type: ignore[misc]
    def save(self, key: Any, data: Any) -> None:
        for file in Path(self._cache_path).glob("*.nb[ic]"):
            if _STAMP not in file.name:
                with suppress(OSError):  # another process was quicker
                    file.unlink()
        super().save(key, data)


def cache_on_disk(dispatcher: Any) -> None:
    """Cache a kernel, unless its source is not among those hashed or no folder is writable."""
    if os.path.realpath(dispatcher.py_func.__code__.co_filename) not in _SOURCES:
        return
    with suppress(RuntimeError):
        dispatcher.enable_caching()
        cache = dispatcher._cache
        name = f"{cache._impl.filename_base}.{_STAMP}"
        cache._cache_file = _StampedFiles(cache.cache_path, name, _STAMP)
