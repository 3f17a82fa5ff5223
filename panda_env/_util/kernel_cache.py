"""Numba's disk cache, made to notice every edit.

Numba watches only a kernel's own file, though the machine code also holds whatever the kernel
calls or reads. So the cache's files are named after a hash of all the sources of PandaMaze.
"""

import functools
import hashlib
import importlib.util
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.runtime import rtsys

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
        for file in Path(self._cache_path).glob("*.nb[ic]*"):
            if _STAMP not in file.name:
                with suppress(OSError):  # another process was quicker
                    file.unlink()
        with suppress(OSError):  # a full disk only costs the next start its time
            super().save(key, data)

    # A file that was emptied or cut counts as missing. Unpickling it may raise anything.
    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _load_data(self, name: str) -> Any:
        with suppress(Exception):
            return super()._load_data(name)
        return None


class _StampedCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        name = f"{self._impl.filename_base}.{_STAMP}"
        self._cache_file = _StampedFiles(self.cache_path, name, _STAMP)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler, and SciPy, which doubles the start-up."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _DeferredCache:
    """Opening a cache probes the disk, and a process loads few of the kernels."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opened, name)

    @functools.cached_property
    def _opened(self) -> Any:
        """No cache, if the kernel's source is not among those hashed or no folder is writable."""
        if os.path.realpath(self._function.__code__.co_filename) in _SOURCES:
            with suppress(RuntimeError):
                return _StampedCache(self._function)
        return NullCache()


def cache_on_disk(dispatcher: Any) -> None:
    dispatcher._cache = _DeferredCache(dispatcher.py_func)
