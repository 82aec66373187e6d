"""Conversion of a stream's timestamps to int64 microseconds, with the readers' check of their unit."""

import numba
import numpy as np
from numpy import ndarray

from ..errors import EventSSLError, Parameter
from ..events.binary import TimestampUnwrapper
from ..events.errors import InvalidFileError
from ..events.order import CLOCK_JUMP_US, ISOLATION_FACTOR
from ..events.stream import CHUNK_EVENTS, Events
from ..events.units import convert_to_microseconds, infer_time_units

_COUNTER_BITS = 32
_MAX_TIMESTAMP_US = 1 << 62
_MIN_SAMPLE_EVENT_COUNT = 128  # fewer events show nothing about the unit
_MIN_SAMPLE_US = 100_000  # a shorter sample may be one burst
_CONCLUSIVE_SAMPLE_US = 20_000_000  # the readers' check finds nanoseconds within this duration
_MAX_RATE_RATIO = 20  # to the training data's event rate. A wrong unit changes the rate by a factor of 1000


@numba.njit(cache=True, nogil=True)
def _is_within_timestamp_range(t: ndarray) -> bool:
    bits = 0
    for i in range(len(t)):
        bits |= t[i] + _MAX_TIMESTAMP_US
    return bits >= 0


class TimestampConverter:
    """Converts the time column of successive chunks, and unwraps it if it is a 32-bit counter.

    Args:
        time_unit: the unit that the user gave, which overrides one that a chunk states.
    """

    def __init__(self, time_unit: str | None) -> None:
        self.time_unit = time_unit  # None while microseconds are only assumed
        self._unwrapper: TimestampUnwrapper | None = None
        self._last_unwrapped_tick = 0
        self._is_first_column = True

    def convert_time_column(self, t: ndarray, stated_unit: str | None) -> ndarray:
        """Return the non-empty column `t` in microseconds. `stated_unit` is what its name or its chunk's type says."""
        self.time_unit = self.time_unit or stated_unit
        if t.dtype.kind not in ("iuf" if self.time_unit else "iu"):
            raise EventSSLError(
                f"t must be integers in microseconds, got {t.dtype}; give another unit with ", Parameter("time_unit")
            )
        if t.dtype.itemsize < 4:
            raise EventSSLError(f"t must have at least {_COUNTER_BITS} bits, got {t.dtype}, which overflows")
        if self._is_first_column and not self.time_unit and infer_time_units(t[:1], t[:1], t[:1]) == ["ns"]:
            self.time_unit = "ns"  # Unix time. That in milliseconds is ambiguous: it is also 20 days in microseconds
        self._is_first_column = False
        if t.dtype.itemsize == 4 and t.dtype.kind != "f":
            self._unwrapper = self._unwrapper or TimestampUnwrapper(_COUNTER_BITS)
            t = self._unwrapper(t)
            self._last_unwrapped_tick = int(t[-1])
        if self.time_unit in (None, "us") and t.dtype.kind != "f":
            t = np.ascontiguousarray(t, np.int64)
            if _is_within_timestamp_range(t):
                return t
        if not np.isfinite(t).all():
            raise EventSSLError("t must be finite, got NaN or infinity")
        try:
            return convert_to_microseconds(t, self.time_unit or "us")
        except InvalidFileError as error:
            raise EventSSLError("the chunk is invalid: ", error) from error

    def unwrap_clock_us(self, t_us: int) -> int:
        """Return a reading `t_us` of the camera's clock as an unwrapped time near the last event's."""
        if not self._unwrapper or self.time_unit not in (None, "us"):
            return t_us
        period_us = 1 << _COUNTER_BITS
        earliest_us = self._last_unwrapped_tick - period_us // 4
        return earliest_us + (t_us - earliest_us) % period_us


def _remove_pauses(t: ndarray) -> ndarray:
    """Return the timestamps in order and from 0, without the few gaps that are far longer than the others."""
    gaps = np.diff(np.sort(t), prepend=t.min())
    if gaps.max() > CLOCK_JUMP_US:
        typical_gap = np.quantile(gaps[gaps > 0], 0.9, method="lower")
        gaps[gaps > max(CLOCK_JUMP_US, ISOLATION_FACTOR * typical_gap)] = 0
    return gaps.cumsum()


class TimeUnitVerifier:
    """Verifies that a stream's first events are in microseconds, as the readers do for a table that states no unit.

    It checks them whenever their number doubles, so the outcome does not depend on the chunking. Timestamps that the
    readers would ask about are accepted if they give about the event rate of the training data.

    Args:
        training_events_per_us: that rate, if the model records it.
    """

    def __init__(self, training_events_per_us: float | None) -> None:
        self.is_verified = False
        self._training_events_per_us = training_events_per_us
        self._sample: list[Events] = []
        self._event_count = 0
        self._checkpoint_event_count = _MIN_SAMPLE_EVENT_COUNT

    def add_events(self, events: Events) -> None:
        self._sample.append(Events.from_event_chunks([events]))  # a copy, since a driver may reuse its buffer
        self._event_count += len(events.t)
        while not self.is_verified and self._event_count >= self._checkpoint_event_count:
            self._check_sample(self._checkpoint_event_count, is_final=self._checkpoint_event_count >= CHUNK_EVENTS)
            self._checkpoint_event_count *= 2

    def finish_recording(self) -> None:
        if not self.is_verified and self._event_count >= _MIN_SAMPLE_EVENT_COUNT:
            self._check_sample(self._event_count, is_final=True)
        self._sample.clear()
        self._event_count = 0

    def _check_sample(self, event_count: int, is_final: bool) -> None:
        """Accept or reject the unit, if the first `event_count` events are conclusive or `is_final`."""
        self._sample = [Events.from_event_chunks(self._sample)]
        sample = self._sample[0].select_rows(slice(event_count))
        if not is_final and np.ptp(sample.t) < _MIN_SAMPLE_US:
            return
        t = _remove_pauses(sample.t)
        duration_us = int(t[-1])
        if not is_final and duration_us < _MIN_SAMPLE_US:
            return
        expected_count = (self._training_events_per_us or 0) * duration_us
        has_training_rate = expected_count / _MAX_RATE_RATIO < event_count < expected_count * _MAX_RATE_RATIO
        units = ["us"] if has_training_rate else infer_time_units(sample.x, sample.y, t)
        if units != ["us"]:
            raise EventSSLError(
                f"the stream's first {event_count:,} events have times from {sample.t.min()} to {sample.t.max()}, "
                f"which could be in {' or '.join(units)}; say which with ",
                Parameter("time_unit"),
            )
        # A short burst in nanoseconds can have the training rate too, but a camera gives those in steps of 1000.
        has_microsecond_steps = bool((t % 1000).any())
        if is_final or duration_us > _CONCLUSIVE_SAMPLE_US or (has_training_rate and has_microsecond_steps):
            self.is_verified = True
            self._sample.clear()
