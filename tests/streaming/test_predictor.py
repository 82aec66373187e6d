import pytest
import torch
from torch.testing import assert_close

import eventssl
from eventssl.streaming.predictor import ClipPredictor
from tests import custom_layers


def test_sparse_outputs_include_whitening_and_ood_detection(two_class_dataset):
    run = eventssl.pretrain(two_class_dataset, recipe="debug", set={"encoder.whiten": 12})["out"]
    model = eventssl.load_encoder(eventssl.finetune(run, two_class_dataset, linear=True)["out"]).requires_grad_(False)
    frames = torch.cat([eventssl.read_frames(model, two_class_dataset / "test"), custom_layers.FRAMES])
    outputs = ClipPredictor(model).predict_batch(frames)
    assert_close(outputs[:, :2], model.classify(frames), atol=1e-3, rtol=1e-3)
    assert outputs[:, 2].bool().equal(model.ood_detector(model(frames), model.compute_rates(frames)))
    assert 0 < outputs[:, 2].sum() < len(frames)


@pytest.mark.parametrize("layer_class", [layer_class for layer_class, _ in custom_layers.UNSUPPORTED_LAYERS])
def test_unsupported_layer_falls_back_to_torch(layer_class):
    model = custom_layers.build_classifier_with_layer(layer_class)
    classifier = ClipPredictor(model)
    frames = custom_layers.FRAMES
    assert classifier.predict_batch(frames)[:, :3].equal(model.classify(frames))
    assert_close(torch.from_numpy(classifier.predict_clip(frames[0].numpy()))[:3], model.classify(frames[:1])[0])
