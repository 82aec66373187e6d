"""Quantisation of weights to 8 bits, as sinabs does it for SynSense's Speck."""

import torch
from torch import Tensor

# In integer units. Sums of integers often equal the threshold exactly, and their floats must not fall below it.
_THRESHOLD_MARGIN = 1 / 512
_GRID_TOLERANCE = 1e-3  # in integer units: far above the rounding error of float32, and far below that of 8 bits


def _compute_unit(weight: Tensor) -> Tensor:
    return torch.maximum(weight.max() / 127, weight.min() / -128).clamp_min(1e-12)


def find_quantization_unit(weight: Tensor) -> float | None:
    """Return the unit if `weight` is one layer's integers from `quantize_to_integers` times a unit, or else None."""
    unit = _compute_unit(weight)
    multiples = weight / unit
    return unit.item() if (multiples - multiples.round()).abs().max() < _GRID_TOLERANCE else None


def quantize_to_integers(weight: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """Scale one layer's `weight` to fill -128..127, and return it and `threshold` on that scale, both rounded."""
    unit = _compute_unit(weight)
    return (weight / unit).round(), (threshold / unit).round().clamp_min(1)


def apply_fake_quantization(weight: Tensor, norm_scale: Tensor, threshold: float) -> Tensor:
    """Return float weights that, multiplied by `norm_scale`, act as the chip's integer weights would.

    The gradient passes straight through to `weight`.

    Args:
        weight: [output channels, input channels, size, size].
        norm_scale: [output channels], the scale of the batch norm after the convolution.
        threshold: the threshold of the neurons after the batch norm.
    """
    with torch.no_grad():
        scale = norm_scale.view(-1, 1, 1, 1)
        integer_weight, integer_threshold = quantize_to_integers(weight * scale, threshold)
        unit = threshold / (integer_threshold - _THRESHOLD_MARGIN)
        rounded = (integer_weight * unit / scale).where(scale != 0, weight)
    return rounded + (weight - weight.detach())
