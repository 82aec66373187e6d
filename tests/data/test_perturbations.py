import numpy as np
import pytest

from eventssl.data.perturbations import PERTURBATIONS, perturb_events
from eventssl.events.stream import Events
from tests import factories

SIZE = 80, 40
DURATION_US = 300_000
EVENTS = Events.from_xytp_columns(*factories.get_columns(factories.generate_events(8000, *SIZE, DURATION_US)))


def apply_perturbation(name):
    return perturb_events(EVENTS, name, SIZE, DURATION_US, np.random.default_rng(0))


def list_added_events(events):
    original = set(zip(*EVENTS, strict=True))
    return np.array([row for row in zip(*events, strict=True) if row not in original])


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_events_stay_sorted_and_within_the_sensor_and_the_duration(name):
    before = EVENTS.to_structured_array()
    events, duration_us = apply_perturbation(name)
    assert duration_us == {"slow": 900_000, "fast": 100_000}.get(name, DURATION_US)
    assert (np.diff(events.t) >= 0).all()
    for column, original, limit in zip(events, EVENTS, (*SIZE, duration_us, 2), strict=True):
        assert column.dtype == original.dtype
        assert 0 <= column.min() <= column.max() < limit
    assert events.t[-1] > 0.99 * duration_us
    assert np.array_equal(EVENTS.to_structured_array(), before)


def test_shift_moves_rows_by_a_quarter_of_the_height():
    events, _ = apply_perturbation("shift")
    assert np.array_equal(np.bincount(events.y), np.roll(np.bincount(EVENTS.y), -10))
    assert np.array_equal(events.x, EVENTS.x)


def test_half_size_is_centred_and_keeps_the_rate_of_each_pixel():
    events, _ = apply_perturbation("half_size")
    assert (events.x.min(), events.x.max(), events.y.min(), events.y.max()) == (20, 59, 10, 29)
    assert len(events.t) == pytest.approx(2000, rel=0.08)


def test_noise_and_hot_pixels_have_their_rates():
    noise = list_added_events(apply_perturbation("noise")[0])
    assert len(noise) == 80 * 40 * 0.3
    assert noise[:, :2].mean(0) == pytest.approx([39.5, 19.5], abs=2)
    _, counts = np.unique(list_added_events(apply_perturbation("hot_pixels")[0])[:, :2], axis=0, return_counts=True)
    assert counts == pytest.approx([300] * 5, rel=0.2)
