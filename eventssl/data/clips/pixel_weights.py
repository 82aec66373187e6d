"""The weight of each pixel in the search for a clip's subject, and the removal of hot pixels.

A pixel's weight is its event count, capped so that no single pixel is significant. A hot pixel has over twice the
events of its eight neighbours together, and weight 0. The time taken grows with the events, not with the sensor.
"""

import threading
from typing import NamedTuple

import numba
import numpy as np
from numpy import ndarray

_HOT_PIXEL_MIN_EVENTS = 10
_MAX_PIXEL_COUNT = 0xFFFF
_HUGE_PAGE_COUNTS = 1 << 22  # numpy requests huge pages for this many, which makes random access faster
_SPARSE_PIXELS_PER_EVENT = 30  # with fewer, scanning every pixel is faster than visiting the events


class PixelWeights(NamedTuple):
    """Dense weights are given by `counts`, and sparse ones by `event_weights`."""

    is_sparse: bool
    counts: ndarray  # uint16 [height + 2, width + 2], with a border of zeros and 0 for a hot pixel
    max_weight: int
    x: ndarray
    y: ndarray
    event_weights: ndarray  # uint8 [events]: 1 or 0, so that a pixel's events sum to its weight
    counted_pixels: ndarray  # if sparse, flat indices that include all of the non-zero `counts`


class _CountMemory(threading.local):
    zeros = np.zeros(0, np.uint16)


_count_memory = _CountMemory()


def borrow_zero_counts(width: int, height: int) -> ndarray:
    """Return this thread's reused zeros [height + 2, width + 2]. `clear_pixel_counts` must restore them after use."""
    size = (height + 2) * (width + 2)
    if len(_count_memory.zeros) < size:
        _count_memory.zeros = np.zeros(max(size, _HUGE_PAGE_COUNTS), np.uint16)
    return _count_memory.zeros[:size].reshape(height + 2, width + 2)


@numba.njit(cache=True, nogil=True)
def _get_bit(bits: ndarray, index: int) -> int:
    return bits[np.uint64(index >> 3)] >> (index & 7) & 1


@numba.njit(cache=True, nogil=True)
def weigh_pixels(x: ndarray, y: ndarray, counts: ndarray) -> tuple[PixelWeights, ndarray]:
    """Count events into the zeros `counts`. Return the weights, and a mask [events] of hot pixels' events, or [0].

    If events are sparse, most pixels have at most one. A bitmap then records a pixel's first event, and `counts`, which
    is too large for the cache, gets only the pixels that have more.
    """
    stride = counts.shape[1]
    pixel_count = (counts.shape[0] - 2) * (stride - 2)
    flat_counts = counts.ravel()
    is_sparse = len(x) * _SPARSE_PIXELS_PER_EVENT < pixel_count
    max_weight = min(2 + 2 * len(x) // pixel_count, _MAX_PIXEL_COUNT)
    active_bits = np.zeros(counts.size // 8 + 1, np.uint8)
    event_weights = np.ones(len(x), np.uint8)
    counted_pixels = np.empty(len(x) if is_sparse else 0, np.int64)
    candidates = np.empty(len(x) // _HOT_PIXEL_MIN_EVENTS, np.int64)
    counted_count = candidate_count = 0
    for i in range(len(x)):
        pixel = (y[i] + 1) * stride + x[i] + 1
        if is_sparse:
            if not _get_bit(active_bits, pixel):
                active_bits[np.uint64(pixel >> 3)] |= 1 << (pixel & 7)
                continue
            counted_pixels[counted_count] = pixel
            counted_count += 1
        count = max(np.int64(flat_counts[np.uint64(pixel)]), np.int64(is_sparse))  # Unsigned indices skip a check.
        flat_counts[np.uint64(pixel)] = min(count + 1, _MAX_PIXEL_COUNT)
        event_weights[i] = count < max_weight
        if count == _HOT_PIXEL_MIN_EVENTS - 1:
            candidates[candidate_count] = pixel
            candidate_count += 1

    hot_pixels = _select_hot_pixels(candidates[:candidate_count], flat_counts, active_bits, stride)
    is_hot = np.empty(len(x) if len(hot_pixels) else 0, np.bool_)
    hot_bits = np.zeros(len(active_bits) if len(hot_pixels) else 0, np.uint8)
    for pixel in hot_pixels:
        flat_counts[pixel] = 0
        hot_bits[pixel >> 3] |= 1 << (pixel & 7)
    for i in range(len(is_hot)):
        is_hot[i] = _get_bit(hot_bits, (y[i] + 1) * stride + x[i] + 1)
        event_weights[i] &= not is_hot[i]
    return PixelWeights(is_sparse, counts, max_weight, x, y, event_weights, counted_pixels[:counted_count]), is_hot


@numba.njit(cache=True, nogil=True)
def _select_hot_pixels(candidates: ndarray, flat_counts: ndarray, active_bits: ndarray, stride: int) -> ndarray:
    """Move the hot pixels among `candidates` to the front, and return them. A pixel whose bit is set has an event."""
    hot_count = 0
    for candidate in candidates:
        neighbour_sum = -np.int64(flat_counts[candidate])
        for row_start in range(candidate - stride - 1, candidate + stride, stride):
            for pixel in range(row_start, row_start + 3):
                neighbour_sum += max(np.int64(flat_counts[np.uint64(pixel)]), np.int64(_get_bit(active_bits, pixel)))
        candidates[hot_count] = candidate
        hot_count += flat_counts[candidate] >= _HOT_PIXEL_MIN_EVENTS + 2 * neighbour_sum
    return candidates[:hot_count]


@numba.njit(cache=True, nogil=True)
def sum_cell_weights(weights: PixelWeights, left: int, top: int, right: int, bottom: int, cell_side: int) -> ndarray:
    """Return the weights [1 + rows, 1 + columns] of a region's square cells, after a row and a column of zeros."""
    sums = np.zeros((1 - (top - bottom) // cell_side, 1 - (left - right) // cell_side), np.int32)
    if weights.is_sparse:
        cell_indices = np.empty(max(right - left, bottom - top), np.uint32)
        for offset in range(len(cell_indices)):
            cell_indices[offset] = offset // cell_side + 1
        for i, weight in enumerate(weights.event_weights):
            offset_x = np.uint64(weights.x[i] - left)  # A negative value wraps round, and so fails the comparison.
            offset_y = np.uint64(weights.y[i] - top)
            if offset_x < np.uint64(right - left) and offset_y < np.uint64(bottom - top):
                sums[cell_indices[offset_y], cell_indices[offset_x]] += weight
        return sums
    max_weight = np.uint16(weights.max_weight)
    column_sums = np.zeros((sums.shape[1] - 1) * cell_side, np.uint32)
    for row in range(1, len(sums)):
        for y in range(top + (row - 1) * cell_side, min(top + row * cell_side, bottom)):
            row_counts = weights.counts[y + 1, left + 1 : right + 1]
            for x in range(len(row_counts)):
                column_sums[x] += min(row_counts[x], max_weight)
        for column in range(1, sums.shape[1]):
            total = 0
            for x in range((column - 1) * cell_side, column * cell_side):
                total += column_sums[np.uint64(x)]
            sums[row, column] = total
        column_sums.fill(0)
    return sums


@numba.njit(cache=True, nogil=True)
def clear_pixel_counts(weights: PixelWeights) -> None:
    if weights.is_sparse:
        flat_counts = weights.counts.ravel()
        for pixel in weights.counted_pixels:
            flat_counts[pixel] = 0
    else:
        weights.counts.fill(0)
