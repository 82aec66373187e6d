"""BYOL (Grill et al., NeurIPS 2020): the encoder predicts a momentum teacher's projection of another view."""

import copy
import math

from lightly.loss import NegativeCosineSimilarity
from lightly.models.modules import BYOLPredictionHead, BYOLProjectionHead
from lightly.models.utils import update_momentum
from torch import Tensor, nn

from ..augment.views import ViewSource
from ..models.model import Model
from .objective import Inputs
from .settings import MethodSettings
from .siamese import SiameseObjective


class BYOL(nn.Module):
    def __init__(self, feature_dim: int, settings: MethodSettings) -> None:
        super().__init__()
        self.projector = BYOLProjectionHead(feature_dim, settings.hidden, settings.output)
        self.predictor = BYOLPredictionHead(settings.output, settings.hidden, settings.output)
        self.target_projector = copy.deepcopy(self.projector).requires_grad_(False)
        self.D = NegativeCosineSimilarity()
        self.one_way = settings.one_way
        self.momentum = settings.momentum

    def forward(self, online_features: Tensor, target_features: Tensor) -> Tensor:
        """Return the loss of one direction, for the encoder's and the teacher's features [B, feature_dim]."""
        return self.D(self.predictor(self.projector(online_features)), self.target_projector(target_features))


class MomentumTeacherObjective(SiameseObjective):
    """A two-view objective whose targets come from an exponential moving average of the encoder."""

    method: BYOL

    def __init__(
        self, encoder: Model, views: ViewSource, method: BYOL, predictor_lr: float | None, use_pooled_features: bool
    ) -> None:
        super().__init__(encoder, views, method, predictor_lr, use_pooled_features)
        self.teacher = copy.deepcopy(encoder).requires_grad_(False)

    def compute_loss(self, inputs: Inputs) -> Tensor:
        loss = self._compute_prediction_loss(inputs["x1"], inputs["x2"])
        if self.method.one_way:
            return loss
        return loss / 2 + self._compute_prediction_loss(inputs["x2"], inputs["x1"]) / 2

    def _compute_prediction_loss(self, online_frames: Tensor, target_frames: Tensor) -> Tensor:
        online_features = self._encode_and_gather(self.encoder, online_frames)
        target_features = self._encode_and_gather(self.teacher, target_frames)
        return self.method(online_features, target_features)

    def after_step(self, progress: float) -> None:
        """Update the teacher, with a momentum `tau` that rises from `method.momentum` to 1 on a cosine."""
        tau = 1 - (1 - self.method.momentum) * (1 + math.cos(math.pi * progress)) / 2
        update_momentum(self.encoder, self.teacher, tau)
        update_momentum(self.method.projector, self.method.target_projector, tau)
