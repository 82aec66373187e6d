"""A float32 vector type for numba, with its loads, stores and operators.

LLVM's auto-vectoriser neither keeps a tile in registers nor vectorises short channel loops well, so the kernels use
explicit vectors. LLVM lowers them to the instructions that the machine has (AVX-512, AVX2 or NEON).

numpy has no bfloat16, so an array of uint16 represents it. `load_vector` and `store_vector` convert. `load_vector`
also converts int16.

The first parameter of an intrinsic is numba's typing context, which callers do not pass. Its other parameters are the
numba types of the arguments.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from .codegen import (
    INT64,
    emit_load,
    emit_math_call,
    emit_prefetch,
    emit_splat,
    emit_store,
    emit_unpack_index_tuple,
    emit_vector_pointer,
    intrinsic,
)

LANES = 16  # the default vector length: one AVX-512 register
ACTIVATION_DTYPES = torch.float32, torch.bfloat16


class SimdVectorType(types.Type):
    """The numba type of `lane_count` float32 values in registers."""

    def __init__(self, lane_count: int) -> None:
        self.lane_count = lane_count
        super().__init__(f"Vector{lane_count}")


@register_model(SimdVectorType)
class _SimdVectorDataModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: SimdVectorType) -> None:
        super().__init__(manager, vector_type, ir.VectorType(ir.FloatType(), vector_type.lane_count))


def _emit_broadcast(context: Any, builder: Any, value_type: Any, value: Any, lane_count: int) -> Any:
    """Return a vector unchanged, or a scalar as float32 in every lane."""
    if isinstance(value_type, SimdVectorType):
        return value
    return emit_splat(builder, context.cast(builder, value, value_type, types.float32), lane_count)


def _emit_indexed_pointer(context: Any, builder: Any, signature: Any, args: Any, lane_count: int) -> Any:
    """Return the vector pointer for an intrinsic whose first two arguments are an array and an index tuple."""
    indices = emit_unpack_index_tuple(context, builder, signature.args[1], args[1])
    return emit_vector_pointer(context, builder, signature.args[0], args[0], indices, lane_count)


@intrinsic
def get_array_element_address(_: Any, array: Any, index: Any) -> Any:
    """Return the address of `array[index]` as int64. `index` is a tuple, and may be out of bounds."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(_emit_indexed_pointer(context, builder, signature, args, LANES), INT64)

    return types.int64(array, index), emit_code


def _make_prefetcher(cache_level: int) -> Any:
    @intrinsic
    def prefetch_array_element(_: Any, array: Any, index: Any) -> Any:
        """Prefetch the cache line of `array[index]`. `index` is a tuple, and may be out of bounds."""

        def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
            pointer = _emit_indexed_pointer(context, builder, signature, args, LANES)
            emit_prefetch(builder, pointer, INT64(0), cache_level)

        return types.void(array, index), emit_code

    return prefetch_array_element


prefetch_array_element = _make_prefetcher(cache_level=1)
prefetch_to_level_2 = _make_prefetcher(cache_level=2)


def make_vector_loader(lane_count: int) -> Any:
    """Return `load_vector(array, index)`, which reads `lane_count` adjacent items from the tuple `index` on."""

    @intrinsic
    def load_vector(_: Any, array: Any, index: Any) -> Any:
        def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointer = _emit_indexed_pointer(context, builder, signature, args, lane_count)
            if array.dtype == types.int16:
                return builder.sitofp(builder.load(pointer, align=2), ir.VectorType(ir.FloatType(), lane_count))
            return emit_load(builder, pointer)

        return SimdVectorType(lane_count)(array, index), emit_code

    return load_vector


load_vector = make_vector_loader(LANES)


@intrinsic
def store_vector(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector, or `LANES` copies of a scalar, to adjacent items from the tuple `index` on."""
    lane_count = getattr(value, "lane_count", LANES)

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = _emit_broadcast(context, builder, value, args[2], lane_count)
        emit_store(builder, vector, _emit_indexed_pointer(context, builder, signature, args, lane_count))

    return types.void(array, index, value), emit_code


def make_binary_intrinsic(emit_operation: Callable[..., Any]) -> Any:
    """Turn `emit_operation(builder, a, b)` into a function of two vectors, or of a vector and a broadcast scalar."""

    @intrinsic
    def apply_binary_vector_operation(_: Any, a: Any, b: Any) -> Any:
        vector_type = a if isinstance(a, SimdVectorType) else b

        def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(signature.args, args, strict=True)
            operands = [_emit_broadcast(context, builder, *pair, vector_type.lane_count) for pair in pairs]
            return emit_operation(builder, *operands)

        return vector_type(a, b), emit_code

    return apply_binary_vector_operation


def _register_vector_operator_overload(python_operator: Any, emit_operation: Callable[..., Any]) -> None:
    apply_operation = make_binary_intrinsic(emit_operation)

    # It has no annotations, because numba requires the same signature as the lambda's.
    @overload(python_operator)
    def select_vector_overload(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        return (
            (lambda a, b: apply_operation(a, b))
            if isinstance(a, SimdVectorType) or isinstance(b, SimdVectorType)
            else None
        )


def _make_vector_comparison_emitter(symbol: str) -> Callable[..., Any]:
    """Return an emitter for a comparison whose result is 1.0 or 0.0 in each lane."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a.type(1.0), a.type(0.0))


_register_vector_operator_overload(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_register_vector_operator_overload(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_register_vector_operator_overload(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_register_vector_operator_overload(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_register_vector_operator_overload(
    operator.floordiv, lambda builder, a, b: emit_math_call(builder, "floor", builder.fdiv(a, b))
)
_register_vector_operator_overload(operator.ge, _make_vector_comparison_emitter(">="))
_register_vector_operator_overload(operator.lt, _make_vector_comparison_emitter("<"))
absolute_difference = make_binary_intrinsic(lambda builder, a, b: emit_math_call(builder, "fabs", builder.fsub(a, b)))
maximum = make_binary_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = make_binary_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
full_like = make_binary_intrinsic(lambda builder, a, b: b)  # as numpy's: the scalar b in a vector of the length of a


@intrinsic
def compute_sqrt(_: Any, vector: Any) -> Any:
    """Return the square root of each lane."""
    return vector(vector), lambda context, builder, signature, args: emit_math_call(builder, "sqrt", args[0])


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """Return the float32 sum of all lanes, added in an order that LLVM chooses."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), args[0].type])
        function_name = f"llvm.vector.reduce.fadd.v{vector.lane_count}f32"
        reduce_add = cgutils.get_or_insert_function(builder.module, function_type, function_name)
        return builder.call(reduce_add, [ir.FloatType()(0.0), args[0]], fastmath=["reassoc"])

    return types.float32(vector), emit_code
