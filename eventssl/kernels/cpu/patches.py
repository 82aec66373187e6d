"""Convolution as one matrix product with the patches of its input (im2col).

oneDNN's convolutions vectorise along the rows of an image, and are slower than this when the rows are short.
"""

from typing import Any

import torch
from numba import prange
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable

from .buffers import allocate_tensor
from .jit import compile_parallel
from .simd import LANES, full_like, load_vector, store_vector

MAX_OUTPUT_WIDTH = 11  # pixels; oneDNN is faster for wider outputs


@compile_parallel
def _copy_to_patches(x: ndarray, stride: int, patches: ndarray) -> None:
    """Copy each output pixel's zero-padded receptive field.

    Args:
        x: [N, H, W, C], in an activation dtype.
        patches: output, [N, ceil(H / stride), ceil(W / stride), size, size, C], in the dtype of `x`.
    """
    _, height, width, channel_count = x.shape
    _, out_height, out_width, size, _, _ = patches.shape
    for n in prange(len(x)):
        zero = full_like(load_vector(x, (n, 0, 0, 0)), 0)
        for out_row in range(out_height):
            for out_column in range(out_width):
                for i in range(size):
                    for j in range(size):
                        row = out_row * stride + i - size // 2
                        column = out_column * stride + j - size // 2
                        is_inside = 0 <= row < height and 0 <= column < width
                        for c in range(0, channel_count, LANES):
                            value = load_vector(x, (n, row, column, c)) if is_inside else zero
                            store_vector(patches, (n, out_row, out_column, i, j, c), value)


@compile_parallel
def _fold_patches_into_images(patches: ndarray, stride: int, x: ndarray) -> None:
    """Set each pixel of `x` to the sum of its entries in `patches`. This is the adjoint of `_copy_to_patches`."""
    _, height, width, channel_count = x.shape
    _, out_height, out_width, size, _, _ = patches.shape
    for n in prange(len(x)):
        for row in range(height):
            for column in range(width):
                padded_row = row + size // 2
                padded_column = column + size // 2
                out_row_start = max(0, (padded_row - size) // stride + 1)
                out_row_stop = min(out_height, padded_row // stride + 1)
                out_column_start = max(0, (padded_column - size) // stride + 1)
                out_column_stop = min(out_width, padded_column // stride + 1)
                for c in range(0, channel_count, LANES):
                    total = full_like(load_vector(x, (n, 0, 0, 0)), 0)
                    for out_row in range(out_row_start, out_row_stop):
                        for out_column in range(out_column_start, out_column_stop):
                            i = padded_row - out_row * stride
                            j = padded_column - out_column * stride
                            total = total + load_vector(patches, (n, out_row, out_column, i, j, c))
                    store_vector(x, (n, row, column, c), total)


def _extract_patches(x: Tensor, size: int, stride: int) -> Tensor:
    """Map `x` [N, H, W, C] to [N, ceil(H / stride), ceil(W / stride), size, size, C]."""
    if size == stride == 1:
        return x[:, :, :, None, None]
    image_count, height, width, channel_count = x.shape
    shape = image_count, -(-height // stride), -(-width // stride), size, size, channel_count
    patches = allocate_tensor(*shape, dtype=x.dtype)
    _copy_to_patches(x, stride, patches)
    return patches


class Im2colConvolutionFunction(torch.autograd.Function):
    """Convolve `x` [N, H, W, in] with float32 `weight` [out, in, size, size], padded by `size // 2`.

    The result is [N, ceil(H / stride), ceil(W / stride), out], in the dtype of `x`. `out` may be any number.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        filters = weight.permute(0, 2, 3, 1).to(x.dtype, memory_format=torch.contiguous_format)
        ctx.save_for_backward(x, filters)
        ctx.stride = stride
        return _extract_patches(x, filters.shape[1], stride).flatten(3) @ filters.flatten(1).T

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, filters = ctx.saved_tensors
        size = filters.shape[1]
        dy = dy.contiguous()
        dx = dweight = None
        if ctx.needs_input_grad[1]:
            dfilters = dy.flatten(0, 2).T @ _extract_patches(x, size, ctx.stride).flatten(3).flatten(0, 2)
            dfilters = dfilters.view(filters.shape)
            dweight = dfilters.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
        if ctx.needs_input_grad[0]:
            dpatches = dy @ filters.flatten(1)
            if size == ctx.stride == 1:
                dx = dpatches
            else:
                dx = allocate_tensor(*x.shape, dtype=x.dtype)
                _fold_patches_into_images(dpatches.unflatten(3, filters.shape[1:]), ctx.stride, dx)
        return dx, dweight, None
