"""The two-view objective, which applies a method to the features of two random views of each clip."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from ..augment.views import ViewSource
from ..models.encoder import Encoder
from ..models.model import Model
from .objective import Batch, Group, Inputs, Objective


class SiameseObjective(Objective):
    """Encodes two views of each clip, and passes their features to `method`.

    Every process runs the method on the global batch, so a method needs no code for distributed training.

    Args:
        encoder: the encoder that is trained.
        views: the source of both views.
        method: a module from two feature batches [B, D] to a loss. If its attribute `one_way` is true, the second
            view is only a target: it gets no spatial transform and no gradient.
        predictor_lr: a constant learning rate for the submodule `method.predictor`, if there is one.
        use_pooled_features: take the last feature map's mean over space and time, not the encoder's readout.
    """

    uses_every_parameter = True

    def __init__(
        self,
        encoder: Model,
        views: ViewSource,
        method: nn.Module,
        predictor_lr: float | None = None,
        use_pooled_features: bool = False,
    ) -> None:
        super().__init__(encoder, views, None)
        self.method = method
        self._predictor_lr = predictor_lr
        self._use_pooled_features = use_pooled_features
        self._is_one_way = bool(getattr(method, "one_way", False))
        self._second_views = views.in_place() if self._is_one_way else views

    def prepare_inputs(self, batch: Batch) -> Inputs:
        """Return the two views `x1` and `x2`, each [B, T, 2, H, W]."""
        return {"x1": batch.view(self.views).frames, "x2": batch.view(self._second_views).frames}

    def compute_loss(self, inputs: Inputs) -> Tensor:
        f1 = self._encode_and_gather(self.encoder, inputs["x1"])
        with torch.set_grad_enabled(not self._is_one_way):
            f2 = self._encode_and_gather(self.encoder, inputs["x2"])
        return self.method(f1, f2)

    def _encode_and_gather(self, encoder: Encoder, frames: Tensor) -> Tensor:
        """Map this process's `frames` [B, T, 2, H, W] to the features of every process, [processes * B, D]."""
        features = encoder.compute_pooled_features(frames) if self._use_pooled_features else encoder(frames)
        return Batch.gathered(features)

    def parameter_groups(self) -> Iterator[Group]:
        predictor = getattr(self.method, "predictor", None)
        if isinstance(predictor, nn.Module) and self._predictor_lr:
            yield Group(predictor.parameters(), lr=self._predictor_lr, constant=True)
