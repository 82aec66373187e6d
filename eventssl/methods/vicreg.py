"""VICReg (Bardes et al., ICLR 2022)."""

from lightly.loss.vicreg_loss import invariance_loss, variance_loss
from lightly.models.modules.heads import VICRegProjectionHead
from torch import Tensor, nn

from .settings import MethodSettings


def compute_covariance_loss(z: Tensor) -> Tensor:
    """Return the sum of the squared off-diagonal covariances of `z` [B, D], divided by D.

    It equals lightly's `covariance_loss`, which indexes with a boolean mask and so synchronises with the GPU.
    """
    centred = z - z.mean(0)
    covariance = centred.T @ centred / (len(z) - 1)
    return (covariance - covariance.diag().diag()).square().sum() / z.shape[1]


class VICReg(nn.Module):
    def __init__(self, feature_dim: int, settings: MethodSettings) -> None:
        super().__init__()
        self.expander = VICRegProjectionHead(feature_dim, settings.hidden, settings.output)

    def forward(self, y1: Tensor, y2: Tensor) -> Tensor:
        """Return the loss for the features `y1` and `y2` [B, feature_dim] of two views."""
        z1 = self.expander(y1)
        z2 = self.expander(y2)
        variance = (variance_loss(z1) + variance_loss(z2)) / 2
        covariance = compute_covariance_loss(z1) + compute_covariance_loss(z2)
        return 25 * invariance_loss(z1, z2) + 25 * variance + covariance
