"""`TrainingModule`: the module that Fabric wraps, and whose `state_dict` is a checkpoint's weights."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ..errors import EventSSLError
from ..evaluation.features import calibrate_batch_norm
from ..methods.objective import Batch, Objective
from ..models.model import Model
from .loader import BatchLoader, LoadedBatch
from .settings import TrainingLoopSettings
from .sync_norm import disable_norm_synchronization


class TrainingModule(nn.Module):
    """An objective and, if `settings.average` is set, an exponential moving average of its encoder."""

    def __init__(self, objective: Objective, loader: BatchLoader, settings: TrainingLoopSettings) -> None:
        super().__init__()
        self.objective = objective
        self.average = copy.deepcopy(objective.encoder).requires_grad_(False) if settings.average else None
        self._loader = loader
        self._settings = settings

    @property
    def encoder(self) -> Model:
        return self.objective.encoder

    def forward(self, batch: LoadedBatch, step: int, rank: int, progress: float) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the objective's scalar loss and its named terms."""
        generator = self._seed_generators(step, rank)
        frame_count = self._loader.dataset.framing.steps
        with torch.autocast(self.encoder.device.type, enabled=False):  # Only backbones run in mixed precision.
            output = self.objective(Batch(batch.counts, batch.targets, frame_count, generator, progress))
        loss, terms = output if isinstance(output, tuple) and len(output) == 2 else (output, {})
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and isinstance(terms, dict)):
            raise EventSSLError("a method must return a scalar tensor as its loss, alone or as (loss, {name: term})")
        if not loss.requires_grad:
            raise EventSSLError("the method's loss has no gradient; detach only its target")
        return loss, terms

    def _seed_generators(self, step: int, rank: int) -> torch.Generator:
        """Seed the device's default generator, which dropout uses, and return a separate generator for the views.

        Both seeds depend only on the run's seed, `step` and `rank`, so a resumed run draws the same values.
        """
        device = self.encoder.device
        view_seed, dropout_seed = np.random.SeedSequence([self._loader.seed, step, rank]).generate_state(2).tolist()
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(dropout_seed)
        else:
            torch.default_generator.manual_seed(dropout_seed)
        return torch.Generator(device).manual_seed(view_seed)

    @torch.no_grad()
    def after_step(self, step: int, progress: float) -> None:
        """Call the objective's hook and update the moving average, after `step` optimiser steps."""
        self.objective.after_step(progress)
        if self.average is not None:
            decay = min(self._settings.average, step / (step + 9))
            get_ema_multi_avg_fn(decay)(_list_float_tensors(self.average), _list_float_tensors(self.encoder), None)

    def require_finite_loss_and_weights(self, loss: float, step: int) -> None:
        """Raise if `loss` or any weight is not finite. A NaN membrane never fires, so the loss alone can hide it."""
        if not (math.isfinite(loss) and all(tensor.isfinite().all() for tensor in _list_float_tensors(self))):
            raise EventSSLError(
                f"the loss or the weights stopped being finite by step {step}; the last good checkpoint, "
                "if any, is kept. Start again with a lower learning rate"
            )

    def create_encoder_snapshot(self) -> Model:
        """Return a copy of the encoder, or of its moving average, in eval mode and as it would be saved now."""
        encoder = copy.deepcopy(self.encoder if self.average is None else self.average).requires_grad_()
        disable_norm_synchronization(encoder)  # Only the main process calibrates and validates.
        if self._settings.recalibrate:
            calibrate_batch_norm(encoder, self._loader.dataset)
        return encoder.eval()


def _list_float_tensors(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
