import numpy as np
import pandas as pd
import pytest

import eventssl
from eventssl import EventSSLError


def test_embed_writes_features_for_every_window(long_recordings):
    data, spans, pretraining = long_recordings
    run = pretraining["out"]
    assert pretraining["data"]["windows"] == {"window_ms": 100, "used": 270, "left_out": 174}
    assert set(pd.read_csv(f"{run}/files.csv")["reason"]) == {"90 of 148 windows"}
    assert eventssl.embed(run, data, "f.npz", windows=True)["windows"] == 444
    arrays = np.load("f.npz")
    is_active = ~arrays["idle"] & (arrays["files"] == "take01.dat")
    expected_starts_s = [start_s + index / 10 for start_s, *_ in spans["take01.dat"] for index in range(3)]
    assert arrays["start_s"][is_active] == pytest.approx(expected_starts_s)
    encoder = eventssl.load_encoder(run)
    expected_features = encoder(eventssl.read_frames(encoder, data / "take01.dat")).detach()
    assert np.allclose(arrays["features"][is_active], expected_features)


def test_embed_windows_requires_window_ms(pretrained_run, two_class_dataset):
    with pytest.raises(EventSSLError, match="needs `window_ms`"):
        eventssl.embed(pretrained_run, two_class_dataset, "f.npz", windows=True)
