"""Helpers that emit LLVM vector instructions, for use in numba intrinsics.

`context` is numba's target context and `builder` is llvmlite's IR builder. A `*_type` argument is a numba type, and
the other values are LLVM values.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # numba's annotation has the wrong argument count
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


def has_cpu_feature(context: Any, feature: str) -> bool:
    """Return whether the CPU that numba compiles for has `feature`, such as "avx512f"."""
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def make_int_vector_type(bit_count: int, lane_count: int) -> Any:
    return ir.VectorType(ir.IntType(bit_count), lane_count)


def emit_unpack_index_tuple(context: Any, builder: Any, index_type: Any, index: Any) -> list[Any]:
    """Unpack the tuple `index` into intp values."""
    pairs = zip(cgutils.unpack_tuple(builder, index), index_type, strict=True)
    return [context.cast(builder, value, value_type, types.intp) for value, value_type in pairs]


def emit_vector_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, indices: Sequence[Any], lane_count: int
) -> Any:
    """Return the address of `array[indices]`, as a pointer to a vector of `lane_count` items."""
    array_struct = context.make_array(array_type)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array_struct, indices)
    return builder.bitcast(pointer, ir.VectorType(context.get_data_type(array_type.dtype), lane_count).as_pointer())


def emit_truncate_to_int16(builder: Any, vector: Any) -> Any:
    """Return the low 16 bits of each 32-bit lane."""
    lane_count = vector.type.count
    words = builder.bitcast(vector, make_int_vector_type(32, lane_count))
    return builder.trunc(words, make_int_vector_type(16, lane_count))


def emit_load(builder: Any, pointer: Any) -> Any:
    """Load a float32 vector from float32 or bfloat16 memory."""
    vector = builder.load(pointer, align=2)
    if vector.type.element == ir.FloatType():
        return vector
    int_vector = make_int_vector_type(32, vector.type.count)
    float_bits = builder.shl(builder.zext(vector, int_vector), int_vector(16))
    return builder.bitcast(float_bits, ir.VectorType(ir.FloatType(), vector.type.count))


def emit_store(builder: Any, vector: Any, pointer: Any) -> None:
    """Store a float32 vector to float32 memory, or to bfloat16 memory with ties rounded away from zero."""
    if pointer.type.pointee.element != ir.FloatType():
        int_vector = make_int_vector_type(32, vector.type.count)
        rounded_bits = builder.add(builder.bitcast(vector, int_vector), int_vector(0x8000))
        vector = emit_truncate_to_int16(builder, builder.lshr(rounded_bits, int_vector(16)))
    builder.store(vector, pointer, align=2)


def emit_splat(builder: Any, scalar: Any, lane_count: int) -> Any:
    """Return a vector with `scalar` in every lane."""
    zeros = ir.Constant(ir.VectorType(scalar.type, lane_count), None)
    first_lane = builder.insert_element(zeros, scalar, INT32(0))
    return builder.shuffle_vector(first_lane, zeros, ir.Constant(make_int_vector_type(32, lane_count), None))


def emit_math_call(builder: Any, name: str, *vectors: Any) -> Any:
    """Call the LLVM intrinsic `llvm.<name>`, such as `sqrt`, on float32 vectors of one type."""
    vector_type = vectors[0].type
    signature = ir.FunctionType(vector_type, [vector_type] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{vector_type.count}f32")
    return builder.call(function, vectors)


def emit_prefetch(builder: Any, pointer: Any, offset_bytes: Any, cache_level: int = 1) -> None:
    """Prefetch the cache line at `offset_bytes` after `pointer`. A prefetch past the end of an array is harmless."""
    byte_pointer_type = ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [byte_pointer_type, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    address = builder.gep(builder.bitcast(pointer, byte_pointer_type), [offset_bytes])
    builder.call(function, [address, INT32(0), INT32(4 - cache_level), INT32(1)])  # for reading, into the data cache


@intrinsic
def increment_without_unrolling(_: Any, counter: Any) -> Any:
    """Return the 64-bit `counter + 1`, which LLVM cannot analyse, so that it does not unroll the counter's loop.

    Unrolling a loop whose length is short and unpredictable adds a branch for the remainder, which is mispredicted.
    """

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.asm(ir.FunctionType(INT64, [INT64]), "", "=r,0", [builder.add(args[0], INT64(1))], False)

    return counter(counter), emit_code
