"""Intrinsics for small matrices in registers: transposition, and two-sided products with a constant matrix."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .codegen import (
    INT64,
    emit_load,
    emit_math_call,
    emit_prefetch,
    emit_store,
    emit_vector_pointer,
    intrinsic,
    make_int_vector_type,
)
from .simd import LANES

ADDRESS_TABLE_SIDE = 8  # the largest tile that `make_tile_matrix_transform` supports


def _emit_transpose(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose `LANES` vectors of `LANES` lanes, by interleaving the first half with the second log2(LANES) times."""
    half = LANES // 2
    int_vector = make_int_vector_type(32, LANES)
    masks = [[start + lane // 2 + lane % 2 * LANES for lane in range(LANES)] for start in (0, half)]
    for _ in range(4):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [builder.shuffle_vector(*pair, int_vector(mask)) for pair in pairs for mask in masks]
    return vectors


def _emit_vector_resize(builder: Any, vector: Any, lane_count: int) -> Any:
    """Truncate or repeat `vector` to `lane_count` lanes."""
    mask = [lane % vector.type.count for lane in range(lane_count)]
    return builder.shuffle_vector(vector, vector, make_int_vector_type(32, lane_count)(mask))


def make_transposer(row_count: int, column_count: int) -> Any:
    """Return `f(source, target)`, which sets `target[:column_count, :row_count] = source[:row_count, :column_count].T`.

    Both counts are at most `LANES`. Both arrays are 2-D float32, with any row stride and adjacent items in a row.
    """

    @intrinsic
    def transpose_tile(_: Any, source: Any, target: Any) -> Any:
        def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
            def emit_row_pointer(array_type: Any, array: Any, row: int, lane_count: int) -> Any:
                indices = [context.get_constant(types.intp, index) for index in (row, 0)]
                return emit_vector_pointer(context, builder, array_type, array, indices, lane_count)

            vectors = []
            for row in range(row_count):
                vector = builder.load(emit_row_pointer(source, args[0], row, column_count), align=4)
                vectors.append(_emit_vector_resize(builder, vector, LANES))
            vectors += [vectors[0].type(ir.Undefined)] * (LANES - row_count)
            for row, vector in enumerate(_emit_transpose(builder, vectors)[:column_count]):
                resized = _emit_vector_resize(builder, vector, row_count)
                builder.store(resized, emit_row_pointer(target, args[1], row, row_count), align=4)

        return types.void(source, target), emit_code

    return transpose_tile


def _emit_weighted_sum(builder: Any, terms: Sequence[tuple[float, Any]]) -> Any:
    """Return the sum of `weight * vector` over `terms`.

    Sums that differ only in sign are emitted as the same instructions, which LLVM then computes once.
    """
    first_weight, first_vector = terms[0]
    if first_weight < 0:
        return builder.fneg(_emit_weighted_sum(builder, [(-weight, vector) for weight, vector in terms]))
    total = builder.fmul(first_vector.type(first_weight), first_vector)
    for weight, vector in terms[1:]:
        total = emit_math_call(builder, "fmuladd", vector.type(weight), vector, total)
    return total


def _emit_matrix_product(builder: Any, matrix: np.ndarray, vectors: Sequence[Any]) -> list[Any]:
    """Return `matrix @ vectors` for a constant `matrix` [rows, len(vectors)]. Its zeros emit no instructions.

    Winograd's interpolation points come in pairs, p and -p. So a wide matrix has adjacent columns of equal magnitude,
    whose vectors are first added or subtracted. In any other matrix, adjacent rows share the sum of their even terms
    and that of their odd terms.
    """
    is_wide = len(matrix) < len(vectors)
    products = []
    for row in matrix.astype(np.float32).tolist():
        terms = list(zip(row, vectors, strict=True))
        if is_wide:
            for k in range(1, len(row) - 2, 2):
                if abs(row[k]) == abs(row[k + 1]):
                    emit_combination = builder.fadd if row[k] == row[k + 1] else builder.fsub
                    terms[k] = row[k], emit_combination(vectors[k], vectors[k + 1])
                    terms[k + 1] = 0, None
        groups = [terms] if is_wide else [terms[::2], terms[1::2]]
        nonzero_groups = ([(weight, vector) for weight, vector in group if weight] for group in groups)
        sums = [_emit_weighted_sum(builder, group) for group in nonzero_groups if group]
        products.append(reduce(builder.fadd, sums))
    return products


def _emit_tile_element_pointer(context: Any, builder: Any, operand_type: Any, operand: Any, i: int, j: int) -> Any:
    """Return the pointer to cell (i, j) of an operand of `make_tile_matrix_transform`, and emit its prefetch."""
    _, addresses, item_offset, prefetch_bytes = cgutils.unpack_tuple(builder, operand)
    item_type = context.get_data_type(operand_type[0].dtype)
    table = context.make_array(operand_type[1])(context, builder, addresses)
    address = builder.load(builder.gep(table.data, [INT64(ADDRESS_TABLE_SIDE * i + j)]))
    pointer = builder.gep(builder.inttoptr(address, item_type.as_pointer()), [item_offset])
    emit_prefetch(builder, pointer, prefetch_bytes)
    return builder.bitcast(pointer, ir.VectorType(item_type, LANES).as_pointer())


def make_tile_matrix_transform(matrix: np.ndarray) -> Any:
    """Return `f(source, target)`, which sets `target = matrix @ source @ matrix.T` for `LANES` channels at once.

    Each operand is a tuple `(array, addresses, item_offset, prefetch_bytes)`:
        array: gives the dtype, float32 or bfloat16.
        addresses: int64 [8, 8], the address of each cell of the tile.
        item_offset: the number of items between a cell's address and the first channel.
        prefetch_bytes: how far beyond each vector to prefetch.
    """
    row_count, column_count = matrix.shape

    @intrinsic
    def transform_tile_by_matrix(_: Any, source: Any, target: Any) -> Any:
        def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
            left_product = []  # the columns of matrix @ source
            for j in range(column_count):
                pointers = (
                    _emit_tile_element_pointer(context, builder, source, args[0], i, j) for i in range(column_count)
                )
                source_column = [emit_load(builder, pointer) for pointer in pointers]
                left_product.append(_emit_matrix_product(builder, matrix, source_column))
            for i in range(row_count):
                for j, vector in enumerate(_emit_matrix_product(builder, matrix, [cells[i] for cells in left_product])):
                    emit_store(builder, vector, _emit_tile_element_pointer(context, builder, target, args[1], i, j))

        return types.void(source, target), emit_code

    return transform_tile_by_matrix
