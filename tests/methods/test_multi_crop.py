import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity

from eventssl.methods.multi_crop import compute_crop_contrastive_loss


def test_crop_contrastive_loss_matches_its_definition():
    z = torch.randn(3, 5, 7)
    losses = []
    for crop, clip in np.ndindex(3, 5):
        other_crops = sum(z[k] / z[k].norm(dim=1, keepdim=True) for k in range(3) if k != crop)
        losses.append(-(cosine_similarity(z[crop, clip][None], other_crops) / 0.2).log_softmax(0)[clip])
    assert compute_crop_contrastive_loss(z, 0.2).item() == pytest.approx(torch.stack(losses).mean().item(), rel=1e-5)
