"""The default objective: a two-view method, plus a contrastive loss between small crops of each clip.

A crop costs a fraction of a whole view, and shows only a region. Identifying the clip that it comes from teaches local
shapes in far fewer steps than whole views do.
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
from lightly.models.modules import SimCLRProjectionHead
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from .objective import Batch, Group, Inputs, Loss, Objective
from .settings import MethodSettings
from .siamese import SiameseObjective

_MIN_WHOLE_CLIP_COUNT = 8  # The batch norm in the method's heads needs this many clips.


def compute_crop_contrastive_loss(z: Tensor, temperature: float) -> Tensor:
    """Return the InfoNCE loss of projected crops `z` [crops, B, D].

    A crop's positive is the mean of the other crops of its clip. Its negatives are those means of the other clips.
    """
    crop_count, clip_count, _ = z.shape
    z = normalize(z, dim=2)
    leave_one_out_means = normalize(z.sum(0) - z, dim=2)
    clip_indices = torch.arange(clip_count, device=z.device).repeat(crop_count)
    return cross_entropy((z @ leave_one_out_means.mT).flatten(0, 1) / temperature, clip_indices)


class MultiCropObjective(Objective):
    """Adds the crops' contrastive loss to a two-view objective.

    Args:
        whole: the objective on whole views. Like the crops, it takes the last feature map's mean over space and time.
        settings: the `method` section of the recipe.
    """

    settings: MethodSettings
    method_extensions = ("a contrast between crops",)
    uses_every_parameter = True

    def __init__(self, whole: SiameseObjective, settings: MethodSettings) -> None:
        super().__init__(whole.encoder, whole.views, settings)
        crops = settings.crops
        self.whole = whole
        self.projector = SimCLRProjectionHead(self.encoder.stages[-1].channels, settings.hidden, crops.output)
        self._crop_views = self.views.changed(m=crops.m, zoom=crops.zoom)
        min_side_px = self.encoder.body.min_side_px
        width, height = self.encoder.framing.size
        self._crop_size = max(round(crops.side * width), min_side_px), max(round(crops.side * height), min_side_px)

    def prepare_inputs(self, batch: Batch) -> Inputs:
        """Return the whole views of the first `whole_share` of the clips, and `crops` [count * B, T, 2, h, w]."""
        crops = self.settings.crops
        whole_clip_count = max(round(crops.whole_share * len(batch.counts)), _MIN_WHOLE_CLIP_COUNT)
        whole_inputs = self.whole.prepare_inputs(replace(batch, counts=batch.counts[:whole_clip_count]))
        return whole_inputs | {"crops": batch.view(self._crop_views, self._crop_size, crops.count).frames}

    def compute_loss(self, inputs: Inputs) -> Loss:
        crops = self.settings.crops
        whole_loss = self.whole.compute_loss(inputs)

        features = self.encoder.compute_pooled_features(inputs["crops"])  # [count * B, C]
        features = Batch.gathered(features.unflatten(0, (crops.count, -1)).transpose(0, 1))  # [global B, count, C]
        z = self.projector(features.flatten(0, 1)).unflatten(0, (-1, crops.count))
        crop_loss = compute_crop_contrastive_loss(z.transpose(0, 1), crops.temperature)
        return whole_loss + crops.weight * crop_loss, {self.settings.name: whole_loss, "crops": crop_loss}

    def parameter_groups(self) -> Iterator[Group]:
        return self.whole.parameter_groups()

    def after_step(self, progress: float) -> None:
        self.whole.after_step(progress)
