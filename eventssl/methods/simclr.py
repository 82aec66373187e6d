"""SimCLR (Chen et al., ICML 2020)."""

import torch
from lightly.models.modules import SimCLRProjectionHead
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from .settings import MethodSettings


class SimCLR(nn.Module):
    def __init__(self, feature_dim: int, settings: MethodSettings) -> None:
        super().__init__()
        self.projector = SimCLRProjectionHead(feature_dim, settings.hidden, settings.output)
        self.temperature = settings.temperature

    def forward(self, h1: Tensor, h2: Tensor) -> Tensor:
        """Return the NT-Xent loss for the features `h1` and `h2` [B, feature_dim] of two views.

        It equals lightly's `NTXentLoss`, which indexes with a boolean mask and so synchronises with the GPU.
        """
        z = normalize(torch.cat([self.projector(h1), self.projector(h2)]))
        diagonal_mask = torch.eye(len(z), dtype=torch.bool, device=z.device)
        positive_indices = torch.arange(len(z), device=z.device).roll(len(h1))
        logits = (z @ z.T / self.temperature).masked_fill(diagonal_mask, -torch.inf)
        return cross_entropy(logits, positive_indices)
