"""The keys of a command's result that describe its training."""

import torch

from ..augment.views import Views
from ..kernels import get_kernel_backend
from ..methods.objective import Objective
from ..results import TrainingSummary
from .loader import BatchLoader
from .state import TrainingState


def summarize_training(
    state: TrainingState, loader: BatchLoader, device: torch.device, views: Views
) -> TrainingSummary:
    """Return the length of a finished run, its warnings and the last logged value of its main metrics."""
    summary: TrainingSummary = {
        "steps": state.step,
        "epochs": state.step / loader.steps_per_epoch,
        "minutes": state.seconds / 60,
        "clips": loader.epoch_clip_count,
        "device": str(device),
        "kernels": get_kernel_backend(device),
        "warnings": state.warnings,
        "invariant_to": list(views.invariant_to),
        "time_crop": views.settings.time_crop,
    }
    last_values = {name: value for row in state.history for name, value in row.items()}
    for name in ("loss", "spread", "rank", "firing_rate"):
        if name in last_values:
            summary[name] = last_values[name]
    return summary


def list_additions_to_ssl_method(objective: Objective) -> list[str]:
    """Return what `objective` adds to a two-view method on NDA views, as phrases for the report."""
    settings = objective.encoder.settings
    extensions = {
        "event views": isinstance(objective.views, Views) and objective.views.settings.has_transforms_beyond_nda,
        f"{settings.stack} frames a step": settings.stack > 1,
        f"a {settings.grid}x{settings.grid} readout": objective.encoder.readout.grid > 1,
        "whitening": settings.whiten > 0,
    }
    return [*objective.method_extensions, *(name for name, is_used in extensions.items() if is_used)]
