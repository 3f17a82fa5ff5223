"""Decorators that compile functions with Numba and cache the machine code."""

import functools
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any  # one element of a structured array; compiled code reads its fields as attributes
Function = TypeVar("Function", bound=Callable[..., Any])

_OWN_IMPORT = re.compile(r"^from (panda_env[\w.]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that may allocate. It runs without the GIL."""
    return _compile(function, _nrt=True)


def lean_kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, and so counts no references in its loops."""
    return _compile(function, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a small function, which allocates nothing, into the kernels that call it."""
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **options)(function))


def unchecked(kernel: Any, example: tuple[Any, ...]) -> Callable[..., Any]:
    """A kernel's machine code for arguments like `example`, without Numba's test of their types."""
    code: Callable[..., Any] = kernel.compile(tuple(map(numba.typeof, example)))
    return code


def _compile(function: Function, **options: bool) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher = compiled(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles afresh
        dispatcher.enable_caching()
        # Numba watches only the kernel's own file, and would keep stale copies of the rules.
        dispatcher._cache._cache_file._source_stamp = _fingerprint(function.__module__)
    return cast(Function, dispatcher)


@functools.cache
def _fingerprint(module: str) -> str:
    """A hash of a module's source and of all that it imports from this package."""
    package = Path(__file__).parent
    path = package.parent.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8") if path.is_file() else ""
    imported = "".join(_fingerprint(name) for name in _OWN_IMPORT.findall(source))
    return hashlib.sha256((source + imported).encode()).hexdigest()
