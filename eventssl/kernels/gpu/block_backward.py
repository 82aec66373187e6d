"""The backward passes of the fused block in Triton."""

# mypy: disable-error-code="assignment, misc"
import torch
import triton
import triton.language as tl
from torch import Tensor

from ..neuron import NeuronConstants
from .neuron import compute_membrane_gradient, compute_neuron_input_current, fire_and_reset
from .tiling import TILE_ELEMENTS, compute_launch_config, get_tile_channel_indices, store_partial_sum


@triton.jit
def _compute_input_current_gradient_kernel(
    x: tl.tensor,
    residual: tl.tensor,
    statistics: tl.tensor,
    dy: tl.tensor,
    du: tl.tensor,
    sums: tl.tensor,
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
    """For each of a program's tiles of input pixels, recompute the membranes and then backpropagate through time.

    Args:
        x: contiguous [B, T, H, W, C], in an activation dtype.
        residual: the same shape, layout and dtype as `x`; or None.
        statistics: contiguous float32 [4, C], of which rows 0 and 1 are the scale and the shift.
        dy: contiguous [B, T, H // POOL, W // POOL, C], in the dtype of `x`.
        du: output, the same shape, layout and dtype as `x`.
        sums: output, contiguous float32 [programs along axis 0, 3, C]: the sums of du, du * x and the decay's gradient.
        pixel_count: B * H * W.
        decay: a float or, if IS_DECAY_LEARNT, a pointer to one float32.
        threshold: a float.
    """
    if IS_DECAY_LEARNT:
        decay = tl.load(decay)
    c, channel_mask = get_tile_channel_indices(C, TILE_CHANNELS)
    scale = tl.load(statistics + c, channel_mask, 0)
    shift = tl.load(statistics + C + c, channel_mask, 0)
    ddecay = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
    du_total = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
    du_x_total = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
    first_pixel = tl.program_id(0).to(tl.int64) * TILE_PIXELS
    while first_pixel < pixel_count:
        pixel = first_pixel + tl.arange(0, TILE_PIXELS)[:, None]
        b = pixel // (H * W)
        position = pixel % (H * W)
        mask = (pixel < pixel_count) & channel_mask
        pooled_row = position // W // POOL
        pooled_column = position % W // POOL
        # Pooling drops the last row or column of an odd size.
        pooled_mask = mask & (pooled_row < H // POOL) & (pooled_column < W // POOL)
        v = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
        u_tiles = ()
        x_tiles = ()
        for t in tl.static_range(T):
            offsets = ((b * T + t) * (H * W) + position) * C + c
            x_tile = tl.load(x + offsets, mask, 0)
            u = decay * v + compute_neuron_input_current(x_tile, residual, offsets, mask, scale, shift)
            _, v = fire_and_reset(u, threshold, FIRING_MODE)
            u_tiles += (u,)
            x_tiles += (x_tile,)
        du_tile = tl.zeros((TILE_PIXELS, TILE_CHANNELS), tl.float32)
        for t in tl.static_range(T - 1, -1, -1):
            pooled_offsets = (((b * T + t) * (H // POOL) + pooled_row) * (W // POOL) + pooled_column) * C + c
            dspikes = tl.load(dy + pooled_offsets, pooled_mask, 0).to(tl.float32) / (POOL * POOL)
            if IS_DECAY_LEARNT:
                ddecay += tl.where(u_tiles[t] < threshold, du_tile * u_tiles[t], 0.0)
            du_tile = compute_membrane_gradient(u_tiles[t], dspikes, decay * du_tile, threshold, FIRING_MODE)
            tl.store(du + ((b * T + t) * (H * W) + position) * C + c, du_tile, mask)
            du_total += du_tile
            du_x_total += du_tile * x_tiles[t].to(tl.float32)
        first_pixel += tl.num_programs(0) * TILE_PIXELS
    store_partial_sum(sums, 0, 3, du_total, c, C)
    store_partial_sum(sums, 1, 3, du_x_total, c, C)
    store_partial_sum(sums, 2, 3, ddecay, c, C)


def compute_input_current_gradient(
    x: Tensor, residual: Tensor | None, statistics: Tensor, neuron: NeuronConstants, pool: int, dy: Tensor
) -> tuple[Tensor, Tensor]:
    """Implement `FusedBlockKernels.compute_input_current_gradient`."""
    batch_size, step_count, height, width, channel_count = x.shape
    pixel_count = batch_size * height * width
    grid, options = compute_launch_config(x, pixel_count, TILE_ELEMENTS, is_reduction=True)
    options |= {"POOL": pool, "IS_DECAY_LEARNT": isinstance(neuron.decay, Tensor)}
    du = torch.empty_like(x)
    sums = x.new_empty(grid[0], 3, channel_count, dtype=torch.float32)
    with torch.cuda.device_of(x):
        _compute_input_current_gradient_kernel[grid](
            x, residual, statistics, dy, du, sums, pixel_count, *neuron, step_count, height, width, **options
        )
    return du, sums


@triton.jit
def _compute_norm_input_gradient_kernel(
    du: tl.tensor,
    x: tl.tensor,
    coefficients: tl.tensor,
    dx: tl.tensor,
    pixel_count: tl.tensor,
    C: tl.constexpr,
    TILE_PIXELS: tl.constexpr,
    TILE_CHANNELS: tl.constexpr,
) -> None:
    """Compute one tile of `coefficients[0] * du + coefficients[1] * x + coefficients[2]`.

    Args:
        du, x: contiguous [pixel_count, C], in an activation dtype.
        coefficients: contiguous float32 [at least 3, C].
        dx: output, the same shape, layout and dtype as `du`, which it may alias.
    """
    c, channel_mask = get_tile_channel_indices(C, TILE_CHANNELS)
    pixel = tl.program_id(0).to(tl.int64) * TILE_PIXELS + tl.arange(0, TILE_PIXELS)[:, None]
    offsets = pixel * C + c
    mask = (pixel < pixel_count) & channel_mask
    dx_tile = tl.load(coefficients + c, channel_mask, 0) * tl.load(du + offsets, mask, 0).to(tl.float32)
    dx_tile += tl.load(coefficients + C + c, channel_mask, 0) * tl.load(x + offsets, mask, 0).to(tl.float32)
    tl.store(dx + offsets, dx_tile + tl.load(coefficients + 2 * C + c, channel_mask, 0), mask)


def compute_norm_input_gradient(du: Tensor, x: Tensor, coefficients: Tensor, dx: Tensor) -> None:
    """Implement `FusedBlockKernels.compute_norm_input_gradient`."""
    pixel_count = x.shape[:4].numel()
    grid, options = compute_launch_config(x, pixel_count, 4 * TILE_ELEMENTS)
    with torch.cuda.device_of(x):
        _compute_norm_input_gradient_kernel[grid](du, x, coefficients, dx, pixel_count, **options)
