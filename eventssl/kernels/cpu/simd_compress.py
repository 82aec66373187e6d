"""Stream compaction: append the non-zero lanes of a vector to a sparse list."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .codegen import INT32, INT64, emit_splat, has_cpu_feature, intrinsic, make_int_vector_type
from .simd import LANES

_AVX2_LANES = 8
# For each mask of eight bits, the positions of its set bits and then those of the others.
_COMPRESS_PERMUTATIONS = np.argsort(1 - (np.arange(256)[:, None] >> np.arange(_AVX2_LANES) & 1), kind="stable")
# A part of a vector with its non-zero lanes first: their positions in the vector, their values, and their mask.
CompressedPart = tuple[Any, Any, Any]


def _emit_call(builder: Any, name: str, *arguments: Any) -> Any:
    """Call the LLVM intrinsic `name`, whose result has the type of its first argument."""
    function_type = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def _emit_nonzero_mask(builder: Any, vector: Any) -> Any:
    return builder.fcmp_unordered("!=", vector, vector.type(0.0))


def _emit_slice(builder: Any, vector: Any, start: int, lane_count: int) -> tuple[Any, Any]:
    """Return the positions of `lane_count` lanes from `start` on, and their values."""
    positions = make_int_vector_type(32, lane_count)(list(range(start, start + lane_count)))
    return positions, builder.shuffle_vector(vector, vector, positions)


def _emit_avx512_parts(builder: Any, vector: Any) -> Iterator[CompressedPart]:
    positions, values = _emit_slice(builder, vector, 0, LANES)
    mask = _emit_nonzero_mask(builder, values)
    yield (
        _emit_call(builder, "llvm.x86.avx512.mask.compress.v16i32", positions, positions, mask),
        _emit_call(builder, "llvm.x86.avx512.mask.compress.v16f32", values, values, mask),
        mask,
    )


def _emit_avx2_parts(builder: Any, vector: Any) -> Iterator[CompressedPart]:
    """AVX2 has no compress instruction, so a table gives each half's permutation."""
    table_bytes = cgutils.make_bytearray(_COMPRESS_PERMUTATIONS.astype(np.uint8).tobytes())
    table = cgutils.global_constant(builder.module, builder.module.get_unique_name("permutations"), table_bytes)
    table_rows = builder.bitcast(table, make_int_vector_type(8, _AVX2_LANES).as_pointer())
    for start in range(0, LANES, _AVX2_LANES):
        positions, values = _emit_slice(builder, vector, start, _AVX2_LANES)
        mask = _emit_nonzero_mask(builder, values)
        row_index = builder.zext(builder.bitcast(mask, ir.IntType(_AVX2_LANES)), INT64)
        permutation = builder.zext(builder.load(builder.gep(table_rows, [row_index]), align=1), positions.type)
        compressed = _emit_call(builder, "llvm.x86.avx2.permps", values, permutation)
        yield builder.add(permutation, positions.type(start)), compressed, mask


def _emit_scalar_parts(builder: Any, vector: Any) -> Iterator[CompressedPart]:
    for lane in range(LANES):
        positions, values = _emit_slice(builder, vector, lane, 1)
        yield positions, values, _emit_nonzero_mask(builder, values)


@intrinsic
def append_nonzero_lanes(
    _: Any, vector: Any, first_index: Any, index_step: Any, indices: Any, values: Any, count: Any
) -> Any:
    """Append the non-zero lanes of `vector` to a sparse list of `count` entries, and return the new count.

    Args:
        vector: `LANES` values.
        first_index, index_step: lane k gets the index `first_index + k * index_step`.
        indices: int32 [capacity]. Up to `LANES` items after the last entry may be overwritten.
        values: float32 [capacity], with the same overrun.
        count: the number of entries before the call.
    """

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit_parts = _emit_avx2_parts if has_cpu_feature(context, "avx2") else _emit_scalar_parts
        if has_cpu_feature(context, "avx512f"):
            emit_parts = _emit_avx512_parts
        targets = [context.make_array(signature.args[k])(context, builder, args[k]).data for k in (3, 4)]
        new_count = args[5]
        for positions, part_values, mask in emit_parts(builder, args[0]):
            lane_count = positions.type.count
            start, step = (emit_splat(builder, builder.trunc(scalar, INT32), lane_count) for scalar in args[1:3])
            part_indices = builder.add(start, builder.mul(positions, step))
            for target, source in zip(targets, (part_indices, part_values), strict=True):
                pointer = builder.bitcast(builder.gep(target, [new_count]), source.type.as_pointer())
                builder.store(source, pointer, align=4)
            nonzero_count = builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(lane_count)), INT64))
            new_count = builder.add(new_count, nonzero_count)
        return new_count

    return types.int64(vector, types.int64, types.int64, indices, values, types.int64), emit_code
