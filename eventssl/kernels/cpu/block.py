"""The numba implementation of `FusedBlockKernels`: the forward passes, with the others imported.

The neuron kernels take one image row through all time steps, so that its membrane potentials stay in the cache.
"""

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor

from ..neuron import HostConstants, Neuron, NeuronConstants, has_fused_neuron_kernel
from ..norm import compute_batch_statistics as compute_batch_statistics
from ..norm import compute_norm_gradients as compute_norm_gradients
from .block_backward import compute_input_current_gradient as compute_input_current_gradient
from .block_backward import compute_norm_input_gradient as compute_norm_input_gradient
from .buffers import allocate_aligned, allocate_tensor
from .jit import compile_inline, compile_parallel, compile_serial, get_thread_count
from .neuron import compute_membrane_potential, fire_and_reset, get_residual_or_empty
from .simd import ACTIVATION_DTYPES, LANES, full_like, load_vector, store_vector

_PIXELS_PER_SUM = 64  # the number of pixels that are summed in registers before the sum is added to memory


def supports_neuron_and_input(neuron: Neuron, dtype: torch.dtype, channel_count: int) -> bool:
    return has_fused_neuron_kernel(neuron) and dtype in ACTIVATION_DTYPES and channel_count % LANES == 0


@compile_parallel
def _compute_moment_sums_kernel(x: ndarray, sums: ndarray) -> None:
    """Add each image's sums of x and x^2 to `sums`.

    Args:
        x: [images, pixels, C], in an activation dtype.
        sums: float32 [images, 2, C], initially zero.
    """
    for n in prange(len(x)):
        for start in range(0, x.shape[1], _PIXELS_PER_SUM):
            for c in range(0, x.shape[2], LANES):
                total = square_total = full_like(load_vector(x, (n, 0, c)), 0)
                for pixel in range(start, min(start + _PIXELS_PER_SUM, x.shape[1])):
                    value = load_vector(x, (n, pixel, c))
                    total = total + value
                    square_total = square_total + value * value
                store_vector(sums, (n, 0, c), load_vector(sums, (n, 0, c)) + total)
                store_vector(sums, (n, 1, c), load_vector(sums, (n, 1, c)) + square_total)


def compute_moment_sums(x: Tensor) -> Tensor:
    """Implement `FusedBlockKernels.compute_moment_sums`."""
    sums = torch.zeros(x.shape[0] * x.shape[1], 2, x.shape[4])
    _compute_moment_sums_kernel(x.view(len(sums), -1, x.shape[4]), sums)
    return sums


@compile_inline
def _fire_and_pool_row(
    x: ndarray,
    residual: ndarray,
    statistics: ndarray,
    neuron: HostConstants,
    pool: int,
    b: int,
    row: int,
    membranes: ndarray,
    y: ndarray,
) -> None:
    """Compute `y[b, :, row]`. The arguments are as for `_fire_and_pool_kernel`, but `membranes` is [pool, W, C]."""
    decay, threshold, firing_mode = neuron
    _, step_count, _, pooled_width, channel_count = y.shape
    zero = full_like(load_vector(statistics, (0, 0)), 0)
    for t in range(step_count):
        for column in range(pooled_width):
            for c in range(0, channel_count, LANES):
                spike_total = zero
                for k in range(pool * pool):
                    i = k >> 1
                    j = column * pool + (k & 1)
                    previous_v = load_vector(membranes, (i, j, c)) if t else zero
                    u = compute_membrane_potential(
                        x, residual, statistics, (b, t, row * pool + i, j, c), previous_v, decay
                    )
                    spikes, v = fire_and_reset(u, threshold, firing_mode)
                    store_vector(membranes, (i, j, c), v)
                    spike_total = spike_total + spikes
                store_vector(y, (b, t, row, column, c), spike_total * (1 / pool**2))


@compile_parallel
def _fire_and_pool_kernel(
    x: ndarray, residual: ndarray, statistics: ndarray, neuron: HostConstants, pool: int, membranes: ndarray, y: ndarray
) -> None:
    """Compute the pooled spikes, dividing the output rows of all samples among the threads.

    Args:
        x: [B, T, H, W, C], in an activation dtype.
        residual: the same, or with no samples if there is none.
        statistics: float32 [at least 2, C], of which rows 0 and 1 are the scale and the shift.
        pool: the side of the pooling window, 1 or 2.
        membranes: scratch, float32 [threads, pool, W, C].
        y: output, [B, T, H // pool, W // pool, C], in the dtype of `x`.
    """
    thread_count = len(membranes)
    pooled_height = y.shape[2]
    decay, threshold, firing_mode = neuron
    for thread in prange(thread_count):
        start = len(x) * pooled_height * np.intp(thread) // thread_count
        stop = len(x) * pooled_height * (np.intp(thread) + 1) // thread_count
        for n in range(start, stop):
            b = n // pooled_height
            row = n % pooled_height
            constants = decay, threshold, firing_mode
            _fire_and_pool_row(x, residual, statistics, constants, pool, b, row, membranes[thread], y)


def fire_and_pool(x: Tensor, residual: Tensor | None, statistics: Tensor, neuron: NeuronConstants, pool: int) -> Tensor:
    """Implement `FusedBlockKernels.fire_and_pool`."""
    batch_size, step_count, height, width, channel_count = x.shape
    y = allocate_tensor(batch_size, step_count, height // pool, width // pool, channel_count, dtype=x.dtype)
    membranes = allocate_tensor(get_thread_count(), pool, width, channel_count)
    _fire_and_pool_kernel(x, get_residual_or_empty(residual, x), statistics, neuron.to_host(), pool, membranes, y)
    return y


@compile_serial
def fire_and_pool_single_clip(
    x: ndarray, residual: ndarray, statistics: ndarray, neuron: HostConstants, pool: int
) -> ndarray:
    """Run `fire_and_pool` on one clip of arrays, in the caller's thread.

    Args:
        x: float32 [T, H, W, C].
        residual: the same, or with no time steps if there is none.
        statistics: float32 [at least 2, C], of which rows 0 and 1 are the scale and the shift.
        pool: the side of the pooling window, 1 or 2.

    Returns:
        float32 [T, H // pool, W // pool, C].
    """
    step_count, height, width, channel_count = x.shape
    y = allocate_aligned((1, step_count, height // pool, width // pool, channel_count))
    membranes = allocate_aligned((pool, width, channel_count))
    batched_residual = residual.reshape((min(len(residual), 1), *x.shape))
    for row in range(y.shape[2]):
        _fire_and_pool_row(x.reshape((1, *x.shape)), batched_residual, statistics, neuron, pool, 0, row, membranes, y)
    return y[0]
