"""The choice of a recording's first event, from which its windows are counted. It follows `events/order.py`."""

import numpy as np
from numpy import ndarray

from ..events.order import CLOCK_JUMP_US, ISOLATION_FACTOR, MIN_CLOCK_JUMP_US
from ..events.stream import CHUNK_EVENTS, Events

MAX_OUTLIER_EVENT_COUNT = 16  # more consecutive events with a wrong time mean that the camera's clock has jumped
_HEAD_EVENT_COUNT = 2 * MAX_OUTLIER_EVENT_COUNT + 1  # the first events, of which most are not stray
_MAX_START_PAUSE_US = 60_000_000  # no recording is waited for to show that a longer gap at its start is a pause


class RecordingStartFilter:
    """Buffers a recording's first events until it can drop the stray ones and put the earliest first.

    A few events that a long gap separates from the rest are stray unless the rest lasts 1/`ISOLATION_FACTOR` of that
    gap, so they delay the first rows by at most that long.

    Args:
        first_row_us: the time from the first event until the first window is complete.
        wait_us: how late an event may arrive.
    """

    def __init__(self, first_row_us: int, wait_us: int) -> None:
        self.stray_event_count = 0
        self._first_row_us = first_row_us
        self._wait_us = wait_us
        self.reset_state()

    def reset_state(self) -> None:
        """Expect the start of a new recording."""
        self._is_released = False
        self._buffer: list[Events] = []
        self._buffered_count = 0
        self._is_head_inspected = False
        # The next four are set when the head is inspected.
        self._early_count = 0  # the buffer begins with this many events that precede a long gap
        self._start_us = 0  # of the first event after that gap
        self._keep_early_us = 0  # the early events are kept if the recording lasts until this time
        self._release_us = 0

    def filter_events(self, events: Events) -> list[Events]:
        """Return the blocks of events that can be counted now."""
        if self._is_released or not len(events.t):
            return [events]
        if not self._buffer and not self._wait_us and _is_regular_head(events.t):
            self._is_released = True
            return [events]
        if not self._is_head_inspected:
            events = Events.from_event_chunks([*self._buffer, events])
            self._buffer = [events]
            head_count = self._find_head_length(events.t)
            if not head_count:
                return []
            self._inspect_head(events.select_rows(slice(head_count)))
            events = events.select_rows(slice(head_count, None))
            if self._buffer[0].t[-1] >= self._release_us:
                return [*self.release_events(), events]
        capacity = CHUNK_EVENTS - self._buffered_count
        release_indices = np.flatnonzero(events.t[:capacity] >= self._release_us)
        count = int(release_indices[0]) + 1 if len(release_indices) else min(capacity, len(events.t))
        self._buffer.append(Events.from_event_chunks([events.select_rows(slice(count))]))
        self._buffered_count += count
        if not len(release_indices) and count < capacity:
            return []
        return [*self.release_events(), events.select_rows(slice(count, None))]

    def release_events(self, clock_us: int | None = None) -> list[Events]:
        """Stop buffering, and return the events that are kept. `clock_us` is the camera's time, if it is known."""
        if not self._buffer:
            return []
        if not self._is_head_inspected:
            self._inspect_head(self._buffer[0])
        events = Events.from_event_chunks(self._buffer)
        self._buffer = []
        self._is_released = True
        if self._early_count and (events.t[-1] if clock_us is None else clock_us) >= self._keep_early_us:
            return [events]
        self.stray_event_count += self._early_count
        events = events.select_rows(slice(self._early_count, None))
        candidates = np.flatnonzero(events.t >= self._start_us - self._wait_us)
        first_index = candidates[events.t[candidates].argmin()]
        return [events.select_rows(np.r_[first_index, :first_index, first_index + 1 : len(events.t)])]

    def _find_head_length(self, t: ndarray) -> int:
        """Return how many of the first events to inspect, or 0 if more are needed. They never delay a row."""
        run_start_us = int(t[0])
        previous_us = run_start_us
        for count, t_us in enumerate(t[:_HEAD_EVENT_COUNT].tolist(), 1):
            if not -MIN_CLOCK_JUMP_US <= t_us - previous_us <= CLOCK_JUMP_US:
                run_start_us = t_us
            if count == _HEAD_EVENT_COUNT or t_us - run_start_us >= self._first_row_us:
                return count
            previous_us = t_us
        return 0

    def _inspect_head(self, head: Events) -> None:
        """Drop the events of `head` that are far ahead of their successors, sort it, and find a gap after its start."""
        jump_indices = np.flatnonzero(np.diff(head.t[: len(head.t) // 2 + 1]) < -MIN_CLOCK_JUMP_US) + 1
        if len(jump_indices):
            is_ahead = head.t > head.t[jump_indices[-1] :].max() + MIN_CLOCK_JUMP_US
            self.stray_event_count += int(is_ahead.sum())
            head = head.select_rows(~is_ahead)
        head = head.sort_by_time()
        gaps_us = np.diff(head.t[: len(head.t) // 2 + 1])
        if gaps_us.max(initial=0) > CLOCK_JUMP_US:
            self._early_count = int(np.flatnonzero(gaps_us >= max(CLOCK_JUMP_US, gaps_us.max() // 2))[-1]) + 1
        gap_us = int(gaps_us[self._early_count - 1]) if self._early_count else 0
        self._start_us = int(head.t[self._early_count])
        self._keep_early_us = self._start_us + gap_us // ISOLATION_FACTOR
        self._release_us = self._start_us + self._wait_us
        if gap_us <= _MAX_START_PAUSE_US:
            self._release_us = max(self._release_us, self._keep_early_us)
        self._buffer = [head]
        self._buffered_count = len(head.t)
        self._is_head_inspected = True


def _is_regular_head(t: ndarray) -> bool:
    """Return whether `t` begins with a complete head that is sorted and has no long gap."""
    head = t[:_HEAD_EVENT_COUNT].tolist()
    return len(head) == _HEAD_EVENT_COUNT and head == sorted(head) and head[-1] - head[0] <= CLOCK_JUMP_US
