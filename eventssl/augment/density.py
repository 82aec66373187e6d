"""Changes of event density: contrast, dropping and noise. The last step rounds to counts that a camera could record."""

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import interpolate

from ..data.arrays import copy_to_device
from .sampler import AugmentationParameterSampler

_LIGHTING_GRID_SIDE = 3  # the number of independent gains along each side of a frame
_MAX_POLARITY_LOG_GAIN = 0.5  # relative to that of the lighting
_EDGE_EXPONENT_RANGE = -0.4, 1  # a positive exponent weakens faint edges, as a higher threshold does
_RELATIVE_EDGE_STRENGTH_RANGE = 1e-3, 2


def broadcast_view_parameters(frames: Tensor, *values: ndarray) -> tuple[Tensor, ...]:
    """Copy arrays [V] to the device of `frames` in one transfer, and reshape each to [V, 1, 1, 1, 1]."""
    table = copy_to_device(np.stack(values).astype(np.float32), frames.device)
    return table[..., None, None, None, None].unbind()


def apply_contrast_changes(frames: Tensor, strength: float, sampler: AugmentationParameterSampler) -> Tensor:
    """Scale counts [V, T, 2, H, W] as other lighting or other sensor biases would. The results are not integers.

    The gain is the product of a smooth random field, a factor for each polarity, and a power of the pixel's own count.
    """
    lighting = 2 * sampler.draw_standard_uniform(1, _LIGHTING_GRID_SIDE, _LIGHTING_GRID_SIDE) - 1
    polarity = _MAX_POLARITY_LOG_GAIN * (2 * sampler.draw_standard_uniform(2, 1, 1) - 1)
    log_gain_grid = copy_to_device((lighting + polarity).astype(np.float32), frames.device)
    log_gain = interpolate(log_gain_grid, frames.shape[-2:], mode="bilinear", align_corners=True)[:, None]

    pixel_counts = frames.sum((1, 2), keepdim=True)
    event_counts = pixel_counts.sum((3, 4), keepdim=True)
    typical_pixel_count = (pixel_counts.square().sum((3, 4), keepdim=True) + 1) / (event_counts + 1)
    edge_strength = (pixel_counts / typical_pixel_count).clamp(*_RELATIVE_EDGE_STRENGTH_RANGE)
    (edge_exponent,) = broadcast_view_parameters(frames, sampler.draw_uniform(*_EDGE_EXPONENT_RANGE))
    return frames * (strength * (log_gain + edge_exponent * edge_strength.log())).exp()


def equalize_event_counts(frames: Tensor, exponent: ndarray) -> Tensor:
    """Scale each view of `frames` [V, T, 2, H, W] towards their geometric mean count, fully at an `exponent` [V] of 1.

    If all clips were thinned alike, the sparsest views would all be of the sparsest class. A network would then take
    any sparse recording for that class.
    """
    log_counts = frames.sum((1, 2, 3, 4), keepdim=True).log1p()
    (view_exponent,) = broadcast_view_parameters(frames, exponent)
    return frames * (view_exponent * (log_counts.mean() - log_counts)).exp()


def apply_drop_and_noise(
    frames: Tensor, keep_fraction: ndarray, noise_rate: ndarray, generator: torch.Generator | None
) -> Tensor:
    """Drop events and add noise events, with stochastic rounding to integer counts.

    Args:
        frames: event counts [V, T, 2, H, W].
        keep_fraction: [V], the expected fraction of events that each view keeps.
        noise_rate: [V], the mean number of noise events to add to each element.
        generator: the generator for the rounding, on the device of `frames`.

    Returns:
        Event counts of the same shape and dtype.
    """
    scale, offset = broadcast_view_parameters(frames, keep_fraction, 0.5 + noise_rate)
    random_words = torch.empty(-(-frames.numel() // 4), dtype=torch.int64, device=frames.device)
    random_words.random_(-(1 << 63), None, generator=generator)  # Each word provides four 16-bit values.
    dither = random_words.view(torch.int16)[: frames.numel()].view(frames.shape)
    return torch.add(offset, dither, alpha=1 / 65536).addcmul_(frames, scale).floor_().to(frames.dtype)
