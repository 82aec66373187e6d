"""Batch norm's per-channel passes in Triton. Each is one launch, where torch needs about twenty."""

# mypy: disable-error-code="assignment, misc"
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import formulas
from .. import norm as torch_norm
from ..norm import TdBN

# A program reduces this many channels, and loads this many partial sums of each at a time.
_TILE_CHANNELS = 8
_TILE_PARTIALS = 256


def compile_formula_for_triton(formula: Callable[..., Any]) -> Any:
    """Make a function that uses only arithmetic operators and `Any` annotations callable from Triton kernels."""
    # Triton requires its language module among the function's globals.
    function_globals = {"__name__": formula.__module__, "tl": tl, "Any": tl.tensor}
    return triton.jit(FunctionType(formula.__code__, function_globals))


_compute_moments = compile_formula_for_triton(formulas.compute_moments)
_compute_affine = compile_formula_for_triton(formulas.compute_norm_scale_and_shift)
_compute_gradient_terms = compile_formula_for_triton(formulas.compute_norm_gradient_terms)


@triton.jit
def _compute_rsqrt(x: tl.tensor) -> tl.tensor:
    return tl.rsqrt(x)


@triton.jit
def _reduce_partial_sums(
    sums: tl.tensor,
    partial_count: tl.tensor,
    c: tl.tensor,
    mask: tl.tensor,
    STRIDE: tl.constexpr,
    TILE_PARTIALS: tl.constexpr,
) -> tl.tensor:
    """Return the float64 sum of `sums[i * STRIDE + c]` over i < `partial_count`, for the channels `c` in `mask`."""
    i = tl.arange(0, TILE_PARTIALS).to(tl.int64)[:, None]
    total = tl.load(sums + i * STRIDE + c[None, :], (i < partial_count) & mask[None, :], 0).to(tl.float64)
    start = TILE_PARTIALS
    while start < partial_count:
        total += tl.load(sums + (start + i) * STRIDE + c[None, :], (start + i < partial_count) & mask[None, :], 0)
        start += TILE_PARTIALS
    return tl.sum(total, 0)


@triton.jit(do_not_specialize=["partial_count"])
def _compute_batch_statistics_kernel(
    sums: tl.tensor,
    partial_count: tl.tensor,
    count: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    running_mean: tl.tensor,
    running_var: tl.tensor,
    num_batches_tracked: tl.tensor,
    momentum: tl.tensor,
    eps: tl.tensor,
    statistics: tl.tensor,
    CENTRED: tl.constexpr,
    C: tl.constexpr,
    TILE_CHANNELS: tl.constexpr,
    TILE_PARTIALS: tl.constexpr,
) -> None:
    """Compute the statistics of TILE_CHANNELS channels, and update their running statistics.

    Args:
        sums: contiguous float32 or float64 [partial_count, 2, C]: the sums of x and x^2.
        count: a float, the number of values in each channel.
        weight, bias: float32 [C].
        running_mean, running_var: float32 [C], updated in place.
        num_batches_tracked: a pointer to one int64, which is incremented.
        momentum, eps: floats.
        statistics: output, contiguous float32 [4, C]: scale, shift, mean and 1 / std.
    """
    c = tl.program_id(0) * TILE_CHANNELS + tl.arange(0, TILE_CHANNELS)
    mask = c < C
    total = _reduce_partial_sums(sums, partial_count, c, mask, 2 * C, TILE_PARTIALS)
    square_total = _reduce_partial_sums(sums + C, partial_count, c, mask, 2 * C, TILE_PARTIALS)
    mean, variance = _compute_moments(total, square_total, count, CENTRED)
    mean = mean.to(tl.float32)
    variance = variance.to(tl.float32)
    weight_tile = tl.load(weight + c, mask, 0)
    bias_tile = tl.load(bias + c, mask, 0)
    scale, shift, inverse_std = _compute_affine(mean, variance, weight_tile, bias_tile, eps, _compute_rsqrt)
    tl.store(statistics + c, scale, mask)
    tl.store(statistics + C + c, shift, mask)
    tl.store(statistics + 2 * C + c, mean, mask)
    tl.store(statistics + 3 * C + c, inverse_std, mask)

    unbiased_variance = variance * count / tl.maximum(count - 1, 1.0)
    tl.store(running_mean + c, (1 - momentum) * tl.load(running_mean + c, mask, 0) + momentum * mean, mask)
    tl.store(running_var + c, (1 - momentum) * tl.load(running_var + c, mask, 0) + momentum * unbiased_variance, mask)
    if tl.program_id(0) == 0:
        tl.atomic_add(num_batches_tracked, 1)


@triton.jit(do_not_specialize=["partial_count"])
def _compute_norm_gradients_kernel(
    sums: tl.tensor,
    partial_count: tl.tensor,
    statistics: tl.tensor,
    inverse_count: tl.tensor,
    gradients: tl.tensor,
    CENTRED: tl.constexpr,
    C: tl.constexpr,
    TILE_CHANNELS: tl.constexpr,
    TILE_PARTIALS: tl.constexpr,
) -> None:
    """Compute the gradient terms of TILE_CHANNELS channels.

    Args:
        sums: contiguous float32 or float64 [partial_count, 3, C]: the sums of du, du * x and the decay's gradient.
        statistics: contiguous float32 [4, C]: scale, shift, mean and 1 / std.
        inverse_count: a float, 1 / count in training and otherwise 0.
        gradients: output, contiguous float32 [6, C]: scale, slope, offset, dweight, dbias and ddecay.
    """
    c = tl.program_id(0) * TILE_CHANNELS + tl.arange(0, TILE_CHANNELS)
    mask = c < C
    dbias = _reduce_partial_sums(sums, partial_count, c, mask, 3 * C, TILE_PARTIALS)
    du_x_total = _reduce_partial_sums(sums + C, partial_count, c, mask, 3 * C, TILE_PARTIALS)
    scale = tl.load(statistics + c, mask, 0)
    mean = tl.load(statistics + 2 * C + c, mask, 0)
    inverse_std = tl.load(statistics + 3 * C + c, mask, 0)
    dweight, slope, offset = _compute_gradient_terms(
        dbias, du_x_total, scale, mean, inverse_std, inverse_count, CENTRED
    )
    tl.store(gradients + c, scale, mask)
    tl.store(gradients + C + c, slope, mask)
    tl.store(gradients + 2 * C + c, offset, mask)
    tl.store(gradients + 3 * C + c, dweight, mask)
    tl.store(gradients + 4 * C + c, dbias, mask)
    ddecay_pointers = gradients + 5 * C + c
    tl.store(ddecay_pointers, _reduce_partial_sums(sums + 2 * C, partial_count, c, mask, 3 * C, TILE_PARTIALS), mask)


def _launch_partial_sum_reduction(kernel: Any, sums: Tensor, row_count: int, centred: bool, *arguments: Any) -> Tensor:
    """Launch `kernel` on `sums` [P, rows, C] and `arguments`, and return its float32 output [row_count, C]."""
    channel_count = sums.shape[2]
    output = sums.new_empty(row_count, channel_count, dtype=torch.float32)
    grid = (triton.cdiv(channel_count, _TILE_CHANNELS),)
    constants = float(centred), channel_count, _TILE_CHANNELS, _TILE_PARTIALS
    with torch.cuda.device_of(sums):
        kernel[grid](sums, len(sums), *arguments, output, *constants, num_warps=8)
    return output


def compute_batch_statistics(sums: Tensor, count: int, norm: TdBN) -> Tensor:
    """Implement `FusedBlockKernels.compute_batch_statistics`."""
    if norm.momentum is None:  # Calibration uses a cumulative average, which the kernel does not implement.
        return torch_norm.compute_batch_statistics(sums, count, norm)
    state = norm.weight, norm.bias, norm.running_mean, norm.running_var, norm.num_batches_tracked
    return _launch_partial_sum_reduction(
        _compute_batch_statistics_kernel, sums, 4, norm.centred, float(count), *state, float(norm.momentum), norm.eps
    )


def compute_norm_gradients(sums: Tensor, statistics: Tensor, inverse_count: float, centred: bool) -> Tensor:
    """Implement `FusedBlockKernels.compute_norm_gradients`."""
    return _launch_partial_sum_reduction(
        _compute_norm_gradients_kernel, sums, 6, centred, statistics, float(inverse_count)
    )
