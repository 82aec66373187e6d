import numpy as np
import pytest

import eventssl
from eventssl import EventSSLError
from eventssl.data.recording import Span
from eventssl.events import binary, order
from tests import factories
from tests.data.clips.helpers import frame_source, load_all_frames


def test_long_recording_is_rejected_with_a_suggested_window():
    with pytest.raises(EventSSLError, match=r"60 s is too long.*window_ms=\d+"):
        frame_source(factories.generate_events(5000, length_us=60_000_000))


def test_idle_windows_are_dropped_and_the_rest_limited_to_max_windows():
    bursts = [factories.generate_events(3000, length_us=100_000, seed=index) for index in range(6)]
    for index, burst in enumerate(bursts):
        burst["t"] += index * 2_000_000
    events = np.concatenate([*bursts, factories.generate_events(200, length_us=12_000_000)])
    assert frame_source(events, window_ms=100).table["start_us"].tolist() == [index * 2_000_000 for index in range(6)]
    assert frame_source(events, max_windows=2, window_ms=100).table["start_us"].tolist() == [2_000_000, 8_000_000]


@pytest.mark.parametrize("start_us", [0, 4_090_000])
def test_burst_does_not_make_other_windows_idle(start_us):
    burst = factories.generate_events(90_000, length_us=20_000)
    burst["t"] += start_us
    events = np.sort(np.concatenate([burst, factories.generate_events(30_000, length_us=10_000_000)]), order="t")
    assert len(frame_source(events, window_ms=100)) == 100


@pytest.mark.parametrize("framing", [{}, {"by": "count"}, {"window_ms": 33, "idle_fraction": 0}])
def test_chunked_spans_and_regions_equal_a_histogram(tmp_path, monkeypatch, framing):
    events = factories.generate_events(3000, 60, 40)
    spans = [Span(10_000, 200_000), Span(150_000, 280_000)]
    options = {**framing, "spans": spans, "roi": (5, 10, 16, 8), "size": (16, 8), "steps": 3}
    unchunked = frame_source(events, **options)
    monkeypatch.setattr(binary, "CHUNK_EVENTS", 97)
    monkeypatch.setattr(order, "CHUNK_EVENTS", 97)
    chunked = frame_source(factories.write_file(tmp_path / "a.dat", factories.encode_dat(events)), **options)
    assert np.array_equal(load_all_frames(chunked), load_all_frames(unchunked))
    for index, span in enumerate(spans):
        inside = events[(events["t"] >= span.start_us) & (events["t"] < span.stop_us)]
        expected = np.histogram2d(inside["y"], inside["x"], [np.arange(10, 19) - 0.5, np.arange(5, 22) - 0.5])[0]
        frames = load_all_frames(unchunked.select_recordings(np.array([index])))
        assert np.array_equal(frames.sum((0, 1, 2)), expected)


def test_events_outside_a_given_sensor_are_rejected():
    with pytest.raises(EventSSLError, match="outside the 20x20 sensor"):
        frame_source(factories.generate_events(), sensor="20x20")


@pytest.mark.parametrize("coordinate", [45, 2047, -1, 65535])
def test_outlier_events_are_dropped_and_counted(tmp_path, coordinate):
    for index in range(4):
        events = factories.generate_events(seed=index)
        factories.write_npy(tmp_path / f"clean/{index}.npy", np.delete(events, [5, 99]))
        events["x"][5] = events["y"][99] = coordinate
        factories.write_npy(tmp_path / f"noisy/{index}.npy", events)
    encoder = eventssl.build_encoder("small")
    for options in ({}, {"sensor": 34}, {"window_ms": 100}):
        expected = eventssl.read_frames(encoder, "clean", **options)
        assert eventssl.read_frames(encoder, "noisy", **options).equal(expected)
    result = eventssl.inspect("noisy")
    assert result["sensor"] == (34, 34)
    assert "8 outlier events" in result["data"]["notes"][0]
