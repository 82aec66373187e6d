"""Sort a stream's chunks by time, and drop the few stale events that a clock reset leaves."""

from collections.abc import Iterator

import numba
import numpy as np
from numba.extending import register_jitable
from numpy import ndarray

from .errors import InvalidFileError
from .stream import CHUNK_EVENTS, Events, EventStream, FileReadDiagnostics, compute_max_outlier_count

CLOCK_JUMP_US = 1_000_000  # a longer step backwards is a clock jump, and not a late event
MIN_CLOCK_JUMP_US = 50_000  # in a short chunk, so is a step of half its duration, if that is at least this long
ISOLATION_FACTOR = 10  # a gap this many times as long as the rest of a recording is not a pause within it


@register_jitable
def compute_min_clock_jump_us(duration_us: int) -> int:
    """Return the step backwards above which the clock has jumped, in events that span `duration_us`."""
    return min(max(duration_us // 2, MIN_CLOCK_JUMP_US), CLOCK_JUMP_US)


def compute_min_isolation_gap_us(duration_us: int) -> int:
    """Return the gap above which a few events do not belong to a recording that spans `duration_us`."""
    return max(CLOCK_JUMP_US, ISOLATION_FACTOR * duration_us)


def _merge_small_chunks(chunks: Iterator[Events]) -> Iterator[Events]:
    """Concatenate a decoder's packets until they hold at least `CHUNK_EVENTS` events. No result is empty."""
    pending = []
    event_count = 0
    for chunk in chunks:
        pending.append(chunk)
        event_count += len(chunk.t)
        if event_count >= CHUNK_EVENTS:
            yield pending[0] if len(pending) == 1 else Events.from_event_chunks(pending)
            pending = []
            event_count = 0
    if event_count:
        yield pending[0] if len(pending) == 1 else Events.from_event_chunks(pending)


@numba.njit(cache=True, nogil=True)
def is_nondecreasing(values: ndarray) -> bool:
    decrease_count = 0
    for i in range(1, len(values)):
        decrease_count += values[i] < values[i - 1]
    return decrease_count == 0


def _build_clock_jump_error(step_us: int) -> InvalidFileError:
    return InvalidFileError(
        f"its clock jumps back by {step_us / 1e6:.2f} s; it is damaged, or is two recordings joined. "
        "Save them as separate files or, if it is one recording, sort it by time"
    )


def _is_sorted_by_non_time_key(events: Events, jump_indices: ndarray) -> bool:
    """Return whether the backward jumps in time at `jump_indices` come from a deliberate order of the rows.

    The known orders are by polarity, by x or y, and that of simulators: the signal, and then a little noise that
    covers the same time.
    """
    if np.array_equal(jump_indices, np.flatnonzero(np.diff(events.p)) + 1):
        return True
    if any(is_nondecreasing(column) and column[0] < column[-1] for column in (events.x, events.y)):
        return True
    noise_t, signal_t = sorted(np.split(events.t, jump_indices[-1:]), key=len)
    overlap_us = min(noise_t.max(), signal_t.max()) - max(noise_t.min(), signal_t.min())
    return bool(len(jump_indices) == 1 and len(noise_t) <= len(signal_t) / 4 and overlap_us > 0.75 * np.ptp(events.t))


def _drop_events_at_clock_jumps(events: Events, from_camera: bool) -> Events:
    """Drop the shorter run of events next to each backward jump of the clock.

    Raises:
        InvalidFileError: if more events are stale than `compute_max_outlier_count` allows.
    """
    t = events.t
    outlier_limit = compute_max_outlier_count(len(t))
    min_jump_us = compute_min_clock_jump_us(int(np.ptp(t)))
    backward_steps_us = t[:-1] - t[1:]
    jump_indices = np.flatnonzero(backward_steps_us > min_jump_us) + 1
    if len(jump_indices) > outlier_limit and from_camera and backward_steps_us.max() > CLOCK_JUMP_US:
        raise _build_clock_jump_error(backward_steps_us.max())
    if not 0 < len(jump_indices) <= outlier_limit:
        return events
    if not from_camera and _is_sorted_by_non_time_key(events, jump_indices):
        return events
    is_stale = np.zeros(len(t), bool)
    for index in jump_indices:
        # On each side of the jump, count the consecutive events that are nearer in time to that side than to the other.
        midpoint_us = t[index] + backward_steps_us[index - 1] // 2
        count_before = np.append(t[:index][::-1][: outlier_limit + 1] > midpoint_us, False).argmin()
        count_after = np.append(t[index:][: outlier_limit + 1] < midpoint_us, False).argmin()
        if count_before <= count_after:
            is_stale[index - count_before : index] = True
        else:
            is_stale[index : index + count_after] = True
    if is_stale.sum() > outlier_limit:
        raise _build_clock_jump_error(backward_steps_us.max())
    # An event within the time range of the others is only misplaced, and sorting corrects that.
    valid_t = t[~is_stale]
    is_in_range = (t >= valid_t.min() - MIN_CLOCK_JUMP_US) & (t <= valid_t.max() + MIN_CLOCK_JUMP_US)
    return events.select_rows(~is_stale | is_in_range)


def _drop_time_outliers_at_edge(events: Events, diagnostics: FileReadDiagnostics, *, at_start: bool) -> Events:
    """Drop the few events at the start, or else the end, of sorted `events` that a long gap separates from the rest."""
    t = events.t
    outlier_limit = compute_max_outlier_count(len(t))
    if t[-1] - t[0] <= CLOCK_JUMP_US or not outlier_limit:
        return events
    min_gap_us = compute_min_isolation_gap_us(int(t[-1 - outlier_limit] - t[outlier_limit]))
    edge_t = t[: outlier_limit + 1] if at_start else t[-1 - outlier_limit :]
    gap_indices = np.flatnonzero(np.diff(edge_t) > min_gap_us)
    if not len(gap_indices):
        return events
    kept = events.select_rows(slice(gap_indices[-1] + 1, None) if at_start else slice(gap_indices[0] - outlier_limit))
    diagnostics.dropped_count += len(t) - len(kept.t)
    return kept


def sort_chunks_by_time(stream: EventStream) -> Iterator[Events]:
    """Yield the stream's events in time order. One chunk is buffered, so that late events can be merged into it."""
    buffered = None
    last_yielded_us = None
    for chunk in _merge_small_chunks(stream.chunks):
        if not is_nondecreasing(chunk.t):
            kept = _drop_events_at_clock_jumps(chunk, stream.from_camera)
            stream.diagnostics.dropped_count += len(chunk.t) - len(kept.t)
            chunk = kept.sort_by_time()
        elif buffered is not None and buffered.t[-1] - chunk.t[0] > CLOCK_JUMP_US:
            raise _build_clock_jump_error(buffered.t[-1] - chunk.t[0])
        if buffered is None:
            buffered = _drop_time_outliers_at_edge(chunk, stream.diagnostics, at_start=True)
            continue
        if last_yielded_us is not None and chunk.t[0] < last_yielded_us:
            raise InvalidFileError(
                f"some events are more than {CHUNK_EVENTS:,} rows out of time order; sort it by time"
            )
        overlap_start = np.searchsorted(buffered.t, chunk.t[0], "right")
        if len(buffered.t) - overlap_start > 8 * CHUNK_EVENTS:
            raise InvalidFileError("its events are far out of time order; sort it by time")
        if overlap_start < len(buffered.t):
            chunk = Events.from_event_chunks([buffered.select_rows(slice(overlap_start, None)), chunk]).sort_by_time()
            buffered = buffered.select_rows(slice(overlap_start))
        if overlap_start:
            last_yielded_us = buffered.t[-1]
            yield buffered
        buffered = chunk
    if buffered is None:
        return
    if last_yielded_us is None:  # The last of several chunks may be too short to compare a gap with.
        buffered = _drop_time_outliers_at_edge(buffered, stream.diagnostics, at_start=False)
    yield buffered
