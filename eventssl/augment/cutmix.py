"""CutMix for event frames: one box for each sample, the same at every time step."""

import torch
from torch import Tensor

from .sampler import AugmentationParameterSampler
from .warp import SpatialWarp


def apply_cutmix(
    frames: Tensor, targets: Tensor, probability: float, sampler: AugmentationParameterSampler
) -> tuple[Tensor, Tensor]:
    """Paste a box from the previous sample into each sample, and mix the targets by the box's visible area.

    Args:
        frames: event counts [B, T, 2, H, W].
        targets: class probabilities [B, classes].
        probability: the probability that a sample is mixed.
        sampler: the source of random values for B views.

    Returns:
        The mixed frames and the mixed targets, in the same shapes.
    """
    height, width = frames.shape[-2:]
    side_fraction = sampler.draw_uniform(0, 1) ** 0.5 * sampler.draw_bernoulli(probability)  # The area is Beta(1, 1).
    left = (sampler.draw_uniform(0, 1) - side_fraction / 2) * width
    top = (sampler.draw_uniform(0, 1) - side_fraction / 2) * height
    warp = SpatialWarp.create_identity_warp(frames).with_cutout(
        left, top, side_fraction * width, side_fraction * height
    )
    _, box_mask = warp.compute_sampling_grid(len(frames), frames.device)
    mixed_frames = torch.where(box_mask[:, None, None], frames.roll(1, 0), frames)
    mixed_targets = torch.lerp(targets, targets.roll(1, 0), box_mask.float().mean((1, 2))[:, None])
    return mixed_frames, mixed_targets
