"""Handing work to a thread that spins in a kernel. It takes a microsecond, and waking one takes 50.

A mailbox is int64 `(WORDS,)`: its status, and the arguments of the work. The sender `post`s, does
its own share, and then does the posted one too if `take_back` says that nobody began it.
"""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from panda_env._util.jit import Array, inline

WORDS = 512
_EMPTY, _POSTED, _TAKEN = range(3)
_CONTENT = 16  # the words before it keep the status on cache lines of its own
_POLLS = 4000  # about a tenth of a millisecond
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


@inline
def post(mailbox: Array, work: Any) -> None:
    """The arrays of `work` are not referenced, so `take_back` must come before they are freed."""
    _write(mailbox, work)
    _swap(mailbox, _EMPTY, _POSTED)


@inline
def is_taken(mailbox: Array) -> bool:
    return bool(_poll(mailbox) == _TAKEN)


@inline
def take_back(mailbox: Array) -> bool:
    """True if the work is still to do. Otherwise this waits until it is done."""
    if _swap(mailbox, _POSTED, _EMPTY):
        return True
    while _poll(mailbox) != _EMPTY:
        pass
    return False


@inline
def take(mailbox: Array) -> bool:
    """Wait a moment for work. If this is True, `read` it, do it, and `finish`."""
    for _ in range(_POLLS):  # noqa: SIM110
        if _poll(mailbox) == _POSTED and _swap(mailbox, _POSTED, _TAKEN):
            return True
    return False


@inline
def finish(mailbox: Array) -> None:
    _swap(mailbox, _TAKEN, _EMPTY)


def _status(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


def _content(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = context.get_data_type(signature.args[1])
    assert context.get_abi_sizeof(kind) <= 8 * (WORDS - _CONTENT)
    first = builder.gep(_status(context, builder, signature, arguments), [ir.IntType(32)(_CONTENT)])
    return builder.bitcast(first, kind.as_pointer())


def _define_swap(_: Any, mailbox: Any, old: Any, new: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        status = _status(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(status, *arguments[1:], "seq_cst"), 1)

    return types.boolean(mailbox, types.int64, types.int64), emit


def _define_poll(_: Any, mailbox: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if _IS_X86:  # leave the core to its other hyperthread
            kind = ir.FunctionType(ir.VoidType(), [])
            pause = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause")
            builder.call(pause, [])
        status = _status(context, builder, signature, arguments)
        return [builder.load_atomic(status, "acquire", 8) for _ in range(16)][-1]  # to take time

    return types.int64(mailbox), emit


def _define_write(_: Any, mailbox: Any, work: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        content = _content(context, builder, signature, arguments)
        context.pack_value(builder, work, arguments[1], content)
        return context.get_dummy_value()

    return types.none(mailbox, work), emit


def _define_read(_: Any, mailbox: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.unpack_value(builder, like, _content(context, builder, signature, arguments))

    return like(mailbox, like), emit


_swap, _poll, _write = map(intrinsic, (_define_swap, _define_poll, _define_write))
read = intrinsic(_define_read)  # the work that was posted, which has the type of `like`
