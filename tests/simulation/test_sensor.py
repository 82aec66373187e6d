import numpy as np
import pytest

from eventssl.events.stream import Events
from eventssl.simulation.sensor import SensorModelSettings, SimulatedSensor

IDEAL = {"threshold_std": 0, "refractory_us": 1, "leak_hz": 0, "shot_noise_hz": 0, "hot_pixel_fraction": 0}


def record_uniform_scene(grey_levels, duration_us, **settings):
    sensor = SimulatedSensor(SensorModelSettings(**IDEAL | settings), (50, 40), np.random.default_rng(0))
    frames = np.tile(np.float32(grey_levels)[:, None, None], (1, 40, 50))
    return sensor.record_frames(frames, np.linspace(0, duration_us, len(frames)).astype(np.int64))


def count_pixel_events(events):
    return np.bincount(50 * events.y + events.x, minlength=2000)


@pytest.mark.parametrize(("grey_levels", "polarity"), [((0, 255), 1), ((255, 0), 0)])
def test_ramp_gives_evenly_spaced_events_for_each_threshold_of_log_change(grey_levels, polarity):
    events = record_uniform_scene(grey_levels, 100_000, threshold=0.2)
    crossing_count = np.log(285 / 30) / 0.2
    assert set(events.p) == {polarity}
    assert (np.diff(events.t) >= 0).all()
    assert np.abs(count_pixel_events(events) - crossing_count).max() < 2
    assert np.diff(events.t[(events.x == 7) & (events.y == 3)]) == pytest.approx(100_000 / crossing_count, abs=2)


def test_threshold_mismatch_spreads_the_counts_of_a_ramp():
    counts = count_pixel_events(record_uniform_scene((0, 255), 100_000, threshold=0.05, threshold_std=0.005))
    assert counts.std() / counts.mean() == pytest.approx(0.1, rel=0.15)


def test_refractory_period_bounds_the_interval_between_events():
    events = record_uniform_scene((0, 255), 10_000, threshold=0.05, refractory_us=2000)
    assert np.diff(events.t[(events.x == 7) & (events.y == 3)]).min() >= 2000
    assert count_pixel_events(events).max() == 5


@pytest.mark.parametrize(
    ("grey_level", "settings", "expected_hz", "expected_on_fraction"),
    [
        (0, {"shot_noise_hz": 2}, 2, 0.5),
        (255, {"shot_noise_hz": 2}, 0.5, 0.5),
        (100, {"leak_hz": 3}, 3, 1),
    ],
)
def test_still_scene_has_the_stated_noise_rates(grey_level, settings, expected_hz, expected_on_fraction):
    events = record_uniform_scene([grey_level] * 3, 10_000_000, **settings)
    assert count_pixel_events(events).mean() / 10 == pytest.approx(expected_hz, rel=0.05)
    assert events.p.mean() == pytest.approx(expected_on_fraction, abs=0.02)


def test_hot_pixels_fire_at_their_rate():
    counts = count_pixel_events(record_uniform_scene([9, 9], 1_000_000, hot_pixel_fraction=0.01, hot_pixel_hz=1000))
    assert 8 < np.count_nonzero(counts) < 35
    assert np.median(counts[counts > 0]) == pytest.approx(1000, rel=0.05)


def test_events_do_not_depend_on_the_chunks():
    frames = np.random.default_rng(1).uniform(0, 255, (7, 4, 5)).astype(np.float32)
    times_us = 1000 * np.arange(7)

    def record_chunks(*chunks):
        settings = SensorModelSettings(**IDEAL | {"refractory_us": 300})
        sensor = SimulatedSensor(settings, (5, 4), np.random.default_rng(0))
        events = Events.from_event_chunks(sensor.record_frames(frames[chunk], times_us[chunk]) for chunk in chunks)
        return sorted(events.to_structured_array().tolist())

    assert record_chunks(slice(0, 3), slice(2, 7)) == record_chunks(slice(0, 7))
