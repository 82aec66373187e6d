"""Accumulation of arriving events into sliding windows, each of which is emitted as soon as it is complete.

The result depends only on the events' order, never on how they are chunked.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numba
from numpy import ndarray

from ..data.clips.counting import EventCounter
from ..data.clips.cropping import create_event_counter
from ..data.framing import SlidingFraming
from ..data.geometry import SensorGeometry
from ..events.order import CLOCK_JUMP_US, compute_min_clock_jump_us, compute_min_isolation_gap_us
from ..events.stream import Events, Size
from .recording_start import MAX_OUTLIER_EVENT_COUNT

_MAX_PAUSE_WINDOW_COUNT = 10_000  # the windows of a longer pause are emitted as one


class CompletedEventWindow(NamedTuple):
    """A complete window. Times count from the stream's first event."""

    start_us: int
    end_us: int
    event_count: int = 0
    counts: ndarray | None = None  # [T, 2, H, W], if it has events
    is_skipped: bool = False
    box: tuple[int, int, int, int] = (0, 0, 0, 0)  # of its subject, in sensor pixels


@numba.njit(cache=True, nogil=True)
def _scan_until_deadline_or_stale_event(
    t: ndarray, clock_us: int, deadline_us: int, start_us: int, wait_us: int
) -> tuple[int, int, bool]:
    """Scan `t` up to the first event that reaches `deadline_us` or is stale, that is, far behind the clock.

    How far depends on the time since `start_us`, the recording's start, and is more than `wait_us`.

    Returns:
        The number of events before that one, the clock after them, and whether they are sorted and none is behind
        `clock_us`.
    """
    is_sorted = True
    for i in range(len(t)):
        if t[i] >= deadline_us:
            return i, clock_us, is_sorted
        if t[i] >= clock_us:
            clock_us = t[i]
        elif clock_us - t[i] > max(wait_us, compute_min_clock_jump_us(clock_us - start_us)):
            return i, clock_us, is_sorted
        else:
            is_sorted = False
    return len(t), clock_us, is_sorted


def _split_into_first_event_and_rest(events: Events) -> tuple[Events, Events]:
    """Return a copy of the first event, which can outlive the driver's buffer, and a view of the others."""
    return Events.from_event_chunks([events.select_rows(slice(1))]), events.select_rows(slice(1, None))


class WindowAccumulator:
    """Counts events into windows. A window is complete once the camera's clock is `wait_us` past its end."""

    def __init__(self, framing: SlidingFraming, geometry: SensorGeometry, sensor: Size, wait_us: int) -> None:
        self.is_skipping = False  # windows that open while this is set are not counted
        self.late_event_count = 0  # events that missed a window
        self.future_event_count = 0  # the few events far in the future that were dropped
        self.clock_reset_count = 0
        self._framing = framing
        self._geometry = geometry
        self._canvas_size = geometry.get_canvas_size(sensor)
        self._window_us = framing.window_us
        self._stride_us = framing.stride_us
        self._wait_us = wait_us
        self._is_started = False
        # These four are on the camera's clock.
        self._origin_us = 0  # the stream's time 0
        self._clock_us = 0  # the latest time
        self._first_start_us = 0  # of the recording's first window
        self._next_start_us = 0  # of the next window to emit
        self._skip_until_us: int | None = None  # windows that start by this time lack events
        self._open_counters: dict[int, EventCounter | None] = {}  # by window start; None for a skipped window
        self._free_counters: list[EventCounter] = []
        self._stale_events: list[Events] = []  # the latest events, while all of them are far in the past
        self._unconfirmed_events: list[Events] = []  # the first after a pause, until later ones confirm their time

    @property
    def elapsed_us(self) -> int:
        """The camera's time since the stream's first event."""
        return self._clock_us - self._origin_us

    def add_events(self, events: Events) -> Iterator[CompletedEventWindow]:
        """Count `events`, and yield the windows that they complete."""
        while len(events.t):
            if self._unconfirmed_events:
                if self._is_still_unconfirmed(int(events.t[0])):
                    future_event, events = _split_into_first_event_and_rest(events)
                    self._unconfirmed_events.append(future_event)
                    continue
                yield from self._add_unconfirmed_events()
            if not self._is_started:
                self._initialize_recording_clock(int(events.t[0]))
            deadline_us = self._next_start_us + self._window_us + self._wait_us
            count, self._clock_us, is_sorted = _scan_until_deadline_or_stale_event(
                events.t, self._clock_us, deadline_us, self._first_start_us, self._wait_us
            )
            if count:
                self._add_stale_events_as_late()
                scanned = events.select_rows(slice(count))
                self._add_events_to_open_windows(scanned if is_sorted else scanned.sort_by_time())
                events = events.select_rows(slice(count, None))
            elif events.t[0] > max(deadline_us, self._clock_us + self._window_us):
                future_event, events = _split_into_first_event_and_rest(events)
                self._unconfirmed_events.append(future_event)
            elif events.t[0] >= deadline_us:
                yield from self.advance_clock(int(events.t[0]))
            else:
                stale_event, events = _split_into_first_event_and_rest(events)
                self._stale_events.append(stale_event)
                if len(self._stale_events) == MAX_OUTLIER_EVENT_COUNT:
                    events = Events.from_event_chunks([*self._stale_events, events])
                    self._stale_events.clear()
                    self.clock_reset_count += 1
                    yield from self.finish_recording()

    def advance_clock(self, t_us: int) -> Iterator[CompletedEventWindow]:
        """Advance the camera's clock to `t_us`, and yield the windows that this completes."""
        if not self._is_started:
            return
        yield from self._add_unconfirmed_events()
        self._clock_us = max(self._clock_us, t_us)
        last_complete_start_us = self._clock_us - self._wait_us - self._window_us
        while self._next_start_us <= last_complete_start_us:
            start_us = self._next_start_us
            later_window_count = (last_complete_start_us - start_us) // self._stride_us
            if later_window_count >= _MAX_PAUSE_WINDOW_COUNT and not self._open_counters:
                self._next_start_us += later_window_count * self._stride_us
            yield self._close_window(start_us, self._next_start_us + self._window_us)

    def skip_windows_until(self, t_us: int) -> None:
        """Mark the windows that are open, or that start by `t_us`, as skipped."""
        self._skip_until_us = max(t_us, self._clock_us)

    def finish_recording(self) -> Iterator[CompletedEventWindow]:
        """Yield the last windows, as at the end of a file. Later events start a new recording, whose times continue."""
        if not self._is_started:
            return
        if self._unconfirmed_gap_us > compute_min_isolation_gap_us(self._clock_us - self._first_start_us):
            self._drop_unconfirmed_events()
        yield from self._add_unconfirmed_events()
        self._add_stale_events_as_late()
        self._clock_us += 1
        while self._next_start_us in self._framing.get_window_starts(self._first_start_us, self._clock_us):
            yield self._close_window(self._next_start_us, min(self._next_start_us + self._window_us, self._clock_us))
        self._open_counters.clear()
        self._skip_until_us = None
        self._is_started = False

    @property
    def _unconfirmed_gap_us(self) -> int:
        return int(self._unconfirmed_events[0].t[0]) - self._clock_us if self._unconfirmed_events else 0

    def _is_still_unconfirmed(self, next_t_us: int) -> bool:
        """Drop the unconfirmed events if the next one, at `next_t_us`, is nearer to the clock than to them.

        Returns:
            Whether the next event joins them. After a long gap, only many events or a whole window confirm the time.
        """
        gap_us = self._unconfirmed_gap_us
        if next_t_us - self._clock_us < gap_us / 2:
            self._drop_unconfirmed_events()
            return False
        is_window_open = next_t_us - self._clock_us < gap_us + self._window_us
        return gap_us > CLOCK_JUMP_US and is_window_open and len(self._unconfirmed_events) < MAX_OUTLIER_EVENT_COUNT

    def _drop_unconfirmed_events(self) -> None:
        self.future_event_count += len(self._unconfirmed_events)
        self._unconfirmed_events.clear()

    def _add_unconfirmed_events(self) -> Iterator[CompletedEventWindow]:
        while self._unconfirmed_events:
            events = Events.from_event_chunks(self._unconfirmed_events).sort_by_time()
            self._unconfirmed_events.clear()
            yield from self.advance_clock(int(events.t[0]))
            yield from self.add_events(events)

    def _initialize_recording_clock(self, t_us: int) -> None:
        self._origin_us = t_us - self.elapsed_us
        self._clock_us = t_us
        self._first_start_us = t_us
        self._next_start_us = t_us
        self._is_started = True

    def _add_stale_events_as_late(self) -> None:
        if self._stale_events:
            self._add_events_to_open_windows(Events.from_event_chunks(self._stale_events).sort_by_time())
            self._stale_events.clear()

    def _add_events_to_open_windows(self, events: Events) -> None:
        """Add `events` to each open window. They must be sorted, and all before the next window's deadline."""
        closed_until_us = self._first_start_us
        if self._next_start_us > self._first_start_us:
            closed_until_us = self._next_start_us - self._stride_us + self._window_us
        if events.t[0] < closed_until_us:
            self.late_event_count += int(events.t.searchsorted(closed_until_us))
        events = self._geometry.map_to_canvas(events)
        if not len(events.t):
            return
        first_us = int(events.t[0])
        last_us = int(events.t[-1])
        for start_us in range(self._next_start_us, last_us + 1, self._stride_us):
            end_us = start_us + self._window_us
            window_events = events
            if first_us < start_us or last_us >= end_us:
                window_events = events.select_rows(slice(*events.t.searchsorted((start_us, end_us))))
            if not len(window_events.t):
                continue
            if start_us not in self._open_counters:
                self._open_counters[start_us] = None if self.is_skipping else self._acquire_pooled_event_counter()
            counter = self._open_counters[start_us]
            if counter is not None:
                counter.add_events(window_events, self._canvas_size, start_us, self._window_us, 0)

    def _acquire_pooled_event_counter(self) -> EventCounter:
        return self._free_counters.pop() if self._free_counters else create_event_counter(self._framing)

    def _close_window(self, start_us: int, end_us: int) -> CompletedEventWindow:
        self._next_start_us += self._stride_us
        is_skipped = self._skip_until_us is not None and start_us <= self._skip_until_us
        window = CompletedEventWindow(start_us - self._origin_us, end_us - self._origin_us, is_skipped=is_skipped)
        if start_us not in self._open_counters:
            return window
        counter = self._open_counters.pop(start_us)
        if counter is None:
            return window._replace(is_skipped=True)
        self._free_counters.append(counter)
        box = self._geometry.map_box_to_sensor(counter.finish_clip())
        event_count = counter.event_count  # flushing resets it
        return window._replace(
            event_count=event_count, counts=counter.flush_dense_counts().reshape(self._framing.shape), box=box
        )
