import numpy as np
import pytest

from eventssl.events.sensor_metadata import assign_fitting_sensor_size, list_sensor_size_candidates
from eventssl.events.stream import NO_EVENTS, Events, EventStream
from tests.factories import are_events_equal, generate_events, get_columns


@pytest.mark.parametrize(
    ("metadata", "event_extent", "expected"),
    [
        ({"width": 640, "height": np.array([480.0])}, (300, 200), (640, 480)),
        ({"SensorWidth": b"480", "sensor_height": "640"}, (300, 200), (480, 640)),
        ({"geometry": "1280x720"}, (300, 200), (1280, 720)),
        ({"sensor_resolution": np.array([260, 346])}, (200, 200), (346, 260)),
        ({"resolution": np.array([260, 346])}, (200, 300), (260, 346)),
        ({"sensor_size": np.array([346, 260, 2])}, (200, 200), (346, 260)),
        ({"width": 64, "height": 48}, (300, 200), None),  # the size of something else, such as frames
        ({"width": 640}, (300, 200), None),
        ({"width": 1e9, "height": np.nan, "resolution": 1e-6}, (300, 200), None),
        ({"pulse_width": 640, "image_height": 480}, (300, 200), None),
    ],
)
def test_stated_size_applies_if_the_events_fit_it(metadata, event_extent, expected):
    events = generate_events(500, *event_extent)
    stream = EventStream(iter([NO_EVENTS, Events(*get_columns(events))]))
    stream = assign_fitting_sensor_size(stream, list_sensor_size_candidates(metadata))
    assert stream.sensor_size == expected
    assert are_events_equal(Events.from_event_chunks(stream.chunks).to_structured_array(), events)
