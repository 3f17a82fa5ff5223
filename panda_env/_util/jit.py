"""Kernels: functions that Numba compiles when they are first needed, and the arrays they take.

Small work starts in plain Python, with the same results, and Numba is not even imported until then.
With `NUMBA_DISABLE_JIT=1` all of it stays there, for a debugger or for coverage.
"""

import functools
import math
import os
import time
from collections.abc import Callable
from types import FunctionType
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from panda_env._util.kernel_cache import globals_of, may_be_cached
from panda_env._util.threads import run_shielded

Array = NDArray[Any]
Record = Any  # one element of an array of `record_type`; its fields read as attributes
Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

_CACHE_LINE = 64
IS_DISABLED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")
_SECONDS_TO_LOAD = 0.1  # from the cache, with Numba's import


def kernel(function: Function) -> Function:
    """Compile a function that may allocate. It runs without the GIL."""
    return cast(Function, Kernel(function, allocates=True))


def lean_kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, and so counts no references in its loops."""
    return cast(Function, Kernel(function))


def inline(function: Function) -> Function:
    """Compile a small function, which allocates nothing, into the kernels that call it."""
    return cast(Function, Kernel(function, is_inlined=True))


def starts_in_python(microseconds: Callable[..., float]) -> Callable[[Function], Function]:
    """Let a kernel do small work uncompiled. `microseconds(*arguments)` guesses a call's time."""

    def mark(marked: Function) -> Function:
        cast(Kernel, marked).microseconds = microseconds
        return marked

    return mark


def in_python_as(plain: Callable[..., Any]) -> Callable[[Function], Function]:
    """Give a kernel whose loops Python would crawl through another form, with the same results."""

    def mark(marked: Function) -> Function:
        cast(Kernel, marked).plain = plain
        return marked

    return mark


class Kernel:
    """Called from Python, it is compiled and cached as a whole, with the kernels that it calls."""

    __name__: str
    __qualname__: str
    # The seconds that each may spend in Python: about what compiling it takes. Once one has needed
    # the compiler, the job is a large one, and the others follow soon.
    budget: ClassVar[float] = 1.5
    compile_seconds: ClassVar[float] = 0.0  # of CPU time in this process, loading included

    def __init__(self, function: Any, allocates: bool = False, is_inlined: bool = False) -> None:
        functools.update_wrapper(self, function)
        self.function, self.allocates, self.is_inlined = function, allocates, is_inlined
        self.plain: Any = function
        self.microseconds: Callable[..., float] | None = None
        self.is_compiled, self._seconds_in_python = False, 0.0

    def __call__(self, *arguments: Any) -> Any:
        if self.is_compiled:
            return self.dispatcher(*arguments)
        return self.implementation(arguments, _SECONDS_TO_LOAD)(*arguments)

    def __reduce__(self) -> str:
        return self.__qualname__

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        """What decides the code that its callers hold of it."""
        return self.function, self.allocates, self.is_inlined

    def implementation(self, arguments: tuple[Any, ...], patience: float) -> Callable[..., Any]:
        """Its machine code for these arguments, or else the interpreter.

        `patience` is the time in Python after which code is loaded if the cache has it.
        """
        if IS_DISABLED:
            return self.interpret
        may_compile = True
        if self.microseconds and not self.is_compiled:
            seconds = self._seconds_in_python + 1e-6 * self.microseconds(*arguments)
            may_compile = seconds >= Kernel.budget
            if not may_compile and (seconds < patience or not self.may_be_cached):
                return self._interpret_whole
        if may_compile:
            Kernel.budget = min(Kernel.budget, _SECONDS_TO_LOAD)
        code = run_shielded(functools.partial(self._machine_code, arguments), may_compile)
        self.is_compiled = self.may_be_cached = code is not None
        return cast(Callable[..., Any], code or self._interpret_whole)

    def interpret(self, *arguments: Any) -> Any:
        with np.errstate(all="ignore"):  # machine integers wrap round in silence
            return _as_returned(self.in_python(*arguments))

    @functools.cached_property
    def in_python(self) -> Callable[..., Any]:
        """The function, with the kernels that it calls in Python as well."""
        scope = dict(self.plain.__globals__)
        for name, value in globals_of(self.plain).items():
            if isinstance(value, Kernel):
                scope[name] = value.in_python if value.is_inlined else value.as_callee
        return FunctionType(self.plain.__code__, scope, closure=self.plain.__closure__)

    def as_callee(self, *arguments: Any) -> Any:
        return _as_returned(self.in_python(*arguments))

    @functools.cached_property
    def may_be_cached(self) -> bool:
        return may_be_cached(self.function)

    @functools.cached_property
    def dispatcher(self) -> Any:
        from panda_env._util.compiler import make_dispatcher

        return make_dispatcher(self)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """What Numba takes this for in another kernel."""
        from panda_env._util.compiler import callee_type

        return callee_type(self)

    def _machine_code(self, arguments: tuple[Any, ...], may_compile: bool) -> Any:
        started = time.thread_time()
        from panda_env._util.compiler import machine_code

        code = machine_code(self, arguments, may_compile)
        Kernel.compile_seconds += time.thread_time() - started
        return code

    def _interpret_whole(self, *arguments: Any) -> Any:
        """As in machine code, a Ctrl-C cannot leave the arrays half written."""
        started = time.perf_counter()
        try:
            return run_shielded(lambda given: self.interpret(*given), arguments)
        finally:
            self._seconds_in_python += time.perf_counter() - started


class Linked(Kernel):
    """A large kernel that others call through a pointer, so that they hold no copy of its code.

    It is compiled only if it was `require`d, which must come before any call that reaches it. It
    returns nothing, and takes arguments with the types of `example()`.
    """

    def __init__(self, function: Any, example: Callable[[], tuple[Any, ...]]) -> None:
        super().__init__(function, allocates=True)
        self.example, self.pointer = example, np.zeros(1, np.uintp)
        self.is_required = self.has_compiled_caller = False

    @property
    def fingerprint(self) -> tuple[Any, ...]:
        return self.__module__, self.__name__

    def require(self) -> None:
        self.is_required = True
        if self.has_compiled_caller and not self.is_compiled:
            self.implementation(self.example(), 0)


class Unchecked:
    """Calls a kernel without Numba's test of the types, which takes longer than a whole step.

    Every `call` must have the types of `like`, or else of the first, down to contiguous, writable
    arrays. Many will follow, so cached code is loaded for the first.
    """

    def __init__(self, kernel: Any, like: tuple[Any, ...] = ()) -> None:
        self._kernel: Kernel = kernel
        self._like = like
        self.call: Callable[..., Any] = self._early_call

    def _early_call(self, *arguments: Any) -> Any:
        call = self._kernel.implementation(self._like or arguments, 0)
        if not hasattr(call, "__func__"):  # no method of the kernel, but its machine code
            self.call = call
        return call(*arguments)


def work_seconds() -> float:
    """A clock of the CPU time of all threads, which stands still for compiling."""
    return time.process_time() - Kernel.compile_seconds


def trailing_zeros(bits: int) -> int:
    """The index of the lowest set bit of an int64. In a kernel it is one instruction."""
    return (int(bits) & -int(bits)).bit_length() - 1


def prefetch(array: Array, index: int) -> None:
    """In a kernel, start loading this element of a contiguous array into the cache."""


@inline
def copy_first(source: Array, target: Array, count: int) -> None:
    """For kernels, where assigning a slice would allocate."""
    for index in range(count):
        target[index] = source[index]


def aligned_empty(shape: tuple[int, ...], kind: DTypeLike, make: Any = np.empty) -> Array:
    """An array that begins on a cache line, so that no vector lies across two."""
    room = make(math.prod(shape) * np.dtype(kind).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, kind, room, -room.ctypes.data % _CACHE_LINE)


aligned_zeros = functools.partial(aligned_empty, make=np.zeros)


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


class _Record(np.void):  # type: ignore[misc]
    """As `np.record`, whose attributes take ten times as long."""


def record_type(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A structured type whose elements have attributes in plain Python, as they do in kernels."""
    for name, *_ in fields:
        assert not hasattr(np.void, name), f"every record has the attribute {name} already"
        setattr(_Record, name, _field(name))
    return np.dtype((_Record, np.dtype(list(fields), align=True)))


def _field(name: str) -> property:
    return property(lambda record: record[name], lambda record, to: record.__setitem__(name, to))


def _as_returned(result: Any) -> Any:
    """Compiled code returns Python's numbers, never NumPy's."""
    if type(result) is tuple:
        return tuple(map(_as_returned, result))
    return result.item() if isinstance(result, np.number | np.bool_) else result
