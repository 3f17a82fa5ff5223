"""Packs of 16 doubles that stay in vector registers, where a loop over lanes goes through memory.

Each operation rounds as the scalar one does. Without the compiler, a pack is a NumPy array.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from panda_env._util.compiled import Array

PACK = 16
Pack = Array
Function = TypeVar("Function", bound=Callable[..., Any])

_ALIGNMENT = 64
_VECTOR = ir.VectorType(ir.DoubleType(), PACK)


class _PackType(types.Type):  # type: ignore[misc]
    pass


_PACK = _PackType("Pack")
register_model(_PackType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned_zeros(shape: tuple[int, ...], kind: DTypeLike) -> Array:
    """Zeros that begin on a cache line, so that no vector lies across two."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    room = np.zeros(size + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, kind, room, -room.ctypes.data % _ALIGNMENT)


def _compiled_as(
    emit: Callable[..., Any], result: Any, *kinds: Any
) -> Callable[[Function], Function]:
    """Have kernels run the instructions of `emit` in place of the decorated function."""

    def register(function: Function) -> Function:
        def typer(context: Any) -> Any:
            return functools.wraps(function)(lambda *arguments: result)

        type_callable(function)(typer)
        lower_builtin(function, *kinds)(emit)
        return function

    return register


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=8)


def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
    return context.get_dummy_value()


def _emit_spread(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), PACK)(None))


def _emit_add_product(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fadd(arguments[0], builder.fmul(*arguments[1:]))


def _emit_at_least(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)


def _emit_clamp(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pack, low, high = arguments
    pack = builder.select(builder.fcmp_ordered("<", pack, high), pack, high)
    return builder.select(builder.fcmp_ordered(">", pack, low), pack, low)


@_compiled_as(_emit_load, _PACK, types.Array, types.int64)
def load(flat: Array, at: int) -> Pack:
    return flat[at : at + PACK].copy()


@_compiled_as(_emit_store, types.none, types.Array, types.int64, _PACK)
def store(flat: Array, at: int, pack: Pack) -> None:
    flat[at : at + PACK] = pack


@_compiled_as(_emit_spread, _PACK, types.float64)
def spread(value: float) -> Pack:
    return np.full(PACK, value)


@_compiled_as(_emit_add_product, _PACK, _PACK, _PACK, _PACK)
def add_product(total: Pack, one: Pack, other: Pack) -> Pack:
    return total + one * other  # type: ignore[no-any-return]


@_compiled_as(_emit_at_least, _PACK, _PACK, _PACK)
def at_least(pack: Pack, low: Pack) -> Pack:
    """NaN becomes `low`."""
    return np.where(pack > low, pack, low)


@_compiled_as(_emit_clamp, _PACK, _PACK, _PACK, _PACK)
def clamp(pack: Pack, low: Pack, high: Pack) -> Pack:
    """NaN becomes `high`."""
    return np.fmax(np.fmin(pack, high), low)
