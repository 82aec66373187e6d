"""When a stream emits its windows, and how it handles faults of the camera's clock."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eventssl import Stream
from tests import factories
from tests.streaming.helpers import collect_rows, predict_windows, shift_timestamps


def extract_predictions(rows):
    return [(row["idle"], row["probabilities"]) for row in rows]


def test_row_is_emitted_by_first_event_past_its_window_or_by_advance(model):
    stream = Stream(model, window_ms=300)
    events = shift_timestamps(factories.generate_events(kind=0), 5_000_000)
    assert stream.advance(1) == stream.flush() == stream.push(events[:0]) == stream.push(events) == []
    assert stream.advance(5_299_999) == []
    assert [(row["end_s"], row["label"]) for row in stream.advance(5_300_000)] == [(0.3, "across")]
    assert [row["idle"] for row in stream.push(shift_timestamps(events[:2], 900_000))] == [True, True]
    assert [row["end_s"] for row in stream.push(shift_timestamps(events[:1], 1_200_000))] == [1.2]


@pytest.mark.parametrize(
    ("index", "count", "offset_us"), [(100, 1, 900_000), (100, 1, 3600 * 10**6), (100, 16, 5 * 10**6), (2004, 3, 10**9)]
)
def test_few_future_events_are_dropped(model, recorded_events, index, count, offset_us):
    events = np.insert(recorded_events, index, shift_timestamps(recorded_events[100 : 100 + count], offset_us))
    expected = collect_rows(Stream(model, stride_ms=100), recorded_events)
    for split_indices in ((), (100, 101)):
        stream = Stream(model, stride_ms=100)
        assert collect_rows(stream, events, split_indices) == expected
        assert (stream.stray_events, stream.late_events) == (count, 0)


def test_very_long_pause_is_one_row(model):
    events = factories.generate_events(kind=1)
    year_us = 300_000 * 10**8
    rows = collect_rows(Stream(model, window_ms=300), np.concatenate([events, shift_timestamps(events, year_us)]))
    assert [(row["start_s"], row["label"]) for row in rows] == [(0, "upright"), (0.3, None), (year_us / 1e6, "upright")]
    assert rows[1]["end_s"] == rows[2]["start_s"]


@given(seed=st.integers(0, 2**32), chunk_size=st.integers(1, 300))
@settings(max_examples=10)
def test_late_events_count_while_their_window_is_open(model, recording_path, recorded_events, seed, chunk_size):
    options = {"window_ms": 100, "stride_ms": 30}
    delays_us = np.append(0, np.random.default_rng(seed).integers(1, 5000, len(recorded_events) - 1))
    shuffled = recorded_events[np.argsort(recorded_events["t"] + delays_us)]
    split_indices = range(0, len(shuffled), chunk_size)
    waiting_stream = Stream(model, **options, wait_ms=5)
    immediate_stream = Stream(model, **options, wait_ms=0)
    assert collect_rows(waiting_stream, shuffled, split_indices) == predict_windows(model, recording_path, **options)
    assert collect_rows(immediate_stream, shuffled, split_indices) == collect_rows(Stream(model, **options), shuffled)
    clock_us = np.maximum.accumulate(shuffled["t"])
    closed_until_us = np.where(clock_us >= 100_000, (clock_us - 100_000) // 30_000 * 30_000 + 100_000, 0)
    assert waiting_stream.late_events == 0
    assert immediate_stream.late_events == (shuffled["t"] < closed_until_us).sum()


@pytest.mark.parametrize(("chunk_size", "event_count"), [(1, None), (7, None), (10_000, None), (7, 200), (10_000, 900)])
def test_clock_reset_starts_new_recording(model, recorded_events, chunk_size, event_count):
    recorded_events = recorded_events[:event_count]
    single_rows = collect_rows(Stream(model, stride_ms=100), recorded_events)
    stream = Stream(model, stride_ms=100)
    events = np.concatenate([recorded_events, recorded_events])
    rows = collect_rows(stream, events, range(0, len(events), chunk_size))
    assert extract_predictions(rows) == extract_predictions(single_rows) * 2
    assert (stream.clock_resets, stream.late_events) == (1, 0)
    assert rows[len(single_rows)]["start_s"] == single_rows[-1]["end_s"]


@pytest.mark.parametrize("chunk_size", [1, 7, 10_000])
def test_few_stale_events_are_late_and_not_a_clock_reset(model, recorded_events, chunk_size):
    expected = collect_rows(Stream(model, stride_ms=100), recorded_events)
    stream = Stream(model, stride_ms=100)
    events = np.insert(recorded_events, 1900, recorded_events[:9])
    assert collect_rows(stream, events, range(0, len(events), chunk_size)) == expected
    assert (stream.clock_resets, stream.late_events) == (0, 9)
