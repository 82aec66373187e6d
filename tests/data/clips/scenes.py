"""Generated events of 100 ms: a ring-shaped subject, and uniform noise."""

import numpy as np

from eventssl.events.stream import Events

DURATION_US = 100_000


def _add_times_and_polarities(x, y, rng):
    return Events.from_xytp_columns(x, y, np.sort(rng.integers(DURATION_US, size=len(x))), rng.integers(2, size=len(x)))


def generate_ring(centre, radius, event_count=4000, seed=0):
    rng = np.random.default_rng(seed)
    points = complex(*centre) + radius * rng.uniform(0.9, 1.1, event_count) * np.exp(
        2j * np.pi * rng.random(event_count)
    )
    return _add_times_and_polarities(np.floor(points.real), np.floor(points.imag), rng)


def generate_noise(sensor, events_per_pixel, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(sensor, size=(round(events_per_pixel * sensor[0] * sensor[1]), 2)).T
    return _add_times_and_polarities(x, y, rng)


def merge_events(*chunks):
    return Events.from_event_chunks(chunks).sort_by_time()
