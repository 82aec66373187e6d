"""SimSiam (Chen and He, CVPR 2021), in the symbols of the paper's Algorithm 1."""

from lightly.loss import NegativeCosineSimilarity
from lightly.models.modules import SimSiamPredictionHead, SimSiamProjectionHead
from torch import Tensor, nn

from .settings import MethodSettings


class SimSiam(nn.Module):
    def __init__(self, feature_dim: int, settings: MethodSettings) -> None:
        super().__init__()
        self.projector = SimSiamProjectionHead(feature_dim, settings.hidden, settings.output)
        self.predictor = SimSiamPredictionHead(settings.output, settings.bottleneck, settings.output)
        self.D = NegativeCosineSimilarity()
        self.one_way = settings.one_way

    def forward(self, f1: Tensor, f2: Tensor) -> Tensor:
        """Return the loss for the features `f1` and `f2` [B, feature_dim] of two views. `detach` is `stopgrad`."""
        z1 = self.projector(f1)
        z2 = self.projector(f2)
        p1 = self.predictor(z1)
        if self.one_way:
            return self.D(p1, z2.detach())
        p2 = self.predictor(z2)
        return self.D(p1, z2.detach()) / 2 + self.D(p2, z1.detach()) / 2
