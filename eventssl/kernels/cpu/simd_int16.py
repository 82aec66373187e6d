"""Integer arithmetic on vectors. The bits of each float32 lane hold a pair of int16 values, or one int32."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .codegen import INT32, emit_splat, emit_truncate_to_int16, has_cpu_feature, intrinsic, make_int_vector_type
from .simd import LANES, SimdVectorType, make_binary_intrinsic


def _emit_round(builder: Any, vector: Any) -> Any:
    """Return int32 lanes whose low 16 bits hold the nearest integers. Adding 1.5 * 2^23 to a float puts them there."""
    shifted = builder.fadd(vector, vector.type(1.5 * 2**23), flags=["contract"])
    return builder.bitcast(shifted, make_int_vector_type(32, vector.type.count))


@make_binary_intrinsic
def pack_int16_pairs(builder: Any, low: Any, high: Any) -> Any:
    """Round two float32 vectors to int16, and put lane k of both into lane k of the result."""
    int_vector = make_int_vector_type(32, low.type.count)
    low_bits = builder.and_(_emit_round(builder, low), int_vector(0xFFFF))
    high_bits = builder.shl(_emit_round(builder, high), int_vector(16))
    return builder.bitcast(builder.or_(low_bits, high_bits), low.type)


@intrinsic
def pack_adjacent_lanes_as_int16(_: Any, vector: Any) -> Any:
    """Round a float32 vector to int16, and put lanes 2k and 2k + 1 into lane k of a vector of half the length."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int16_values = emit_truncate_to_int16(builder, _emit_round(builder, args[0]))
        return builder.bitcast(int16_values, ir.VectorType(ir.FloatType(), vector.lane_count // 2))

    return SimdVectorType(vector.lane_count // 2)(vector), emit_code


def _emit_pair_dot_product(builder: Any, total: Any, a: Any, b: Any, has_vnni: bool) -> Any:
    """Emit `add_int16_pair_products` for int32 vectors of exactly `LANES` lanes."""
    if has_vnni:
        function_type = ir.FunctionType(total.type, [total.type] * 3)
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.x86.avx512.vpdpwssd.512")
        return builder.call(function, [total, a, b])
    # LLVM recognises this pattern as x86's pmaddwd.
    wide_vector = make_int_vector_type(32, 2 * LANES)
    factors = (
        builder.sext(builder.bitcast(pairs, make_int_vector_type(16, 2 * LANES)), wide_vector) for pairs in (a, b)
    )
    products = builder.mul(*factors)
    halves = (builder.shuffle_vector(products, products, total.type(list(range(k, 2 * LANES, 2)))) for k in (0, 1))
    return builder.add(total, builder.add(*halves))


@intrinsic
def add_int16_pair_products(_: Any, total: Any, a: Any, b: Any) -> Any:
    """Return `total + a[0] * b[0] + a[1] * b[1]` in each lane.

    Args:
        total: a vector of int32, whose length is a multiple of `LANES`.
        a: one pair of int16, in a float32 scalar.
        b: a vector of int16 pairs, of the length of `total`.
    """
    lane_count = total.lane_count

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int_vector = make_int_vector_type(32, lane_count)
        has_vnni = has_cpu_feature(context, "avx512vnni")
        totals = builder.bitcast(args[0], int_vector)
        b_pairs = builder.bitcast(args[2], int_vector)
        a_pairs = emit_splat(builder, builder.bitcast(args[1], INT32), LANES)
        result = int_vector(None)
        for start in range(0, lane_count, LANES):  # The instruction takes one register, so extract and reinsert each.
            extract_mask = make_int_vector_type(32, LANES)(list(range(start, start + LANES)))
            total_slice = builder.shuffle_vector(totals, totals, extract_mask)
            b_slice = builder.shuffle_vector(b_pairs, b_pairs, extract_mask)
            total_slice = _emit_pair_dot_product(builder, total_slice, a_pairs, b_slice, has_vnni)
            repeat_mask = [lane % LANES for lane in range(lane_count)]
            repeated = builder.shuffle_vector(total_slice, total_slice, int_vector(repeat_mask))
            insert_mask = [lane + lane_count * (start <= lane < start + LANES) for lane in range(lane_count)]
            result = builder.shuffle_vector(result, repeated, int_vector(insert_mask))
        return builder.bitcast(result, args[0].type)

    return total(total, types.float32, b), emit_code


@make_binary_intrinsic
def convert_int32_to_scaled_float(builder: Any, integers: Any, scales: Any) -> Any:
    """Convert a vector of int32 to float32, and multiply it by `scales`."""
    int_vector = make_int_vector_type(32, integers.type.count)
    return builder.fmul(builder.sitofp(builder.bitcast(integers, int_vector), integers.type), scales)
