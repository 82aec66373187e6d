"""How the block's kernels divide a tensor, viewed as [pixels, C], into tiles of TILE_PIXELS x TILE_CHANNELS.

Axis 0 of the launch grid runs over pixels, and axis 1 over channels. Offsets are 64-bit. Each program writes separate
partial sums, so that reductions need no atomics and are deterministic.
"""

# mypy: disable-error-code="assignment, misc"
import triton
import triton.language as tl
from torch import Tensor

TILE_ELEMENTS = 1024  # the base tile size; the backward pass holds two such tiles in registers for each time step
_WARP_COUNT = 8
_MAX_TILE_CHANNELS = 64
_MAX_REDUCING_PROGRAMS = 2048


def compute_launch_config(
    x: Tensor, pixel_count: int, tile_elements: int, *, is_reduction: bool = False
) -> tuple[tuple[int, int], dict[str, int]]:
    """Return the launch grid, and the keyword arguments that every kernel of the block takes.

    Args:
        x: a tensor whose last dimension is the channels.
        pixel_count: the number of pixels to cover, over all samples.
        tile_elements: TILE_PIXELS * TILE_CHANNELS, a power of two.
        is_reduction: limit the number of programs, and so of partial sums. Each program then loops over its tiles.
    """
    channel_count = x.shape[-1]
    tile_channels = min(triton.next_power_of_2(channel_count), _MAX_TILE_CHANNELS)
    tile_pixels = tile_elements // tile_channels
    pixel_programs = triton.cdiv(pixel_count, tile_pixels)
    channel_programs = triton.cdiv(channel_count, tile_channels)
    if is_reduction:
        pixel_programs = min(pixel_programs, triton.cdiv(_MAX_REDUCING_PROGRAMS, channel_programs))
    options = {"C": channel_count, "TILE_PIXELS": tile_pixels, "TILE_CHANNELS": tile_channels, "num_warps": _WARP_COUNT}
    return (pixel_programs, channel_programs), options


@triton.jit
def get_tile_channel_indices(C: tl.constexpr, TILE_CHANNELS: tl.constexpr) -> tl.tuple:
    """Return this program's channel indices [1, TILE_CHANNELS], and the mask of those below C."""
    c = tl.program_id(1) * TILE_CHANNELS + tl.arange(0, TILE_CHANNELS)[None, :]
    return c, c < C


@triton.jit
def store_partial_sum(
    sums: tl.tensor, row: tl.constexpr, ROWS: tl.constexpr, tile: tl.tensor, c: tl.tensor, C: tl.constexpr
) -> None:
    """Sum `tile` [TILE_PIXELS, TILE_CHANNELS] over its pixels, into `sums[program, row, c]` of float32 [P, ROWS, C]."""
    tl.store(sums + (tl.program_id(0).to(tl.int64) * ROWS + row) * C + c, tl.sum(tile, 0)[None, :], c < C)
