import numpy as np
import pytest

from eventssl.events.stream import EVENT_DTYPE
from eventssl.simulation.shapes import SENSOR_SIDE, SHAPE_NAMES, simulate_moving_shape_events


@pytest.mark.parametrize("shape", SHAPE_NAMES)
def test_simulate_moving_shape_events_returns_sorted_reproducible_events_on_the_sensor(shape):
    events = simulate_moving_shape_events(shape, np.random.default_rng(0))
    assert events.dtype == EVENT_DTYPE
    assert (np.diff(events["t"]) >= 0).all()
    assert 0 <= events["t"][0] < events["t"][-1] < 90_000
    assert all(0 <= events[axis].min() < events[axis].max() < SENSOR_SIDE for axis in "xy")
    assert set(events["p"]) == {0, 1}
    assert np.array_equal(events, simulate_moving_shape_events(shape, np.random.default_rng(0)))
