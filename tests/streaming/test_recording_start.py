"""Faults of the clock among a recording's first events, compared with what `predict` makes of the same file."""

import numpy as np
import pytest

from eventssl import Stream
from tests import factories
from tests.streaming.helpers import collect_rows, predict_windows, shift_timestamps


@pytest.mark.parametrize(
    ("indices", "offset_us", "wait_ms", "outlier_count"),
    [
        ([0], -3000_050_000, 0, 1),
        (range(16), -3000_050_000, 0, 16),
        ([5], -3000_050_000, 0, 1),
        ([0], -40_050_000, 0, 1),  # the recording ends before it has lasted a tenth of the gap
        ([0], -5_050_000, 0, 0),  # a pause
        ([0], 3000_050_000, 0, 1),
        (range(3), 5_000_000, 0, 3),
        ([0], 10_000, 0, 0),
        ([50], -45_000, 50, 0),
    ],
)
def test_rows_match_predict(model, recorded_events, tmp_path, indices, offset_us, wait_ms, outlier_count):
    events = shift_timestamps(recorded_events, 4000 * 10**6)
    events["t"][indices] += offset_us
    np.save(tmp_path / "events.npy", events)
    expected = predict_windows(model, tmp_path / "events.npy", window_ms=100, time_unit="us")
    for split_indices in ((), range(60), range(0, len(events), 29)):
        stream = Stream(model, window_ms=100, wait_ms=wait_ms)
        assert collect_rows(stream, events, split_indices) == expected
        assert (stream.stray_events, stream.clock_resets) == (outlier_count, 0)


def test_stale_first_event_does_not_delay_rows_of_any_recording(model):
    events = shift_timestamps(factories.generate_events(), 10**9)
    events["t"][0] = 0
    stream = Stream(model, window_ms=100)
    for _ in range(2):
        assert (len(stream.push(events)), len(stream.flush())) == (2, 1)


def test_advance_releases_buffered_events(model):
    stream = Stream(model, window_ms=100)
    assert stream.push(factories.generate_events()[:20]) == []
    assert [row["end_s"] for row in stream.advance(200_000)] == [0.1, 0.2]
