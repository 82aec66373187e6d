import pytest
import safetensors.torch
import torch

import eventssl
from eventssl import EventSSLError, build_encoder, load_encoder
from eventssl.models.heads import ClassificationHead

FRAMES = torch.poisson(torch.full((5, 3, 2, 32, 64), 0.5), torch.Generator().manual_seed(0))


def test_model_without_head_is_an_encoder_that_cannot_classify():
    model = build_encoder("small", layers="16")
    assert isinstance(model, eventssl.Encoder)
    assert model.classes == []
    assert model.temperature == 1
    with pytest.raises(EventSSLError, match="no classifier"):
        model.classify(FRAMES)


def test_state_dict_has_the_keys_of_the_model_file(classifier_run):
    model = load_encoder(classifier_run)
    stored_keys = set(safetensors.torch.load_file(classifier_run / "encoder.safetensors"))
    assert set(model.state_dict()) == stored_keys - {"seen", "reserve"}
    assert {"head.weight", "novelty.least", "novelty.space.matrix"} <= stored_keys
    assert model.state_dict()["novelty.least"] == model.ood_detector.threshold


def test_set_head_replaces_the_classes_and_removes_the_ood_detector(classifier_run):
    model = load_encoder(classifier_run)
    model.set_head(ClassificationHead.from_encoder(model, ["a", "b", "c"]))
    assert model.classes == ["a", "b", "c"]
    assert model.ood_detector is None
    assert list(dict(model.named_parameters()))[-2:] == ["head.weight", "head.bias"]  # Checkpoints fix this order.


def test_export_adopts_the_frame_shape_of_a_user_training_loop():
    model = build_encoder("small")
    model(FRAMES).sum().backward()
    framing = eventssl.export(model, "e.safetensors")["framing"]
    assert (framing["steps"], framing["size"]) == (3, [64, 32])
    assert load_encoder("e.safetensors").framing.size == (64, 32)


def test_calibration_does_not_count_as_training_on_a_frame_shape():
    model = build_encoder("small", {"steps": 2, "size": 16}, layers="16").calibrate([FRAMES])
    model.update_framing_from_trained_shapes()
    assert (model.framing.steps, model.framing.size) == (2, (16, 16))
