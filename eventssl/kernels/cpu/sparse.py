"""Convolution of one clip that visits only the non-zero inputs. Most spikes and event counts are zero.

Each non-zero input adds its row of weights to a tile of output channels, which stays in registers. Input channels are
taken in groups of `LANES`, so that a block, the weights of one group and one tile, stays in the cache while all pixels
use it. Meanwhile the next block is prefetched.
"""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from .buffers import allocate_aligned
from .codegen import increment_without_unrolling
from .jit import compile_inline, compile_serial
from .matmul import MAX_ACCUMULATOR_WIDTH
from .simd import LANES, full_like, load_vector, make_vector_loader, prefetch_to_level_2, store_vector
from .simd_compress import append_nonzero_lanes

_MAX_TILE_CHANNELS = 128 if MAX_ACCUMULATOR_WIDTH >= 64 else 64  # eight registers
_SLIDING_TILE_CHANNELS = _MAX_TILE_CHANNELS // 2  # three tiles take twelve registers
_load_sliding_tile = make_vector_loader(_SLIDING_TILE_CHANNELS)


@compile_serial
def _list_nonzero_inputs(x: ndarray, size: int, stride: int, tile_channels: int) -> tuple[ndarray, ndarray, ndarray]:
    """For each channel group and output row, list the non-zero inputs in that row's receptive field.

    A list is ordered by input column, so the inputs of one output pixel are a contiguous range of it.

    Args:
        x: float32 [T, H, W, C].
        size: the kernel's side.

    Returns:
        starts: uint64 [C / LANES, T, output height, W + 1]: the first entry of each input column.
        indices: int32 [entries]: each entry's offset in a block of weights, were its input column the kernel's.
        values: float32 [entries].
    """
    step_count, height, width, channel_count = x.shape
    starts = np.empty((channel_count // LANES, step_count, -(-height // stride), width + 1), np.uint64)
    indices = np.empty(size * x.size + LANES, np.int32)
    values = np.empty(size * x.size + LANES, np.float32)
    count = 0
    for group in range(len(starts)):
        for t in range(step_count):
            for out_row in range(starts.shape[2]):
                top = out_row * stride - size // 2
                for column in range(width):
                    starts[group, t, out_row, column] = count
                    for row in range(max(top, 0), min(top + size, height)):
                        pixel = load_vector(x, (t, row, column, group * LANES))
                        first_index = ((row - top) * LANES * size + column) * tile_channels
                        count = append_nonzero_lanes(pixel, first_index, size * tile_channels, indices, values, count)
                starts[group, t, out_row, width] = count
    return starts, indices, values


@compile_inline
def _prefetch_next_block(weights: ndarray, line: int, line_count: int) -> int:
    """Prefetch `line_count` cache lines of the block that follows `weights`, from `line` on. Return the next line."""
    stop = min(line + line_count, len(weights) // LANES)
    for k in range(line, stop):
        prefetch_to_level_2(weights, (len(weights) + k * LANES,))
    return stop


@compile_inline
def _count_prefetches_per_pixel(weights: ndarray, y: ndarray) -> int:
    return -(-len(weights) // (LANES * len(y) * y.shape[1] * y.shape[2]))


def _make_group_convolver(tile_channels: int) -> Any:
    load_tile = make_vector_loader(tile_channels)

    @compile_inline
    def convolve_group(
        nonzero_inputs: Any, weights: ndarray, accumulate: bool, y: ndarray, c: int, size: int, stride: int
    ) -> None:
        """Write one input group's convolution to `y[..., c : c + tile_channels]` or, with `accumulate`, add it.

        Args:
            nonzero_inputs: `(starts[group], indices, values)`, from `_list_nonzero_inputs`.
            weights: one block, flattened from float32 [kernel row, LANES, kernel column, tile_channels].
            y: float32 [T, output height, output width, out].
        """
        starts, indices, values = nonzero_inputs
        width = starts.shape[2] - 1
        zero = full_like(load_tile(weights, (0,)), 0)
        prefetch_count = _count_prefetches_per_pixel(weights, y)
        prefetch_line = 0 * c  # numba would compile `_prefetch_next_block` again for a literal 0
        for t in range(len(y)):
            for row in range(y.shape[1]):
                for column in range(y.shape[2]):
                    prefetch_line = _prefetch_next_block(weights, prefetch_line, prefetch_count)
                    left = column * stride - size // 2
                    # With an unsigned index, numba emits no check for a negative one.
                    n = starts[t, row, np.uint64(max(left, 0))]
                    stop = starts[t, row, np.uint64(min(left + size, width))]
                    total = load_tile(y, (t, row, column, c)) if accumulate else zero
                    while n < stop:
                        total = total + values[n] * load_tile(weights, (indices[n] - left * tile_channels,))
                        n = increment_without_unrolling(n)
                    store_vector(y, (t, row, column, c), total)

    return convolve_group


_convolve_group_128 = _make_group_convolver(128)
_convolve_group_64 = _make_group_convolver(64)
_convolve_group_32 = _make_group_convolver(32)
_convolve_group_16 = _make_group_convolver(16)


@compile_serial
def _convolve_sparse(nonzero_inputs: Any, weights: ndarray, size: int, stride: int) -> ndarray:
    """Return float32 [T, ceil(H / stride), ceil(W / stride), out], for float32 `weights` [tiles, groups, block]."""
    starts, indices, values = nonzero_inputs
    tile_channels = weights.shape[2] // (size * size * LANES)
    y = allocate_aligned((*starts.shape[1:3], -(-(starts.shape[3] - 1) // stride), len(weights) * tile_channels))
    for tile in range(len(weights)):
        for group in range(len(starts)):
            group_inputs = starts[group], indices, values
            arguments = group_inputs, weights[tile, group], group > 0, y, tile * tile_channels, size, stride
            if tile_channels == 128:
                _convolve_group_128(*arguments)
            elif tile_channels == 64:
                _convolve_group_64(*arguments)
            elif tile_channels == 32:
                _convolve_group_32(*arguments)
            else:
                _convolve_group_16(*arguments)
    return y


@compile_inline
def _add_column_entries(
    indices: ndarray,
    values: ndarray,
    n: Any,
    stop: int,
    weights: ndarray,
    column: int,
    left: Any,
    centre: Any,
    right: Any,
    has_left: bool,
    has_right: bool,
) -> tuple[Any, Any, Any]:
    """Add the entries from `n` to `stop`, of one input `column`, to the tiles of its three output pixels."""
    while n < stop:
        index = indices[n] - column * _SLIDING_TILE_CHANNELS
        if has_right:
            right = right + values[n] * _load_sliding_tile(weights, (index,))
        centre = centre + values[n] * _load_sliding_tile(weights, (index + _SLIDING_TILE_CHANNELS,))
        if has_left:
            left = left + values[n] * _load_sliding_tile(weights, (index + 2 * _SLIDING_TILE_CHANNELS,))
        n = increment_without_unrolling(n)
    return left, centre, right


@compile_inline
def _convolve_group_sliding(nonzero_inputs: Any, weights: ndarray, accumulate: bool, y: ndarray, c: int) -> None:
    """As `convolve_group`, for size 3 and stride 1. It visits an entry once, and adds to three adjacent pixels."""
    starts, indices, values = nonzero_inputs
    last_column = y.shape[2] - 1
    zero = full_like(_load_sliding_tile(weights, (0,)), 0)
    prefetch_count = _count_prefetches_per_pixel(weights, y)
    prefetch_line = 0 * c
    for t in range(len(y)):
        for row in range(y.shape[1]):
            left = zero
            centre = _load_sliding_tile(y, (t, row, 0, c)) if accumulate else zero
            for column in range(last_column + 1):
                prefetch_line = _prefetch_next_block(weights, prefetch_line, prefetch_count)
                has_left = column > 0
                has_right = column < last_column
                right = _load_sliding_tile(y, (t, row, column + 1, c)) if accumulate and has_right else zero
                start = starts[t, row, np.uint64(column)]
                stop = starts[t, row, np.uint64(column + 1)]
                arguments = indices, values, start, stop, weights, column, left, centre, right
                if has_left and has_right:  # With constant flags, each inlined loop has no branch.
                    left, centre, right = _add_column_entries(*arguments, True, True)
                elif has_left:
                    left, centre, right = _add_column_entries(*arguments, True, False)
                else:
                    left, centre, right = _add_column_entries(*arguments, False, True)
                if has_left:
                    store_vector(y, (t, row, column - 1, c), left)
                left = centre
                centre = right
            store_vector(y, (t, row, last_column, c), left)


@compile_serial
def _convolve_sparse_3x3(nonzero_inputs: Any, weights: ndarray) -> ndarray:
    """As `_convolve_sparse`, for size 3 and stride 1. Its blocks are half as large, and so fit in the first cache."""
    starts, indices, values = nonzero_inputs
    y = allocate_aligned((*starts.shape[1:3], starts.shape[3] - 1, len(weights) * _SLIDING_TILE_CHANNELS))
    for tile in range(len(weights)):
        for group in range(len(starts)):
            group_inputs = starts[group], indices, values
            _convolve_group_sliding(group_inputs, weights[tile, group], group > 0, y, tile * _SLIDING_TILE_CHANNELS)
    return y


def pad_channels(array: ndarray) -> ndarray:
    """Return float32 `array` as a contiguous array, with its last axis zero-padded to a multiple of `LANES`."""
    padding = -array.shape[-1] % LANES
    if not padding:
        return np.ascontiguousarray(array)
    padded = np.zeros((*array.shape[:-1], array.shape[-1] + padding), np.float32)
    padded[..., :-padding] = array
    return padded


class SparseConv:
    """A convolution with float32 `weight` [out, in, size, size], padded by `size // 2` as `Conv` is."""

    def __init__(self, weight: ndarray, stride: int = 1) -> None:
        self._size = weight.shape[2]
        self._stride = stride
        taps = pad_channels(pad_channels(weight.transpose(3, 2, 0, 1)).swapaxes(2, 3))  # [column, row, in, out]
        self._is_sliding = (self._size, stride) == (3, 1) and taps.shape[3] % _SLIDING_TILE_CHANNELS == 0
        self._tile_channels = math.gcd(
            taps.shape[3], _SLIDING_TILE_CHANNELS if self._is_sliding else _MAX_TILE_CHANNELS
        )
        tile_count = taps.shape[3] // self._tile_channels
        blocks = taps.reshape(*taps.shape[:2], -1, LANES, tile_count, self._tile_channels).transpose(4, 2, 1, 3, 0, 5)
        self._weights = allocate_aligned((*blocks.shape[:2], blocks[0, 0].size))
        self._weights[:] = blocks.reshape(self._weights.shape)

    def __call__(self, x: ndarray) -> ndarray:
        """Map float32 [T, H, W, in] to [T, H / stride, W / stride, out]. Both have `pad_channels` applied."""
        assert x.shape[3] == self._weights.shape[1] * LANES
        nonzero_inputs = _list_nonzero_inputs(x, self._size, self._stride, self._tile_channels)
        if self._is_sliding:
            return _convolve_sparse_3x3(nonzero_inputs, self._weights)
        return _convolve_sparse(nonzero_inputs, self._weights, self._size, self._stride)
