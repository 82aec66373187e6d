"""The weights' gradient of a Winograd convolution: dw = Gt [sum over tiles of (Bt x B) * (A dy At)] G.

The input channels are divided into groups, as the output channels are into panels. Each thread accumulates a partial
gradient, and a second kernel adds those up.
"""

import math
from typing import Any

import numpy as np
from numba import prange
from numpy import ndarray
from torch import Tensor

from ..buffers import allocate_scratch, allocate_tensor
from ..jit import compile_inline, compile_parallel
from ..matmul import compute_packed_row_length, multiply_packed_matrices, pack_matmul_columns
from ..simd import LANES, load_vector, store_vector
from ..simd_tiles import make_transposer
from .addressing import (
    BUFFER_PREFETCH_BYTES,
    allocate_tile_address_tables,
    fill_tile_pixel_addresses,
    fill_transformed_tile_addresses,
    get_thread_address_tables,
)
from .plan import MAX_BLOCK_TILES, MAX_PANEL_WIDTH, WinogradPlan, build_winograd_plan, get_thread_job_range
from .transforms import G_MATRICES, transform_input, transform_output_gradient

_transpose_from_panel = make_transposer(9, LANES)


@compile_inline
def _transform_tiles_to_packed_columns(
    images: ndarray,
    first_tile: int,
    tile_count: int,
    first_channel: int,
    halo: int,
    plan: WinogradPlan,
    addressing: Any,
    unpacked: ndarray,
    packed: ndarray,
) -> None:
    """Transform `tile_count` tiles, and pack each channel as a column of each position's matrix.

    Args:
        images: [N, H, W, C] in an activation dtype: the inputs if `halo` is 1, and the output's gradients if it is 0.
        unpacked: scratch, float32 [side, side, at least tile_count, at least n].
        packed: output, float32 [side, side, at least the packed depth of tile_count, n], for the n channels from
            `first_channel`.
    """
    pixel_addresses, position_addresses, zero_pixel, _ = addressing
    fill_transformed_tile_addresses(unpacked, position_addresses)
    for row in range(tile_count):
        fill_tile_pixel_addresses(images, plan.tile_size, first_tile + row, halo, zero_pixel, pixel_addresses)
        for c in range(0, packed.shape[3], LANES):
            source = images, pixel_addresses, first_channel + c, plan.tile_size * images.strides[1]
            target = unpacked, position_addresses, row * unpacked.shape[3] + c, BUFFER_PREFETCH_BYTES
            if halo:
                transform_input(plan.tile_size, source, target)
            else:
                transform_output_gradient(plan.tile_size, source, target)
    for i in range(len(packed)):
        for j in range(len(packed)):
            for c in range(0, packed.shape[3], LANES):
                pack_matmul_columns(unpacked[i, j], tile_count, c, packed[i, j], plan.use_int16)


@compile_inline
def _scatter_gradient_to_filter_taps(g_row: ndarray, matrix: ndarray, taps: ndarray, accumulate: bool) -> None:
    """Write `g_row[k] * matrix` to `taps[k]` for k < 3 or, with `accumulate`, add it. Matrices are float32."""
    tap0 = taps[0]
    tap1 = taps[1]
    tap2 = taps[2]
    g0 = g_row[0]
    g1 = g_row[1]
    g2 = g_row[2]
    for k in range(0, matrix.size, LANES):
        value = load_vector(matrix, (0, k))
        store_vector(tap0, (0, k), g0 * value + load_vector(tap0, (0, k)) if accumulate else g0 * value)
        store_vector(tap1, (0, k), g1 * value + load_vector(tap1, (0, k)) if accumulate else g1 * value)
        store_vector(tap2, (0, k), g2 * value + load_vector(tap2, (0, k)) if accumulate else g2 * value)


@compile_inline
def _run_weight_gradient_jobs(
    x: ndarray, dy: ndarray, partial: ndarray, g: ndarray, plan: WinogradPlan, thread: int, buffers: Any
) -> None:
    """Run one thread's jobs. `partial` is its item of `partials`; see `_compute_partial_weight_gradients_kernel`."""
    addressing = get_thread_address_tables(buffers[0], buffers[1], thread)
    unpacked = buffers[2][thread]
    packed_x = buffers[3][thread]
    packed_dy = buffers[4][thread]
    row_gradient = buffers[5][thread]
    position_gradient = buffers[6][thread]
    group_count, side, _, _, group_width = packed_x.shape
    start, stop = get_thread_job_range(plan, thread)
    for job in range(start, stop):
        first_tile = job // plan.panel_count * plan.block_tiles
        panel = job % plan.panel_count
        tile_count = min(plan.block_tiles, plan.tile_count - first_tile)
        if job == start or panel == 0:
            for group in range(group_count):
                _transform_tiles_to_packed_columns(
                    x, first_tile, tile_count, group * group_width, 1, plan, addressing, unpacked, packed_x[group]
                )
        _transform_tiles_to_packed_columns(
            dy, first_tile, tile_count, panel * plan.panel_width, 0, plan, addressing, unpacked, packed_dy
        )
        is_panel_started = job >= start + plan.panel_count
        for group in range(group_count):
            for i in range(side):
                for j in range(side):
                    x_rows = packed_x[group, i, j].T
                    multiply_packed_matrices(
                        x_rows, packed_dy[i, j], position_gradient, group_width, tile_count, plan.use_int16
                    )
                    _scatter_gradient_to_filter_taps(g[j], position_gradient, row_gradient, j > 0)
                for column in range(3):
                    taps = partial[panel, group, :, column]
                    _scatter_gradient_to_filter_taps(g[i], row_gradient[column], taps, i > 0 or is_panel_started)


@compile_parallel
def _compute_partial_weight_gradients_kernel(
    x: ndarray, dy: ndarray, partials: ndarray, g: ndarray, plan: WinogradPlan, buffers: Any
) -> None:
    """Run all jobs of `plan`.

    Args:
        x: [N, H, W, in], in an activation dtype.
        dy: [N, H, W, out], in the dtype of `x`.
        partials: output, float32 [threads, panels, groups, 3, 3, group width, panel width]. A thread writes only the
            panels of its jobs.
        g: the weight transform, float32 [side, 3].
        buffers: the two results of `allocate_tile_address_tables`, and then the scratch buffers that
            `compute_weight_gradient` lists.
    """
    for thread in prange(plan.thread_count):
        _run_weight_gradient_jobs(x, dy, partials[thread], g, plan, np.intp(thread), buffers)


@compile_inline
def _reduce_panel_weight_gradients(partials: ndarray, plan: WinogradPlan, panel: int, dweight: ndarray) -> None:
    """Run `_reduce_partial_weight_gradients_kernel` for one panel."""
    first_thread = -1  # the first thread that has a job in this panel; the others' gradients are added to its own
    for thread in range(plan.thread_count):
        start, stop = get_thread_job_range(plan, thread)
        if (panel - start) % plan.panel_count >= stop - start:
            continue
        if first_thread < 0:
            first_thread = thread
            continue
        total = partials[first_thread, panel]
        addend = partials[thread, panel]
        for k in range(0, total.size, LANES):
            store_vector(total, (0, 0, 0, k), load_vector(total, (0, 0, 0, k)) + load_vector(addend, (0, 0, 0, k)))
    group_width = partials.shape[4]
    for c in range(0, plan.panel_width, LANES):
        for k in range(dweight.shape[1]):
            source = partials[first_thread, panel, k // group_width, :, k % group_width, c:]
            _transpose_from_panel(source, dweight[panel * plan.panel_width + c :, k])


@compile_parallel
def _reduce_partial_weight_gradients_kernel(partials: ndarray, plan: WinogradPlan, dweight: ndarray) -> None:
    """Sum the threads' partial gradients, and rearrange the result.

    Args:
        partials: float32 [threads, panels, groups, 9, group width, panel width]. It is overwritten.
        dweight: output, float32 [out, in, 9].
    """
    for panel in prange(plan.panel_count):
        _reduce_panel_weight_gradients(partials, plan, np.intp(panel), dweight)


def compute_weight_gradient(x: Tensor, dy: Tensor) -> Tensor:
    """Return float32 [out, in, 3, 3] from the input `x` [N, H, W, in] and the output's gradient `dy` [N, H, W, out]."""
    in_channels = x.shape[3]
    out_channels = dy.shape[3]
    plan = build_winograd_plan(x, out_channels, MAX_BLOCK_TILES)
    group_width = math.gcd(in_channels, MAX_PANEL_WIDTH)
    group_count = in_channels // group_width
    side = plan.tile_size + 2
    depth = compute_packed_row_length(plan.block_tiles, plan.use_int16) | 1
    width = plan.panel_width
    thread_shapes = [
        (plan.panel_count, group_count, 3, 3, group_width, width),  # partials
        (side, side, plan.block_tiles + 1, max(group_width, width)),  # unpacked
        (group_count, side, side, depth, group_width),  # packed_x
        (side, side, depth, width),  # packed_dy
        (3, group_width, width),  # row_gradient: one row of positions, multiplied by G
        (group_width, width),  # position_gradient
    ]
    partials, *scratch_buffers = allocate_scratch(*((plan.thread_count, *shape) for shape in thread_shapes))
    dweight = allocate_tensor(out_channels, in_channels, 3, 3)
    buffers = *allocate_tile_address_tables(plan.thread_count, max(in_channels, out_channels)), *scratch_buffers
    _compute_partial_weight_gradients_kernel(x, dy, partials, G_MATRICES[plan.tile_size], plan, buffers)
    partials = partials.reshape(*partials.shape[:3], 9, group_width, width)
    _reduce_partial_weight_gradients_kernel(partials, plan, dweight.flatten(2))
    return dweight
