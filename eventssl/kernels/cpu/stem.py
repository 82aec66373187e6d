"""3x3 convolution of a network's input, which has too few channels for Winograd's algorithm to be faster.

Each output row is one matrix product of that row's patches with the weights. The input gets no gradient.
"""

import numpy as np
from numba import prange
from numpy import ndarray
from numpy.lib.stride_tricks import as_strided
from torch import Tensor

from .buffers import allocate_tensor
from .jit import compile_inline, compile_parallel
from .matmul import multiply_matrices

MAX_CHANNELS = 8


@compile_inline
def _multiply_image_patches(
    x: ndarray, weights: ndarray, y: ndarray, is_backward: bool, window: ndarray, patches: ndarray, in_channels: int
) -> None:
    """Run `_multiply_patches` on one image: `x` [H, W, in], `weights` [9 * in, out] and `y` [H, W, out].

    Args:
        window: scratch, float32 [W + 2, 3, in], whose first and last columns are zero. It holds three input rows
            column by column, so that each pixel's patch is contiguous.
        patches: the overlapping view [W, 9 * in] of `window`.
    """
    height, width, out_channels = y.shape
    for row in range(height):
        for i in range(3):
            is_inside = 0 <= row + i - 1 < height
            for j in range(width):
                for c in range(in_channels):
                    window[j + 1, i, c] = x[row + i - 1, j, c] if is_inside else 0
        if is_backward:
            multiply_matrices(patches.T, y[row], weights, 9 * in_channels, width, out_channels, row > 0)
        else:
            multiply_matrices(patches, weights, y[row], width, 9 * in_channels, out_channels, False)


@compile_parallel
def _multiply_patches(
    x: ndarray, weights: ndarray, y: ndarray, is_backward: bool, channel_tuple: tuple[int, ...]
) -> None:
    """Compute the convolution or, if `is_backward`, each image's contribution to the weights' gradient.

    Args:
        x: float32 [N, H, W, in], with any channel count.
        weights: float32 [1, 9 * in, out], in the order (kernel column, kernel row, input channel). If `is_backward`,
            it is the output, [N, 9 * in, out].
        y: the output [N, H, W, out], in an activation dtype. If `is_backward`, it is the output's gradient.
        channel_tuple: one item for each input channel. A tuple's length is part of its type, so the loops over
            channels are unrolled.
    """
    in_channels = len(channel_tuple)
    for n in prange(len(x)):
        window = np.zeros((x.shape[2] + 2, 3, in_channels), np.float32)
        patches = as_strided(window, (x.shape[2], 9 * in_channels), (window.strides[0], window.itemsize))
        image_weights = weights[np.intp(n) if is_backward else 0]
        _multiply_image_patches(x[n], image_weights, y[n], is_backward, window, patches, in_channels)


def convolve_images(x: Tensor, weight: Tensor) -> Tensor:
    """Convolve `x` [N, H, W, in] with float32 `weight` [out, in, 3, 3], giving [N, H, W, out] in the dtype of `x`."""
    out_channels = len(weight)
    y = allocate_tensor(*x.shape[:3], out_channels, dtype=x.dtype)
    _multiply_patches(x.float(), weight.permute(3, 2, 1, 0).reshape(1, -1, out_channels), y, False, (0,) * x.shape[3])
    return y


def compute_weight_gradient(x: Tensor, dy: Tensor) -> Tensor:
    """Return float32 [out, in, 3, 3] from the input `x` [N, H, W, in] and the output's gradient `dy` [N, H, W, out]."""
    in_channels = x.shape[3]
    image_gradients = allocate_tensor(len(x), 9 * in_channels, dy.shape[-1])
    _multiply_patches(x.float(), image_gradients, dy, True, (0,) * in_channels)
    return image_gradients.sum(0).view(3, 3, in_channels, -1).permute(3, 2, 1, 0)
