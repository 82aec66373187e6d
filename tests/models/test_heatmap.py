import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import eventssl
from eventssl.kernels import use_kernel_backend
from eventssl.models.localization_heads import DetectionHead, DetectionHeadSettings, KeypointHead, KeypointHeadSettings
from eventssl.streaming.stage_maps import SparseStageMapNetwork

FRAMES = torch.poisson(torch.full((4, 2, 2, 28, 40), 0.2), torch.Generator().manual_seed(0))


def build_model(head_type, layers="16p 16p 24p 16", **settings):
    torch.manual_seed(0)
    model = eventssl.build_encoder("small", {"steps": 2, "size": (40, 28)}, layers=layers)
    model.set_head(head_type(model, head_type.settings_type(**settings)))
    nn.init.normal_(model.head.output.weight, std=0.1)
    return model.calibrate([FRAMES]).requires_grad_(False)


@pytest.mark.parametrize(
    ("head_type", "settings"),
    [
        (KeypointHead, {"names": list("abcdef"), "width": 12, "has_history": True}),
        (DetectionHead, {"classes": ["a", "b"], "width": 16}),
    ],
)
def test_fused_and_sparse_kernels_match_the_reference(head_type, settings):
    model = build_model(head_type, **settings)
    with use_kernel_backend("reference"):
        expected = model.predict_outputs(FRAMES)
    assert expected.shape == (4, model.head.out_features)
    assert expected.std(0).max() > 0.01
    assert_close(model.predict_outputs(FRAMES), expected, atol=1e-3, rtol=1e-3)
    network = SparseStageMapNetwork(model, model.head)
    assert_close(np.stack([network(clip) for clip in FRAMES.numpy()]), expected.numpy(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("layers", "stage_indices", "map_shape"),
    [("4p 4p 4p 4p d4", (1, 2, 3), (7, 10)), ("4p 4", (0,), (14, 20)), ("stem4 sew4s", (0, 1), (7, 10))],
)
def test_output_is_at_the_coarsest_stage_within_four_pixels(layers, stage_indices, map_shape):
    encoder = eventssl.build_encoder("small", {"steps": 2, "size": (40, 28)}, layers=layers)
    head = DetectionHead(encoder, DetectionHeadSettings(classes=["a"], width=4))
    assert head.stage_indices == stage_indices
    with use_kernel_backend("reference"):
        maps = encoder.maps(FRAMES)
        assert head([maps[index] for index in stage_indices]).shape == (4, 5, *map_shape)


def test_encoder_without_maps_is_refused():
    encoder = eventssl.build_encoder(nn.Sequential(nn.Flatten(), nn.Linear(64, 3)), {"steps": 2, "size": 4})
    with pytest.raises(eventssl.EventSSLError, match="feature maps"):
        KeypointHead(encoder, KeypointHeadSettings(names=["a"]))
