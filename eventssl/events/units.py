"""Infer and convert the unit of a time column. A unit is assumed only if it gives a plausible event rate."""

import numpy as np
from numpy import ndarray

from .errors import InvalidFileError
from .stream import MAX_SIDE

MICROSECONDS_PER_UNIT = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}
# Rates are in events per pixel per second. A dark sensor's noise is about 0.05, and a fast, textured scene about 50.
_MAX_RATE = 100
# (duration_s, rate): the minimum rate of a recording longer than duration_s. A short one may be quieter.
_MIN_RATES = (5, 0.002), (20, 0.02)
_MAX_BACKGROUND_RATE = 5  # in the quietest tenth of the sensor. It is up to 3 in dense real recordings
_MAX_NOISE_DURATION_MS = 3_600_000  # a longer recording of little more than noise is not plausible
_REFRACTORY_INTERVALS = 10, 20, 40  # in ticks
_BASELINE_INTERVAL = 1000  # in ticks
_MIN_DEFICIT_SIGMAS = 3
_MIN_PIXEL_COUNT = 32 * 32
_MAX_RESOLUTION_US = 10_000  # floating-point timestamps that are spaced more widely are rejected
_MAX_SAMPLE_COUNT = 2000


def _estimate_range_without_outliers(values: ndarray) -> float:
    """Estimate max - min without outliers, by extrapolating from the middle 90% of a sample of `values`."""
    sample = np.sort(values[:: len(values) // _MAX_SAMPLE_COUNT + 1]).astype(np.float64)
    trim_count = len(sample) // 20
    return float(sample[-1 - trim_count] - sample[trim_count]) / (1 - 2 * trim_count / len(sample))


def _is_too_quiet(duration_s: float, rate: float) -> bool:
    return any(duration_s > min_duration_s and rate < min_rate for min_duration_s, min_rate in _MIN_RATES)


def _count_close_pairs(sorted_ticks: ndarray, max_interval: int) -> int:
    """Return the number of pairs of `sorted_ticks` that are from 1 to `max_interval` apart."""
    end_indices = np.searchsorted(sorted_ticks, sorted_ticks + max_interval, "right")
    return int((end_indices - np.searchsorted(sorted_ticks, sorted_ticks, "right")).sum())


def _has_refractory_period(x: ndarray, y: ndarray, ticks: ndarray) -> bool:
    """Return whether a pixel fires twice within a few dozen `ticks` significantly less often than at longer lags.

    A pixel's refractory period is tens of microseconds or more, so it shows if the ticks are microseconds.
    """
    offsets = np.rint(ticks - np.median(ticks)).clip(-(2**30), 2**30).astype(np.int64)
    pixels = y.astype(np.int64) * MAX_SIDE + x.astype(np.int64)
    sorted_offsets = np.sort(offsets)
    offsets_by_pixel = np.sort(pixels * 2**32 + offsets)
    baseline_pair_count = max(_count_close_pairs(sorted_offsets, _BASELINE_INTERVAL), 1)
    same_pixel_probability = _count_close_pairs(offsets_by_pixel, _BASELINE_INTERVAL) / baseline_pair_count
    for max_interval in _REFRACTORY_INTERVALS:
        expected_count = same_pixel_probability * _count_close_pairs(sorted_offsets, max_interval)
        deficit = expected_count - _count_close_pairs(offsets_by_pixel, max_interval)
        if deficit > max(_MIN_DEFICIT_SIGMAS * expected_count**0.5, expected_count / 3):
            return True
    return False


def _estimate_background_fraction(x: ndarray, y: ndarray) -> float:
    """Return the event rate in the quietest tenth of the sensor, as a fraction of the mean rate."""
    coordinates = [column.astype(np.float64) for column in (x, y)]
    bounds = [np.percentile(column, (1, 99)) + np.array([-0.5, 0.5]) for column in coordinates]
    counts, _ = np.histogramdd(coordinates, 16, bounds)
    return float(np.percentile(counts, 10) / max(counts.mean(), 1))


def _infer_fractional_units(x: ndarray, y: ndarray, t: ndarray, tick_range: float, rate: float) -> list[str]:
    """Return the units that fractional timestamps could be in. `rate` is the one that seconds give."""
    events_per_tick = len(t) / tick_range
    if (tick_range >= 20 and events_per_tick <= 1000) or _is_too_quiet(tick_range, rate):
        return ["s", "ms", "us"]
    # With only three decimals, they may be the milliseconds of a microsecond clock.
    thousandths = t.astype(np.float64) * 1000
    if (np.abs(thousandths - np.rint(thousandths)) > 0.02).any():
        return ["s"]
    if events_per_tick > 1000:
        return ["s", "ms"] if tick_range >= 20 and rate * 1000 < _MAX_RATE else ["s"]
    return ["s", "ms"] if tick_range > 2 and _has_refractory_period(x, y, thousandths) else ["s"]


def _infer_integer_units(
    x: ndarray, y: ndarray, t: ndarray, tick_range: float, rate: float, total_event_count: int | None
) -> list[str]:
    """Return the units that whole-number timestamps could be in. `rate` is the one that microseconds give."""
    duration_s = tick_range / 1e6
    events_per_tick = len(t) / tick_range
    if _is_too_quiet(duration_s, rate) or (duration_s > 5 and not (np.diff(t) % 1000).any()):
        return ["us", "ns"]
    if events_per_tick <= 1:
        is_too_short = duration_s < 0.002 and len(t) >= 50
        is_too_dense = rate > _MAX_RATE and duration_s < 0.02 and not _has_refractory_period(x, y, t)
        return ["ms", "us"] if is_too_short or is_too_dense else ["us"]
    if rate > _MAX_RATE or duration_s < 0.002:
        return ["ms", "us"]
    # A camera's noise, in milliseconds, has the rate of a busy scene in microseconds. But it covers the whole sensor.
    may_be_noise = (
        total_event_count is not None
        and total_event_count / events_per_tick < _MAX_NOISE_DURATION_MS
        and not _is_too_quiet(duration_s * 1000, rate / 1000)
        and rate * _estimate_background_fraction(x, y) > _MAX_BACKGROUND_RATE
    )
    return ["ms", "us"] if may_be_noise else ["us"]


def infer_time_units(x: ndarray, y: ndarray, t: ndarray, total_event_count: int | None = None) -> list[str]:
    """Return the units that the timestamps `t` could be in. A single result is safe to assume.

    Args:
        x, y, t: the first events of a recording.
        total_event_count: the size of the whole recording, or None for a live stream.
    """
    is_fractional = t.dtype.kind == "f" and bool((t != np.floor(t)).any())
    tick_range = _estimate_range_without_outliers(t)
    # Fractions rule out nanoseconds. Whole numbers rule out seconds, unless float32 has rounded them.
    excluded_unit = "ns" if is_fractional or t.dtype == np.float32 else "s"
    pixel_count = max(_estimate_range_without_outliers(x) * _estimate_range_without_outliers(y), _MIN_PIXEL_COUNT)
    for unit, unit_us in MICROSECONDS_PER_UNIT.items():
        is_unix_time = 1e15 < float(t[len(t) // 2]) * unit_us < 4e15
        if is_unix_time and unit != excluded_unit:
            # The same numbers are a microsecond clock after 12 to 46 days of uptime.
            duration_s = tick_range / 1000
            is_sparse = duration_s > 5 and (
                len(t) < tick_range or _is_too_quiet(duration_s, len(t) / duration_s / pixel_count)
            )
            may_be_uptime = unit == "ms" and not is_fractional and is_sparse
            return ["ms", "us"] if may_be_uptime else [unit]
    if not tick_range:
        return ["s"] if is_fractional else ["us"]
    if is_fractional:
        return _infer_fractional_units(x, y, t, tick_range, len(t) / tick_range / pixel_count)
    return _infer_integer_units(x, y, t, tick_range, len(t) / tick_range * 1e6 / pixel_count, total_event_count)


def convert_to_microseconds(t: ndarray, unit: str) -> ndarray:
    """Convert timestamps in `unit` to whole microseconds: float64 for floating-point `t`, and otherwise int64."""
    unit_us = MICROSECONDS_PER_UNIT[unit]
    if not max(abs(float(t.min())), abs(float(t.max()))) * unit_us < 2**62:
        raise InvalidFileError(f"its times are too large to be in {unit}")
    if t.dtype.kind != "f":
        return t.astype(np.int64) // 1000 if unit == "ns" else t.astype(np.int64) * int(unit_us)
    resolution_us = float(np.spacing(np.abs(t).max())) * unit_us
    if resolution_us > _MAX_RESOLUTION_US:
        raise InvalidFileError(
            f"its {t.dtype} times are rounded to {resolution_us / 1e6:g} s; save them as float64 or whole numbers"
        )
    return np.rint(t.astype(np.float64) * unit_us)
