import torch

import eventssl

FRAMES = torch.poisson(torch.full((7, 4, 2, 16, 24), 0.4), torch.Generator().manual_seed(0))
SQUARE_FRAMES = FRAMES[..., :16]


def build_calibrated_encoder(**settings):
    """Return an encoder for `FRAMES`."""
    return eventssl.build_encoder("small", {"steps": 4, "size": "24x16"}, **settings).calibrate([FRAMES])


def assert_outputs_match(actual, expected):
    """Rounding may flip a spike in up to two clips; the outputs [B, D] of the others must be equal."""
    assert ((actual - expected).abs().amax(1) < 1e-4).sum() >= len(expected) - 2
