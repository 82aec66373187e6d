"""The two ends of the path for one clip: the scaling of its counts, and the readout of its last map."""

import numpy as np
from numpy import ndarray

from .buffers import allocate_aligned
from .jit import compile_serial
from .simd import LANES, load_vector, store_vector
from .simd_compress import append_nonzero_lanes


@compile_serial
def list_nonzero_counts(planes: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """Return `(starts, pixels, counts)` for float32 `planes` [P, pixels], whose rows are padded by `pad_channels`.

    The non-zero elements of plane k are the entries from `starts[k]` to `starts[k + 1]` of the other two.
    """
    starts = np.empty(len(planes) + 1, np.int64)
    pixels = np.empty(planes.size + LANES, np.int32)
    counts = np.empty(planes.size + LANES, np.float32)
    entry_count = 0
    for plane in range(len(planes)):
        starts[plane] = entry_count
        for pixel in range(0, planes.shape[1], LANES):
            entry_count = append_nonzero_lanes(
                load_vector(planes, (plane, pixel)), pixel, 1, pixels, counts, entry_count
            )
    starts[len(planes)] = entry_count
    return starts, pixels[:entry_count], counts[:entry_count]


@compile_serial
def scale_by_active_mean_in_place(
    starts: ndarray, counts: ndarray, group_planes: int, plane_size: int, constants: tuple[float, ...]
) -> None:
    """Compute `models.readout`'s scaling on the entries from `list_nonzero_counts`.

    Args:
        group_planes: the number of consecutive planes that share a mean and a density.
        plane_size: the number of pixels in a plane.
        constants: a `ScalingConstants`, as a plain tuple.
    """
    max_value, min_density, reference_density, density_exponent = constants
    element_count = group_planes * plane_size
    for plane in range(0, len(starts) - 1, group_planes):
        group = counts[starts[plane] : starts[plane + group_planes]]
        total = 0.0
        for i in range(len(group)):
            group[i] = np.sqrt(group[i])
        for root in group:
            total += root
        mean = np.float32(total / max(len(group), 1))
        relative_density = (len(group) + min_density * element_count) / (reference_density * element_count)
        gain = np.float32(relative_density**-density_exponent)
        for i in range(len(group)):
            group[i] = min(group[i] / mean, np.float32(max_value)) * gain


@compile_serial
def scatter_planes_to_channels(
    starts: ndarray, pixels: ndarray, values: ndarray, channel_count: int, height: int, width: int
) -> ndarray:
    """Return the listed planes as float32 [P / channel_count, height, width, padded `channel_count`]."""
    step_count = (len(starts) - 1) // channel_count
    padded_channel_count = channel_count + -channel_count % LANES
    x = allocate_aligned((step_count, height * width, padded_channel_count))
    x.fill(0)
    for step in range(step_count):
        for channel in range(channel_count):
            plane = step * channel_count + channel
            for n in range(np.uint64(starts[plane]), np.uint64(starts[plane + 1])):
                x[step, np.uint32(pixels[n]), channel] = values[n]
    return x.reshape((step_count, height, width, padded_channel_count))


@compile_serial
def average_over_steps_and_regions(x: ndarray, channel_count: int, grid: int) -> ndarray:
    """Map float32 [T, H, W, padded C] to [C * grid * grid], over the regions of adaptive average pooling."""
    step_count, height, width, padded_channel_count = x.shape
    means = np.empty((channel_count, grid * grid), np.float32)
    totals = allocate_aligned((padded_channel_count,))
    for region in range(grid * grid):
        region_row, region_column = divmod(region, grid)
        rows = range(region_row * height // grid, -(-(region_row + 1) * height // grid))
        columns = range(region_column * width // grid, -(-(region_column + 1) * width // grid))
        totals.fill(0)
        for t in range(step_count):
            for row in rows:
                for column in columns:
                    for c in range(0, padded_channel_count, LANES):
                        store_vector(totals, (c,), load_vector(totals, (c,)) + load_vector(x, (t, row, column, c)))
        weight = np.float32(1 / (step_count * len(rows) * len(columns)))
        for c in range(channel_count):
            means[c, region] = totals[c] * weight
    return means.reshape(-1)
