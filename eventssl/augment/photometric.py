"""Colour jitter and blur, as used on images: a baseline that the NDA paper compares with."""

import torch
from torch import Tensor

from .density import broadcast_view_parameters
from .sampler import AugmentationParameterSampler


def apply_photometric_jitter(frames: Tensor, sampler: AugmentationParameterSampler) -> Tensor:
    """Jitter the brightness, contrast and saturation (between polarities) of `frames` [B, T, 2, H, W], then blur.

    The result has the same shape, but its values are no longer integer event counts.
    """
    factors = [sampler.draw_uniform(0.6, 1.4) for _ in range(3)]
    brightness, contrast, saturation, sigma = broadcast_view_parameters(frames, *factors, sampler.draw_uniform(0.1, 2))
    frames = frames * brightness
    frames = torch.lerp(frames.mean((1, 2, 3, 4), keepdim=True), frames, contrast)
    frames = torch.lerp(frames.mean(2, keepdim=True), frames, saturation).clamp_min(0)
    height, width = frames.shape[-2:]
    return _build_blur_matrix(height, sigma) @ frames @ _build_blur_matrix(width, sigma).mT


def _build_blur_matrix(side_px: int, sigma: Tensor) -> Tensor:
    """Return Gaussian weights [B, 1, 1, side_px, side_px], whose rows sum to 1, for `sigma` [B, 1, 1, 1, 1]."""
    position = torch.arange(side_px, device=sigma.device)
    return (-((position - position[:, None]) / sigma).square() / 2).softmax(-1)
