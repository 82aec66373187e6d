"""The objective that trains a model on a task's targets."""

from collections.abc import Iterator
from typing import Any, Self

from torch import Tensor

from ..augment.views import ViewSource
from ..methods.objective import Batch, Group, Inputs, Objective
from ..models.heads import StageMapHead
from ..models.model import Model
from .base import Task


class TaskObjective(Objective):
    """Draws one view of each clip, and returns the task's loss. The model must already have the task's head."""

    encoder: Model

    def __init__(self, model: Model, views: ViewSource, task: Task[Any], is_encoder_frozen: bool = False) -> None:
        super().__init__(model, views, None)
        self.task = task
        self.uses_every_parameter = not isinstance(model.head, StageMapHead)  # That may leave out the last stages.
        self._is_encoder_frozen = is_encoder_frozen
        if is_encoder_frozen:
            model.body.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self._is_encoder_frozen:
            self.encoder.body.eval()
        return self

    def prepare_inputs(self, batch: Batch) -> Inputs:
        assert batch.labels is not None
        frames, targets = self.task.augment_batch(batch.view(self.views), batch.labels, batch.generator)
        return {"frames": frames, "targets": targets}

    def compute_loss(self, inputs: Inputs) -> Tensor:
        return self.task.compute_loss(self.encoder, inputs["frames"], inputs["targets"])

    def parameter_groups(self) -> Iterator[Group]:
        yield Group(self.encoder.require_head().get_adam_parameters(), muon=False)
