"""Verification that an export's outputs agree with those of the original model."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..models.model import Model

Runner = Callable[[Tensor], Tensor]  # counts [B, T, 2, H, W] -> the head's output or the features, [B, ...]

_PROBABILITY_MARGIN = 0.2  # two classes whose probabilities differ by less are a near-tie
_DISTANCE_MARGIN = 0.1  # the same for features, as a fraction of the mean distance between two clips
_MAX_CHANGED_FRACTION = 0.05
_BATCH_SIZE = 16
_ROUNDING_NOISE = 1e-5  # relative: about as much as another library's rounding changes a sum


class OutputAgreement(NamedTuple):
    """How closely two sets of outputs agree."""

    relative_error: float
    match_fraction: float  # of clips that keep their class or, for features, lie nearest to their original
    changed_fraction: float  # of clips that do not, not counting near-ties


def compute_output_agreement(expected: Tensor, actual: Tensor, are_logits: bool) -> OutputAgreement:
    """Compare outputs [clips, D]. Logits that differ by one constant in every class count as equal."""
    if are_logits:
        expected = expected - expected.mean(1, keepdim=True)
        actual = actual - actual.mean(1, keepdim=True)
        probabilities = expected.softmax(1)
        gaps = probabilities.amax(1) - probabilities.gather(1, actual.argmax(1, keepdim=True))[:, 0]
        margin = _PROBABILITY_MARGIN
    else:
        distances = torch.cdist(actual.double(), expected.double(), compute_mode="donot_use_mm_for_euclid_dist")
        gaps = distances.diagonal() - distances.amin(1)
        margin = _DISTANCE_MARGIN * distances.mean().item()
    relative_error = (actual - expected).norm() / expected.norm().clamp_min(1e-12)
    return OutputAgreement(
        relative_error.item(), (gaps == 0).float().mean().item(), (gaps > margin).float().mean().item()
    )


def _compute_outputs_in_batches(runner: Runner, frames: Tensor) -> Tensor:
    return torch.cat([runner(batch).flatten(1) for batch in frames.split(_BATCH_SIZE)])


def _copy_model_with_rounding_noise(model: Model) -> Model:
    perturbed = copy.deepcopy(model)
    generator = torch.Generator().manual_seed(0)
    for weight in perturbed.parameters():
        weight.mul_(1 + _ROUNDING_NOISE * torch.randn(weight.shape, generator=generator))
    return perturbed


@torch.no_grad()
def verify_export(model: Model, runner: Runner, frames: Tensor, max_error: float) -> tuple[OutputAgreement, bool]:
    """Return the export's agreement with `model`, and whether that is within the limits.

    Args:
        model: the original.
        runner: runs the exported file.
        frames: the clips to compare on, as counts [B, T, 2, H, W].
        max_error: the limit of the relative error. Unless it is 0, the limits are raised for a model that rounding
            noise alone changes by as much.
    """
    are_logits = model.is_classifier
    expected = _compute_outputs_in_batches(model.compute_head_output_or_features, frames)
    agreement = compute_output_agreement(expected, _compute_outputs_in_batches(runner, frames), are_logits)
    if agreement.relative_error <= max_error and agreement.changed_fraction <= _MAX_CHANGED_FRACTION:
        return agreement, True
    if not max_error:
        return agreement, False
    # In a deep network that is barely trained, one flipped spike changes much. No export can do better than that.
    perturbed_outputs = _compute_outputs_in_batches(
        _copy_model_with_rounding_noise(model).compute_head_output_or_features, frames
    )
    noise_floor = compute_output_agreement(expected, perturbed_outputs, are_logits)
    return agreement, (
        agreement.relative_error <= max_error + 2 * noise_floor.relative_error
        and agreement.changed_fraction <= _MAX_CHANGED_FRACTION + 2 * noise_floor.changed_fraction
    )
