"""Statistics from one pass over a source's events: their count, their digest, and their extent without outliers."""

from collections.abc import Iterable
from typing import NamedTuple

import numba
import numpy as np
from numpy import ndarray

from ...events.stream import MAX_SIDE, Events, Size, compute_max_outlier_count

# A few events are outliers if they lie beyond an empty gap of this width, in which this many events are expected.
_MIN_GAP_PIXELS = 4
_MIN_GAP_EVENTS = 50
# A sensor's edge is detected if this many files end at the same column or row, and have this many events in it.
_MIN_EDGE_FILES = 3
MIN_EDGE_EVENTS = 16
MIN_BORDER_EVENTS = 2  # a file fills its extent if its last column and its last row each have this many events


class EventStatistics(NamedTuple):
    """The statistics of one source. Tables of them are structured arrays of `STATISTICS_DTYPE`."""

    events: int  # the number of events; 0 for a source that was not read or is unreadable
    on: int  # the number of ON events
    digest: int  # a hash of the events that is independent of their format, order and clock origin
    first_us: int
    length_us: int
    width: int  # the extent of the events, without outliers
    height: int
    full_width: int  # the extent with outliers
    full_height: int
    last_column_count: int  # the number of events in the last column of the extent
    last_row_count: int
    stated_width: int  # the sensor size in the file's header, or 0
    stated_height: int
    dropped_count: int  # the number of events that are outside the sensor, stale or without a timestamp


STATISTICS_DTYPE = np.dtype([(name, np.int64) for name in EventStatistics._fields])


def list_stated_sensor_sizes(statistics: ndarray) -> set[Size]:
    """Return the sensor sizes that the files' headers state."""
    return set(statistics[statistics["stated_width"] > 0][["stated_width", "stated_height"]].tolist())


def select_files_without_sensor_size(statistics: ndarray) -> ndarray:
    """Return the rows of the files that have events and state no sensor size."""
    return statistics[(statistics["stated_width"] == 0) & (statistics["events"] > 0)]


def are_sensor_bounds_reached(statistics: ndarray, min_fraction: float = 0) -> list[bool]:
    """Return, for x and y, whether at least `min_fraction` of the files end abruptly at the same maximum coordinate."""
    min_file_count = max(_MIN_EDGE_FILES, min_fraction * len(statistics))
    has_edge = []
    for side, border_count in (("width", "last_column_count"), ("height", "last_row_count")):
        widest = statistics[statistics[side] == statistics[side].max()]
        has_edge.append(len(widest) >= min_file_count and widest[border_count].sum() >= MIN_EDGE_EVENTS)
    return has_edge


@numba.njit(cache=True, nogil=True)
def hash_event(x: int, y: int, payload: int) -> np.uint64:
    """Return a 64-bit hash of a pixel and `payload`, which holds the event's time."""
    h = np.uint64(x) + (np.uint64(y) << np.uint64(14)) + (np.uint64(payload) << np.uint64(28)) + np.uint64(1)
    h *= np.uint64(0x9E3779B97F4A7C15)
    h = (h ^ h >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return h ^ h >> np.uint64(32)


@numba.njit(cache=True, nogil=True)
def _accumulate_event_chunk_statistics(
    x: ndarray, y: ndarray, t: ndarray, p: ndarray, first_us: int, histograms: ndarray
) -> tuple[int, ...]:
    """Add events to `histograms` [2, MAX_SIDE], and return `(digest, on_count, invalid_count, width, height)`."""
    digest = np.uint64(0)
    on_count = invalid_count = width = height = 0
    for i in range(len(t)):  # a separate loop, so that the compiler vectorises it
        digest += hash_event(x[i], y[i], (t[i] - first_us) * 2 + p[i])
        on_count += p[i]
    for i in range(len(t)):
        if np.uint32(x[i] | y[i]) < MAX_SIDE:
            histograms[0, np.uint32(x[i])] += 1
            histograms[1, np.uint32(y[i])] += 1
            width = max(width, x[i] + 1)
            height = max(height, y[i] + 1)
        else:
            invalid_count += 1
    return np.int64(digest), on_count, invalid_count, width, height  # type: ignore[return-value]


@numba.njit(cache=True, nogil=True)
def _compute_extent_without_outliers(histogram: ndarray, full_extent: int, max_outliers: int) -> tuple[int, int]:
    """Return one axis's extent without outliers, and the event count at its last coordinate. Zero `histogram`."""
    extent = full_extent
    outlier_count = 0
    next_occupied = full_extent - 1
    for position in range(full_extent - 1, -1, -1):
        if histogram[position]:
            gap = next_occupied - position - 1
            if gap >= _MIN_GAP_PIXELS and histogram[max(0, position + 1 - gap) : position + 1].sum() >= _MIN_GAP_EVENTS:
                extent = position + 1
            outlier_count += histogram[position]
            next_occupied = position
            if outlier_count > max_outliers:
                break
    border_count = histogram[max(extent - 1, 0)]
    histogram[:full_extent] = 0
    return max(extent, 1), border_count


class EventStatisticsScanner:
    """Computes the statistics of one source after another. It reuses a buffer, so each thread needs an instance."""

    def __init__(self) -> None:
        self._histograms = np.zeros((2, MAX_SIDE), np.int64)

    def compute_event_statistics(self, chunks: Iterable[Events], stated_size: Size | None) -> EventStatistics | None:
        """Return the statistics of `chunks`, or None if there are none.

        Here `dropped_count` counts only the events whose coordinates are negative or at least `MAX_SIDE`.
        """
        count = on_count = digest = invalid_count = full_width = full_height = first_us = last_us = 0
        try:
            for chunk in chunks:
                first_us = first_us if count else int(chunk.t[0])
                last_us = int(chunk.t[-1])
                chunk_digest, chunk_on, chunk_invalid, width, height = _accumulate_event_chunk_statistics(
                    *chunk, first_us, self._histograms
                )
                count += len(chunk.t)
                on_count += chunk_on
                digest += chunk_digest
                invalid_count += chunk_invalid
                full_width = max(full_width, width)
                full_height = max(full_height, height)
        finally:  # the histograms must be zeroed after a read error too
            width, last_column_count = _compute_extent_without_outliers(
                self._histograms[0], full_width, compute_max_outlier_count(count)
            )
            height, last_row_count = _compute_extent_without_outliers(
                self._histograms[1], full_height, compute_max_outlier_count(count)
            )
        if not count:
            return None
        sizes = width, height, full_width, full_height, last_column_count, last_row_count, *(stated_size or (0, 0))
        return EventStatistics(count, on_count, digest % (1 << 63), first_us, last_us - first_us, *sizes, invalid_count)
