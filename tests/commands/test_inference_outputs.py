"""The files and values that `embed`, `predict` and `export` produce."""

import os
import shutil
from functools import partial

import numpy as np
import pytest
import torch

import eventssl
from eventssl import EventSSLError


def test_embed_skips_a_feature_file_saved_among_the_recordings(pretrained_run, two_class_dataset):
    data = shutil.copytree(two_class_dataset / "test", "data")
    first = eventssl.embed(pretrained_run, data, "data/features.npz")
    assert eventssl.embed(pretrained_run, data, "data/again.npz")["recordings"] == first["recordings"]


def test_embed_and_predict_agree_with_the_model(classifier_run, two_class_dataset):
    data = two_class_dataset / "test"
    model = eventssl.load_encoder(classifier_run)
    frames = eventssl.read_frames(classifier_run, data)
    eventssl.embed(classifier_run, data, "features.npz")
    stored = np.load("features.npz")
    assert stored["files"][[0, -1]].tolist() == ["across/0.bin", "upright/7.bin"]
    assert torch.allclose(torch.from_numpy(stored["features"]), model(frames))

    predictions = eventssl.predict(eventssl.export(classifier_run, "m.safetensors")["out"], [data])["predictions"]
    probabilities = [list(row["probabilities"].values()) for row in predictions]
    assert np.allclose(probabilities, model.classify(frames).softmax(1).detach(), atol=1e-5)


def test_predict_rejects_an_export_without_a_classifier(classifier_run, two_class_dataset):
    exported = eventssl.export(classifier_run, "e.safetensors", encoder_only=True)["out"]
    with pytest.raises(EventSSLError, match="no classifier"):
        eventssl.predict(exported, two_class_dataset)


@pytest.mark.parametrize("name", ["out.npz", "out.csv", "out.safetensors"])
def test_later_of_two_concurrent_writers_fails(classifier_run, two_class_dataset, tmp_path, monkeypatch, name):
    fsync = os.fsync

    def write_concurrently(descriptor):
        if any(tmp_path.glob(f".partial-*{name}")):
            (tmp_path / name).write_text("the other command's output")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", write_concurrently)
    commands = {
        "out.npz": partial(eventssl.embed, classifier_run, two_class_dataset),
        "out.csv": partial(eventssl.predict, classifier_run, two_class_dataset),
        "out.safetensors": partial(eventssl.export, classifier_run),
    }
    with pytest.raises(EventSSLError, match="already exists"):
        commands[name](name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the other command's output"]
