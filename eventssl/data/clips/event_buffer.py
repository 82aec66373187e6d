"""A buffer for the events of one clip, in reused memory of 9 bytes an event."""

import numba
import numpy as np
from numpy import ndarray

from ...events.stream import Events

MAX_BUFFERED_EVENTS = 1 << 22  # per clip


@numba.njit(cache=True, nogil=True)
def _copy_events(
    source: tuple[ndarray, ...], first_index: int, step: int, start_us: int, target: tuple[ndarray, ...]
) -> None:
    """Fill the columns `target` with every `step`th event of `source` from `first_index` on, timed from `start_us`."""
    x, y, t, p = source
    target_x, target_y, target_t, target_p = target
    if step == 1:  # a separate loop, so that the compiler vectorises it
        for i in range(len(target_t)):
            target_x[i] = x[i]
            target_y[i] = y[i]
            target_t[i] = t[i] - start_us
            target_p[i] = p[i]
        return
    for i in range(len(target_t)):
        index = np.uint64(first_index + i * step)
        target_x[i] = x[index]
        target_y[i] = y[index]
        target_t[i] = t[index] - start_us
        target_p[i] = p[index]


class EventBuffer:
    """Holds a clip's events. Of a clip beyond `MAX_BUFFERED_EVENTS`, it keeps a uniform sample.

    Its columns are narrower than those of other `Events`, and its times count from the clip's start.
    """

    def __init__(self) -> None:
        self._columns = Events(*(np.empty(0, dtype) for dtype in (np.int16, np.int16, np.uint32, np.int8)))
        self._length = 0
        self._added_count = 0
        self._sampling_step = 1  # an event is kept if its index in the clip is a multiple of this

    def append_events(self, events: Events, start_us: int, length_us: int) -> None:
        """Add events whose times are from `start_us` to `start_us + length_us`."""
        if length_us >> 32 and self._columns.t.dtype != np.int64:
            self._columns = self._columns._replace(t=self._columns.t.astype(np.int64))
        total_count = self._added_count + len(events.t)
        while total_count > MAX_BUFFERED_EVENTS * self._sampling_step:
            self._discard_every_other_event()
        stop = -(-total_count // self._sampling_step)
        if stop > len(self._columns.t):
            self._grow_columns(min(2 * stop, MAX_BUFFERED_EVENTS))
        first_index = -self._added_count % self._sampling_step
        target = tuple(column[self._length : stop] for column in self._columns)
        _copy_events(tuple(events), first_index, self._sampling_step, start_us, target)
        self._length = stop
        self._added_count = total_count

    def flush_events(self) -> Events:
        """Empty the buffer, and return a view of its events that is valid until the next are appended."""
        events = self._columns.select_rows(slice(self._length))
        self._length = self._added_count = 0
        self._sampling_step = 1
        return events

    def _discard_every_other_event(self) -> None:
        kept_count = (self._length + 1) // 2
        for column in self._columns:
            column[:kept_count] = column[: self._length : 2]
        self._length = kept_count
        self._sampling_step *= 2

    def _grow_columns(self, capacity: int) -> None:
        columns = Events(*(np.empty(capacity, column.dtype) for column in self._columns))
        for column, previous_column in zip(columns, self._columns, strict=True):
            column[: self._length] = previous_column[: self._length]
        self._columns = columns
