"""Locates a clip's subject: the region whose event density is significantly above the sensor's background.

The background is modelled as Poisson noise with one rate over the whole sensor, estimated from the clip itself.
The result therefore depends on the clip's events alone, and is the same in a file and in a stream.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy import ndarray

from ...events.stream import Size
from .pixel_weights import PixelWeights, borrow_zero_counts, clear_pixel_counts, sum_cell_weights, weigh_pixels

_MAX_MAP_SIDE = 2048  # the pixels of a larger sensor are merged, which bounds the memory of the per-pixel counts
_GRID_SIDE = 64  # the number of cells across the searched region
_SMOOTHING_RADIUS = 2  # in cells
_BACKGROUND_BLOCKS = 8  # the number of blocks along each axis of the sensor
_DETECTION_Z = 6.0  # a subject exists if some neighbourhood is this many standard deviations above the background
_EXTENT_Z = 4.0  # neighbourhoods that are this far above it belong to the subject
_SEARCH_SIGMAS = 4.0  # the half side of the next searched region, in standard deviations of the subject
_MAX_REFINEMENTS = 4
_BOX_SIGMAS = 2.2  # the half side of a box. A uniform bar reaches 1.73, and a ring 1.41


class Box(NamedTuple):
    """A rectangle in pixels. `x` and `y` are its top left corner."""

    x: int
    y: int
    width: int
    height: int


NO_SUBJECT = Box(0, 0, 0, 0)


@numba.njit(cache=True, nogil=True)
def _integrate_in_place(table: ndarray) -> None:
    """Turn cell weights that follow a row and a column of zeros into their summed-area table."""
    for row in range(1, table.shape[0]):
        row_sum = 0
        for column in range(1, table.shape[1]):
            row_sum += table[row, column]
            table[row, column] = table[row - 1, column] + row_sum


@numba.njit(cache=True, nogil=True)
def _estimate_cell_background(table: ndarray) -> float:
    """Return the background's mean weight per cell, from the lower quartile of blocks of the summed-area `table`.

    The quartile is right while a subject covers up to about two thirds of the blocks.
    """
    block_height = max(1, (table.shape[0] - 1) // _BACKGROUND_BLOCKS)
    block_width = max(1, (table.shape[1] - 1) // _BACKGROUND_BLOCKS)
    corners = table[::block_height, ::block_width]
    sums = (corners[1:, 1:] - corners[1:, :-1] - corners[:-1, 1:] + corners[:-1, :-1]).ravel()
    quartile = 0
    for value in sums:  # this compiles much faster than np.sort
        if value > quartile and (sums < value).sum() <= len(sums) // 4:
            quartile = value
    poisson_mean = quartile + 0.674 * np.sqrt(quartile) + 0.5
    return poisson_mean / (block_height * block_width)


@numba.njit(cache=True, nogil=True)
def _compute_excess_moments(table: ndarray, cell_background: float) -> tuple[float, float, float, float, bool]:
    """Return the mean x and y and their standard deviations, in cells, and whether a subject is detected.

    Each cell is weighted by the square root of its neighbourhood's significant excess over the background, so that
    faint edges count nearly as much as strong ones.
    """
    row_count = table.shape[0] - 1
    column_count = table.shape[1] - 1
    expected = cell_background * (2 * _SMOOTHING_RADIUS + 1) ** 2
    # The Poisson quantile at z standard deviations is about (sqrt(mean) + z / 2) ** 2.
    extent_threshold = (np.sqrt(expected) + _EXTENT_Z / 2) ** 2
    peak = 0
    total = sum_x = sum_y = sum_xx = sum_yy = 0.0
    for row in range(row_count):
        above = table[max(0, row - _SMOOTHING_RADIUS)]
        below = table[min(row_count, row + _SMOOTHING_RADIUS + 1)]
        for column in range(column_count):
            left = max(0, column - _SMOOTHING_RADIUS)
            right = min(column_count, column + _SMOOTHING_RADIUS + 1)
            count = below[right] - below[left] - above[right] + above[left]
            if count > extent_threshold:
                peak = max(peak, count)
                weight = np.sqrt(count - extent_threshold)
                total += weight
                sum_x += weight * column
                sum_y += weight * row
                sum_xx += weight * column * column
                sum_yy += weight * row * row
    if total == 0:
        return 0.0, 0.0, 0.0, 0.0, False
    mean_x = sum_x / total
    mean_y = sum_y / total
    std_x = np.sqrt(max(sum_xx / total - mean_x**2, 1.0))
    std_y = np.sqrt(max(sum_yy / total - mean_y**2, 1.0))
    return mean_x + 0.5, mean_y + 0.5, std_x, std_y, peak > (np.sqrt(expected) + _DETECTION_Z / 2) ** 2


@numba.njit(cache=True, nogil=True)
def _estimate_subject_moments(weights: PixelWeights) -> tuple[float, float, float, float]:
    """Return the subject's mean x and y and their standard deviations in pixels, or zeros if there is no subject.

    The whole sensor is searched first. The search is then repeated on a finer grid round the subject, so that the
    result does not depend on the subject's size relative to the sensor.
    """
    moments = 0.0, 0.0, 0.0, 0.0
    height = weights.counts.shape[0] - 2
    width = weights.counts.shape[1] - 2
    left = top = 0 * width  # numba would compile `sum_cell_weights` again for a literal 0
    right = width
    bottom = height
    cell_side = -(-max(width, height) // _GRID_SIDE)
    pixel_background = -1.0
    for _ in range(_MAX_REFINEMENTS + 1):
        table = sum_cell_weights(weights, left, top, right, bottom, cell_side)
        _integrate_in_place(table)
        is_first_pass = pixel_background < 0
        if is_first_pass:
            pixel_background = _estimate_cell_background(table) / cell_side**2
        x, y, std_x, std_y, is_detected = _compute_excess_moments(table, pixel_background * cell_side**2)
        if not is_detected:
            break
        moments = left + x * cell_side, top + y * cell_side, std_x * cell_side, std_y * cell_side
        reach = _SEARCH_SIGMAS * max(moments[2], moments[3])
        finer_cell_side = int(np.ceil(2 * reach / _GRID_SIDE))
        if finer_cell_side >= cell_side:
            break
        cell_side = finer_cell_side
        left = max(0, int(moments[0] - reach))
        top = max(0, int(moments[1] - reach))
        right = min(width, int(moments[0] + reach) + 1)
        bottom = min(height, int(moments[1] + reach) + 1)
    return moments


@numba.njit(cache=True, nogil=True)
def _search_events(x: ndarray, y: ndarray, zero_counts: ndarray) -> tuple[tuple[float, float, float, float], ndarray]:
    """Return the subject's moments and the hot pixels' mask. Ctrl-C cannot stop a kernel before it clears."""
    weights, is_hot = weigh_pixels(x, y, zero_counts)
    moments = _estimate_subject_moments(weights)
    clear_pixel_counts(weights)
    return moments, is_hot


def locate_subject(x: ndarray, y: ndarray, canvas_size: Size) -> tuple[Box, ndarray]:
    """Return the subject's box, which may extend beyond the canvas, and a mask of the events of hot pixels.

    The mask is empty if no pixel is hot.

    Args:
        x, y: a clip's coordinates. They must all lie within `canvas_size`; the kernels do not check bounds.
        canvas_size: the width and height of the area that the events come from.
    """
    merged_side = -(-max(canvas_size) // _MAX_MAP_SIDE)
    if merged_side > 1:
        x, y = x // merged_side, y // merged_side
    width, height = (-(-side // merged_side) for side in canvas_size)
    moments, is_hot = _search_events(x, y, borrow_zero_counts(width, height))
    mean_x, mean_y, std_x, std_y = (merged_side * value for value in moments)
    box_width = round(2 * _BOX_SIGMAS * std_x)
    box_height = round(2 * _BOX_SIGMAS * std_y)
    return Box(round(mean_x - box_width / 2), round(mean_y - box_height / 2), box_width, box_height), is_hot
