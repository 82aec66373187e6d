import numpy as np
import pytest

from eventssl import EventSSLError, read_events
from eventssl.events.units import infer_time_units
from tests.events.writers import EVENTS, TABLE_EVENTS, stack_columns
from tests.factories import are_events_equal, generate_events, write_npy


@pytest.mark.parametrize("ticks_per_us", [1e-6, 1e-3, 1, 1000])
def test_unix_timestamps_determine_their_unit(tmp_path, ticks_per_us):
    t = TABLE_EVENTS["t"] + 1_700_000_000_000_000
    np.savez(
        tmp_path / "a.npz", xs=TABLE_EVENTS["x"], ys=TABLE_EVENTS["y"], ts=t * ticks_per_us, ps=TABLE_EVENTS["p"] > 0
    )
    assert np.array_equal(read_events(tmp_path / "a.npz")["t"], t)


@pytest.mark.parametrize(
    ("sensor_size", "events_per_s", "duration_s"),
    [
        ((34, 34), 15e3, 0.3),
        ((128, 128), 50e3, 6),
        ((346, 260), 40e3, 25),
        ((346, 260), 1e6, 0.3),
        ((1280, 720), 5e6, 0.1),
    ],
)
def test_microseconds_are_inferred_and_other_units_require_time_unit(tmp_path, sensor_size, events_per_s, duration_s):
    events = generate_events(int(events_per_s * duration_s), *sensor_size, int(duration_s * 1e6))
    assert are_events_equal(read_events(write_npy(tmp_path / "a.npy", events)), events)
    whole_ms = events["t"] // 1000
    whole_ns = events["t"] * 1000 + np.arange(len(events)) * 999 // len(events)
    fractional_ms = events["t"] / 1000
    for t in (whole_ms, whole_ns, fractional_ms):
        np.savez(tmp_path / "a.npz", x=events["x"], y=events["y"], p=events["p"], t=t)
        with pytest.raises(EventSSLError, match="time_unit"):
            read_events(tmp_path / "a.npz")


def test_float32_timestamps_with_coarse_resolution_are_rejected(tmp_path):
    t = (EVENTS["t"] / 1e6 + 1.7e9).astype("f4")
    np.savez(tmp_path / "a.npz", x=EVENTS["x"], y=EVENTS["y"], p=EVENTS["p"], t=t)
    with pytest.raises(EventSSLError, match="rounded to 128 s"):
        read_events(tmp_path / "a.npz")


def save_columns(path, events, t):
    np.savez(path, x=events["x"], y=events["y"], p=events["p"], t=t)
    return path


@pytest.mark.parametrize(
    ("event_count", "sensor_size", "duration_s"),
    [(300_000, (346, 260), 60), (40_000, (128, 128), 30), (3000, (34, 34), 13)],
)
def test_sparse_integer_milliseconds_require_time_unit(tmp_path, event_count, sensor_size, duration_s):
    events = generate_events(event_count, *sensor_size, duration_s * 10**6)
    with pytest.raises(EventSSLError, match=r"ms or us.*time_unit"):
        read_events(save_columns(tmp_path / "a.npz", events, events["t"] // 1000))


def test_busy_scene_with_a_quiet_background_is_in_microseconds(tmp_path):
    events = generate_events(300_000, 346, 260, 60_000)
    is_background = (abs(events["x"] - 173) < 80) & (abs(events["y"] - 130) < 60)
    assert are_events_equal(read_events(write_npy(tmp_path / "a.npy", events[~is_background])), events[~is_background])


def test_dense_recording_too_long_for_milliseconds_is_in_microseconds():
    events = generate_events(300_000, 346, 260, 60_000)
    assert infer_time_units(events["x"], events["y"], events["t"], total_event_count=10**8) == ["us"]


def test_refractory_period_shows_that_a_short_dense_recording_has_a_microsecond_clock(tmp_path):
    events = generate_events(3000, 34, 34, 13_000)
    events = events[np.sort(np.unique([events["x"], events["y"], events["t"] // 100], axis=1, return_index=True)[1])]
    assert are_events_equal(read_events(write_npy(tmp_path / "a.npy", events)), events)
    with pytest.raises(EventSSLError, match="s or ms"):
        read_events(save_columns(tmp_path / "a.npz", events, events["t"] / 1000))


def test_fractional_milliseconds_of_a_fast_camera_are_not_taken_as_seconds(tmp_path):
    events = generate_events(100_000, 346, 260, 25_000)
    with pytest.raises(EventSSLError, match="s or ms"):
        read_events(save_columns(tmp_path / "a.npz", events, events["t"] / 1000))


def test_microsecond_uptime_is_not_taken_as_unix_milliseconds(tmp_path):
    uptime = 1_700_000_000_000
    with pytest.raises(EventSSLError, match="ms or us"):
        read_events(save_columns(tmp_path / "a.npz", EVENTS, EVENTS["t"] + uptime))
    events = read_events(save_columns(tmp_path / "a.npz", EVENTS, EVENTS["t"] // 1000 + uptime))
    assert np.array_equal(events["t"], (EVENTS["t"] // 1000 + uptime) * 1000)


def test_every_poker_dvs_file_is_read_as_microseconds(vendors_directory):
    paths = list((vendors_directory / "poker").rglob("*.npy"))
    recordings = [read_events(path) for path in paths]
    assert (len(recordings), sum(map(len, recordings))) == (68, 207_416)
    for path, events in zip(paths, recordings, strict=True):
        assert np.array_equal(stack_columns(events, "txyp"), np.load(path))
