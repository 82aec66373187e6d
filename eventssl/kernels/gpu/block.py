"""The Triton implementation of `FusedBlockKernels`: the forward passes, with the others imported.

A program takes a tile of pixels and channels through all time steps. The membrane potentials stay in float32
registers, whether the activations are float32, bfloat16 or float16.
"""

# mypy: disable-error-code="assignment, misc"
import torch
import triton
import triton.language as tl
from torch import Tensor

from ..neuron import Neuron, NeuronConstants, has_fused_neuron_kernel
from .block_backward import compute_input_current_gradient as compute_input_current_gradient
from .block_backward import compute_norm_input_gradient as compute_norm_input_gradient
from .neuron import compute_neuron_input_current, fire_and_reset
from .norm import compute_batch_statistics as compute_batch_statistics
from .norm import compute_norm_gradients as compute_norm_gradients
from .tiling import TILE_ELEMENTS, compute_launch_config, get_tile_channel_indices, store_partial_sum


def supports_neuron_and_input(neuron: Neuron, dtype: torch.dtype, channel_count: int) -> bool:
    return has_fused_neuron_kernel(neuron) and dtype in (torch.float32, torch.bfloat16, torch.float16)


@triton.jit
def _compute_moment_sums_kernel(
    x: tl.tensor,
    sums: tl.tensor,
    pixel_count: tl.tensor,
    C: tl.constexpr,
    TILE_PIXELS: tl.constexpr,
    TILE_CHANNELS: tl.constexpr,
) -> None:
    """Sum x and x^2 over each program's tiles.

    Args:
        x: contiguous [pixel_count, C], in an activation dtype.
        sums: output, contiguous float32 [programs along axis 0, 2, C].
    """
    c, channel_mask = get_tile_channel_indices(C, TILE_CHANNELS)
    total = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
    square_total = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
    first_pixel = tl.program_id(0).to(tl.int64) * TILE_PIXELS
    while first_pixel < pixel_count:
        pixel = first_pixel + tl.arange(0, TILE_PIXELS)[:, None]
        x_tile = tl.load(x + pixel * C + c, (pixel < pixel_count) & channel_mask, 0).to(tl.float32)
        total += x_tile
        square_total += x_tile * x_tile
        first_pixel += tl.num_programs(0) * TILE_PIXELS
    store_partial_sum(sums, 0, 2, total, c, C)
    store_partial_sum(sums, 1, 2, square_total, c, C)


def compute_moment_sums(x: Tensor) -> Tensor:
    """Implement `FusedBlockKernels.compute_moment_sums`."""
    pixel_count = x.shape[:4].numel()
    grid, options = compute_launch_config(x, pixel_count, 4 * TILE_ELEMENTS, is_reduction=True)
    sums = x.new_empty(grid[0], 2, x.shape[-1], dtype=torch.float32)
    with torch.cuda.device_of(x):
        _compute_moment_sums_kernel[grid](x, sums, pixel_count, **options)
    return sums


@triton.jit
def _fire_and_pool_kernel(
    x: tl.tensor,
    residual: tl.tensor,
    statistics: tl.tensor,
    y: tl.tensor,
    pixel_count: tl.tensor,
    decay: tl.tensor,
    threshold: tl.tensor,
    FIRING_MODE: tl.constexpr,
    T: tl.constexpr,
    H: tl.constexpr,
    W: tl.constexpr,
    C: tl.constexpr,
    POOL: tl.constexpr,
    TILE_PIXELS: tl.constexpr,
    TILE_CHANNELS: tl.constexpr,
    IS_DECAY_LEARNT: tl.constexpr,
) -> None:
    """Compute one tile of output pixels for all time steps.

    Args:
        x: contiguous [B, T, H, W, C], in an activation dtype.
        residual: the same shape, layout and dtype as `x`; or None.
        statistics: contiguous float32 [4, C], of which rows 0 and 1 are the scale and the shift.
        y: output, contiguous [B, T, H // POOL, W // POOL, C], in the dtype of `x`.
        pixel_count: B * (H // POOL) * (W // POOL).
        decay: a float or, if IS_DECAY_LEARNT, a pointer to one float32.
        threshold: a float.
    """
    if IS_DECAY_LEARNT:
        decay = tl.load(decay)
    c, channel_mask = get_tile_channel_indices(C, TILE_CHANNELS)
    scale = tl.load(statistics + c, channel_mask, 0)
    shift = tl.load(statistics + C + c, channel_mask, 0)
    pooled_area: tl.constexpr = (H // POOL) * (W // POOL)
    pixel = tl.program_id(0).to(tl.int64) * TILE_PIXELS + tl.arange(0, TILE_PIXELS)[:, None]
    b = pixel // pooled_area
    position = pixel % pooled_area
    mask = (pixel < pixel_count) & channel_mask
    window_start = position // (W // POOL) * POOL * W + position % (W // POOL) * POOL
    membranes = ()  # one tile for each pixel of the pooling window
    for _ in tl.static_range(POOL * POOL):
        membranes += (tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32),)
    for t in tl.static_range(T):
        spike_total = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
        next_membranes = ()
        for k in tl.static_range(POOL * POOL):
            offsets = ((b * T + t) * (H * W) + window_start + k // POOL * W + k % POOL) * C + c
            decayed = decay * membranes[k]
            u = decayed + compute_neuron_input_current(
                tl.load(x + offsets, mask, 0), residual, offsets, mask, scale, shift
            )
            spikes, v = fire_and_reset(u, threshold, FIRING_MODE)
            spike_total += spikes
            next_membranes += (v,)
        membranes = next_membranes
        tl.store(y + ((b * T + t) * pooled_area + position) * C + c, spike_total / (POOL * POOL), mask)


def fire_and_pool(x: Tensor, residual: Tensor | None, statistics: Tensor, neuron: NeuronConstants, pool: int) -> Tensor:
    """Implement `FusedBlockKernels.fire_and_pool`."""
    batch_size, step_count, height, width, channel_count = x.shape
    y = x.new_empty(batch_size, step_count, height // pool, width // pool, channel_count)
    pixel_count = batch_size * y.shape[2] * y.shape[3]
    grid, options = compute_launch_config(x, pixel_count, 2 * TILE_ELEMENTS)
    options |= {"POOL": pool, "IS_DECAY_LEARNT": isinstance(neuron.decay, Tensor)}
    with torch.cuda.device_of(x):
        _fire_and_pool_kernel[grid](
            x, residual, statistics, y, pixel_count, *neuron, step_count, height, width, **options
        )
    return y
