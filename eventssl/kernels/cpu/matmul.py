"""Small matrix products for use inside kernels, on operands that are already in the cache.

A product is in float32 or, with `use_int16`, in 16-bit integers, which is twice as fast with VNNI. For that, each row
of the left operand and each column of the right is scaled to a norm just under 2^15 and rounded, so that no sum can
exceed 2^30. That keeps about 11 bits of a typical value, which Winograd's transforms need; bfloat16 keeps 8.

A packed row or column is float32. With `use_int16` its items hold pairs of int16, and one more item holds its scale.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numpy import ndarray

from .jit import compile_inline
from .simd import (
    LANES,
    compute_sqrt,
    full_like,
    load_vector,
    make_vector_loader,
    prefetch_array_element,
    store_vector,
    sum_lanes,
)
from .simd_int16 import (
    add_int16_pair_products,
    convert_int32_to_scaled_float,
    pack_adjacent_lanes_as_int16,
    pack_int16_pairs,
)

_INT16_NORM = np.float32(32000)
_EPSILON = np.float32(1e-30)  # added to squared norms, so that a row of zeros can be scaled
ACCUMULATOR_ROWS = 6
# The accumulators must fit in the registers: 64 floats in each row with AVX-512, and otherwise 16.
MAX_ACCUMULATOR_WIDTH = 64 if binding.get_host_cpu_features().get("avx512f") else 16


@compile_inline
def _add_product(total: Any, a: float, b: Any) -> Any:
    return total + a * b


def _make_panel_matmul(width: int, use_int16: bool) -> Any:
    """Return the microkernel that computes `width` columns of a product."""
    load_row = make_vector_loader(width)
    add_product = add_int16_pair_products if use_int16 else _add_product

    @compile_inline
    def multiply_panel(
        a: ndarray, b: ndarray, c: ndarray, row_count: int, depth: int, j: int, accumulate: bool
    ) -> None:
        """Compute `c[:row_count, j : j + width]`. The arguments are as for `multiply_matrices`."""
        last_row = row_count - 1
        for i0 in range(0, row_count, ACCUMULATOR_ROWS):
            # Rows past the end repeat the last row, which avoids a separate loop for the remainder.
            i1 = min(i0 + 1, last_row)
            i2 = min(i0 + 2, last_row)
            i3 = min(i0 + 3, last_row)
            i4 = min(i0 + 4, last_row)
            i5 = min(i0 + 5, last_row)
            c0 = c1 = c2 = c3 = c4 = c5 = full_like(load_row(b, (0, j)), 0)
            for i in range(i0, i0 + ACCUMULATOR_ROWS):
                for lane in range(0, width, LANES):
                    prefetch_array_element(c, (i, j + lane))
            for k in range(depth):
                b_row = load_row(b, (k, j))
                c0 = add_product(c0, a[i0, k], b_row)
                c1 = add_product(c1, a[i1, k], b_row)
                c2 = add_product(c2, a[i2, k], b_row)
                c3 = add_product(c3, a[i3, k], b_row)
                c4 = add_product(c4, a[i4, k], b_row)
                c5 = add_product(c5, a[i5, k], b_row)
            if use_int16:
                column_scales = load_row(b, (depth, j))
                c0 = convert_int32_to_scaled_float(c0, a[i0, depth] * column_scales)
                c1 = convert_int32_to_scaled_float(c1, a[i1, depth] * column_scales)
                c2 = convert_int32_to_scaled_float(c2, a[i2, depth] * column_scales)
                c3 = convert_int32_to_scaled_float(c3, a[i3, depth] * column_scales)
                c4 = convert_int32_to_scaled_float(c4, a[i4, depth] * column_scales)
                c5 = convert_int32_to_scaled_float(c5, a[i5, depth] * column_scales)
            if accumulate:  # All loads precede the stores, because the last row may be repeated.
                c0 = c0 + load_row(c, (i0, j))
                c1 = c1 + load_row(c, (i1, j))
                c2 = c2 + load_row(c, (i2, j))
                c3 = c3 + load_row(c, (i3, j))
                c4 = c4 + load_row(c, (i4, j))
                c5 = c5 + load_row(c, (i5, j))
            store_vector(c, (i0, j), c0)
            store_vector(c, (i1, j), c1)
            store_vector(c, (i2, j), c2)
            store_vector(c, (i3, j), c3)
            store_vector(c, (i4, j), c4)
            store_vector(c, (i5, j), c5)

    return multiply_panel


def _make_matmul(use_int16: bool) -> Any:
    multiply_panel_64 = _make_panel_matmul(64, use_int16)
    multiply_panel_32 = _make_panel_matmul(32, use_int16)
    multiply_panel_16 = _make_panel_matmul(16, use_int16)

    @compile_inline
    def multiply_matrices(
        a: ndarray, b: ndarray, c: ndarray, row_count: int, depth: int, column_count: int, accumulate: bool
    ) -> None:
        """Set `c[:row_count, :column_count]` to `a[:row_count, :depth] @ b[:depth, :column_count]`.

        Args:
            a: 2-D float32, with any strides.
            b, c: 2-D in an activation dtype, with any row stride and adjacent items in a row.
            column_count: a multiple of `LANES`.
            accumulate: add the product to `c`, and do not overwrite it.
        """
        if MAX_ACCUMULATOR_WIDTH >= 64 and column_count % 64 == 0:
            for j in range(0, column_count, 64):
                multiply_panel_64(a, b, c, row_count, depth, j, accumulate)
        elif MAX_ACCUMULATOR_WIDTH >= 32 and column_count % 32 == 0:
            for j in range(0, column_count, 32):
                multiply_panel_32(a, b, c, row_count, depth, j, accumulate)
        else:
            for j in range(0, column_count, 16):
                multiply_panel_16(a, b, c, row_count, depth, j, accumulate)

    return multiply_matrices


multiply_matrices = _make_matmul(use_int16=False)
_multiply_int16_matrices = _make_matmul(use_int16=True)


@compile_inline
def multiply_packed_matrices(a: ndarray, b: ndarray, c: ndarray, row_count: int, depth: int, use_int16: bool) -> None:
    """Set float32 `c[:row_count]` to the product of the packed rows `a` and the packed columns `b`.

    `depth` is the length of a row or column before packing.
    """
    if use_int16:
        _multiply_int16_matrices(a, b, c, row_count, (depth + 1) // 2, c.shape[1], False)
    else:
        multiply_matrices(a, b, c, row_count, depth, c.shape[1], False)


@compile_inline
def pack_matmul_row(row: ndarray, depth: int, packed: ndarray, use_int16: bool) -> None:
    """Pack float32 `row[:depth]` into `packed` [at least the packed depth]. `depth` is a multiple of `LANES`."""
    if not use_int16:
        for k in range(0, depth, LANES):
            store_vector(packed, (k,), load_vector(row, (k,)))
        return
    squares = full_like(load_vector(row, (0,)), _EPSILON)
    for k in range(0, depth, LANES):
        squares = squares + load_vector(row, (k,)) * load_vector(row, (k,))
    norm = np.sqrt(sum_lanes(squares))
    for k in range(0, depth, LANES):
        store_vector(packed, (k // 2,), pack_adjacent_lanes_as_int16(load_vector(row, (k,)) * (_INT16_NORM / norm)))
    packed[depth // 2] = norm * (1 / _INT16_NORM)


@compile_inline
def pack_matmul_columns(matrix: ndarray, depth: int, j: int, packed: ndarray, use_int16: bool) -> None:
    """Pack float32 `matrix[:depth, j : j + LANES]` into the same columns of `packed` [at least the packed depth, n]."""
    if not use_int16:
        for k in range(depth):
            store_vector(packed, (k, j), load_vector(matrix, (k, j)))
        return
    zero = full_like(load_vector(matrix, (0, j)), 0)
    pair_count = (depth + 1) // 2
    even_squares = odd_squares = zero + _EPSILON
    for k in range(0, depth, 2):
        even_row = load_vector(matrix, (k, j))
        odd_row = load_vector(matrix, (k + 1, j)) if k + 1 < depth else zero
        even_squares = even_squares + even_row * even_row
        odd_squares = odd_squares + odd_row * odd_row
    norms = compute_sqrt(even_squares + odd_squares)
    for k in range(0, depth, 2):
        even_row = load_vector(matrix, (k, j))
        odd_row = load_vector(matrix, (k + 1, j)) if k + 1 < depth else zero
        pairs = pack_int16_pairs(even_row * (_INT16_NORM / norms), odd_row * (_INT16_NORM / norms))
        store_vector(packed, (k // 2, j), pairs)
    store_vector(packed, (pair_count, j), norms * (1 / _INT16_NORM))


def compute_packed_row_length(depth: int, use_int16: bool) -> int:
    """Return the number of float32 items that a row or column of `depth` values takes when packed."""
    return (depth + 1) // 2 + 1 if use_int16 else depth
