import shutil

import numpy as np
import pandas as pd
import pytest

import eventssl
from eventssl.report.summary import summarize_result
from tests import factories


@pytest.fixture
def sparse_recording(tmp_path):
    return factories.write_file(tmp_path / "sparse.bin", factories.encode_atis(factories.generate_events(5)))


def test_recording_with_almost_no_events_is_idle(classifier_run, pretrained_run, sparse_recording):
    [row] = eventssl.predict(classifier_run, sparse_recording)["predictions"]
    assert (row["idle"], row["label"]) == (True, None)
    eventssl.embed(pretrained_run, sparse_recording, "f.npz")
    assert np.load("f.npz")["idle"].tolist() == [True]
    [row] = eventssl.predict(classifier_run, sparse_recording, set=["framing.idle_fraction=0"])["predictions"]
    assert not row["idle"]


def test_class_with_few_events_is_not_idle(pretrained_run, two_class_dataset, tmp_path):
    data = shutil.copytree(two_class_dataset, tmp_path / "data")
    for index in range(12):
        content = factories.encode_atis(factories.generate_events(12, seed=index))
        factories.write_file(data / f"{'train' if index > 2 else 'test'}/sparse/{index}.bin", content)
    model = eventssl.finetune(pretrained_run, data, linear=True)["out"]
    assert not any(row["idle"] for row in eventssl.predict(model, data / "test")["predictions"])


def test_window_shorter_than_the_training_clips_is_not_idle(classifier_run, two_class_dataset):
    [row] = eventssl.predict(classifier_run, two_class_dataset / "test/across/0.bin", window_ms=10)["predictions"]
    assert not any(window["idle"] for window in row["windows"])


def test_model_without_activity_or_ood_detector_flags_nothing(sparse_recording):
    [row] = eventssl.predict(factories.STORED_DIRECTORY / "classifier.safetensors", sparse_recording)["predictions"]
    assert (row["idle"], row["unknown"]) == (False, False)


def test_segments_give_each_clip_between_idle_gaps_a_row(classifier_run, tmp_path):
    clips = [factories.generate_events(2000, length_us=1_200_000, seed=kind, kind=kind) for kind in (0, 1)]
    clips[1]["t"] += 2_030_000
    np.save(tmp_path / "a.npy", np.concatenate(clips))
    result = eventssl.predict(classifier_run, tmp_path / "a.npy", tmp_path / "a.csv", segments=True)
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table) == ["file", "label", "start_s", "end_s", "probability"]
    assert table["label"].tolist() == [row["label"] for row in result["segments"]] == ["across", "upright"]
    assert table[["start_s", "end_s"]].to_numpy() == pytest.approx(np.array([[0, 1.2], [2.03, 3.23]]), abs=0.1)
    assert summarize_result(result | {"out": None}).headline == "Found 2 segments in 1 file."
    with pytest.raises(eventssl.EventSSLError, match="`segments` needs every window"):
        eventssl.predict(classifier_run, tmp_path / "a.npy", segments=True, max_windows=3)
