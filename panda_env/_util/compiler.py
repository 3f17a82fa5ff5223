"""What drives Numba for `jit.py`: each kernel is optimised once, in one process, and with a word.

Numba would make machine code and a Python wrapper for every function, and then optimise all of it
again in each caller. Here a callee is only translated, and its code is made with its caller's.
"""

import functools
import gc
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import llvmlite
import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, compiler, serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin, type_callable

from panda_env._util.jit import Kernel, Linked, prefetch, trailing_zeros
from panda_env._util.kernel_cache import CacheEntry, globals_of
from panda_env._util.notice import announcing
from panda_env._util.threads import run_shielded

_SETTINGS = ("OPT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "SLP_VECTORIZE")
_OWN_SOURCE = Path(__file__).read_bytes()  # which decides the machine code too

if hasattr(os, "register_at_fork"):  # a child forked while a thread compiles would wait for ever
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def machine_code(kernel: Kernel, arguments: tuple[Any, ...], may_compile: bool) -> Any:
    """The kernel's entry point for these types, with all that it requires linked. Or None."""
    linked = list(dict.fromkeys(_linked_callees(kernel.function)))

    def wanted() -> list[tuple[Kernel, Any]]:
        required = [(each, _types_of(each.example())) for each in linked if each.is_required]
        return [*required, (kernel, _types_of(arguments))]

    with global_compiler_lock:
        if not (may_compile or all(_is_ready(*each) for each in wanted())):
            return None
        for callee in linked:
            binding.add_symbol(_symbol(callee), callee.pointer.ctypes.data)
            callee.has_compiled_caller = True
        for each, signature in wanted():
            entry_point = each.dispatcher.compile(signature)
            if isinstance(each, Linked):
                code = each.dispatcher.overloads[signature]
                each.pointer[0] = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
                each.is_compiled = True
        return entry_point


def make_dispatcher(kernel: Kernel) -> Any:
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": kernel.allocates}
    dispatcher = numba.njit(nogil=True, **options)(kernel.function)
    dispatcher._cache = _Cache(kernel)  # noqa: SLF001
    load_or_compile = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        with global_compiler_lock:
            if _is_ready(kernel, signature):
                return load_or_compile(signature)
            lock = _entry(kernel, signature).locked()
            with announcing(is_own=False), lock, announcing(is_own=True), _without_gc():
                return load_or_compile(signature)

    # Ctrl-C would be swallowed where it lands in a callback or a destructor of the compiler.
    dispatcher.compile = functools.partial(run_shielded, compile_once)
    return dispatcher


@contextmanager
def _without_gc() -> Iterator[None]:
    """Collecting among the compiler's millions of objects would take a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Cache(NullCache):  # type: ignore[misc]
    """What a dispatcher asks of its cache."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (stored := _entry(self._kernel, signature).read()) is None:
            return None
        # Numba's cache would first import the whole compiler, which doubles the start-up.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))  # noqa: SLF001

    def save_overload(self, signature: Any, code: Any) -> None:
        if not code.library.has_dynamic_globals:
            _entry(self._kernel, signature).write(serialize.dumps(code._reduce()))  # noqa: SLF001


@functools.cache
def _entry(kernel: Kernel, signature: Any) -> CacheEntry:
    linked = [_types_of(each.example()) for each in _linked_callees(kernel.function)]
    source = kernel.function, kernel.allocates, linked, _OWN_SOURCE
    settings = [getattr(numba.config, setting) for setting in _SETTINGS]
    target = signature, cpu_target.target_context.codegen().magic_tuple(), settings
    return CacheEntry.of(kernel.function, (numba.__version__, llvmlite.__version__), source, target)


def _is_ready(kernel: Kernel, signature: Any) -> bool:
    return signature in kernel.dispatcher.overloads or bool(_entry(kernel, signature).read())


def _types_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, arguments))


def _linked_callees(function: Any) -> Iterator[Linked]:
    for value in globals_of(function).values():
        if isinstance(value, Linked):
            yield value
        elif isinstance(value, Kernel):
            yield from _linked_callees(value.function)


def _symbol(kernel: Linked) -> str:
    return f"{kernel.__module__}.{kernel.__name__}.pointer"


def callee_type(kernel: Kernel) -> Any:
    """Teach Numba to call a kernel from another."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = kernel

        def generic(self, arguments: Any, _: Any) -> Any:
            if isinstance(kernel, Linked):
                return types.none(*_types_of(kernel.example()))
            return _translated(kernel, tuple(map(types.unliteral, arguments))).signature

    @lower_builtin(kernel, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(kernel, Linked):
            return _call_through_pointer(kernel, context, builder, signature, arguments)
        code = _translated(kernel, signature.args)
        context.add_linking_libs([code.library])
        return context.call_internal(builder, code.fndesc, signature, arguments)

    cpu_target.target_context.refresh()
    return types.Function(Template)


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    """A callee's IR, which only gets linked into callers. Some loops need its function passes."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@functools.cache
def _translated(kernel: Kernel, signature: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.forceinline, flags.error_model = kernel.allocates, kernel.is_inlined, "numpy"
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = _Unoptimised(cpu_target.target_context.codegen(), kernel.__name__)

    def translate(_: None) -> Any:
        code = compiler.compile_extra(
            *contexts, kernel.function, signature, None, flags, {}, library
        )
        return code._replace(type_annotation=None, metadata=None)  # which hold all of Numba's IR

    return run_shielded(translate, None)  # where a Ctrl-C stops the compiler


def _call_through_pointer(
    kernel: Linked, context: Any, builder: Any, signature: Any, arguments: Any
) -> Any:
    kind = context.call_conv.get_function_type(types.none, signature.args).as_pointer()
    name = _symbol(kernel)
    pointer = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, kind, name)
    callee = builder.load(pointer)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, callee)):
        message = f"{kernel.__name__} is called, but was not required"
        context.call_conv.return_user_exc(builder, RuntimeError, (message,))
    status, _ = context.call_conv.call_function(
        builder, callee, types.none, signature.args, arguments
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return context.get_dummy_value()


type_callable(trailing_zeros)(lambda context: lambda bits: types.int64(types.int64))
type_callable(prefetch)(lambda context: lambda array, index: types.none(array, types.int64))


@lower_builtin(trailing_zeros, types.int64)  # type: ignore[untyped-decorator]
def _emit_trailing_zeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.cttz(*arguments, cgutils.false_bit)


@lower_builtin(prefetch, types.Array, types.int64)  # type: ignore[untyped-decorator]
def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address = builder.bitcast(builder.gep(data, arguments[1:]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, and keep, data
    return context.get_dummy_value()
