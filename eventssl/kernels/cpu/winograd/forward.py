"""Winograd convolution of images. The input's gradient is the same convolution, with transposed and rotated weights."""

from typing import Any

import numpy as np
from numba import prange
from numpy import ndarray
from torch import Tensor

from ..buffers import allocate_scratch, allocate_tensor
from ..jit import compile_inline, compile_parallel
from ..matmul import compute_packed_row_length, multiply_packed_matrices, pack_matmul_columns, pack_matmul_row
from ..simd import LANES, load_vector, store_vector
from ..simd_tiles import make_transposer
from .addressing import (
    BUFFER_PREFETCH_BYTES,
    allocate_tile_address_tables,
    fill_tile_pixel_addresses,
    fill_transformed_tile_addresses,
    get_thread_address_tables,
)
from .plan import MAX_BLOCK_TILES, WinogradPlan, build_winograd_plan, get_thread_job_range
from .transforms import G_MATRICES, transform_input, transform_output

# Weights that take at most this many bytes at each position are transformed once by each thread, and cached. Blocks
# can then be small, because they need not amortise the transform.
_MAX_CACHED_WEIGHT_BYTES = 160 << 10
_MAX_CACHED_BLOCK_TILES = 36

_transpose_to_panel = make_transposer(LANES, 9)


@compile_parallel
def _copy_weights_to_panels(weights: ndarray, panels: ndarray) -> None:
    """Rearrange float32 `weights` [out, in, 9], whose first two axes may have any stride, to [panels, 9, in, width]."""
    in_channels, panel_width = panels.shape[2:]
    for n in prange(len(weights) // LANES):
        c = np.intp(n) * LANES
        for k in range(in_channels):
            _transpose_to_panel(weights[c:, k], panels[c // panel_width, :, k, c % panel_width :])


@compile_inline
def _transform_winograd_input_tiles(
    x: ndarray, first_tile: int, tile_count: int, plan: WinogradPlan, addressing: Any, tile: ndarray, packed: ndarray
) -> None:
    """Transform `tile_count` input tiles, and pack each tile's channels as a row of each position's matrix.

    Args:
        x: [N, H, W, in], in an activation dtype.
        tile: scratch, float32 [side, side, 1, at least in].
        packed: output, float32 [side, side, at least tile_count, at least the packed depth of in].
    """
    pixel_addresses, position_addresses, zero_pixel, _ = addressing
    fill_transformed_tile_addresses(tile, position_addresses)
    for row in range(tile_count):
        fill_tile_pixel_addresses(x, plan.tile_size, first_tile + row, 1, zero_pixel, pixel_addresses)
        for c in range(0, x.shape[3], LANES):
            source = x, pixel_addresses, c, plan.tile_size * x.strides[1]
            transform_input(plan.tile_size, source, (tile, position_addresses, c, BUFFER_PREFETCH_BYTES))
        for i in range(len(packed)):
            for j in range(len(packed)):
                pack_matmul_row(tile[i, j, 0], x.shape[3], packed[i, j, row], plan.use_int16)


@compile_inline
def _transform_winograd_output_tiles(
    products: ndarray, first_tile: int, tile_count: int, first_channel: int, addressing: Any, y: ndarray
) -> None:
    """Transform `tile_count` tiles of one panel back to pixels.

    Args:
        products: float32 [side, side, at least tile_count, width].
        y: output, [N, H, W, out] in an activation dtype, of which `width` channels from `first_channel` are written.
    """
    pixel_addresses, position_addresses, _, discard_pixel = addressing
    tile_size = len(products) - 2
    fill_transformed_tile_addresses(products, position_addresses)
    for row in range(tile_count):
        fill_tile_pixel_addresses(y, tile_size, first_tile + row, 0, discard_pixel, pixel_addresses)
        for c in range(0, products.shape[3], LANES):
            source = products, position_addresses, row * products.shape[3] + c, BUFFER_PREFETCH_BYTES
            transform_output(tile_size, source, (y, pixel_addresses, first_channel + c, tile_size * y.strides[1]))


@compile_inline
def _compute_weighted_sum_of_filter_taps(g_row: ndarray, taps: ndarray, combined: ndarray) -> None:
    """Set `combined` [in, width] to the sum of `g_row[k] * taps[k]`. `taps` is three contiguous float32 matrices."""
    tap0 = taps[0]
    tap1 = taps[1]
    tap2 = taps[2]
    g0 = g_row[0]
    g1 = g_row[1]
    g2 = g_row[2]
    for k in range(0, combined.size, LANES):
        total = g0 * load_vector(tap0, (0, k)) + g1 * load_vector(tap1, (0, k)) + g2 * load_vector(tap2, (0, k))
        store_vector(combined, (0, k), total)


@compile_inline
def _run_convolution_jobs(
    x: ndarray, weights: ndarray, y: ndarray, g: ndarray, plan: WinogradPlan, thread: int, buffers: Any
) -> None:
    """Run one thread's jobs. The arguments are as for `_convolve_winograd_kernel`."""
    addressing = get_thread_address_tables(buffers[0], buffers[1], thread)
    input_tile = buffers[2][thread]
    packed_inputs = buffers[3][thread]
    products = buffers[4][thread]
    row_weights = buffers[5][thread]
    position_weights = buffers[6][thread]
    weight_cache = buffers[7][thread]
    side = len(g)
    in_channels = len(position_weights)
    start, stop = get_thread_job_range(plan, thread)
    is_cached = len(weight_cache) > 1
    for job in range(start, stop):
        first_tile = job // plan.panel_count * plan.block_tiles
        panel = job % plan.panel_count
        tile_count = min(plan.block_tiles, plan.tile_count - first_tile)
        if job == start or panel == 0:
            _transform_winograd_input_tiles(x, first_tile, tile_count, plan, addressing, input_tile, packed_inputs)
        needs_transform = not is_cached or job < start + plan.panel_count
        for i in range(side):
            for column in range(3 if needs_transform else 0):
                _compute_weighted_sum_of_filter_taps(g[i], weights[panel, :, column], row_weights[column])
            for j in range(side):
                packed_weights = weight_cache[(panel * side + i) * side + j if is_cached else 0]
                if needs_transform:
                    _compute_weighted_sum_of_filter_taps(g[j], row_weights, position_weights)
                    for c in range(0, plan.panel_width, LANES):
                        pack_matmul_columns(position_weights, in_channels, c, packed_weights, plan.use_int16)
                multiply_packed_matrices(
                    packed_inputs[i, j], packed_weights, products[i, j], tile_count, in_channels, plan.use_int16
                )
        _transform_winograd_output_tiles(products, first_tile, tile_count, panel * plan.panel_width, addressing, y)


@compile_parallel
def _convolve_winograd_kernel(
    x: ndarray, weights: ndarray, y: ndarray, g: ndarray, plan: WinogradPlan, buffers: Any
) -> None:
    """Run all jobs of `plan`.

    Args:
        x: [N, H, W, in], in an activation dtype.
        weights: float32 [panels, 3, 3, in, width].
        y: output, [N, H, W, out], in the dtype of `x`.
        g: the weight transform, float32 [side, 3].
        buffers: the two results of `allocate_tile_address_tables`, and then the scratch buffers that
            `_run_winograd_convolution` lists.
    """
    for thread in prange(plan.thread_count):
        _run_convolution_jobs(x, weights, y, g, plan, np.intp(thread), buffers)


def _run_winograd_convolution(x: Tensor, taps: Tensor, *, rotate_kernel: bool) -> Tensor:
    """Convolve `x` [N, H, W, in] with float32 `taps` [out, in, 9], rotated by 180 degrees if `rotate_kernel`."""
    out_channels, in_channels = taps.shape[:2]
    is_cached = in_channels * out_channels * x.element_size() <= _MAX_CACHED_WEIGHT_BYTES
    plan = build_winograd_plan(x, out_channels, _MAX_CACHED_BLOCK_TILES if is_cached else MAX_BLOCK_TILES)
    g = G_MATRICES[plan.tile_size]
    if rotate_kernel:
        g = g[:, ::-1].copy()
    side = plan.tile_size + 2
    depth = compute_packed_row_length(in_channels, plan.use_int16)
    width = plan.panel_width
    thread_shapes = [
        (side, side, 1, in_channels + LANES),  # input_tile
        (side, side, plan.block_tiles + 1, depth + (1 if plan.use_int16 else LANES)),  # packed_inputs
        (side, side, plan.block_tiles + 1, width),  # products
        (3, in_channels, width),  # row_weights: one row of G w
        (in_channels, width),  # position_weights: one position of G w Gt
        (plan.panel_count * side * side if is_cached else 1, depth, width),  # weight_cache
    ]
    weights, *scratch_buffers = allocate_scratch(
        (plan.panel_count, 3, 3, in_channels, width), *((plan.thread_count, *shape) for shape in thread_shapes)
    )
    y = allocate_tensor(*x.shape[:3], out_channels, dtype=x.dtype)
    _copy_weights_to_panels(taps, weights.reshape(-1, 9, in_channels, width))
    addressing_buffers = allocate_tile_address_tables(plan.thread_count, max(in_channels, out_channels))
    _convolve_winograd_kernel(x, weights, y, g, plan, (*addressing_buffers, *scratch_buffers))
    return y


def convolve_images(x: Tensor, weight: Tensor) -> Tensor:
    """Convolve `x` [N, H, W, in] with float32 `weight` [out, in, 3, 3], giving [N, H, W, out] in the dtype of `x`."""
    return _run_winograd_convolution(x, weight.contiguous().flatten(2), rotate_kernel=False)


def compute_input_gradient(dy: Tensor, weight: Tensor) -> Tensor:
    """Return [N, H, W, in] from the output's gradient `dy` [N, H, W, out] and float32 `weight` [out, in, 3, 3]."""
    return _run_winograd_convolution(dy, weight.contiguous().flatten(2).transpose(0, 1), rotate_kernel=True)
