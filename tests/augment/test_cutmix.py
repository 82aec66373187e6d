import torch

from eventssl.augment.cutmix import apply_cutmix
from eventssl.augment.sampler import AugmentationParameterSampler


def test_cutmix_mixes_targets_by_the_visible_area():
    frames = torch.arange(2.0).repeat(50).view(100, 1, 1, 1, 1).expand(-1, 3, 2, 13, 9)
    mixed, targets = apply_cutmix(frames, torch.eye(2).repeat(50, 1), 1, AugmentationParameterSampler(100))
    assert torch.allclose(targets[:, 1], mixed.mean((1, 2, 3, 4)), atol=1e-6)
    assert (mixed == mixed[:, :1, :1]).all()
    assert 0.2 < (mixed != frames).float().mean() < 0.5
