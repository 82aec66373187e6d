import faery
import numpy as np
import pandas as pd
import pytest

import eventssl
from eventssl import EventSSLError, Stream
from tests import factories
from tests.events.writers import FakeEventStore
from tests.streaming.helpers import collect_rows, predict_windows


def test_push_accepts_faery_chunks_mappings_and_dataframes(model, recording_path, recorded_events, tmp_path):
    events = recorded_events
    expected = predict_windows(model, recording_path, stride_ms=100)
    camera = faery.events_stream_from_file(factories.write_aedat4(events, tmp_path / "replay.aedat4", (34, 34)))
    stream = Stream(model, stride_ms=100, sensor=camera.dimensions())
    rows = [row for chunk in camera.regularize(frequency_hz=30) for row in stream.push(chunk)]
    assert rows + stream.flush() == expected
    columns = {"x": events["x"], "y": events["y"], "timestamp": events["t"], "polarity": events["p"] * 2 - 1}
    for chunk in (columns, pd.DataFrame(columns)):
        stream = Stream(model, stride_ms=100)
        assert stream.push(chunk) + stream.flush() == expected


def test_push_rejects_invalid_chunk_and_names_cause(model):
    events = factories.generate_events()
    for chunk, cause in [
        (np.zeros((5, 4)), "fields x, y, t and p"),
        ({name: events[name] / 1 for name in "xytp"}, "integers"),
        ({name: events[name] + 1 for name in "xytp"}, "polarity must be"),
        ({"x": [1], "y": [1], "t": [1], "p": [-2]}, "polarity must be"),
        ({"x": [1], "y": [1], "t": [1, 2], "p": [1]}, "one length"),
        (factories.generate_events(width=128), "outside a 34x34 sensor"),
    ]:
        with pytest.raises(EventSSLError, match=cause):
            Stream(model).push(chunk)


def test_push_accepts_dv_processing_event_store(model, recorded_events):
    stream = Stream(model)
    rows = [row for chunk in np.split(recorded_events, [0, 700]) for row in stream.push(FakeEventStore(chunk))]
    assert rows + stream.flush() == collect_rows(Stream(model), recorded_events)


@pytest.mark.parametrize("x", [-3, 2**32 + 3])
def test_isolated_event_outside_sensor_is_dropped(model, recorded_events, x):
    events = np.insert(recorded_events, 300, recorded_events[300]).astype([(name, "i8") for name in "xytp"])
    events["x"][300] = x
    stream = Stream(model)
    assert collect_rows(stream, events) == collect_rows(Stream(model), recorded_events)
    assert stream.stray_events == 1


def test_push_rejects_camera_smaller_than_training_sensor(two_class_dataset):
    run = eventssl.train(two_class_dataset, recipe="debug", sensor="640x480")["out"]
    with pytest.raises(EventSSLError, match="fill a 346x260 sensor"):
        Stream(run).push(factories.generate_events(10_000, 346, 260))
    with pytest.raises(EventSSLError, match="fill a 128x128 sensor"):
        collect_rows(Stream(run), factories.generate_events(500, 128, 128))
