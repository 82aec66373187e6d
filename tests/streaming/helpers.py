import numpy as np

import eventssl


def collect_rows(stream, events, split_indices=()):
    """Push `events` in chunks that start at `split_indices`, flush the stream, and return all its rows."""
    return [row for chunk in np.split(events, split_indices) for row in stream.push(chunk)] + stream.flush()


def predict_windows(model, data, **options):
    return eventssl.predict(model, data, **options)["predictions"][0]["windows"]


def shift_timestamps(events, offset_us):
    shifted = events.copy()
    shifted["t"] += offset_us
    return shifted
