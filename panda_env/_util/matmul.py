"""Products of small float32 matrices, at close to the processor's peak and callable from kernels.

A BLAS repacks its operands at each call, which costs a third of a product the size of an LSTM's
step, and MKL uses AVX-512 only on Intel.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from panda_env._util.jit import Array, Unchecked, aligned_empty, in_python_as, lean_kernel
from panda_env._util.simd import Vector, compiled_as, splat, vector_type
from panda_env._util.threads import run_in_parallel

# A tile of four rows this wide fills half of the registers.
_WIDTH = 64 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16
_DEPTH = 96  # this many rows of a tile's columns stay in the first cache
_SKEW = 16  # or rows a power of two apart would evict each other there
_u64 = np.uint64  # Numba tests a signed index for being negative
_FLOATS, _LLVM_FLOATS = vector_type(ir.FloatType(), _WIDTH)


def padded(*shape: int) -> Array:
    """float32, not initialised, with rows that are longer than asked, as `multiply_add` needs."""
    array = aligned_empty((*shape[:-1], -(-shape[-1] // _WIDTH) * _WIDTH + _SKEW), np.float32)
    array[..., shape[-1] : -_SKEW] = 0  # denormal litter would be slow to multiply
    return array


def _empty(rows: int, cols: int) -> Array:
    """Contiguous if it can be, which PyTorch is far quicker with."""
    return (
        padded(rows, cols)[:, :cols] if cols % _WIDTH else aligned_empty((rows, cols), np.float32)
    )


def _with_whole_tiles(matrix: Array) -> Array:
    if matrix.strides[1] == matrix.itemsize and matrix.shape[1] % _WIDTH == 0:
        return matrix
    copy = padded(*matrix.shape)[:, : matrix.shape[1]]
    copy[:] = matrix
    return copy


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])
    return builder.bitcast(first, _LLVM_FLOATS.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=4)


def _emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)
    return context.get_dummy_value()


def _emit_fma(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """`fmuladd` is fused only where the processor can, and `fma` would be emulated elsewhere."""
    first, kind = arguments[0], arguments[1].type
    name = "llvm.fmuladd.f32"
    if kind == _LLVM_FLOATS:
        first, name = splat(builder, first, kind), f"llvm.fmuladd.v{_WIDTH}f32"
    fused = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
    return builder.call(fused, [first, *arguments[1:]])


@compiled_as(_emit_fma, *[types.float32] * 4)
def fma(one: np.float32, other: np.float32, added: np.float32) -> np.float32:
    return one * other + added


@compiled_as(_emit_load, _FLOATS, types.Array, types.uint64, types.int64)
def _load(matrix: Array, row: Any, col: int) -> Vector:
    return matrix[row, col : col + _WIDTH].copy()


@compiled_as(_emit_store, types.none, types.Array, types.uint64, types.int64, _FLOATS)
def _store(matrix: Array, row: Any, col: int, vector: Vector) -> None:
    matrix[row, col : col + _WIDTH] = vector


@compiled_as(_emit_fma, _FLOATS, types.float32, _FLOATS, _FLOATS)
def _vector_fma(factor: np.float32, vector: Vector, added: Vector) -> Vector:
    return factor * vector + added


@in_python_as(lambda out, left, right: np.add(out, left @ right, out=out))
@lean_kernel
def multiply_add(out: Array, left: Array, right: Array) -> None:
    """`out += left @ right`. The rows of `out` and `right` are contiguous, and have whole tiles."""
    (rows, depth), cols = left.shape, right.shape[1]
    for first in range(0, depth, _DEPTH):
        for col in range(0, cols, _WIDTH):
            for row in range(0, rows, 4):  # past the end, the last row is computed again
                a, b = _u64(row), _u64(min(row + 1, rows - 1))
                c, d = _u64(min(row + 2, rows - 1)), _u64(min(row + 3, rows - 1))
                sum_a, sum_b = _load(out, a, col), _load(out, b, col)
                sum_c, sum_d = _load(out, c, col), _load(out, d, col)
                for at in range(_u64(first), _u64(min(first + _DEPTH, depth))):
                    vector = _load(right, at, col)
                    sum_a = _vector_fma(left[a, at], vector, sum_a)
                    sum_b = _vector_fma(left[b, at], vector, sum_b)
                    sum_c = _vector_fma(left[c, at], vector, sum_c)
                    sum_d = _vector_fma(left[d, at], vector, sum_d)
                _store(out, a, col, sum_a)
                _store(out, b, col, sum_b)
                _store(out, c, col, sum_c)
                _store(out, d, col, sum_d)


_MULTIPLY_ADD = Unchecked(multiply_add, like=(padded(2, 2)[:, :2],) * 3)
_ROWS = 256  # of `out` at a time, so that they stay in the second cache


def product(left: Array, right: Array, threads: int = 1) -> Array:
    """`left @ right`, of float32 matrices with any strides."""
    return sum_of_products([(left, right)], 0.0, threads)


def sum_of_products(
    factors: Sequence[tuple[Array, Array]], bias: Array | float, threads: int
) -> Array:
    rows, cols = len(factors[0][0]), factors[0][1].shape[1]
    for left, right in factors:  # the kernel checks nothing
        if (left.shape, right.shape[1:]) != ((rows, len(right)), (cols,)):
            raise ValueError(f"cannot multiply {left.shape} by {right.shape}")
        if not left.dtype == right.dtype == np.float32:
            raise TypeError(f"the factors must be float32, not {left.dtype} and {right.dtype}")
    factors = [(left, _with_whole_tiles(right)) for left, right in factors]
    out, size = _empty(rows, cols), max(1, min(_ROWS, -(-rows // threads)))

    def multiply(thread: int) -> None:
        for row in range(thread * size, rows, threads * size):
            out[row : row + size] = bias
            for left, right in factors:
                _MULTIPLY_ADD.call(out[row : row + size], left[row : row + size], right)

    run_in_parallel(multiply, threads)
    return out
