import pytest
import torch

import eventssl
from eventssl.models.whitening import Whitening
from tests.custom_layers import attach_random_head
from tests.exporters.helpers import FRAMES, SQUARE_FRAMES, build_calibrated_encoder


@pytest.fixture(
    params=[{"layers": "16p 32p", "grid": 2, "stack": 2}, {"layers": "16 r16 r32s d16g2", "scaling": "relative"}]
)
def model(request):
    """A classifier for `FRAMES`: plain with whitening, or residual."""
    encoder = build_calibrated_encoder(**request.param)
    if "stack" in request.param:
        features = encoder(torch.poisson(FRAMES.repeat(9, 1, 1, 1, 1))).detach()
        encoder.whitening = Whitening.from_features(features, 10)
    return attach_random_head(encoder)


@pytest.fixture(
    params=[
        {"layers": "16p r32s d16g2", "stack": 2},
        {"layers": "16p 16", "neuron": {"kind": "if"}},
        {"layers": "16p 16p", "grid": 2, "scaling": "counts", "neuron": {"kind": "speck"}},
    ]
)
def causal_encoder(request):
    """An encoder for `SQUARE_FRAMES` that can run one step at a time."""
    encoder = eventssl.build_encoder("small", {"steps": 4, "size": 16}, **request.param).calibrate([SQUARE_FRAMES])
    assert encoder(SQUARE_FRAMES).std(0).max() > 0.01
    return encoder
