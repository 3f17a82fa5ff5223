"""The disk cache of compiled kernels, in which a file is named after all that decides its code.

Numba's own cache watches only a kernel's source file, though the machine code also holds whatever
the kernel calls or reads. It also numbers its files in an index that it writes without a lock, so
processes with other processors or versions can end up with each other's code.
"""

import functools
import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from panda_env._util.files import atomic_path
from panda_env.errors import InputError

_SETTINGS = ("OPT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "SLP_VECTORIZE")


class KernelCache(NullCache):  # type: ignore[misc]
    """What a Numba dispatcher asks of its cache. Where no folder is writable, nothing is kept."""

    def __init__(self, kernel: Dispatcher) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._numba is None:
            return None
        path = self._path(signature, context.codegen())
        try:
            stored = pickle.loads(path.read_bytes())
        except Exception:  # unpickling a file that was emptied or cut may raise anything
            return None
        # Numba's cache would first import the whole compiler, which doubles the start-up.
        rtsys.initialize(context)
        return self._numba.rebuild(context, stored)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._numba is None or not self._numba.check_cachable(compiled):
            return
        path = self._path(signature, compiled.codegen)
        name, source, *_ = path.name.split("-")
        with suppress(OSError, InputError):  # a full disk only costs the next start its time
            for other in path.parent.glob(f"{name}-*.nbc"):
                if not other.name.startswith(f"{name}-{source}-"):  # from before an edit
                    other.unlink(missing_ok=True)
            with atomic_path(path) as scratch:
                scratch.write_bytes(serialize.dumps(self._numba.reduce(compiled)))

    @functools.cached_property
    def _numba(self) -> Any:
        """Made on demand, since it probes the disk, and a process loads few of the kernels."""
        try:
            return CompileResultCacheImpl(self._kernel.py_func)
        except RuntimeError:
            return None

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._kernel.py_func
        # Bytecode and NumPy's reprs differ by version, so each setup has a `source` of its own.
        setup = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}.{_digest(setup)}"
        settings = [getattr(numba.config, setting) for setting in _SETTINGS]
        target = _digest((signature, codegen.magic_tuple(), settings))
        file = f"{name}-{_digest(self._kernel)}-{target}.nbc".replace("<", "").replace(">", "")
        return Path(self._numba.locator.get_cache_path(), file)


def _digest(value: object) -> str:
    return hashlib.sha256("\n".join(_describe(value, set())).encode()).hexdigest()[:16]


def _describe(value: Any, seen: set[FunctionType]) -> Iterator[str]:
    """All that the compiler sees of a value. It is read from memory: files may have changed."""
    parts: Any = ()
    if isinstance(value, Dispatcher):
        parts = value.targetoptions, value.py_func
    elif isinstance(value, FunctionType):
        yield f"{value.__module__}.{value.__qualname__}"
        if value not in seen and not value.__module__.startswith(("numba.", "numpy.")):
            seen.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = value.__code__, value.__defaults__, cells, vars(value), _globals_of(value)
    elif isinstance(value, CodeType):
        arguments = value.co_varnames[: value.co_argcount]
        parts = value.co_code, value.co_consts, value.co_names, arguments
    elif isinstance(value, np.ndarray):
        parts = value.dtype, value.shape, value.tobytes()
    elif isinstance(value, numba.types.BaseTuple):
        parts = getattr(value, "instance_class", None), value.types
    elif isinstance(value, type):  # the order of a named tuple's fields is in the machine code
        yield f"{value.__module__}.{value.__qualname__}"
        parts = [getattr(value, name, None) for name in ("_fields", "_field_defaults")]
    elif isinstance(value, tuple | list | dict | frozenset):
        yield f"{type(value).__name__} {len(value)} {getattr(value, '_fields', '')}"
        parts = value.items() if isinstance(value, dict) else value
        parts = sorted(parts, key=repr) if isinstance(value, frozenset) else parts
    else:
        yield value.__name__ if isinstance(value, ModuleType) else repr(value)
    for part in parts:
        yield from _describe(part, seen)


def _globals_of(function: FunctionType) -> list[Any]:
    """The globals that it names, and what it may read from those that are modules of ours."""
    names = list(dict.fromkeys(_names_in(function.__code__)))
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    for value in found:  # which grows meanwhile
        if isinstance(value, ModuleType) and value.__name__.startswith("panda_env"):
            members = (vars(value)[name] for name in names if name in vars(value))
            found += [each for each in members if not any(each is other for other in found)]
    return found


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
