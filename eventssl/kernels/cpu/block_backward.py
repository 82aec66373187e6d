"""The backward passes of the fused block in numba."""

import numpy as np
import torch
from numba import prange
from numpy import ndarray
from torch import Tensor

from ..neuron import HostConstants, NeuronConstants
from .buffers import allocate_tensor
from .jit import compile_inline, compile_parallel, get_thread_count
from .neuron import compute_membrane_gradient, compute_membrane_potential, fire_and_reset, get_residual_or_empty
from .simd import LANES, full_like, load_vector, store_vector


@compile_inline
def _compute_row_input_current_gradient(
    x: ndarray,
    residual: ndarray,
    statistics: ndarray,
    neuron: HostConstants,
    pool: int,
    b: int,
    row: int,
    dy: ndarray,
    history: ndarray,
    du: ndarray,
    sums: ndarray,
) -> None:
    """Compute `du[b, :, row]`, and add to `sums[b]`. The arguments are as for `_compute_input_current_gradient_kernel`.

    `history` [T, W, C] first gets the membrane potential of each step, and then, from the last step back, its gradient.
    """
    decay, threshold, firing_mode = neuron
    _, step_count, _, width, channel_count = x.shape
    zero = full_like(load_vector(statistics, (0, 0)), 0)
    for t in range(step_count):
        for j in range(width):
            for c in range(0, channel_count, LANES):
                v = fire_and_reset(load_vector(history, (t - 1, j, c)), threshold, firing_mode)[1] if t else zero
                u = compute_membrane_potential(x, residual, statistics, (b, t, row, j, c), v, decay)
                store_vector(history, (t, j, c), u)
    log2_pool = pool - 1
    pool_weight = 1 / pool**2
    # Pooling drops the last row or column of an odd size.
    pooled_column_stop = dy.shape[3] * pool if row >> log2_pool < dy.shape[2] else 0
    for t in range(step_count - 1, -1, -1):
        for c in range(0, channel_count, LANES):
            du_total = du_x_total = ddecay = zero
            for j in range(width):
                u = load_vector(history, (t, j, c))
                dspikes = zero
                if j < pooled_column_stop:
                    dspikes = load_vector(dy, (b, t, row >> log2_pool, j >> log2_pool, c)) * pool_weight
                next_du = load_vector(history, (t + 1, j, c)) if t + 1 < step_count else zero
                step_du = compute_membrane_gradient(u, dspikes, next_du * decay, threshold, firing_mode)
                ddecay = ddecay + next_du * u * (u < threshold)
                store_vector(history, (t, j, c), step_du)
                store_vector(du, (b, t, row, j, c), step_du)
                du_total = du_total + step_du
                du_x_total = du_x_total + step_du * load_vector(x, (b, t, row, j, c))
            store_vector(sums, (b, 0, c), load_vector(sums, (b, 0, c)) + du_total)
            store_vector(sums, (b, 1, c), load_vector(sums, (b, 1, c)) + du_x_total)
            store_vector(sums, (b, 2, c), load_vector(sums, (b, 2, c)) + ddecay)


@compile_parallel
def _compute_input_current_gradient_kernel(
    x: ndarray,
    residual: ndarray,
    statistics: ndarray,
    neuron: HostConstants,
    pool: int,
    dy: ndarray,
    history: ndarray,
    du: ndarray,
    sums: ndarray,
) -> None:
    """Recompute the membrane potentials and backpropagate through time, dividing the samples among the threads.

    Args:
        x: [B, T, H, W, C], in an activation dtype.
        residual: the same, or with no samples if there is none.
        statistics: float32 [at least 2, C], of which rows 0 and 1 are the scale and the shift.
        pool: the side of the pooling window, 1 or 2.
        dy: [B, T, H // pool, W // pool, C], in the dtype of `x`.
        history: scratch, float32 [threads, T, W, C].
        du: output, with the shape and dtype of `x`.
        sums: float32 [B, 3, C], initially zero: each sample's sums of du, du * x and the decay's gradient.
    """
    thread_count = len(history)
    decay, threshold, firing_mode = neuron
    for thread in prange(thread_count):
        for b in range(len(x) * np.intp(thread) // thread_count, len(x) * (np.intp(thread) + 1) // thread_count):
            for row in range(x.shape[2]):
                constants = decay, threshold, firing_mode
                _compute_row_input_current_gradient(
                    x, residual, statistics, constants, pool, b, row, dy, history[thread], du, sums
                )


def compute_input_current_gradient(
    x: Tensor, residual: Tensor | None, statistics: Tensor, neuron: NeuronConstants, pool: int, dy: Tensor
) -> tuple[Tensor, Tensor]:
    """Implement `FusedBlockKernels.compute_input_current_gradient`."""
    batch_size, step_count, _, width, channel_count = x.shape
    history = allocate_tensor(get_thread_count(), step_count, width, channel_count)
    du = allocate_tensor(*x.shape, dtype=x.dtype)
    sums = torch.zeros(batch_size, 3, channel_count)
    residual = get_residual_or_empty(residual, x)
    _compute_input_current_gradient_kernel(x, residual, statistics, neuron.to_host(), pool, dy, history, du, sums)
    return du, sums


@compile_parallel
def _compute_norm_input_gradient_kernel(du: ndarray, x: ndarray, coefficients: ndarray, dx: ndarray) -> None:
    """Compute `coefficients[0] * du + coefficients[1] * x + coefficients[2]`.

    Args:
        du, x: [pixels, C], in an activation dtype.
        coefficients: float32 [at least 3, C].
        dx: output, with the shape and dtype of `du`, which it may alias.
    """
    for n in prange(len(x)):
        for c in range(0, x.shape[1], LANES):
            scale = load_vector(coefficients, (0, c))
            slope = load_vector(coefficients, (1, c))
            offset = load_vector(coefficients, (2, c))
            store_vector(dx, (n, c), scale * load_vector(du, (n, c)) + slope * load_vector(x, (n, c)) + offset)


def compute_norm_input_gradient(du: Tensor, x: Tensor, coefficients: Tensor, dx: Tensor) -> None:
    """Implement `FusedBlockKernels.compute_norm_input_gradient`."""
    _compute_norm_input_gradient_kernel(du.flatten(0, 3), x.flatten(0, 3), coefficients, dx.flatten(0, 3))
