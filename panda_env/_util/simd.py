"""SIMD vectors of 16 doubles that stay in registers, where a loop over lanes goes through memory.

Each operation rounds as the scalar one does. Without the compiler, a vector is a NumPy array.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from panda_env._util.jit import Array

SIMD_WIDTH = 16
Vector = Array
Function = TypeVar("Function", bound=Callable[..., Any])


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, in_llvm: ir.VectorType) -> None:
        super().__init__(f"Vector{in_llvm}")
        self.in_llvm = in_llvm


register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, kind.in_llvm)
)


def vector_type(element: ir.Type, width: int) -> tuple[Any, ir.VectorType]:
    """For Numba, and for LLVM."""
    in_llvm = ir.VectorType(element, width)
    return _VectorType(in_llvm), in_llvm


_VECTOR, _LLVM_VECTOR = vector_type(ir.DoubleType(), SIMD_WIDTH)


def compiled_as(
    emit: Callable[..., Any], result: Any, *kinds: Any
) -> Callable[[Function], Function]:
    """Have kernels run the instructions of `emit` in place of the decorated function."""

    def register(function: Function) -> Function:
        def typer(context: Any) -> Any:
            return functools.wraps(function)(lambda *arguments: result)

        type_callable(function)(typer)
        lower_builtin(function, *kinds)(emit)
        vars(function)["compiled_as"] = emit, result, kinds  # for the kernel cache's fingerprint
        return function

    return register


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _LLVM_VECTOR.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=8)


def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
    return context.get_dummy_value()


def splat(builder: Any, value: Any, kind: ir.VectorType) -> Any:
    first = builder.insert_element(kind(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))


def _emit_broadcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return splat(builder, arguments[0], _LLVM_VECTOR)


def _emit_multiply_add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fadd(arguments[0], builder.fmul(*arguments[1:]))


def _emit_multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fmul(*arguments)


def _emit_divide(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fdiv(*arguments)


def _emit_maximum(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)


def _emit_clamp(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector, low, high = arguments
    vector = builder.select(builder.fcmp_ordered("<", vector, high), vector, high)
    return builder.select(builder.fcmp_ordered(">", vector, low), vector, low)


@compiled_as(_emit_load, _VECTOR, types.Array, types.int64)
def load(flat: Array, at: int) -> Vector:
    return flat[at : at + SIMD_WIDTH].copy()


@compiled_as(_emit_store, types.none, types.Array, types.int64, _VECTOR)
def store(flat: Array, at: int, vector: Vector) -> None:
    flat[at : at + SIMD_WIDTH] = vector


@compiled_as(_emit_broadcast, _VECTOR, types.float64)
def broadcast(value: float) -> Vector:
    return np.full(SIMD_WIDTH, value)


@compiled_as(_emit_multiply_add, _VECTOR, _VECTOR, _VECTOR, _VECTOR)
def multiply_add(total: Vector, one: Vector, other: Vector) -> Vector:
    return total + one * other  # type: ignore[no-any-return]


@compiled_as(_emit_multiply, _VECTOR, _VECTOR, _VECTOR)
def multiply(one: Vector, other: Vector) -> Vector:
    return one * other


@compiled_as(_emit_divide, _VECTOR, _VECTOR, _VECTOR)
def divide(above: Vector, below: Vector) -> Vector:
    return above / below


@compiled_as(_emit_maximum, _VECTOR, _VECTOR, _VECTOR)
def maximum(vector: Vector, low: Vector) -> Vector:
    """NaN becomes `low`."""
    return np.where(vector > low, vector, low)


@compiled_as(_emit_clamp, _VECTOR, _VECTOR, _VECTOR, _VECTOR)
def clamp(vector: Vector, low: Vector, high: Vector) -> Vector:
    """NaN becomes `high`."""
    return np.fmax(np.fmin(vector, high), low)
