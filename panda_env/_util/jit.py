"""Decorators that compile functions with Numba and cache the machine code.

With `NUMBA_DISABLE_JIT=1` they leave plain Python, for a debugger or for coverage.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

from panda_env._util.kernel_cache import KernelCache
from panda_env._util.threads import run_shielded

Array = NDArray[Any]
Record = Any  # one element of an array of `record_type`; its fields read as attributes
Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

_IS_INTERPRETED = bool(numba.config.DISABLE_JIT)
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

if hasattr(os, "register_at_fork"):  # a child forked while a thread compiles would wait for ever
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Function) -> Function:
    """Compile a function that may allocate. It runs without the GIL."""
    return _compile(function, _nrt=True)


def lean_kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, and so counts no references in its loops."""
    return _compile(function, _nrt=False)


def inline(function: Function) -> Function:
    """Compile a small function, which allocates nothing, into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


def as_python(kernel: Function) -> Function:
    """A kernel that calls no other, as plain Python."""
    return kernel if _IS_INTERPRETED else _interpreted(cast(Any, kernel).py_func)


class Unchecked:
    """Calls a kernel without Numba's test of the types, which takes longer than a whole step.

    Every `call` must have the types of the first, down to contiguous, writable arrays.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self.call: Callable[..., Any] = kernel if _IS_INTERPRETED else self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        self.call = self._kernel.compile(tuple(map(numba.typeof, arguments)))
        return self.call(*arguments)


def own_copy(value: Value) -> Value:
    """An array, or a record of arrays, in new and writable memory. Other values stay as they are.

    Unpickled arrays may lie in read-only or shared buffers, where no kernel may write.
    """
    if isinstance(value, np.ndarray):
        return cast(Value, np.array(value, order="C"))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return cast(Value, type(value)(*map(own_copy, value)))
    return value


class OwnsItsArrays:
    """For an object whose arrays kernels write: unpickling gives it copies."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: own_copy(value) for name, value in state.items()})


def record_type(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A structured type whose elements have attributes in plain Python, as they do in kernels."""
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


def _lowest_bit(bits: int) -> int:
    return (int(bits) & -int(bits)).bit_length() - 1


trailing_zeros: Callable[[int], int] = _lowest_bit if _IS_INTERPRETED else numbers.trailing_zeros


def _compile(function: Function, **options: bool) -> Function:
    if _IS_INTERPRETED:
        return _interpreted(function)
    dispatcher = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    dispatcher._cache = KernelCache(dispatcher)  # noqa: SLF001
    # Ctrl-C would be swallowed where it lands in a callback or a destructor of the compiler.
    dispatcher.compile = functools.partial(run_shielded, dispatcher.compile)
    return cast(Function, dispatcher)


def _interpreted(function: Function) -> Function:
    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):  # machine integers wrap round in silence
            return _as_returned(function(*arguments))

    return cast(Function, run)


def _as_returned(result: Any) -> Any:
    """Compiled code returns Python's numbers, never NumPy's."""
    if type(result) is tuple:
        return tuple(map(_as_returned, result))
    return result.item() if isinstance(result, np.number | np.bool_) else result
