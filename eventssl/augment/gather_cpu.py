"""The numba kernel of `SpatialWarp.warp_frames`. It is several times faster than summing and `grid_sample`."""

from typing import Any

import numba
import numpy as np
import torch
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy import ndarray
from torch import Tensor

from .coordinates import compute_source_position

_compute_source_position = numba.njit(inline="always")(compute_source_position)


def sum_and_warp_images(
    images: Tensor, source_indices: Tensor, parameters: Tensor, output_size: tuple[int, int]
) -> Tensor:
    """Sum and warp images on the CPU.

    Args:
        images: [N, H, W], contiguous.
        source_indices: [V, C, n], the images that each output channel sums. Any index but the first may be -1.
        parameters: [V, 15], from `SpatialWarp.build_warp_parameter_table`.
        output_size: the width w and the height h.

    Returns:
        The warped images [V, C, h, w].
    """
    output = np.empty((*source_indices.shape[:2], *output_size[::-1]), images.numpy().dtype)
    _sum_and_warp_images_kernel(images.numpy(), source_indices.numpy(), parameters.numpy(), output)
    return torch.from_numpy(output)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _sum_and_warp_images_kernel(images: ndarray, source_indices: ndarray, parameters: ndarray, output: ndarray) -> None:
    _, height, width = images.shape
    _, channel_count, output_height, output_width = output.shape
    source_area = height * width
    output_area = output_height * output_width
    half_width = np.float32(width / 2)
    half_height = np.float32(height / 2)
    pixels = np.arange(output_area)
    output_x = ((pixels % output_width + 0.5) * (width / output_width) - half_width).astype(np.float32)
    output_y = ((pixels // output_width + 0.5) * (height / output_height) - half_height).astype(np.float32)
    source_pixels = np.empty(output_area, np.uint32)
    image_sum = np.zeros(source_area + 1, images.dtype)  # Erased pixels read the last element, which stays 0.
    for view in np.argsort(source_indices[:, 0, 0]):  # This order keeps a clip in the CPU cache for all its views.
        view_parameters: Any = to_fixed_tuple(parameters[view], 15)  # type: ignore[call-arg]
        for i in range(output_area):
            x, y, is_erased = _compute_source_position(
                output_x[i], output_y[i], view_parameters, half_width, half_height
            )
            column = np.floor(x + half_width)
            row = np.floor(y + half_height)
            is_visible = (column >= 0) & (column < width) & (row >= 0) & (row < height) & (not is_erased)
            source_pixels[i] = np.int32(row) * np.int32(width) + np.int32(column) if is_visible else source_area
        for channel in range(channel_count):
            first_image = images[source_indices[view, channel, 0]].ravel()
            output_image = output[view, channel].ravel()
            for i in range(source_area):  # A sequential copy and a gather from it is faster than a direct gather.
                image_sum[i] = first_image[i]
            for image_index in source_indices[view, channel, 1:]:
                image = images[image_index].ravel()
                for i in range(source_area if image_index >= 0 else 0):
                    image_sum[i] += image[i]
            for i in range(output_area):
                output_image[i] = image_sum[source_pixels[i]]
