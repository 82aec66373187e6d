"""Choose a convolution's tile size, and divide its work into jobs for the threads."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..jit import compile_inline, get_thread_count
from ..matmul import ACCUMULATOR_ROWS
from .transforms import TILE_SIZES

MAX_PANEL_WIDTH = 64  # channels
MAX_BLOCK_TILES = 168
_WEIGHT_COST_TILES = 20  # transforming the weights takes as long as multiplying this many tiles by them


class WinogradPlan(NamedTuple):
    tile_size: int  # m
    tile_count: int  # over all images
    block_tiles: int  # the number of tiles in a block
    panel_count: int
    panel_width: int  # the number of output channels in a panel
    thread_count: int
    use_int16: bool  # whether the matrix products are in 16-bit integers


def _count_tiles(x: Tensor, tile_size: int) -> int:
    return len(x) * -(-x.shape[1] // tile_size) * -(-x.shape[2] // tile_size)


def build_winograd_plan(x: Tensor, out_channels: int, max_block_tiles: int) -> WinogradPlan:
    """Plan a convolution of `x` [N, H, W, in], with the cheapest tile size and, if possible, a job for each thread."""
    tile_size = min(TILE_SIZES, key=lambda size: (_count_tiles(x, size) + _WEIGHT_COST_TILES) * (size + 2) ** 2)
    tile_count = _count_tiles(x, tile_size)
    panel_width = math.gcd(out_channels, MAX_PANEL_WIDTH)
    panel_count = out_channels // panel_width
    block_count = max(-(-tile_count // max_block_tiles), -(-get_thread_count() // panel_count))
    block_tiles = -(-tile_count // (block_count * ACCUMULATOR_ROWS)) * ACCUMULATOR_ROWS
    thread_count = min(get_thread_count(), -(-tile_count // block_tiles) * panel_count)
    use_int16 = x.dtype == torch.bfloat16
    return WinogradPlan(tile_size, tile_count, block_tiles, panel_count, panel_width, thread_count, use_int16)


@compile_inline
def get_thread_job_range(plan: WinogradPlan, thread: int) -> tuple[int, int]:
    """Return `(start, stop)` of a thread's jobs. Job n is panel `n % panel_count` of block `n // panel_count`."""
    job_count = -(-plan.tile_count // plan.block_tiles) * plan.panel_count
    return job_count * thread // plan.thread_count, job_count * (thread + 1) // plan.thread_count
