"""A stream's rows, compared with those of `predict`, and its lag and memory."""

import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import eventssl
from eventssl import Stream
from eventssl.streaming.predictor import ClipPredictor
from tests import factories
from tests.streaming.helpers import collect_rows, predict_windows, shift_timestamps


@pytest.mark.parametrize(
    ("recording", "sensor"),
    [("digits", "34"), ("dvs.es", "320x240"), ("evt2.raw", "640x480"), ("davis346.aedat4", "346x260")],
)
def test_real_recording_rows_match_predict_for_any_chunking(real_data_directory, model, recording, sensor, tmp_path):
    path = real_data_directory / "formats" / recording
    options = {"window_ms": 40, "stride_ms": 15, "sensor": sensor}
    if recording == "digits":
        path = tmp_path / "digits.dat"
        clip_paths = sorted(real_data_directory.glob("digits8/*/*/*.bin"))[::40][:5]
        factories.write_concatenated_recording(path, [(eventssl.read_events(clip), "") for clip in clip_paths])
    events = eventssl.read_events(path)
    expected = predict_windows(model, path, **options)
    assert len({row["probability"] for row in expected}) > 3

    @settings(max_examples=8)
    @given(st.lists(st.integers(0, len(events)), max_size=60), st.integers(0, len(events)))
    def check_chunking(split_indices, single_events_start):
        split_indices = sorted([*split_indices, *range(single_events_start, single_events_start + 50)])
        assert collect_rows(Stream(model, **options), events, split_indices) == expected

    check_chunking()


@pytest.mark.parametrize(
    "options",
    [
        {"stride_ms": 70},
        {"window_ms": 100},
        {"window_ms": 50, "stride_ms": 130},
        {"window_ms": 5000, "stride_ms": 100},
        {"window_ms": 100, "stride_ms": 25, "roi": (4, 2, 20, 36)},
    ],
)
def test_rows_match_predict_for_any_window_and_stride(model, recording_path, recorded_events, options):
    rows = collect_rows(Stream(model, **options), recorded_events, range(0, len(recorded_events), 37))
    assert rows == predict_windows(model, recording_path, **options)


def test_overlapping_windows_contain_events_of_their_interval(model, recording_path, recorded_events):
    options = {"window_ms": 200, "set": {"framing.find_subject": False}}  # so that a few events end an idle interval
    rows = predict_windows(model, recording_path, stride_ms=150, **options)
    assert [row["start_s"] for row in rows] == pytest.approx(np.arange(15) * 0.15)
    assert [row["idle"] for row in rows[6:10]] == [True, True, True, False]
    disjoint_rows = predict_windows(model, recording_path, **options)
    assert rows[::4] == disjoint_rows[::3]
    assert rows[-1]["end_s"] == (recorded_events["t"][-1] + 1) / 1e6


def test_custom_network_rows_match_predict(two_class_dataset, recording_path, recorded_events):
    network = nn.Sequential(nn.Flatten(), nn.Linear(2 * 2 * 16 * 16, 8))
    run = eventssl.train(two_class_dataset, encoder=network, recipe="debug")["out"]
    model = eventssl.load_encoder(run, network)
    actual = collect_rows(Stream(model, window_ms=300), recorded_events)
    expected = predict_windows(model, recording_path, window_ms=300)
    assert [row["probability"] for row in actual] == pytest.approx([row["probability"] for row in expected], abs=1e-5)


def test_windows_are_skipped_only_with_max_lag_ms(model, monkeypatch):
    now_s = 0.0
    predict_clip = ClipPredictor.predict_clip

    def classify_clip_slowly(self, counts):
        nonlocal now_s
        now_s += 0.03
        return predict_clip(self, counts)

    monkeypatch.setattr(ClipPredictor, "predict_clip", classify_clip_slowly)
    monkeypatch.setattr(time, "perf_counter", lambda: now_s)
    events = factories.generate_events(20_000, length_us=2_000_000)
    unlimited_stream = Stream(model, window_ms=40, stride_ms=10)
    limited_stream = Stream(model, window_ms=40, stride_ms=10, max_lag_ms=50)
    unlimited_rows = collect_rows(unlimited_stream, events, range(0, 20_000, 50))
    limited_rows = collect_rows(limited_stream, events, range(0, 20_000, 50))
    assert unlimited_stream.lag_ms > 3900
    assert limited_stream.lag_ms < 200
    for row, unlimited_row in zip(limited_rows, unlimited_rows, strict=True):
        assert row == unlimited_row or (row["label"], row["idle"]) == (None, False)
    assert 0.3 < np.mean(["problem" not in row for row in limited_rows]) < 0.4


def test_memory_does_not_grow_with_time(model):
    stream = Stream(model, stride_ms=50)
    events = factories.generate_events(3000)
    traced_bytes = []
    tracemalloc.start()
    for index in range(60):
        stream.push(shift_timestamps(events, index * 300_000))
        traced_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert traced_bytes[-1] - traced_bytes[20] < 20_000
