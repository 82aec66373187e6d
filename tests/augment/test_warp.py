import numpy as np
import torch
from torchvision.transforms.v2 import functional as vision

from eventssl import NDA
from eventssl.augment.warp import SpatialWarp
from tests.augment.helpers import make_indexed_frames


def to_array(value):
    return np.full(1, value)


def test_warp_transforms_match_torch_and_torchvision():
    frames = make_indexed_frames(1, 31, 48)
    identity = SpatialWarp.create_identity_warp(frames)
    rolled = identity.with_roll(to_array(5), to_array(-3)).with_flip(to_array(1))
    assert rolled.warp_frames(frames).equal(frames.flip(-1).roll((-3, 5), (-2, -1)))

    rotated = identity.with_shear_rotation(to_array(0), to_array(23))
    sheared = identity.with_shear_rotation(to_array(0.27), to_array(0))
    cut_out = identity.with_cutout(to_array(4), to_array(2), to_array(7), to_array(5))
    for warp, expected in [
        (rotated, vision.rotate(frames, -23)),
        (sheared, vision.affine(frames, 0, [0, 0], 1, [np.degrees(np.arctan(0.27)), 0])),
        (cut_out, vision.erase(frames, 2, 4, 5, 7, torch.tensor(0.0))),
    ]:
        assert (warp.warp_frames(frames) != expected).float().mean() < 0.002


def test_numba_gather_matches_the_differentiable_reference():
    frames = make_indexed_frames(16, 33, 48).clone()
    actual = NDA(4, 3)(frames, torch.Generator().manual_seed(0))
    expected = NDA(4, 3)(frames.clone().requires_grad_(), torch.Generator().manual_seed(0))
    assert (actual != expected).float().mean() < 1e-3
