"""The event counts of a span's windows, and the selection of those that are not idle."""

import math
from collections import Counter
from itertools import accumulate

import numpy as np
from numpy import ndarray

from ..arrays import select_evenly_spaced_indices
from ..framing import Framing

_MAX_BURST_US = 100_000  # the longest burst of events, as from a flash or a sensor's start-up
_MIN_ACTIVE_EVENTS = 64  # a window with fewer events is noise
WindowHistogram = Counter[int]  # the event count of each window of a span, by window index; 0 without windows


def count_window_events(t: ndarray, framing: Framing) -> dict[int, int]:
    """Return the event count of each non-empty window, given timestamps `t` from the first window's start."""
    stride_us = framing.stride_us
    last_windows = t // stride_us
    last_windows = last_windows[np.flatnonzero(np.diff(last_windows, prepend=-1))]
    windows = np.unique((last_windows[:, None] - np.arange(framing.max_overlapping_windows)).clip(0))
    counts = t.searchsorted(windows * stride_us + framing.window_us) - t.searchsorted(windows * stride_us)
    return dict(zip(windows[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True))


def select_active_windows(
    histogram: WindowHistogram, window_count: int, min_events: float, max_windows: int | None
) -> list[int]:
    """Return the windows below `window_count` with at least `min_events`, subsampled evenly to `max_windows`."""
    active = sorted(window for window, count in histogram.items() if count >= min_events and window < window_count)
    return [active[index] for index in select_evenly_spaced_indices(len(active), max_windows or len(active))]


def compute_typical_window_event_count(histograms: list[WindowHistogram], framing: Framing) -> int:
    """Return the event-weighted median of the windows' event counts, capped so that one burst cannot determine it."""
    counts = sorted(count for histogram in histograms for count in histogram.values())
    half_total = sum(counts) / 2
    median = next((count for count, total in zip(counts, accumulate(counts), strict=True) if total >= half_total), 0)
    without_burst = counts[: -math.ceil(_MAX_BURST_US / framing.stride_us) - framing.max_overlapping_windows]
    return min(median, without_burst[-1]) if without_burst and without_burst[-1] >= _MIN_ACTIVE_EVENTS else median
