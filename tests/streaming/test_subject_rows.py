"""Rows of a model that crops to the subject, on a large and noisy sensor."""

import copy

import numpy as np
import pytest

from eventssl import Stream
from tests.data.clips.scenes import DURATION_US, generate_noise, generate_ring, merge_events
from tests.streaming.helpers import collect_rows, predict_windows, shift_timestamps

CENTRES = [(500, 100), None, (250, 300), (260, 300), None]


@pytest.mark.parametrize("roi", [None, (200, 50, 400, 400)])
def test_rows_have_the_subjects_box_and_noise_is_idle_in_files_and_streams(model, roi):
    model = copy.deepcopy(model)
    model.set_framing(model.framing.model_copy(update={"min_crop": 0.0}))
    windows = []
    for index, centre in enumerate(CENTRES):
        subjects = [generate_ring(centre, 15, 1500, index)] if centre else []
        events = merge_events(generate_noise((640, 480), 0.1, index), *subjects).to_structured_array()
        windows.append(shift_timestamps(events, index * DURATION_US))
    events = np.concatenate(windows)
    events["t"][0] = 0
    options = {"window_ms": 100, "sensor": (640, 480), "roi": roi, "time_unit": "us"}

    rows = predict_windows(model, events, **options)
    assert rows == collect_rows(Stream(model, **options), events, [5, 20_000, 70_000])
    assert [row["idle"] for row in rows] == [centre is None for centre in CENTRES]
    for row, centre in zip(rows, CENTRES, strict=True):
        assert row["box"] == (centre and pytest.approx([centre[0] - 24, centre[1] - 24, 48, 48], abs=4))
