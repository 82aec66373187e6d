"""Counts events into time bins at the encoder's input size. Every event is counted exactly once."""

from typing import Any

import numba
import numpy as np
from numpy import ndarray

from ...events.stream import Events, Size
from ..discovery.statistics import hash_event
from ..framing import Framing
from .subject import NO_SUBJECT, Box

_BLOCK_EVENT_COUNT = 2048  # events that pass through the kernel's loops together; they fit in the CPU's first cache
NO_EXCLUDED_EVENTS = np.empty(0, np.bool_)


@numba.njit(cache=True, nogil=True)
def _compute_bin_start(bin_index: int, total: int, steps: int, bins_per_step: int) -> int:
    """Return the time or event index at which a bin starts, in a clip of `total` microseconds or events.

    As in spikingjelly, each step is `total // steps` long and the last one takes the remainder.
    """
    step_length = total // steps
    if bin_index >= steps * bins_per_step:
        return 1 << 62
    if step_length:
        return -(-bin_index * step_length // bins_per_step)
    return -(-bin_index * (total + 1) // (steps * bins_per_step))


@numba.njit(cache=True, nogil=True)
def _compute_cell_offsets(
    x: ndarray, y: ndarray, t: ndarray, p: ndarray, start_us: int, geometry: tuple[int, ...], offsets: ndarray
) -> None:
    """Set `offsets` [events] to twice the index of each event's cell within its bin, plus 1 if it is in the region.

    `geometry` is the frame's width and height, and then the region that the frame shows. An event outside the region
    gets the nearest cell. The loops have no branches, and values are cast to 32 bits, so that they vectorise well.
    """
    width, height, left, top, region_width, region_height = geometry
    # A hash gives each event a sub-pixel position. That distributes a pixel's events among the cells that the pixel
    # overlaps, so resizing leaves no stripes or holes.
    for i in range(len(t)):
        h = hash_event(x[i] - left, y[i] - top, t[i] - start_us)
        offsets[i] = np.int32(h & np.uint64(255)) | np.int32(h >> np.uint64(56)) << 8
    x_scale = width / region_width / 512
    y_scale = height / region_height / 512
    for i in range(len(t)):
        region_x = np.int32(x[i] - left)
        region_y = np.int32(y[i] - top)
        clamped_x = min(max(region_x, np.int32(0)), np.int32(region_width - 1))
        clamped_y = min(max(region_y, np.int32(0)), np.int32(region_height - 1))
        column = np.int32(np.int32(512 * clamped_x + 2 * (offsets[i] & 255) + 1) * x_scale)
        row = np.int32(np.int32(512 * clamped_y + 2 * (offsets[i] >> 8) + 1) * y_scale)
        is_inside = (clamped_x == region_x) & (clamped_y == region_y)
        offsets[i] = 2 * ((p[i] * height + row) * width + column) + is_inside


@numba.njit(cache=True, nogil=True)
def _accumulate_event_counts(
    x: ndarray,
    y: ndarray,
    t: ndarray,
    p: ndarray,
    is_excluded: ndarray,
    binning: tuple[int, ...],
    geometry: tuple[int, ...],
    counts: ndarray,
    nonzero_cells: ndarray,
    nonzero_count: int,
) -> tuple[int, int]:
    """Add events to `counts` [cells], and append newly non-zero cells to `nonzero_cells`.

    In `binning`, `first_index` is the index of the first event within its clip, or -1 to bin by time. `geometry` is as
    for `_compute_cell_offsets`.

    Returns:
        The new `nonzero_count`, and the number of events that were counted.
    """
    start_us, total, first_index, steps, bins_per_step = binning
    block_offsets = np.empty(_BLOCK_EVENT_COUNT, np.int32)
    start = event_count = 0
    for bin_index in range(steps * bins_per_step):
        bin_stop = _compute_bin_start(bin_index + 1, total, steps, bins_per_step)
        first_cell = bin_index * 2 * geometry[0] * geometry[1]
        while start < len(t) and (t[start] - start_us if first_index < 0 else first_index + start) < bin_stop:
            stop = min(start + _BLOCK_EVENT_COUNT, len(t))
            if first_index >= 0:
                stop = min(stop, bin_stop - first_index)
            elif t[stop - 1] - start_us >= bin_stop:
                stop = start + 1
                while t[stop] - start_us < bin_stop:
                    stop += 1
            offsets = block_offsets[: stop - start]
            _compute_cell_offsets(
                x[start:stop], y[start:stop], t[start:stop], p[start:stop], start_us, geometry, offsets
            )
            for i, is_event_excluded in enumerate(is_excluded[start:stop]):
                offsets[i] &= ~np.int32(is_event_excluded)
            for offset in offsets:
                cell = np.uint64(first_cell + (offset >> 1))  # unsigned, to skip the negative-index check
                increment = offset & 1
                nonzero_cells[np.uint64(nonzero_count)] = cell
                nonzero_count += increment & (counts[cell] == 0)
                counts[cell] += increment
                event_count += increment
            start = stop
    return nonzero_count, event_count


@numba.njit(cache=True, nogil=True)
def _encode_sparse_counts(counts: ndarray, nonzero_cells: ndarray, event_count: int, count_bits: int) -> ndarray:
    """Return `counts` as sparse int32 entries (see `Framing.count_field_bit_width`), and zero it."""
    entries = np.empty(len(nonzero_cells) + (event_count >> count_bits), np.int32)
    entry_count = 0
    for cell in nonzero_cells:
        remaining: Any = np.int64(counts[cell])
        counts[cell] = 0
        while remaining:  # a count that overflows `count_field_bit_width` takes several entries
            count = min(remaining, 1 << count_bits)
            entries[entry_count] = cell << count_bits | count - 1
            entry_count += 1
            remaining -= count
    return entries[:entry_count]


@numba.njit(cache=True, nogil=True)
def _flush_as_float32(counts: ndarray) -> ndarray:
    """Return a float32 copy of `counts`, and zero it."""
    values = np.empty(len(counts), np.float32)
    for i in range(len(counts)):
        values[i] = counts[i]
        counts[i] = 0
    return values


class EventCounter:
    """Accumulates the counts of one clip at a time from events in time order. Flushing resets it for the next clip."""

    def __init__(self, framing: Framing) -> None:
        self._bin_layout = framing.steps, framing.bins_per_step
        self._frame_size = framing.size
        self._bins_by_count = framing.by == "count"
        self._count_bits = framing.count_field_bit_width
        self._counts = np.zeros(framing.clip_cell_count, np.uint32)
        self._nonzero_cells = np.empty(framing.clip_cell_count + 1, np.int32)
        self._nonzero_count = self.event_count = 0

    def add_events(self, events: Events, canvas_size: Size, start_us: int, length_us: int, total_count: int) -> None:
        """Add the next events of a clip.

        Args:
            events: they must all lie within `canvas_size`.
            canvas_size: the width and height that are scaled to the frame's size.
            start_us: the clip's start, on the clock of `events`.
            length_us: the duration that is divided into bins, when binning by time.
            total_count: the number of events in the whole clip, when binning by count.
        """
        extent = (total_count, self.event_count) if self._bins_by_count else (length_us, -1)
        self._count_region_events(events, Box(0, 0, *canvas_size), NO_EXCLUDED_EVENTS, start_us, *extent)

    def _count_region_events(
        self, events: Events, region: Box, is_excluded: ndarray, start_us: int, total: int, first_index: int = -1
    ) -> None:
        """Count the `events` in `region`, other than those that `is_excluded` [events] or [0] marks.

        `total` is the clip's duration or, given the `first_index` of the events within the clip, its event count.
        """
        binning = start_us, total, first_index, *self._bin_layout
        geometry = *self._frame_size, *region
        self._nonzero_count, added_count = _accumulate_event_counts(
            *events, is_excluded, binning, geometry, self._counts, self._nonzero_cells, self._nonzero_count
        )
        self.event_count += added_count

    def finish_clip(self) -> Box:
        """Complete the counts, and return the subject's box on the canvas. Call it once, before flushing."""
        return NO_SUBJECT

    def flush_dense_counts(self) -> ndarray:
        """Return the clip as dense float32 counts [cells]."""
        self._nonzero_count = self.event_count = 0
        return _flush_as_float32(self._counts)

    def flush_sparse_counts(self) -> ndarray:
        """Return the clip as sparse int32 cache entries."""
        nonzero_cells = self._nonzero_cells[: self._nonzero_count]
        entries = _encode_sparse_counts(self._counts, nonzero_cells, self.event_count, self._count_bits)
        self._nonzero_count = self.event_count = 0
        return entries
